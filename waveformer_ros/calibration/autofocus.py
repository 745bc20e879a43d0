"""Errors of the path that the poses do not know of: the height of every frame, and the slide of every row.

A height error turns the phase of every echo in its frame, and is independent from one row to the next. The scene's
echoes are not: a cover or a floor is a mirror under every position, and an object's wavefront can be followed from one
row's receivers to the next's. So the errors are what neighbouring frames disagree by.
"""

from dataclasses import dataclass

import numpy as np

from waveformer_ros.calibration import phase_screen
from waveformer_ros.calibration.links import Links, Scale, compare, rough_phase, rough_phase_across, smooth
from waveformer_ros.calibration.phase_screen import differences
from waveformer_ros.calibration.rows import Rows
from waveformer_ros.calibration.slides import Slides, find_slides
from waveformer_ros.calibration.wavefronts import TINY, Lattice, Wavefronts, power, unit
from waveformer_ros.sar.ranges import phasor

SMOOTH = 6.5
"""Wavelengths, or rows if they are closer: about a Fresnel zone. Slower changes are left to the scene."""
LOUDEST = 0.01
"""A range cell that is the loudest in less than this share of the frames adds little to what the others say."""
PERIODS = (0.02, 0.15)
"""Metres along a row, of the vibrations that are first looked for. Slower ones would be confused with slides."""
CLEAR = 30
"""The weight of a link that is good to a fifth of a radian."""
ALONG, ACROSS, MIXED = (-1,), (-2,), (-2, -1)


@dataclass(frozen=True)
class PathErrors:
    heights: np.ndarray  # (M,) metres to add, for the rows' frames
    size: float  # their RMS, where there were echoes to show them
    slides: Slides
    lattice: Lattice  # with both taken out


def autofocus(waves: Wavefronts, rows: Rows, k: float, turn: float) -> PathErrors:
    """Each row is expected to lead the last one's prediction by `turn`, the slant that equalising took out."""
    wavelength = 4 * np.pi / k
    scale = (SMOOTH * min(wavelength / rows.spacing, 1), SMOOTH * wavelength / rows.step)
    loudest = np.bincount(np.abs(waves.echoes[:, ::7]).argmax(0), minlength=len(waves.echoes))
    loud = waves[np.flatnonzero(loudest >= LOUDEST * loudest.sum())]

    # The errors may be many turns, so they are first followed along each row.
    links = _slopes(loud.on_lattice(rows, np.zeros(len(rows.frames), np.float32)), scale)
    screen, spectrum = phase_screen.estimate(links, _any_vibration(rows), np.zeros((2, *rows.shape), np.float32))
    if screen[0].std() > 1:  # the first prior holds back so large a vibration, and what it leaves may still wrap
        screen, spectrum = phase_screen.estimate(links, spectrum + _any_vibration(rows) / 10, screen)
    errors = rows.on_frames(screen[0] - smooth(screen[0], scale))
    slides = find_slides(waves.on_lattice(rows, errors), rows, k)
    rows = rows.slid(slides.of(rows))

    # What is left is then small enough to be compared across the rows.
    screen = np.zeros((2, *rows.shape), np.float32)
    spectrum = np.interp(np.linspace(0, 1, rows.shape[1]), np.linspace(0, 1, len(spectrum)), spectrum).astype(
        np.float32
    )
    spectrum += _any_vibration(rows) / 3
    for _ in range(2):
        screen[0] = rows.on_lattice(errors)
        links = _differences(near := loud.on_lattice(rows, errors), screen[0], rows, scale, turn)
        screen, spectrum = phase_screen.estimate(links, spectrum, screen)
        found = phase_screen.significant(screen, spectrum)
        errors = rows.on_frames(found - smooth(found, scale))
    heights = errors / rows.on_frames(_vertical_wavenumbers(near, rows, k, scale))
    size = np.sqrt(
        np.average(rows.on_lattice(heights)[1:] ** 2, weights=np.minimum(links[1].weights, 3 * CLEAR) + TINY)
    )
    return PathErrors(heights, float(size), slides, waves.on_lattice(rows, errors))


def _any_vibration(rows: Rows) -> np.ndarray:
    """The first prior, of about a radian RMS."""
    along, (fast, slow) = np.pi * np.arange(rows.shape[1]) / rows.shape[1] / rows.step, 2 * np.pi / np.array(PERIODS)
    band = (0.01 + along**2 / (along**2 + slow**2)) / (1 + (along / fast) ** 4)
    return (band * 2 / fast / rows.step).astype(np.float32)


def _slopes(lattice: Lattice, scale: Scale) -> list[Links]:
    """Links that hold whatever the errors' size: along each row, and the change of those from row to row."""
    echoes, before, after = lattice.echoes, lattice.before, lattice.after
    phasors, control, weights = compare(echoes[..., :-1], echoes[..., 1:], lattice.noise)
    slopes = _unwrapped(rough_phase(phasors, scale), weights)
    slopes -= smooth(slopes * weights, scale) / (smooth(weights, scale) + TINY)
    along, expected = Links(ALONG, np.stack([slopes, control]), weights), np.diff(slopes, axis=0)
    first, second = after[..., :-1] * before[..., 1:] * phasor(expected), after[..., 1:] * before[..., :-1]
    phasors, control, weights = compare(first, second, lattice.noise**2)
    # These share their samples with the links along the rows, and so count half.
    return [along, Links(MIXED, np.stack([rough_phase(phasors, scale) + expected, control]), weights / 2)]


def _unwrapped(slopes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A fast vibration turns the phase by over half a turn a frame. Each such stretch is followed from its start."""
    if np.sum((slopes * weights)[:, 1:] * slopes[:, :-1]) < 0.5 * np.sum(slopes**2 * weights):
        return slopes  # jitter cannot be followed
    followed = np.unwrap(slopes).astype(np.float32)
    plain = (np.abs(slopes) < np.pi / 2) | (weights < CLEAR)
    starts = np.maximum.accumulate(np.where(plain, np.arange(slopes.shape[1]), 0), 1)
    return followed - np.take_along_axis(followed - slopes, starts, 1)


def _differences(lattice: Lattice, removed: np.ndarray, rows: Rows, scale: Scale, turn: float) -> list[Links]:
    """Links along and across the rows, from a lattice that has had most of the errors `removed`."""
    phasors, control, weights = compare(lattice.echoes[..., :-1], lattice.echoes[..., 1:], lattice.noise)
    along = Links(ALONG, np.stack([rough_phase(phasors, scale) + differences(removed, ALONG), control]), weights)
    phasors, control, weights = compare(lattice.before, lattice.after, lattice.noise)
    # Near half a turn, a steady lead could not be told from rows that alternate.
    phases = rough_phase_across(phasors * phasor(np.array(-turn)), rows.ways, scale) + differences(removed, ACROSS)
    return [along, Links(ACROSS, np.stack([phases, control]), weights)]


def _vertical_wavenumbers(lattice: Lattice, rows: Rows, k: float, scale: Scale) -> np.ndarray:
    """Radians for each metre of height, which is less for an echo that comes aslant."""
    echoes = lattice.echoes
    weights = power(echoes) * (power(echoes) > 4 * lattice.noise)
    along, gaps, across = (
        np.angle(smooth(np.pad(phasors.sum(0), edge, "edge"), scale))
        for phasors, edge in (
            (unit(echoes[..., 1:] * echoes[..., :-1].conj()) * weights[..., 1:], ((0, 0), (1, 0))),
            (unit(lattice.after * lattice.before.conj()) * weights[:, 1:], ((1, 0), (0, 0))),
            (phasor(lattice.wavenumbers * np.float32(np.pi / k)) * weights, 0),
        )
    )
    sines = np.hypot(along / rows.step, gaps / rows.spacing + across * k / np.pi) / k
    return (k * np.sqrt(1 - np.minimum(sines, 0.75) ** 2)).astype(np.float32)
