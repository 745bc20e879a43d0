"""FMCW echoes as functions of the two-way wavenumber k = 4 pi f / c, in which range r is exp(j k r)."""

import numpy as np

from waveformer_ros.capture import SPEED_OF_LIGHT, Sweep


def wavenumbers(sweep: Sweep) -> np.ndarray:
    return 4 * np.pi * sweep.frequencies / SPEED_OF_LIGHT


def phasor(phase: np.ndarray) -> np.ndarray:
    """exp(j phase) as complex64. Single-precision cosines and sines are twenty times faster than a complex exp."""
    phase = np.asarray(phase, np.float32)
    result = np.empty(phase.shape, np.complex64)
    result.real, result.imag = np.cos(phase), np.sin(phase)
    return result


def range_cell(k: np.ndarray) -> float:
    """The range resolution, c / (2 B)."""
    return float(2 * np.pi / (k[1] - k[0]) / len(k))


def compression(k: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """The (K, ranges) matrix that gives the echo from each range through a Hann window, with a gain of 1."""
    taper = np.hanning(len(k) + 2)[1:-1, None].astype(np.float32)
    return taper / taper.sum() * phasor(-np.outer(k, ranges))


def span(k: np.ndarray, near: float, far: float) -> np.ndarray:
    """Orthonormal (few, K) rows that span the echoes from between two ranges, to within 3% in amplitude."""
    _, strength, shapes = np.linalg.svd(phasor(np.outer(np.linspace(near, far, 15), k)), full_matrices=False)
    return shapes[strength > 0.03 * strength[0]]


def fewest_wavenumbers(k: np.ndarray, near: float, far: float) -> np.ndarray:
    """The middles of an even number of sub-bands: just enough to tell apart all ranges from `near` to `far`."""
    step = k[1] - k[0]
    band = step * len(k)
    count = 2 * int(np.ceil((far - near) * band / (4 * np.pi)) + 1)
    return k if count >= len(k) else k[0] - step / 2 + band * (np.arange(count) + 0.5) / count


def resampler(source: np.ndarray, target: np.ndarray, near: float, far: float, rest: float = 2e-3) -> np.ndarray:
    """The (source, target) matrix that resamples echoes between `near` and `far`, and damps all others.

    It is the Wiener filter for other ranges that are `rest` times as strong.
    """
    if np.array_equal(source, target):
        return np.eye(len(source), dtype=np.complex64)
    cells = (far - near) * np.ptp(source) / (2 * np.pi)
    ranges = np.linspace(near, far, 3 * int(cells) + 12)
    left, strength, right = np.linalg.svd(np.exp(1j * np.outer(ranges, source)), full_matrices=False)
    inverse = (right.conj().T * (strength / (strength**2 + rest * strength[0] ** 2))) @ left.conj().T
    return (inverse @ np.exp(1j * np.outer(ranges, target))).astype(np.complex64)
