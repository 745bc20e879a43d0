"""What the columns of a robot's pose log mean: their names, units and form of orientation."""

import re
from dataclasses import dataclass

from waveformer_ros.errors import InputError
from waveformer_ros.readers.tables import is_number

POSITION = "x", "y", "z"
QUATERNION = "qx", "qy", "qz", "qw"
ROTATION_VECTOR = "vx", "vy", "vz"
EULER = "roll", "pitch", "yaw"  # about the fixed x, y and z axes in that order, as in ROS
COLUMNS = ("time", *POSITION, *QUATERNION)

_SECONDS = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_METRES = {"m": 1, "metres": 1, "meters": 1, "cm": 0.01, "mm": 1e-3, "in": 0.0254}
_RADIANS = {"rad": 1, "radians": 1, "deg": 0.017453292519943295, "degrees": 0.017453292519943295}
_UNITS = {"time": _SECONDS, **dict.fromkeys(POSITION, _METRES), **dict.fromkeys(ROTATION_VECTOR + EULER, _RADIANS)}

_FRAMES = r"(_[a-z]{1,2})*"  # as in EuRoC's p_RS_R_x
# The names of each quantity, with the preferred ones first: a message's own stamp is closer than its time of arrival.
_NAMES = {
    "time": (r"(.*_)?header_stamp|stamp", r"t|time|time_?stamp|secs?|seconds"),
    "nanoseconds": (r"(.*_)?(nanosecs?|nsecs?)",),
    **{
        axis: (
            rf"(t|p{_FRAMES}|pos|tcp|(.*_)?(position|translation))?_?{axis}|(.*_)?actual_tcp_pose_{index}",
            rf"(.*_)?target_tcp_pose_{index}",
        )
        for index, axis in enumerate(POSITION)
    },
    **{name: (rf"(q{_FRAMES}|quat|quaternion|(.*_)?(orientation|rotation))_?{name[1]}",) for name in QUATERNION},
    **{
        name: (rf"rot(ation)?_?vec(tor)?_?{name[1]}|(.*_)?actual_tcp_pose_{index}", rf"(.*_)?target_tcp_pose_{index}")
        for index, name in enumerate(ROTATION_VECTOR, 3)
    },
    **{name: (name,) for name in EULER},
    "frame": (r"(.*_)?child_frame_id", r"(.*_)?frame_id"),
}
_OTHER_ANGLES = re.compile(r"r_?[xyz]|[abcw]|rot.*|q.?\d?")


@dataclass(frozen=True)
class Column:
    index: int
    scale: float | None = None  # to seconds, metres or radians, where the table names a unit


def is_header(names: list[str]) -> bool:
    return {"x", "y"} <= {quantity for name in names for quantity, _, _ in _meanings(name)}


def named_columns(names: list[str]) -> dict[str, Column]:
    """Time, position and at most one form of orientation, as far as the header has them."""
    found = _best_columns(names)
    if len({found[axis].scale or 1 for axis in POSITION if axis in found}) > 1:
        odd = next(
            names[found[axis].index] for axis in POSITION if axis in found and found[axis].scale not in (None, 1)
        )
        raise InputError(f"the column {odd} is in {odd.rpartition('_')[2]}, unlike another axis: give all one unit")
    if "time" in found and any(name.startswith("field_") for name in names):  # `rostopic echo -p` counts nanoseconds
        found["time"] = Column(found["time"].index, found["time"].scale or 1e-9)
    forms = [form for form in (QUATERNION, ROTATION_VECTOR, EULER) if all(name in found for name in form)]
    if forms[:1] == [EULER] and not all(found[name].scale for name in EULER):
        forms = []
    angles = {*QUATERNION, *ROTATION_VECTOR, *EULER}
    if not forms and (found.keys() & angles or any(_OTHER_ANGLES.fullmatch(name.split("_")[0]) for name in names)):
        raise InputError(
            f"the header lacks {' '.join(name for name in QUATERNION if name not in found)}, and its angles could "
            "follow several conventions: name the columns qx qy qz qw, rotvec_x rotvec_y rotvec_z, or roll_deg "
            "pitch_deg yaw_deg (or _rad)"
        )
    return {name: column for name, column in found.items() if name not in angles or name in forms[0]}


def unnamed_columns(cells: list[str]) -> dict[str, Column]:
    """TUM's order, or that of `ros2 topic echo --csv`: seconds, nanoseconds, one or two frames, and then the pose."""
    used = max(index for index, cell in enumerate(cells) if cell) + 1
    if used >= 6 and cells[0].isdigit() and cells[1].isdigit() and not is_number(cells[2]):
        first = 3 if is_number(cells[3]) else 4
        if used - first == 3 or used - first >= 7:
            pose = {name: Column(index) for name, index in zip(COLUMNS[1:], range(first, used), strict=False)}
            return {"time": Column(0, 1), "nanoseconds": Column(1), "frame": Column(first - 1)} | pose
    if used not in (4, 8):
        raise InputError(f"it has {used} columns and no header: give {' '.join(COLUMNS)}, or name the columns")
    return {name: Column(index) for index, name in enumerate(COLUMNS[:used])}


def _best_columns(names: list[str]) -> dict[str, Column]:
    candidates: dict[str, list[tuple[int, int, float | None]]] = {}
    for index, name in enumerate(names):
        for quantity, rank, scale in _meanings(name):
            candidates.setdefault(quantity, []).append((rank, index, scale))
    found = {}
    for quantity, ranked in candidates.items():
        (rank, index, scale), *others = sorted(ranked)
        if others and others[0][0] == rank:
            raise InputError(f"the columns {names[index]} and {names[others[0][1]]} could both be {quantity}: keep one")
        found[quantity] = Column(index, scale)
    if "nanoseconds" in found:  # it goes with the whole seconds beside it, and with no other time
        before = found["nanoseconds"].index - 1
        if before >= 0 and re.fullmatch(r"(.*_)?secs?", names[before]):
            found["time"] = Column(before, 1)
        else:
            raise InputError(f"the column {names[before + 1]} does not follow one of seconds: put `sec` before it")
    return found


def _meanings(name: str) -> list[tuple[str, int, float | None]]:
    """The quantities that a name may stand for, each with its rank among that quantity's names, and its unit."""
    stem, _, unit = name.rpartition("_")
    meanings = []
    for quantity, patterns in _NAMES.items():
        scale = _UNITS.get(quantity, {}).get(unit) if stem else None
        meanings += [
            (quantity, rank, scale)
            for rank, pattern in enumerate(patterns)
            if len(name) < 100 and re.fullmatch(pattern, stem if scale else name)
        ]
    return meanings
