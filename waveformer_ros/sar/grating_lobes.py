"""The grating lobes (ghosts) that sparse or uneven rows make, and the weights that cancel them.

Rows a step apart copy each object sideways by depth * wavelength / (2 * step). Receivers that lie across the rows agree
on the object and differ on its ghosts, so images of their differences hold the ghosts alone, and can cancel them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.cells import Cells

FAINT = 0.2
"""Grating lobes under this share of their object's amplitude are left alone,"""
FAINT_SIDELOBES = 0.02
"""and so is sidelobe energy under this share of its energy."""
CLOSE = 0.21
"""Grating lobes that are displaced by less than this sine overlap each other, and need two difference images."""


@dataclass(frozen=True)
class GratingLobes:
    """The grating lobes that the receivers' differences can cancel, and the lasting ones that they cannot.

    Each kind is given by its nearest strong lobe, as the (2,) sines of its angular offset along x and y, or None.
    Sidelobe energy is that of the fainter, scattered lobes of an uneven path, over the main lobe's.
    """

    cancellable: np.ndarray | None
    lasting: np.ndarray | None
    cancellable_sidelobe_energy: float
    lasting_sidelobe_energy: float

    @property
    def any(self) -> bool:
        return self.differences > 0 or self.lasting is not None

    @property
    def differences(self) -> int:
        """How many images of the receivers' differences it takes to cancel them."""
        if self.cancellable is None:
            return int(self.cancellable_sidelobe_energy > FAINT_SIDELOBES)
        return 1 + int(np.linalg.norm(self.cancellable) < CLOSE)


def weights(aperture: Aperture, differences: int) -> list[np.ndarray]:
    """(channels,) weights for the image, and then for the first and higher differences that its receivers allow."""
    frames = len(aperture.signals)
    places = np.linalg.norm(aperture.baselines[0] - aperture.baselines[0, 0], axis=1)
    patterns = np.linalg.qr(np.vander(places / (places.max() or 1), differences + 1, increasing=True))[0]
    return [aperture.areas * np.tile(pattern, frames) for pattern in (patterns.T / patterns[0, 0]).astype(np.float32)]


def find_grating_lobes(aperture: Aperture) -> GratingLobes:
    """Grating lobes are the peaks of the array factor, which is the Fourier transform of the antennas' positions."""
    size = 0.4 * aperture.wavelength
    cells = Cells(aperture.xy, aperture.footprint, size)
    shape = [fft.next_fast_len(int(1.5 * count), real=True) for count in cells.shape]
    taper = np.outer(*map(np.hanning, cells.shape))  # or the aperture's own sidelobes would count as the path's
    total, *apart = (np.abs(fft.rfft2(cells.sum(each, shared=True) * taper, shape)) for each in weights(aperture, 1))
    heard = apart[0] > 0.2 * total if apart else np.zeros(total.shape, bool)
    x, y = (f(n, size) * aperture.wavelength / 2 for f, n in zip((fft.fftfreq, fft.rfftfreq), shape, strict=True))
    sine, lobe = np.hypot(x[:, None], y), 1.2 * aperture.wavelength / np.ptp(aperture.footprint, axis=0).min()
    total /= (np.sinc(0.8 * x[:, None]) * np.sinc(0.8 * y)) ** 2  # what sharing between the nodes took
    strong = (total > FAINT * total[0, 0]) & (sine > max(0.04, lobe)) & (sine < 0.56)

    def nearest(among: np.ndarray) -> np.ndarray | None:
        if not among.any():
            return None
        i, j = np.unravel_index(np.argmax(total * (among & (sine < 1.2 * sine[among].min()))), total.shape)
        return np.array([x[i], y[j]])

    def sidelobe_energy(among: np.ndarray) -> float:
        return float(np.sum(total[among] ** 2) / np.sum(total[sine < 0.04 + lobe] ** 2))

    scattered = (sine > max(0.08, 2 * lobe)) & (sine < 0.4) & ~ndimage.binary_dilation(strong, np.ones((5, 5)), 3)
    return GratingLobes(
        nearest(strong & heard),
        nearest(strong & ~heard),
        sidelobe_energy(scattered & heard),
        sidelobe_energy(scattered & ~heard),
    )
