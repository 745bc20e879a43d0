"""The antennas, which look down -z."""

import numpy as np

Beam = float | tuple[float, float]
"""The two-way amplitude pattern is the cosine to this power, or to these powers in the planes xz and yz."""

BOOST_BEAM = (5.6, 23.0)
"""TI's BOOST boards with their receivers along x: one-way gain is 3 dB down at 28 degrees in xz and at 14 in yz."""
POLARISATION = (0.0, 1.0, 0.0)
"""The electric field lies across the receivers' row, as that of series-fed patches does."""


def beam_powers(beam: Beam) -> tuple[float, float]:
    along_x, along_y = np.broadcast_to(beam, 2).tolist()
    return float(along_x), float(along_y)


def beam_gain(beam: Beam, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The two-way amplitude towards the direction cosines x and y."""
    along_x, along_y = beam_powers(beam)
    sine_squared = x**2 + y**2
    return (1 - sine_squared).clip(1e-6) ** ((along_x * x**2 + along_y * y**2) / (2 * sine_squared + 1e-12))
