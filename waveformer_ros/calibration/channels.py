"""Each TX-RX pair's gain, phase and frequency response, from how it agrees with itself and with its neighbours."""

from dataclasses import dataclass

import numpy as np

from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.cells import spread_over

DEAD = 0.2
"""A receiver whose echoes have less than this share of the best one's amplitude hears nothing."""
SURE = 3.0
"""Standard errors."""
SCENE = 1.5
"""Decibels. A response that changes by less over the sweep is likelier the scene's than the radar's."""
PAIRS = 3000
"""Of consecutive frames, for each transmitter."""


@dataclass(frozen=True)
class Channels:
    responses: np.ndarray  # (TX, RX, K) complex, by which the signals are to be divided
    slant: np.ndarray  # (3,) radians a metre across the array: the part of those phases that may be the scene's
    live: np.ndarray  # (RX,) bool

    @property
    def droop(self) -> float:
        """Decibels by which the response falls over the sweep."""
        return float(20 * np.mean(np.log10(np.abs(self.responses[:, self.live, 0] / self.responses[:, self.live, -1]))))


def find_channels(aperture: Aperture, fixed: np.ndarray) -> Channels:
    """`fixed` is the (TX, RX, K) echoes that travel with the radar.

    Channel phases come from neighbouring channels. That leaves a linear phase across the array, which the
    neighbouring rows settle later.
    """
    runs = aperture.by_transmitter()
    chosen = [spread_over(slice(frames.start, max(frames.stop - 1, frames.start + 1)), PAIRS) for frames in runs]
    heard = [aperture.signals[frames] - own for frames, own in zip(chosen, fixed, strict=True)]
    following = [
        aperture.signals.take(frames + 1, 0, mode="clip") - own for frames, own in zip(chosen, fixed, strict=True)
    ]
    powers, errors = np.array(list(map(_shared_power, heard, following))).swapaxes(0, 1)
    loudness, doubt = powers.mean((0, 2)), SURE * errors.mean((0, 2)) / np.sqrt(powers[:, 0].size)
    live = loudness + doubt >= DEAD**2 * loudness.max()
    # A parabola in decibels. Where nothing stands out of the noise, it follows the noise.
    basis = np.vander(np.linspace(-1, 1, len(aperture.k)), min(3, len(aperture.k)))
    levels = 10 * np.log10(np.maximum(powers, SURE * errors) + 1e-30) @ np.linalg.pinv(basis).T @ basis.T
    shapes = levels - levels.mean(-1, keepdims=True)
    sizes = 10 ** ((levels - shapes / (1 + (np.ptp(shapes[:, live].mean((0, 1))) / SCENE) ** 4)) / 20)
    phases = np.zeros(sizes.shape[:2])
    for number, (signals, frames) in enumerate(zip(heard, chosen, strict=True)):
        signals = signals[:, live]
        phase = np.r_[0, np.cumsum(_mean_phases(signals[:, 1:] * signals[:, :-1].conj()))]
        phase -= phase.mean()
        apart = 0.0
        if number:  # a transmitter is turned to agree with the first, by that one's frames from about the same time
            beside = np.searchsorted(aperture.times[runs[0]][:-1], aperture.times[frames])
            first = (aperture.signals[beside] - fixed[0])[:, live] * np.exp(-1j * phases[0, live, None])
            apart = float(np.angle(np.vdot(first.sum(1), (signals * np.exp(-1j * phase[:, None])).sum(1))))
        phases[number, live] = apart + phase
    sizes /= np.exp(np.log(sizes[:, live]).mean())
    places = aperture.baselines[0, live] / 2
    slant = np.linalg.lstsq(places - places.mean(0), phases[0, live], rcond=0.1)[0]
    return Channels((sizes * np.exp(1j * phases[..., None])).astype(np.complex64), slant, live)


def _mean_phases(products: np.ndarray) -> np.ndarray:
    """Of (N, pairs, K) products, drawn to zero as far as noise may have made them."""
    total, chance = (
        products.sum((0, 2), dtype=complex),
        SURE**2 * np.sum(np.abs(products) ** 2, axis=(0, 2), dtype=float),
    )
    return np.angle(total) * np.abs(total) ** 4 / (np.abs(total) ** 4 + chance**2 + 1e-100)


def _shared_power(signals: np.ndarray, following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(RX, K): the power that consecutive frames share, which noise does not, and its standard error."""
    products = following * signals.conj()
    # Each half of the samples is turned by the other's phase, or noise would line up with itself.
    turns = np.stack([products[..., 1::2].sum((1, 2)), products[..., ::2].sum((1, 2))], axis=1).conj()
    count, loudness = signals.shape[2], np.sum(np.abs(signals) ** 2, axis=(1, 2)) + 1e-30
    # Every frame has about the same say, so that one glint's own spectrum does not rule.
    turns = (turns / loudness[:, None] / np.sqrt(loudness)[:, None])[:, np.arange(count) % 2]
    shared = (products * turns[:, None]).real.astype(float)
    return shared.mean(0), shared.std(0) / np.sqrt(len(shared))
