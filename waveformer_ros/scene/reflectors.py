"""Covers, lids, floors and tables: subtracted before imaging.

Left in, their sidelobes would pass for surface.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from waveformer_ros.calibration.self_calibration import by_transmitter, median, sample
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.cells import Cells
from waveformer_ros.sar.omega_k import Spectrum
from waveformer_ros.sar.ranges import phasor
from waveformer_ros.scene.reflector_search import find_reflectors, smooth

NEAREST = 0.1
"""A nearer sheet is what is left of the leakage."""
DARK = 0.35
"""A shadow has less than this share of its sheet's amplitude."""
GAPS = np.arange(0.02, 0.3, 0.004)
"""Echoes from these distances to one side of a sheet are kept out of its estimate."""


@dataclass(frozen=True)
class PlanarReflector:
    """(X, Y) maps over the aperture."""

    x: np.ndarray
    y: np.ndarray
    ranges: np.ndarray  # from the aperture's plane
    amplitudes: np.ndarray  # complex
    lit: np.ndarray  # where the sheet is
    plane: np.ndarray  # (3,): its z is about plane @ (1, x, y)

    def height(self, x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
        return np.asarray(self.plane[0] + self.plane[1] * x + self.plane[2] * y)

    def near_edge(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(X, Y): within about 25 mm of where it ends."""
        edge = ndimage.binary_dilation(self.lit, iterations=4) & ~ndimage.binary_erosion(self.lit, iterations=4)
        return self._at(edge, x, y)

    def shadows(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(X, Y): the dark patches that it surrounds."""
        size = np.abs(self.amplitudes)
        bright = self.lit & (size > DARK * np.median(size[self.lit]))
        return self._at(ndimage.binary_fill_holes(bright) & self.lit & ~bright, x, y)

    def _at(self, values: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return values[np.ix_(np.searchsorted(self.x[1:], x), np.searchsorted(self.y[1:], y))]

    @property
    def level(self) -> float:
        """Its height at its own middle."""
        return float(np.median(self.height(self.x[:, None], self.y)[self.lit]))

    @property
    def strength(self) -> float:
        """Its amplitude in the image."""
        return float(np.median((np.abs(self.amplitudes) * self.ranges)[self.lit]))


def remove_reflectors(aperture: Aperture, slants: np.ndarray) -> list[PlanarReflector]:
    """Subtract the sheets in place, and calibrate the receivers on the strongest. Returns them from the top down.

    `slants` is what `align_receivers` took from each antenna; it is given back where there is no sheet.
    """
    cells = Cells(aperture.xy, aperture.footprint, 1.6 * aperture.wavelength)
    counts = cells.sum()
    found = sorted(find_reflectors(aperture, cells, counts), key=_is_leakage)
    sheets = _subtract(aperture, cells, counts, found) if found and not _is_leakage(found[0]) else []
    if not sheets:
        aperture.signals[...] *= phasor(slants)[aperture.antennas][..., None]
    return sorted(sheets, key=lambda sheet: -sheet.level)


def _is_leakage(found: tuple[np.ndarray, np.ndarray]) -> bool:
    """What is left of the leakage is subtracted like a sheet, but says nothing of the receivers' gains."""
    ranges, lit = found
    return bool(np.median(ranges[lit]) < NEAREST)


def restore(spectrum: Spectrum, sheet: PlanarReflector) -> Spectrum:
    """Put a sheet back as a perfect rig would have heard it, so that its shadows are dark again."""
    fade = [np.sin(np.pi / 2 * np.minimum(np.minimum(a - a[0], a[-1] - a) / 0.04, 1)) ** 2 for a in (sheet.x, sheet.y)]
    echo = (sheet.amplitudes * np.outer(*fade)).astype(np.complex64) * phasor(spectrum.k[:, None, None] * sheet.ranges)
    transforms, chosen = [], []
    for axis, places in enumerate((sheet.x, sheet.y)):
        size = places[1] - places[0]
        across = 2 * np.pi * np.fft.fftfreq(spectrum.shape[axis], spectrum.cell)
        chosen.append(np.flatnonzero(np.abs(across + spectrum.k.mean() * sheet.plane[axis + 1]) < 0.8 * np.pi / size))
        scale = np.float32(size / spectrum.cell / spectrum.shape[axis])
        transforms.append(scale * phasor(-np.outer(across[chosen[-1]], places - spectrum.corner[axis])))
    waves = spectrum.waves.clone()
    waves[:, chosen[0][:, None], chosen[1]] += torch.from_numpy(transforms[0] @ echo @ transforms[1].T).to(waves.device)
    return replace(spectrum, waves=waves)


def _subtract(
    aperture: Aperture, cells: Cells, counts: np.ndarray, found: list[tuple[np.ndarray, np.ndarray]]
) -> list[PlanarReflector]:
    k, signals = aperture.k, aperture.signals.reshape(-1, len(aperture.k))
    ranges = [cells.read(grid.astype(np.float32)) for grid, _ in found]
    waves = [phasor(np.outer(r, k.astype(np.float32))) for r in ranges]
    heard = [np.einsum("ck,ck->c", signals, wave.conj()) / np.float32(len(k)) for wave in waves]

    def overlap(gap: np.ndarray) -> np.ndarray:
        """How much of one sheet is heard at the range of another."""
        cycles = gap * np.float32((k[1] - k[0]) / (2 * np.pi))
        return phasor(gap * np.float32(k.mean())) * (np.sinc(cycles * len(k)) / np.sinc(cycles)).astype(np.float32)

    # Sheets lie in each other's sidelobes, so each is estimated in turn from what the others leave.
    overlaps = [[overlap(other - own) if other is not own else 0 for other in ranges] for own in ranges]
    grids, amplitudes = [np.empty(0)] * len(found), [np.zeros(len(signals), np.complex64)] * len(found)
    for n in list(range(len(found))) * min(len(found), 2):
        own = heard[n] - sum(share * other for share, other in zip(overlaps[n], amplitudes, strict=True))
        grids[n] = smooth(cells.sum(own), counts, cells)
        amplitudes[n] = cells.read(grids[n])
    left = signals - sum(wave * amplitude[:, None] for wave, amplitude in zip(waves, amplitudes, strict=True))
    distances = np.array([np.median(grid[lit]) for grid, lit in found])
    strengths = distances * [np.median(np.abs(grid[lit])) for grid, (_, lit) in zip(grids, found, strict=True)]
    # Nearer and fainter ones are remains of the leakage, and further ones have no object beside them.
    beside = (distances > NEAREST) & (distances < aperture.plane - aperture.bounds[0, 2] + 0.05)
    box = sorted(np.flatnonzero(beside & (strengths > 0.1 * strengths.max())).tolist(), key=distances.__getitem__)
    for n in box:
        own = left * waves[n].conj()
        side = _side_of_objects(own, k) if len(box) == 1 else -1 if n == box[-1] else 1
        change = smooth(cells.sum(own @ null_steering_weights(side, k)), counts, cells)
        grids[n], missed = grids[n] + change, cells.read(change)
        amplitudes[n] = amplitudes[n] + missed
        if n != box[-1]:
            left -= waves[n] * missed[:, None]
    echoes = [
        np.multiply(w, a[:, None], out=w).reshape(aperture.signals.shape)
        for w, a in zip(waves, amplitudes, strict=True)
    ]

    # Each antenna has its own gain and ripple over the band, and cardboard its own colour.
    for frames in by_transmitter(aperture):
        chosen = sample(frames)
        left = aperture.signals[chosen] - sum(echo[chosen] for echo in echoes)
        colours = []
        for echo in echoes:
            size = np.abs(echo[chosen, 0, 0])
            strong = size > 0.4 * np.quantile(size, 0.8)
            colour = median(left[strong] / echo[chosen[strong]])
            left -= colour * echo[chosen]
            colours.append(1 + colour)
            echo[frames] *= colours[-1]
            aperture.signals[frames] -= echo[frames]
        aperture.signals[frames] -= median(left)
        gain = colours[0].mean(-1, keepdims=True)
        aperture.signals[frames] *= np.where(np.abs(gain) > 0.1, 1 / gain, 0)

    sheets = [
        PlanarReflector(cells.x, cells.y, grid, amplitude, lit, _plane(grid, lit, cells, aperture.plane))
        for (grid, lit), amplitude in zip(found, grids, strict=True)
    ]
    # A faint layer, or one just beside a stronger, is that sheet's second face or its echo's remains.
    return [
        sheet
        for sheet in sheets
        if all(o.strength * (1 if abs(o.level - sheet.level) < 0.04 else 0.05) <= sheet.strength for o in sheets)
    ]


def _side_of_objects(left: np.ndarray, k: np.ndarray) -> int:
    """1 if what is `left` of the echoes, with ranges counted from a sheet, is mostly behind it, and else -1."""
    varying = left[::97] - left[::97].mean(0)
    return max((1, -1), key=lambda side: np.linalg.norm(varying @ phasor(np.outer(k, -side * GAPS[:30]))))


def null_steering_weights(side: int, k: np.ndarray) -> np.ndarray:
    """(K,) weights that hear a sheet whole, and next to nothing from one side of it.

    A flat top close under a lid lies in the lid's main lobe, so a plain mean would subtract part of that top with the
    lid, and make it seem several millimetres lower.
    """
    echoes = phasor(np.outer(k, side * GAPS))
    weights = np.linalg.solve(echoes.conj() @ echoes.T / len(GAPS) + 1e-3 * np.eye(len(k)), np.ones(len(k)))
    return (weights / weights.sum()).astype(np.complex64)


def _plane(ranges: np.ndarray, lit: np.ndarray, cells: Cells, aperture_z: float) -> np.ndarray:
    i, j = np.nonzero(lit)
    offset, *slope = np.linalg.lstsq(np.c_[np.ones(len(i)), cells.x[i], cells.y[j]], ranges[lit], rcond=None)[0]
    # A range is measured square to the sheet, and a height is not.
    return np.array([aperture_z, 0, 0]) - np.array([offset, *slope]) / np.sqrt(1 - min(np.dot(slope, slope), 0.5))
