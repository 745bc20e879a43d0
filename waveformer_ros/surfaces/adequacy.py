"""Whether a scan can say what is there. One that cannot must never pass for an empty box or a confident shape."""

import numpy as np
from scipy import ndimage

from waveformer_ros.errors import InadequateScanError, InputError
from waveformer_ros.imaging.aperture import Aperture
from waveformer_ros.imaging.cells import Cells
from waveformer_ros.imaging.sampling import Ghosts
from waveformer_ros.radar.capture import Sweep
from waveformer_ros.surfaces.clearing import Cleared
from waveformer_ros.surfaces.survey import Survey

BAND = (55e9, 90e9)
MIN_BANDWIDTH = 1.5e9
MIN_ANGLE = 0.35
"""The aperture's shorter side over the depth of the volume's middle."""
MIN_COVERAGE = 0.8
MIN_SIDE = 0.02
MIN_FOCUS = 0.5
"""The share of the echoes' energy that sheets and objects account for."""
SURE = 300
"""An echo with this contrast is something, whatever the network makes of it."""
MAX_ROW_STEP = 4.4
MAX_PLAIN_ROW_STEP = 2.4
"""Wavelengths, with and without receivers across the rows."""


def check_sweep(sweep: Sweep) -> None:
    if not BAND[0] <= sweep.start <= BAND[1]:
        raise InadequateScanError(
            f"the sweep starts at {sweep.start / 1e9:.3g} GHz, and shapes need {BAND[0] / 1e9:.0f} to "
            f"{BAND[1] / 1e9:.0f} GHz: use `waveformer image` for other bands"
        )
    if (bandwidth := sweep.step * sweep.samples) < MIN_BANDWIDTH or sweep.samples < 8:
        raise InadequateScanError(
            f"the sweep has {sweep.samples} samples over {bandwidth / 1e9:.2g} GHz, and heights need at least 8 over "
            f"{MIN_BANDWIDTH / 1e9} GHz: use a steeper or longer chirp"
        )


def coverage(aperture: Aperture) -> float:
    """The share of the area that the path encloses which has an antenna within about two wavelengths."""
    visited = Cells(aperture.xy[::3], aperture.footprint, MAX_ROW_STEP * aperture.wavelength).sum() > 0
    between = [
        np.maximum.accumulate(visited, a) & np.flip(np.maximum.accumulate(np.flip(visited, a), a), a) for a in (0, 1)
    ]
    return float(visited.sum() / ndimage.binary_fill_holes(between[0] | between[1]).sum())


def _shared(aperture: Aperture, margin: float) -> np.ndarray:
    """The sides of the part of the volume that is within `margin` of under the aperture."""
    low, high = aperture.footprint
    return np.minimum(aperture.bounds[1, :2], high + margin) - np.maximum(aperture.bounds[0, :2], low - margin)


def volume_seen(aperture: Aperture) -> float:
    """The share of the volume that the aperture passes over or near."""
    return float(np.prod(_shared(aperture, 0.06) / np.ptp(aperture.bounds[:, :2], axis=0)))


def check_volume_in_view(aperture: Aperture) -> None:
    if (side := np.ptp(aperture.bounds, axis=0).min()) < MIN_SIDE:
        raise InputError(f"the volume has a side of {side:.3f} m in view, and needs {MIN_SIDE} m: give a larger one")
    if _shared(aperture, 0).min() < MIN_SIDE:
        raise InadequateScanError(
            f"the scan, over {aperture.footprint.round(2).tolist()}, does not pass over the volume, at "
            f"{aperture.bounds[:, :2].round(2).tolist()}: give the volume in the frame of the poses"
        )


def check_aperture(aperture: Aperture, ghosts: Ghosts) -> None:
    side = float(np.sqrt(12 * np.linalg.eigvalsh(np.cov(aperture.xy[::7].T))[0]))
    depth = aperture.plane - aperture.bounds[:, 2].mean()
    if side < MIN_ANGLE * depth:
        raise InadequateScanError(
            f"the scan is too small: {side:.3f} m across, and a volume {depth:.2f} m away needs at least "
            f"{MIN_ANGLE * depth:.2f} m each way. Scan a larger area, or from nearer"
        )
    wavelength = 1000 * aperture.wavelength
    for sine, limit in ((ghosts.cancellable, MAX_ROW_STEP), (ghosts.lasting, MAX_PLAIN_ROW_STEP)):
        if sine is not None and (step := 0.5 / np.linalg.norm(sine)) > limit:
            raise InadequateScanError(
                f"the scan is too sparse: its rows or frames are {step * wavelength:.1f} mm apart, and the limit is "
                f"{limit * wavelength:.1f} mm. Scan closer rows, with the receivers across them"
            )
    if (share := coverage(aperture)) < MIN_COVERAGE:
        raise InadequateScanError(
            f"the scan is too sparse: it covers {share:.0%} of its area, and needs {MIN_COVERAGE:.0%}. Scan rows "
            f"at most {2 * wavelength:.1f} mm apart, with none missing"
        )


def _found_power(aperture: Aperture, seen: Survey) -> float:
    """The mean power at the antennas of what the survey found."""
    total = np.sum((seen.power / (aperture.plane - seen.heights) ** 2)[seen.found]) * (seen.x[1] - seen.x[0]) ** 2
    return float(total / np.ptp(aperture.footprint, axis=0).prod())


def focus(cleared: Cleared, seen: Survey) -> float:
    """Wrong poses scatter an echo's energy over the image, but leave it at its range, where it can be counted."""
    aperture, step = cleared.aperture, 0.01
    ranges = np.arange(0.04, aperture.reach - 0.05, step)
    profile = aperture.profile(ranges)
    noise = np.quantile(profile, 0.1)
    far, near = aperture.plane - aperture.bounds[:, 2]
    counted = (ranges > near) & (ranges < far + 0.03)
    for sheet in cleared.sheets:
        counted |= np.abs(ranges - aperture.plane + sheet.level) < 0.06
    left = np.maximum(profile - 1.5 * noise, 0)[counted].sum() * step * np.ptp(aperture.k) / (3 * np.pi)
    sheets = sum(np.mean(np.abs(sheet.amplitudes) ** 2) for sheet in cleared.sheets)
    # The survey sees only gentle waves and one surface a column, which is about a sixth of a round object's echo.
    objects = 6 * _found_power(aperture, seen)
    return float((sheets + min(objects, left)) / (sheets + left)) if left else 1.0


def check_echoes(cleared: Cleared, seen: Survey) -> None:
    if not cleared.sheets and not cleared.aperture.signals[::97].any():
        raise InadequateScanError("the signals never change: check that the radar was transmitting")
    if seen.found.any():
        # The sidelobes of something outside the volume have no echo of their own at their range.
        aperture, height = cleared.aperture, seen.height()
        ranges = aperture.plane - np.arange(seen.height(0.1) - 0.05, seen.height(0.9) + 0.015, 0.01)
        outside = not aperture.bounds[0, 2] - 0.01 < height < aperture.bounds[1, 2] + 0.01
        if outside or aperture.profile(ranges).max() < 0.1 * _found_power(aperture, seen):
            raise InadequateScanError(
                "what echoes is nearer or further than the volume: give a deeper volume, and check the path bias"
            )
    if (share := focus(cleared, seen)) < MIN_FOCUS:
        raise InadequateScanError(
            f"the scan is out of focus: {share:.0%} of the echoes' energy comes to a focus, and {MIN_FOCUS:.0%} must. "
            "Check that the poses are good to 0.2 mm and on the radar's clock, that the sweep and the path bias are "
            "right, and that nothing moved"
        )


def check_explained(seen: Survey, points: np.ndarray) -> None:
    """Before objects are reported: most of what was found must be at their (N, 3) points."""
    edges = [np.r_[axis, 2 * axis[-1] - axis[-2]] - (axis[1] - axis[0]) / 2 for axis in (seen.x, seen.y)]
    near = ndimage.binary_dilation(np.histogramdd(points[:, :2], edges)[0] > 0, iterations=6)
    if (share := seen.power[seen.found & near].sum() / seen.power[seen.found].sum()) < MIN_FOCUS:
        raise InadequateScanError(
            f"the scan is out of focus, or holds something that is neither box nor object: the shapes account for "
            f"{share:.0%} of the echoes, and must for {MIN_FOCUS:.0%}. Check the poses, or give a tighter volume"
        )


def check_empty(aperture: Aperture, seen: Survey) -> None:
    """Before a scan with no object is called empty."""
    if (share := volume_seen(aperture)) < MIN_COVERAGE:
        raise InadequateScanError(
            f"the scan is too small to say that nothing is there: it passes over {share:.0%} of the volume. Scan the "
            "rest, or give a smaller volume"
        )
    if seen.found.any() and seen.contrast > SURE:
        raise InadequateScanError(
            f"something echoes near {seen.extent.mean(0).round(2).tolist()}, but has no shape that can be trusted: it "
            "may be under a centimetre across, out of focus, or outside the volume"
        )
    sheet = max((s.strength for s in (seen.lid, seen.floor) if s), default=np.inf)
    if seen.faintest > (sheet / 2) ** 2:
        raise InadequateScanError(
            "the scan is too noisy to say that nothing is there: an object that echoes half as strongly as the box "
            "would be missed. Scan more slowly, or from nearer"
        )
