"""The paper's second phase: every candidate surface, completed by the transformer."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial import KDTree

from waveformer_ros.completion.solid import enclose
from waveformer_ros.completion.transformer import ERROR_DISTANCES, INPUT_POINTS, PoinTr, fold, lattice
from waveformer_ros.proposals.isosurfaces import Surface
from waveformer_ros.results import Candidate, Shape

__all__ = ["PoinTr", "complete"]

POINTS = 8192
MEASURED_WITHIN = 0.003
SPARE = 1.25
"""This many times POINTS are made, because outliers are then dropped."""
STRAY = 3
"""A point is an outlier if its neighbours are this many times further away than is usual."""


def complete(network: PoinTr, surfaces: Sequence[Surface]) -> list[Candidate]:
    """One candidate for each surface, in the surfaces' frame."""
    if not surfaces:
        return []
    error = network.error.cpu().numpy()
    return [
        Candidate(_shape(cloud, surface, error), surface.match, surface.ratio)
        for cloud, surface in zip(completed_clouds(network, surfaces), surfaces, strict=True)
    ]


@torch.inference_mode()
def completed_clouds(network: PoinTr, surfaces: Sequence[Surface]) -> list[np.ndarray]:
    rng, device = np.random.default_rng(0), network.error.device
    rows = [np.resize(rng.permutation(np.hstack([s.points, s.normals])), (INPUT_POINTS, 6)) for s in surfaces]
    _, patches = network(*torch.tensor(np.array(rows), dtype=torch.float32, device=device).split(3, dim=2))
    side = int(np.ceil(np.sqrt(SPARE * POINTS / patches.shape[1])))
    clouds = [_without_strays(cloud) for cloud in fold(patches, lattice(side).to(device)).flatten(1, 2).cpu().numpy()]
    if network.concatenate:
        return [np.vstack([cloud, s.points], dtype=np.float32) for cloud, s in zip(clouds, surfaces, strict=True)]
    return clouds


def _without_strays(points: np.ndarray) -> np.ndarray:
    """A network that is unsure of the depth scatters a few points far below, which a planner would avoid."""
    gaps = KDTree(points).query(points, [8])[0][:, 0]
    return points[gaps <= max(STRAY * np.median(gaps), np.sort(gaps)[POINTS - 1])]


def _shape(points: np.ndarray, surface: Surface, error: np.ndarray) -> Shape:
    vertices, faces = enclose(points)
    reach, _ = KDTree(surface.points).query(points)
    return Shape(
        points=points,
        normals=_outward(points, vertices, faces),
        error=np.interp(reach, ERROR_DISTANCES, error).astype(np.float32),
        measured=reach < MEASURED_WITHIN,
        vertices=vertices,
        faces=faces,
    )


def _outward(points: np.ndarray, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The normal of the mesh's nearest face."""
    corners = vertices[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(normals, axis=1)
    proper = np.flatnonzero(lengths > 0)
    nearest = proper[KDTree(corners[proper].mean(axis=1)).query(points)[1]]
    return (normals[nearest] / lengths[nearest, None]).astype(np.float32)
