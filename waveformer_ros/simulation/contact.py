"""Bodies that touch: pushed together, or stacked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from waveformer_ros.simulation.bodies import TALLEST, Body
from waveformer_ros.simulation.raster import rasterise
from waveformer_ros.simulation.scatterers import PITCH
from waveformer_ros.simulation.scenes import Rng, centred

TOUCH = 5e-5
"""The gap between things that touch, which leaves room for a ray to start between them."""


def pushed_together(bodies: Sequence[Body], rng: Rng) -> list[Body]:
    """Each body slides in from a random side, towards one of those before it, until it touches any."""
    placed = list(bodies[:1])
    for body in bodies[1:]:
        target = _middle(placed[rng.integers(len(placed))])
        side = Rotation.from_euler("yz", [np.pi / 2, rng.uniform(0, 2 * np.pi)]).as_matrix()
        placed.append(_dropped(body.moved([*(target - _middle(body))[:2], 0]), placed, side))
    return centred(placed)


def stacked(bodies: Sequence[Body], rng: Rng) -> list[Body]:
    """The smallest body lies on the highest part of the widest, unless that would be taller than TALLEST."""
    order = np.argsort([-body.size[:2].prod() for body in bodies])
    if len(bodies) < 2 or bodies[order[0]].size[2] + bodies[order[-1]].size[2] > TALLEST:
        return pushed_together(bodies, rng)
    below, body = pushed_together([bodies[number] for number in order[:-1]], rng), bodies[order[-1]]
    base = below[0].vertices
    summit = base[base[:, 2] > base[:, 2].max() - 2 * PITCH].mean(0)
    placed = [*below, _dropped(body.moved([*(summit - _middle(body))[:2], 0]), below, np.eye(3))]
    return centred([placed[number] for number in np.argsort(order)])


def _middle(body: Body) -> np.ndarray:
    return (body.vertices.min(0) + body.vertices.max(0)) / 2


def _dropped(body: Body, others: Sequence[Body], axes: np.ndarray) -> Body:
    """The body as it first meets the others, when it comes from afar down the last column of `axes`."""
    moving, *fixed = (replace(each, vertices=each.vertices @ axes) for each in (body, *others))
    corner, shape = moving.vertices[:, :2].min(0), tuple((moving.size[:2] / PITCH).astype(int) + 2)
    tops = np.fmax.reduce([rasterise(other, corner, shape, PITCH)[0][0] for other in fixed])
    overlaps = tops - rasterise(moving, corner, shape, PITCH)[1]
    if np.isnan(overlaps).all():  # it would pass them by, so it stops beside them
        overlaps = max(other.vertices[:, 2].max() for other in fixed) - moving.vertices[:, 2].min()
    return body.moved(axes[:, 2] * (np.nanmax(overlaps) + TOUCH))
