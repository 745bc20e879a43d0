"""The plane that the objects stand on, where the user gives its height."""

import numpy as np

from waveformer_ros.errors import InputError
from waveformer_ros.scene.observation import Observation


def support_plane(observation: Observation, height: float | None) -> np.ndarray | None:
    """The level plane at that height, in the scan frame and in the form of `PlanarReflector.plane`."""
    up, detections = observation.aperture.view.rotation[2], observation.detections
    if height is None:
        return None
    if up[2] < 0.9:
        raise InputError("the support's height helps only a scan that looks down, and this does not: leave it out")
    plane = np.r_[height, -up[:2]] / up[2]
    middle = np.r_[1, observation.aperture.footprint.mean(0)]
    if detections.floor and (under := (detections.floor.plane - plane) @ middle) > 0.015:
        raise InputError(
            f"the support's height is {height} m, but the radar sees a floor above it, at {height + under:.3f} m: "
            "correct it or leave it out, or check the path bias"
        )
    if detections.found.any():
        gap = detections.height(0.75) - plane @ np.r_[1, detections.extent.mean(0)]
        if not -0.015 < gap < 0.4:
            raise InputError(
                f"the support's height is {height} m, but the objects echo from {height + gap:.3f} m: give it in "
                "metres, in the frame of the poses, up to 0.4 m under them"
            )
    return plane
