"""Whether a scan's sweep and path could show what is there."""

import numpy as np
from scipy import ndimage

from waveformer_ros.capture import Sweep
from waveformer_ros.errors import InadequateScanError, InputError
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.cells import Cells
from waveformer_ros.sar.grating_lobes import GratingLobes

BAND = (55e9, 90e9)
MIN_BANDWIDTH = 1.5e9
MIN_ANGLE = 0.35
"""The aperture's shorter side over the depth of the volume's middle."""
MIN_COVERAGE = 0.8
MIN_SIDE = 0.02
MAX_SIDELOBE_ENERGY = 0.5
MAX_LASTING_SIDELOBE_ENERGY = 0.06
MAX_ROW_STEP = 4.3
MAX_PLAIN_ROW_STEP = 2.4
"""Wavelengths, with and without three or more receivers across the rows."""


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
    visited = Cells(aperture.xy[::3], aperture.footprint, 4.4 * aperture.wavelength).sum() > 0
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
    if (side := np.ptp(aperture.footprint, axis=0).min()) < MIN_SIDE:
        raise InadequateScanError(f"the scan is too small: it is only {side:.3f} m across. Scan the whole raster")
    if (side := np.ptp(aperture.bounds, axis=0).min()) < MIN_SIDE:
        raise InputError(f"the volume has a side of {side:.3f} m in view, and needs {MIN_SIDE} m: give a larger one")
    if _shared(aperture, 0).min() < MIN_SIDE:
        raise InadequateScanError(
            f"the scan, over {aperture.footprint.round(2).tolist()}, does not pass over the volume, at "
            f"{aperture.bounds[:, :2].round(2).tolist()}: give the volume in the frame of the poses"
        )


def check_aperture(aperture: Aperture, ghosts: GratingLobes) -> None:
    side = float(np.sqrt(12 * np.linalg.eigvalsh(np.cov(aperture.xy[::7].T))[0]))
    depth = aperture.plane - aperture.bounds[:, 2].mean()
    if side < MIN_ANGLE * depth:
        raise InadequateScanError(
            f"the scan is too small: {side:.3f} m across, and a volume {depth:.2f} m away needs at least "
            f"{MIN_ANGLE * depth:.2f} m each way. Scan a larger area, or from nearer"
        )
    wavelength = 1000 * aperture.wavelength
    widest = MAX_ROW_STEP if aperture.signals.shape[1] >= 3 else MAX_PLAIN_ROW_STEP
    for sine, limit in ((ghosts.cancellable, widest), (ghosts.lasting, MAX_PLAIN_ROW_STEP)):
        if sine is not None and (step := 0.5 / np.linalg.norm(sine)) > limit:
            raise InadequateScanError(
                f"the scan is too sparse: its rows or frames are {step * wavelength:.1f} mm apart, and the limit is "
                f"{limit * wavelength:.1f} mm. Scan closer rows, with the receivers across them"
            )
    for sidelobe_energy, limit in (
        (ghosts.cancellable_sidelobe_energy, MAX_SIDELOBE_ENERGY),
        (ghosts.lasting_sidelobe_energy, MAX_LASTING_SIDELOBE_ENERGY),
    ):
        if sidelobe_energy > limit:
            raise InadequateScanError(
                f"the scan is too sparse in places: its uneven rows scatter {sidelobe_energy:.0%} of an echo's energy, "
                f"and the limit is {limit:.0%}. Scan straighter or closer rows, with the receivers across them"
            )
    if (share := coverage(aperture)) < MIN_COVERAGE:
        raise InadequateScanError(
            f"the scan is too sparse: it covers {share:.0%} of its area, and needs {MIN_COVERAGE:.0%}. Scan rows "
            f"at most {2 * wavelength:.1f} mm apart, with none missing"
        )
