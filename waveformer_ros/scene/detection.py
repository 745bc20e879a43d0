"""A coarse look at the whole volume: what is box, what is object, and whether anything is there.

The segmenter says where the objects are. The CFAR detector says what echoes, so that a strong echo that the
segmenter has passed over is not taken for nothing. With a carton in view, the segmenter alone decides.
"""

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
from scipy import ndimage

from waveformer_ros.sar.grating_lobes import GratingLobes
from waveformer_ros.sar.ranges import range_cell
from waveformer_ros.scene.cfar import FALSE_EXTENTS, Cfar, threshold
from waveformer_ros.scene.reflectors import PlanarReflector
from waveformer_ros.scene.segmenter import Segments
from waveformer_ros.scene.walls import INSET, Walls, find_cartons

LIKELY, POSSIBLE = 0.6, 0.3
"""An object starts where the segmenter gives it the first probability, and extends as far as the second."""
UNDER_LID = 0.36
"""Range cells. A nearer surface is not resolved from its lid."""
MAX_HEIGHT = 0.24
"""A floor further under the objects' tops than this is not what they stand on."""
BESIDE = 3
"""Columns, which is 9 mm. An echo this near to an object is that object's."""


class Role(Enum):
    """What a planar reflector is to the objects."""

    OVER, TOP, UNDER = range(3)


@dataclass(frozen=True)
class Detections:
    """(X, Y) maps over the part of the volume that the aperture covers."""

    x: np.ndarray
    y: np.ndarray
    objects: np.ndarray  # where the segmenter sees one
    tops: np.ndarray  # their z
    doubt: np.ndarray  # its probability of an object, away from those
    found: np.ndarray  # where something echoes that is no carton's
    heights: np.ndarray
    power: np.ndarray
    contrast: float  # the strongest echo's power over the background's
    total: float  # the sum of the power found, that of cartons and packing included
    faintest: float  # the power of the faintest echo that would have been found
    lid: PlanarReflector | None
    floor: PlanarReflector | None
    table: PlanarReflector | None  # a floor too far under the objects for them to stand on it
    cartons: tuple[Walls, ...]
    flat_tops: tuple[PlanarReflector, ...]  # of large objects, which were subtracted as if they were lids

    def height(self, share: float = 0.5) -> float:
        """The height below which that share of the objects' echo lies."""
        return _quantile(self.heights[self.found], np.sqrt(self.power[self.found]), share)

    def top(self, share: float = 0.5) -> float:
        """The height below which that share of the objects' tops lies."""
        return float(np.quantile(self.tops[self.objects], share))

    @property
    def extent(self) -> np.ndarray:
        """(2, 2): the lowest and highest corner of the objects, or with none, of what was found."""
        i, j = np.nonzero(self.objects if self.objects.any() else self.found)
        return np.array([[self.x[i.min()], self.y[j.min()]], [self.x[i.max()], self.y[j.max()]]])

    @property
    def ceiling(self) -> float:
        """z of the lid, or of the cartons' top."""
        return self.lid.level if self.lid else max((carton.rim for carton in self.cartons), default=np.inf)


def find_objects(
    cfar: Cfar, segments: Segments, reflectors: list[PlanarReflector], lobes: GratingLobes, k: np.ndarray
) -> Detections:
    segments = _without_floating_cartons(segments, reflectors, range_cell(k))
    roles = [_role(each, cfar, segments) for each in reflectors]
    above, flat_tops, below = (
        tuple(each for each, its in zip(reflectors, roles, strict=True) if its == role) for role in Role
    )
    lid, floor, table = above[-1] if above else None, below[0] if below else None, None
    under = cfar.heights < lid.height(cfar.x[:, None], cfar.y) - UNDER_LID * range_cell(k) if lid else True
    columns = everything = cfar.detect(under)

    cartons, odds = find_cartons(segments.cartons, segments.rims, cfar.x, cfar.y), segments.objects
    for walls in cartons:  # nothing can lie in a wall
        odds = odds * (np.abs(walls.clearance(cfar.x, cfar.y)) > INSET)
    # The detector knows where multiples and grating lobes must lie, which the segmenter can only guess.
    at_tops = np.abs(cfar.z[:, None, None] - segments.tops) < cfar.z[1] - cfar.z[0]
    odds = odds * ~ndimage.binary_dilation((cfar.repeated & at_tops).any(0), iterations=BESIDE)
    echoing = ndimage.binary_dilation(columns.found, iterations=2)
    if lobes.lasting is not None:  # a copy may touch its source
        odds = odds * echoing
    labels, _ = ndimage.label(odds > POSSIBLE)
    seeds = (odds > LIKELY) & (echoing if lobes.any else True)
    objects = np.isin(labels, labels[seeds])
    near = ndimage.binary_dilation(objects, iterations=BESIDE)
    if cartons:
        columns = cfar.detect(under & np.broadcast_to(near, cfar.heights.shape))
    if floor and objects.any() and np.median(segments.tops[objects]) - floor.level > MAX_HEIGHT:
        table = floor if floor.level > cfar.z[0] - range_cell(k) else None
        floor = None
    silent = objects & ~columns.found  # as a dull object is, which shows only by its shadow
    return Detections(
        cfar.x,
        cfar.y,
        objects,
        segments.tops,
        odds * ~near,
        columns.found | objects,
        np.where(silent, segments.tops, columns.heights),
        np.where(silent, 1e-30, columns.power),
        columns.contrast,
        float(everything.power[everything.found].sum()),
        threshold(FALSE_EXTENTS) * float(np.median(cfar.background)),
        lid,
        floor,
        table,
        cartons,
        flat_tops,
    )


def _without_floating_cartons(segments: Segments, reflectors: list[PlanarReflector], cell: float) -> Segments:
    """A lid looks like any flat top. With neither a floor nor an object under it, it is an object's."""
    labels, count = ndimage.label(segments.cartons > 0.5)
    for inside in (labels == number + 1 for number in range(count)):
        rim = np.median(segments.rims[inside])
        floored = any(each.level < rim - UNDER_LID * cell and not each.bounded for each in reflectors)
        tops = segments.tops[inside & (segments.objects > LIKELY)]
        if not floored and not np.any((tops < rim - UNDER_LID * cell) & (tops > rim - MAX_HEIGHT)):
            top = ndimage.binary_dilation(inside, iterations=BESIDE - 1)
            objects, heights = np.where(top, 1.0, segments.objects), np.where(top, rim, segments.tops)
            segments = replace(segments, objects=objects, tops=heights, cartons=segments.cartons * ~top)
    return segments


def _role(reflector: PlanarReflector, cfar: Cfar, segments: Segments) -> Role:
    """By its height over the objects' tops or, within a slice of them or with none, as the segmenter says."""
    objects, step = segments.objects > LIKELY, cfar.z[1] - cfar.z[0]
    gap = reflector.level - np.median(segments.tops[objects]) if objects.any() else 0.0
    overhead = gap > 0 if abs(gap) > step else np.interp(reflector.level, cfar.z, segments.overhead, -1, 1) > 0
    if not reflector.bounded:
        return Role.OVER if overhead else Role.UNDER
    # A floor has no end in view, and a lid reaches well past what is under it.
    lit = reflector.lit_at(cfar.x, cfar.y)
    filled = lit[objects & (np.abs(segments.tops - reflector.level) < step)].sum() > 0.7 * lit.sum()
    return Role.OVER if overhead and not filled else Role.TOP


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return float(values[order][np.searchsorted(total, share * total[-1])])
