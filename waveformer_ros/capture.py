"""What every reader, the simulator and the live radar deliver. Units are metres, hertz and seconds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from waveformer_ros.errors import InputError

SPEED_OF_LIGHT = 299_792_458.0

MAX_FRAMES = 10_000_000
MAX_RECEIVERS = 256
MAX_SAMPLES = 16_384
MAX_EXTENT = 10.0  # of the path or the volume, along any axis
MAX_COORDINATE = 1000.0  # beyond this, the float32 of a point cloud is coarser than 0.1 mm
MAX_ANTENNA_OFFSET = 0.5
MAX_PATH_BIAS = 5.0
BATCH_BYTES = 2 << 20  # small enough to stay in cache between the reader and the range gate

DOWN = np.array([0.0, 0.0, -1.0])

Volume = tuple[float, float, float, float, float, float]
"""x0 x1 y0 y1 z0 z1, in the fixed frame: the frame of the poses."""


@dataclass(frozen=True)
class Sweep:
    """The frequencies at which an FMCW chirp is sampled.

    A scatterer at round-trip path d adds a * exp(2j pi f[n] (d + path_bias) / c) to sample n.
    """

    start: float
    step: float
    samples: int
    path_bias: float = 0.0

    def __post_init__(self) -> None:
        if not 1e9 <= self.start <= 1e12:
            raise InputError(f"the sweep starts at {self.start:g} Hz, outside 1e9 to 1e12: give hertz, not gigahertz")
        if not 2 <= self.samples <= MAX_SAMPLES:
            raise InputError(f"the sweep has {self.samples} samples: it needs 2 to {MAX_SAMPLES}")
        largest = 10 * self.start / self.samples
        if not 1e3 <= self.step <= largest:
            raise InputError(
                f"the frequency step is {self.step:g} Hz, outside 1000 to {largest:g}: give rising frequencies in hertz"
            )
        if not abs(self.path_bias) <= MAX_PATH_BIAS:
            raise InputError(
                f"the path bias is {self.path_bias:g} m, not within {MAX_PATH_BIAS:g} m: give metres, not millimetres"
            )

    @property
    def frequencies(self) -> np.ndarray:
        return self.start + self.step * np.arange(self.samples)

    @property
    def wavelength(self) -> float:
        """At the middle of the band."""
        return SPEED_OF_LIGHT / (self.start + self.step * (self.samples - 1) / 2)

    def batch_frames(self, receivers: int) -> int:
        """How many frames a reader should put in one batch."""
        return max(1, BATCH_BYTES // (8 * receivers * self.samples))


@dataclass(frozen=True)
class Batch:
    """Consecutive frames. A frame is one chirp of one transmitter, sampled by every receiver."""

    signals: np.ndarray  # (N, RX, samples) complex64
    tx_positions: np.ndarray  # (N, 3) float64, fixed frame
    rx_offsets: np.ndarray  # (RX, 3) or (N, RX, 3): RX minus TX, fixed frame
    stamps: np.ndarray | None = None  # (N,) float64 seconds, where the source has them
    boresight: np.ndarray | None = None  # (3,) mean unit direction of view, where the source has it

    def __post_init__(self) -> None:
        check_geometry(self.signals.shape, self.tx_positions, self.rx_offsets, self.stamps, self.boresight)
        if not np.isfinite(np.vdot(self.signals, self.signals)):
            raise InputError("the signals hold NaN, infinity or values above 1e15: remove those frames")

    def __getitem__(self, frames: slice | np.ndarray) -> "Batch":
        return Batch(
            self.signals[frames],
            self.tx_positions[frames],
            self.rx_offsets[frames] if self.rx_offsets.ndim == 3 else self.rx_offsets,
            None if self.stamps is None else self.stamps[frames],
            self.boresight,
        )

    def radar_axes(self) -> np.ndarray:
        """(3, 3) or (N, 3, 3): the radar frame's axes as columns, as far as the antennas show them.

        z is the boresight, which is downwards where unknown, and x runs from the last receiver to the first.
        """
        z = DOWN if self.boresight is None else self.boresight
        first, last = self.rx_offsets[..., 0, :], self.rx_offsets[..., -1, :]
        x = first - last if self.rx_offsets.shape[-2] > 1 else first
        x = x - (x @ z)[..., None] * z
        any_across = np.eye(3)[np.argmin(np.abs(z))]
        x = np.where(np.linalg.norm(x, axis=-1, keepdims=True) > 1e-6, x, any_across - (any_across @ z) * z)
        x = x / np.linalg.norm(x, axis=-1, keepdims=True)
        return np.stack([x, np.cross(z, x), np.broadcast_to(z, x.shape)], axis=-1)


@dataclass(frozen=True)
class Capture:
    """A scan that is read batch by batch, so that it need not fit in memory."""

    sweep: Sweep
    frames: int
    batches: Callable[[], Iterator[Batch]]  # each call reads the scan from its start
    volume: Volume | None = None
    notes: tuple[str, ...] = ()  # a line for each thing that the reader left out

    def __post_init__(self) -> None:
        if not 1 <= self.frames <= MAX_FRAMES:
            raise InputError(f"the capture has {self.frames:,} frames: it needs 1 to {MAX_FRAMES:,}")

    @classmethod
    def of(cls, sweep: Sweep, batch: Batch, volume: Volume | None = None) -> "Capture":
        """A capture that is already in memory."""
        frames, receivers, samples = batch.signals.shape
        if samples != sweep.samples:
            raise InputError(f"the signals have {samples} samples, but the sweep has {sweep.samples}")
        size = sweep.batch_frames(receivers)
        return cls(sweep, frames, lambda: (batch[at : at + size] for at in range(0, frames, size)), volume)

    def whole(self) -> Batch:
        """Every frame in one batch, for a scan that fits in memory."""
        parts = list(self.batches())
        offsets = parts[0].rx_offsets
        if offsets.ndim == 3 or any(not np.array_equal(part.rx_offsets, offsets) for part in parts):
            offsets = np.concatenate([np.broadcast_to(p.rx_offsets, (*p.signals.shape[:2], 3)) for p in parts])
        stamps = [part.stamps for part in parts if part.stamps is not None]
        return Batch(
            np.concatenate([part.signals for part in parts]),
            np.concatenate([part.tx_positions for part in parts]),
            offsets,
            np.concatenate(stamps) if stamps else None,
            parts[0].boresight,
        )


def check_geometry(
    shape: tuple[int, ...],
    tx_positions: np.ndarray,
    rx_offsets: np.ndarray,
    stamps: np.ndarray | None = None,
    boresight: np.ndarray | None = None,
) -> None:
    """Refuse antennas that do not fit signals of this shape."""
    if len(shape) != 3 or not 1 <= shape[1] <= MAX_RECEIVERS:
        raise InputError(f"signals has shape {shape}: it must be (frames, 1 to {MAX_RECEIVERS} receivers, samples)")
    frames, receivers, _ = shape
    for name, array, shapes in (
        ("tx_positions", tx_positions, [(frames, 3)]),
        ("rx_offsets", rx_offsets, [(receivers, 3), (frames, receivers, 3)]),
        ("stamps", stamps, [(frames,)]),
        ("boresight", boresight, [(3,)]),
    ):
        if array is None:
            continue
        if array.shape not in shapes:
            wanted = " or ".join(map(str, shapes))
            raise InputError(f"{name} has shape {array.shape}, but signals of shape {shape} need {wanted}")
        if not np.isfinite(array).all():
            raise InputError(f"{name} holds NaN or infinity at index {np.argwhere(~np.isfinite(array))[0, 0]}: mend it")
    check_positions(tx_positions)
    check_antenna_offsets("a receiver's offset from the transmitter", rx_offsets)
    if boresight is not None and abs((length := np.linalg.norm(boresight)) - 1) > 1e-3:
        raise InputError(f"the boresight has length {length:g}: give a unit vector")


def check_positions(positions: np.ndarray, name: str = "the radar's path") -> None:
    """Refuse finite positions (N, 3) that cannot be metres in a robot's cell."""
    if not len(positions):
        return
    if (extent := np.ptp(positions, axis=0).max()) > MAX_EXTENT:
        raise InputError(f"{name} spans {extent:g} m, over the limit of {MAX_EXTENT:g} m: give metres, not millimetres")
    if (reach := np.abs(positions).max()) > MAX_COORDINATE:
        raise InputError(
            f"{name} is {reach:g} m from the origin, over the limit of {MAX_COORDINATE:g} m: "
            "give metres, in a frame near the robot"
        )


def check_antenna_offsets(name: str, offsets: np.ndarray) -> None:
    if not (reach := np.abs(offsets).max(initial=0)) <= MAX_ANTENNA_OFFSET:
        raise InputError(f"{name} is {reach:g} m, not within {MAX_ANTENNA_OFFSET:g} m: give metres, not millimetres")


def check_volume(values: Iterable[float]) -> Volume:
    numbers = [float(value) for value in values]
    if len(numbers) != 6:
        raise InputError(f"the volume has {len(numbers)} numbers: give six, x0 x1 y0 y1 z0 z1")
    for axis, low, high in zip("xyz", numbers[::2], numbers[1::2], strict=True):
        if not -np.inf < low < high < np.inf:
            raise InputError(f"the volume runs from {low:g} to {high:g} in {axis}: give x0 x1 y0 y1 z0 z1, lower first")
    check_positions(np.reshape(numbers, (3, 2)).T, "the volume")
    x0, x1, y0, y1, z0, z1 = numbers
    return x0, x1, y0, y1, z0, z1
