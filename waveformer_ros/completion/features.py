"""The completion network's input: feature maps of the SAR image, with one pixel for each column near the objects."""

from dataclasses import dataclass

import numpy as np
import torch

from waveformer_ros.sar.heights import Echo, blur, phase_steps, pool, power, strongest, surface_power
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
"""The heights of the image's slices."""
GHOSTS = 0.001
"""The residual of cancelled grating lobes, as a share of the strongest echo's power, for each difference image used."""

CHANNELS = (
    *("height", "strength", "coherence", "normal_x", "normal_y"),
    *("broad_height", "broad_strength", "broad_coherence", "second_height", "second_strength"),
    *("support", "support_given", "floor_seen", "floor_strength", "lid", "noise", "upright", "bandwidth"),
    *("reach_x0", "reach_x1", "reach_y0", "reach_y1"),
    *(f"level_{number}" for number in range(len(LEVELS))),
)
AT = {name: number for number, name in enumerate(CHANNELS)}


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
    window = window_round(spectrum, detections.extent, margin)
    x, y = (spectrum.axis(axis)[window[axis]].reshape(-1, 2).mean(1) for axis in (0, 1))
    reference = detections.height()
    if detections.floor:
        spectrum = restore(spectrum, detections.floor)
        reference = max(detections.height(0.75), float(detections.floor.height(x.mean(), y.mean())) + 0.024)
    ceiling = detections.lid.level - 0.012 if detections.lid else aperture.plane - 0.04
    z = (reference + LEVELS)[reference + LEVELS < max(ceiling, reference + 0.01)]
    lower, upper = spectrum.focus(z, window, bands=2)
    image = (lower + upper) / 2
    profile, beat, total = pool(power(image)), pool(upper * lower.conj()), pool(power(upper) + power(lower)) / 2

    def at(volume: torch.Tensor, echo: Echo) -> torch.Tensor:
        return volume.gather(0, echo.slice[None])[0]

    beats = blur(beat, 0.6), blur(beat, 1.8)
    fine, broad = (strongest(b, z, spectrum.k) for b in beats)
    apart = (broad.height.new_tensor(z)[:, None, None] - broad.height).abs() > 0.036
    second = strongest(beats[1] * apart, z, spectrum.k)
    peak = blur(surface_power(beats[0], spectrum.k)[0].amax(0), 1.0).max() + 1e-30

    def strength(values: torch.Tensor) -> torch.Tensor:
        return (3 + (values / peak + 1e-6).log10() / 2).clamp(0, 4)

    def height(values: torch.Tensor | np.ndarray) -> torch.Tensor:
        return ((torch.as_tensor(values) - reference) / UNIT).clamp(-6, 4)

    background = profile.flatten(1)[:, ::7].median(1).values.min()
    maps = profile.new_zeros((len(CHANNELS), len(x), len(y)))
    named = {
        "second_height": height(second.height),
        "second_strength": strength(second.power),
        "noise": strength(torch.maximum(background, GHOSTS * len(spectrum.ghosts) * peak)),
        "lid": height(np.array(ceiling)).clamp(max=1.5),
        "upright": aperture.view.rotation[2, 2] > 0.9,
        "bandwidth": np.ptp(spectrum.k) / 120 - 1,
    }
    for prefix, echo, smooth, sigma in (("", fine, beats[0], 0.6), ("broad_", broad, beats[1], 1.8)):
        named[f"{prefix}height"], named[f"{prefix}strength"] = height(echo.height), strength(echo.power)
        named[f"{prefix}coherence"] = at(smooth, echo).abs() / (at(blur(total, sigma), echo) + 1e-30)
    for name, steps in zip(("normal_x", "normal_y"), blur(pool(phase_steps(image)), 0.6), strict=True):
        named[name] = 3 * at(steps, fine).angle() / (spectrum.k.mean() * CELL)
    # The tangents to the aperture's edges say which slopes could have been seen.
    for name, places, (low, high) in zip("xy", (x[:, None], y), aperture.footprint.T, strict=True):
        named[f"reach_{name}0"], named[f"reach_{name}1"] = (
            np.clip(side / (aperture.plane - reference), -0.2, 1.1) for side in (places - low, high - places)
        )
    if detections.floor:
        named["support"], named["floor_seen"] = height(detections.floor.height(x[:, None], y)), 1.0
        named["floor_strength"] = strength(peak.new_tensor(detections.floor.strength**2))
    for name, values in named.items():
        maps[AT[name]] = torch.as_tensor(values)
    maps[AT["level_0"] :][: len(z)] = strength(profile)
    return FeatureMaps(maps, x, y, reference)


def give_support(maps: torch.Tensor, support: torch.Tensor) -> None:
    """Write the support's height, in the maps' own unit, into (..., CHANNELS, X, Y) maps in place."""
    maps[..., AT["support"], :, :], maps[..., AT["support_given"], :, :] = support, 1
