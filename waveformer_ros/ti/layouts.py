"""How TI's devices order a chirp's int16 samples on their way through a DCA1000 (TI SWRA581B)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from waveformer_ros.errors import InputError

ORDERS = ("4-lane", "2-lane-interleaved", "2-lane")
LAYOUTS = tuple(f"{order}-{first}" for order in ORDERS for first in ("iq", "qi"))


@dataclass(frozen=True)
class Layout:
    """One of LAYOUTS. `qi` has Q first, which TI calls sample swap.

    4-lane              (sample, I/Q, lane), unused lanes holding zeros: xWR12xx and 14xx
    2-lane-interleaved  (sample, receiver / 2, I/Q, 2): the same with two lanes enabled
    2-lane              (receiver, sample / 2, I/Q, 2): xWR16xx, 18xx and 68xx. With an odd number of samples, the
                        pairs run on from one receiver to the next
    """

    name: str
    receivers: int
    samples: int

    def __post_init__(self) -> None:
        if self.name not in LAYOUTS:
            raise InputError(f"the layout {self.name!r} is unknown: choose from {', '.join(LAYOUTS)}")
        if self.order == "2-lane" and self.receivers * self.samples % 2:
            raise InputError(
                f"the layout {self.name} sends samples in pairs, and a chirp has {self.receivers} x {self.samples}: "
                "use an even number of samples or receivers"
            )
        if self.order == "2-lane-interleaved" and self.receivers % 2:
            raise InputError(f"the layout {self.name} needs two or four receivers, not {self.receivers}")

    @property
    def order(self) -> str:
        return self.name[:-3]

    @property
    def lanes(self) -> int:
        return int(self.name[0])

    @property
    def chirp_bytes(self) -> int:
        return 4 * self.samples * (4 if self.lanes == 4 else self.receivers)

    def decode(self, data: bytes | bytearray | np.ndarray) -> np.ndarray:
        """Whole chirps, as (N, RX, samples) complex64."""
        words = self._by_receiver(np.frombuffer(data, "<i2"))
        signals = np.empty((len(words), self.receivers, self.samples), np.complex64)
        parts = signals.view(np.float32).reshape(words.shape)
        # Apart, so that NumPy's inner loop runs along the samples.
        parts[..., 0], parts[..., 1] = words[..., 0], words[..., 1]
        return signals

    def encode(self, signals: np.ndarray) -> bytes:
        """The reverse, rounding and clipping as an ADC does."""
        stream = np.zeros(len(signals) * self.chirp_bytes // 2, "<i2")
        words = self._by_receiver(stream)
        parts = np.ascontiguousarray(signals, np.complex64).view(np.float32)
        words[...] = np.clip(np.rint(parts), -32768, 32767).reshape(words.shape)
        return stream.tobytes()

    def read(self, path: Path, chirps: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The numbers and signals of a file's given chirps, in rising order and at most `size` at a time."""
        with path.open("rb") as file:
            for run in np.split(chirps, np.flatnonzero(np.diff(chirps) != 1) + 1):
                for at in range(0, len(run), size):
                    part = run[at : at + size]
                    file.seek(int(part[0]) * self.chirp_bytes)
                    if len(data := file.read(len(part) * self.chirp_bytes)) < len(part) * self.chirp_bytes:
                        raise InputError(f"{path} shrank while it was read: wait until it is written")
                    yield part, self.decode(data)

    def _by_receiver(self, words: np.ndarray) -> np.ndarray:
        """A view whose elements run through chirps, receivers, samples and I/Q, in that order."""
        if self.order == "4-lane":
            view = words.reshape(-1, self.samples, 2, 4)[..., : self.receivers].transpose(0, 3, 1, 2)
        elif self.order == "2-lane-interleaved":
            view = words.reshape(-1, self.samples, self.receivers // 2, 2, 2).transpose(0, 2, 4, 1, 3)
        else:
            view = words.reshape(-1, self.receivers * self.samples // 2, 2, 2).swapaxes(2, 3)
        return view[..., ::-1] if self.name.endswith("qi") else view


def adc_gain(signals: np.ndarray) -> float:
    """The factor that brings these signals' peak to 2000 counts, which leaves 24 dB for stronger ones."""
    return 2000 / (float(np.abs(signals).max()) or 2000)
