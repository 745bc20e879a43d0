"""SAR imaging by the omega-k (range migration) algorithm, which gives the backprojected image from FFTs."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
from scipy.fft import next_fast_len

from waveformer_ros.errors import InputError
from waveformer_ros.results import Image
from waveformer_ros.sar import grating_lobes
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.heights import blur, power
from waveformer_ros.sar.plane_waves import PlaneWaves, angles, transform, turn

MAX_COLUMNS = 4_000_000
STEEPEST = 0.96
GRAZING = 0.28
"""The sine and the cosine of the steepest wave."""
GHOST_BLUR = 0.006
"""Grating lobes are matched to the image over about this distance."""
GHOST_FLOOR = 0.004
"""This share of the image's power may leak into a grating-lobe image, where it must not cancel its own source."""
SLAB = 0.8
"""Antennas within this many wavelengths of height share a plane, as all do if their RMS is under a quarter of it."""
ROUGH = 1 / 16
"""Wavelengths RMS. A rougher slab would put a tenth of a radian of noise on a wave at 30 degrees."""
NEGLIGIBLE, AT_30_DEGREES = 0.1, 0.22
"""Radians, and the share of a baseline's excess that a wave at that angle lacks."""

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Spectrum:
    """The aperture's plane waves, whose image is periodic with a column at `corner + cell * (i, j)`."""

    waves: torch.Tensor  # (K, X, Y), in FFT order
    k: np.ndarray
    plane: float
    corner: np.ndarray
    cell: float
    ghosts: tuple["Spectrum", ...] = ()  # of receiver differences, which hold grating lobes and no true echo

    @property
    def shape(self) -> tuple[int, int]:
        return self.waves.shape[1], self.waves.shape[2]

    def axis(self, axis: int) -> np.ndarray:
        return self.corner[axis] + self.cell * np.arange(self.shape[axis])

    def window(self, low: np.ndarray, high: np.ndarray) -> Window:
        """The columns between two corners."""
        x, y = (slice(*np.searchsorted(self.axis(a), [low[a] - 1e-9, high[a] + 1e-9]).tolist()) for a in (0, 1))
        return x, y

    @property
    def basis(self) -> PlaneWaves:
        return _basis(self.shape, self.cell, tuple(self.k), str(self.waves.device))

    @cached_property
    def _rings(self) -> torch.Tensor:
        return self.basis.to_rings(self.waves)

    def halved(self) -> "Spectrum":
        """Only the gentler waves, which give columns twice as far apart."""
        waves = self.waves
        for axis, count in enumerate(self.shape, 1):
            waves = torch.cat(
                [waves.narrow(axis, 0, count // 4), waves.narrow(axis, count - count // 4, count // 4)], axis
            )
        return replace(self, waves=waves, cell=2 * self.cell, ghosts=tuple(each.halved() for each in self.ghosts))

    def focus(self, z: np.ndarray, window: Window, bands: int = 1) -> torch.Tensor:
        """(bands, Z, X, Y): images of equal parts of the band. A mirror's amplitude is its reflection coefficient."""
        basis, count = self.basis, len(self.k)
        # Direct summation weights a wave by its obliquity, and lags it by a quarter turn.
        weight = -1j * basis.k * basis.k.mean() / basis.kz**2 * (basis.kz > GRAZING * basis.k) * bands / count
        band = torch.arange(count, device=weight.device) * bands // count
        weight = weight[:, None, None] * (band == torch.arange(bands, device=weight.device)[:, None])[:, None]
        slices = []
        at_once = max(1, 1_000_000 // (bands * self.waves[0].numel()))  # small enough to stay in the cache
        for depths in torch.tensor(self.plane - z, dtype=torch.float32, device=weight.device).split(at_once):
            exact, rest = basis.phases(-depths)
            sums = (weight * (rest * depths[:, None])[:, None]).flatten(1, 2) @ self._rings
            sums.view(len(sums), bands, len(depths), -1).mul_(exact[:, None])
            images = torch.fft.ifft2(basis.to_grids(sums), norm="forward")[:, window[0], window[1]]
            slices.append(images.unflatten(0, (bands, -1)).clone())
        images = torch.cat(slices, 1)
        if not self.ghosts:
            return images
        return _cancelled(images, [each.focus(z, window, bands) for each in self.ghosts], GHOST_BLUR / self.cell)

    def image(self, z: np.ndarray, window: Window) -> Image:
        values = self.focus(z, window)[0].permute(1, 2, 0).cpu().numpy()
        return Image(values, self.axis(0)[window[0]], self.axis(1)[window[1]], z)


@lru_cache(maxsize=2)
def _basis(shape: tuple[int, int], cell: float, k: tuple[float, ...], device: str) -> PlaneWaves:
    """A scan's spectra, with and without its reflectors, share one at each of two sizes."""
    steepest = min(STEEPEST, np.pi / cell / float(np.mean(k)) * 1.17)
    return PlaneWaves(shape, np.array(shape) * cell, np.array(k), steepest, device)


def _cancelled(images: torch.Tensor, ghosts: list[torch.Tensor], sigma: float) -> torch.Tensor:
    """(bands, Z, X, Y) images, less whatever in each neighbourhood is like one of the grating-lobe images, `ghosts`."""
    floor = GHOST_FLOOR * blur(power(images).sum(0), sigma) + 1e-30
    while ghosts:
        ghost, *ghosts = ghosts
        strength = blur(power(ghost).sum(0), sigma) + floor
        images, *ghosts = (
            each - ghost * (blur((each * ghost.conj()).sum(0), sigma) / strength) for each in (images, *ghosts)
        )
    return images


def migrate(aperture: Aperture, cell: float, extent: np.ndarray, device: str = "cpu", differences: int = 0) -> Spectrum:
    """The spectrum on a grid between the two corners of `extent`, which must hold the aperture.

    Its images have grating lobes cancelled by that many `differences` between the receivers.
    """
    spectrum, *ghosts = (
        _transform(aperture, each, cell, extent, device) for each in grating_lobes.weights(aperture, differences)
    )
    return replace(spectrum, ghosts=tuple(ghosts))


def _transform(aperture: Aperture, weights: np.ndarray, cell: float, extent: np.ndarray, device: str) -> Spectrum:
    low, high = extent
    x, y = (4 * next_fast_len(int(np.ceil(length / cell / 4)), real=True) for length in high - low)
    if x * y > MAX_COLUMNS:
        raise InputError(
            f"the aperture and the volume span {(high - low).round(2).tolist()} m, which is {x * y:,} columns, and the "
            f"limit is {MAX_COLUMNS:,}: give a smaller volume under the scan"
        )
    period, count = np.array([x, y]) * cell, len(aperture.k)
    corner = (low + high - period) / 2
    weights = weights / np.float32(period.prod())
    signals = np.multiply(aperture.signals.reshape(-1, count).T, weights, order="C")
    coordinates = angles(aperture.xy - corner, period)
    lift = aperture.positions[..., 2].ravel() - aperture.plane
    slabs = np.rint(lift / (SLAB * aperture.wavelength)).astype(int) * (lift.std() > SLAB / 4 * aperture.wavelength)
    plan = transform(1, (x, y), count)
    spectrum = Spectrum(
        torch.empty((count, x, y), dtype=torch.complex64, device=device), aperture.k, aperture.plane, corner, cell
    )
    spectrum.waves.zero_()
    scratch = np.empty((count, x, y), np.complex64)
    # The signals were moved to the plane as if they came from straight below. Oblique waves need this much more.
    oblique = aperture.k.mean() - spectrum.basis.kz_grid
    common, terms = _bistatic(aperture, spectrum.basis)
    for slab in np.unique(slabs):
        here = np.flatnonzero(slabs == slab) if slabs.any() else slice(None)
        plan.setpts(*np.ascontiguousarray(coordinates[:, here]))
        some, middle = np.ascontiguousarray(signals[:, here]), lift[here].mean()
        to_plane, rest = turn(oblique * middle + common), (lift - middle).astype(np.float32)
        spectrum.waves.addcmul_(torch.from_numpy(plan.execute(some, out=scratch)).to(device), to_plane)
        # The next term of the series in each antenna's own height, and in its own baseline.
        for own, phase in [(rest, oblique)] * bool(rest[here].std() > ROUGH * aperture.wavelength) + terms:
            waves = torch.from_numpy(plan.execute(some * own[here], out=scratch)).to(device)
            spectrum.waves.addcmul_(waves, 1j * phase * to_plane)
    return spectrum


def _bistatic(
    aperture: Aperture, basis: PlaneWaves
) -> tuple[torch.Tensor | float, list[tuple[np.ndarray, torch.Tensor]]]:
    """The (X, Y) phase that oblique waves need for the mean baseline, and factors of what each channel needs beyond it.

    A wave from the direction u comes (b^2 - (b u)^2) u_z / (8 depth) further to a pair than to its midpoint.
    Calibration has removed that for u straight down.
    """
    k, baselines = aperture.k.mean(), aperture.baselines.reshape(-1, 3)
    scale = k / 8 / (aperture.plane - aperture.bounds[:, 2].mean())
    if scale * np.abs(baselines[::97]).max() ** 2 * AT_30_DEGREES < NEGLIGIBLE:
        return 0.0, []
    bx, by = baselines.T[:2].astype(np.float32)
    x, y, z = basis.kx[:, None] / k, basis.ky / k, basis.kz_grid / k
    parts = [(bx * bx, scale * z * x * x), (by * by, scale * z * y * y), (2 * bx * by, scale * z * x * y)]
    common = scale * np.mean(np.sum(baselines**2, axis=1)) * (1 - z) + sum(
        float(own.mean()) * phase for own, phase in parts
    )
    return common, [
        (own - own.mean(), phase / (1 + (float(own.std()) * phase) ** 2))
        for own, phase in parts
        if scale * own.std() * AT_30_DEGREES > NEGLIGIBLE
    ]
