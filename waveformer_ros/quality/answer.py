"""Whether the echoes bear out the answer. A bad scan must never pass for an empty box or a confident shape."""

import numpy as np
from scipy import ndimage

from waveformer_ros.quality.checks import check
from waveformer_ros.quality.sampling import coverage
from waveformer_ros.results import Candidate, Check, Health, Shape
from waveformer_ros.scene.detection import Detections
from waveformer_ros.scene.extent import volume_seen
from waveformer_ros.scene.observation import Observation

NEAR = 6
"""Columns, which is 18 mm. An echo this near to a shape is that shape's."""
SPECK = 20
"""Columns of echo, under which none is worth a note."""


def verify(observation: Observation, objects: list[list[Candidate]]) -> Health:
    """Refuse an answer that the echoes do not bear out, and give the health of one that stands."""
    detections, notes = observation.detections, []
    # Between very sparse rows a faint object can vanish, and a ghost can pass for a second one.
    uncounted = abs(len(objects) - 1) if observation.ghosts.differences > 1 else 0
    checks = [check("uncounted_objects", uncounted, count=len(objects))]
    if objects:
        near = _near(detections, np.vstack([each.shape.points for candidates in objects for each in candidates]))
        power = detections.power * detections.found
        checks.append(check("edge_clearance", min(_clearance(observation, each[0].shape) for each in objects)))
        if observation.stated is not None:
            z, (bottom, top) = np.hstack([each[0].shape.points[:, 2] for each in objects]), observation.stated[:, 2]
            checks.append(check("depth_in_volume", min(z.max() - bottom, top - z.min()), top=z.max()))
        checks.append(check("explained_share", power[near].sum() / power.sum()))
        notes += [
            f"object {number} reaches the edge of the scan, and may go on past it"
            for number, each in enumerate(objects)
            if observation.aperture.clearance(each[0].shape.points).min() < observation.aperture.wavelength
        ]
        if np.count_nonzero(rest := power * ~ndimage.binary_dilation(near, iterations=NEAR)) >= SPECK:
            i, j = np.unravel_index(rest.argmax(), rest.shape)
            notes.append(
                f"a faint echo near [{detections.x[i]:.2f}, {detections.y[j]:.2f}] has no shape: something thin may "
                "lie there"
            )
    else:
        checks += _check_empty(observation)
    return health_of(observation, tuple(notes), tuple(checks))


def health_of(observation: Observation, notes: tuple[str, ...] = (), checks: tuple[Check, ...] = ()) -> Health:
    aperture, findings = observation.aperture, observation.cleared.findings
    width, length = np.ptp(aperture.footprint, axis=0).tolist()
    return Health(
        aperture.frames,
        (width, length),
        coverage(aperture),
        _decibels(observation.detections.contrast),
        findings.delay,
        (*_caveats(observation), *notes),
        findings.corrections(),
        observation.checks + checks,
    )


def _caveats(observation: Observation) -> list[str]:
    aperture, detections, lobes = observation.aperture, observation.detections, observation.ghosts
    notes = [f"{aperture.silent} frames of zeros were left out"] if aperture.silent else []
    if (share := volume_seen(aperture)) < 1:
        notes.append(f"the scan passes over only {share:.0%} of the volume, and the rest is unknown")
    if detections.table:
        notes.append(
            "the floor is too far down to be what the objects stand on: give the support's height if you know it"
        )
    if detections.found.any() and lobes.lasting is not None:
        distance = (aperture.plane - detections.height()) * np.tan(np.arcsin(np.linalg.norm(lobes.lasting)))
        notes.append(
            f"this scan copies each object {distance:.2f} m to either side, so only what is within half that of the "
            "strongest echo was kept: scan closer rows, with the receivers across them, to see the rest"
        )
    if detections.found.any() and lobes.differences:
        notes.append("the rows make grating lobes, so a faint object in line with a strong one may have been left out")
    return notes


def _clearance(observation: Observation, shape: Shape) -> float:
    """From a shape's middle to the aperture's edge, over the margin in which path errors are corrected worst."""
    aperture, middle = observation.aperture, shape.points.mean(0)
    low, high = aperture.footprint
    margin = np.minimum(2 * aperture.fresnel_zone(aperture.plane - middle[2]), (high - low) / 8)
    return float((np.minimum(middle[:2] - low, high - middle[:2]) / margin).min())


def _near(detections: Detections, points: np.ndarray) -> np.ndarray:
    edges = [np.r_[axis, 2 * axis[-1] - axis[-2]] - (axis[1] - axis[0]) / 2 for axis in (detections.x, detections.y)]
    return ndimage.binary_dilation(np.histogramdd(points[:, :2], edges)[0] > 0, iterations=NEAR)


def _check_empty(observation: Observation) -> list[Check]:
    detections, checks = observation.detections, [check("volume_seen", volume_seen(observation.aperture))]
    if detections.found.any():
        place = detections.extent.mean(0).round(2).tolist()
        checks.append(check("shapeless_contrast_db", _decibels(detections.contrast), place=place))
    odds = np.maximum(detections.doubt, detections.objects)
    i, j = np.unravel_index(odds.argmax(), odds.shape)
    checks.append(check("object_probability", odds[i, j], place=f"[{detections.x[i]:.2f}, {detections.y[j]:.2f}]"))
    if detections.lid or detections.cartons:
        checks.append(check("floor_through_lid", _floor_through_lid(detections)))
    box = max((reflector.strength for reflector in (detections.lid, detections.floor) if reflector), default=np.inf)
    return [*checks, check("faintest_over_box", np.sqrt(detections.faintest) / box)]


def _floor_through_lid(detections: Detections) -> float:
    """The floor's amplitude under the darkest lid, over that beside them. Under a cover with no end in view it is 1."""
    lid, floor = detections.lid, detections.floor
    if not floor:
        return 0.0
    lids = [walls.clearance(floor.x, floor.y) > 0 for walls in detections.cartons]
    lids += [lid.lit] if lid and lid.bounded else []
    echo, beside = np.abs(floor.amplitudes), ~np.any([np.zeros_like(floor.lit), *lids], axis=0)
    return min(
        (float(np.median(echo[under]) / np.median(echo[beside])) for under in lids if under.any() and beside.any()),
        default=1.0,
    )


def _decibels(contrast: float) -> float:
    return float(10 * np.log10(max(contrast, 1)))
