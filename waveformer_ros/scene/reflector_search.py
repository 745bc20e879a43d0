"""Finding covers, lids, floors and tables, as smooth and nearly plane waves across the aperture."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.cells import Cells
from waveformer_ros.sar.ranges import phasor

SMOOTH = 0.013
"""A sheet's echo changes no faster than over this distance."""
MIN_AREA = 0.028
"""Square metres. A smaller sheet, or one that hides what is under it, is the top of an object."""
FAINTEST = 0.015
"""The least RMS amplitude of a sheet, over the strongest's."""
MAX_BEND = 0.4
DEGREE = 6
_POWERS = np.array([(i, total - i) for total in range(1, DEGREE + 1) for i in range(total + 1)])


class Layer(NamedTuple):
    """A smooth echo, as (X, Y) maps."""

    ranges: np.ndarray  # at the cells' nodes
    at_places: np.ndarray  # the ranges at the middle of each cell's antennas
    amplitude: np.ndarray
    whole: bool  # whether it spans the aperture


def _blur(values: np.ndarray, cells: Cells, sigma: float = SMOOTH) -> np.ndarray:
    return ndimage.gaussian_filter(values, sigma / cells.size, mode="constant", truncate=3)


def _neighbours(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Products whose angles are the steps in phase along x and along y."""
    return values[1:] * values[:-1].conj(), values[:, 1:] * values[:, :-1].conj()


def smooth(sums: np.ndarray, counts: np.ndarray, cells: Cells) -> np.ndarray:
    """Local means. A second pass on what the first missed keeps gentle ripples whole."""
    weight = np.maximum(_blur(counts, cells), 1e-3)
    first = _blur(sums, cells) / weight
    return first + _blur(sums - first * counts, cells) / weight


def _polynomials(x: np.ndarray, y: np.ndarray, cells: Cells) -> np.ndarray:
    u, v = ((2 * (p - axis.mean()) / np.ptp(axis)).astype(np.float32) for p, axis in ((x, cells.x), (y, cells.y)))
    vander = np.polynomial.legendre.legvander
    return vander(u, DEGREE)[..., _POWERS[:, 0]] * vander(v, DEGREE)[..., _POWERS[:, 1]]


def find_reflectors(aperture: Aperture, cells: Cells, counts: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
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
    heard = echo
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
        steady_part = smooth(raw, covered.astype(np.float32), cells)
        amplitude = np.abs(steady_part)
        if np.sum(amplitude[covered] ** 2) < 0.3 * np.sum(np.abs(raw) ** 2):
            if not layers:
                break
            continue
        if _bend(middle + at_nodes @ shape, amplitude * covered, cells) > MAX_BEND:
            continue
        echo = echo - (steady_part * covered)[..., None] * wave
        low, usual, high = np.quantile(amplitude[covered], [0.3, 0.65, 0.97])
        first = first or max(low * middle, 1e-30)
        whole = low > max(0.45 * usual, 0.05 * high) and low**2 > 0.25 * np.median(np.abs(raw[covered]) ** 2)
        # What is left of a stronger sheet can join a large flat top into the look of another.
        share = low * middle / first
        whole = whole and (share > 0.2 or (high if share > 0.1 else 2 * amplitude.max()) < 3 * usual)
        layers.append(Layer(middle + at_nodes @ shape, middle + at_places @ shape, amplitude * covered, bool(whole)))
    sheets = [(layer, covered) for layer in layers if layer.whole]
    lids = [(layer, lit) for layer in layers if not layer.whole and (lit := _lid(layer, layers, cells)).any()]
    sheets = _distinct(sheets + sorted(lids, key=lambda lid: np.median(lid[0].ranges[lid[1]]))[:1])
    return [
        (layer.ranges + shift + (nodes - centre) @ slant, lit)
        for (layer, lit), shift in zip(sheets, _shifts(heard, k, sheets), strict=True)
    ]


def _distinct(sheets: list[tuple[Layer, np.ndarray]]) -> list[tuple[Layer, np.ndarray]]:
    """Without the faint ones that are only what is left of a strong one beside them."""
    places = np.array([(np.median(s.ranges[lit]), np.median((s.amplitude * s.ranges)[lit])) for s, lit in sheets])
    return [
        sheet
        for sheet, (distance, strength) in zip(sheets, places, strict=True)
        if not np.any((np.abs(places[:, 0] - distance) < 0.06) & (places[:, 1] > 10 * strength))
    ]


def _shifts(echo: np.ndarray, k: np.ndarray, sheets: list[tuple[Layer, np.ndarray]]) -> np.ndarray:
    """How much further each sheet is than it seemed while the others' sidelobes were still there."""
    shifts, nudges = np.zeros(len(sheets)), np.arange(-0.006, 0.0061, 0.0005)
    if len(sheets) < 2:
        return shifts
    left, steering = echo[::3, ::3], phasor(-np.outer(k, nudges)) / np.float32(len(k))
    fitted = [np.zeros_like(left)] * len(sheets)
    for turn in range(5):
        for n, (layer, lit) in enumerate(sheets):
            wave = phasor((layer.at_places[::3, ::3, None] + shifts[n]) * k)
            left = left + fitted[n]
            profiles = (left * wave.conj()) @ steering
            peaks = np.abs(profiles[lit[::3, ::3]]).argmax(-1)
            best = int(np.median(peaks)) if turn else len(nudges) // 2
            shifts[n] += nudges[best]
            fitted[n] = profiles[..., best, None] * wave * phasor(k * nudges[best])
            left = left - fitted[n]
    return shifts


def _bend(ranges: np.ndarray, weights: np.ndarray, cells: Cells) -> float:
    """The ranges' greatest mean curvature times the range: 0 for a plane, and 1 for a point or a rod."""
    curves = np.array([np.gradient(slope, cells.size) for slope in np.gradient(ranges, cells.size)])
    mean = np.einsum("abxy,xy->ab", curves, weights**2 * ranges) / np.sum(weights**2)
    return float(np.abs(np.linalg.eigvalsh(mean)).max())


def _lid(layer: Layer, layers: list[Layer], cells: Cells) -> np.ndarray:
    """Where a sheet that ends within the aperture is. Nowhere, if it is rather the top of an object, or a rim."""
    ranges, amplitude = layer.ranges, layer.amplitude
    lit = amplitude > 0.5 * np.quantile(amplitude, 0.95)
    # A bright top just under a lid outshines it, but leaves it a wide, even plateau.
    plateau = np.quantile(amplitude, max(1 - 0.7 * MIN_AREA / cells.size**2 / amplitude.size, 0))
    if np.count_nonzero(np.abs(amplitude - plateau) < 0.25 * plateau) * cells.size**2 > 0.6 * MIN_AREA:
        lit |= amplitude > 0.5 * plateau
    area = lit.sum() * cells.size**2
    if area < MIN_AREA or lit.sum() < 0.8 * ndimage.binary_fill_holes(lit).sum():
        return lit & False
    own, seen_through = np.median((amplitude * ranges)[lit]), []
    for other, _, echo, whole in layers:
        below, strength = np.median((other - ranges)[lit]), np.median((echo * other)[lit])
        if (whole and below < 0.03 and strength > 0.2 * own) or strength > own * (1 if abs(below) < 0.045 else 15):
            return lit & False
        if whole and below >= 0.03:
            beside = echo[~lit & (echo > 0)]
            seen_through.append(beside.size > 0 and np.median(echo[lit]) > 0.5 * np.median(beside))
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
