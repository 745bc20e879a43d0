"""Correcting the path bias and the row step by where edges focus."""

from dataclasses import replace

import numpy as np

from waveformer_ros.calibration.edges import OFFSETS, Edges
from waveformer_ros.calibration.path import rescaled
from waveformer_ros.calibration.self_calibration import Calibrated
from waveformer_ros.sar.range_gate import LEAKAGE
from waveformer_ros.sar.ranges import phasor, range_cell

FEWEST = 8
"""Profiles, which is about 35 mm of edge,"""
AGREED = 0.007
"""of which most must focus within this many metres of each other: the depth of focus."""
NATURAL = 0.012
"""Metres. A rounded edge, or a plastic's far side, can move a focus by less, so less is left alone."""


def refocused(calibrated: Calibrated, edges: Edges) -> Calibrated:
    """With what the edges show corrected. It has the same aperture if they are in focus or say nothing."""
    aperture, findings = calibrated.aperture, calibrated.findings
    shares = np.cos(edges.normals - findings.across) ** 2  # how much of a step error each edge would show
    along, across, agreeing = _fit(edges.offsets, shares * 0)
    if findings.row_step and not findings.row_step_known:
        *pair, both = _fit(edges.offsets, shares)
        # A step is told from a bias by edges that face both ways.
        facing = np.sort(shares[both])
        two_ways = len(facing) >= FEWEST and facing[-FEWEST // 2] - facing[FEWEST // 2 - 1] > 0.4
        if two_ways and abs(pair[1] - pair[0]) > NATURAL + AGREED and both.sum() >= agreeing.sum() + FEWEST / 2:
            (along, across), agreeing = pair, both
        elif _many(agreeing) and not two_ways and shares[agreeing].mean() > 0.25 and abs(along) > NATURAL:
            return replace(calibrated, findings=replace(findings, range_doubt=along))
    if not _many(agreeing):
        return calibrated
    tolerance = AGREED / 2 if findings.bias_change else NATURAL
    facing_across = np.count_nonzero(shares[agreeing] > 0.5) >= FEWEST / 2
    findings = replace(findings, range_doubt=0.0, step_doubt=findings.step_doubt * (not facing_across))
    if along == across and abs(along) < tolerance:
        return replace(calibrated, findings=findings)

    if along != across:  # an image focuses at a distance that grows as the square of its aperture's scale
        distance = aperture.plane - np.median(edges.heights)
        aperture, findings = rescaled(aperture, findings, float(np.sqrt((distance - along) / (distance - across))))
    return _nearer(Calibrated(aperture, findings), along if abs(along) > min(tolerance, AGREED) else 0.0)


def followed(before: Edges, after: Edges) -> bool:
    """Whether a correction left the edges nearer to their focus. The ripples of a lid can pass for edges, but stay."""
    if len(after.offsets) < FEWEST:
        return True
    return bool(np.median(np.abs(after.offsets)) < max(np.median(np.abs(before.offsets)) / 2, NATURAL))


def by_leakage(calibrated: Calibrated) -> Calibrated:
    """The leakage lies near zero range. If it does not, the path bias is in doubt until edges settle it.

    They can do so only from near the focus, so the ranges are first moved by the leakage's own.
    """
    distance = calibrated.findings.leakage
    if distance is None or abs(distance) <= LEAKAGE + range_cell(calibrated.aperture.k) / 8:
        return calibrated
    calibrated = replace(calibrated, findings=replace(calibrated.findings, range_doubt=distance))
    # A further echo may be a bracket's, in a capture whose leakage has been taken out.
    return _nearer(calibrated, distance) if abs(distance) < 3 * LEAKAGE else calibrated


def in_doubt(calibrated: Calibrated) -> bool:
    """Whether the leakage contradicts the path bias, or the receivers could not measure the row step."""
    return by_leakage(calibrated) is not calibrated or not calibrated.findings.row_step_known


def _nearer(calibrated: Calibrated, distance: float) -> Calibrated:
    aperture, findings = calibrated.aperture, calibrated.findings
    return Calibrated(
        replace(aperture, signals=aperture.signals * phasor(-distance * aperture.k), reach=aperture.reach - distance),
        replace(findings, bias_change=findings.bias_change + 2 * distance),
    )


def _fit(offsets: np.ndarray, shares: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The offsets of edges with shares of 0 and 1, by a Hough transform, and which edges agree with them."""
    trials = OFFSETS[:, None, None] * (1 - shares) + OFFSETS[:, None] * shares
    tolerances = AGREED * (1 + shares)  # the beam is narrower across the receivers' line, so the focus is deeper
    votes = np.exp(-2 * ((trials - offsets) / tolerances) ** 2).sum(-1) - np.abs(OFFSETS[:, None] - OFFSETS)
    best = np.unravel_index(votes.argmax(), votes.shape)
    agreeing = np.abs(misses := offsets - trials[best]) < tolerances
    along, across = OFFSETS[list(best)] + (misses[agreeing].mean() if agreeing.any() else 0)
    return float(along), float(across), agreeing


def _many(agreeing: np.ndarray) -> bool:
    return bool(agreeing.sum() >= max(FEWEST, len(agreeing) / 2))
