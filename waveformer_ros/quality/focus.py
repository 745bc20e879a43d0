"""Focus checks: whether the calibration holds, and whether the image accounts for the echoes."""

import numpy as np

from waveformer_ros.calibration.findings import Findings
from waveformer_ros.quality.checks import check
from waveformer_ros.results import Check
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.ranges import range_cell
from waveformer_ros.scene.clutter import Cleared
from waveformer_ros.scene.detection import Detections
from waveformer_ros.scene.ghosts import ambiguity
from waveformer_ros.scene.observation import Observation

DETECTED = 1 / 6
"""The detector sees only gentle waves and one surface a column, which is about this share of a round object's echo."""
SKIRT = 0.02
"""An echo's range sidelobes have at most this share of its power, and fall by half within four range cells."""


def check_focus(observation: Observation) -> tuple[Check, ...]:
    cleared, detections = observation.cleared, observation.detections
    checks = _check_calibration(cleared.findings)
    if detections.found.any():
        checks += (check("outside_sidelobes", _outside_sidelobes(cleared, detections)),)
    checks += (check("focused_share", _focused_share(observation)),)
    if detections.found.any() and (sine := observation.ghosts.lasting) is not None:
        ratio = ambiguity(detections.power, detections.heights, detections.x, detections.y, observation.aperture, sine)
        checks += (check("grating_lobe_ratio", ratio),)
    return checks


def _check_calibration(findings: Findings) -> tuple[Check, ...]:
    stated = 1000 * findings.row_step
    return (
        check("height_error_mm", 1000 * findings.heights),
        check("range_doubt_m", abs(findings.range_doubt), twice=2 * abs(findings.range_doubt)),
        check("step_doubt", findings.step_doubt),
        check("row_drift_m", findings.row_drift, stated=stated, true=stated * findings.row_scale),
    )


def _echoes(aperture: Aperture) -> tuple[np.ndarray, np.ndarray]:
    """Ranges, and the power from each that is clear of the noise."""
    ranges = np.arange(0.02, max(aperture.reach - 0.05, 0.1), 0.01)
    profile = aperture.profile(ranges)
    return ranges, np.maximum(profile - 1.5 * np.quantile(profile, 0.1), 0)


def _found_power(aperture: Aperture, detections: Detections) -> float:
    """The mean power at the antennas of what the detector found."""
    depth = aperture.plane - (detections.height() if detections.found.any() else aperture.bounds[:, 2].mean())
    return float(
        detections.total
        * ((detections.x[1] - detections.x[0]) / depth) ** 2
        / np.ptp(aperture.footprint, axis=0).prod()
    )


def _focused_share(observation: Observation) -> float:
    """Wrong poses scatter an echo's energy over the image, but leave it at its range, where it can be counted."""
    cleared, detections = observation.cleared, observation.detections
    aperture, cell = cleared.aperture, range_cell(cleared.aperture.k)
    ranges, echoes = _echoes(aperture)
    far, near = aperture.plane - aperture.bounds[:, 2]
    counted = (ranges > near) & (ranges < far + 0.6 * cell)
    for reflector in cleared.reflectors:
        counted |= np.abs(ranges - aperture.plane + reflector.level) < 1.2 * cell
    left = echoes[counted].sum() * (ranges[1] - ranges[0]) / (1.5 * cell)  # a Hann window is 1.5 cells wide
    reflectors = sum(np.mean(np.abs(reflector.amplitudes) ** 2) for reflector in cleared.reflectors)
    objects = _found_power(aperture, detections) / DETECTED + observation.flutes
    return float((reflectors + min(objects, left)) / (reflectors + left)) if left else 1.0


def _outside_sidelobes(cleared: Cleared, detections: Detections) -> float:
    """The skirt of the loudest echo outside the volume, over what was found."""
    aperture, height, cell = cleared.aperture, detections.height(), range_cell(cleared.aperture.k)
    bottom, top = aperture.bounds[:, 2]
    if not bottom - cell / 5 < height < top + cell / 5:
        return np.inf
    ranges, echoes = _echoes(aperture)
    z = aperture.plane - ranges
    outside = ((z < bottom - 0.6 * cell) | (z > top)) & (ranges > 2 * cell)
    for reflector in cleared.reflectors:
        outside &= np.abs(z - reflector.level) > 1.8 * cell
    skirts = SKIRT * echoes / (1 + ((z - height) / (4 * cell)) ** 2)
    return float(skirts[outside].max(initial=0) / (_found_power(aperture, detections) + 1e-30))
