"""The colours that the picture, the report and the cloud's topic share."""

import numpy as np

ERROR_RANGE = 0.012
"""Metres. The scale is fixed, so that a colour means the same in every scan."""

# Blue through sand to red, which stays readable with the common kinds of colour blindness.
ERROR_SCALE = ("#2166ac", "#67b7d1", "#f3e5a0", "#f29a4a", "#b2182b")
MEASURED = "#12a594"
INFERRED = "#cfd3da"
CARDBOARD = "#c49a62"
INK = "#30343b"


def error_rgb(error: np.ndarray) -> np.ndarray:
    """(N, 3) uint8 for (N,) errors in metres."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in ERROR_SCALE])
    levels = np.linspace(0, ERROR_RANGE, len(stops))
    return np.stack([np.interp(error, levels, channel) for channel in stops.T], axis=-1).round().astype(np.uint8)
