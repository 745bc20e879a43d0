"""Gives each chirp of a recording its pose, from a pose log or from the steps of a rail scanner."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from waveformer_ros.capture import Batch, Capture, check_positions
from waveformer_ros.errors import InputError
from waveformer_ros.readers.calibration_file import UNCALIBRATED
from waveformer_ros.readers.pose_tables import read_poses
from waveformer_ros.readers.recording import Recording
from waveformer_ros.readers.row_pattern import RangeProfiles, find_row_length, rows_alternate
from waveformer_ros.ti.cfg import TRIGGERED

MAX_STEP = 0.1  # metres between two frames or two rows of a rail scan

_LOOKING_DOWN = np.diag([-1.0, 1.0, -1.0])  # the radar frame's axes, with the receivers towards -x

Poses = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""For chirp numbers, the radar frame's positions (N, 3) and rotations (N, 3, 3)."""


def along_poses(recording: Recording, poses: Path, start_time: float | None) -> Capture:
    """`start_time` is that of the first chirp, on the pose file's clock. Without it, the file has one pose a frame."""
    if start_time is None or recording.cfg.triggered:
        return _frame_by_frame(recording, poses)
    chirps, notes, rows = recording.cfg.chirps, list[str](), list(recording.rows.values())
    if len(rows) > 1:
        if len(rows) <= max(recording.rows) or any(a.stop != b.start for a, b in pairwise(rows)):
            raise InputError(
                f"a file of {recording.path} is missing or ends inside a frame, so the later chirps' times are "
                "unknown: use --raster, or name the parts of one recording NAME_Raw_0.bin, NAME_Raw_1.bin and so on"
            )
        notes.append(f"took the {len(rows)} rows to follow each other with no pause; for a rail scan, use --raster")
    history = read_poses(poses, notes)
    stamps = start_time + chirps.times(np.arange(rows[-1].stop))
    posed = history.covers(stamps)
    if not len(kept := recording.intact[posed[recording.intact]]):
        raise InputError(
            f"the chirps run from {stamps[0]:.3f} to {stamps[-1]:.3f} s, but {poses} from {history.times[0]:.3f} to "
            f"{history.times[-1]:.3f}: give the start time and the poses' times in seconds, on one clock"
        )
    if not posed.all():
        notes.append(f"left out {(~posed).sum():,} of {len(posed):,} chirps, which {poses.name} does not cover")
    return _capture(recording, kept, lambda numbers: history.at(stamps[numbers]), notes, stamps)


def _frame_by_frame(recording: Recording, poses: Path) -> Capture:
    history = read_poses(poses, notes := list[str](), timed=False)
    if len(history) != recording.frames:
        counts = f"{poses} has {len(history):,} poses for {recording.frames:,} frames"
        if recording.cfg.triggered:
            raise InputError(f"{recording.path}: {TRIGGERED}, and {counts}: give one pose a frame, or use --raster")
        raise InputError(f"{counts}: add --start-time, the time of the first chirp, or give one pose a frame")
    per_frame = recording.cfg.chirps.per_frame
    return _capture(recording, recording.intact, lambda numbers: history.at(1.0 * (numbers // per_frame)), notes)


def on_raster(recording: Recording, steps: Sequence[float], row_length: int | None = None) -> Capture:
    """TI frame j of row i is at (j along, i across, 0), and looks down. A negative step runs the other way."""
    if len(steps) != 2 or not all(1e-6 <= abs(step) <= MAX_STEP for step in steps):
        raise InputError(
            f"the raster's steps are {list(steps)}: give the distance between frames and that between rows, "
            f"in metres, each at most {MAX_STEP:g} and not 0"
        )
    cfg, notes, profiles = recording.cfg, list[str](), RangeProfiles(recording)
    rows = _rows(recording, profiles, row_length, notes)
    starts, labels = np.array([row.start for row in rows.values()]), np.array(list(rows))
    lengths = np.array([-(-len(row) // cfg.chirps.per_frame) for row in rows.values()])
    length = int(np.sort(lengths)[len(lengths) // 2])
    if length < 2:
        raise InputError(f"the rows of {recording.path} have under 2 frames each: save a whole row in each file")
    if missing := sorted(set(range(labels[-1])) - set(rows)):
        notes.append(f"no file was found for {len(missing)} of {labels[-1] + 1} rows, the first after row {missing[0]}")
    if uneven := int((lengths != length).sum()):
        notes.append(f"{uneven} of {len(rows)} rows do not have the usual {length} frames: took them to start on time")
    if alternate := rows_alternate(profiles, rows):
        notes.append("every second row runs backwards, as the echoes show")

    def poses(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        owners = starts.searchsorted(numbers, "right") - 1
        within = numbers - starts[owners]
        # The rail moves on between the chirps of a timed frame. With a trigger for each frame, its speed is unknown.
        still = cfg.triggered or cfg.frames == 1
        column = (
            within // cfg.chirps.per_frame if still else cfg.chirps.times(within) * 1e3 / cfg.chirps.frame_period_ms
        )
        column = np.where(alternate & (labels[owners] % 2 == 1), length - 1 - column, column)
        positions = np.column_stack([column * steps[0], labels[owners] * steps[1], np.zeros(len(numbers))])
        return positions, np.broadcast_to(_LOOKING_DOWN, (len(numbers), 3, 3))

    check_positions(np.array([[0, 0, 0], [length * steps[0], labels[-1] * steps[1], 0]]))
    return _capture(recording, recording.intact, poses, notes)


def _rows(recording: Recording, profiles: RangeProfiles, length: int | None, notes: list[str]) -> dict[int, range]:
    """Several files are a row each. A single one is cut into rows."""
    if len(recording.rows) > 1:
        if length is not None:
            raise InputError(f"{recording.path} is already divided into rows: leave out --row-length")
        return recording.rows
    frames, per_start = recording.frames, recording.cfg.frames
    if length is None:
        if 1 < per_start < frames and not frames % per_start:
            length, source = per_start, "the settings' number of frames"
        else:
            length, source = find_row_length(profiles, recording), "the echoes"
        notes.append(f"took the scan as {frames // length} rows of {length} frames, from {source}")
    if length not in range(2, frames):
        raise InputError(f"the row length is {length}, and the scan has {frames:,} frames: give 2 to {frames - 1:,}")
    (chirps,), size = recording.rows.values(), int(length) * recording.cfg.chirps.per_frame
    return {row: chirps[at : at + size] for row, at in enumerate(range(0, len(chirps), size))}


def _capture(
    recording: Recording, kept: np.ndarray, poses: Poses, notes: list[str], stamps: np.ndarray | None = None
) -> Capture:
    chirps = recording.cfg.chirps

    def batches() -> Iterator[Batch]:
        for numbers, signals in recording.pieces(kept):
            batch = chirps.echoes(numbers, signals, chirps.times(numbers)).placed(*poses(numbers))
            yield replace(batch, stamps=None if stamps is None else stamps[numbers])

    return Capture(chirps.sweep, len(kept), batches, notes=(*recording.notes, *notes, UNCALIBRATED))
