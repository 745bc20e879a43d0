"""What the picture and the report both draw."""

import numpy as np
from scipy.spatial import KDTree

from waveformer_ros.results import Image, Shape

FLOOR_DB = -35.0


def on_faces(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """`error`, and the share of `measured`, carried from the nearest points to the middle of each face of the mesh."""
    _, nearest = KDTree(shape.points).query(shape.vertices[shape.faces].mean(1), k=3)
    return shape.error[nearest].mean(1), shape.measured[nearest].mean(1)


def decibels(image: Image) -> np.ndarray:
    """(X, Y, Z) from `FLOOR_DB` to 0 at the brightest voxel."""
    amplitude = np.abs(image.values)
    return 20 * np.log10(np.maximum(amplitude / (amplitude.max() or 1), 10 ** (FLOOR_DB / 20)))


def thinned_path(path: np.ndarray, most: int = 4000) -> np.ndarray:
    return path[:: -(-len(path) // most)]
