"""A constant-false-alarm-rate detector over the volume.

Each voxel's surface power is compared with a background. Part of that is measured, as an order statistic of the voxel's
slice. The rest is predicted: what is left of the planar reflectors, and the sidelobes, multiples and grating lobes of
strong echoes.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.grating_lobes import GratingLobes
from waveformer_ros.sar.heights import blur, power, surface_power
from waveformer_ros.sar.omega_k import Spectrum
from waveformer_ros.sar.ranges import range_cell
from waveformer_ros.scene.ghosts import lobe_background
from waveformer_ros.scene.reflectors import PlanarReflector

FALSE_ALARMS = 1e-7
"""For each voxel of background: the chance that it starts a detection,"""
FALSE_EXTENTS = 1e-3
"""and that it extends one."""
BLUR = 1.5
"""Columns over which the power of surfaces is averaged, which gives the detector its looks."""
LOOKS = 5
"""The independent samples in a blurred voxel. They are counted along one axis, as path errors leave streaks."""
ORDER = 0.35
"""The quantile of a slice that is its background, so that objects may fill over half of it."""

# Predicted backgrounds, as shares of their source's power.
SIDELOBES = 1e-3
MULTIPLES = {2: 0.1, 3: 0.01}
"""Between the radar's board and a strong echo, at these times its range. A real board gave -6 and -16 dB at most."""
RESIDUAL = 1e-3
"""Of a planar reflector, once subtracted,"""
AT_EDGE = 17
"""and this many times more within a Fresnel zone of an edge of the aperture, where its fit is extrapolated."""


def threshold(rate: float) -> float:
    """Over the background's mean, for a power with the gamma distribution of that many looks."""
    return float(special.gammainccinv(LOOKS, rate) / LOOKS)


class Columns(NamedTuple):
    """(X, Y) maps of each column's strongest surface."""

    found: np.ndarray
    heights: np.ndarray
    power: np.ndarray
    contrast: float  # the strongest echo's power over the noise's


class Cfar:
    """(Z, X, Y) maps over the part of the volume that the aperture covers."""

    def __init__(
        self, spectrum: Spectrum, aperture: Aperture, reflectors: list[PlanarReflector], lobes: GratingLobes
    ) -> None:
        self._aperture, self._spectrum, self._lobes = aperture, spectrum, lobes
        (low, high), cell = aperture.bounds, range_cell(spectrum.k)
        self._window = window = spectrum.window(
            np.maximum(low[:2], aperture.footprint[0]), np.minimum(high[:2], aperture.footprint[1])
        )
        self.x, self.y = spectrum.axis(0)[window[0]], spectrum.axis(1)[window[1]]
        step = min(cell / 3, 0.016)  # a slice speaks only for the surfaces near it
        self.z = z = np.arange(low[2], high[2] + step / 2, step)
        # The background is measured over the whole aperture, as an object may fill a small volume.
        whole = spectrum.window(*aperture.footprint)
        lower, upper = bands = spectrum.focus(z, whole, bands=2)
        beat = blur(upper * lower.conj(), BLUR)
        # Clutter is the same in both halves of the band, and so shows in their product. Noise does not.
        noise, clutter = (
            maps[:, ::3, ::3].flatten(1).quantile(ORDER, 1).cpu().numpy()[:, None, None]
            for maps in (blur(power(upper) + power(lower), BLUR) / 2, power(beat).sqrt())
        )
        part = (slice(None), *(slice(w.start - o.start, w.stop - o.start) for w, o in zip(window, whole, strict=True)))
        self.bands = bands[..., part[1], part[2]]  # the complex images of the band's two halves
        self.strength, above = (maps[part].cpu().numpy() for maps in surface_power(beat, spectrum.k))
        self.heights, self.noise = z[:, None, None] - above, noise + 1e-30
        self.background = self.noise + clutter + sum(self._residual(each, z, cell) for each in reflectors)
        # The echoes that stand out, but no more than the multiple of another would. A reflector's own multiples have
        # been subtracted, and what is left of it is too rough to make one that could pass for an object.
        apart = (np.abs(z[:, None] - [each.level for each in reflectors]) > cell / 2).all(1)[:, None, None]
        echoes = self.strength * (apart & (self.strength > threshold(FALSE_ALARMS) * self.background))
        echoes *= self.strength > MULTIPLES[2] * self.strength.max(0)  # nor does a range sidelobe make one
        self.repeated = (self.excess > 1) & (self.strength < threshold(FALSE_ALARMS) * self._multiples(echoes, cell))
        self.background = self.background + self._multiples(self.strength, cell)

    @property
    def excess(self) -> np.ndarray:
        """Over 1 where a voxel would extend a detection."""
        return self.strength / (threshold(FALSE_EXTENTS) * self.background)

    def detect(self, allowed: np.ndarray | bool) -> Columns:
        """What stands out among the allowed voxels."""
        strength = self.strength * allowed
        index = (strength * (self.excess > 1)).argmax(0)[None]
        best, heights, background = (
            np.take_along_axis(v, index, 0)[0] for v in (strength, self.heights, self.background)
        )
        background = np.maximum(background, SIDELOBES * best.max())
        labels, _ = ndimage.label(best > threshold(FALSE_EXTENTS) * background)
        seeds = best > threshold(FALSE_ALARMS) * background
        if seeds.any() and self._lobes.any:
            lobes = lobe_background(best * seeds, heights, self._spectrum, self._window, self._aperture, self._lobes)
            seeds &= best > lobes
            labels *= ndimage.binary_dilation(
                best > np.maximum(lobes, threshold(FALSE_ALARMS) * background), iterations=4
            )
        found = np.isin(labels, labels[seeds]) & (labels > 0)
        return Columns(found, heights, best, float((strength / self.noise).max()))

    def _multiples(self, echoes: np.ndarray, cell: float) -> np.ndarray:
        predicted, ranges = np.zeros_like(echoes), self._aperture.plane - self.z
        # The board is larger than a Fresnel zone, and a tilted source throws its multiple to one side.
        reach = 2 * int(3 * self._aperture.fresnel_zone(ranges.mean()) / self._spectrum.cell) + 1
        for order, share in MULTIPLES.items():
            for number, distance in enumerate(ranges):
                if (sources := np.abs(distance / order - ranges) < cell / 2).any():
                    predicted[number] += share * ndimage.maximum_filter(echoes[sources].max(0), reach)
        return predicted

    def _residual(self, reflector: PlanarReflector, z: np.ndarray, cell: float) -> np.ndarray:
        zone = self._aperture.fresnel_zone(self._aperture.plane - z.mean())
        across, along = (
            1 + AT_EDGE * np.exp(-((np.minimum(places - first, last - places) / zone) ** 2))
            for places, (first, last) in zip((self.x[:, None], self.y), self._aperture.footprint.T, strict=True)
        )
        sidelobes = 1 / (1 + ((z[:, None, None] - reflector.level) / (0.8 * cell)) ** 2)
        return RESIDUAL * reflector.strength**2 * sidelobes * (across * along)
