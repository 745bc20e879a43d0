"""What the scan says of one object, in a frame that is level with its support."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from waveformer_ros.completion.features import PIXEL, UNIT
from waveformer_ros.completion.heightnet import REACH
from waveformer_ros.completion.items.templates import outline_points, signed_distance
from waveformer_ros.completion.shapes import Completion
from waveformer_ros.geometry.bounding_box import BoundingBox
from waveformer_ros.scene.panels import RESTING

RIM, TOPS = 80, 96
"""The most points along the outline, and of each kind on the top."""
FLOOR_ERROR = 0.001
AGREED = 0.006
"""An echo further than this from the network's top is a lens's, a mirror's or the packing's."""


@dataclass(frozen=True)
class Points:
    places: np.ndarray  # (N,) complex x + jy
    heights: np.ndarray
    errors: np.ndarray  # expected, in metres


@dataclass(frozen=True)
class Evidence:
    axes: np.ndarray  # (3, 3): columns are this frame's axes in the scan frame
    box: BoundingBox
    centroid: complex
    rim: Points  # the network's outline, which it draws from edges, corner reflections and the shadow
    tops: Points  # the network's top
    echoes: Points  # the heights that were measured
    base: float  # z of the support,
    base_error: float
    floor: float  # and of a floor that was seen or given, or else minus infinity
    maps: np.ndarray  # (X, Y, 2): the distance inside the outline, and its expected error
    corner: complex  # of the maps


def evidence_of(completion: Completion, mask: np.ndarray, up: np.ndarray) -> Evidence:
    """`up` is the fixed frame's z in the scan frame, which serves where there is no floor."""
    features = completion.features
    grid = np.stack(np.meshgrid(features.x, features.y, indexing="ij"), axis=-1)
    support, floored = (
        features.heights("support"),
        features.map("floor_seen").any() or features.map("support_given").any(),
    )
    if floored:
        up = np.r_[[-np.diff(support, axis=axis).mean() / PIXEL for axis in (0, 1)], 1]
    along = np.array([up[2], 0, -up[0]])
    axes = np.c_[along, np.cross(up, along), up]
    axes /= np.linalg.norm(axes, axis=0)
    errors = np.exp(completion.errors) * np.array([REACH, UNIT, UNIT])[:, None, None]
    # Where the mask is cut from a larger solid, its outline is good only to a pixel.
    cut = ndimage.binary_dilation(ndimage.binary_dilation(mask) & ~mask & (completion.inside > 0), iterations=2)
    errors[0] = np.maximum(errors[0], PIXEL * cut)

    def levelled(heights: np.ndarray) -> np.ndarray:
        return np.dstack([grid, heights]) @ axes

    def points(where: np.ndarray, heights: np.ndarray, error: np.ndarray) -> Points:
        some = np.random.default_rng(0).permutation(np.count_nonzero(where))[:TOPS]
        x, y, z = levelled(heights)[where][some].T
        return Points((x + 1j * y).astype(np.complex64), z.astype(np.float32), error[where][some].astype(np.float32))

    # The outline leans with the object, and is taken to lie at half its height.
    top, middles = (
        levelled(completion.top),
        levelled(np.full(mask.shape, (completion.top + completion.bottom)[mask].mean() / 2)),
    )
    corner = complex((middles[mask][:, :2] - (grid[mask] - grid[0, 0])).mean(0) @ [1, 1j])
    distance = signed_distance(mask, PIXEL)[0]
    near = np.abs(distance) < PIXEL
    distance = np.where(near & (mask == (completion.inside > 0)), completion.inside.clip(-PIXEL, PIXEL), distance)
    rim = outline_points(np.pad(distance, 1, constant_values=-PIXEL), PIXEL, RIM) - PIXEL * (1 + 1j)
    rim_errors = ndimage.map_coordinates(errors[0], [rim.real / PIXEL, rim.imag / PIXEL], order=1, mode="nearest")

    floor = float(levelled(support)[..., 2].mean()) if floored else -np.inf
    bottoms = levelled(completion.bottom)[mask][:, 2]
    base = float(np.quantile(bottoms, 0.05))
    base_error = float(errors[2][mask][bottoms <= base].mean())
    if base - floor < RESTING:
        base, base_error = floor, FLOOR_ERROR
    measured = mask & features.trusted & (np.abs(features.heights("height") - completion.top) < AGREED)
    return Evidence(
        axes,
        BoundingBox.of(
            np.c_[rim.real + corner.real, rim.imag + corner.imag, np.linspace(base, top[mask][:, 2].max(), RIM)]
        ),
        complex(middles[mask][:, :2].mean(0) @ [1, 1j]),
        Points((rim + corner).astype(np.complex64), np.zeros(RIM, np.float32), rim_errors.astype(np.float32)),
        points(mask, completion.top, errors[1]),
        points(measured, features.heights("height"), errors[1]),
        base,
        base_error,
        floor,
        np.dstack([distance, errors[0]]).astype(np.float32),
        corner,
    )
