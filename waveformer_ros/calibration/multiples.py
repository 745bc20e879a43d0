"""Second and third bounces between the radar's board and a cover.

A mirror returns the wave that it was sent, so each further round trip multiplies its echo by itself, and by a constant
of the board's. Left in, the second bounce would pass for a floor at twice the cover's range. The multiples of an object
follow no such rule, and are left to the detector.
"""

import numpy as np

from waveformer_ros.calibration.fixed_echoes import mean_over_tiles
from waveformer_ros.sar.cells import spread_over
from waveformer_ros.sar.ranges import compression, range_cell, span

AGREED = 0.6
"""The board's constant differs between parts of the aperture by less than this share of itself."""
FAINTEST = 0.01
"""A multiple with less than this share of the cover's amplitude is left."""


def subtract_multiples(signals: np.ndarray, xy: np.ndarray, k: np.ndarray, reach: float) -> float:
    """In place, from one transmitter's (N, RX, K) signals. Returns the second bounce's amplitude over the cover's."""
    chosen, cell = spread_over(slice(0, len(signals)), 3000), range_cell(k)
    ranges = np.arange(1.5 * cell, reach / 2, cell / 8)
    if not len(ranges):
        return 0.0
    profiles = signals[chosen[::4]] @ compression(k, ranges)
    # The nearest reflector's multiples are those that fall among the objects.
    usual = np.median(np.abs(profiles), axis=(0, 1))
    best = int(np.argmax((usual > usual.max() / 4) & (usual >= np.r_[usual[1:], 0])))
    distance = ranges[best]
    # Under a level cover and a level path, a level floor would follow the same rule.
    if np.abs(profiles[..., best].mean(0)).mean() > 0.5 * np.abs(profiles[..., best]).mean():
        return 0.0
    around, board = span(k, distance - cell / 2, distance + cell / 2), span(k, -cell / 2, cell)
    some, constants = signals[chosen], []
    cover = some @ around.conj().T @ around
    size = np.sqrt(np.mean(np.abs(cover) ** 2)) + 1e-30
    for order in (2, 3):
        bounce = (cover / size) ** order
        products = (some - cover) * bounce.conj() / np.mean(np.abs(bounce) ** 2)
        agreed, doubts = mean_over_tiles(products, xy[chosen], board.conj().T)
        level = np.mean(np.sum(np.abs(agreed @ board.conj().T) ** 2, axis=1))
        if order * distance > reach or doubts.sum() > AGREED**2 * level or level < len(k) * (FAINTEST * size) ** 2:
            break
        constants.append((products.mean(0) @ board.conj().T @ board).astype(np.complex64))
        some = some - constants[-1] * bounce
    if not constants:
        return 0.0
    cover = ((signals.reshape(-1, len(k)) @ (around.conj().T / size)) @ around).reshape(signals.shape)
    signals -= cover * cover * (constants[0] + constants[1] * cover if constants[1:] else constants[0])
    return float(np.abs(constants[0]).mean() / size)
