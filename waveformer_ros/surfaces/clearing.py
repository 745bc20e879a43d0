"""From a scan to the echoes of its objects alone."""

from dataclasses import dataclass, replace

import numpy as np

from waveformer_ros.imaging.aperture import Aperture, aperture_of
from waveformer_ros.imaging.heights import power
from waveformer_ros.imaging.migration import migrate
from waveformer_ros.imaging.scan import Scan
from waveformer_ros.imaging.self_calibration import align_receivers, find_delay, remove_leakage, undelayed
from waveformer_ros.surfaces.sheets import Sheet, remove_sheets


@dataclass(frozen=True)
class Cleared:
    aperture: Aperture  # calibrated, with no leakage and no sheets
    sheets: list[Sheet]  # from the top down
    delay: float


def clear(scan: Scan) -> Cleared:
    raw = aperture_of(scan)
    remove_leakage(raw)
    slants = align_receivers(raw)
    aperture = replace(raw, signals=raw.signals.copy())
    sheets = remove_sheets(aperture, slants)
    if delay := find_delay(aperture):
        corrected = undelayed(raw, delay)
        its_sheets = remove_sheets(corrected, slants)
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
