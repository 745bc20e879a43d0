"""From the default network's maps to separate objects, each with its points and their error bounds."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from waveformer_ros.completion.features import PIXEL, UNIT, FeatureMaps
from waveformer_ros.completion.heightnet import NARROWEST_GAP, REACH, HeightNet, mirrored
from waveformer_ros.completion.solid import Solid, between
from waveformer_ros.results import Shape

POINTS = 12_288
SMALLEST = 12
"""Pixels: about a square centimetre."""
VIEWS = ((False, False), (True, True), (True, False), (False, True))


@dataclass(frozen=True)
class Completion:
    """(X, Y) maps in metres, on the grid of the feature maps."""

    features: FeatureMaps
    inside: np.ndarray  # the distance inside the outline
    top: np.ndarray
    bottom: np.ndarray
    errors: np.ndarray  # (3, X, Y): the logs of the expected errors of those three, in the network's units
    seams: np.ndarray  # where two objects touch
    gap: np.ndarray  # the distance inside the outline of a gap between the top and the bottom
    ceiling: np.ndarray  # of that gap
    ground: np.ndarray

    def parts(self) -> list[np.ndarray]:
        """Each object's mask, largest first. Pieces within about a centimetre are one, unless a seam parts them."""
        within = self.inside > 0
        joined = ndimage.binary_dilation(self.inside > -0.001, np.ones((3, 3)))
        labels, count = ndimage.label(joined & ~ndimage.binary_dilation(self.seams))
        labels[np.bincount(labels.ravel(), within.ravel())[labels] < SMALLEST] = 0
        nearest = ndimage.distance_transform_edt(labels == 0, return_distances=False, return_indices=True)
        whole, _ = ndimage.label(joined)
        labels = np.where(whole == whole[tuple(nearest)], labels[tuple(nearest)], 0)
        masks = [within & (labels == number + 1) for number in range(count)]
        return sorted((mask for mask in masks if mask.sum() >= SMALLEST), key=lambda mask: -mask.sum())

    def solid(self, mask: np.ndarray) -> Solid:
        inside = np.where(mask, self.inside, np.minimum(self.inside, -1e-4) - PIXEL * (self.inside > 0))
        x, y, hollow = self.features.x, self.features.y, mask & (self.gap > 0)
        if hollow.sum() < SMALLEST:
            return between(inside, self.top, self.bottom, x, y)
        # What lies under the gap reaches a little past it, and so joins the rest.
        under = between(np.minimum(inside, self.gap + PIXEL / 2), self.ground, self.bottom, x, y)
        return between(inside, self.top, np.where(self.gap > 0, self.ceiling, self.bottom), x, y).joined(under)

    def describe(self, points: np.ndarray, normals: np.ndarray, mask: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
        """What each point's error depends on, and whether the radar saw it."""
        maps = self.features
        i, j = (
            np.rint((points[:, a] - v[0]) / PIXEL).astype(int).clip(0, len(v) - 1)
            for a, v in enumerate((maps.x, maps.y))
        )
        z, up = points[:, 2], normals[:, 2]
        measured = maps.trusted[i, j] & (np.abs(z - maps.heights("height")[i, j]) < 0.003) & (up > 0.6)
        under, over = (np.log(np.maximum(gap / UNIT, 0) + 0.02) for gap in (self.top[i, j] - z, z - self.bottom[i, j]))
        typical = np.broadcast_to(self.errors[:, mask].mean(1), (len(z), 3))
        features = np.c_[
            self.errors[:, i, j].T + 2, typical + 2, under, over, up, measured, self.inside[i, j].clip(0, 0.009) / REACH
        ]
        return torch.tensor(features, dtype=torch.float32), measured


@torch.no_grad()
def predict(network: HeightNet, features: FeatureMaps) -> Completion:
    """The mean of the network's answers for mirror images of the scene. Where they disagree, more error is expected."""
    views = len(VIEWS) if features.maps[0].numel() <= 80**2 else 2
    maps = torch.stack([mirrored(features.maps, *flips) for flips in VIEWS[:views]]).to(network.stretch.device)
    answers = [mirrored(answer, *flips, named=False) for answer, flips in zip(network(maps), VIEWS, strict=False)]
    spread, mean = (each.cpu().numpy() for each in torch.std_mean(torch.stack(answers), 0))
    top, bottom, ceiling, ground = features.reference + UNIT * mean[[1, 2, 7, 8]].astype(float)
    if features.map("support_given").any() or features.map("floor_seen").any():
        bottom = np.maximum(bottom, features.heights("support"))
    top = np.maximum(np.minimum(top, features.ceiling), bottom)
    if features.map("support_given").any():
        bottom = _rested(mean[0] > 0, top, bottom, features.heights("support"))
    ceiling, ground = ceiling.clip(bottom, top), ground.clip(bottom, top)
    gap = np.minimum(REACH * mean[6], ceiling - ground - NARROWEST_GAP / 2)
    errors = np.log(np.exp(mean[3:6].clip(-6, 3)) + spread[:3].clip(max=1))
    return Completion(features, REACH * mean[0], top, bottom, errors, mean[9] > 0, gap, ceiling, ground)


def _rested(inside: np.ndarray, top: np.ndarray, bottom: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The bottom, with each solid stretched down until it touches the support."""
    labels, count = ndimage.label(ndimage.binary_dilation(inside, iterations=2))
    bottom = bottom.copy()
    for part in (labels == number + 1 for number in range(count)):
        thickness = top - bottom
        gap, usual = np.quantile((bottom - support)[part & inside], 0.03), np.quantile(thickness[part & inside], 0.8)
        bottom[part] -= gap * np.minimum(thickness[part] / (usual + 1e-6), 1)
    return np.maximum(bottom, support)


@torch.no_grad()
def error_bounds(network: HeightNet, features: torch.Tensor, measured: np.ndarray) -> np.ndarray:
    bounds = torch.exp(network.bound(features.to(network.stretch.device))[:, 0].clamp(-1, 5)).cpu().numpy()
    return 0.001 * bounds * network.stretch.cpu().numpy()[measured.astype(int)]


def shape_of(network: HeightNet, completion: Completion, mask: np.ndarray) -> Shape:
    solid = completion.solid(mask)
    points, normals = solid.sample(POINTS)
    features, measured = completion.describe(points, normals, mask)
    error = error_bounds(network, features, measured)
    points, normals, error, vertices = (v.astype(np.float32) for v in (points, normals, error, solid.vertices))
    return Shape(points, normals, error, measured, vertices, solid.faces.astype(np.int32))
