"""Detections that are only grating lobes: what cancelling left of them, and those that cannot be cancelled."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from waveformer_ros.sar import heights
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.grating_lobes import GratingLobes
from waveformer_ros.sar.omega_k import Spectrum
from waveformer_ros.scene.detection import Detections

GHOST_RESIDUAL = 0.015
"""A cancelled ghost keeps less than this share of its object's power, for each difference that it took,"""
UNDER_GHOST = 0.15
"""or than this share where the receivers' difference shows that a stronger ghost was."""


def without_ghosts(
    detections: Detections, spectrum: Spectrum, aperture: Aperture, ghosts: GratingLobes
) -> tuple[Detections, list[str]]:
    """And a note on what was left out."""
    notes = []
    if (
        spectrum.ghosts
        and detections.found.any()
        and (residual := _ghost_residual(detections, aperture, spectrum)).any()
    ):
        detections = replace(detections, found=detections.found & ~residual)
        notes.append("faint echoes in line with strong ones were taken for the ghosts of sparse rows, and left out")
    if ghosts.lasting is not None and detections.found.any():
        distance = (aperture.plane - detections.height()) * np.tan(np.arcsin(np.linalg.norm(ghosts.lasting)))
        detections = _near_strongest(detections, ghosts.lasting, distance)
        notes.append(
            f"this scan copies each object {distance:.2f} m to either side, so only what is within half that of the "
            "strongest echo was kept: scan closer rows, with the receivers across them, to see the rest"
        )
    return detections, notes


def _ghost_residual(detections: Detections, aperture: Aperture, spectrum: Spectrum) -> np.ndarray:
    """The echoes that may be what cancelling left of a ghost: far weaker than something in line with them."""
    ghosts, z = (
        spectrum.ghosts[0].halved(),
        np.arange(detections.height(0.01) - 0.01, detections.height(0.99) + 0.02, 0.025),
    )
    window = ghosts.window(np.array([detections.x[0], detections.y[0]]), np.array([detections.x[-1], detections.y[-1]]))
    ghost_dominated = (
        heights.blur(heights.power(ghosts.focus(z, window)[0]), 1.5).amax(0).cpu().numpy() > 0.3 * detections.power
    )
    share = np.where(ghost_dominated, UNDER_GHOST, GHOST_RESIDUAL * len(spectrum.ghosts))
    way = aperture.baselines[0, -1, :2] - aperture.baselines[0, 0, :2]
    way /= np.linalg.norm(way)
    across = detections.y * way[0] - detections.x[:, None] * way[1]
    lines = ((across - across.min()) / (detections.x[1] - detections.x[0])).astype(int)
    power, loudest = detections.power * detections.found, np.zeros(lines.max() + 1)
    np.maximum.at(loudest, lines, power)
    own = power > share * ndimage.maximum_filter1d(loudest, 11)[lines]
    return detections.found & ~ndimage.binary_dilation(own, iterations=4)


def _near_strongest(detections: Detections, sine: np.ndarray, distance: float) -> Detections:
    way = sine / np.linalg.norm(sine)
    along = detections.x[:, None] * way[0] + detections.y * way[1]
    strongest = along.flat[ndimage.gaussian_filter(detections.power * detections.found, 5).argmax()]
    return replace(detections, found=detections.found & (np.abs(along - strongest) < distance / 2))
