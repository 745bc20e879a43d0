"""What a real radar on a real arm does that its poses and its settings do not say."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import signal

from waveformer_ros.errors import InputError
from waveformer_ros.sar.ranges import phasor
from waveformer_ros.simulation.scenes import Rng

RESONANCES = (6.0, 20.0)
"""Hertz: the range of an arm's first structural resonance."""
QUALITY = 10
"""That resonance's frequency over its bandwidth."""
PLATE = 0.34
"""Metres. A real plate that far away gave multiples of 0.2 to 0.5."""
FIXED_RANGES = (0.1, 0.15)
"""Where a bracket or a gripper beside the radar echoes."""


@dataclass(frozen=True)
class Faults:
    """The default has none. Lengths are metres."""

    droop: float = 0.0  # decibels by which the amplitude falls over the sweep
    vibration: float = 0.0  # RMS, in height
    alternation: float = 0.0  # by which forward rows are higher than backward ones
    row_phase: float = 0.0  # RMS radians
    row_slide: float = 0.0  # RMS, of each row along itself
    row_scale: float = 1.0  # the stated row step over the true one
    bias_error: float = 0.0  # the stated path bias less the true one
    reversed_receivers: bool = False  # the radar frame is stated half a turn about the boresight from the true one
    dead_receiver: int | None = None
    fixed_echo: float = 0.0  # one that travels with the radar, over the RMS of the scene's
    multiples: float = 0.0  # the second bounce between the radar and a metal plate at PLATE, over the first
    iq_image: float = 0.0  # the mirror image of the spectrum, over the signal

    def times(self, factor: float) -> "Faults":
        """With every fault of the usual rig that many times as large."""
        names = ("droop", "vibration", "alternation", "row_phase", "row_slide")
        return replace(self, **{name: factor * getattr(self, name) for name in names})

    def path_errors(self, rows: np.ndarray, period: float, rng: Rng) -> np.ndarray:
        """(N, 3) for frames `period` seconds apart in these rows, which run along y."""
        errors = np.zeros((len(rows), 3))
        errors[:, 1] = self.row_slide * rng.normal(size=rows[-1] + 1)[rows]
        frequency = min(rng.uniform(*RESONANCES), 0.1 / period)
        resonance = signal.iirpeak(frequency, QUALITY, 1 / period)
        settling = int(QUALITY / frequency / period)
        shaking = signal.lfilter(resonance[0][:1], resonance[1], rng.normal(size=settling + len(rows)))[settling:]
        errors[:, 2] = self.vibration * shaking / shaking.std() + self.alternation * (0.5 - rows % 2)
        return errors

    def heard(self, echoes: np.ndarray, k: np.ndarray, bias: float, rows: np.ndarray, rng: Rng) -> np.ndarray:
        """The scene's (N, RX, K) echoes with what the radar's surroundings and its own drift add to them."""
        delay, some = phasor(k * bias / 2), echoes[::7]
        phases, fixed_range = self.row_phase * rng.normal(size=rows[-1] + 1), rng.uniform(*FIXED_RANGES)
        if self.multiples:  # each further bounce is the same round trip again
            again = echoes * (delay.conj() * np.float32(self.multiples * PLATE))
            echoes = echoes * (1 + again + again**2)
        if self.row_phase:
            echoes = echoes * phasor(phases)[rows, None, None]
        if self.fixed_echo:
            size = self.fixed_echo * np.sqrt(np.mean(np.abs(some) ** 2))
            echoes = echoes + size * delay * phasor(k * fixed_range + rng.uniform(0, 7, (echoes.shape[1], 1)))
        return echoes

    def response(self, receivers: int, samples: int, rng: Rng) -> np.ndarray:
        """(RX, K) gains. The droop is steeper at the top of the band, and differs a little between receivers."""
        band = np.linspace(-0.5, 0.5, samples)
        decibels = -self.droop * (rng.uniform(0.9, 1.1, (receivers, 1)) * band + rng.uniform(0, 0.8) * band**2)
        gains = 10 ** ((decibels - decibels.mean()) / 20)
        if self.dead_receiver is not None:
            gains[self.dead_receiver] = 0
        return gains.astype(np.float32)


PERFECT = Faults()
USUAL = Faults(droop=11, vibration=0.0005, alternation=0.0002, row_phase=np.radians(8), row_slide=0.001)
"""The droop and the rows are those of a real scan. The arm's vibration and alternation are assumed."""
RIGS = {
    "usual": USUAL,
    "perfect": PERFECT,
    "twice": USUAL.times(2),
    "no-bias": replace(USUAL, bias_error=-0.15),
    "short-bias": replace(USUAL, bias_error=-0.05),
    "long-bias": replace(USUAL, bias_error=0.05),
    "row-step": replace(USUAL, row_scale=1.06),
    "reversed": replace(USUAL, reversed_receivers=True),
    "dead": replace(USUAL, dead_receiver=1),
    "bracket": replace(USUAL, fixed_echo=1),
    "multiples": replace(USUAL, multiples=0.35, iq_image=0.016),
}
"""By the names that `--rig` takes. After the first three, each is the usual rig with one fault more."""


def rig_named(name: str) -> Faults:
    if name not in RIGS:
        raise InputError(f"--rig has {name!r}: use {', '.join(RIGS)}")
    return RIGS[name]
