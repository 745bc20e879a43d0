"""How a rail scan's frames fold into rows, judged by the correlation between neighbouring rows.

Rows lie about a wavelength apart, so they see nearly the same echoes, apart from a common phase. The right row length
and direction are those under which neighbouring rows correlate best.
"""

from collections.abc import Sequence

import numpy as np

from waveformer_ros.errors import InputError
from waveformer_ros.readers.recording import Recording

MIN_ROW = 8  # frames
MAX_SEARCH = 500_000  # frames in which a row length is looked for

_CELLS = 8  # range cells that are compared: those whose echoes vary most along the scan
_PAIRS = 12  # of neighbouring rows, spread over the scan
_SEARCH_PAIRS = 200  # for each row length that is tried
_SLIDE = 1 / 16  # of its length, by which a row may be shifted, as a rail and a radar seldom start together
_LEAD = 0.02  # in correlation, by which alternating rows must fit better than rows that run the same way
_MATCH = 0.3  # the least correlation of rows that are truly neighbours
_CLEAR = 0.8  # a row length is clear if its mismatch is at most this share of any other length's

Pairs = list[tuple[np.ndarray, np.ndarray]]


class RangeProfiles:
    """The complex echoes in a few range cells, for the first chirp of any TI frame."""

    def __init__(self, recording: Recording) -> None:
        self._recording, chirps = recording, recording.cfg.chirps
        self._firsts = recording.intact[recording.intact % chirps.per_frame == 0]
        picks = recording.intact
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
    echoes = [(profiles.of(one), profiles.of(other)) for one, other in _spread(pairs, _PAIRS)]
    return _correlation(_mirrored(echoes), _SLIDE) > _correlation(echoes, _SLIDE) + _LEAD


def find_row_length(profiles: RangeProfiles, recording: Recording) -> int:
    """In TI frames, for a recording that holds whole rows one after another."""
    frames, fix = recording.frames, "give the number of frames in a row with --row-length"
    if frames > MAX_SEARCH:
        raise InputError(f"{recording.path} has {frames:,} frames, and rows are found in up to {MAX_SEARCH:,}: {fix}")
    echoes = profiles.of(range(frames * recording.cfg.chirps.per_frame))
    fits = {length: _fit(echoes, length) for length in range(MIN_ROW, frames // 2 + 1) if not frames % length}
    best = max(fits, key=fits.__getitem__, default=0)
    rival = max((fit for length, fit in fits.items() if length % best), default=0)
    if not best or fits[best] < _MATCH or not _clearly_better(fits[best], rival):
        raise InputError(f"the {frames:,} frames of {recording.path} do not clearly fold into equal rows: {fix}")
    return best


def _fit(echoes: np.ndarray, length: int) -> float:
    """The correlation of neighbouring rows of this length, or 0 where frames half a row apart are as much alike.

    That is so within one true row, and for the smooth echo of a flat cover.
    """
    starts = _spread(range(0, len(echoes) - length, length), _SEARCH_PAIRS)

    def pairs(lag: int) -> Pairs:
        return [(echoes[at : at + length], echoes[at + lag : at + lag + length]) for at in starts]

    fit = max(_correlation(pairs(length)), _correlation(_mirrored(pairs(length)), _SLIDE))
    return fit if _clearly_better(fit, _correlation(pairs(length // 2))) else 0.0


def _clearly_better(fit: float, other: float) -> bool:
    return 1 - fit < _CLEAR * (1 - other)


def _spread(items: Sequence, count: int) -> list:
    return [items[at] for at in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def _mirrored(pairs: Pairs) -> Pairs:
    return [(one, other[::-1]) for one, other in pairs]


def _correlation(pairs: Pairs, slide: float = 0.0) -> float:
    """From 0 to 1. Each pair may differ by a phase, and by a shift of up to the share `slide` of its length."""
    total, energy = 0.0, 1e-30
    for one, other in pairs:
        if most := int(slide * len(one)):
            spectra = np.fft.fft([one, other], len(one) + most, axis=1)
            total += np.abs(np.fft.ifft((spectra[1] * spectra[0].conj()).sum(axis=1)))[np.arange(-most, most + 1)].max()
        else:
            total += abs(np.vdot(one, other))
        energy += float(np.linalg.norm(one) * np.linalg.norm(other))
    return float(total / energy)
