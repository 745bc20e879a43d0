"""Whether the echoes bear out the answer. A bad scan must never pass for an empty box or a confident shape."""

import numpy as np
from scipy import ndimage

from waveformer_ros.errors import InadequateScanError
from waveformer_ros.quality.sampling import MIN_COVERAGE, volume_seen
from waveformer_ros.results import Candidate
from waveformer_ros.sar.aperture import Aperture
from waveformer_ros.sar.grating_lobes import CLOSE, GratingLobes
from waveformer_ros.scene.clutter import Cleared
from waveformer_ros.scene.detection import Detections
from waveformer_ros.scene.observation import Observation

MIN_FOCUS = 0.5
"""The share of the echoes' energy that sheets and objects account for."""
SURE = 300
"""An echo with this contrast is something, whatever the network makes of it."""


def _echoes(aperture: Aperture) -> tuple[np.ndarray, np.ndarray]:
    """Ranges, and the power from each that is clear of the noise."""
    ranges = np.arange(0.02, max(aperture.reach - 0.05, 0.1), 0.01)
    profile = aperture.profile(ranges)
    return ranges, np.maximum(profile - 1.5 * np.quantile(profile, 0.1), 0)


def _found_power(aperture: Aperture, detections: Detections) -> float:
    """The mean power at the antennas of what the survey found."""
    depth = aperture.plane - (detections.height() if detections.found.any() else aperture.bounds[:, 2].mean())
    return float(
        detections.total
        * ((detections.x[1] - detections.x[0]) / depth) ** 2
        / np.ptp(aperture.footprint, axis=0).prod()
    )


def focus(cleared: Cleared, detections: Detections) -> float:
    """Wrong poses scatter an echo's energy over the image, but leave it at its range, where it can be counted."""
    aperture = cleared.aperture
    ranges, echoes = _echoes(aperture)
    far, near = aperture.plane - aperture.bounds[:, 2]
    counted = (ranges > near) & (ranges < far + 0.03)
    for sheet in cleared.reflectors:
        counted |= np.abs(ranges - aperture.plane + sheet.level) < 0.06
    left = echoes[counted].sum() * (ranges[1] - ranges[0]) * np.ptp(aperture.k) / (3 * np.pi)
    sheets = sum(np.mean(np.abs(sheet.amplitudes) ** 2) for sheet in cleared.reflectors)
    # The survey sees only gentle waves and one surface a column, which is about a sixth of a round object's echo.
    objects = 6 * _found_power(aperture, detections)
    return float((sheets + min(objects, left)) / (sheets + left)) if left else 1.0


def _is_sidelobe(cleared: Cleared, detections: Detections) -> bool:
    """Whether what was found may be only the skirt of something much louder outside the volume."""
    aperture, height = cleared.aperture, detections.height()
    bottom, top = aperture.bounds[:, 2]
    if not bottom - 0.01 < height < top + 0.01:
        return True
    ranges, echoes = _echoes(aperture)
    z = aperture.plane - ranges
    outside = ((z < bottom - 0.03) | (z > top)) & (ranges > 0.1)
    for sheet in cleared.reflectors:
        outside &= np.abs(z - sheet.level) > 0.09
    skirts = echoes / (50 + 50 * ((z - height) / 0.2) ** 2)
    return bool(skirts[outside].max(initial=0) > _found_power(aperture, detections))


def check_echoes(cleared: Cleared, detections: Detections) -> None:
    if not cleared.reflectors and not cleared.aperture.signals[::97].any():
        raise InadequateScanError("the signals never change: check that the radar was transmitting")
    if detections.found.any() and _is_sidelobe(cleared, detections):
        raise InadequateScanError(
            "what echoes is nearer or further than the volume: give a deeper volume, and check the path bias"
        )
    if (share := focus(cleared, detections)) < MIN_FOCUS:
        raise InadequateScanError(
            f"the scan is out of focus: {share:.0%} of the echoes' energy comes to a focus, and {MIN_FOCUS:.0%} must. "
            "Check that the poses are good to 0.2 mm and on the radar's clock, that the sweep and the path bias are "
            "right, and that nothing moved"
        )


def check_count(ghosts: GratingLobes, count: int) -> None:
    """Between very sparse rows a faint object can vanish, and a ghost can pass for a second one."""
    if ghosts.differences > 1 and count != 1:
        raise InadequateScanError(
            f"the scan is too sparse to be sure of {count} objects: rows over {0.5 / CLOSE:.1f} wavelengths apart "
            "show only a single one. Scan closer rows"
        )


def check_explained(detections: Detections, points: np.ndarray) -> tuple[str, ...]:
    """Before objects are reported: most of what was found must be at their (N, 3) points. The rest gets a note."""
    edges = [np.r_[axis, 2 * axis[-1] - axis[-2]] - (axis[1] - axis[0]) / 2 for axis in (detections.x, detections.y)]
    near = ndimage.binary_dilation(np.histogramdd(points[:, :2], edges)[0] > 0, iterations=6)
    if (
        share := detections.power[detections.found & near].sum() / detections.power[detections.found].sum()
    ) < MIN_FOCUS:
        raise InadequateScanError(
            f"the scan is out of focus, or holds something that is neither box nor object: the shapes account for "
            f"{share:.0%} of the echoes, and must for {MIN_FOCUS:.0%}. Check the poses, or give a tighter volume"
        )
    rest = detections.power * (detections.found & ~ndimage.binary_dilation(near, iterations=6))
    if np.count_nonzero(rest) < 20:
        return ()
    i, j = np.unravel_index(rest.argmax(), rest.shape)
    return (
        f"a faint echo near [{detections.x[i]:.2f}, {detections.y[j]:.2f}] has no shape: something thin may lie there",
    )


def check_empty(aperture: Aperture, detections: Detections) -> None:
    """Before a scan with no object is called empty."""
    if (share := volume_seen(aperture)) < MIN_COVERAGE:
        raise InadequateScanError(
            f"the scan is too small to say that nothing is there: it passes over {share:.0%} of the volume. Scan the "
            "rest, or give a smaller volume"
        )
    if detections.found.any() and detections.contrast > SURE:
        raise InadequateScanError(
            f"something echoes near {detections.extent.mean(0).round(2).tolist()}, but has no shape that can be "
            "trusted: it may be under a centimetre across, out of focus, or outside the volume"
        )
    sheet = max((s.strength for s in (detections.lid, detections.floor) if s), default=np.inf)
    if detections.faintest > (sheet / 2) ** 2:
        raise InadequateScanError(
            "the scan is too noisy to say that nothing is there: an object that echoes half as strongly as the box "
            "would be missed. Scan more slowly, or from nearer"
        )


def verify(observation: Observation, objects: list[list[Candidate]]) -> tuple[str, ...]:
    """Refuse an answer that the echoes do not bear out. Returns notes on one that stands with a caveat."""
    check_count(observation.ghosts, len(objects))
    if not objects:
        check_empty(observation.aperture, observation.detections)
        return ()
    points = np.vstack([candidate.shape.points for candidates in objects for candidate in candidates])
    return check_explained(observation.detections, points)
