"""Scans in rosbag2 files, read and written without ROS."""

import functools
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from waveformer_ros.capture import Batch, Capture
from waveformer_ros.errors import InputError
from waveformer_ros.files import staged
from waveformer_ros.readers import bag_recovery, messages
from waveformer_ros.readers.messages import FIXED_FRAME, RADAR_FRAME
from waveformer_ros.readers.poses import IDENTITY

MEASUREMENTS = "waveformer_ros/msg/Measurements"
_TRANSFORMS = "tf2_msgs/msg/TFMessage"

# `ros2 bag play` waits neither for its subscribers at the start nor for their acknowledgements at the end, and keeps
# only ten messages for resending. So a bag has a margin at each end, and its measurements are paced.
_MARGIN = 5.0  # seconds: Fast DDS repeats a lost discovery message after 3 s
_BYTES_PER_SECOND = 20e6
_LEAST_INTERVAL = 0.02  # seconds

_FRAME_PERIOD = 0.003  # seconds, for the TF of a capture that has no stamps


@functools.cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg((files("waveformer_ros.readers") / "Measurements.msg").read_text(), MEASUREMENTS))
    return store


def write_bag(path: Path, capture: Capture, fixed_frame: str = FIXED_FRAME) -> None:
    """Write a new folder with an MCAP file of /radar/measurements, /tf and /tf_static."""
    if path.exists():
        raise InputError(f"{path} exists already: remove it, or choose another name for the bag")
    with staged(path, folder=True) as scratch, Writer(scratch, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        bag, encoder = _Recorder(writer, fixed_frame), messages.Encoder(capture.sweep, capture.volume)
        start = bag.now
        for batch in capture.batches():
            count = len(batch.signals)
            if not count:
                continue
            stamps = (
                start + _FRAME_PERIOD * (encoder.frames + np.arange(count)) if batch.stamps is None else batch.stamps
            )
            if not encoder.frames:
                places = messages.receiver_places(batch, RADAR_FRAME).items()
                static = [_transform(stamps[0], RADAR_FRAME, name, place, IDENTITY) for name, place in places]
                bag.write_transforms("/tf_static", static)
                bag.now += _MARGIN
            poses = zip(*messages.radar_poses(batch), strict=True)
            bag.write_transforms(
                "/tf", [_transform(stamps[at], fixed_frame, RADAR_FRAME, *pose) for at, *pose in poses]
            )
            encoder.progress = (encoder.frames + count) / capture.frames
            for fields in encoder.encode(batch):
                bag.write_measurements(fields)
        bag.write_measurements(encoder.end(capture.notes))
        bag.now += _MARGIN
        bag.write_transforms("/tf", [])


def read_bag(path: Path) -> Capture:
    """The bag's last scan. Its TF is not needed: each batch has its poses."""
    first, last = _ends(path)
    messages.check_usable(last)
    if not last.last:
        raise InputError(f"{path} ends at batch {last.number} of an unfinished scan: record until the scan is over")
    unfinished = bag_recovery.is_unfinished(path)

    def batches() -> Iterator[Batch]:
        decoder = messages.Decoder()
        for message in _recovered(path) if unfinished else _all(path):
            if message.scan != last.scan:
                continue
            if message.number == 0 and not decoder.frames:
                decoder = messages.Decoder()  # the bridge repeats its opening until it is answered
            if (batch := decoder.decode(message)) is not None:
                yield batch
            if message.last:
                return

    notes = tuple(last.notes) + ("left out the scans before the bag's last one",) * (first.scan != last.scan)
    notes += ("the bag was not closed properly, but holds the whole scan",) * unfinished
    return Capture(messages.sweep_of(last), last.frames, batches, messages.volume_of(last), notes)


def fixed_frame_of(path: Path) -> str:
    return _ends(path)[1].header.frame_id


def _ends(path: Path) -> tuple[Any, Any]:
    """The first and last measurements, found through the index if there is one."""
    if bag_recovery.is_unfinished(path):
        recovered = _recovered(path)
        if (first := next(recovered, None)) is None:
            raise InputError(f"{path} was not closed properly, and no {MEASUREMENTS} is left in it: record it again")
        return first, (deque(recovered, maxlen=1) or [first])[0]
    with _opened(path) as (reader, connection):
        first = last = next(_read(reader, connection))
        for doubling in range(26, 64):  # from 67 ms
            start = max(reader.start_time, reader.end_time - 2**doubling)
            for last in _read(reader, connection, start):  # noqa: B007
                pass
            if last is not first or start == reader.start_time:
                break
        return first, last


def _read(reader: Reader, connection: Connection, start: int | None = None) -> Iterator[Any]:
    for _, _, raw in reader.messages([connection], start):
        yield typestore().deserialize_cdr(raw, MEASUREMENTS)


def _all(path: Path) -> Iterator[Any]:
    with _opened(path) as (reader, connection):
        yield from _read(reader, connection)


def _recovered(path: Path) -> Iterator[Any]:
    """File by file, with no index. A message that is missing in between shows later, as a gap in the numbers."""
    topics = set()
    for file in bag_recovery.storage_files(path) if path.is_dir() else [path]:
        read = bag_recovery.whole_messages if file.suffix == ".mcap" else _database_messages
        for topic, raw in read(file, MEASUREMENTS):
            topics.add(topic)
            if len(topics) > 1:
                raise InputError(f"{path} has {MEASUREMENTS} on {' and '.join(sorted(topics))}: it needs one topic")
            with suppress(Exception):  # the message in which the file was cut
                yield typestore().deserialize_cdr(raw, MEASUREMENTS)


def _database_messages(path: Path, kind: str) -> Iterator[tuple[str, bytes]]:
    with _readable(path), Reader(path) as reader:
        if found := [entry for entry in reader.connections if entry.msgtype == kind]:
            yield from ((entry.topic, raw) for entry, _, raw in reader.messages(found))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Reader, Connection]]:
    with _readable(path), Reader(path) as reader:
        found = [entry for entry in reader.connections if entry.msgtype == MEASUREMENTS and entry.msgcount]
        if len(found) != 1:
            topics = ", ".join(entry.topic for entry in found or reader.connections) or "none"
            raise InputError(f"{path} has {len(found)} topics of {MEASUREMENTS} (topics: {topics}): it needs one")
        yield reader, found[0]


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged file raises whatever its first wrong byte leads to
        raise InputError(
            f"{path} is no readable bag ({error or type(error).__name__}): copy or record it again"
        ) from error


class _Recorder:
    def __init__(self, writer: Writer, fixed_frame: str) -> None:
        self.now = time.time()
        self._writer, self._fixed_frame = writer, fixed_frame
        self._connections = {
            topic: writer.add_connection(topic, kind, typestore=typestore(), offered_qos_profiles=[_qos(durability)])
            for topic, kind, durability in (
                ("/radar/measurements", MEASUREMENTS, QosDurability.VOLATILE),
                ("/tf", _TRANSFORMS, QosDurability.VOLATILE),
                ("/tf_static", _TRANSFORMS, QosDurability.TRANSIENT_LOCAL),
            )
        }

    def write_measurements(self, fields: messages.Fields) -> None:
        self._write("/radar/measurements", header=_header(self.now, self._fixed_frame), **fields)
        self.now += max(_LEAST_INTERVAL, len(fields["data"]) / _BYTES_PER_SECOND)

    def write_transforms(self, topic: str, transforms: list[Any]) -> None:
        self._write(topic, transforms=transforms)

    def _write(self, topic: str, **fields: Any) -> None:
        connection = self._connections[topic]
        raw = typestore().serialize_cdr(_make(connection.msgtype, **fields), connection.msgtype)
        self._writer.write(connection, round(self.now * 1e9), raw)


def _qos(durability: QosDurability) -> Qos:
    unset = QosTime(0, 0)
    return Qos(
        QosHistory.KEEP_LAST,
        100,
        QosReliability.RELIABLE,
        durability,
        unset,
        unset,
        QosLiveliness.AUTOMATIC,
        unset,
        False,
    )


def _make(kind: str, *values: Any, **fields: Any) -> Any:
    return typestore().types[kind](*values, **fields)


def _header(seconds: float, frame: str) -> Any:
    if not -(2**31) <= seconds < 2**31:
        raise InputError(f"a frame is stamped {seconds:g} s, and ROS counts to {2**31:g}: give seconds since 1970")
    return _make(
        "std_msgs/msg/Header", _make("builtin_interfaces/msg/Time", *divmod(round(seconds * 1e9), 10**9)), frame
    )


def _transform(seconds: float, parent: str, child: str, position: np.ndarray, quaternion: np.ndarray) -> Any:
    parts = _make("geometry_msgs/msg/Vector3", *position), _make("geometry_msgs/msg/Quaternion", *quaternion)
    transform = _make("geometry_msgs/msg/Transform", *parts)
    return _make("geometry_msgs/msg/TransformStamped", _header(seconds, parent), child, transform)
