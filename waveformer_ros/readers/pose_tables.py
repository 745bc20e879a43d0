"""Pose logs: CSV with or without a header, TUM, EuRoC, UR's RTDE recorder, and the tables that ROS's tools print."""

import itertools
from pathlib import Path

import numpy as np

from waveformer_ros.capture import check_positions
from waveformer_ros.errors import InputError
from waveformer_ros.files import read_text, staged
from waveformer_ros.readers import pose_columns, tables
from waveformer_ros.readers.pose_columns import COLUMNS, EULER, POSITION, QUATERNION, ROTATION_VECTOR
from waveformer_ros.readers.poses import PoseHistory

MAX_BYTES = 64 << 20
LOOKING_DOWN = np.array([0.0, 1.0, 0.0, 0.0])  # with the receivers towards -x, as in MITO

Values = dict[str, np.ndarray]
"""Each quantity's column, in seconds, metres or radians."""


def read_poses(path: Path, notes: list[str] | None = None, timed: bool = True) -> PoseHistory:
    """The radar frame's poses. Whatever had to be assumed is added to `notes`.

    If the poses are not `timed`, they are a list, and each one's time is its index.
    """
    text, assumed = read_text(path, MAX_BYTES), list[str]()
    try:
        values = _parse(text)
        if "z" not in values:
            assumed.append("has no z: took the radar to move in the plane z = 0")
        positions = np.column_stack([values.get(axis, 0 * values["x"]) for axis in POSITION])
        check_positions(positions)
        times = _times(values, positions) if timed else np.arange(len(positions), dtype=float)
        history = PoseHistory.of(times, positions, _quaternions(values, positions, assumed))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if notes is not None:
        notes += [f"{path.name} {note}" for note in assumed + _unusual_view(history.quaternions)]
    return history


def write_poses(path: Path, poses: PoseHistory) -> None:
    table = np.column_stack([poses.times, poses.positions, poses.quaternions])
    with staged(path) as scratch:
        np.savetxt(scratch, table, "%.6f", delimiter=",", header=",".join(COLUMNS), comments="")


def _parse(text: str) -> Values:
    table = tables.parse_table(text, pose_columns.is_header)
    if (first := next(table.rows, None)) is None:
        raise InputError(f"it has no poses: give rows of {' '.join(COLUMNS)}, with the time in seconds")
    columns = pose_columns.named_columns(table.names) if table.names else pose_columns.unnamed_columns(first[1])
    frame, rows = columns.pop("frame", None), []
    for line, cells in itertools.chain([first], table.rows):
        if frame and cells[frame.index] != first[1][frame.index]:
            raise InputError(f"line {line} is about another frame, {cells[frame.index]!r:.40}: keep only the radar's")
        try:
            rows.append([tables.number(cells[column.index]) for column in columns.values()])
        except ValueError:
            raise InputError(f"line {line} is {' '.join(cells)!r:.100}: give finite numbers") from None
    if len(rows) < 2:
        raise InputError(f"it has {len(rows)} poses: give at least two")
    values = dict(zip(columns, np.transpose(rows) * [[column.scale or 1] for column in columns.values()], strict=True))
    if "time" in columns and not columns["time"].scale and 1e18 < values["time"].min() < 1e19:
        values["time"] /= 1e9  # only nanoseconds since 1970 are so many
    return values


def _times(values: Values, positions: np.ndarray) -> np.ndarray:
    if "time" not in values:
        raise InputError("the header lacks time: name that column, or give one pose a frame and no --start-time")
    times = values["time"] + 1e-9 * values.get("nanoseconds", 0)
    if (latest := np.abs(times).max()) > 1e11:
        raise InputError(
            f"its times reach {latest:g}, over the limit of 1e11: give seconds, or name the column time_ms, "
            "time_us or time_ns"
        )
    order = np.argsort(times, kind="stable")
    moved = np.abs(np.diff(positions[order], axis=0)).max(axis=1) > 1e-4
    if len(clash := np.flatnonzero(moved & (np.diff(times[order]) == 0))):
        raise InputError(f"two positions have the time {times[order][clash[0]]}: save the times with all digits")
    return times


def _quaternions(values: Values, positions: np.ndarray, assumed: list[str]) -> np.ndarray:
    form = next((form for form in (QUATERNION, ROTATION_VECTOR, EULER) if form[0] in values), None)
    if form is None:
        extent = np.ptp(positions, axis=0)
        if extent[2] > extent[:2].min() / 4:
            raise InputError("the path is not level, so the radar's orientation is unknown: add qx qy qz qw")
        assumed.append("has no qx qy qz qw: took the radar to look down, its receivers towards -x")
        return LOOKING_DOWN
    angles = np.column_stack([values[name] for name in form])
    if form == QUATERNION:
        return angles
    if (largest := np.abs(angles).max()) > 4 * np.pi:
        raise InputError(f"its angles reach {largest:g} radians: if they are degrees, end the columns' names in _deg")
    from scipy.spatial.transform import Rotation  # slow to import

    return (Rotation.from_euler("xyz", angles) if form == EULER else Rotation.from_rotvec(angles)).as_quat()


def _unusual_view(quaternions: np.ndarray) -> list[str]:
    """A radar that does not look down is allowed, but is more often a sign of the wrong order or the wrong frame."""
    x, y, z, w = quaternions.T
    view = np.mean([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)], axis=1)
    axis = int(np.abs(view).argmax())
    if axis == 2 and view[2] < 0:
        return []
    return [
        f"has the radar look along {'-+'[bool(view[axis] > 0)]}{POSITION[axis]}, and not down: if that is wrong, check "
        "that these are the radar frame's poses. Unnamed quaternions are read as x y z w"
    ]
