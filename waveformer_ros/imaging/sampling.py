"""Whether the antennas were dense enough, and what to do about the ghosts that sparse rows make.

Rows a step apart copy each object sideways by depth * wavelength / (2 * step). Receivers that lie across the rows agree
on the object and differ on its ghosts, so an image of their difference holds the ghosts alone, and can cancel them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from waveformer_ros.imaging.aperture import Aperture
from waveformer_ros.imaging.cells import Cells

FAINT = 0.2
"""Ghosts under this share of their object's amplitude are left alone."""


@dataclass(frozen=True)
class Ghosts:
    """The nearest strong ghost of each kind, as the (2,) sine of the angle by which it is displaced along x and y."""

    cancellable: np.ndarray | None
    lasting: np.ndarray | None
    haze: float  # the energy of the fainter, scattered ghosts of an uneven path, over their object's


def differences(aperture: Aperture) -> np.ndarray:
    """(channels,) weights that sum to nothing over the receivers."""
    receivers = aperture.signals.shape[1]
    return np.tile(np.linspace(-1, 1, receivers, dtype=np.float32) * (receivers > 1), len(aperture.signals))


def find_ghosts(aperture: Aperture) -> Ghosts:
    """Ghosts are the peaks of the spectrum of the sampling itself."""
    size = 0.4 * aperture.wavelength
    cells = Cells(aperture.xy, aperture.footprint, size)
    shape = [fft.next_fast_len(int(1.5 * count), real=True) for count in cells.shape]
    total, apart = (
        np.abs(fft.rfft2(cells.sum(aperture.areas * weights, shared=True), shape))
        for weights in (1, differences(aperture))
    )
    x, y = (f(n, size) * aperture.wavelength / 2 for f, n in zip((fft.fftfreq, fft.rfftfreq), shape, strict=True))
    sine, lobe = np.hypot(x[:, None], y), 1.1 * aperture.wavelength / np.ptp(aperture.footprint, axis=0).min()
    strong = (total > FAINT * total[0, 0]) & (sine > max(0.04, lobe)) & (sine < 0.56)

    def nearest(among: np.ndarray) -> np.ndarray | None:
        if not among.any():
            return None
        i, j = np.unravel_index(np.argmax(total * (among & (sine < 1.2 * sine[among].min()))), total.shape)
        return np.array([x[i], y[j]])

    scattered = (sine > max(0.08, 2 * lobe)) & (sine < 0.4) & ~ndimage.binary_dilation(strong, np.ones((5, 5)), 3)
    haze = float(np.sum(total[scattered] ** 2) / np.sum(total[sine < 0.04 + lobe] ** 2))
    return Ghosts(nearest(strong & (apart > 0.15 * total)), nearest(strong & (apart <= 0.15 * total)), haze)
