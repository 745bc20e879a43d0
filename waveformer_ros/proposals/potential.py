"""The paper's scalar potential: the normal field, integrated along paths through the bright voxels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from waveformer_ros.results import Image

BRIGHT = 0.45  # of the typical amplitude of the object's echo
OVER_NOISE = 2.0  # times the median amplitude


@dataclass(frozen=True)
class Potential:
    """One row for each bright voxel."""

    voxels: np.ndarray  # (N, 3) indices into the image
    positions: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3)
    power: np.ndarray  # (N,)
    patch: np.ndarray  # (N,) which connected patch, from 0
    values: np.ndarray  # (N,) metres along the normals from the patch's reference voxel


def path_potential(image: Image, normals: np.ndarray) -> Potential:
    """No path joins two patches, so each has a reference voxel of its own: its brightest."""
    power = np.abs(image.values) ** 2
    amplitude = np.sqrt(ndimage.gaussian_filter(power, (1, 1, 0)))
    labels, count = ndimage.label(_bright(amplitude))
    inside = labels > 0
    voxels, patch, amplitude = np.argwhere(inside), labels[inside] - 1, amplitude[inside]
    positions = np.column_stack([axis[i] for axis, i in zip((image.x, image.y, image.z), voxels.T, strict=True)])
    normals, values = normals[inside], np.zeros(len(voxels))
    if count:
        order = np.lexsort((-amplitude, patch))
        references = order[np.searchsorted(patch[order], np.arange(count))]
        parents = _paths(inside, positions, amplitude, references)
        values = np.einsum("nx,nx->n", normals + normals[parents], positions - positions[parents]) / 2
        while (parents != parents[parents]).any():  # each pass doubles the length of path that is summed
            values, parents = values + values[parents], parents[parents]
    return Potential(voxels, positions, normals, power[inside], patch, values)


def _bright(amplitude: np.ndarray) -> np.ndarray:
    # The peak is a poor reference: a curved surface focuses to a spot that is many times brighter than itself.
    columns = np.sort(amplitude.max(axis=2), axis=None)
    energy = np.cumsum(columns**2, dtype=np.float64)
    typical = columns[np.searchsorted(energy, energy[-1] / 2)]
    return amplitude > max(BRIGHT * typical, min(OVER_NOISE * np.median(amplitude), 0.7 * typical))


def _paths(inside: np.ndarray, positions: np.ndarray, amplitude: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Each voxel's predecessor on the way from its reference. Paths keep to where the normals are surest."""
    numbers = np.full(inside.shape, -1, np.int32)
    numbers[inside] = np.arange(len(positions))
    pairs = []
    for axis in range(3):
        along = np.moveaxis(numbers, axis, 0)
        joined = (along[:-1] >= 0) & (along[1:] >= 0)
        pairs.append((along[:-1][joined], along[1:][joined]))
    start, end = np.concatenate(pairs, axis=1)
    costs = np.abs(positions[start] - positions[end]).sum(axis=1) / np.minimum(amplitude[start], amplitude[end])
    graph = csr_matrix((costs, (start, end)), shape=(len(positions),) * 2)
    parents = dijkstra(graph, directed=False, indices=references, min_only=True, return_predecessors=True)[1]
    parents[references] = references
    return parents
