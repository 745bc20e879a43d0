"""The cloud as a table, and as a binary PLY file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from waveformer_ros.files import staged
from waveformer_ros.results import Reconstruction

ROW = np.dtype(
    [(name, "<f4") for name in ("x", "y", "z", "nx", "ny", "nz", "error")] + [("measured", "<u4"), ("object", "<u4")]
)
_PLY_TYPES = {"f": "float", "u": "uint"}


def cloud_table(reconstruction: Reconstruction) -> np.ndarray:
    """One `ROW` for each point of each object, in metres in the fixed frame."""
    tables = [np.empty(0, ROW)]
    for number, shape in enumerate(reconstruction.objects):
        columns = [*shape.points.T, *shape.normals.T, shape.error, shape.measured, np.full(len(shape.points), number)]
        tables.append(np.rec.fromarrays(columns, dtype=ROW))
    return np.concatenate(tables)


def write_table(path: Path | str, table: np.ndarray, comments: Sequence[str] = ()) -> None:
    """Write rows such as `cloud_table` gives."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment waveformer cloud, version 1, metres",
        *(f"comment {comment}" for comment in comments),
        f"element vertex {len(table)}",
        *(f"property {_PLY_TYPES[ROW[name].kind]} {name}" for name in ROW.names or ()),
        "end_header\n",
    ]
    with staged(Path(path)) as scratch:
        scratch.write_bytes("\n".join(header).encode() + table.astype(ROW, copy=False).tobytes())


def write_ply(path: Path | str, reconstruction: Reconstruction) -> None:
    """Write every object's points, with their normals, `error`, `measured` and `object`.

    The header's comments keep what calibration corrected, and the checks.
    """
    health = reconstruction.proposal.health
    comments = [f"corrected: {fault}" for fault in health.corrections] + [f"check {c.name}: {c}" for c in health.checks]
    write_table(path, cloud_table(reconstruction), comments)
