"""Each frame's echo from each range cell as one local plane wave, which predicts what the next row hears."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from waveformer_ros.calibration.rows import Rows
from waveformer_ros.sar.ranges import phasor

TINY = np.float32(1e-12)
NOISE_GAIN = 4.0
"""A polynomial is not extrapolated so far that it would raise the noise's amplitude more than this."""
LOCAL = (1, 3, 9)
"""The range cells, rows and columns over which local statistics are taken: about a speckle."""


def power(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def unit(values: np.ndarray) -> np.ndarray:
    return values * (1 / (np.abs(values) + TINY))


def local_mean(values: np.ndarray) -> np.ndarray:
    return ndimage.uniform_filter(values, LOCAL)


@dataclass(frozen=True)
class Lattice:
    """(cells, rows, columns) echoes, and (cells, rows - 1, columns) predictions for the middle of each gap."""

    echoes: np.ndarray
    before: np.ndarray  # from the row before the gap
    after: np.ndarray  # from the row after it
    wavenumbers: np.ndarray  # the rate at which each echo's phase turns across the rows, as the receivers see it
    noise: float  # the power of the noise in an echo


@dataclass(frozen=True)
class Wavefronts:
    """(cells, M) values at the middle of the receivers, for the frames of some rows."""

    echoes: np.ndarray
    wavenumbers: np.ndarray  # radians a metre, along the receivers
    reaches: np.ndarray  # (2, cells, M): the echo half a row ahead and behind, over what that plane wave gives there
    across: float  # the cosine between the receivers' line and the direction across the rows
    noise: float

    @classmethod
    def of(cls, profiles: np.ndarray, offsets: np.ndarray, noise: float, spacing: float) -> "Wavefronts":
        """From (RX, cells, M) range profiles with that much noise, and the (RX, 2) offsets across and along."""
        if len(profiles) == 1:
            return cls(
                profiles[0],
                np.zeros(profiles.shape[1:], np.float32),
                np.ones((2, *profiles.shape[1:]), np.complex64),
                0.0,
                noise,
            )
        line = (offsets[-1] - offsets[0]) / max(np.linalg.norm(offsets[-1] - offsets[0]), TINY)
        places = ((offsets - offsets.mean(0)) @ line).astype(np.float32)
        gaps = np.diff(places)
        closest = np.flatnonzero(np.abs(gaps - gaps.min()) <= 0.1 * abs(gaps.min()))
        wavenumbers = np.angle(sum(profiles[n + 1] * profiles[n].conj() for n in closest)) / (gaps.min() + TINY)
        steered = np.stack([each * phasor(-place * wavenumbers) for each, place in zip(profiles, places, strict=True)])
        echoes, *details = _polynomials(steered, places, np.array([0.5, -0.5]) * spacing * line[0], noise)
        reaches = 1 + sum(details, np.zeros((2, 1, 1), np.complex64)) * (echoes.conj() / (power(echoes) + TINY))
        return cls(echoes, wavenumbers, reaches, float(line[0]), noise / len(profiles))

    def __getitem__(self, cells: np.ndarray) -> "Wavefronts":
        return replace(
            self, echoes=self.echoes[cells], wavenumbers=self.wavenumbers[cells], reaches=self.reaches[:, cells]
        )

    def on_lattice(self, rows: Rows, errors: np.ndarray) -> Lattice:
        """With the frames' phase `errors` taken out. A node has its nearest frame's amplitude, and so its noise."""
        before, share, inside = rows.neighbours
        nearest, frames = before + (share > 0.5), self.echoes * phasor(-errors)
        steps = frames.take(before + 1, 1) * frames.take(before, 1).conj()
        usual = local_mean(steps)  # a steep wave turns by nearly half a turn a frame, and must not wrap
        turns = (np.angle(usual) + np.angle(steps * usual.conj())) * (share - (share > 0.5))
        echoes = frames.take(nearest, 1) * (phasor(turns) * inside)
        wavenumbers = self.wavenumbers.take(nearest, 1) * np.float32(self.across)
        half = (np.diff(rows.on_lattice(rows.across), axis=0) / 2).astype(np.float32)
        ahead, behind = (
            echoes[:, side] * reaches.take(nearest[side], 1) * phasor(way * wavenumbers[:, side])
            for side, way, reaches in zip((np.s_[:-1], np.s_[1:]), (half, -half), self.reaches, strict=True)
        )
        return Lattice(echoes, ahead, behind, wavenumbers, self.noise)


def _polynomials(values: np.ndarray, places: np.ndarray, targets: np.ndarray, noise: float) -> list[np.ndarray]:
    """The mean of (RX, cells, M) values, and what each higher orthogonal polynomial through them adds at the targets.

    A second wave in the cell bends the values. A bend counts as far as it stands out of the noise.
    """
    size, count = np.abs(places).max() + TINY, min(len(places), 4)
    basis, scales = np.linalg.qr(np.vander(places / size, count, increasing=True))
    gains = (np.vander(targets / size, count, increasing=True) @ np.linalg.pinv(scales)).astype(np.float32)
    terms = [values.mean(0)]
    for degree in range(1, count):
        if degree == 1 or 0.1 < np.abs(gains[:, degree]).max() < NOISE_GAIN:
            amount = np.tensordot(basis[:, degree].astype(np.complex64), values, 1)
            if degree > 1:
                amount *= np.maximum(1 - 2 * noise / (ndimage.uniform_filter1d(power(amount), LOCAL[-1]) + TINY), 0)
            terms.append(gains[:, degree, None, None] * amount)
    return terms
