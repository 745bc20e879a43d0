"""How far each row lies along itself from where its poses say, from the correlation of neighbouring rows."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from waveformer_ros.calibration.rows import Rows
from waveformer_ros.calibration.wavefronts import TINY, Lattice, power
from waveformer_ros.sar.ranges import phasor

MAX_LAG = 0.06
"""Metres between two rows: twice what an arm may move while its stamps are late."""
SURE, FAINT = 15, 3
"""Log odds of a pair of rows that sets the prior, and of one that counts at all."""
CHANCE = 3.0
"""Noise alone reaches this many times the median over the lags."""
MISPREDICTED = 0.3
"""The share of a wave's power that the next row may differ by."""
WIDTH, SPREAD = 0.05, 0.1
"""No lag is taken to be better than these shares of its peak's width, and of the lags' spread."""
OUTLIER = 3.0
"""Standard deviations at which a lag's weight is halved."""
STEEPEST = 0.65
"""The sine of the steepest wave that is compared."""


@dataclass(frozen=True)
class Slides:
    """Metres to add to the poses, along the rows."""

    alternation: float  # in the direction of travel, which late stamps cause
    own: np.ndarray  # (rows,) the rest

    def of(self, rows: Rows) -> np.ndarray:
        return self.own + self.alternation * rows.ways


def find_slides(lattice: Lattice, rows: Rows, k: float) -> Slides:
    lags = np.arange(-MAX_LAG, MAX_LAG, 1 / k)
    odds = _log_odds(lattice, rows, k, lags)
    odds -= CHANCE * np.median(odds, axis=1, keepdims=True)
    lag, _, height = _peaks(lags, odds)
    if np.count_nonzero(sure := height > SURE) < 4:
        return Slides(0.0, np.zeros(rows.shape[0]))
    turns = np.diff(rows.ways)
    turning = sure & (turns != 0)
    alternation = float(np.median(lag[turning] / turns[turning])) if turning.any() else 0.0
    spread = np.median(np.abs(lag - alternation * turns)[sure]) / 0.675 + 1e-6

    lag -= alternation * turns
    # A row that started very late differs from both of its neighbours alike.
    far = sure & (np.abs(lag) > max(3 * spread, 4 * np.pi / k))
    late = np.r_[False, far[:-1] & far[1:] & (np.abs(lag[:-1] + lag[1:]) < 3 * spread + np.abs(lag[1:]) / 3), False]
    # Other pairs are searched near where most lie.
    prior = ((lags - alternation * turns[:, None]) / (spread + 1 / k)) ** 2 / 2 * ~(late[1:] | late[:-1])[:, None]
    likeliest = (2 * SURE * odds / np.maximum(height[:, None], SURE) - prior).argmax(1)[:, None]
    lag, precision, height = _peaks(lags, odds, np.abs(np.arange(len(lags)) - likeliest) <= 3)
    weights = (height > FAINT) * precision / (1 + WIDTH**2 * np.abs(height) + precision * (SPREAD * spread) ** 2)
    lag -= alternation * turns
    # A slanting edge shifts every row alike, which true slides cannot do for long.
    lag -= np.average(lag, weights=weights * ~(late[1:] | late[:-1]) + TINY)
    own = _integrated(lag, weights, np.where(late, MAX_LAG**2, spread**2 / 2))
    if abs(alternation) < max(4 * spread / np.sqrt(2 * sure.sum()), 0.5 / k):
        return Slides(0.0, own + alternation * rows.ways)
    return Slides(alternation, own)


def _log_odds(lattice: Lattice, rows: Rows, k: float, lags: np.ndarray) -> np.ndarray:
    """(rows - 1, lags): that the two rows hear one signal at that lag, and not two."""
    columns = rows.shape[1]
    length = fft.next_fast_len(columns + int(MAX_LAG / rows.step))
    ends = np.minimum(np.arange(columns) + 0.5, columns - 0.5 - np.arange(columns)) / columns
    taper = (np.sin(np.pi * np.minimum(3 * ends, 0.5)) ** 2).astype(np.float32)
    along = 2 * np.pi * fft.fftfreq(length, rows.step)
    kept = np.argsort(along)[np.abs(np.sort(along)) < STEEPEST * k]
    before, after = (fft.fft(side * taper, length).take(kept, -1) for side in (lattice.before, lattice.after))
    total = (power(before) + power(after)) / 2
    floor = np.median(total[:, ::4, ::2], axis=(1, 2), keepdims=True)
    floor = np.minimum(floor, np.median(floor)) + TINY
    signal = np.maximum(ndimage.uniform_filter(total, (1, 3, 5)) - 1.5 * floor, 0)
    noise = floor + MISPREDICTED * signal
    # Range cells overlap and the transform is padded, so each sample is counted about three times.
    cross = after * before.conj() * (2 / 3 * signal / (noise * (2 * signal + noise)))
    return (
        np.abs(cross.reshape(-1, len(kept)) @ phasor(-np.outer(along[kept], lags))).reshape(*cross.shape[:2], -1).sum(0)
    )


def _peaks(
    lags: np.ndarray, odds: np.ndarray, allowed: np.ndarray | bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's best lag, one over its variance, and its log odds."""
    best, step = np.where(allowed, odds, -np.inf).argmax(1).clip(1, len(lags) - 2), lags[1] - lags[0]
    left, middle, right = (odds[np.arange(len(odds)), best + offset] for offset in (-1, 0, 1))
    curvature = np.maximum(2 * middle - left - right, TINY)
    return lags[best] + step * np.clip((right - left) / (2 * curvature), -1, 1), curvature / step**2, middle


def _integrated(steps: np.ndarray, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The slides of these prior variances that have these differences, but for the odd one that is plainly wrong."""
    differences, misses = np.diff(np.eye(len(steps) + 1), axis=0), np.zeros(len(steps))
    for slack in (100, 30, 10, 3, 1):  # the prior rules at first, so that a wrong step stands out
        trust = weights / slack / (1 + weights / slack * misses**2 / OUTLIER**2)
        normal = differences.T @ (trust[:, None] * differences) + np.diag(1 / variances)
        slides = np.linalg.solve(normal, differences.T @ (trust * steps))
        misses = steps - np.diff(slides)
    return slides
