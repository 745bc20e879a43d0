"""Phase differences between neighbouring frames, less what the scene explains, and how far each can be trusted.

A sum of waves fluctuates as much in log-amplitude as in phase, and a path error moves only the phase. So the amplitude
says how noisy a link is: little over a mirror, and much over an object's speckle. It is also a control: whatever is
estimated from the phases can be estimated from the amplitudes too, where there is nothing to find.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from waveformer_ros.calibration.wavefronts import TINY, local_mean, unit

BEST = 0.03
"""Radians: no link is taken to be better."""
CHANCE = 3.0
"""Noise alone earns a link about two thirds of this weight, so this much is taken off every link's."""
HEARD = 3.0
"""An echo counts fully from this many times the noise's power, and not at all under two thirds of that."""


Scale = tuple[float, float]
"""In rows and columns."""


@dataclass(frozen=True)
class Links:
    axes: tuple[int, ...]  # along which the lattice's values are differenced
    values: np.ndarray  # (2, ...): the phase differences, and the control
    weights: np.ndarray  # one over each one's variance


def smooth(values: np.ndarray, scale: Scale) -> np.ndarray:
    """A Gaussian blur over the last two axes, by way of a coarse grid."""
    (down, up), (across, back) = (
        _coarse(count, size, values.dtype.char) for count, size in zip(values.shape[-2:], scale, strict=True)
    )
    return (up @ (down @ values @ across.T)) @ back.T


@lru_cache(maxsize=32)
def _coarse(count: int, sigma: float, kind: str) -> tuple[np.ndarray, np.ndarray]:
    nodes = np.linspace(0, count - 1, int(1.5 * count / sigma) + 3)
    distances = (nodes[:, None] - np.arange(count)) / sigma
    kernel = np.exp(-(distances.clip(-4, 4) ** 2))
    return (kernel / kernel.sum(1, keepdims=True)).astype(kind), (kernel / kernel.sum(0)).T.astype(kind)


def compare(first: np.ndarray, second: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For two (cells, ...) echoes: their phase difference as phasors as long as its weight, the control, the weight."""
    one, other = np.abs(first), np.abs(second)
    size = one * other
    change = (other - one) * (size > 0)  # there is no link past the end of a row
    typical = local_mean(size).clip(min=0) + TINY
    trust = np.maximum(1 / (local_mean(change**2).clip(min=0) + BEST**2 * typical) - CHANCE / typical, 0)
    trust *= np.clip(typical * np.float32(3 / HEARD / noise) - 2, 0, 1) / (1 + size / (2 * typical))
    weights = trust * size
    total = weights.sum(0)
    return second * first.conj() * trust, (2 * weights * change / (one + other + TINY)).sum(0) / (total + TINY), total


def rough_phase(phasors: np.ndarray, scale: Scale) -> np.ndarray:
    """The angle of the cells' sum, once each has lost its own smooth part. A second pass keeps a trend out of it."""
    for _ in range(2):
        phasors = phasors * unit(smooth(phasors, scale)).conj()
    return np.angle(phasors.sum(0))


def rough_phase_across(phasors: np.ndarray, ways: np.ndarray, scale: Scale) -> np.ndarray:
    """The same between rows, which may differ as wholes by so much that their mean phasor vanishes."""
    wholes = phasors.sum((0, 2))
    rest = rough_phase(phasors * unit(wholes).conj()[:, None], scale)
    wholes, turns = wholes / np.sqrt(np.abs(wholes) + TINY), np.sign(np.diff(ways))
    alternation = turns * (np.angle(wholes[turns > 0].sum()) - np.angle(wholes[turns < 0].sum())) / 2
    wholes = wholes * np.exp(-1j * alternation)
    for _ in range(2):
        wholes = wholes * unit(ndimage.gaussian_filter1d(wholes, scale[0], mode="constant")).conj()
    # Each row is unwrapped against those round it, so that one bad row cannot add a turn to all that follow.
    levels = np.exp(1j * np.r_[0, np.cumsum(np.angle(wholes))])
    around = ndimage.gaussian_filter1d(levels, 1.5)
    levels = np.unwrap(np.angle(around)) + np.angle(levels * around.conj())
    return rest + (np.diff(levels) + alternation).astype(np.float32)[:, None]
