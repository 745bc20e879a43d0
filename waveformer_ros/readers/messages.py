"""A scan as a numbered run of `Measurements` messages, for topics and bags alike.

Messages are made as dicts of fields and read by attribute, so that rclpy's classes and those of rosbags both serve.
"""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from waveformer_ros.capture import MAX_FRAMES, Batch, Sweep, Volume, check_volume
from waveformer_ros.errors import InputError

VERSION = 1
INT16, FLOAT32 = 1, 2
MAX_BYTES = 64 << 20  # of samples in one message; ours hold at most 2 MiB
FIXED_FRAME, RADAR_FRAME = "base", "radar"  # `base` is the frame of a UR controller's poses, and so of MITO's

_SAMPLE_TYPES: dict[int, np.dtype] = {INT16: np.dtype("<i2"), FLOAT32: np.dtype("<f4")}
_POSE_STRIDE = 16  # frames for each pose on TF: 21 Hz at 333 frames a second

Fields = dict[str, Any]
"""Every field of a message but its header."""


class Encoder:
    """Makes the messages of one scan, in order."""

    def __init__(self, sweep: Sweep | None, volume: Volume | None = None) -> None:
        self.scan = uuid.uuid4().hex[:12]
        self.sweep, self.volume = sweep, volume
        self.number = 0  # of the next message
        self.frames = 0
        self.dropped = 0
        self.progress = 0.0

    def opening(self) -> Fields:
        """Message 0 with no frames, which may therefore be sent again until a reader answers."""
        self.number = 0
        return self._next()

    def encode(self, batch: Batch) -> Iterator[Fields]:
        """One message, or several if the batch is larger than a reader would make it."""
        assert self.sweep
        frames, receivers, _ = batch.signals.shape
        size = self.sweep.batch_frames(receivers)
        for at in range(0, frames, size):
            part = batch if frames <= size else batch[at : at + size]
            self.frames += len(part.signals)
            encoding, samples = _narrowest(part.signals)
            yield self._next(
                receivers=receivers,
                stamps=_flat(part.stamps),
                tx_positions=_flat(part.tx_positions),
                rx_offsets=_flat(part.rx_offsets),
                boresight=_flat(part.boresight),
                encoding=encoding,
                data=samples.view(np.uint8),
            )

    def end(self, notes: Sequence[str] = (), failure: str = "") -> Fields:
        return self._next(last=True, notes=list(notes), failure=failure, progress=1.0)

    def _next(self, **fields: Any) -> Fields:
        sweep, nothing = self.sweep, _flat(None)
        self.number += 1
        return {
            "version": VERSION,
            "scan": self.scan,
            "number": self.number - 1,
            "last": False,
            "failure": "",
            "progress": float(self.progress),
            "frames": self.frames,
            "dropped": int(self.dropped),
            "notes": [],
            "start_frequency": float(sweep.start) if sweep else 0.0,
            "frequency_step": float(sweep.step) if sweep else 0.0,
            "samples": int(sweep.samples) if sweep else 0,
            "path_bias": float(sweep.path_bias) if sweep else 0.0,
            "volume": _flat(self.volume),
            "receivers": 0,
            **dict.fromkeys(("stamps", "tx_positions", "rx_offsets", "boresight"), nothing),
            "encoding": INT16,
            "data": np.empty(0, np.uint8),
        } | fields


class Decoder:
    """Reads the messages of one scan, and refuses to go on past one that is missing."""

    def __init__(self) -> None:
        self.number = 0  # of the next message
        self.frames = 0
        self._setup: tuple[Sweep, str] | None = None

    def decode(self, message: Any) -> Batch | None:
        """The message's frames, if it has any."""
        check_usable(message)
        if message.number != self.number:
            raise InputError(
                f"batch {message.number} came where {self.number} was due, so measurements are missing: scan again. "
                "Play a bag from its start with --delay 5, once the nodes are up; if that fails too, lower its --rate"
            )
        self.number += 1
        if not len(message.data) and not len(message.tx_positions):
            return None
        setup = sweep_of(message), message.header.frame_id
        if setup != (self._setup or setup):
            raise InputError(f"batch {message.number} has another sweep or frame than those before it: send a new scan")
        self._setup = setup
        batch = _batch_of(message)
        self.frames += len(batch.signals)
        if self.frames > MAX_FRAMES:
            raise InputError(f"the scan has passed the limit of {MAX_FRAMES:,} frames: end it sooner")
        return batch


def check_usable(message: Any) -> None:
    if message.version != VERSION:
        raise InputError(f"the measurements are of version {message.version}; this release reads version {VERSION}")
    if message.failure:
        raise InputError(message.failure)


def sweep_of(message: Any) -> Sweep:
    return Sweep(message.start_frequency, message.frequency_step, message.samples, message.path_bias)


def volume_of(message: Any) -> Volume | None:
    return check_volume(message.volume) if len(message.volume) else None


def radar_poses(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For TF, a few of the batch's frames: their indices, positions and quaternions."""
    from scipy.spatial.transform import Rotation  # slow to import, and reading a bag does not need it

    frames = len(batch.signals)
    picked = np.arange(frames - 1, -1, -_POSE_STRIDE)[::-1]
    axes = np.broadcast_to(batch.radar_axes(), (frames, 3, 3))[picked]
    return picked, batch.tx_positions[picked], Rotation.from_matrix(axes).as_quat()


def receiver_places(batch: Batch, radar_frame: str) -> dict[str, np.ndarray]:
    """For static TF: each receiver's frame, and its position in the radar's."""
    first = batch[:1]
    offsets = first.rx_offsets.reshape(-1, 3) @ first.radar_axes().reshape(3, 3)
    return {f"{radar_frame}_rx{index}": offset for index, offset in enumerate(offsets)}


def _flat(values: np.ndarray | Volume | None) -> np.ndarray:
    return np.ravel(np.asarray(() if values is None else values, np.float64))


def _narrowest(signals: np.ndarray) -> tuple[int, np.ndarray]:
    """An ADC's samples are whole numbers, and then half the bytes lose nothing."""
    floats = np.ascontiguousarray(signals, np.complex64).view(np.float32).ravel()
    with np.errstate(invalid="ignore"):
        integers = floats.astype(np.int16)
    return (INT16, integers) if np.array_equal(integers, floats) else (FLOAT32, floats)


def _batch_of(message: Any) -> Batch:
    if message.encoding not in _SAMPLE_TYPES:
        raise InputError(f"batch {message.number} has encoding {message.encoding}: use 1 (int16) or 2 (float32)")
    if len(message.data) > MAX_BYTES:
        raise InputError(f"batch {message.number} has {len(message.data):,} bytes, over {MAX_BYTES:,}: split it")
    kind, receivers = _SAMPLE_TYPES[message.encoding], message.receivers
    frames = len(message.tx_positions) // 3
    for name, sizes in {
        "tx_positions": [3 * frames],
        "rx_offsets": [3 * receivers, 3 * receivers * frames],
        "data": [frames * receivers * message.samples * 2 * kind.itemsize],
    }.items():
        if (size := len(getattr(message, name))) not in sizes or not size:
            raise InputError(
                f"batch {message.number} has {size} values in {name}, but {frames} frames of {receivers} receivers "
                f"and {message.samples} samples need {' or '.join(map(str, sizes))}, and no count may be 0"
            )
    signals = np.frombuffer(message.data, kind).astype(np.float32).view(np.complex64)
    offsets = np.array(message.rx_offsets)  # copies, as a view would keep the whole message alive
    return Batch(
        signals.reshape(frames, receivers, message.samples),
        np.array(message.tx_positions).reshape(frames, 3),
        offsets.reshape((receivers, 3) if offsets.size == 3 * receivers else (frames, receivers, 3)),
        np.array(message.stamps) if len(message.stamps) else None,
        np.array(message.boresight) if len(message.boresight) else None,
    )
