"""The paper's first phase: isosurfaces of the potential, each a guess at the surface that the radar saw."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from waveformer_ros.proposals.potential import Potential, path_potential
from waveformer_ros.results import Image

OFFSETS = (-0.004, -0.002, 0.0, 0.002, 0.004)  # metres along the normals, about the level that matches best
LEVEL_STEP = 0.0005
LEVEL_BLUR = 0.004
FAINTEST_PATCH = 0.003  # of the strongest patch's match
SIDELOBE = 0.15  # a patch above another is its range sidelobe if it has less than this share of its match


@dataclass(frozen=True)
class Surface:
    points: np.ndarray  # (N, 3) in the image's frame
    normals: np.ndarray  # (N, 3) unit, towards the radar
    match: float  # the image's power on it
    ratio: float  # its columns over its voxels


def isosurfaces(image: Image, normals: np.ndarray) -> list[Surface]:
    """The candidates for one object, from the lowest up; none if its image is blank."""
    potential = path_potential(image, normals)
    if not len(potential.values):
        return []
    levels, matches = _best_levels(potential)
    heights = potential.values - levels[potential.patch]
    tolerance = (image.z[1] - image.z[0]) / 2
    kept = _top_patches(potential, np.abs(heights) <= tolerance, matches)[potential.patch]
    surfaces = []
    for offset in OFFSETS:
        above = np.where(kept, heights - offset, np.inf)
        if not (on := np.abs(above) <= tolerance).any():
            continue
        points = potential.positions[on] - above[on, None] * potential.normals[on]
        # Weights that fade with distance keep the match from jumping as the surface passes a layer of voxels.
        match = potential.power @ np.maximum(1 - np.abs(above) / (2 * tolerance), 0)
        surfaces.append(Surface(points, potential.normals[on], float(match), uncertainty_ratio(potential.voxels[on])))
    return surfaces


def uncertainty_ratio(voxels: np.ndarray) -> float:
    """The columns of a surface over its voxels, given as (N, 3) indices. Noise stacks voxels and lowers it from 1."""
    columns = np.ravel_multi_index(tuple(voxels[:, :2].T), voxels[:, :2].max(axis=0) + 1)
    return len(np.unique(columns)) / len(voxels)


def _best_levels(potential: Potential) -> tuple[np.ndarray, np.ndarray]:
    """For each patch, the level of the potential that carries the most power, and that power.

    The same power crosses every wavefront, so only the range resolution makes a peak, and it is at the surface.
    """
    lowest = potential.values.min()
    bins = np.rint((potential.values - lowest) / LEVEL_STEP).astype(int)
    shape = (potential.patch.max() + 1, bins.max() + 1)
    power = np.bincount(np.ravel_multi_index((potential.patch, bins), shape), potential.power, shape[0] * shape[1])
    power = ndimage.gaussian_filter1d(power.reshape(shape), LEVEL_BLUR / LEVEL_STEP, mode="constant")
    return lowest + LEVEL_STEP * power.argmax(axis=1), power.max(axis=1)


def _top_patches(potential: Potential, on: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """The mask of the patches that are not specks, range sidelobes, or echoes from behind another patch."""
    strong = np.flatnonzero(matches >= FAINTEST_PATCH * matches.max())
    voxels, patches = potential.voxels[on], potential.patch[on]
    owner = np.full(potential.voxels[:, :2].max(axis=0) + 1, -1)
    kept, layer = np.zeros(len(matches), bool), np.zeros(len(matches))
    for patch in strong[np.argsort(-matches[strong])]:
        x, y, z = voxels[patches == patch].T
        if not len(z):
            continue
        layer[patch], rivals = z.mean(), owner[x, y]
        if np.mean(rivals >= 0) > 0.5:
            rival = np.bincount(rivals[rivals >= 0]).argmax()
            if layer[patch] < layer[rival] or matches[patch] < SIDELOBE * matches[rival]:
                continue
            kept[rival] &= np.sum(rivals == rival) < 0.5 * np.sum(patches == rival)
        kept[patch], owner[x, y] = True, patch
    return kept
