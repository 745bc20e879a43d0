"""Echoes that travel with the radar: the leakage from transmitter to receiver, and whatever is mounted beside it.

They keep their range and phase while the pose changes. Even a level cover does not, as a tenth of a millimetre turns
its phase by a third of a radian.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage, sparse

from waveformer_ros.sar.cells import spread_over
from waveformer_ros.sar.range_gate import NEAREST
from waveformer_ros.sar.ranges import compression, range_cell

TILES = 4
"""The aperture is cut into this many parts each way, whose mean echoes are compared."""
STEADY = 0.1
"""A fixed echo differs between the tiles by less than this share of its amplitude."""
MOUNTED = 0.25
"""Metres. A steady echo from further away is a level reflector, unless it is as faint as"""
SMEAR = 0.03
"""this share of the leakage's amplitude, which the range gate spreads over all ranges."""


@dataclass(frozen=True)
class FixedEchoes:
    signals: np.ndarray  # (RX, K)
    ranges: tuple[float, ...]  # of the distinct ones, from the nearest


def find_fixed_echoes(signals: np.ndarray, xy: np.ndarray, k: np.ndarray) -> FixedEchoes:
    """From one transmitter's (N, RX, K) signals as they were heard, and its (N, 2) places."""
    cell = range_cell(k)
    ranges = np.arange(NEAREST, NEAREST + cell * len(k), cell / 4)
    steering = compression(k, ranges)
    middle, spreads = mean_over_tiles(signals, xy, steering)
    # Beside a cover, the mean says little. But the cover's echo then runs round a circle about the fixed one.
    near = np.flatnonzero(ranges < MOUNTED + cell)
    centres, errors = _circles(signals[spread_over(slice(0, len(signals)))] @ steering[:, near])
    better = errors < spreads[near]
    near, centres, errors = near[better], centres[:, better], errors[better]
    profiles, doubts = middle @ steering, spreads.copy()
    other = spreads + np.mean(np.abs(profiles) ** 2, axis=0)
    profiles[:, near], doubts[near] = centres, errors

    level = np.mean(np.abs(profiles) ** 2, axis=0)
    steady = doubts < STEADY**2 * level
    if not (mounted := steady & (ranges < MOUNTED)).any():
        return FixedEchoes(np.zeros_like(signals[0]), ())
    strongest = level[mounted].max()
    fixed = mounted | (steady & (level < SMEAR**2 * strongest))
    peaks = mounted & (level >= np.roll(level, 1)) & (level > np.roll(level, -1)) & (level > STEADY**2 * strongest)
    other[fixed] = (spreads + np.mean(np.abs(profiles - middle @ steering) ** 2, axis=0))[fixed]

    # A Wiener filter parts the fixed echoes from the others, which a plain window would not do for close ones.
    own = _covariance(level * fixed + 1e-6 * strongest, ranges, k)
    looks = np.c_[np.eye(len(k)), steering[:, near]]
    noise = linalg.block_diag(_covariance(other + 1e-9 * strongest, ranges, k), np.diag(errors + 1e-9 * strongest))
    found = np.c_[middle, centres] @ np.linalg.solve(looks.conj().T @ own @ looks + noise, looks.conj().T @ own)
    return FixedEchoes(found.astype(np.complex64), tuple(ranges[peaks].tolist()))


def _covariance(profile: np.ndarray, ranges: np.ndarray, k: np.ndarray) -> np.ndarray:
    """(K, K), of echoes with this windowed power at each range. The window's own width is taken back out."""
    sharpened = profile * np.maximum((profile / ndimage.maximum_filter1d(profile, 7)) ** 16, 1e-4)
    echoes = np.exp(1j * np.outer(ranges, k))
    return (echoes.conj().T * sharpened) @ echoes


def mean_over_tiles(signals: np.ndarray, xy: np.ndarray, steering: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (RX, K) signals that the aperture's tiles agree on, and the power by which they differ along each column."""
    means = _tile_means(signals, xy)
    middle = np.median(means.real, 0) + 1j * np.median(means.imag, 0)
    return middle, np.median(np.mean(np.abs((means - middle) @ steering) ** 2, axis=1), axis=0)


def _circles(echoes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (RX, ranges) centres of the circles that (N, RX, ranges) echoes lie on, and each range's error as a power."""
    mean = echoes.mean(0, dtype=complex)
    rest = echoes - mean
    squares = np.abs(rest) ** 2
    total, skew, pull = squares.mean(0), np.mean(rest**2, axis=0), np.mean(rest * squares, axis=0)
    thinness = total**2 - np.abs(skew) ** 2 + 1e-30
    centres = (pull * total - pull.conj() * skew) / thinness
    radii = np.abs(rest - centres)
    # Whatever moves the echo off its circle may move the centre as far, and further for a short arc.
    return mean + centres, np.mean(radii.var(0) * total**2 / thinness, axis=0) / 4


def _tile_means(signals: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """(tiles, RX, K). Each tile is tapered, so that a slanting wave averages out."""
    places = (xy - xy.min(0)) / (np.ptp(xy, axis=0) + 1e-9) * TILES
    tile = np.unique(places.astype(int) @ [TILES, 1], return_inverse=True)[1]
    taper = np.prod(np.sin(np.pi * places) ** 2, axis=1) + 1e-6
    weights = (taper / np.bincount(tile, taper)[tile]).astype(np.float32)
    means = sparse.csc_array((weights, tile, np.arange(len(tile) + 1))) @ signals.reshape(len(xy), -1).view(np.float32)
    return means.view(np.complex64).reshape(-1, *signals.shape[1:])
