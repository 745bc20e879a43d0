"""From a scan to the echoes of its objects alone."""

from dataclasses import dataclass, replace

from waveformer_ros.imaging.aperture import Aperture, aperture_of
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
        aperture = undelayed(raw, delay)
        sheets = remove_sheets(aperture, slants)
    return Cleared(aperture, sheets, delay)
