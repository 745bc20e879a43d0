"""From a capture to the shapes in it. Each stage takes one frozen type to the next, and changes nothing in place.

read -> calibrate -> remove clutter -> focus -> detect -> propose and complete -> verify -> select
"""

from dataclasses import replace
from functools import partial

from waveformer_ros.calibration.refocus import by_leakage, in_doubt
from waveformer_ros.calibration.self_calibration import Calibrated, calibrate
from waveformer_ros.capture import Capture
from waveformer_ros.completion.networks import catalogue_for, complete, network_for
from waveformer_ros.learning.checkpoints import device_named
from waveformer_ros.quality.answer import verify
from waveformer_ros.quality.focus import check_focus
from waveformer_ros.quality.sampling import (
    check_aperture,
    check_signals,
    check_sweep,
    check_volume_in_view,
    in_band,
    in_view,
)
from waveformer_ros.results import Image, Proposal, Reconstruction
from waveformer_ros.sar.aperture import aperture_of
from waveformer_ros.sar.grating_lobes import GratingLobes, find_grating_lobes
from waveformer_ros.sar.range_gate import GatedScan
from waveformer_ros.sar.volume_image import volume_image
from waveformer_ros.scene.clutter import remove_clutter
from waveformer_ros.scene.extent import deepened, holds_something, raised, unknown
from waveformer_ros.scene.observation import Observation, detect, focus
from waveformer_ros.scene.panels import panels
from waveformer_ros.scene.refocusing import in_focus
from waveformer_ros.scene.support import support_plane
from waveformer_ros.selection.choice import select
from waveformer_ros.settings import Settings


def reconstruct(capture: Capture, settings: Settings | None = None) -> Reconstruction:
    """With nothing there, the result has no objects. A scan that cannot tell raises InadequateScanError."""
    settings = settings or Settings()
    check_sweep(capture.sweep)
    prepare(settings)  # so that bad files are refused before a long read
    scan = GatedScan.of(capture, settings.volume)
    return select(propose(observe(scan, settings.device), settings).noting(capture.notes))


def prepare(settings: Settings) -> None:
    """Load the weights, and index the known items."""
    network_for(settings)
    catalogue_for(settings)


def observe(scan: GatedScan, device: str = "cpu", whole: bool = True) -> Observation:
    """The front end. A scan that is not `whole` is still under way, and so is not refused for being small."""
    checks = check_sweep(scan.sweep)
    heard = aperture_of(scan)
    check_volume_in_view(heard)
    check_signals(heard)
    calibrated = calibrate(heard)
    lobes = find_grating_lobes(calibrated.aperture)
    look = partial(_look, lobes=lobes, device=device)
    if not whole:
        return look(by_leakage(calibrated))
    checks += check_aperture(calibrated.aperture, lobes)
    observation = in_focus(calibrated, look)
    return replace(observation, checks=checks + check_focus(observation), stated=heard.bounds if scan.volume else None)


def _look(calibrated: Calibrated, lobes: GratingLobes, device: str) -> Observation:
    device = device_named(device).type
    observation = detect(focus(raised(remove_clutter(calibrated)), lobes, device))
    if (deeper := deepened(observation)) and holds_something(again := detect(focus(deeper, lobes, device))):
        return again
    return observation


def propose(observation: Observation, settings: Settings) -> Proposal:
    """Every object's completed candidates, in the fixed frame."""
    support = support_plane(observation, settings.support_height)
    objects = complete(observation, support, settings)
    health = verify(observation, objects)
    box = panels(observation.detections, support, [candidates[0].shape for candidates in objects])
    box += unknown(observation.aperture)
    view, catalogue = observation.aperture.view, catalogue_for(settings)
    return Proposal(
        tuple(tuple(candidate.turned(view.rotation) for candidate in candidates) for candidates in objects),
        tuple(panel.turned(view.rotation) for panel in box),
        view,
        health,
        observation.image(),
        observation.aperture.positions[:, 0] @ view.rotation.T,
        tuple(catalogue.names) if catalogue else (),
    ).noting([f"skipped the item {reason}" for reason in catalogue.skipped] if catalogue else [])


def image(scan: GatedScan, device: str = "cpu") -> Image:
    """Of the whole volume, in any band: calibrated, and with the planar reflectors removed."""
    calibrated = calibrate(aperture_of(scan))
    cleared = remove_clutter(calibrated)
    if in_band(scan.sweep) and in_view(cleared.aperture) and in_doubt(calibrated):
        look = partial(_look, lobes=find_grating_lobes(calibrated.aperture), device=device)
        if not (settled := in_focus(calibrated, look).cleared).findings.range_doubt:
            cleared = settled
    found = volume_image(cleared.aperture, scan.volume, device_named(device).type)
    return replace(found, corrections=cleared.findings.corrections())
