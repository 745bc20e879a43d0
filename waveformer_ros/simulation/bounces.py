"""One bounce of every ray tube, and what each radiates to the receiver. These are the ray tracer's compiled loops.

Embree finds the bodies' facets. Floors, covers, lids and walls are few and flat, so they are `planes`, found here.
Each ray carries its derivatives along the two axes of the launch grid (Igehy's ray differentials). They give the
tube's cross-section, the foci that it passes, and whether the grid is fine enough for what it radiates.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from waveformer_ros.simulation.antenna import POLARISATION
from waveformer_ros.simulation.facets import CLEARANCE
from waveformer_ros.simulation.vectors import (
    Vector,
    across,
    along,
    compiled,
    cross,
    dot,
    inlined,
    load,
    minus,
    scaled,
    store,
    unit,
)

FAINTEST = 0.03
"""A ray is followed until its field is this share of an undisturbed one's: an eighth of plastic's reflection."""
PASSBAND, STOPBAND = 0.6 * np.pi, 1.6 * np.pi
"""Tubes fade out between these steps of phase from one to the next. At 2 pi they would add up to a false glint."""
COSINES = 512
OUTSIDE, INSIDE, PLATE = range(3)
AIR = BODIES = -1

RAY = np.dtype(
    [
        ("path", "f8"),  # optical length from the transmitter
        ("field", "c8", 3),  # the electric field, leaving out the path's phase and the tube's spreading
        ("origin", "f4", 3),
        ("direction", "f4", 3),
        ("spans", "f4", (2, 3)),  # from the origin to those of the two neighbouring rays
        ("fans", "f4", (2, 3)),  # from the direction to theirs
        ("launch", "f4", 2),  # the direction cosines x and y in which it left the transmitter
        ("width", "f4"),  # the root of its solid angle there
        ("first_leg", "f4"),  # the path to the first body, or 0 before it
        ("medium", "i2"),  # the number of the material that it is in, or AIR
        ("aim", "i2"),  # the number of the wall that it was aimed at, or BODIES
        ("mirrors", "i2"),  # reflections from planes before a body turns it
        ("turned", "i2"),  # 1 once a body has reflected or refracted it
    ],
    align=True,
)
TUBE = np.dtype(
    [
        ("range", "f8"),  # half the optical length from transmitter to receiver
        ("amplitude", "c8"),  # the echo is -jk / (2 pi) amplitude exp(jk range), for isotropic antennas
        ("origin", "f4", 3),  # of the last leg
        ("direction", "f4", 3),  # of the last leg
        ("launch", "f4", 2),
        ("curvature", "f4"),  # the mean reciprocal of the first and last legs
        ("passing", "i4"),  # 1 while bodies may yet lie across the last leg
    ],
    align=True,
)
PLANE = np.dtype(
    [("centre", "f8", 3), ("axes", "f8", (3, 3)), ("half", "f8", 2), ("material", "i4"), ("floor", "i2"), ("top", "i2")]
)
"""A rectangle. Its axes are rows, of which the last is the normal. Nothing passes a floor, or lies above a top."""
MEDIUM = np.dtype(
    [
        ("coefficients", "c8", (3, COSINES + 1, 4)),  # as Laminate's: from OUTSIDE, from INSIDE, and as a thin PLATE
        ("index", "f8"),
        ("absorption", "f8"),  # nepers a metre
        ("opaque", "i4"),
        ("thin", "i4"),
    ]
)
"""Materials 2n and 2n + 1 are those of body n, on either side of its row of `divides`."""


class Hit(NamedTuple):
    """A ray as it arrives at a surface. Both normals face it."""

    point: Vector
    normal: Vector  # of the curved surface
    flat: Vector  # of the facet
    lift: float  # of the curved surface over the facet, along the normal
    spans: tuple[Vector, Vector]  # the tube's footprint
    bends: tuple[Vector, Vector]  # the change of the normal along each span
    field: Vector
    path: float


@inlined
def _polarisation(direction: Vector) -> Vector:
    return unit(across(POLARISATION, direction))


@inlined
def _wide(array: Any) -> Vector:
    return np.float64(array[0]), np.float64(array[1]), np.float64(array[2])


@compiled
def launch(rays: np.ndarray, source: Vector, points: np.ndarray, steps: np.ndarray, wall: int) -> None:
    """Aim rays at points of a grid that has these (2, 3) steps. It lies on the plane numbered `wall`, or on BODIES."""
    for number in range(len(points)):
        ray, offset = rays[number], minus(load(points[number]), source)
        direction = unit(offset)
        nearness = 1 / dot(offset, direction)
        store(ray.origin, source)
        store(ray.direction, direction)
        store(ray.field, _polarisation(direction))
        for axis in range(2):
            store(ray.spans[axis], (0.0, 0.0, 0.0))
            store(ray.fans[axis], scaled(across(load(steps[axis]), direction), nearness))
            ray.launch[axis] = direction[axis]
        ray.width = nearness * math.sqrt(abs(dot(direction, cross(load(steps[0]), load(steps[1])))))
        ray.path, ray.first_leg, ray.medium, ray.aim, ray.mirrors, ray.turned = 0.0, 0.0, AIR, wall, 0, 0


@inlined
def _next_plane(planes: np.ndarray, origin: Vector, direction: Vector, near: float, far: float) -> tuple[int, float]:
    """The first plane between two distances along a ray, or -1, and the distance to it."""
    found = -1
    for number in range(len(planes)):
        plane = planes[number]
        offset, normal = minus(origin, load(plane.centre)), load(plane.axes[2])
        closing = dot(direction, normal)
        distance = -dot(offset, normal) / closing if abs(closing) > 1e-9 else -1.0
        if near < distance < far:
            offset = along(offset, direction, distance)
            if (
                abs(dot(offset, load(plane.axes[0]))) < plane.half[0]
                and abs(dot(offset, load(plane.axes[1]))) < plane.half[1]
            ):
                found, far = number, distance
    return found, far


@inlined
def _coefficients(medium: Any, side: int, cosine: float, passing: bool) -> tuple[complex, complex]:
    """For s and p: those of reflection, or of `passing` through."""
    row = medium.coefficients[side, min(int(abs(cosine) * COSINES + 0.5), COSINES)]
    return complex(row[2 * passing]), complex(row[2 * passing + 1])


@inlined
def _turned_field(field: Vector, before: Vector, after: Vector, normal: Vector, factors: Any) -> Vector:
    s = cross(before, normal)
    s = unit(s) if dot(s, s) > 1e-10 else unit(cross(before, (0.6, 0.64, 0.48)))
    return along(scaled(s, factors[0] * dot(field, s)), cross(s, after), factors[1] * dot(field, cross(s, before)))


@inlined
def _footprint(ray: Any, axis: int, distance: float, normal: Vector) -> Vector:
    direction, span = _wide(ray.direction), along(_wide(ray.spans[axis]), _wide(ray.fans[axis]), distance)
    return along(span, direction, -dot(span, normal) / dot(direction, normal))


@inlined
def _focal_phase(ray: Any, distance: float) -> complex:
    """A wave gains -j at each focal line. The tube's cross-section is a quadratic in distance, and is zero there."""
    direction = _wide(ray.direction)
    a, b, da, db = _wide(ray.spans[0]), _wide(ray.spans[1]), _wide(ray.fans[0]), _wide(ray.fans[1])
    start, square = dot(direction, cross(a, b)), dot(direction, cross(da, db))
    slope = dot(direction, cross(a, db)) + dot(direction, cross(da, b))
    if start * (start + distance * (slope + distance * square)) < 0:
        return -1j
    return -1 + 0j if start * square > 0 and 0 < -slope / (2 * square) < distance else 1 + 0j


@inlined
def _hit_plane(ray: Any, field: Vector, plane: Any, distance: float) -> Hit:
    direction, normal, none = _wide(ray.direction), load(plane.axes[2]), (0.0, 0.0, 0.0)
    normal = scaled(normal, -math.copysign(1.0, dot(normal, direction)))
    spans = _footprint(ray, 0, distance, normal), _footprint(ray, 1, distance, normal)
    point, field = along(_wide(ray.origin), direction, distance), scaled(field, _focal_phase(ray, distance))
    return Hit(point, normal, normal, 0.0, spans, (none, none), field, ray.path + distance)


@inlined
def _bend(facet: Any, span: Vector, normal: Vector, side: float) -> Vector:
    first = _wide(facet.normals[0])
    bend = scaled(minus(_wide(facet.normals[1]), first), side * dot(span, _wide(facet.gradients[0])))
    bend = along(bend, minus(_wide(facet.normals[2]), first), side * dot(span, _wide(facet.gradients[1])))
    return across(bend, normal)


@inlined
def _hit_facet(ray: Any, field: Vector, facet: Any, distance: float, u: float, v: float, index: float) -> Hit:
    """The facet stands for the quadratic patch that has its corners' normals."""
    direction, weights = _wide(ray.direction), (1.0 - u - v, u, v)
    side = -math.copysign(1.0, dot(_wide(facet.normal), direction))
    point, normal, lift = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0
    for corner in range(3):
        point = along(point, _wide(facet.corners[corner]), weights[corner])
    for corner in range(3):
        theirs = scaled(_wide(facet.normals[corner]), side * weights[corner])
        normal = along(normal, theirs, 1.0)
        lift += dot(minus(_wide(facet.corners[corner]), point), theirs) / 2
    normal = unit(normal)
    spans = _footprint(ray, 0, distance, normal), _footprint(ray, 1, distance, normal)
    bends = _bend(facet, spans[0], normal, side), _bend(facet, spans[1], normal, side)
    path = ray.path + index * (distance + lift * dot(direction, normal))
    field = scaled(field, _focal_phase(ray, distance))
    return Hit(point, normal, scaled(_wide(facet.normal), side), lift, spans, bends, field, path)


@inlined
def _scatter(child: Any, ray: Any, hit: Hit, factors: Any, ratio: float, index: float) -> bool:
    """Fill in the ray that leaves a hit into a medium of this `index`, and say whether it is worth following.

    It is reflected if `ratio` is 0, and otherwise refracted by that ratio of indices.
    """
    before = _wide(ray.direction)
    cosine = -dot(before, hit.normal)
    if ratio:
        beyond = math.sqrt(max(1 - ratio**2 * (1 - cosine**2), 1e-6))
        push, rate, side = ratio * cosine - beyond, ratio - ratio**2 * cosine / beyond, -1.0
    else:
        ratio, push, rate, side = 1.0, 2 * cosine, 2.0, 1.0
    after = along(scaled(before, ratio), hit.normal, push)
    field = _turned_field(hit.field, before, after, hit.normal, factors)
    store(child.origin, along(hit.point, hit.flat, side * CLEARANCE))
    store(child.direction, after)
    store(child.field, field)
    for axis in range(2):
        fan, bend = _wide(ray.fans[axis]), hit.bends[axis]
        tilt = -dot(fan, hit.normal) - dot(before, bend)
        store(child.fans[axis], along(along(scaled(fan, ratio), bend, push), hit.normal, rate * tilt))
        store(child.spans[axis], hit.spans[axis])
        child.launch[axis] = ray.launch[axis]
    child.path = hit.path + index * (side * CLEARANCE - hit.lift) * dot(after, hit.normal)
    child.width, child.first_leg, child.medium = ray.width, ray.first_leg, ray.medium
    child.aim, child.mirrors, child.turned = ray.aim, ray.mirrors, ray.turned
    power = 0.0
    for part in field:
        power += part.real**2 + part.imag**2
    spread = abs(dot(after, cross(hit.spans[0], hit.spans[1]))) / (ray.width * hit.path) ** 2
    return power > FAINTEST**2 * max(spread, 1.0) and side * dot(after, hit.flat) > 0


@inlined
def _radiate(tube: Any, ray: Any, hit: Hit, weight: float, receiver: Vector, k: float) -> bool:
    """Kirchhoff's integral over the footprint of a ray that has just left a hit. False if nothing is radiated."""
    direction, offset = _wide(ray.direction), minus(receiver, _wide(ray.origin))
    leg = math.sqrt(dot(offset, offset))
    towards = scaled(offset, 1 / leg)
    side = math.copysign(1.0, dot(direction, hit.normal))
    normal, miss = scaled(hit.normal, side), minus(direction, towards)
    step = 0.0
    for axis in range(2):
        step += dot(miss, hit.spans[axis]) ** 2 + (dot(_wide(ray.fans[axis]), hit.spans[axis]) / 2) ** 2
    fade = (k * math.sqrt(step) - PASSBAND) / (STOPBAND - PASSBAND)
    if fade >= 1 or dot(towards, normal) <= 0 or side * dot(towards, hit.flat) <= 0:
        return False
    if fade > 0:
        weight *= 1 - fade**2 * (3 - 2 * fade)
    field, antenna, leaving = load(ray.field), _polarisation(towards), dot(direction, normal)
    coupling = scaled(antenna, leaving + dot(towards, normal))
    coupling = along(along(coupling, normal, -dot(antenna, direction)), towards, -dot(antenna, normal))
    area = abs(dot(normal, cross(hit.spans[0], hit.spans[1])))
    tube.amplitude = dot(coupling, field) * (weight * ray.width * math.sqrt(area / leaving) / (2 * leg))
    tube.range = (ray.path + leg + side * hit.lift * dot(miss, normal)) / 2
    tube.curvature = (1 / (ray.first_leg if ray.first_leg else hit.path) + 1 / leg) / 2
    store(tube.origin, _wide(ray.origin))
    store(tube.direction, towards)
    tube.launch[0], tube.launch[1], tube.passing = ray.launch[0], ray.launch[1], 1
    return True


@inlined
def _material(divides: np.ndarray, body: int, point: Vector) -> int:
    return 2 * body + int(dot(load(divides[body]), point) + divides[body, 3] > 0)


@compiled
def bounce(
    rays: np.ndarray,
    casts: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    scene: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    receiver: Vector,
    k: float,
    children: np.ndarray,
    tubes: np.ndarray,
) -> tuple[int, int]:
    """Fill in the next rays and the radiating tubes, and count each. k is the one-way wavenumber.

    `casts` is each ray's facet, distance and barycentric u and v. Rays aimed at a wall follow the paths that begin
    on it and meet only planes, and other rays follow those that meet a body. A path from a plane to a body, or from a
    wall to the floor, stands for its reverse too.
    """
    facets, planes, media, divides = scene
    born = sent = 0
    for number in range(len(rays)):
        ray, face = rays[number], casts[0][number]
        origin, direction = _wide(ray.origin), _wide(ray.direction)
        field = scaled(load(ray.field), 1.0 + 0j)
        reach, touched, index = np.float64(casts[1][number]) if face >= 0 else 1e3, ray.first_leg > 0, 1.0
        seams = ray.aim != BODIES
        if face < 0 and ray.mirrors and not (ray.turned or seams):
            continue

        near = 0.0
        while ray.medium == AIR:
            found, near = _next_plane(planes, origin, direction, near, reach)
            if found < 0:
                break
            plane = planes[found]
            medium, normal = media[plane.material], load(plane.axes[2])
            cosine = dot(direction, normal)
            wanted = ray.mirrors > 0 or found == ray.aim if seams else ray.turned > 0 or not ray.mirrors
            if wanted and not (plane.top and cosine < 0):
                hit, child = _hit_plane(ray, field, plane, near), children[born]
                strong = _scatter(child, ray, hit, _coefficients(medium, OUTSIDE, cosine, False), 0.0, 1.0)
                child.mirrors += not ray.turned
                # The floor as it is seen through shells takes the place of part of their shadow.
                if (ray.mirrors and (seams or ray.turned)) or (touched and plane.floor and not ray.turned):
                    sent += _radiate(tubes[sent], child, hit, 2.0 if seams and plane.floor else 1.0, receiver, k)
                born += strong
            if plane.floor or (found == ray.aim and not ray.mirrors):
                face = -1
                break
            field = _turned_field(field, direction, direction, normal, _coefficients(medium, OUTSIDE, cosine, True))
        if face < 0 or seams:
            continue

        if not (touched or ray.mirrors):
            found, near = _next_plane(planes, origin, direction, reach - CLEARANCE, 1e3)
            while found >= 0 and not planes[found].floor:
                found, near = _next_plane(planes, origin, direction, near, 1e3)
            if found >= 0:  # a shadow is the negative of the hidden floor's echo
                hit = _hit_plane(ray, field, planes[found], near)
                factors = _coefficients(media[planes[found].material], OUTSIDE, dot(direction, hit.normal), False)
                _scatter(children[born], ray, hit, factors, 0.0, 1.0)
                if _radiate(tubes[sent], children[born], hit, -1.0, receiver, k):
                    tubes[sent].passing = 0
                    sent += 1

        facet, within = facets[face], ray.medium != AIR
        if within:
            index = media[ray.medium].index
            field = scaled(field, math.exp(-media[ray.medium].absorption * reach))
        if not touched:
            ray.first_leg = ray.path + reach
        hit = _hit_facet(ray, field, facet, reach, np.float64(casts[2][number]), np.float64(casts[3][number]), index)
        cosine, entering = -dot(direction, hit.normal), dot(direction, _wide(facet.normal)) < 0
        if cosine < 0.01:
            continue
        material = _material(divides, facet.body, hit.point)
        if within and (entering or facet.sheet):  # one part of a solid overlaps another
            born += _scatter(children[born], ray, hit, (1 + 0j, 1 + 0j), 1.0, index)
            continue
        opaque = media[material].opaque
        side = INSIDE if within else OUTSIDE if entering and not facet.sheet and not media[material].thin else PLATE
        medium, weight = media[ray.medium if within and not opaque else material], 2.0 if ray.mirrors else 1.0

        child = children[born]
        strong = _scatter(child, ray, hit, _coefficients(medium, side, cosine, False), 0.0, index)
        child.turned = 1
        if not within:
            sent += _radiate(tubes[sent], child, hit, weight, receiver, k)
        born += strong

        beyond = medium.index if side == OUTSIDE else 1.0
        if opaque or (index / beyond) ** 2 * (1 - cosine**2) >= 1:
            continue
        child = children[born]
        strong = _scatter(child, ray, hit, _coefficients(medium, side, cosine, True), index / beyond, beyond)
        child.medium = material if side == OUTSIDE else AIR
        child.turned |= side != PLATE
        if within:
            sent += _radiate(tubes[sent], child, hit, weight, receiver, k)
        born += strong
    return born, sent


@inlined
def _through(medium: Any, side: int, direction: Vector, normal: Vector) -> complex:
    """What a thin plate passes of the antenna's own polarisation."""
    s, p = _coefficients(medium, side, dot(direction, normal), True)
    return p + (s - p) * dot(_polarisation(direction), unit(cross(direction, normal))) ** 2


@compiled
def pass_planes(tubes: np.ndarray, planes: np.ndarray, media: np.ndarray, legs: int) -> None:
    """Weaken tubes by the covers, lids and walls across their last leg, which is travelled `legs` times."""
    for tube in tubes:
        origin, direction = _wide(tube.origin), _wide(tube.direction)
        found, near = _next_plane(planes, origin, direction, 0.0, 1e3)
        while found >= 0:
            share = _through(media[planes[found].material], OUTSIDE, direction, load(planes[found].axes[2]))
            for _ in range(legs):
                tube.amplitude *= share
            found, near = _next_plane(planes, origin, direction, near, 1e3)


@compiled
def pass_bodies(
    tubes: np.ndarray, chosen: np.ndarray, faces: np.ndarray, distances: np.ndarray, scene: Any, legs: int
) -> None:
    """Take the chosen tubes' last legs through the facets that they were found to meet. Only shells let them by."""
    facets, _, media, divides = scene
    for number in range(len(chosen)):
        tube = tubes[chosen[number]]
        tube.passing = 0
        if faces[number] >= 0:
            facet, direction = facets[faces[number]], _wide(tube.direction)
            point, normal = along(_wide(tube.origin), direction, distances[number]), _wide(facet.normal)
            medium = media[_material(divides, facet.body, point)]
            tube.passing = (medium.thin or facet.sheet) and not medium.opaque
            for _ in range(legs):
                tube.amplitude *= _through(medium, PLATE, direction, normal) if tube.passing else 0j
            store(tube.origin, along(point, normal, math.copysign(CLEARANCE, dot(direction, normal))))
