"""The paper's test of a completed cloud: a right input gives one that is locally flat."""

import numpy as np

NEIGHBOURS = 30
PERCENTILE = 75
PROBES = 1024  # neighbourhoods that the percentile is taken over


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
