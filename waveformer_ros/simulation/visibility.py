"""The paper's geometric stand-in for a radar: which points of a surface send an echo back, and how noisily."""

import numpy as np

from waveformer_ros.errors import InputError

FLIP_RADIUS = 50  # of hidden point removal, in ranges: enough to see into a cup, too little to see through its wall


def unhidden(points: np.ndarray, viewpoint: np.ndarray) -> np.ndarray:
    """The mask of the points that the object itself does not hide."""
    try:
        import open3d
    except ImportError as error:
        raise InputError(f"hidden point removal needs open3d ({error}): pip install open3d-cpu") from error

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(np.float64)))
    _, seen = cloud.hidden_point_removal(viewpoint, FLIP_RADIUS * np.linalg.norm(viewpoint - points.mean(axis=0)))
    mask = np.zeros(len(points), bool)
    mask[seen] = True
    return mask


def specular_angle(points: np.ndarray, normals: np.ndarray, sensors: np.ndarray) -> np.ndarray:
    """The least angle in radians between each normal and a direction to a sensor. Echoes return where it is small."""
    along = normals @ sensors.T - (normals * points).sum(axis=1, keepdims=True)
    squares = (points**2).sum(axis=1, keepdims=True) - 2 * points @ sensors.T + (sensors**2).sum(axis=1)
    return np.arccos(np.clip((along / np.sqrt(squares)).max(axis=1), -1, 1))


def anisotropic(normals: np.ndarray, horizontal: float, vertical: float) -> np.ndarray:
    """The mask of the normals that lean from z by less than these angles, along the aperture's x and y."""
    x, y, z = normals.T
    return (np.abs(x) < np.tan(horizontal) * z) & (np.abs(y) < np.tan(vertical) * z)


def noisy(points: np.ndarray, normals: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A surface as a radar estimates it: blurred, bent and broken in height, and with stray points."""
    count, level = len(points), rng.lognormal(0, 0.6)
    points = points + rng.normal(size=(count, 3)) * [0.0008, 0.0008, 0.0005 * level]
    waves = np.sin(points[:, :2] @ rng.normal(0, 30, (2, 3)) + rng.uniform(0, 2 * np.pi, 3))
    points[:, 2] += waves @ rng.normal(0, 0.0006 * level, 3)
    if rng.random() < 0.25:  # a patch at the wrong height
        points[(points[:, :2] - points[0, :2]) @ rng.normal(size=2) > 0.015, 2] += rng.normal(0, 0.005)
    if rng.random() < 0.3:
        strays = rng.random(count) < rng.uniform(0, 0.1)
        points[strays] += rng.normal(size=(strays.sum(), 3)) * [0.003, 0.003, 0.012]
    # An aperture blurs normals towards its own axis.
    normals = normals * [*rng.uniform(0.85, 1.03, 2), 1] + rng.normal(0, 0.04 * level, (count, 3))
    return points, normals / np.linalg.norm(normals, axis=1, keepdims=True)
