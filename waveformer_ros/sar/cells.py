"""Between scattered antenna positions and a regular grid."""

from functools import cached_property

import numpy as np
from scipy import sparse


class Cells:
    """A grid of nodes `size` apart that covers `footprint`, and where each of the points `xy` lies on it."""

    def __init__(self, xy: np.ndarray, footprint: np.ndarray, size: float) -> None:
        self.size = size
        steps = np.floor((footprint[1] - footprint[0]) / size).astype(int) + 1
        self.shape = (int(steps[0]) + 1, int(steps[1]) + 1)
        corner = footprint.mean(0) - steps * size / 2
        self.x, self.y = (corner[axis] + size * np.arange(self.shape[axis]) for axis in (0, 1))
        self._u, self._v = (((xy[:, axis] - corner[axis]) / size).astype(np.float32) for axis in (0, 1))

    def _matrix(self, nodes: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        starts = np.arange(0, nodes.size + 1, nodes.size // len(nodes), dtype=np.int32)
        return sparse.csr_array((weights.ravel(), nodes.ravel(), starts), (len(nodes), self.shape[0] * self.shape[1]))

    @cached_property
    def _nearest(self) -> sparse.csr_array:
        nodes = np.rint(self._u).astype(np.int32) * self.shape[1] + np.rint(self._v).astype(np.int32)
        return self._matrix(nodes, np.ones(len(nodes), np.float32))

    @cached_property
    def _bilinear(self) -> sparse.csr_array:
        i, j = (
            np.minimum(self._u.astype(np.int32), self.shape[0] - 2),
            np.minimum(self._v.astype(np.int32), self.shape[1] - 2),
        )
        u, v, node = self._u - i.astype(np.float32), self._v - j.astype(np.float32), i * self.shape[1] + j
        nodes = np.stack([node, node + 1, node + self.shape[1], node + self.shape[1] + 1], axis=1)
        return self._matrix(nodes, np.stack([(1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v], axis=1))

    def sum(self, values: np.ndarray | None = None, shared: bool = False) -> np.ndarray:
        """The sum of the points' values, or their number: at each one's nearest node, or shared among its four."""
        values = np.ones(len(self._u), np.float32) if values is None else values
        return _product((self._bilinear if shared else self._nearest).T, values).reshape(*self.shape, *values.shape[1:])

    def read(self, grid: np.ndarray) -> np.ndarray:
        """The grid interpolated at the points."""
        return _product(self._bilinear, grid.ravel())


def spread_over(frames: slice, count: int = 1500) -> np.ndarray:
    """Frames spread over a run, out of step with its rows."""
    return frames.start + np.sort((np.arange(count) * 0.618034 % 1 * (frames.stop - frames.start)).astype(int))


def _product(matrix: sparse.sparray, values: np.ndarray) -> np.ndarray:
    """matrix @ values, without making the matrix complex."""
    if values.dtype != np.complex64:
        return matrix @ values
    pairs = np.ascontiguousarray(values).reshape(len(values), -1).view(np.float32)
    return (matrix @ pairs).view(np.complex64).reshape(-1, *values.shape[1:])
