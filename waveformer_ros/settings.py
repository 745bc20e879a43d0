"""The few things that a user may choose."""

from dataclasses import dataclass
from pathlib import Path

from waveformer_ros.radar.capture import Volume

METHODS = ("default", "paper")


@dataclass(frozen=True)
class Settings:
    method: str = "default"
    volume: Volume | None = None  # overrides the capture's own
    support_height: float | None = None  # z of what the objects stand on, in the fixed frame
    weights: Path | None = None  # in place of the shipped weights of the method
    device: str = "auto"  # "cpu", "cuda", or "auto" for CUDA where there is a device
