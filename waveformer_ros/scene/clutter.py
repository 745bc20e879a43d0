"""Clutter removal: from a calibrated scan to the echoes of its objects alone."""

from dataclasses import dataclass, replace

from waveformer_ros.calibration.findings import Findings
from waveformer_ros.calibration.self_calibration import Calibrated
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.scene.reflectors import PlanarReflector, remove_reflectors


@dataclass(frozen=True)
class Cleared:
    aperture: Aperture  # calibrated, with no leakage and no planar reflectors
    reflectors: list[PlanarReflector]  # from the top down
    findings: Findings


def remove_clutter(calibrated: Calibrated) -> Cleared:
    aperture = replace(calibrated.aperture, signals=calibrated.aperture.signals.copy())
    return Cleared(aperture, remove_reflectors(aperture), calibrated.findings)
