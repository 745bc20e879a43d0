"""The completion network's input: feature maps of the SAR image, with one pixel for each column near the objects."""

import re
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch

from waveformer_ros.sar.heights import (
    Echo,
    Moments,
    blur,
    moments,
    phase_steps,
    pool,
    power,
    strength,
    strongest,
)
from waveformer_ros.sar.omega_k import Spectrum, Window
from waveformer_ros.scene.observation import CELL, Observation
from waveformer_ros.scene.reflectors import restore

PIXEL = 2 * CELL
"""The maps pool the image's columns in twos."""
MARGIN = 0.024
"""How far an object may reach past its echo before the maps must be widened."""
BLOCK = 16
"""The maps' sides are multiples of this."""
UNIT = 0.05
"""Heights in the maps are in this unit, from the reference height."""
LEVELS = 0.001 * np.r_[-232:-112:24, -112:-64:16, -64:64:8, 64:113:16]
"""The heights of the image's slices,"""
LAYERS = 0.001 * np.r_[-184, -148, -120, -96:49:16, 80]
"""and of those that are described in more than their power."""
UPWARDS = 0.05
"""In choosing a column's upper echo, one that is this much higher counts ten times as much."""
UNDER_LID, FAR_LID = 0.012, 1.5
"""The slices end so many metres under a lid, and one that is so many UNITs up counts as none."""
GHOSTS = 0.001
"""The residual of cancelled grating lobes, as a share of the strongest echo's power, for each difference image used."""

DETAILS = Moments._fields[1:]
PLAIN = (
    *("height", "strength", "coherence", "normal_x", "normal_y"),
    *("broad_height", "broad_strength", "broad_coherence", "second_height", "second_strength"),
    *("support", "support_given", "floor_seen", "floor_strength", "lid", "noise", "upright", "bandwidth"),
    *("reach_x0", "reach_x1", "reach_y0", "reach_y1"),
    *(f"level_{number}" for number in range(len(LEVELS))),
)
"""The channels of the first format of weights."""
CHANNELS = (
    *PLAIN,
    *(f"{name}_{number}" for name in DETAILS for number in range(len(LAYERS))),
    *("upper_height", "shadow_change"),
    *(f"{where}_{name}" for where in ("upper", "shadow") for name in Moments._fields),
    "carton",
)
AT = {name: number for number, name in enumerate(CHANNELS)}
HEIGHTS = [AT[name] for name in ("height", "broad_height", "second_height", "support", "upper_height")]
STRENGTHS = [AT[name] for name in CHANNELS if re.search("strength|level|noise|power|steep|change", name)]


@dataclass(frozen=True)
class FeatureMaps:
    maps: torch.Tensor  # (CHANNELS, X, Y); strengths are amplitudes, from 0 at -60 dB to 3 at the strongest surface's
    x: np.ndarray
    y: np.ndarray
    reference: float

    def heights(self, name: str) -> np.ndarray:
        return self.reference + UNIT * self.map(name)

    def map(self, name: str) -> np.ndarray:
        return self.maps[AT[name]].cpu().numpy()

    @property
    def ceiling(self) -> float:
        """z of a lid that is near enough to limit the objects' tops."""
        lid = float(self.map("lid")[0, 0])
        return self.reference + UNIT * lid + UNDER_LID if lid < FAR_LID else np.inf

    @property
    def trusted(self) -> np.ndarray:
        """Where `height` is a clear echo's, and not the floor's."""
        echo = self.map("strength") > np.maximum(self.map("noise") + 0.4, 3 - 1.1)
        raised = (self.map("floor_seen") == 0) | (self.heights("height") > self.heights("support") + 0.002)
        return echo & raised & (self.map("coherence") > 0.6)


def window_round(spectrum: Spectrum, extent: np.ndarray, margin: float) -> Window:
    parts = []
    for axis, columns in enumerate(spectrum.shape):
        step = 2 * BLOCK
        count = min(int(np.ceil((np.ptp(extent[:, axis]) + 2 * margin) / CELL / step)), columns // step) * step
        start = int(np.clip((extent[:, axis].mean() - spectrum.corner[axis]) / CELL - count / 2, 0, columns - count))
        parts.append(slice(start, start + count))
    return parts[0], parts[1]


def extract_features(observation: Observation, margin: float = MARGIN) -> FeatureMaps:
    spectrum, aperture, detections = observation.spectrum, observation.aperture, observation.detections
    spectrum = reduce(restore, detections.flat_tops, spectrum)
    window = window_round(spectrum, detections.extent, margin)
    x, y = (spectrum.axis(axis)[window[axis]].reshape(-1, 2).mean(1) for axis in (0, 1))
    reference, floor = detections.top(0.6), detections.floor
    ground = np.array([floor.height(x.mean(), y.mean())] if floor else [])
    reference = max([reference, *(ground + 0.024)])
    ceiling = min(max(detections.ceiling - UNDER_LID, detections.top(0.95) + 0.004), aperture.plane - 0.04)
    z, layers = (reference + each[reference + each < max(ceiling, reference + 0.01)] for each in (LEVELS, LAYERS))
    # With the floor put back, shadows are dark. Without it, a faint top is not lost in the floor's echo.
    whole = (restore(spectrum, floor) if floor else spectrum).focus(np.r_[z, ground], window, bands=2)
    seen, beat = moments(spectrum.focus(np.r_[layers, ground], window, bands=2), 0.6)

    named, peak, profile = _echoes(whole[:, : len(z)], z, spectrum)
    upper = _upper_echo(beat[: len(layers)], layers, reference, ground, spectrum.k)
    named |= {f"upper_{name}": _at(values, upper) for name, values in seen._asdict().items()}
    named |= {f"{name}_{n}": getattr(seen, name)[n] for name in DETAILS for n in range(len(layers))}
    named |= {f"level_{number}": values for number, values in enumerate(profile)}
    background = profile.flatten(1)[:, ::7].median(1).values.min()
    named |= {
        "upper_height": upper.height,
        "noise": torch.maximum(background, GHOSTS * len(spectrum.ghosts) * peak),
        "lid": min((ceiling - reference) / UNIT, FAR_LID),
        "upright": aperture.view.rotation[2, 2] > 0.9,
        "carton": bool(detections.cartons),  # its walls may lie outside the maps, and its floor is seldom under foam
        "bandwidth": np.ptp(spectrum.k) / 120 - 1,
    }
    # The tangents to the aperture's edges say which slopes could have been seen.
    for name, places, (low, high) in zip("xy", (x[:, None], y), aperture.footprint.T, strict=True):
        named[f"reach_{name}0"], named[f"reach_{name}1"] = (
            np.clip(side / (aperture.plane - reference), -0.2, 1.1) for side in (places - low, high - places)
        )
    if floor:
        named |= {f"shadow_{name}": values for name, values in moments(whole[:, -1], 0.6)[0]._asdict().items()}
        named |= {"shadow_change": seen.power[-1], "floor_strength": floor.strength**2}
        named |= {"support": floor.height(x[:, None], y), "floor_seen": 1.0}
    maps = profile.new_zeros((len(CHANNELS), len(x), len(y)))
    for name, values in named.items():
        maps[AT[name]] = torch.as_tensor(values)
    heights = [AT[name] for name in named if AT[name] in HEIGHTS]
    maps[STRENGTHS], maps[heights] = strength(maps[STRENGTHS], peak), ((maps[heights] - reference) / UNIT).clamp(-6, 4)
    return FeatureMaps(maps, x, y, reference)


def _at(volume: torch.Tensor, echo: Echo) -> torch.Tensor:
    return volume.gather(0, echo.slice[None])[0]


def _echoes(
    bands: torch.Tensor, z: np.ndarray, spectrum: Spectrum
) -> tuple[dict[str, Any], torch.Tensor, torch.Tensor]:
    """Each column's strongest echoes by their channels' names, the strongest surface's power, and each slice's."""
    lower, upper = bands
    image = (lower + upper) / 2
    beat, total = pool(upper * lower.conj()), pool(power(upper) + power(lower)) / 2
    beats = blur(beat, 0.6), blur(beat, 1.8)
    fine, broad = (strongest(b, z, spectrum.k) for b in beats)
    apart = (broad.height.new_tensor(z)[:, None, None] - broad.height).abs() > 0.036
    second = strongest(beats[1] * apart, z, spectrum.k)
    named = {"second_height": second.height, "second_strength": second.power}
    for prefix, echo, smooth, sigma in (("", fine, beats[0], 0.6), ("broad_", broad, beats[1], 1.8)):
        named[f"{prefix}height"], named[f"{prefix}strength"] = echo.height, echo.power
        named[f"{prefix}coherence"] = _at(smooth, echo).abs() / (_at(blur(total, sigma), echo) + 1e-30)
    for name, steps in zip(("normal_x", "normal_y"), blur(pool(phase_steps(image)), 0.6), strict=True):
        named[name] = 3 * _at(steps, fine).angle() / (spectrum.k.mean() * CELL)
    return named, blur(fine.power, 1.0).max() + 1e-30, pool(power(image))


def _upper_echo(beat: torch.Tensor, z: np.ndarray, reference: float, ground: np.ndarray, k: np.ndarray) -> Echo:
    """A dielectric's far side, or the floor, often outshines its top."""
    favour = 10 ** (np.minimum(z - reference, 0.016) / UPWARDS) * (z > ground.max(initial=-np.inf))
    return strongest(beat * beat.real.new_tensor(favour)[:, None, None], z, k)


def give_support(maps: torch.Tensor, support: torch.Tensor) -> None:
    """Write the support's height, in the maps' own unit, into (..., CHANNELS, X, Y) maps in place."""
    maps[..., AT["support"], :, :], maps[..., AT["support_given"], :, :] = support, 1
