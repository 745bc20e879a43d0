"""Each method's completed candidates for every object, in the scan frame."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from waveformer_ros.completion.features import MARGIN, UNIT, FeatureMaps, extract_features, give_support
from waveformer_ros.completion.heightnet import REACH, HeightNet
from waveformer_ros.completion.items.catalogue import Catalogue
from waveformer_ros.completion.items.matching import Match, Matcher
from waveformer_ros.completion.shapes import Completion, predict, shape_of
from waveformer_ros.errors import InadequateScanError
from waveformer_ros.results import Candidate, Shape
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.scene.observation import Observation

Objects = list[list[Candidate]]
WITNESSED = 0.2
"""The share of an object's plan that the segmenter must have seen."""


def features_with(observation: Observation, support: np.ndarray | None, margin: float = MARGIN) -> FeatureMaps:
    features = extract_features(observation, margin)
    if support is not None:
        heights = support[0] + support[1] * features.x[:, None] + support[2] * features.y
        give_support(features.maps, torch.tensor((heights - features.reference) / UNIT))
    return features


def complete_solids(
    network: HeightNet, observation: Observation, support: np.ndarray | None, catalogue: Catalogue | None = None
) -> Objects:
    """For each object the network's shape, and then any known items that fit."""
    for margin in (MARGIN, 3 * MARGIN, 6 * MARGIN):
        features = features_with(observation, support, margin)
        completion = predict(network, features)
        masks = _witnessed(completion, observation)
        if not any(mask[[0, -1]].any() or mask[:, [0, -1]].any() for mask in masks):
            break
    else:
        raise _cut_off(observation)
    low, high = observation.aperture.footprint + np.array([[-REACH], [REACH]])  # an outline is no better there
    beyond = ((features.x < low[0]) | (features.x > high[0]))[:, None] | (features.y < low[1]) | (features.y > high[1])
    if any((mask & beyond).any() for mask in masks):
        raise _cut_off(observation)
    power = 100 ** (features.map("strength") - 3)
    objects: list[tuple[np.ndarray, list[Match]]] = [(mask, []) for mask in masks]
    if catalogue and masks:
        objects = Matcher(catalogue, completion, observation.aperture.view.rotation[2]).objects(masks)
    return [
        [Candidate(_doubted(shape_of(network, completion, mask), observation.aperture), float(power[mask].sum()), 1.0)]
        + [Candidate(each.shape(completion, mask), float(power[mask].sum()), 1.0, each.placement) for each in matches]
        for mask, matches in objects
    ]


def _doubted(shape: Shape, aperture: Aperture) -> Shape:
    """Within a Fresnel zone of the aperture's edge an echo fades, whether or not its surface ends."""
    zone = aperture.fresnel_zone(aperture.plane - shape.points[:, 2].mean())
    return replace(shape, error=np.maximum(shape.error, zone - aperture.clearance(shape.points), dtype=np.float32))


def _witnessed(completion: Completion, observation: Observation) -> list[np.ndarray]:
    """The network's objects that the segmenter also found."""
    detections, features = observation.detections, completion.features
    pixels = np.meshgrid(
        *((a - b[0]) / (b[1] - b[0]) for a, b in ((features.x, detections.x), (features.y, detections.y))),
        indexing="ij",
    )
    found = ndimage.map_coordinates(detections.objects, pixels, order=0)
    return [mask for mask in completion.parts() if found[mask].mean() > WITNESSED]


def _cut_off(observation: Observation) -> InadequateScanError:
    return InadequateScanError(
        f"the scan is too small: an object runs past its edge ({observation.aperture.footprint.round(2).tolist()}). "
        "Scan at least 0.1 m past the objects on every side"
    )
