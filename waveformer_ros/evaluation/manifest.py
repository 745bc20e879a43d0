"""A user's list of captures, each with its true mesh and that mesh's pose."""

import csv
import re
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from waveformer_ros.errors import InputError

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")


class Entry(NamedTuple):
    condition: str
    name: str
    capture: Path
    mesh: Path
    pose: np.ndarray  # (7,) of the mesh, in the frame of the capture's poses


def read_manifest(manifest: Path) -> list[Entry]:
    """A CSV with the columns `capture` and `mesh`, and optionally `condition` and the mesh's pose."""
    lines = [line for line in manifest.read_text("utf-8-sig", "replace").splitlines() if line.strip(" \t,;")]
    lines = [line for line in lines if not line.lstrip().startswith("#")]
    lines = list(dropwhile(lambda line: not {"capture", "mesh"} <= set(re.findall(r"\w+", line.lower())), lines))
    separator = max(",;\t", key="".join(lines[:1]).count)
    header, *rows = [
        [cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)
    ] or [[]]
    header = [name.lower() for name in header]
    known = {"capture", "mesh", "condition", *POSE}
    if not rows or not {"capture", "mesh"} <= set(header) or len(set(POSE) & set(header)) not in (0, len(POSE)):
        raise InputError(f"{manifest} needs a row under the header capture,mesh[,condition][,{','.join(POSE)}]")
    # Other columns are the user's own, unless they may be a pose under other names.
    others = [name for name in header if name and name not in known]
    if any(header.count(name) > 1 for name in known) or (len(others) >= 3 and "x" not in header):
        raise InputError(
            f"{manifest} repeats a column, or may hold a pose under other names: use {','.join(POSE)} once"
        )
    entries = []
    for number, row in enumerate(rows, 1):
        if len(row) < len(header) or any(row[len(header) :]):
            raise InputError(f"{manifest}, entry {number}: {len(row)} cells under {len(header)} columns")
        entry = dict(zip(header, row, strict=False))
        capture, mesh = (manifest.parent / entry[name] for name in ("capture", "mesh"))
        if missing := [path for path in (capture, mesh) if not path.exists()]:
            raise InputError(f"{manifest}, entry {number}: {missing[0]} does not exist")
        try:
            pose = np.array([entry.get(name, "01"[name == "qw"]).replace(",", ".") for name in POSE], float)
        except ValueError as error:
            raise InputError(f"{manifest}, entry {number}: {error}: write numbers such as 0.25") from error
        if not np.isfinite(pose).all() or abs(np.linalg.norm(pose[3:]) - 1) > 0.01 or np.abs(pose[:3]).max() > 10:
            raise InputError(
                f"{manifest}, entry {number}: the pose {pose.tolist()} is not metres and a unit quaternion"
            )
        condition = entry.get("condition") or (capture.name if capture.name in ("los", "nlos") else "captures")
        entries.append(Entry(condition.lower(), entry["capture"], capture, mesh, pose))
    return entries
