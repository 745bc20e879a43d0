"""The paper's two signs of a doubtful surface."""

import numpy as np

NEIGHBOURS = 30
PERCENTILE = 75
PROBES = 1024  # neighbourhoods that the percentile is taken over


def uncertainty_ratio(voxels: np.ndarray) -> float:
    """The columns of a surface over its voxels, given as (N, 3) indices. Noise stacks voxels and lowers it from 1."""
    columns = np.ravel_multi_index(tuple(voxels[:, :2].T), voxels[:, :2].max(axis=0) + 1)
    return len(np.unique(columns)) / len(voxels)


def local_entropy(points: np.ndarray) -> float:
    """How far a cloud is from being locally flat: 0 for a plane, towards 1 for a filled volume.

    It is the 75th percentile of the least over the greatest eigenvalue of each neighbourhood's covariance.
    """
    from scipy.spatial import KDTree  # slow to import, and most choices never come here

    probes = np.random.default_rng(0).permutation(len(points))[:PROBES]
    _, nearest = KDTree(points).query(points[probes], min(NEIGHBOURS, len(points)))
    around = points[nearest].astype(np.float64)
    around -= around.mean(axis=1, keepdims=True)
    eigenvalues = np.linalg.eigvalsh(around.transpose(0, 2, 1) @ around)
    return float(np.percentile(eigenvalues[:, 0] / np.maximum(eigenvalues[:, 2], 1e-30), PERCENTILE))
