"""A coarse look at the whole volume: what is box, what is object, and whether anything is there."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.grating_lobes import GratingLobes
from waveformer_ros.sar.omega_k import Spectrum
from waveformer_ros.sar.ranges import range_cell
from waveformer_ros.scene.cfar import FALSE_EXTENTS, SIDELOBES, Cfar, Columns, threshold
from waveformer_ros.scene.reflectors import PlanarReflector
from waveformer_ros.scene.walls import MIN_SIDE, THICKNESS, Walls, find_walls

BLUR = 1.5
"""Columns over which the power of surfaces is averaged, which gives the detector its looks,"""
EDGE_BLUR = 0.8
"""and that of edges, which are thin."""
UNDER_LID = 0.36
"""Range cells. A nearer surface is not resolved from its lid."""
STEEP = 0.06
"""The sine from which waves come from edges, and not from what is left of a planar reflector."""
BESIDE = 0.03
"""A line's sidelobes have up to this share of its power 15 to 25 mm away, and fall with the distance squared."""
MAX_HEIGHT = 0.24
MAX_SLENDERNESS = 6
"""An echo higher over the floor than that, or than this many times its width, is from something held up, as on foam."""


@dataclass(frozen=True)
class Detections:
    """(X, Y) maps over the part of the volume that the aperture covers."""

    x: np.ndarray
    y: np.ndarray
    found: np.ndarray  # where an object echoes or casts its shadow's edge
    heights: np.ndarray
    power: np.ndarray
    contrast: float  # the strongest echo's power over the background's
    total: float  # the sum of the power found, walls and lid's edges included
    faintest: float  # the power of the faintest echo that would have been found
    lid: PlanarReflector | None
    floor: PlanarReflector | None
    table: PlanarReflector | None  # a floor too far under the objects for them to stand on it
    walls: Walls | None
    rim: float  # z of the walls' top

    def height(self, share: float = 0.5) -> float:
        """The height below which that share of the objects' echo lies."""
        return _quantile(self.heights[self.found], np.sqrt(self.power[self.found]), share)

    @property
    def extent(self) -> np.ndarray:
        """(2, 2): the lowest and highest corner of what was found."""
        i, j = np.nonzero(self.found)
        return np.array([[self.x[i.min()], self.y[j.min()]], [self.x[i.max()], self.y[j.max()]]])


def find_objects(
    spectrum: Spectrum, aperture: Aperture, reflectors: list[PlanarReflector], lobes: GratingLobes
) -> Detections:
    spectrum = spectrum.halved()
    cfar = Cfar(spectrum, aperture, reflectors, lobes, BLUR)
    margin = UNDER_LID * range_cell(spectrum.k)
    detections = _between_lid_and_floor(cfar, aperture, reflectors, margin)
    if not (floor := detections.floor):
        return detections
    if held_up := _held_up(cfar, detections, margin):
        return replace(
            detections, found=held_up.found, heights=held_up.heights, power=held_up.power, floor=None, table=floor
        )
    lid = detections.lid
    bounded = lid is not None and lid.bounded
    if bounded or (detections.found.any() and np.ptp(detections.extent, axis=0).max() > MIN_SIDE):
        edges = Cfar(_steep(spectrum, floor), aperture, reflectors, lobes, EDGE_BLUR)
        detections = _within_walls(edges, detections, bounded, margin)
    return _with_shadows(detections, floor)


def _under(lid: PlanarReflector | None, cfar: Cfar, margin: float) -> np.ndarray | bool:
    return cfar.heights < lid.height(cfar.x[:, None], cfar.y) - margin if lid else True


def _between_lid_and_floor(
    cfar: Cfar, aperture: Aperture, reflectors: list[PlanarReflector], margin: float
) -> Detections:
    """The lowest reflector is a floor or a lid by which side of it the echoes are, or else by its height."""
    bottom, top = aperture.bounds[:, 2]
    near = [each for each in reflectors if each.level > bottom - range_cell(aperture.k)]
    floor = near.pop() if near and near[-1].level < top else None
    lid = near[-1] if near else None
    columns = cfar.detect(_under(lid, cfar, margin))
    if floor:
        found = columns.found
        over = (columns.heights - floor.height(cfar.x[:, None], cfar.y))[found]
        beneath = found.any() and _quantile(over, columns.power[found], 0.6) < -margin
        if beneath or (not found.any() and not lid and floor.level > (bottom + top) / 2):
            lid, floor = floor, None
            columns = cfar.detect(_under(lid, cfar, margin))
    total, faintest = (
        float(columns.power[columns.found].sum()),
        threshold(FALSE_EXTENTS) * float(np.median(cfar.background)),
    )
    return Detections(cfar.x, cfar.y, *columns, total, faintest, lid, floor, None, None, top)


def _held_up(cfar: Cfar, detections: Detections, margin: float) -> Columns | None:
    """The objects without their shadows, if they are too far over the floor to stand on it."""
    assert detections.floor
    if not detections.found.any() or (gap := detections.height(0.75) - detections.floor.level) <= MAX_HEIGHT / 2:
        return None
    above = cfar.detect(_under(detections.lid, cfar, margin) & (cfar.heights > detections.floor.level + gap / 2))
    width = np.sqrt(above.found.sum()) * (cfar.x[1] - cfar.x[0])
    return above if width and gap > min(MAX_HEIGHT, MAX_SLENDERNESS * width) else None


def _steep(spectrum: Spectrum, floor: PlanarReflector) -> Spectrum:
    """What is left of a reflector spreads far from its edges, so walls are sought in steep waves."""
    k, basis = spectrum.k.mean(), spectrum.basis
    across = torch.hypot(basis.kx[:, None] + k * floor.plane[1], basis.ky + k * floor.plane[2])
    return replace(spectrum, waves=spectrum.waves * (across / (STEEP * k) - 1).clamp(0, 1))


def _within_walls(edges: Cfar, detections: Detections, bounded: bool, margin: float) -> Detections:
    """With the walls, if there are any, and only what is inside them. A `bounded` lid ends within the aperture."""
    assert detections.floor
    lid, excess = detections.lid, edges.excess
    sharp = excess.max(0)
    # A line needs less than a voxel does, as it is confirmed along its length. It stands clear of both its sides.
    lines = (sharp > 0.5) & (sharp > 3 * ndimage.grey_opening(sharp, 6))
    lines &= sharp > np.maximum(SIDELOBES / 3 * sharp.max(), BESIDE * ndimage.maximum_filter(sharp, 17))
    walls = find_walls(lines & lid.near_edge(edges.x, edges.y) if lid and bounded else lines, edges.x, edges.y, bounded)
    if walls is None or not (bounded or _encloses_floor(walls, detections)):
        return detections
    clearance = walls.clearance(edges.x, edges.y)
    rims = np.where(excess > 1, edges.heights, detections.floor.level).max(0)[np.abs(clearance) < THICKNESS / 3]
    nearest = THICKNESS + edges.x[1] - edges.x[0]
    strength = np.quantile(edges.strength.max(0)[np.abs(clearance) < THICKNESS / 3], 0.75)
    sidelobes = BESIDE / threshold(FALSE_EXTENTS) * strength * (nearest / np.maximum(clearance, nearest)) ** 2
    inside = edges.detect(_under(lid, edges, margin) & (clearance > nearest), sidelobes)
    return replace(detections, **inside._asdict(), walls=walls, rim=lid.level if lid else float(np.median(rims)))


def _with_shadows(detections: Detections, floor: PlanarReflector) -> Detections:
    """The middle of a wide shadow is subtracted with the floor, and a dull object shows little else."""
    shadows = floor.shadows(detections.x, detections.y) & ~detections.found
    if detections.walls:
        shadows &= detections.walls.clearance(detections.x, detections.y) > 2 * THICKNESS
    heights = np.where(shadows, floor.height(detections.x[:, None], detections.y), detections.heights)
    return replace(detections, found=detections.found | shadows, heights=heights, power=detections.power + 1e-30)


def _encloses_floor(walls: Walls, detections: Detections) -> bool:
    """Whether a rectangle of lines is an open box, and not the outline of a large object."""
    assert detections.floor
    inside = walls.clearance(detections.floor.x, detections.floor.y) > 2 * THICKNESS
    if detections.lid or inside.mean() > 0.5:
        return bool(inside.mean() > 0.4)
    echo = np.abs(detections.floor.amplitudes)
    lit = np.abs(echo[inside] / np.median(echo[~inside]) - 1) < 0.3
    return bool(lit.size and lit.mean() > 0.2)


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return float(values[order][np.searchsorted(total, share * total[-1])])
