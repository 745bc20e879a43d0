"""Where the stated volume and the scan fall short of the scene: depths to look at too, and parts that are unknown."""

from dataclasses import replace

import numpy as np

from waveformer_ros.results import Panel
from waveformer_ros.sar.aperture import NEAREST_DEPTH, Aperture
from waveformer_ros.sar.ranges import range_cell
from waveformer_ros.scene.clutter import Cleared
from waveformer_ros.scene.observation import Observation

NEAR = 0.06
"""A part of the volume this far from under the aperture is still seen."""
SLIVER = 0.02
"""Less than this of depth, or of an unseen strip, can hide nothing."""
LOUD = 0.25
"""An echo over the volume counts if it has this share of the power of the loudest one inside."""


def raised(cleared: Cleared) -> Cleared:
    """With the volume reaching up to whatever echoes between it and the lid, so that no object is cut short."""
    aperture, cell = cleared.aperture, range_cell(cleared.aperture.k)
    bottom, top = aperture.bounds[:, 2]
    ceiling = min(
        [each.level - cell / 2 for each in cleared.reflectors if each.level > top] + [aperture.plane - 2 * cell]
    )
    if ceiling < top + SLIVER:
        return cleared
    z = np.arange(bottom, ceiling, cell / 5)
    power = aperture.profile(aperture.plane - z)
    power -= 1.5 * power.min()
    highest = z[power > LOUD * max(power[z <= top].max(), 0)].max(initial=top)
    return _between(cleared, bottom, highest) if highest > top + SLIVER else cleared


def deepened(observation: Observation) -> Cleared | None:
    """With the volume reaching down to the floor, or as far as the signals do, if it held no object and no box."""
    detections, aperture = observation.detections, observation.cleared.aperture
    bottom, top = aperture.bounds[:, 2]
    if detections.objects.any() or (detections.lid and detections.floor and detections.floor.level > bottom):
        return None
    below = [each.level - SLIVER for each in observation.cleared.reflectors if each.level < bottom]
    lowest = max(below, default=bottom if detections.floor else aperture.plane - aperture.reach + NEAREST_DEPTH)
    return _between(observation.cleared, lowest, top) if lowest < bottom - SLIVER else None


def holds_something(observation: Observation) -> bool:
    """What shows only at the very bottom of the search is a sidelobe of something further down."""
    detections, aperture = observation.detections, observation.aperture
    return bool(detections.found.any() and detections.height(0.75) > aperture.bounds[0, 2] + SLIVER / 2)


def _between(cleared: Cleared, bottom: float, top: float) -> Cleared:
    aperture = cleared.aperture
    return replace(cleared, aperture=replace(aperture, bounds=np.c_[aperture.bounds[:, :2], [bottom, top]]))


def unknown(aperture: Aperture) -> tuple[Panel, ...]:
    """The parts of the volume that the scan did not pass over or near, as boxes whose normals face the rest."""
    boxes, rest = list[Panel](), aperture.bounds.copy()
    for axis, side in np.ndindex(2, 2):
        inwards = 1 - 2 * side
        edge = aperture.footprint[side, axis] - inwards * NEAR
        if (edge - rest[side, axis]) * inwards > SLIVER:
            box = rest.copy()
            box[1 - side, axis] = rest[side, axis] = edge
            normal = inwards * np.eye(3)[axis]
            rotation = np.c_[np.cross([0, 0, 1], normal), [0, 0, 1], normal]
            boxes.append(Panel(f"unknown_{len(boxes)}", box.mean(0), rotation, np.abs(np.ptp(box, axis=0) @ rotation)))
    return tuple(boxes)


def volume_seen(aperture: Aperture) -> float:
    """The share of the volume that is not unknown."""
    return float(1 - sum(box.size.prod() for box in unknown(aperture)) / np.ptp(aperture.bounds, axis=0).prod())
