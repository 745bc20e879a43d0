"""The path bias and the antenna's offset, from a scan of a small target at a known place.

The curvature of the echo's phase across the aperture says where the target seems to be, whatever the bias. The
difference from where it is gives the offset, and the delay that remains is the bias.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize

from waveformer_ros.capture import Batch, Capture
from waveformer_ros.errors import InadequateScanError, InputError
from waveformer_ros.readers.calibration_file import Calibration
from waveformer_ros.sar.backprojection import backproject
from waveformer_ros.sar.ranges import fewest_wavenumbers, phasor, resampler, wavenumbers

FRAMES = 2500
MAX_OFFSET = 0.04
BIASES = (-0.2, 1.0)
MIN_CONTRAST = 6.0
"""The target's amplitude over the RMS round it."""


def calibrate(capture: Capture, target: np.ndarray, radius: float = 0.0) -> Calibration:
    """The target is a corner reflector's apex or, with a `radius`, a metal ball's centre."""
    batch, axes = _some_frames(capture)
    rx = (batch.tx_positions[:, None] + batch.rx_offsets).reshape(-1, 3)
    tx = np.repeat(batch.tx_positions, batch.signals.shape[1], axis=0)

    def ranges(place: np.ndarray) -> np.ndarray:
        return (np.linalg.norm(tx - place, axis=1) + np.linalg.norm(rx - place, axis=1)) / 2

    if not 0.05 < (nearest := ranges(target).min()) < 1.5:
        raise InputError(
            f"the target is {nearest:.2f} m from the path: give metres in the poses' frame, 0.05 to 1.5 away"
        )
    k = wavenumbers(capture.sweep)
    # With the target's range taken out of each channel, its echo stands still at half the bias while all else moves.
    steady = batch.signals.reshape(-1, len(k)) * phasor(-np.outer(ranges(target), k))
    halves = np.arange(BIASES[0] / 2, min(BIASES[1] / 2, BIASES[0] / 2 + 2 * np.pi / (k[1] - k[0])), 0.01)
    loudness = np.abs(steady @ (np.hamming(len(k))[:, None] * phasor(-np.outer(k, halves)))).mean(0)
    peaks = np.flatnonzero((loudness >= np.roll(loudness, 1)) & (loudness >= np.roll(loudness, -1)))
    across, along = (
        np.arange(-MAX_OFFSET, MAX_OFFSET, 0.4 * capture.sweep.wavelength),
        np.linspace(-1, 1, 11) * MAX_OFFSET,
    )
    voxels = target + np.stack(np.meshgrid(across, across, along), axis=-1).reshape(-1, 3) @ axes.T
    trials = []
    for half in halves[peaks[np.argsort(-loudness[peaks])[:3]]]:
        image = np.abs(backproject(replace(capture.sweep, path_bias=2 * half), batch, voxels))
        trials.append((image.max(), image.max() / np.sqrt(np.mean(image**2) + 1e-30), half, voxels[image.argmax()]))
    _, contrast, half, place = max(trials, key=lambda trial: trial[0])
    if contrast < MIN_CONTRAST:
        raise InadequateScanError(
            f"no small target comes to a focus within {MAX_OFFSET} m of {target.tolist()}: check its place, and keep "
            "other things 0.1 m from it"
        )

    few = fewest_wavenumbers(k, half - 0.15, half + 0.15)
    steady = steady @ resampler(k, few, half - 0.15, half + 0.15)

    def blur(guess: np.ndarray) -> float:
        left = ranges(guess[:3]) - ranges(target) + guess[3]
        return -float(np.abs(np.sum(steady * phasor(-np.outer(left, few)))))

    start = np.r_[place, half]
    simplex = start + np.vstack([np.zeros(4), np.diag([0.0007, 0.0007, 0.003, 0.01])])
    best = optimize.minimize(
        blur, start, method="Nelder-Mead", options={"initial_simplex": simplex, "xatol": 2e-5, "fatol": np.inf}
    ).x
    return Calibration(float(2 * (best[3] + radius)), tuple(((target - best[:3]) @ axes).tolist()))


def _some_frames(capture: Capture) -> tuple[Batch, np.ndarray]:
    """Random frames, which have no ghosts, less what never changes; and the radar frame's axes."""
    rng = np.random.default_rng(0)
    parts = [batch[rng.random(len(batch.signals)) < FRAMES / capture.frames] for batch in capture.batches()]
    parts = [part for part in parts if len(part.signals)]
    if capture.frames < FRAMES // 5:
        raise InadequateScanError(f"the scan has {capture.frames} frames, and calibration needs {FRAMES // 5}")
    signals, positions = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("signals", "tx_positions")
    )
    offsets = np.concatenate([np.broadcast_to(part.rx_offsets, (*part.signals.shape[:2], 3)) for part in parts])
    return Batch(signals - signals.mean(0), positions, offsets), parts[len(parts) // 2].radar_axes()
