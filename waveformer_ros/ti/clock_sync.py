"""Synchronises the radar's clock with the host's, for a stream that carries no time stamps.

The radar's crystal spaces the chirps evenly, and a packet can arrive late but never early. The offset between the
clocks is therefore a line fitted under the packets' delays, which bursts of late packets do not disturb.
"""

import numpy as np

from waveformer_ros.errors import InputError

SETTLING = 0.5  # seconds before the first stamp
_BIN = 0.1  # seconds of stream, of which only the promptest packet is kept
_MEMORY = 30.0  # seconds of stream that the line is fitted to
_MAX_DRIFT = 2e-3  # far more than two crystals differ: it admits a frame period that was rounded
_MAX_SLEW = 3e-3  # the share by which the stamps' spacing may change, to follow a better line
_MAX_LAG = 0.1  # seconds


class ClockSync:
    """Radar times are seconds from the stream's first chirp, by its settings."""

    def __init__(self) -> None:
        self._promptest: dict[int, tuple[float, float]] = {}  # by bin: (arrival minus radar time, radar time)
        self._last: tuple[float, float] | None = None  # the same pair, of the last stamp given

    @property
    def settled(self) -> bool:
        """Whether packets have arrived for long enough to fit. A backlog that comes all at once does not count."""
        arrivals = [offset + time for offset, time in self._promptest.values()]
        return self._last is not None or (bool(arrivals) and arrivals[-1] - arrivals[0] >= SETTLING)

    def observe(self, radar_times: np.ndarray, arrivals: np.ndarray) -> None:
        for time, arrival in zip(radar_times.tolist(), arrivals.tolist(), strict=True):
            pair, key = (arrival - time, time), int(time / _BIN)
            self._promptest[key] = min(pair, self._promptest.get(key, pair))
        oldest = max(self._promptest, default=0) - _MEMORY / _BIN
        self._promptest = {key: pair for key, pair in self._promptest.items() if key >= oldest}

    def check_rate(self) -> None:
        lag, span = self._trend()
        if self._last is not None and abs(lag) > max(_MAX_LAG, _MAX_DRIFT * span):
            raise InputError(
                f"{span:.2f} s of chirps took {span + lag:.2f} s to arrive, so their stamps would be wrong: "
                "check the frame period, loops, samples and receivers against the radar's own settings"
            )

    def stamps(self, radar_times: np.ndarray) -> np.ndarray:
        """Host times for rising radar times, which follow those of the last call."""
        if self._last is None:  # what came before the promptest packet may be a backlog, which is no drift
            _, first = min(self._promptest.values())
            self._promptest = {key: pair for key, pair in self._promptest.items() if pair[1] >= first}
        lag, span = self._trend()
        drift = np.clip(lag / span, -_MAX_DRIFT, _MAX_DRIFT)
        offsets, times = np.array(list(self._promptest.values())).T
        line = (offsets - drift * (times - times[0])).min() + drift * (radar_times - times[0])
        if self._last is not None:
            offset, time = self._last
            slack = _MAX_SLEW * (radar_times - time)
            line = np.clip(line, offset - slack, offset + slack)
        self._last = line[-1], radar_times[-1]
        return radar_times + line

    def _trend(self) -> tuple[float, float]:
        """How much later the promptest packet of the last third was than that of the first, and how far apart."""
        pairs = list(self._promptest.values())
        if len(pairs) < 6 or pairs[-1][1] - pairs[0][1] < 3:
            return 0.0, 1.0
        early, late = min(pairs[: len(pairs) // 3]), min(pairs[-(len(pairs) // 3) :])
        return late[0] - early[0], late[1] - early[1]
