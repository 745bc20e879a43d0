"""From a scan to the echoes of its objects alone."""

from dataclasses import dataclass, replace

import numpy as np

from waveformer_ros.calibration.self_calibration import Calibrated, find_delay, undelayed
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.heights import power
from waveformer_ros.sar.omega_k import migrate
from waveformer_ros.scene.reflectors import PlanarReflector, remove_reflectors


@dataclass(frozen=True)
class Cleared:
    aperture: Aperture  # calibrated, with no leakage and no sheets
    reflectors: list[PlanarReflector]  # from the top down
    delay: float


def remove_clutter(calibrated: Calibrated) -> Cleared:
    raw, slants = calibrated.aperture, calibrated.slants
    aperture = replace(raw, signals=raw.signals.copy())
    sheets = remove_reflectors(aperture, slants)
    if delay := find_delay(aperture):
        corrected = undelayed(raw, delay)
        its_sheets = remove_reflectors(corrected, slants)
        # Between sparse rows, a slanting edge looks like a delay too.
        if _sharpness(corrected) > 1.05 * _sharpness(aperture):
            return Cleared(corrected, its_sheets, delay)
    return Cleared(aperture, sheets, 0.0)


def _sharpness(aperture: Aperture) -> float:
    """Right poses gather a coarse image's energy in fewer voxels, and leave less of the sheets."""
    spectrum = migrate(aperture, 0.8 * aperture.wavelength, aperture.footprint + np.array([[-0.01], [0.01]]))
    low, high = aperture.bounds[:, 2]
    image = spectrum.focus(np.arange(low, high, 0.02), spectrum.window(*aperture.footprint))
    energy = power(image).double()
    return float(energy.square().sum() / energy.sum() ** 2 / float(np.linalg.norm(aperture.signals)))
