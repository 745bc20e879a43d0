"""Checks a sample layout against the data.

An FMCW radar's echoes have positive beat frequencies, so only the right order of I and Q gives a one-sided spectrum.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from waveformer_ros.errors import InputError
from waveformer_ros.ti.layouts import LAYOUTS, Layout

MARGIN_DB = 6.0  # by which another layout must be more one-sided for the given one to be wrong
CHIRPS = 64  # are enough to tell


@dataclass(frozen=True)
class IqOrder:
    layout: str
    decibels: dict[str, float]  # by layout: the power at positive ranges over that at negative ones

    @property
    def best(self) -> str:
        return max(self.decibels, key=self.decibels.__getitem__)

    @property
    def is_clear(self) -> bool:
        """Whether the best layout is so far ahead of all others that it can be taken without being told."""
        *_, second, best = sorted([0.0, *self.decibels.values()])
        return best - second > MARGIN_DB

    @property
    def verdict(self) -> str:
        """Right, wrong, or unclear where the echoes are too weak to tell."""
        best = self.decibels[self.best]
        lead = best - self.decibels[self.layout]
        if best >= MARGIN_DB and lead > MARGIN_DB:
            return "wrong"
        return "right" if best >= MARGIN_DB and lead < MARGIN_DB / 3 else "unclear"

    @property
    def complaint(self) -> str:
        if self.decibels[self.best] < MARGIN_DB:
            return "no layout gives a one-sided range spectrum: check the chirp settings, and that there was a target"
        return (
            f"the layout {self.layout} {'looks' if self.verdict == 'wrong' else 'may be'} wrong: its range spectrum is "
            f"{self.decibels[self.layout]:.1f} dB one-sided, against {self.decibels[self.best]:.1f} dB for another. "
            f"Set --layout or chirp.layout to {self.best}"
        )


def measure_iq_order(layout: Layout, data: bytes) -> IqOrder:
    """Read the same bytes, which start with a chirp and hold at least one, in every layout that fits."""
    decibels = {}
    for name in LAYOUTS:
        with suppress(InputError):
            other = replace(layout, name=name)
            if whole := len(data) - len(data) % other.chirp_bytes:
                decibels[name] = _one_sidedness(other.decode(data[:whole]))
    return IqOrder(layout.name, decibels)


def range_spectrum(signals: np.ndarray) -> np.ndarray:
    """The mean power in each range cell, with the ADC's offset removed."""
    centred = signals - signals.mean(axis=2, keepdims=True)
    return (np.abs(np.fft.fft(centred * np.hanning(signals.shape[2]))) ** 2).mean(axis=(0, 1)) + 1e-12


def _one_sidedness(signals: np.ndarray) -> float:
    power, half = range_spectrum(signals), (signals.shape[2] + 1) // 2
    return float(10 * np.log10((power[1:half].sum() + 1e-12) / (power[:-half:-1].sum() + 1e-12)))
