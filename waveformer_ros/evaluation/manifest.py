"""A user's list of captures, each with its true mesh and that mesh's pose."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from waveformer_ros.errors import InputError
from waveformer_ros.files import read_text
from waveformer_ros.readers.tables import number, parse_table

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
_KNOWN = {"capture", "mesh", "condition", *POSE}


class Entry(NamedTuple):
    condition: str
    name: str
    capture: Path
    mesh: Path
    pose: np.ndarray  # (7,) of the mesh, in the frame of the capture's poses


def read_manifest(manifest: Path) -> list[Entry]:
    """A CSV with the columns `capture` and `mesh`, and optionally `condition` and the mesh's pose."""
    text = read_text(manifest)
    try:
        table = parse_table(text, lambda names: {"capture", "mesh"} <= set(names))
        names, rows = table.names or [], list(table.rows)
        if not (names and rows) or len(set(POSE) & set(names)) not in (0, len(POSE)):
            raise InputError(f"it needs a row under the header capture,mesh[,condition][,{','.join(POSE)}]")
        # Other columns are the user's own, unless they may be a pose under other names.
        others = [name for name in names if name and name not in _KNOWN]
        if any(names.count(name) > 1 for name in _KNOWN) or (len(others) >= 3 and "x" not in names):
            raise InputError(f"it repeats a column, or may hold a pose under other names: use {','.join(POSE)} once")
        return [_entry(manifest.parent, line, dict(zip(names, cells, strict=False))) for line, cells in rows]
    except InputError as error:
        raise InputError(f"{manifest}: {error}") from None


def _entry(folder: Path, line: int, cells: dict[str, str]) -> Entry:
    capture, mesh = (folder / cells[name] for name in ("capture", "mesh"))
    if missing := [name for name in ("capture", "mesh") if not (cells[name] and (folder / cells[name]).exists())]:
        raise InputError(f"line {line}: the {missing[0]} {folder / cells[missing[0]]} does not exist")
    try:
        pose = np.array([number(cells.get(name, "01"[name == "qw"])) for name in POSE])
    except ValueError as error:
        raise InputError(f"line {line}: {error}: write numbers such as 0.25") from None
    if np.abs(pose).max() > 10 or abs(np.linalg.norm(pose[3:]) - 1) > 0.01:
        raise InputError(f"line {line}: the pose {pose.tolist()} is not metres and a unit quaternion")
    condition = cells.get("condition") or (capture.name if capture.name in ("los", "nlos") else "captures")
    return Entry(condition.lower(), cells["capture"], capture, mesh, pose)
