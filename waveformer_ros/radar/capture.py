"""What every reader, the simulator and the live radar deliver. Units are metres, hertz and seconds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

SPEED_OF_LIGHT = 299_792_458.0

Volume = tuple[float, float, float, float, float, float]
"""x0 x1 y0 y1 z0 z1, in the fixed frame: the frame of the poses."""


@dataclass(frozen=True)
class Sweep:
    """A scatterer at round-trip path d adds a * exp(2j pi f[n] (d + path_bias) / c) to sample n."""

    start: float
    step: float
    samples: int
    path_bias: float = 0.0

    @property
    def frequencies(self) -> np.ndarray:
        return self.start + self.step * np.arange(self.samples)

    @property
    def wavelength(self) -> float:
        """At the middle of the band."""
        return SPEED_OF_LIGHT / (self.start + self.step * (self.samples - 1) / 2)


@dataclass(frozen=True)
class Batch:
    """Consecutive frames. A frame is one chirp of one transmitter, heard by every receiver."""

    signals: np.ndarray  # (N, RX, samples) complex64
    tx_positions: np.ndarray  # (N, 3) float64, fixed frame
    rx_offsets: np.ndarray  # (RX, 3) or (N, RX, 3): RX minus TX, fixed frame
    stamps: np.ndarray | None = None  # (N,) float64 seconds, where the source has them
    boresight: np.ndarray | None = None  # (3,) mean unit direction of view, where the source has it


@dataclass(frozen=True)
class Capture:
    """A scan that is read batch by batch, so that it need not fit in memory."""

    sweep: Sweep
    frames: int
    batches: Callable[[], Iterator[Batch]]  # each call reads the scan from its start
    volume: Volume | None = None
    notes: tuple[str, ...] = ()  # a line for each thing that the reader left out

    @classmethod
    def of(cls, sweep: Sweep, batch: Batch, volume: Volume | None = None) -> "Capture":
        """A capture that is already in memory."""
        return cls(sweep, len(batch.signals), lambda: iter([batch]), volume)
