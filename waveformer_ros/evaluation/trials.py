"""Scans with known answers: simulated ones of a folder's meshes, or real ones from a manifest."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from waveformer_ros.capture import Capture
from waveformer_ros.errors import InputError
from waveformer_ros.evaluation.manifest import Entry, read_manifest
from waveformer_ros.readers.formats import open_capture
from waveformer_ros.simulation.bodies import Body, at_rest, is_small, mesh_files, read_graspable, training_files
from waveformer_ros.simulation.procedural import Mesh
from waveformer_ros.simulation.rig import Rig, simulate
from waveformer_ros.simulation.scenes import Scene, arrange, log_uniform, stage

SUITES: dict[str, tuple[str, dict[str, Any]]] = {
    "cover": ("cover", {}),
    "box": ("box", {}),
    "carton": ("carton", {}),
    "open": ("open", {}),
    "several": ("box", {}),
    "empty": ("", {}),
    "noise-range": ("", {}),
    "noise-50": ("cover", {"noise": 50}),
    "no-volume": ("cover", {}),
    "late": ("cover", {"delay": 0.012}),
    "rows-2": ("cover", {"row_step": 2}),
    "rows-3": ("cover", {"row_step": 3}),
    "rows-4": ("cover", {"row_step": 4}),
    "wavy": ("cover", {"ripple": 0.01}),
    "irregular": ("cover", {"wander": 0.0015}),
    "tilted": ("cover", {"tilt": 0.14}),
    "side": ("cover", {"rotation": Rotation.from_euler("x", np.pi / 2).as_matrix()}),
}
"""Each suite's setting, and how its rig differs. Suites of one setting have the same scenes."""


@dataclass(frozen=True)
class Truth:
    bodies: tuple[Body, ...]  # in the frame of the poses
    support: float | None  # z, where the scan looks down on it
    scene: Scene | None = None


@dataclass(frozen=True)
class Trial:
    suite: str
    name: str
    make: Callable[[], tuple[Capture, Truth]]


def graspable_meshes(
    folder: Path, held_out: bool, exclude: Sequence[str], limit: int | None
) -> tuple[dict[str, Mesh], list[str]]:
    """Meshes by name, and why others could not be used."""
    meshes, skipped = {}, []
    for path in training_files(folder)[1] if held_out else mesh_files(folder):
        try:
            if not any(path.match(pattern) for pattern in exclude):
                meshes[path.relative_to(folder).with_suffix("").as_posix()] = read_graspable(path)
        except InputError as error:
            skipped.append(str(error))
    if not (names := [name for name, (vertices, _) in meshes.items() if not held_out or is_small(vertices)]):
        raise InputError(f"{folder} has no mesh to use{''.join(f': {reason}' for reason in skipped[:1])}")
    chosen = np.linspace(0, len(names) - 1, min(limit or len(names), len(names))).round().astype(int)
    return {names[number]: meshes[names[number]] for number in chosen}, [] if held_out else skipped


def simulated(meshes: dict[str, Mesh], suites: Sequence[str], seed: int) -> Iterator[Trial]:
    for suite in suites:
        for name in meshes:
            yield Trial(suite, name, partial(_simulate, meshes, name, suite, seed))


def _simulate(meshes: dict[str, Mesh], name: str, suite: str, seed: int) -> tuple[Capture, Truth]:
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    setting, changes = SUITES[suite]
    rig, support = Rig(**changes), -rng.uniform(0.40, 0.48)
    bodies = [at_rest(meshes[name], rng, name)]
    if not setting:
        setting, rig = str(rng.choice(["cover", "box", "carton"])), Rig(noise=log_uniform(rng, 0.5, 8))
    if suite == "empty":
        bodies = []
    if suite == "several":
        small = [other for other, (vertices, _) in meshes.items() if np.ptp(vertices, axis=0).max() < 0.15] or [name]
        bodies = [at_rest(meshes[other], rng, other) for other in rng.choice(small, rng.integers(2, 4))]
    if suite == "side":
        bodies = [bodies[0].facing(rig.rotation)]
    scene = stage(arrange(bodies, rng), setting, support, rng)
    truth = tuple(replace(body, vertices=body.vertices @ rig.rotation.T) for body in scene.objects)
    height = None if suite == "side" or not truth else min(body.vertices[:, 2].min() for body in truth)
    capture = simulate(scene, rig, int(rng.integers(2**31)))
    return replace(capture, volume=None) if suite == "no-volume" else capture, Truth(truth, height, scene)


def listed(manifest: Path) -> list[Trial]:
    return [Trial(entry.condition, entry.name, partial(_open, entry)) for entry in read_manifest(manifest)]


def _open(entry: Entry) -> tuple[Capture, Truth]:
    vertices, faces = read_graspable(entry.mesh)
    body = Body(Rotation.from_quat(entry.pose[3:]).apply(vertices) + entry.pose[:3], faces, entry.mesh.stem)
    return open_capture(entry.capture), Truth((body,), body.vertices[:, 2].min())
