"""The known items that fit each object best, and identical ones that the network has taken for a single object."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from waveformer_ros.completion.items.catalogue import Catalogue, Item
from waveformer_ros.completion.items.evidence import Evidence, evidence_of
from waveformer_ros.completion.items.fit import could_be, fit
from waveformer_ros.completion.items.odds import log_odds
from waveformer_ros.completion.shapes import POINTS, Completion
from waveformer_ros.completion.solid import Solid
from waveformer_ros.geometry.bounding_box import about_z
from waveformer_ros.results import Placement, Shape

RIVALS = 3
"""The most items that become candidates for one object,"""
UNLIKELY = -3.0
"""and the least log odds at which any does."""
SURE = np.log(9)
"""From these log odds on, a 90% bound need not allow for an object that only resembles the item."""
GAPS = (-0.002, 0.008)
"""Metres between items that are packed side by side, as far as the outline tells."""
MOST_IN_ROW, PARTITIONS = 12, 6
SEAM = 0.03
"""In the feature maps' unit of 20 dB. Where the cuts show less, the object is one large item."""


@dataclass(frozen=True)
class Match:
    item: Item
    placement: Placement  # in the scan frame
    doubt: float  # metres: the median by which the evidence misses it

    def shape(self, completion: Completion, mask: np.ndarray) -> Shape:
        """The item's own mesh. Unless the item is sure, its error bound reaches the network's shape too."""
        body, placement = self.item.body, self.placement
        solid = Solid(body.vertices @ placement.rotation.T + placement.position, body.faces)
        points, normals = (values.astype(np.float32) for values in solid.sample(POINTS))
        error = np.full(POINTS, 0.0015 + 2 * self.doubt, np.float32)
        if self.placement.odds < SURE:
            error += KDTree(completion.solid(mask).sample(POINTS)[0]).query(points)[0].astype(np.float32)
        measured = completion.describe(points, normals, mask)[1]
        return Shape(points, normals, error, measured, solid.vertices.astype(np.float32), solid.faces)


class Matcher:
    def __init__(self, catalogue: Catalogue, completion: Completion, up: np.ndarray) -> None:
        self._completion, self._up, self._count = completion, up, len(catalogue.items)
        self._poses = [(item, template) for item in catalogue.items for template in item.templates]
        self._sizes = np.array([template.size for _, template in self._poses])

    def objects(self, masks: list[np.ndarray]) -> list[tuple[np.ndarray, list[Match]]]:
        """Each object's mask and its matches, likeliest first. The largest object is first."""
        groups, count = ndimage.label(ndimage.binary_dilation(np.any(masks, axis=0), np.ones((3, 3)), 2))
        found = []
        for number in range(1, count + 1):
            own = [(mask, self.matches(mask)) for mask in masks if (groups[mask] == number).any()]
            if not all(_likely(matches) for _, matches in own):
                own = self._regrouped(np.any([mask for mask, _ in own], axis=0), len(own)) or own
            found += own
        return sorted(found, key=lambda pair: -pair[0].sum())

    def matches(self, mask: np.ndarray) -> list[Match]:
        evidence, best = evidence_of(self._completion, mask, self._up), dict[str, Match]()
        poses = [self._poses[number] for number in np.flatnonzero(could_be(self._sizes, evidence))]
        for each in fit([template for _, template in poses], evidence):
            (item, template), misses = poses[each.template], each.misses
            if item.body.name not in best:
                turn = evidence.axes @ about_z(each.heading)
                position = turn @ template.shift + evidence.axes @ [each.place.real, each.place.imag, misses.heights]
                odds = log_odds(misses, evidence, self._count)
                doubt = float(np.median(np.abs(np.r_[misses.outline, misses.tops, misses.echoes])))
                best[item.body.name] = Match(
                    item, Placement(item.body.name, position, turn @ template.rotation, odds), doubt
                )
        likely = (match for match in best.values() if match.placement.odds > UNLIKELY)
        return sorted(likely, key=lambda match: -match.placement.odds)[:RIVALS]

    def _regrouped(self, union: np.ndarray, pieces: int) -> list[tuple[np.ndarray, list[Match]]]:
        """The first way to cut touching pieces in which each part is the same item. One of them is not to cut."""
        union = ndimage.binary_closing(np.pad(union, 2), np.ones((3, 3)))[2:-2, 2:-2]
        evidence, features = evidence_of(self._completion, union, self._up), self._completion.features
        grid = np.stack(np.meshgrid(features.x, features.y, indexing="ij"), axis=-1)
        local = (grid - grid[union].mean(0)) @ evidence.box.rotation[:2, :2]
        local -= (local[union].min(0) + local[union].max(0)) / 2
        shares = local / evidence.box.size[:2] + 0.5
        clarity = {counts: self._seams(union, shares, counts) for counts in self._rows(evidence)}
        shown = sorted((counts for counts in clarity if clarity[counts] > SEAM), key=lambda counts: -clarity[counts])
        for counts in map(np.array, [(1, 1)] * (pieces > 1) + shown):
            cells = np.floor(shares * counts).clip(0, counts - 1) @ [counts[1], 1]
            areas = np.bincount(cells[union].astype(int), minlength=counts.prod())
            parts: list[tuple[np.ndarray, list[Match]]] = []
            for cell in (filled := np.flatnonzero(areas > 0.3 * areas.max())):  # a case may have empty places
                parts.append((mask := union & (cells == cell), self.matches(mask)))
                if len(parts) == 2 and not any(_likely(matches) for _, matches in parts):
                    break
            else:
                if same := _one_product(parts):
                    return _on_lattice(same, np.c_[np.ones(len(filled)), np.transpose(np.divmod(filled, counts[1]))])
        return []

    def _seams(self, union: np.ndarray, shares: np.ndarray, counts: tuple[int, ...]) -> float:
        """How clearly the cuts show, in the direction in which they show least.

        A gap scatters steep waves, where a flat top is a mirror. The network may have seen it too.
        """
        completion = self._completion
        features, inner = completion.features, ndimage.binary_erosion(union, iterations=2)
        clues = (
            features.map("upper_steep")
            - features.map("upper_power")
            + (completion.seams | (completion.inside <= 0)) / 2
        )
        found = []
        for share, count in zip(np.moveaxis(shares, -1, 0), counts, strict=True):
            if count > 1:
                place = share * count
                apart = np.abs(place - np.rint(place).clip(1, count - 1)) / np.hypot(*np.gradient(place))
                on, off = inner & (apart < 1), inner & (apart > 2)
                found.append(clues[on].mean() - clues[off].mean() if on.any() and off.any() else 0.0)
        return float(min(found))

    def _rows(self, evidence: Evidence) -> list[tuple[int, ...]]:
        """The numbers of items along and across that would fill the object's box, those that fit closest first."""
        size, sizes = evidence.box.size, np.vstack([self._sizes, self._sizes[:, [1, 0, 2]]])
        counts = np.rint(size[:2] / (sizes[:, :2] + np.mean(GAPS))).clip(1, MOST_IN_ROW)
        spare = size[:2] - counts * sizes[:, :2]
        misses = np.c_[spare - spare.clip(*(gap * (counts - 1) for gap in GAPS)), size[2] - sizes[:, 2]]
        misses = np.linalg.norm(misses / (0.004 + np.array([0, 0, 0.004 + 2 * evidence.base_error])), axis=1)
        order = [n for n in np.argsort(misses) if misses[n] < 1.5 and counts[n].prod() > 1]
        return list(dict.fromkeys(tuple(counts[n].astype(int)) for n in order))[:PARTITIONS]


def _on_lattice(parts: list[tuple[np.ndarray, list[Match]]], cells: np.ndarray) -> list[tuple[np.ndarray, list[Match]]]:
    """With each item moved to its place in even rows. `cells` has (1, row, column) for each part."""
    posed = [{each.placement.name: each for each in matches} for _, matches in parts]
    for name in set.intersection(*map(set, posed)):
        matches = [each[name] for each in posed]
        middles = np.array([m.placement.position + m.placement.rotation @ m.item.body.centroid for m in matches])
        shifts = cells @ np.linalg.lstsq(cells, middles, rcond=None)[0] - middles
        for own, match, shift in zip(posed, matches, shifts, strict=True):
            own[name] = replace(match, placement=replace(match.placement, position=match.placement.position + shift))
    return [(mask, list(own.values())) for (mask, _), own in zip(parts, posed, strict=True)]


def _likely(matches: list[Match]) -> bool:
    return bool(matches) and matches[0].placement.odds > 0


def _one_product(parts: list[tuple[np.ndarray, list[Match]]]) -> list[tuple[np.ndarray, list[Match]]]:
    """The parts with each item's mean odds over them all, if one item then stands out."""
    odds: dict[str, float] = {}
    for _, matches in parts:
        for match in matches:
            name = match.placement.name
            odds[name] = odds.get(name, UNLIKELY) + (match.placement.odds - UNLIKELY) / len(parts)
    if not odds or odds[best := max(odds, key=odds.__getitem__)] <= 0:
        return []
    if not all(any(match.placement.name == best for match in matches) for _, matches in parts):
        return []
    return [
        (mask, [replace(each, placement=replace(each.placement, odds=odds[each.placement.name])) for each in matches])
        for mask, matches in parts
    ]
