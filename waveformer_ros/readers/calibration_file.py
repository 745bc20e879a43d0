"""Reads the path bias and antenna offset that `waveformer calibrate` measures, and applies them to a capture."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from waveformer_ros.capture import Batch, Capture, check_antenna_offsets
from waveformer_ros.errors import InputError

UNCALIBRATED = "no path bias is given, and the scan itself shows it only roughly: `waveformer calibrate` finds it"
"""The note that marks a capture whose path bias is unknown. Giving a path bias removes it."""
_NAMES = {"path_bias", "antenna_offset"}


@dataclass(frozen=True)
class Calibration:
    path_bias: float | None = None  # metres of round trip, in place of the capture's own
    antenna_offset: tuple[float, ...] = (0.0, 0.0, 0.0)  # where the first transmitter really is, in the radar frame

    def __post_init__(self) -> None:
        check_antenna_offsets("antenna_offset", np.array(self.antenna_offset))

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        from waveformer_ros.readers.parameters import read_parameter_file  # YAML is slow to import

        values = {name: value for section in read_parameter_file(path).values() for name, value in section.items()}
        for name in values.keys() - _NAMES:
            if near := difflib.get_close_matches(name, _NAMES, cutoff=0.85):
                raise InputError(f"{path} has the parameter {name}: spell it {near[0]}")
        if not values.keys() & _NAMES:
            raise InputError(f"{path} has neither path_bias nor antenna_offset: write it with `waveformer calibrate`")
        bias, offset = values.get("path_bias", 0.0), values.get("antenna_offset", [0.0] * 3)
        if type(bias) not in (int, float):
            raise InputError(f"{path}: path_bias is {bias!r:.40}: give a number of metres, such as 0.15")
        if not isinstance(offset, list) or len(offset) != 3 or any(type(part) not in (int, float) for part in offset):
            raise InputError(f"{path}: antenna_offset is {offset!r:.60}: give [x, y, z] in metres")
        return cls(float(bias) if "path_bias" in values else None, tuple(map(float, offset)))

    def apply(self, capture: Capture) -> Capture:
        def batches() -> Iterator[Batch]:
            for batch in capture.batches():
                yield replace(batch, tx_positions=batch.tx_positions + batch.radar_axes() @ self.antenna_offset)

        result = replace(capture, batches=batches) if any(self.antenna_offset) else capture
        if self.path_bias is None:
            return result
        notes = tuple(note for note in capture.notes if note != UNCALIBRATED)
        return replace(result, sweep=replace(capture.sweep, path_bias=self.path_bias), notes=notes)
