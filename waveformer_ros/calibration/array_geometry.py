"""Whether the receivers and the rows lie as stated, from how the one continue the other."""

from typing import NamedTuple

import numpy as np

from waveformer_ros.calibration.links import compare, smooth
from waveformer_ros.calibration.rows import Rows
from waveformer_ros.calibration.wavefronts import TINY, Lattice, local_mean
from waveformer_ros.sar.ranges import phasor

SCALES = np.linspace(0.75, 1.3, 551)
"""The true row steps that are tried, over the stated one."""
GAINS = 0.05
"""The share by which equalised receivers may still differ."""
EVEN = 0.25
"""A mirror's amplitude changes over the aperture by less than this share."""
COHERENT = 0.7
"""A direction counts if the misses in it agree this well."""
FAN = 20
"""Directions, a tenth of a radian a row apart, that count equally."""
BIAS = 0.02
"""Square radians: the most that echoes which share a range cell were seen to tie a miss to a direction."""


def order_evidence(profiles: np.ndarray, offsets: np.ndarray, rows: Rows, noise: float) -> float:
    """Standard deviations by which the stated order of the receivers fits better than the reverse.

    The amplitudes along the receivers run on into those of the next row, or frame, whatever the path's errors. The
    arguments are those of `Wavefronts.of`.
    """
    line = offsets[-1] - offsets[0]
    axis = int(np.abs(line).argmax())
    before, share, inside = rows.neighbours
    sizes = np.abs(profiles).take(before + (share > 0.5), 2) * inside
    # A cover's flutes repeat, and may fit either way round. So cells that are even across the aperture have no say.
    broad = smooth(sizes[0], (2, 8))
    sizes = sizes[:, broad.std((1, 2)) > EVEN * broad.mean((1, 2))]
    here, there = (np.s_[..., :-1, :], np.s_[..., 1:, :]) if axis == 0 else (np.s_[..., :-2], np.s_[..., 2:])
    gap = ((rows.spacing if axis == 0 else 2 * rows.step) - abs(line[axis])) / abs(line[axis]) * (len(offsets) - 1)

    def misfit(ordered: np.ndarray) -> np.ndarray:
        first, second = ordered[here], ordered[there]
        slope = (first[-1] - first[-2] + second[1] - second[0]) / 2
        return (second[0] - first[-1] - slope * np.float32(gap * (abs(gap) < 2.5))) ** 2

    near, far = misfit(sizes), misfit(sizes[::-1])
    votes = (far - near) / (local_mean(far + near) + 8 * noise + GAINS**2 * sizes[0][here] ** 2 + TINY)
    # Neighbouring votes are not independent, so they are counted in blocks.
    blocks = np.add.reduceat(
        np.add.reduceat(votes.sum(0), np.arange(0, votes.shape[1], 4)), np.arange(0, votes.shape[2], 16), 1
    )
    return float(np.sign(line[axis]) * blocks.sum() / np.sqrt(np.sum(blocks**2) + TINY))


class Continuation(NamedTuple):
    scale: float  # the true row step over the stated one
    doubt: float  # how far off that may be
    turn: float  # radians by which the next row leads the prediction, whatever the echo's direction


def continuation(lattice: Lattice, rows: Rows, k: float) -> Continuation:
    """How well each row's receivers predict the next row.

    Receivers that lie across the rows measure how fast each echo's phase turns across them. If the step is wrong, the
    next row misses the prediction in proportion. If the receivers' phases have a slope, it misses by a constant.
    """
    phasors, _, _ = compare(lattice.before, lattice.after, lattice.noise)
    # Noise in a single frame's wavenumber would show in its miss too, and pass for a wrong step. So it is smoothed.
    pitch = np.float32(np.pi / k)
    pairs = phasor((lattice.wavenumbers[:, 1:] + lattice.wavenumbers[:, :-1]) * (pitch / 2)) * np.abs(phasors)
    turns = np.angle(smooth(pairs, (2, 2 * rows.spacing / rows.step))) * np.float32(rows.spacing / pitch)
    width = 0.1  # radians
    bins = np.rint((turns - turns.min()) / width).astype(np.int32).ravel()
    sums = np.bincount(bins, phasors.real.ravel()) + 1j * np.bincount(bins, phasors.imag.ravel())
    centres = turns.min() + width * np.arange(len(sums))
    # A mirror fills one bin, and must not outweigh an object's whole fan of directions.
    coherent = np.abs(sums) * (np.abs(sums) > COHERENT * np.bincount(bins, np.abs(phasors).ravel()))
    weights = np.minimum(coherent, np.sort(coherent)[-min(FAN, len(sums))]) + TINY
    phasors = weights * np.exp(1j * np.angle(sums))
    fits = phasor(-np.outer(SCALES - 1, centres)) @ phasors
    best = int(np.abs(fits).argmax())
    misses = np.angle(phasors * np.exp(-1j * (SCALES[best] - 1) * centres) * fits[best].conj())
    spread = np.average((centres - np.average(centres, weights=weights)) ** 2, weights=weights)
    doubt = np.sqrt((np.average(misses**2, weights=weights) / 4 + 0.01**2) / (spread + TINY)) + BIAS / (spread + TINY)
    return Continuation(float(SCALES[best]), float(doubt), float(np.angle(sums.sum())))
