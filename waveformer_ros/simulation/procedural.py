"""Random household shapes: boxes, cans, bottles, fruit, bowls, cups, tools and toys. Lengths are metres."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from waveformer_ros.geometry.meshes import Mesh

Rng = np.random.Generator
_RING = 48


def loft(z: np.ndarray, a: np.ndarray, b: np.ndarray, power: float = 2.0, bend: np.ndarray | float = 0.0) -> Mesh:
    """A closed mesh through superellipses of half-axes a and b at heights z, each shifted by `bend` in x and y."""
    angle = np.linspace(0, 2 * np.pi, _RING, endpoint=False)
    circle = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    ring = np.sign(circle) * np.abs(circle) ** (2 / power)
    xy = ring * np.stack([a, b], axis=1)[:, None] + np.broadcast_to(bend, (len(z), 2))[:, None]
    rings = np.concatenate([xy, np.broadcast_to(z[:, None, None], (len(z), _RING, 1))], axis=2)
    vertices = np.vstack([rings.reshape(-1, 3), rings[0].mean(0), rings[-1].mean(0)])
    here = np.arange(len(z) * _RING).reshape(-1, _RING)
    ahead = np.roll(here, -1, axis=1)
    first, last = np.full(_RING, here.size), np.full(_RING, here.size + 1)
    corners = [
        (here[:-1], ahead[:-1], ahead[1:]),
        (here[:-1], ahead[1:], here[1:]),
        (first, ahead[0], here[0]),
        (last, here[-1], ahead[-1]),
    ]
    return vertices, np.vstack([np.stack(corner, axis=-1).reshape(-1, 3) for corner in corners])


def join(parts: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(vertices) for vertices, _ in parts])
    return np.vstack([v for v, _ in parts]), np.vstack([f + s for (_, f), s in zip(parts, starts, strict=False)])


def block(size: np.ndarray, rounding: float = 0.001, power: float = 60.0) -> Mesh:
    """A prism about the origin, with its top and bottom edges rounded."""
    radius = min(rounding, size.min() / 2.1)
    arc = np.linspace(0, np.pi / 2, 5)
    z, inset = radius * (1 - np.cos(arc)) - size[2] / 2, radius * (1 - np.sin(arc))
    inset = np.r_[inset, inset[::-1]]
    return loft(np.r_[z, -z[::-1]], size[0] / 2 - inset, size[1] / 2 - inset, power)


def ball(radius: float, rings: int = 48) -> Mesh:
    latitude = np.linspace(0.03, np.pi - 0.03, rings)
    return loft(-radius * np.cos(latitude), radius * np.sin(latitude), radius * np.sin(latitude))


def _scale(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _curve(rng: Rng, knots: int, low: float, high: float, t: np.ndarray) -> np.ndarray:
    return PchipInterpolator(np.linspace(0, 1, knots), rng.uniform(low, high, knots))(t)


def _moved(mesh: Mesh, turn: tuple[float, float, float], shift: tuple[float, float, float]) -> Mesh:
    return Rotation.from_euler("xyz", turn).apply(mesh[0]) + shift, mesh[1]


def _box(rng: Rng) -> Mesh:
    length = _scale(rng, 0.025, 0.24)
    width = length * rng.uniform(0.4, 1.0)
    size = np.array([length, width, width * rng.uniform(0.2, 1.0)])
    return block(rng.permutation(size), _scale(rng, 0.0007, 0.007), _scale(rng, 7, 80))


def _can(rng: Rng) -> Mesh:
    radius = rng.uniform(0.018, 0.058)
    height, recess = radius * _scale(rng, 0.6, 4.0), rng.uniform(0, 0.004)
    z = np.array([recess, recess, 0, 0.001, height - 0.001, height, height - recess, height - recess])
    a = radius - np.array([0.008, 0.004, 0.002, 0, 0, 0.002, 0.004, 0.008])
    return loft(z, a, a) if rng.random() < 0.8 else loft(z, a, a * rng.uniform(0.5, 1), rng.uniform(3, 7))


def _bottle(rng: Rng) -> Mesh:
    height = rng.uniform(0.08, 0.27)
    radius = min(height * rng.uniform(0.13, 0.33), 0.06)
    t = np.linspace(0, 1, 36)
    shoulder, neck = rng.uniform(0.5, 0.8), rng.uniform(0.2, 0.6)
    knots = [0, 0.03, shoulder / 2, shoulder, rng.uniform(shoulder + 0.08, 0.93), 1]
    a = radius * PchipInterpolator(knots, [0.88, 1, rng.uniform(0.88, 1.08), rng.uniform(0.8, 1), neck, neck])(t)
    if rng.random() < 0.45:
        return loft(t * height, a, a)
    return loft(t * height, a, np.minimum(a, radius * rng.uniform(0.45, 0.8)), rng.uniform(2, 4.5))


def _fruit(rng: Rng) -> Mesh:
    vertices, faces = ball(_scale(rng, 0.016, 0.06), 36)
    if rng.random() < 0.35:
        return vertices, faces
    t = (vertices[:, 2] - vertices[:, 2].min()) / np.ptp(vertices[:, 2])
    vertices[:, :2] *= (1 + rng.uniform(0, 0.5) * rng.random() * (1 - 2 * t) + _curve(rng, 4, -0.08, 0.08, t))[:, None]
    return vertices * [1, rng.uniform(0.88, 1), rng.uniform(0.85, 1.45)], faces


def _shell(rng: Rng, radius: float, height: float, foot: float, belly: float) -> Mesh:
    """An open vessel whose wall runs from `foot` of its radius to the rim."""
    wall = rng.uniform(0.0012, 0.004)
    t = np.linspace(0, 1, 14) ** 1.6
    outer = radius * (foot + (1 - foot) * (1 - (1 - t) ** belly) ** (1 / belly))
    a = np.r_[outer, outer[::-1] - wall]
    return loft(np.r_[t * height, wall + t[::-1] * (height - wall)], a, a)


def _bowl(rng: Rng) -> Mesh:
    radius = rng.uniform(0.04, 0.125)
    height = max(min(radius * rng.uniform(0.12, 0.95), 0.085), 0.01)
    return _shell(rng, radius, height, rng.uniform(0.3, 0.65), rng.uniform(1.1, 2.0))


def _cup(rng: Rng) -> Mesh:
    radius = rng.uniform(0.022, 0.055)
    height = radius * rng.uniform(1.2, 3.0)
    cup = _shell(rng, radius, height, rng.uniform(0.68, 1.0), rng.uniform(1.0, 1.5))
    if rng.random() < 0.7:
        return cup
    t = np.linspace(0.02, np.pi - 0.02, 14)
    bend = np.stack([0.9 * radius + rng.uniform(0.02, 0.035) * np.sin(t), 0 * t], axis=1)
    return join([cup, loft(height * (0.5 - 0.33 * np.cos(t)), 0.004 + 0 * t, 0.006 + 0 * t, 2.5, bend)])


def _limb(rng: Rng, length: float, width: float, flat: bool, bend: float) -> Mesh:
    """A rod, blade or handle along z, whose section varies along it. A flat one is thin in y."""
    t = (1 - np.cos(np.linspace(0.05, np.pi - 0.05, 30))) / 2
    ends = np.minimum(1, np.sqrt(np.minimum(t, 1 - t) * length / (0.3 * width)) + 0.1)
    a = width / 2 * _curve(rng, int(rng.integers(2, 7)), 0.3 if flat else 0.55, 1.1, t) * ends
    b = rng.uniform(0.002, 0.009) * _curve(rng, 3, 0.4, 1, t) * ends if flat else a * rng.uniform(0.7, 1)
    sag = _curve(rng, 4, -0.04, 0.04, t) * length * (flat and rng.random() < 0.5)
    offset = np.stack([bend * length * 4 * t * (1 - t), sag], axis=1)
    return loft(t * length, a, b, rng.uniform(2, 6 if flat else 2.8), offset)


def _tool(rng: Rng) -> Mesh:
    length, width, flat = rng.uniform(0.07, 0.16), rng.uniform(0.014, 0.036), rng.random() < 0.5
    handle = _limb(rng, length, width, flat, 0)
    match rng.integers(5):
        case 0:  # a shaft
            head = _moved(_limb(rng, length, rng.uniform(0.005, 0.01), False, 0), (0, 0, 0), (0, 0, length - 0.003))
        case 1:  # a blade or a scoop
            blade = _limb(rng, rng.uniform(0.04, 0.15), rng.uniform(0.02, 0.08), True, 0)
            head = _moved(blade, (rng.uniform(-0.3, 0.3), 0, 0), (0, 0, length - 0.006))
        case 2:  # a head across the handle
            span, girth = rng.uniform(0.05, 0.16), width * rng.uniform(0.9, 1.8)
            handle = handle[0] * [1, 1, stretch := rng.uniform(1, 1.9)], handle[1]
            place = (-span * rng.uniform(0.25, 0.6), 0, length * stretch)
            head = _moved(_limb(rng, span, girth, False, 0), (0, np.pi / 2, 0), place)
        case 3:  # two jaws on a pivot
            arm = _limb(rng, length * 1.2, width * 0.7, rng.random() < 0.5, rng.uniform(-0.15, 0.15))
            arm = arm[0] * [1, rng.uniform(1, 1.8), 1] - [0, 0, length * rng.uniform(0.2, 0.6)], arm[1]
            handle = _moved(arm, (0, rng.uniform(0.1, 0.5), 0), (0, 0, 0))
            head = _moved(handle, (0, 0, np.pi), (0, 0, 0))
        case _:
            return _limb(rng, length * 1.4, width * 1.2, flat, rng.uniform(0, 0.25) * (rng.random() < 0.6))
    return join([handle, head])


def _toy(rng: Rng) -> Mesh:
    size = _scale(rng, 0.03, 0.13)
    parts = []
    for _ in range(rng.integers(2, 5)):
        part = block(size * rng.uniform(0.2, 1, 3), _scale(rng, 0.001, 0.02), rng.choice([2, 4, 40]))
        x, y, z = rng.integers(0, 2, 3) * np.pi / 2
        parts.append(_moved(part, (x, y, z), tuple(size * rng.uniform(-0.35, 0.35, 3) * (rng.random(3) < 0.6))))
    return join(parts)


def cut_out(rng: Rng) -> Mesh:
    """A flat plate, disc or strip of sheet, sometimes with others joined to it. It lies level about the origin."""
    length, thickness = rng.uniform(0.04, 0.17), _scale(rng, 0.001, 0.012)
    parts = [block(np.array([length, length * rng.uniform(0.25, 1), thickness]), 0.0004, rng.choice([2, 60, 60, 60]))]
    for _ in range(rng.choice(4, p=[0.6, 0.15, 0.15, 0.1])):
        strip = block(np.array([length * rng.uniform(0.4, 1.1), rng.uniform(0.008, 0.03), thickness]), 0.0004)
        heading, (x, y) = rng.uniform(0, np.pi), length * rng.uniform(-0.3, 0.3, 2)
        parts.append(_moved(strip, (0, 0, heading), (x, y, 0)))
    return join(parts)


KINDS: dict[str, tuple[Callable[[Rng], Mesh], float]] = {
    "box": (_box, 0.17),
    "can": (_can, 0.10),
    "bottle": (_bottle, 0.10),
    "fruit": (_fruit, 0.15),
    "bowl": (_bowl, 0.08),
    "cup": (_cup, 0.13),
    "tool": (_tool, 0.20),
    "toy": (_toy, 0.07),
}
"""Each kind's maker, and its share of random draws."""
