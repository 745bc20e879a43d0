"""A box's walls, seen from above as long straight lines: their corners with the floor, and their rims."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

MIN_SIDE = 0.14
THICKNESS = 0.012
"""Echoes this near to a wall's line are the wall's."""


@dataclass(frozen=True)
class Walls:
    axes: np.ndarray  # (2, 2): columns are the box's directions
    limits: np.ndarray  # (2, 2): the low and the high side along each
    seen: np.ndarray  # (2, 2): whether that side is a wall, or only the edge of the image

    def clearance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(X, Y): the distance to the nearest wall, negative outside the box."""
        local = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1) @ self.axes
        sides = (local[..., None, :] - self.limits) * [[1], [-1]]
        return np.where(self.seen, sides, np.inf).min((-1, -2))


def find_walls(lines: np.ndarray, x: np.ndarray, y: np.ndarray, expected: bool = False) -> Walls | None:
    """The outermost straight lines of the (X, Y) mask, if they run from wall to wall or across the whole image.

    Walls that are `expected`, as under the edges of a lid, may have wider gaps.
    """
    cell = x[1] - x[0]
    grid = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)
    points = grid[lines]
    if len(points) * cell < 2 * MIN_SIDE:
        return None

    def axes_at(angle: float) -> np.ndarray:
        return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

    def bins(values: np.ndarray) -> np.ndarray:
        return ((values - values.min(0)) / cell).astype(int)

    def sharpness(angle: float) -> float:
        counts = [
            ndimage.gaussian_filter1d(np.bincount(b) * 1.0, 1, mode="constant") for b in bins(few @ axes_at(angle)).T
        ]
        return float(sum(np.sum(np.diff(count) ** 2) for count in counts))

    few = points[:: 1 + len(points) // 2000]
    axes = axes_at(max(np.radians(np.arange(-45, 45, 1.0)), key=sharpness))
    local, everywhere = points @ axes, grid.reshape(-1, 2) @ axes
    edges = np.array([everywhere.min(0), everywhere.max(0)])
    limits, seen = edges.copy(), np.zeros((2, 2), bool)
    for axis, places in enumerate(bins(local).T):
        counts = ndimage.uniform_filter1d(np.bincount(places) * 1.0, 2, mode="constant")
        long = np.flatnonzero(
            (counts * cell > (0.4 if expected else 0.6) * MIN_SIDE) & (counts == ndimage.maximum_filter1d(counts, 7))
        )
        if len(long):
            ends = local[:, axis].min() + cell * long[[0, -1]]
            seen[:, axis] = (
                True if np.ptp(ends) > MIN_SIDE else [ends[0] < edges[:, axis].mean(), ends[0] >= edges[:, axis].mean()]
            )
            limits[:, axis] = np.where(seen[:, axis], ends, edges[:, axis])

    def filled(side: int, axis: int) -> float:
        """The share of a wall's line that echoes."""
        low, high = limits[:, 1 - axis]

        def length(places: np.ndarray) -> int:
            along = places[np.abs(places[:, axis] - limits[side, axis]) < 1.5 * cell, 1 - axis]
            return len(np.unique((along[(along > low) & (along < high)] // (2 * cell)).astype(int)))

        return length(local) / max(length(everywhere), 1)

    while seen.any():
        side, axis = min(np.argwhere(seen).tolist(), key=lambda wall: filled(*wall))
        if filled(side, axis) > (0.9 if seen.sum() <= 2 else 0.4 if expected else 0.7):
            walls = Walls(axes, limits, seen)
            strays = (walls.clearance(x, y)[lines] < -2 * THICKNESS).mean()
            return walls if strays < 0.3 and (np.diff(limits, axis=0) > MIN_SIDE).all() else None
        seen[side, axis], limits[side, axis] = False, edges[side, axis]
    return None
