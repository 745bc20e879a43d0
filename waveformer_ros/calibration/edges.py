"""Where straight edges come to a focus, against where their range puts them.

A wrong path bias moves every range and no focus. A wrong row step moves the focus of the edges that run along the rows.
A curved mirror focuses away from its surface by nature, so only steps from an even plateau to darkness are used.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from waveformer_ros.sar.omega_k import Spectrum, Window
from waveformer_ros.sar.ranges import phasor, range_cell

OFFSETS = np.arange(-0.075, 0.0751, 0.003)
"""Metres by which the focus is moved."""
SAMPLES = 64
"""Columns in a profile across an edge."""
PLATEAU = np.arange(-9, -2)
DARK = np.arange(3, 8)
"""The columns from an edge that must be evenly bright, and dark."""
EVEN = 0.3
"""The share of the plateau by which either may depart."""
SHARP = 0.22
"""The least share of the plateau by which a focused edge falls in one column."""
STRIDE = 3
"""Columns between the profiles along an edge."""


@dataclass(frozen=True)
class Edges:
    """(E,) for places along the edges, STRIDE columns apart."""

    offsets: np.ndarray  # how much higher each focuses than its range says
    normals: np.ndarray  # as angles from x
    heights: np.ndarray  # z, by its range

    @classmethod
    def joined(cls, parts: "list[Edges]") -> "Edges":
        return cls(*(np.concatenate([np.empty(0), *(getattr(p, name) for p in parts)]) for name in cls.__annotations__))


def find_edges(spectrum: Spectrum, z: float, window: Window) -> Edges:
    """Those of the surfaces near one height."""
    lower, upper = spectrum.focus(np.array([z]), window, bands=2)[:, 0].cpu().numpy()
    places, normals = _outlines(np.abs(lower + upper))
    steps = np.arange(SAMPLES) - SAMPLES // 2
    along = places[:, :, None] + np.array([np.cos(normals), np.sin(normals)])[:, :, None] * steps
    lower, upper = (ndimage.map_coordinates(half, along, order=1) for half in (lower, upper))

    # A straight edge needs to be focused in one direction only.
    k, across = spectrum.k.mean(), 2 * np.pi * fft.fftfreq(SAMPLES, spectrum.cell)
    waves = fft.fft((lower + upper) * np.minimum(1, (SAMPLES // 2 - np.abs(steps)) / 8).astype(np.float32))
    fields = fft.ifft(waves[:, None] * phasor(np.outer(OFFSETS, np.sqrt(np.maximum(k**2 - across**2, 0)) - k)))
    # The field's own slope is used, and not its amplitude's, which a rounded edge makes steepest out of focus.
    inside = (lower + upper)[:, SAMPLES // 2 + PLATEAU]
    tilt = phasor(np.angle(np.sum(inside[:, 1:] * inside[:, :-1].conj(), axis=1)))[:, None, None]
    profiles, near = np.abs(fields), fields[..., SAMPLES // 2 - 6 : SAMPLES // 2 + 7]
    falls = np.abs(near[..., :-2] * tilt - near[..., 2:] / tilt) / 2
    sharpness = ndimage.gaussian_filter1d(falls.max(-1), 1.0, mode="nearest")
    each, best = np.arange(len(normals)), sharpness.argmax(1)
    edge = falls[each, best].argmax(-1)[:, None] + SAMPLES // 2 - 5
    bright, dark = (profiles[each[:, None], best[:, None], edge + part] for part in (PLATEAU, DARK))
    level = bright.mean(1) + 1e-30
    # Out of focus, a plateau keeps its level. The bright band that a rod makes near its focus does not.
    aside, blurred = ((best[:, None] + [-reach, reach]).clip(0, len(OFFSETS) - 1) for reach in (4, 9))
    levels = profiles[each[:, None, None], aside[..., None], (edge + PLATEAU)[:, None]].mean(-1)
    half = len(spectrum.k) // 2
    beat = np.take_along_axis(upper * lower.conj(), edge + PLATEAU, 1).sum(1)
    above = np.angle(beat) / (spectrum.k[-half:].mean() - spectrum.k[:half].mean())
    good = (
        (np.abs(bright / level[:, None] - 1).max(1, initial=0) < EVEN)
        & (dark.max(1, initial=0) < EVEN * level)
        & (np.abs(levels / level[:, None] - 1).max(1, initial=0) < EVEN / 2)
        & (sharpness[each, best] > SHARP * level)
        & (sharpness[each[:, None], blurred].max(1, initial=0) < 0.9 * sharpness[each, best])
        & (np.abs(above) < range_cell(spectrum.k) / 3)
    )
    return Edges((OFFSETS[best] + above)[good], normals[good], (z - above)[good])


def _outlines(amplitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (2, E) columns where a bright area falls off fastest, even out of focus, and the angles of the way out."""
    broad = ndimage.gaussian_filter(amplitude, 3, truncate=2.5)
    x, y = np.gradient(broad)
    slope = np.hypot(x, y)
    i, j = np.nonzero((slope > 0.05 * broad) & (slope > 0.1 * slope.max()))
    normals = np.arctan2(-y[i, j], -x[i, j])
    step = np.array([np.cos(normals), np.sin(normals)])
    ridge = np.all([slope[i, j] > ndimage.map_coordinates(slope, [i, j] + way * step, order=1) for way in (-1, 1)], 0)
    kept = ridge & (np.where(np.abs(step[0]) > np.abs(step[1]), j, i) % STRIDE == 0)
    return np.array([i, j])[:, kept], normals[kept]
