"""The smooth surface that an echo's phase follows across the aperture."""

import numpy as np
from scipy import ndimage

from waveformer_ros.sar.cells import Cells
from waveformer_ros.sar.ranges import phasor, range_cell

CELL = 1.6
"""Wavelengths between the nodes on which reflectors are mapped."""
SMOOTH = 2.1
"""Nodes. A reflector's echo changes no faster than over this distance, which is half a Fresnel zone."""
DEGREE = 6
"""Of the polynomial, which follows a warp whose period is down to half the aperture."""
_POWERS = np.array([(i, total - i) for total in range(1, DEGREE + 1) for i in range(total + 1)])
_STAGES = (2, 9, len(_POWERS))
"""The terms of a plane, of a cubic and of the whole, which are fitted in turn."""


def blur(values: np.ndarray, sigma: float = SMOOTH) -> np.ndarray:
    return ndimage.gaussian_filter(values, sigma, mode="constant", truncate=3)


def smooth(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Local means. A second pass on what the first missed keeps gentle ripples whole."""
    weight = np.maximum(blur(counts), 1e-3)
    first = blur(sums) / weight
    return first + blur(sums - first * counts) / weight


def neighbours(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Products whose angles are the steps in phase along x and along y."""
    return values[1:] * values[:-1].conj(), values[:, 1:] * values[:, :-1].conj()


def polynomials(x: np.ndarray, y: np.ndarray, cells: Cells) -> np.ndarray:
    u, v = ((2 * (p - axis.mean()) / np.ptp(axis)).astype(np.float32) for p, axis in ((x, cells.x), (y, cells.y)))
    vander = np.polynomial.legendre.legvander
    return vander(u, DEGREE)[..., _POWERS[:, 0]] * vander(v, DEGREE)[..., _POWERS[:, 1]]


def fit_surface(
    echo: np.ndarray, k: np.ndarray, middle: float, basis: np.ndarray, covered: np.ndarray
) -> tuple[float, np.ndarray]:
    """A smooth surface near the range `middle` that follows the echo's phase, ignoring objects and shadows."""
    shape = np.zeros(len(_POWERS), np.float32)
    design = np.vstack([np.diff(basis, axis=axis).reshape(-1, len(shape)) for axis in (0, 1)]) * k.mean()
    nudges = range_cell(k) * np.arange(-12, 12) / 25
    for terms in _STAGES:
        flat = echo * phasor((middle + basis @ shape)[..., None] * -k)
        amplitude = flat.mean(-1)
        amplitude /= np.maximum(np.abs(amplitude), np.quantile(np.abs(amplitude[covered]), 0.6) + 1e-30)
        pairs = neighbours(amplitude)
        steps = np.concatenate([pair.ravel() for pair in pairs])
        trust = np.concatenate([np.abs(blur(pair, 1.2)).ravel() ** 2 for pair in pairs]) * np.abs(steps)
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
        follows = np.abs(blur(amplitude * phasor(shift * -k.mean()))) ** 4 * covered + 1e-12
        offset = np.average(shift, weights=follows)
        flat = flat[::2, ::2] * phasor((shift - offset)[::2, ::2, None] * -k)
        loudness = np.abs(flat @ phasor(-np.outer(k, nudges)))
        votes = np.einsum("xy,xyn->n", follows[::2, ::2] / (loudness.max(-1) + 1e-30), loudness)
        middle += nudges[votes.argmax()] - offset
    return middle, shape
