"""A coarse look at the whole volume: what is box, what is object, and whether anything is there."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.heights import blur, power, surface_power
from waveformer_ros.sar.omega_k import Spectrum
from waveformer_ros.scene.reflectors import PlanarReflector
from waveformer_ros.scene.walls import MIN_SIDE, THICKNESS, Walls, find_walls

SLICE = 0.016
OVER_NOISE = 2.5
"""An object's power is at least this many times the median at its depth,"""
OVER_CLUTTER = 6.0
"""plus this many times the median of what is coherent over the band, such as a sheet seen with pose errors,"""
OVER_SHEET = 0.003
"""plus this share of the power of a sheet at that depth."""
RANGE = 0.003
"""Echoes with less than this share of the strongest's power may be its sidelobes."""
UNDER_LID = 0.018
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


class _Look:
    """Each voxel's surface power, and the least that is not background."""

    def __init__(self, spectrum: Spectrum, aperture: Aperture, sheets: list[PlanarReflector], sigma: float) -> None:
        low, high = aperture.bounds
        window = spectrum.window(
            np.maximum(low[:2], aperture.footprint[0]), np.minimum(high[:2], aperture.footprint[1])
        )
        self.x, self.y = spectrum.axis(0)[window[0]], spectrum.axis(1)[window[1]]
        self.z = np.arange(low[2], high[2] + SLICE / 2, SLICE)[:, None, None]
        # The background is measured over the whole aperture, as an object may fill a small volume.
        whole = spectrum.window(*aperture.footprint)
        lower, upper = spectrum.focus(self.z.ravel(), whole, bands=2)
        beat = blur(upper * lower.conj(), sigma)
        noise, clutter = (
            maps[:, ::3, ::3].flatten(1).quantile(0.35, 1).cpu().numpy()[:, None, None]
            for maps in (blur(power(upper) + power(lower), sigma) / 2, power(beat).sqrt())
        )
        part = (slice(None), *(slice(w.start - o.start, w.stop - o.start) for w, o in zip(window, whole, strict=True)))
        self.strength, above = (maps[part].cpu().numpy() for maps in surface_power(beat, spectrum.k))
        self.heights, self.background = self.z - above, noise + 1e-30
        self.threshold = OVER_NOISE * self.background + OVER_CLUTTER * clutter
        # A warped sheet is followed worst at the aperture's edges, and above all in its corners.
        across, along = (
            np.exp(-((np.minimum(places - first, last - places) / 0.025) ** 2))
            for places, (first, last) in zip((self.x[:, None], self.y), aperture.footprint.T, strict=True)
        )
        share = OVER_SHEET * (1 + 17 * across) * (1 + 17 * along)
        for sheet in sheets:
            self.threshold = self.threshold + share * sheet.strength**2 / (1 + ((self.z - sheet.level) / 0.04) ** 2)

    def best(self, allowed: np.ndarray | bool) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """What stands out among the allowed voxels: where, its heights, its power, and its contrast."""
        strength = self.strength * allowed
        index = (strength * (strength > self.threshold)).argmax(0)[None]
        best, heights, sure = (
            np.take_along_axis(v, index, 0)[0] for v in (strength, self.heights, strength / self.threshold)
        )
        labels, _ = ndimage.label((sure > 1) & (best > RANGE * best.max()))
        found = np.isin(labels, labels[(sure > 1.6) & (best > 2 * RANGE * best.max())]) & (labels > 0)
        return found, heights, best, float((strength / self.background).max())


def find_objects(spectrum: Spectrum, aperture: Aperture, sheets: list[PlanarReflector]) -> Detections:
    detections = _by_echoes(spectrum, aperture, sheets)
    if not detections.floor:
        return detections
    # The middle of a wide shadow is subtracted with the floor, and a dull object shows little else.
    shadows = detections.floor.shadows(detections.x, detections.y) & ~detections.found
    if detections.walls:
        shadows &= detections.walls.clearance(detections.x, detections.y) > 2 * THICKNESS
    heights = np.where(shadows, detections.floor.height(detections.x[:, None], detections.y), detections.heights)
    return replace(detections, found=detections.found | shadows, heights=heights, power=detections.power + 1e-30)


def _by_echoes(spectrum: Spectrum, aperture: Aperture, sheets: list[PlanarReflector]) -> Detections:
    spectrum = spectrum.halved()
    look = _Look(spectrum, aperture, sheets, sigma=1.5)
    bottom, top = aperture.bounds[:, 2]
    lids = [sheet for sheet in sheets if sheet.level > bottom - 0.05]
    floor = lids.pop() if lids and lids[-1].level < top else None

    def under_lid(look: _Look) -> np.ndarray | bool:
        return look.heights < lids[-1].height(look.x[:, None], look.y) - UNDER_LID if lids else True

    found, heights, strength, contrast = look.best(under_lid(look))
    if floor:
        # A floor is told from a lid by which side of it the echoes are, or else by where in the volume it is.
        over = (heights - floor.height(look.x[:, None], look.y))[found]
        beneath = _quantile(over, strength[found], 0.6) < -UNDER_LID if found.any() else False
        if beneath or (not found.any() and not lids and floor.level > (bottom + top) / 2):
            lids, floor = [*lids, floor], None
            found, heights, strength, contrast = look.best(under_lid(look))
    lid = lids[-1] if lids else None
    total, faintest = float(strength[found].sum()), float(np.median(look.threshold))
    result = Detections(
        look.x, look.y, found, heights, strength, contrast, total, faintest, lid, floor, None, None, top
    )
    if floor and found.any() and (gap := result.height(0.75) - floor.level) > MAX_HEIGHT / 2:
        above = look.best(under_lid(look) & (look.heights > floor.level + gap / 2))
        if above[0].any() and gap > min(MAX_HEIGHT, MAX_SLENDERNESS * np.sqrt(above[0].sum()) * spectrum.cell):
            return replace(result, found=above[0], heights=above[1], power=above[2], floor=None, table=floor)
    bounded = lid is not None and lid.lit.mean() < 0.7
    if not floor or not (bounded or (found.any() and np.ptp(result.extent, axis=0).max() > MIN_SIDE)):
        return result

    # What is left of a sheet spreads far from its edges, so walls, and objects beside them, are sought in steep waves.
    across = torch.hypot(
        *(
            k + spectrum.k.mean() * s
            for k, s in zip((spectrum.basis.kx[:, None], spectrum.basis.ky), floor.plane[1:], strict=True)
        )
    )
    steep = replace(spectrum, waves=spectrum.waves * (across / (0.06 * spectrum.k.mean()) - 1).clamp(0, 1))
    edges = _Look(steep, aperture, sheets, sigma=0.8)
    sharp = (edges.strength / edges.threshold).max(0)
    lines = (sharp > 0.5) & (sharp > 3 * ndimage.grey_opening(sharp, 6)) & (sharp > 0.1 * RANGE * sharp.max())
    walls = find_walls(lines & lid.near_edge(look.x, look.y) if lid and bounded else lines, look.x, look.y, bounded)
    if walls is None or not (bounded or _encloses_floor(walls, result)):
        return result
    clearance = walls.clearance(look.x, look.y)
    rims = np.where(edges.strength > edges.threshold, edges.heights, floor.level).max(0)[np.abs(clearance) < 0.004]
    rim = lid.level if lid else float(np.median(rims))
    found, heights, strength, contrast = edges.best(under_lid(edges) & (clearance > THICKNESS + 0.003))
    return replace(result, found=found, heights=heights, power=strength, contrast=contrast, walls=walls, rim=rim)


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
