"""Covers, lids, floors and tables: found as plane waves across the aperture, and subtracted before imaging.

Left in, their sidelobes would pass for surface.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from waveformer_ros.imaging.aperture import Aperture
from waveformer_ros.imaging.cells import Cells
from waveformer_ros.imaging.migration import Spectrum
from waveformer_ros.imaging.self_calibration import by_transmitter, median, sample
from waveformer_ros.radar.ranges import phasor

SMOOTH = 0.013
"""A sheet's echo changes no faster than over this distance."""
MIN_AREA = 0.028
"""Square metres. A smaller sheet, or one that hides what is under it, is the top of an object."""
FAINTEST = 0.015
"""The least RMS amplitude of a sheet, over the strongest's."""
MAX_BEND = 0.4
DEGREE = 6
_POWERS = np.array([(i, total - i) for total in range(1, DEGREE + 1) for i in range(total + 1)])

Layer = tuple[np.ndarray, np.ndarray, bool]
"""A smooth echo's ranges and amplitudes, and whether it spans the aperture."""


@dataclass(frozen=True)
class Sheet:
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
        return edge[np.ix_(np.searchsorted(self.x[1:], x), np.searchsorted(self.y[1:], y))]

    @property
    def level(self) -> float:
        """Its height at its own middle."""
        return float(np.median(self.height(self.x[:, None], self.y)[self.lit]))

    @property
    def strength(self) -> float:
        """Its amplitude in the image."""
        return float(np.median((np.abs(self.amplitudes) * self.ranges)[self.lit]))


def remove_sheets(aperture: Aperture, slants: np.ndarray) -> list[Sheet]:
    """Subtract the sheets in place, and calibrate the receivers on the strongest. Returns them from the top down.

    `slants` is what `align_receivers` took from each antenna; it is given back where there is no sheet.
    """
    cells = Cells(aperture.xy, aperture.footprint, 1.6 * aperture.wavelength)
    counts = cells.sum()
    found = _find(aperture, cells, counts)
    sheets = _subtract(aperture, cells, counts, found) if found else []
    if not sheets:
        aperture.signals[...] *= phasor(slants)[aperture.antennas][..., None]
    return sorted(sheets, key=lambda sheet: -sheet.level)


def restore(spectrum: Spectrum, sheet: Sheet) -> Spectrum:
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


def _blur(values: np.ndarray, cells: Cells, sigma: float = SMOOTH) -> np.ndarray:
    return ndimage.gaussian_filter(values, sigma / cells.size, mode="constant", truncate=3)


def _neighbours(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Products whose angles are the steps in phase along x and along y."""
    return values[1:] * values[:-1].conj(), values[:, 1:] * values[:, :-1].conj()


def _smooth(sums: np.ndarray, counts: np.ndarray, cells: Cells) -> np.ndarray:
    """Local means. A second pass on what the first missed keeps gentle ripples whole."""
    weight = np.maximum(_blur(counts, cells), 1e-3)
    first = _blur(sums, cells) / weight
    return first + _blur(sums - first * counts, cells) / weight


def _polynomials(x: np.ndarray, y: np.ndarray, cells: Cells) -> np.ndarray:
    u, v = ((2 * (p - axis.mean()) / np.ptp(axis)).astype(np.float32) for p, axis in ((x, cells.x), (y, cells.y)))
    vander = np.polynomial.legendre.legvander
    return vander(u, DEGREE)[..., _POWERS[:, 0]] * vander(v, DEGREE)[..., _POWERS[:, 1]]


def _find(aperture: Aperture, cells: Cells, counts: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The (X, Y) ranges of each sheet, and where it is."""
    k, signals = aperture.k.astype(np.float32), aperture.signals.reshape(-1, len(aperture.k))
    nodes = np.stack(np.meshgrid(cells.x, cells.y, indexing="ij"), axis=-1)
    # Under a tilted scan, level sheets slant too steeply for the cells unless that slant is taken out first.
    up = aperture.view.rotation[2]
    slant = up[:2] / up[2] * abs(up[2]) if 0.85 < up[2] < 1 else np.zeros(2)
    centre = aperture.footprint.mean(0)
    if slant.any():
        signals = signals * phasor(np.outer((centre - aperture.xy) @ slant, k))
    # Neighbouring cells fill the gaps between sparse rows.
    filled = 0.2 if (counts[1:-1, 1:-1] > 0).mean() > 0.97 else 0.8
    weight, places, echo = (
        ndimage.gaussian_filter(sums, (filled, filled, 0), mode="constant", truncate=2)
        for sums in (counts[..., None], cells.sum(aperture.xy), cells.sum(signals))
    )
    covered = weight[..., 0] > 0.2 * np.median(weight[weight > 0])
    places = np.where(covered[..., None], places / np.maximum(weight, 1e-9), nodes)
    echo = echo * (covered[..., None] / np.maximum(weight, 1e-9)).astype(np.float32)
    at_places, at_nodes = (_polynomials(grid[..., 0], grid[..., 1], cells) for grid in (places, nodes))
    trials = np.arange(0.06, aperture.reach, 0.014)
    steering = phasor(-np.outer(k, trials))

    layers: list[Layer] = []
    loudest, first, untried = 0.0, 0.0, np.ones(len(trials), bool)
    for _ in range(6):
        profiles = echo @ steering
        # What pose errors leave of a sheet is loud too, but unlike a sheet it changes from one cell to the next.
        steady = np.minimum(*(np.abs(pairs.mean((0, 1))) for pairs in _neighbours(profiles))) * untried
        loudest = max(loudest, steady.max())
        if steady.max() <= FAINTEST**2 * loudest:
            break
        # The widest goes first, however bright a small top is.
        best = (steady if layers else np.sqrt(np.abs(profiles[::2, ::2])).mean((0, 1)) * untried).argmax()
        untried &= np.abs(trials - trials[best]) > 0.02
        middle, shape = _fit(echo, k, trials[best], at_places, covered, cells)
        wave = phasor((middle + at_places @ shape)[..., None] * k)
        raw = np.einsum("xyk,xyk->xy", echo, wave.conj()) / len(k)
        smooth = _smooth(raw, covered.astype(np.float32), cells)
        amplitude = np.abs(smooth)
        if np.sum(amplitude[covered] ** 2) < 0.3 * np.sum(np.abs(raw) ** 2):
            if not layers:
                break
            continue
        if _bend(middle + at_nodes @ shape, amplitude * covered, cells) > MAX_BEND:
            continue
        echo = echo - (smooth * covered)[..., None] * wave
        low, usual, high = np.quantile(amplitude[covered], [0.3, 0.65, 0.97])
        first = first or low * middle
        whole = low > max(0.45 * usual, 0.05 * high) and low**2 > 0.25 * np.median(np.abs(raw[covered]) ** 2)
        # What is left of a stronger sheet can join a large flat top into the look of another.
        whole = whole and (low * middle > 0.2 * first or high < 3 * usual)
        layers.append((middle + at_nodes @ shape + (nodes - centre) @ slant, amplitude * covered, bool(whole)))
    found = [(ranges, covered) for ranges, _, whole in layers if whole]
    lids = [
        (r, lit) for r, amplitude, whole in layers if not whole and (lit := _lid(r, amplitude, layers, cells)).any()
    ]
    return found + sorted(lids, key=lambda lid: np.median(lid[0][lid[1]]))[:1]


def _bend(ranges: np.ndarray, weights: np.ndarray, cells: Cells) -> float:
    """The ranges' greatest mean curvature times the range: 0 for a plane, and 1 for a point or a rod."""
    curves = np.array([np.gradient(slope, cells.size) for slope in np.gradient(ranges, cells.size)])
    mean = np.einsum("abxy,xy->ab", curves, weights**2 * ranges) / np.sum(weights**2)
    return float(np.abs(np.linalg.eigvalsh(mean)).max())


def _lid(ranges: np.ndarray, amplitude: np.ndarray, layers: list[Layer], cells: Cells) -> np.ndarray:
    """Where a sheet that ends within the aperture is. Nowhere, if it is rather the top of an object, or a rim."""
    lit = amplitude > 0.5 * np.quantile(amplitude, 0.95)
    area = lit.sum() * cells.size**2
    if area < MIN_AREA or lit.sum() < 0.8 * ndimage.binary_fill_holes(lit).sum():
        return lit & False
    own, seen_through = np.median((amplitude * ranges)[lit]), []
    for other, echo, whole in layers:
        below, strength = np.median((other - ranges)[lit]), np.median((echo * other)[lit])
        if (whole and below < 0.03 and strength > 0.2 * own) or strength > own * (1 if abs(below) < 0.045 else 15):
            return lit & False
        if whole and below >= 0.03:
            seen_through.append(np.median(echo[lit]) > 0.5 * np.median(echo[~lit & (echo > 0)]))
    return lit & (seen_through[0] if seen_through else area > 2 * MIN_AREA)


def _fit(
    echo: np.ndarray, k: np.ndarray, middle: float, basis: np.ndarray, covered: np.ndarray, cells: Cells
) -> tuple[float, np.ndarray]:
    """A smooth surface near the range `middle` with the slopes of the echo's phase, objects and shadows apart."""
    shape = np.zeros(len(_POWERS), np.float32)
    design = np.vstack([np.diff(basis, axis=axis).reshape(-1, len(shape)) for axis in (0, 1)]) * k.mean()
    nudges = np.arange(-0.024, 0.024, 0.002)
    for terms in (2, 9, len(shape)):
        flat = echo * phasor((middle + basis @ shape)[..., None] * -k)
        amplitude = flat.mean(-1)
        amplitude /= np.maximum(np.abs(amplitude), np.quantile(np.abs(amplitude[covered]), 0.6) + 1e-30)
        pairs = _neighbours(amplitude)
        steps = np.concatenate([pair.ravel() for pair in pairs])
        trust = np.concatenate([np.abs(_blur(pair, cells, 1.2 * cells.size)).ravel() ** 2 for pair in pairs]) * np.abs(
            steps
        )
        change = np.zeros(terms, np.float32)
        if terms == 2:  # start from the mean step along each axis, which may be most of a turn
            mean = np.concatenate([np.full(pair.size, np.angle(pair.sum())) for pair in pairs])
            change = np.linalg.lstsq(design[:, :2], mean, rcond=None)[0].astype(np.float32)
        for _ in range(3):
            miss = np.angle(steps * phasor(-design[:, :terms] @ change))
            spread = np.exp(np.average(np.log(np.abs(miss) + 0.004), weights=trust + 1e-12))
            weighted = design[:, :terms].T * (trust / (1 + (miss / (2.5 * spread)) ** 2)).astype(np.float32)
            normal = (weighted @ design[:, :terms]).astype(float)
            ridge = (1e-4 * np.trace(normal[:2, :2]) + 1e-12) * np.eye(terms)
            change += np.linalg.solve(normal + ridge, weighted @ miss)
        shape[:terms] += change
        # The range is then read where the echo follows the surface.
        shift = basis[..., :terms] @ change
        follows = np.abs(_blur(amplitude * phasor(shift * -k.mean()), cells)) ** 4 * covered + 1e-12
        offset = np.average(shift, weights=follows)
        flat = flat[::2, ::2] * phasor((shift - offset)[::2, ::2, None] * -k)
        loudness = np.abs(flat @ phasor(-np.outer(k, nudges)))
        votes = np.einsum("xy,xyn->n", follows[::2, ::2] / (loudness.max(-1) + 1e-30), loudness)
        middle += nudges[votes.argmax()] - offset
    return middle, shape


def _subtract(
    aperture: Aperture, cells: Cells, counts: np.ndarray, found: list[tuple[np.ndarray, np.ndarray]]
) -> list[Sheet]:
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
    distances = np.array([np.median(grid[lit]) for grid, lit in found])
    top = np.argmin(np.where(distances > 0.1, distances, np.inf))  # nearer ones are remains of the leakage
    for n in list(range(len(found))) * min(len(found), 2):
        own = heard[n] - sum(share * other for share, other in zip(overlaps[n], amplitudes, strict=True))
        grids[n] = _smooth(cells.sum(own), counts, cells)
        if n == top:
            grids[n] = _bridged(grids[n], found[n][1], cells)
        amplitudes[n] = cells.read(grids[n])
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
        Sheet(cells.x, cells.y, grid, amplitude, lit, _plane(grid, lit, cells, aperture.plane))
        for (grid, lit), amplitude in zip(found, grids, strict=True)
    ]
    # A faint layer, or one just beside a stronger, is that sheet's second face or its echo's remains.
    return [
        sheet
        for sheet in sheets
        if all(o.strength * (1 if abs(o.level - sheet.level) < 0.04 else 0.05) <= sheet.strength for o in sheets)
    ]


def _bridged(amplitudes: np.ndarray, lit: np.ndarray, cells: Cells) -> np.ndarray:
    """The top sheet's echo, carried across the patches where a flat top close under it is heard as well.

    Subtracting those patches too would take part of that top's echo, and make it seem several millimetres lower.
    """
    inner = ndimage.binary_erosion(lit, iterations=3)
    if not inner.any():
        return amplitudes
    wide = median(amplitudes[inner].astype(np.complex64))
    for sigma in (0.06, 0.035):
        odd = np.abs(amplitudes - wide) / (0.25 * np.abs(wide) + 1e-30)
        trust = np.exp(-(ndimage.maximum_filter(odd * inner, 3).clip(max=2) ** 4))
        wide = _blur(amplitudes * trust * inner, cells, sigma) / np.maximum(_blur(trust * inner, cells, sigma), 1e-12)
    # A patch that differs in phase alone is the sheet's own warp, and a sheet that is uneven all over is followed too.
    patches, _ = ndimage.label(trust < 0.9)
    louder_or_softer = inner & (np.abs(np.abs(amplitudes) / np.median(np.abs(amplitudes[inner])) - 1) > 0.25)
    trust = np.where(np.isin(patches, patches[louder_or_softer]) & (patches > 0), trust, 1)
    if trust[inner].mean() < 0.4:
        return amplitudes
    return np.where(inner, wide + trust * (amplitudes - wide), amplitudes).astype(np.complex64)


def _plane(ranges: np.ndarray, lit: np.ndarray, cells: Cells, aperture_z: float) -> np.ndarray:
    i, j = np.nonzero(lit)
    offset, *slope = np.linalg.lstsq(np.c_[np.ones(len(i)), cells.x[i], cells.y[j]], ranges[lit], rcond=None)[0]
    # A range is measured square to the sheet, and a height is not.
    return np.array([aperture_z, 0, 0]) - np.array([offset, *slope]) / np.sqrt(1 - min(np.dot(slope, slope), 0.5))
