"""Pose files: CSV with or without a header, and TUM's `time x y z qx qy qz qw`. Seconds and metres."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from waveformer_ros.capture import check_positions
from waveformer_ros.errors import InputError
from waveformer_ros.files import read_text, staged
from waveformer_ros.readers.poses import PoseHistory

COLUMNS = ("time", "x", "y", "z", "qx", "qy", "qz", "qw")
MAX_BYTES = 64 << 20
LOOKING_DOWN = np.array([0.0, 1.0, 0.0, 0.0])  # with the receivers towards -x, as in MITO

_NAMES = {
    "time": r"t|time|stamp|time_?stamp|secs?|seconds",
    **{axis: rf"(t|p|pos|(.*_)?(position|translation))?_?{axis}" for axis in "xyz"},
    **{f"q{axis}": rf"(q|quat|quaternion|(.*_)?(orientation|rotation))_?{axis}" for axis in "xyzw"},
}
_UNIT = re.compile(r"(.+?)_(m|s|secs?|seconds|met(?:re|er)s|mm|cm|in|ms|us|ns)")
_ANGLES = re.compile(r"roll|pitch|yaw|r_?[xyz]|[abcw]|rot.*|q.?\d?")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]{3,6}[!?]).*")  # but no spreadsheet's error, such as #REF!
_SEPARATORS = ";\t|,"
_MAX_PREAMBLE = 1000  # lines


def read_poses(path: Path, notes: list[str] | None = None, timed: bool = True) -> PoseHistory:
    """The radar frame's poses. A level path may leave out the orientation, which `notes` then tells."""
    text = read_text(path, MAX_BYTES)
    try:
        table = _parse(text)
        times, positions = table[:, 0], table[:, 1:4]
        if not timed:
            times = np.arange(len(table), dtype=float)
        if (latest := np.abs(times).max()) > 1e11:
            raise InputError(f"its times reach {latest:g}, over the limit of 1e11: give seconds, not ms or ns")
        check_positions(positions)
        order = np.argsort(times, kind="stable")
        moved = np.abs(np.diff(positions[order], axis=0)).max(axis=1) > 1e-4
        if len(clash := np.flatnonzero(moved & (np.diff(times[order]) == 0))):
            raise InputError(f"two positions have the time {times[order][clash[0]]}: save the times with all digits")
        if table.shape[1] == len(COLUMNS):
            return PoseHistory.of(times, positions, table[:, 4:])
        extent = np.ptp(positions, axis=0)
        if extent[2] > extent[:2].min() / 4:
            raise InputError("the path is not level, so the radar's orientation is unknown: add qx qy qz qw")
        if notes is not None:
            notes.append(f"{path.name} has no qx qy qz qw: took the radar to look down, its receivers towards -x")
        return PoseHistory.of(times, positions, LOOKING_DOWN)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_poses(path: Path, poses: PoseHistory) -> None:
    table = np.column_stack([poses.times, poses.positions, poses.quaternions])
    with staged(path) as scratch:
        np.savetxt(scratch, table, "%.6f", delimiter=",", header=",".join(COLUMNS), comments="")


def _parse(text: str) -> np.ndarray:
    """(N, 4 or 8), in the order of COLUMNS."""
    lines = text.splitlines()
    first, separator = _first_row(lines)
    header = next((cells for at in reversed(range(first)) if _is_header(cells := _names(lines[at]))), None)
    columns, width, rows = None, 0, []
    for number, cells in _rows(lines, first, separator):
        if columns is None:
            columns, width = _columns(header, cells, number), len(cells)
        if len(cells) != width and _names(lines[number - 1]) != header:
            raise InputError(f"line {number} has {len(cells)} columns, but line {first + 1} has {width}: mend it")
        try:
            rows.append([_number(cells[column]) for column in columns])
        except (ValueError, IndexError):
            if _names(lines[number - 1]) != header:  # as where two files were joined
                raise InputError(f"line {number} is {lines[number - 1]!r:.100}: give finite numbers") from None
    if len(rows) < 2:
        raise InputError(f"it has {len(rows)} poses: give at least two")
    return np.array(rows)


def _first_row(lines: list[str]) -> tuple[int, str]:
    """The index and separator of the first line with four numbers."""
    for index, line in enumerate(lines[:_MAX_PREAMBLE]):
        for separator in [*(mark for mark in _SEPARATORS if mark in line), " "]:
            for _, cells in _rows([line], 0, separator):
                if sum(_is_number(cell) for cell in cells) >= 4:
                    return index, separator
    raise InputError(f"it has no poses: give rows of {' '.join(COLUMNS)}, with the time in seconds")


def _rows(lines: list[str], first: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(lines[first:], first + 1):
        line = _COMMENT.sub("", line)
        if line.lstrip().startswith(("%", "//")):
            continue
        try:
            cells = (
                line.split()
                if separator == " "
                else next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            )
        except csv.Error as error:
            raise InputError(f"line {number} is no row of a table: {error}") from None
        if any(cell.strip() for cell in cells):
            yield number, cells


def _number(cell: str) -> float:
    """A comma that is left in a cell is a decimal one."""
    value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not abs(value) < 1e300:
        raise ValueError(cell)
    return value


def _is_number(cell: str) -> bool:
    try:
        _number(cell)
    except ValueError:
        return False
    return True


def _names(line: str) -> list[str]:
    """A line's cells as lower-case words joined by underscores: `Pos X (m)` becomes pos_x_m."""
    line = line[:2000].strip(" ").lstrip("#%/").lower()
    separator = next((mark for mark in _SEPARATORS if mark in line), None)
    cells = line.split(separator) if separator else re.sub(r"\s+(?=[(\[])", "", line).split()
    return ["_".join(re.findall(r"[a-z0-9]+", cell)) for cell in cells]


def _meaning(name: str) -> tuple[str | None, str]:
    """Which of COLUMNS a name stands for, and its unit."""
    bare, unit = match.groups() if (match := _UNIT.fullmatch(name)) else (name, "")
    return next((column for column, pattern in _NAMES.items() if re.fullmatch(pattern, bare)), None), unit


def _is_header(names: list[str]) -> bool:
    return sum(_meaning(name)[0] is not None for name in names) >= 3


def _columns(header: list[str] | None, cells: list[str], number: int) -> list[int]:
    """Where each of COLUMNS is."""
    used = max(at for at, cell in enumerate(cells) if cell.strip()) + 1
    if header is None:
        if used not in (4, 8):
            raise InputError(f"line {number} has {used} columns and no header: give {' '.join(COLUMNS)}, or name them")
        return list(range(used))
    if not used <= len(header) <= len(cells) + header.count(""):
        raise InputError(f"line {number} has {used} columns, but the header names {len(header)}: mend either")
    found: dict[str, int] = {}
    for at, name in enumerate(header):
        column, unit = _meaning(name)
        if column in found:
            raise InputError(f"the columns {header[found[column]]} and {name} could both be {column}: keep one")
        if column and unit in ("mm", "cm", "in", "ms", "us", "ns"):
            raise InputError(f"the column {name} is in {unit}: give metres and seconds")
        if column:
            found[column] = at
    oriented = found.keys() & set(COLUMNS[4:]) or any(_ANGLES.fullmatch(name.split("_")[0]) for name in header)
    wanted = COLUMNS if oriented else COLUMNS[:4]
    if missing := [column for column in wanted if column not in found]:
        raise InputError(f"the header lacks {' '.join(missing)}: name the columns {' '.join(COLUMNS)}")
    return [found[column] for column in wanted]
