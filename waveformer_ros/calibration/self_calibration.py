"""What a scan says of its own rig: leakage, unequal receivers, and late stamps."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import fft

from waveformer_ros.sar.aperture import MIN_FRAMES, Aperture
from waveformer_ros.sar.cells import Cells
from waveformer_ros.sar.ranges import phasor

TRACE = 0.03
"""What never changes, and is under this share of the leakage, belongs to it."""
MAX_SHIFT = 0.03
"""The furthest that the arm may move during the delay."""


@dataclass(frozen=True)
class Calibrated:
    aperture: Aperture
    slants: np.ndarray  # (antennas,): the phases taken from each that the scene's slant may explain


def calibrate(raw: Aperture) -> Calibrated:
    aperture = replace(raw, signals=raw.signals.copy())
    remove_leakage(aperture)
    return Calibrated(aperture, align_receivers(aperture))


def by_transmitter(aperture: Aperture) -> list[slice]:
    edges = np.searchsorted(aperture.transmitters, np.arange(aperture.transmitters[-1] + 2)).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def sample(frames: slice, count: int = 1500) -> np.ndarray:
    """Frames spread over a run, out of step with its rows."""
    return frames.start + np.sort((np.arange(count) * 0.618034 % 1 * (frames.stop - frames.start)).astype(int))


def median(values: np.ndarray) -> np.ndarray:
    """Of complex values, over the first axis."""
    parts = np.ascontiguousarray(values.reshape(len(values), -1).view(np.float32).T)
    return np.sort(parts)[:, len(values) // 2].copy().view(np.complex64).reshape(values.shape[1:])


def remove_leakage(aperture: Aperture) -> None:
    """Subtract, in place, what each antenna hears from within a few centimetres wherever it is."""
    _, strength, shapes = np.linalg.svd(
        phasor(np.outer(np.linspace(-0.035, 0.035, 15), aperture.k)), full_matrices=False
    )
    near = shapes[strength > 0.03 * strength[0]]
    steering = phasor(-np.outer(aperture.k, np.linspace(0.12, 0.8 * aperture.reach, 80))) / len(aperture.k) ** 0.5
    for frames in by_transmitter(aperture):
        # The leakage was not really moved when the antennas were moved to the plane.
        lift = (aperture.positions[frames, 0, 2] - aperture.plane).astype(np.float32)
        moved = phasor(lift[:, None, None] * -aperture.k.astype(np.float32))
        signals = aperture.signals[frames]
        chosen = sample(slice(0, len(signals)), 6000)
        still = signals[chosen] * moved[chosen].conj()
        leakage = still.mean(0) @ near.conj().T @ near
        # The gate smears a trace of it over all ranges. With no sheet in view, that would be taken for one.
        early, late = (median(half) - leakage for half in np.array_split(still, 2))
        size = np.linalg.norm(trace := (early + late) / 2)
        is_level_sheet = np.linalg.norm(trace @ steering, axis=0).max() > 0.5 * size
        if np.linalg.norm(early - late) < size < TRACE * np.linalg.norm(leakage) and not is_level_sheet:
            leakage += trace
        signals -= leakage * moved


def align_receivers(aperture: Aperture) -> np.ndarray:
    """Make neighbouring antennas agree, in place. Returns the (antennas,) phases that the scene's slant explains."""
    slants = []
    first, *_ = transmitters = by_transmitter(aperture)
    for frames in transmitters:
        chosen = sample(frames, 4000)
        signals = aperture.signals[chosen]
        strength = np.sqrt(np.mean(np.abs(signals) ** 2, axis=(0, 2)))
        phase = np.r_[0, np.cumsum(np.angle(np.sum(signals[:, 1:] * signals[:, :-1].conj(), axis=(0, 2))))]
        gain = np.maximum(strength / max(np.median(strength), 1e-30), 0.1) * np.exp(1j * (phase - phase.mean()))
        # A transmitter is turned to agree with the first, by that one's frames from about the same time.
        beside = np.searchsorted(aperture.times[first][:-1], aperture.times[chosen])
        apart = np.angle(np.vdot(aperture.signals[beside].sum(1), (signals / gain[:, None]).sum(1))) * (frames != first)
        aperture.signals[frames] *= (np.exp(-1j * apart) / gain[:, None]).astype(np.complex64)
        order = np.arange(len(phase)) - (len(phase) - 1) / 2
        slants.append(apart + order * (order @ phase) / max(order @ order, 1))
    return np.concatenate(slants)


def find_delay(aperture: Aperture) -> float:
    """How late the stamps are, which shifts forward and backward rows in opposite ways. Sheets must be gone."""
    frames = by_transmitter(aperture)[0]
    xy, times = aperture.positions[frames, 0, :2], aperture.times[frames]
    if len(times) < MIN_FRAMES:
        return 0.0
    velocity = np.gradient(xy, axis=0) / np.maximum(np.gradient(times), 1e-9)[:, None]
    heading = (velocity @ [1, 1j]) / np.maximum(np.hypot(*velocity.T), 1e-12)
    rows = np.exp(0.5j * np.angle(np.sum(heading**2)))
    way = np.rint((heading / rows).real * 0.55)  # 0 on the turns
    if min((way > 0).mean(), (way < 0).mean()) < 0.2:
        return 0.0
    return float(_shift(aperture, frames, (xy @ [1, 1j]) / rows, way) / np.median(np.hypot(*velocity[way != 0].T)))


def undelayed(aperture: Aperture, delay: float) -> Aperture:
    """Move the antennas back to where they were."""
    positions = aperture.positions.copy()
    for frames in by_transmitter(aperture):
        times = aperture.times[frames]
        for axis, path in enumerate(aperture.positions[frames, 0].T):
            positions[frames, :, axis] += (np.interp(times - delay, times, path) - path)[:, None]
    lift = (positions - aperture.positions)[:, 0, 2].astype(np.float32)
    signals = aperture.signals * phasor(lift[:, None, None] * -aperture.k.astype(np.float32))
    return replace(aperture, positions=positions, signals=signals)


def _shift(aperture: Aperture, frames: slice, places: np.ndarray, way: np.ndarray) -> float:
    """How far ahead of itself each row is recorded, or 0 where the scan cannot tell. Rows run along the real axis."""
    ranges = np.arange(aperture.plane - aperture.bounds[1, 2], aperture.plane - aperture.bounds[0, 2] + 0.02, 0.04)
    taper = np.hamming(len(aperture.k)).astype(np.float32)[:, None]
    profiles = aperture.signals[frames].sum(1) @ (taper * phasor(-np.outer(aperture.k, ranges)))
    # Cells are fine along the rows and, across them, wide enough to hold rows of both ways.
    step, width = aperture.wavelength / 12, 4 * aperture.wavelength
    xy = np.c_[places.real, places.imag * step / width]
    footprint = np.array([xy.min(0), xy.max(0)])
    cells = Cells(xy, footprint, step)
    fade = np.sin(np.pi * (xy[:, 0] - footprint[0, 0]) / np.ptp(xy[:, 0])) ** 2
    fade = (fade * np.hypot(*np.gradient([places.real, places.imag], axis=1)).clip(max=aperture.wavelength)).astype(
        np.float32
    )
    length = fft.next_fast_len(cells.shape[0])
    forward, backward = (
        fft.fft(cells.sum(profiles * (fade * (way == w))[:, None], shared=True), length, axis=0) for w in (1, -1)
    )
    along = 2 * np.pi * fft.fftfreq(length, step)
    useful = np.abs(along) < 0.45 * aperture.k[0]
    forward, backward = (rows[useful].reshape(useful.sum(), -1) for rows in (forward, backward))
    size = np.abs(forward * backward)  # whitening sharpens the correlation
    cross = forward * backward.conj() / (size + 2 * np.quantile(size, 0.7, axis=0) + 1e-30)
    # Rows of one way are too sparse to be free of ghosts. These shift as the objects do but in another phase, so
    # each cell's correlation counts by its size alone.
    shifts = np.linspace(-MAX_SHIFT, MAX_SHIFT, 1201)
    chance = np.sum(np.abs(cross) ** 2, axis=0) + 1e-30
    match = np.sum((np.abs(phasor(2 * np.outer(shifts, along[useful])) @ cross) ** 2 / chance) ** 2, axis=1)
    best = match.argmax()
    significant = match[best] > 2.5 * np.quantile(match, 0.75) and abs(shifts[best]) > aperture.wavelength / 16
    return float(shifts[best]) if significant else 0.0
