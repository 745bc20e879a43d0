"""The phase error at every node of the lattice, by least squares from the links between them.

The prior is that the error is independent from row to row, with any spectrum along a row. That spectrum is learnt from
the scan: it is what the phases hold beyond the control. So a steady rig is left alone.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from waveformer_ros.calibration.links import Links

OUTLIER = 2.0
"""Standard deviations at which a link's weight is halved."""
CONTROL = 4.0
"""The phases must hold this many times the control's power, as wrapping gives their noise the longer tails."""
LEAST = 1e-4
"""Square radians that any cosine is allowed, so that one which was missed can still be found."""
SETTLED = 0.008
"""The chi-squared a node that may be left to gain,"""
ITERATIONS = 25
"""and the most steps that are spent on it."""


def differences(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    for axis in axes:
        values = np.diff(values, axis=axis)
    return values


def _adjoint(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    for axis in axes:
        spread = np.zeros_like(values, shape=np.add(values.shape, np.arange(-values.ndim, 0) == axis))
        ends = spread.swapaxes(axis, -1)
        ends[..., 1:] = values.swapaxes(axis, -1)
        ends[..., :-1] -= values.swapaxes(axis, -1)
        values = spread
    return values


def estimate(links: Sequence[Links], prior: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (2, rows, columns) error and control, and the error's variance in each cosine along a row."""
    screen = _solve(links, prior, start)
    misses = (each.weights * (each.values[0] - differences(screen[0], each.axes)) ** 2 for each in links)
    robust = [
        replace(each, weights=each.weights / (1 + miss / OUTLIER**2)) for each, miss in zip(links, misses, strict=True)
    ]
    screen = _solve(robust, _spectrum(screen) + prior / 100, screen)
    return screen, _spectrum(screen)


def significant(screen: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """The error, with a Wiener filter against what has leaked in from the scene.

    The control shows most of that. The rest changes slowly across the rows, and is more than independent rows would
    hold. A steady tone is spared, as rows that run back and forth mirror it among the quick cosines.
    """
    cosines = fft.dctn(screen, axes=(1, 2), norm="ortho")
    error, leaked = ndimage.uniform_filter(cosines**2, (1, 3, 5)).clip(min=0)
    slow = len(error) // 3
    leaked[:slow] = np.maximum(leaked[:slow], error[:slow] - 2 * np.maximum(spectrum, error[::-1][:slow]))
    return fft.idctn(cosines[0] * spectrum / (spectrum + leaked), norm="ortho")


def _spectrum(screen: np.ndarray) -> np.ndarray:
    """From the second differences across the rows, in which a scene has little part. A few wild rows are tamed."""
    rough = fft.dct(np.diff(screen, 2, axis=1), norm="ortho") ** 2 / 6
    energies = rough[0].sum(1, keepdims=True) + np.float32(1e-9)
    tamed = rough * np.minimum(2 * np.quantile(energies, 0.75) / energies, 1)
    error, control = ndimage.uniform_filter1d(tamed.mean(1), 3)
    return (1.5 * np.maximum(error - CONTROL * control, 0) + LEAST).astype(np.float32)


def _solve(links: Sequence[Links], prior: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Conjugate gradients. With equal weights the equations are diagonal in cosines, which preconditions them."""

    def normal(screen: np.ndarray) -> np.ndarray:
        spread = fft.idct(fft.dct(screen, norm="ortho") / prior, norm="ortho")
        return sum((_adjoint(each.weights * differences(screen, each.axes), each.axes) for each in links), spread)

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("frc,frc->f", first, second)[:, None, None] + np.float32(1e-20)

    rows, columns = start.shape[1:]
    gains = {-2: _second_difference(rows)[:, None], -1: _second_difference(columns)}
    diagonal = 1 / prior + sum(
        np.exp(np.log1p(each.weights).mean()) * math.prod(gains[axis] for axis in each.axes) for each in links
    )
    # Unequal weights are half allowed for by scaling. In full, the scale's own changes would slow it more.
    level = np.log1p(np.pad(links[-1].weights, [(1, 0), (columns - links[-1].weights.shape[1], 0)], "edge"))
    scale = np.exp((level.mean() - ndimage.uniform_filter(level, (9, 25))) / 4)
    across = fft.dct(np.eye(rows, dtype=np.float32), axis=0, norm="ortho")  # the rows' number may be a prime
    screen, direction, before = start.copy(), np.zeros_like(start), np.float32(1)
    left = sum(_adjoint(each.weights * each.values, each.axes) for each in links) - normal(screen)
    for _ in range(ITERATIONS):
        step = scale * fft.idct(across.T @ (across @ fft.dct(scale * left, norm="ortho") / diagonal), norm="ortho")
        size = dot(left, step)
        if size[0, 0, 0] < SETTLED * rows * columns:
            break
        direction, before = step + size / before * direction, size
        change = normal(direction)
        length = size / dot(direction, change)
        screen += length * direction
        left -= length * change
    return screen


def _second_difference(count: int) -> np.ndarray:
    return (2 - 2 * np.cos(np.pi * np.arange(count) / count)).astype(np.float32)
