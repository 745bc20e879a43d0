"""The potential and its isosurfaces, on the fields that simple surfaces give a radar with 4 GHz of band."""

import numpy as np
import pytest

from waveformer_ros.proposals.isosurfaces import isosurfaces, uncertainty_ratio
from waveformer_ros.proposals.potential import path_potential
from waveformer_ros.results import Image

ACROSS, DEPTHS = np.arange(-0.05, 0.05, 0.002), np.arange(-0.47, -0.33, 0.003)
GRID = np.stack(np.meshgrid(ACROSS, ACROSS, DEPTHS, indexing="ij"), axis=-1)
UP = np.zeros_like(GRID) + np.array([0, 0, 1])
RANGE_CELL = 0.0375


def image(values):
    return Image(values.astype(np.complex64), ACROSS, ACROSS, DEPTHS)


def plate(height, x=(-0.03, 0.03)):
    inside = (GRID[..., 0] > x[0]) & (GRID[..., 0] < x[1]) & (np.abs(GRID[..., 1]) < 0.03)
    return inside * np.sinc((GRID[..., 2] - height) / RANGE_CELL)


def sphere(centre, radius):
    """Its echo converges on the centre, and only normals within 30 degrees of z are seen."""
    rays = GRID - centre
    reach = np.linalg.norm(rays, axis=-1)
    normals = rays / reach[..., None]
    amplitude = np.sinc((reach - radius) / RANGE_CELL) * radius / np.maximum(reach, 0.005)
    return image(amplitude * (normals[..., 2] > np.cos(np.radians(30)))), normals


def best(surfaces):
    return max(surfaces, key=lambda surface: surface.match)


def test_the_potential_of_a_sphere_is_the_distance_from_its_centre():
    centre = np.array([0.001, 0.001, -0.45])
    potential = path_potential(*sphere(centre, 0.05))
    main = potential.patch == np.bincount(potential.patch).argmax()
    assert np.std((potential.values - np.linalg.norm(potential.positions - centre, axis=1))[main]) < 0.0002


@pytest.mark.parametrize(("radius", "bound"), [(0.025, 0.003), (0.05, 0.0015)])
def test_the_best_match_is_the_sphere_and_not_its_brighter_focus(radius, bound):
    centre = np.array([0.001, 0.001, -0.44])
    surfaces = isosurfaces(*sphere(centre, radius))
    radii = [np.median(np.linalg.norm(surface.points - centre, axis=1)) for surface in surfaces]
    assert len(radii) >= 3
    assert (np.diff(radii) > 0.001).all()
    assert np.abs(np.linalg.norm(best(surfaces).points - centre, axis=1) - radius).mean() < bound
    assert best(surfaces).ratio > 0.8


def test_patches_that_no_path_joins_each_find_their_own_height():
    values = plate(-0.38, (-0.045, -0.01)) + 0.6 * plate(-0.421, (0.01, 0.045))
    x, _, z = best(isosurfaces(image(values), UP)).points.T
    assert np.percentile(z[x < 0], [5, 95]) == pytest.approx(-0.38, abs=0.001)
    assert np.percentile(z[x > 0], [5, 95]) == pytest.approx(-0.421, abs=0.001)


@pytest.mark.parametrize("behind", [0.6, 1.5])
def test_an_echo_from_behind_the_surface_is_left_out(behind):
    layers = [np.exp(-(((GRID[..., 2] - height) / 0.012) ** 2)) * (plate(height) != 0) for height in (-0.37, -0.44)]
    points = best(isosurfaces(image(layers[0] + behind * layers[1]), UP)).points
    assert points[:, 2] == pytest.approx(-0.37, abs=0.002)


def test_noisy_normals_stack_voxels():
    normals = np.random.default_rng(0).normal(size=GRID.shape)
    normals[..., 2] = np.abs(normals[..., 2])
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    assert best(isosurfaces(image(plate(-0.4)), normals)).ratio < 0.6
    assert best(isosurfaces(image(plate(-0.4)), UP)).ratio == 1
    assert uncertainty_ratio(np.array([[0, 0, 0], [0, 0, 1], [0, 0, 2], [3, 1, 0]])) == 0.5


def test_a_blank_image_has_no_candidates():
    assert isosurfaces(image(0 * plate(-0.4)), UP) == []
