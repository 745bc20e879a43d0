"""The grating lobes that the detector must expect: what cancelling left of them, and those that cannot be cancelled."""

import numpy as np
from scipy import ndimage

from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.grating_lobes import GratingLobes
from waveformer_ros.sar.heights import blur, power
from waveformer_ros.sar.omega_k import Spectrum, Window
from waveformer_ros.sar.ranges import range_cell

GHOST_RESIDUAL = 0.015
"""A cancelled ghost keeps less than this share of its object's power, for each difference that it took,"""
UNDER_GHOST = 0.15
"""or than this share where the receivers' difference shows that a stronger ghost was."""
DOMINATED = 0.3
"""That is where the difference has this share of the image's power."""


def lobe_background(
    strength: np.ndarray,
    heights: np.ndarray,
    spectrum: Spectrum,
    window: Window,
    aperture: Aperture,
    lobes: GratingLobes,
) -> np.ndarray:
    """The most power that grating lobes may have in each column, from (X, Y) maps of the echoes that stand out."""
    x, y = spectrum.axis(0)[window[0], None], spectrum.axis(1)[window[1]]
    predicted = np.zeros_like(strength)
    if spectrum.ghosts:
        step = range_cell(spectrum.k) / 2
        low, high = np.quantile(heights[strength > 0], [0.01, 0.99])
        difference = blur(power(spectrum.ghosts[0].focus(np.arange(low - step / 2, high + step, step), window)[0]), 1.5)
        ghost_dominated = difference.amax(0).cpu().numpy() > DOMINATED * strength
        # Ghosts lie in line with their source, along the receivers.
        way = aperture.baselines[0, -1, :2] - aperture.baselines[0, 0, :2]
        across = (y * way[0] - x * way[1]) / np.linalg.norm(way)
        lines = ((across - across.min()) / spectrum.cell).astype(int)
        loudest = np.zeros(lines.max() + 1)
        np.maximum.at(loudest, lines, strength)
        share = np.where(ghost_dominated, UNDER_GHOST, GHOST_RESIDUAL * len(spectrum.ghosts))
        predicted += share * ndimage.maximum_filter1d(loudest, 11)[lines]
    if lobes.lasting is not None:
        predicted[_beyond_first_lobe(strength, heights, x, y, aperture, lobes.lasting)] = np.inf
    return predicted


def ambiguity(
    strength: np.ndarray, heights: np.ndarray, x: np.ndarray, y: np.ndarray, aperture: Aperture, sine: np.ndarray
) -> float:
    """The power of the strongest copy that lasting lobes make, over that of what was taken for their source.

    A copy is seen aslant at its source's range, and so lies no lower. One that clearly does counts for far more.
    """
    broad = ndimage.gaussian_filter(strength, 5)
    copies = broad * _beyond_first_lobe(strength, heights, x[:, None], y, aperture, sine)
    levels = ndimage.gaussian_filter(strength * heights, 5) / (broad + 1e-30)
    lower = levels.flat[copies.argmax()] < levels.flat[broad.argmax()] - aperture.wavelength / 2
    return float(copies.max() / broad.max() * (4 if lower else 1))


def _beyond_first_lobe(
    strength: np.ndarray, heights: np.ndarray, x: np.ndarray, y: np.ndarray, aperture: Aperture, sine: np.ndarray
) -> np.ndarray:
    """(X, Y): the columns that are nearer to a copy of the strongest echo than to that echo."""
    along = (x * sine[0] + y * sine[1]) / np.linalg.norm(sine)
    source = ndimage.gaussian_filter(strength, 5).argmax()
    distance = (aperture.plane - heights.flat[strength.argmax()]) * np.tan(np.arcsin(np.linalg.norm(sine)))
    return np.abs(along - along.flat[source]) > distance / 2
