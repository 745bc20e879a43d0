"""How a rail scan's frames fold into rows, judged by the correlation between neighbouring rows.

Rows lie about a wavelength apart, so they see nearly the same echoes, apart from a common phase. The right row length
and direction are those under which neighbouring rows correlate best.
"""

from itertools import pairwise

import numpy as np

from waveformer_ros.errors import InputError
from waveformer_ros.readers.recording import Recording

MIN_ROW = 8  # frames
MAX_SEARCH = 500_000  # frames in which a row length is looked for

_CELLS = 8  # range cells that are compared: those whose echoes vary most along the scan
_PAIRS = 12  # of neighbouring rows, spread over the scan
_SLIDE = 1 / 16  # of its length, by which a row may be shifted, as a rail and a radar seldom start together
_LEAD = 0.02  # in correlation, by which alternating rows must fit better than rows that run the same way
_MATCH = 0.3  # the least correlation of rows that are truly neighbours
_CLEAR = 0.8  # a row length is clear if its mismatch is at most this share of any other length's


class RangeProfiles:
    """The complex echoes in a few range cells, for the first chirp of any TI frame."""

    def __init__(self, recording: Recording) -> None:
        self._recording, chirps = recording, recording.cfg.chirps
        self._firsts = recording.intact[recording.intact % chirps.per_frame == 0]
        picks = np.unique(self._firsts if len(self._firsts) else recording.intact[:1])
        picks = np.sort(np.random.default_rng(0).choice(picks, min(len(picks), 512), replace=False))
        window = np.hanning(chirps.samples + 2)[1:-1]
        cells = np.argsort(np.fft.fft(recording.read(picks) * window).var(axis=0).sum(axis=0))[-_CELLS:]
        turns = np.outer(np.arange(chirps.samples), cells) / chirps.samples
        self._transform = (window[:, None] * np.exp(-2j * np.pi * turns)).astype(np.complex64)

    def of(self, chirps: range) -> np.ndarray:
        """(frames, receivers x cells), less the mean, which holds the leakage. Lost frames are zero."""
        per_frame = self._recording.cfg.chirps.per_frame
        numbers = self._firsts[slice(*self._firsts.searchsorted([chirps.start, chirps.stop]))]
        width = len(self._recording.cfg.chirps.receivers) * self._transform.shape[1]
        profiles = np.zeros((-(-len(chirps) // per_frame), width), np.complex64)
        if len(numbers):
            found = np.concatenate([signals @ self._transform for _, signals in self._recording.pieces(numbers)])
            profiles[(numbers - chirps.start) // per_frame] = (found - found.mean(axis=0)).reshape(-1, width)
        return profiles


def rows_alternate(profiles: RangeProfiles, rows: dict[int, range]) -> bool:
    """Whether every second row runs backwards."""
    pairs = [(rows[row], rows[row + 1]) for row in rows if len(rows[row]) == len(rows.get(row + 1, ())) > 0]
    same, mirrored = _correlations([(profiles.of(one), profiles.of(other)) for one, other in _spread(pairs)])
    return mirrored > same + _LEAD


def find_row_length(profiles: RangeProfiles, recording: Recording) -> int:
    """In TI frames, for a recording that holds whole rows one after another."""
    frames, fix = recording.frames, "give the number of frames in a row with --row-length"
    if frames > MAX_SEARCH:
        raise InputError(f"{recording.path} has {frames:,} frames, and rows are found in up to {MAX_SEARCH:,}: {fix}")
    echoes = profiles.of(range(frames * recording.cfg.chirps.per_frame))
    shortest = max(MIN_ROW, 2 * _correlation_length(echoes))
    fits = {}
    for length in (length for length in range(shortest, frames // 2 + 1) if not frames % length):
        rows = echoes.reshape(-1, length, echoes.shape[1])
        fits[length] = max(_correlations(_spread(list(pairwise(rows)), 16 * _PAIRS)))
    best = max(fits, key=fits.__getitem__, default=0)
    rival = max((fit for length, fit in fits.items() if length % best), default=0)
    if not best or fits[best] < _MATCH or 1 - fits[best] > _CLEAR * (1 - rival):
        raise InputError(f"the {frames:,} frames of {recording.path} do not clearly fold into equal rows: {fix}")
    return best


def _spread(pairs: list, count: int = _PAIRS) -> list:
    return [pairs[at] for at in np.linspace(0, len(pairs) - 1, min(count, len(pairs))).astype(int)]


def _correlation_length(echoes: np.ndarray) -> int:
    """The lag at which frames stop resembling each other just because they are close together along a row."""
    spectrum = (np.abs(np.fft.fft(echoes[: 1 << 16], axis=0)) ** 2).sum(axis=1)
    likeness = np.abs(np.fft.ifft(spectrum))
    return int(np.argmax(np.append(likeness[1:-1] < likeness[2:], True) | (likeness[1:] < likeness[0] / 2))) + 1


def _correlations(pairs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """Of pairs of rows, from 0 to 1: as they are, and with the second of each pair reversed."""
    sums, energy = np.zeros(2), 1e-30
    for one, other in pairs:
        slide = int(_SLIDE * len(one))
        spectra = np.fft.fft([one, other, other[::-1]], len(one) + slide, axis=1)
        by_shift = np.abs(np.fft.ifft((spectra[1:] * spectra[0].conj()).sum(axis=2)))
        sums += by_shift[:, np.arange(-slide, slide + 1)].max(axis=1)
        energy += float(np.linalg.norm(one) * np.linalg.norm(other))
    return float(sums[0] / energy), float(sums[1] / energy)
