"""A DCA1000's recorded .bin, with its chirp settings, its start time and a pose file, as a capture."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from waveformer_ros.capture import MAX_FRAMES, Batch, Capture
from waveformer_ros.errors import InputError
from waveformer_ros.readers.calibration_file import UNCALIBRATED
from waveformer_ros.readers.pose_tables import read_poses
from waveformer_ros.ti import iq_order
from waveformer_ros.ti.chirps import Chirps
from waveformer_ros.ti.dca1000 import PAYLOAD_BYTES
from waveformer_ros.ti.layouts import Layout

# A stream's first header, as it is on the wire, and as older versions of mmWave Studio save it, with the length.
_PACKET_HEADERS = (struct.pack("<I6x", 1), struct.pack("<II6x", 1, PAYLOAD_BYTES))


def read_recording(path: Path, chirps: Chirps, poses: Path, start_time: float) -> Capture:
    """`start_time` is that of the first chirp, on the pose file's clock."""
    count, notes = count_chirps(path, chirps.wire), []
    if (sides := recorded_iq_order(path, chirps.wire)).verdict == "wrong":
        raise InputError(f"{path}: {sides.complaint}")
    if sides.verdict == "unclear":
        notes.append(sides.complaint)
    if rest := path.stat().st_size % (chirps.wire.chirp_bytes * chirps.per_frame):
        notes.append(f"{path.name} ends {rest:,} bytes into a frame: it was cut short, or has other chirp settings")
    history = read_poses(poses, notes)
    stamps = start_time + chirps.times(np.arange(count))
    if not (posed := history.covers(stamps)).any():
        raise InputError(
            f"the chirps run from {stamps[0]:.3f} to {stamps[-1]:.3f} s, but {poses} from {history.times[0]:.3f} to "
            f"{history.times[-1]:.3f}: give the start time and the poses' times in seconds, on one clock"
        )
    if not posed.all():
        notes.append(f"left out {count - posed.sum():,} of {count:,} chirps, which {poses.name} does not cover")
    if (filled := _zero_filled(path, chirps.wire, count)).any():
        notes.append(f"left out {filled.sum():,} of {count:,} chirps, in which lost packets were filled with zeros")
    kept = np.flatnonzero(posed & ~filled)
    if not len(kept):
        raise InputError(f"{path} holds zeros in every chirp that has a pose: check the ribbon cable, and record again")

    def batches() -> Iterator[Batch]:
        for numbers, signals in chirps.wire.read(path, kept, chirps.sweep.batch_frames(len(chirps.receivers))):
            yield chirps.echoes(numbers, signals, stamps[numbers]).placed(*history.at(stamps[numbers]))

    return Capture(chirps.sweep, len(kept), batches, notes=(*notes, UNCALIBRATED))


def count_chirps(path: Path, wire: Layout) -> int:
    size = path.stat().st_size
    if not 1 <= (count := size // wire.chirp_bytes) <= MAX_FRAMES:
        raise InputError(
            f"{path} has {size:,} bytes, or {count:,} chirps of {wire.chirp_bytes:,}: it needs 1 to {MAX_FRAMES:,}"
        )
    return count


def recorded_iq_order(path: Path, wire: Layout) -> iq_order.IqOrder:
    """Judged in the middle of the recording, where the radar is most likely to face something."""
    first = max(0, count_chirps(path, wire) - iq_order.CHIRPS) // 2
    with path.open("rb") as file:
        if file.read(14).startswith(_PACKET_HEADERS):
            raise InputError(f"{path} still has its packets' headers: put it through TI's Packet_Reorder_Zerofill")
        file.seek(first * wire.chirp_bytes)
        return iq_order.measure_iq_order(wire, file.read(iq_order.CHIRPS * wire.chirp_bytes))


def _zero_filled(path: Path, wire: Layout, count: int) -> np.ndarray:
    """(count,) bool: the chirps with a run of zeros, which TI's recorder writes for a lost packet and no ADC gives."""
    block = np.gcd(wire.chirp_bytes, 128)
    filled = np.zeros(count, bool)
    if block < 32:
        return filled
    size = max(1, (1 << 20) // wire.chirp_bytes)
    with path.open("rb") as file:
        for first in range(0, count, size):
            words = np.frombuffer(file.read(min(size, count - first) * wire.chirp_bytes), "<u8").reshape(-1, block // 8)
            suspects = np.flatnonzero(words[:, 0] == 0)
            empty = suspects[~words[suspects].any(axis=1)]
            filled[first + empty * block // wire.chirp_bytes] = True
    return filled
