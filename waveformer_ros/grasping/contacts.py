"""Antipodal pairs of surface points, and the gripper orientations that would close on them."""

from dataclasses import dataclass

import numpy as np

from waveformer_ros.results import Shape

_CELL = 0.003
_MOST_POINTS = 3000
_SEEDS = 320
_ERROR_PER_SIGMA = 1.645  # `error` is a 90% bound


@dataclass(frozen=True)
class ContactSurface:
    """A shape's points after voxel-grid downsampling, in random order."""

    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3)
    sigma: np.ndarray  # (N,) the standard deviation of the surface's place
    measured: np.ndarray  # (N,) from 0 to 1

    @classmethod
    def of(cls, shape: Shape) -> "ContactSurface":
        # A voxel is split by the direction of the normals, so that both sides of a thin wall are kept.
        axis = np.abs(shape.normals).argmax(1)
        facing = 2 * axis + (shape.normals[np.arange(len(axis)), axis] > 0)
        cells = np.c_[((shape.points - shape.points.min(0)) / _CELL).astype(np.int64), facing]
        _, cell = np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1), return_inverse=True)
        columns = (*shape.points.T, *shape.normals.T, shape.error / _ERROR_PER_SIGMA, shape.measured)
        means = np.stack([np.bincount(cell, column) for column in columns], axis=1) / np.bincount(cell)[:, None]
        means = np.random.default_rng(0).permutation(means)[:_MOST_POINTS].astype(np.float32)
        return cls(means[:, :3], unit(means[:, 3:6]), means[:, 6], means[:, 7])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def opposed_pairs(surface: ContactSurface, down: np.ndarray, opening: float) -> tuple[np.ndarray, ...]:
    """Antipodal pairs: midpoints (K, 3), closing directions (K, 3), widths (K,) and misalignments (K,) in radians."""
    sides = np.flatnonzero(np.abs(surface.normals @ down) < 0.75)
    if len(sides) < 2:
        return np.empty((0, 3)), np.empty((0, 3)), np.empty(0), np.empty(0)
    points, normals = surface.points[sides] - surface.points.mean(0), surface.normals[sides]
    seeds, seed_normals = points[:_SEEDS], normals[:_SEEDS]
    squares, offsets = (points**2).sum(1), (points * normals).sum(1)
    squared_lengths = squares[:_SEEDS, None] + squares - 2 * seeds @ points.T
    # How far each point of a pair lies behind the other's tangent plane.
    behind = np.minimum(offsets[:_SEEDS, None] - seed_normals @ points.T, offsets - seeds @ normals.T)
    # Thinning leaves points up to a cell apart sideways, which must not count against a thin wall.
    aside = np.sqrt(np.maximum(squared_lengths - behind**2, 0))
    skew = np.arctan2(np.maximum(aside - _CELL, 0), behind)
    splay = np.arccos(np.clip(-seed_normals @ normals.T, -1, 1)) / 2
    misalignment = np.where((behind > 0) & (squared_lengths < opening**2), np.hypot(skew, splay), np.pi)
    partner = misalignment.argmin(1)
    misalignment = misalignment.min(1)
    middles = (seeds + points[partner]) / 2 + surface.points.mean(0)
    closing = unit(normals[partner] - seed_normals + (points[partner] - seeds) / 0.02)
    likely = (misalignment < 0.8) & (np.abs(closing @ down) < 0.8)
    widths = np.abs(((points[partner] - seeds) * closing).sum(1))
    return middles[likely], closing[likely], widths[likely], misalignment[likely]


def frames(closing: np.ndarray, down: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    """(K, T, 3, 3) rotations for (K, 3) closing directions.

    Each of the (T, 2) tilts is in radians from the approach along `down`: first about x, where NaN follows the
    closing direction's own slope, then about y.
    """
    slope = np.arcsin(closing @ down)
    level = unit(closing - np.outer(closing @ down, down))[:, None]
    about_x = np.where(np.isnan(tilts[:, 0]), slope[:, None], tilts[:, 0])[..., None]
    y = level * np.cos(about_x) + down * np.sin(about_x)
    z = down * np.cos(about_x) - level * np.sin(about_x)
    z = z * np.cos(tilts[:, 1:]) + np.cross(y, z) * np.sin(tilts[:, 1:])
    return np.stack([np.cross(y, z), y, z], axis=-1)
