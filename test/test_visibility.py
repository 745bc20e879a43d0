import numpy as np
import pytest

from waveformer_ros.simulation.visibility import anisotropic, noisy, specular_angle, unhidden

NORMALS = np.random.default_rng(0).normal(size=(4000, 3))
NORMALS /= np.linalg.norm(NORMALS, axis=1, keepdims=True)
SPHERE = 0.04 * NORMALS


def test_a_sphere_hides_its_underside():
    pytest.importorskip("open3d")
    seen = unhidden(SPHERE, np.array([0, 0, 0.44]))
    assert seen[NORMALS[:, 2] > 0.3].all()
    assert not seen[NORMALS[:, 2] < -0.3].any()


def test_the_specular_angle_is_to_the_best_sensor():
    sensors = np.array([[0.0, 0, 1], [1, 0, 1]])
    tilts = np.radians([0, 10, 45, 60, -20])
    normals = np.column_stack([np.sin(tilts), 0 * tilts, np.cos(tilts)])
    angles = specular_angle(np.zeros((5, 3)) + 0.3, normals, sensors + 0.3)
    assert np.degrees(angles) == pytest.approx([0, 10, 0, 15, 20], abs=1e-4)


def test_each_axis_has_its_own_limit():
    x, y, z = NORMALS[anisotropic(NORMALS, np.radians(15), np.radians(40))].T
    assert np.degrees(np.arctan2([x, y], z)).max(axis=1) == pytest.approx([15, 40], abs=1)


def test_noise_is_of_millimetres_and_leaves_its_input():
    points = SPHERE.copy()
    moved, normals = noisy(points, NORMALS, np.random.default_rng(1))
    assert np.array_equal(points, SPHERE)
    assert 0.0005 < np.median(np.linalg.norm(moved - points, axis=1)) < 0.005
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1)
