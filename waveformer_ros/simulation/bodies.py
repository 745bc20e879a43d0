"""Meshes in the poses in which they would come to rest."""

import csv
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import fast_simplification
import numpy as np
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.transform import Rotation

from waveformer_ros.errors import InputError
from waveformer_ros.simulation.procedural import KINDS, Mesh

MESH_SUFFIXES = (".ply", ".obj", ".stl", ".off", ".glb", ".gltf")
TALLEST = 0.22
PROCEDURAL_SHARE = 0.55
MAX_FACES = 20_000


@dataclass(frozen=True)
class Body:
    vertices: np.ndarray  # (V, 3) metres
    faces: np.ndarray  # (F, 3)
    name: str = ""

    def moved(self, shift: Sequence[float] | np.ndarray) -> "Body":
        return replace(self, vertices=self.vertices + shift)

    def facing(self, rotation: np.ndarray) -> "Body":
        """In the frame of a radar that is turned by `rotation`, with its far side on z = 0."""
        vertices = self.vertices @ rotation
        return replace(self, vertices=vertices - np.r_[vertices[:, :2].mean(0), vertices[:, 2].min()])

    @property
    def size(self) -> np.ndarray:
        return np.ptp(self.vertices, axis=0)


def read_mesh(path: Path) -> Mesh:
    import trimesh

    try:
        mesh = trimesh.Trimesh(**np.load(path)) if path.suffix == ".npz" else trimesh.load_mesh(path, process=False)
        vertices, faces = np.array(mesh.vertices, float), np.array(mesh.faces)
        ConvexHull(vertices[np.unique(faces)])
    except QhullError as error:
        raise InputError(f"{path}: the mesh is flat, so it has no stable pose") from error
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise InputError(f"{path}: not a readable triangle mesh ({error})") from error
    return vertices, faces


def read_graspable(path: Path) -> Mesh:
    """A mesh whose size matters."""
    vertices, faces = read_mesh(path)
    if not 0.005 < (size := np.ptp(vertices, axis=0).max()) < 0.4:
        raise InputError(f"{path} is {size:.3g} across, and objects are 0.005 to 0.4 m: give it in metres")
    return vertices, faces


def pointing_down(direction: np.ndarray) -> Rotation:
    """The shortest rotation from a direction to -z. SciPy 1.12's align_vectors is wrong for one that points up."""
    x, y, z = direction
    aside = np.hypot(x, y)
    axis = np.array([-y, x, 0]) / aside if aside else np.array([0, 1, 0])
    return Rotation.from_rotvec(np.arctan2(aside, -z) * axis)


def at_rest(mesh: Mesh, rng: np.random.Generator, name: str = "") -> Body:
    """Drop the mesh on z = 0 about the origin: a stable pose, as likely as a fall makes it, at a random heading."""
    vertices, faces = mesh
    areas = np.linalg.norm(np.cross(*np.diff(vertices[faces], axis=1).transpose(1, 0, 2)), axis=1)
    vertices = vertices - np.average(vertices[faces].mean(1), axis=0, weights=areas)
    hull = ConvexHull(vertices)
    corners, normals, heights = vertices[hull.simplices], hull.equations[:, :3], -hull.equations[:, 3]
    # A facet is stable if the centre of mass is over it: then the triangles to its edges all turn one way.
    turns = np.einsum("fcx,fx->fc", np.cross(corners, np.roll(corners, 1, axis=1)), normals)
    stable = (turns >= -1e-12).all(1) | (turns <= 1e-12).all(1) | (heights == heights.min())
    fall = rng.normal(size=3)
    landing = np.argmax(normals @ fall / np.maximum(heights, 1e-9))
    rest = np.argmax(np.where(stable & (heights <= heights[landing]), normals @ normals[landing], -2))
    upright = pointing_down(normals[rest])
    vertices = (Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)) * upright).apply(vertices)
    low, high = vertices.min(0), vertices.max(0)
    return Body(vertices - [*(low[:2] + high[:2]) / 2, low[2]], faces, name)


def procedural(rng: np.random.Generator, kind: str | None = None) -> Body:
    """A random household shape at rest."""
    kind = kind or str(rng.choice(list(KINDS), p=[share for _, share in KINDS.values()]))
    return at_rest(KINDS[kind][0](rng), rng, kind)


def mesh_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in MESH_SUFFIXES)
    if not files:
        raise InputError(f"{folder} holds no mesh: expected files ending in {', '.join(MESH_SUFFIXES)}")
    return files


def training_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Split a folder by name into meshes to train on and a fifth to hold out.

    Meshes that the folder's `index.csv` marks `ycb_like_name` are in neither part.
    """
    barred = set()
    if (index := folder / "index.csv").exists():
        rows = csv.DictReader(index.read_text(encoding="utf-8-sig").splitlines())
        barred = {folder / row["file"] for row in rows if row.get("ycb_like_name") == "yes"}
    files = [path for path in mesh_files(folder) if path not in barred]
    held_out = {path for path in files if zlib.crc32(path.relative_to(folder).as_posix().encode()) % 5 == 0}
    return [path for path in files if path not in held_out], sorted(held_out)


class Library:
    """Random objects of a size to grasp: the files' meshes, in any unit, mixed with procedural ones."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files, self._read = files, lru_cache(maxsize=2000)(_compact)
        # Meshes that are already of a household size in metres, and finely made, are most like what robots pick.
        odds = np.array([(1 + 2 * is_small(v)) * (1 + 3 * (len(f) > 1500)) for v, f in map(self._read, files)], float)
        self._odds = odds / max(odds.sum(), 1)

    def draw(self, rng: np.random.Generator) -> Body:
        if rng.random() < PROCEDURAL_SHARE or not self._files:
            body = procedural(rng)
        else:
            path = self._files[rng.choice(len(self._files), p=self._odds)]
            vertices, faces = self._read(path)
            if not is_small(vertices) or rng.random() < 0.4:
                vertices = vertices * np.exp(rng.uniform(np.log(0.04), np.log(0.22))) / np.ptp(vertices, axis=0).max()
            body = at_rest((vertices * rng.uniform(0.85, 1.15, 3), faces), rng, path.stem)
        return replace(body, vertices=body.vertices * min(1.0, TALLEST / body.size[2]))


def _compact(path: Path) -> Mesh:
    """Scans of millions of faces are simplified, so that thousands of them fit in memory."""
    vertices, faces = read_mesh(path)
    if len(faces) > MAX_FACES:
        vertices, faces = fast_simplification.simplify(vertices, faces, target_count=MAX_FACES)
    return vertices, faces


def is_small(vertices: np.ndarray) -> bool:
    """Of a household size, if in metres."""
    return bool(0.03 < np.ptp(vertices, axis=0).max() < 0.28)
