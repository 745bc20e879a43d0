"""From a capture to the shapes in it: observe, propose and complete, select."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from waveformer_ros.completion.checkpoints import Network, device_named, load
from waveformer_ros.completion.heightnet import HeightNet
from waveformer_ros.completion.objects import complete_solids
from waveformer_ros.errors import InputError
from waveformer_ros.imaging.scan import Scan
from waveformer_ros.radar.capture import Capture
from waveformer_ros.results import Candidate, Health, Proposal, Reconstruction
from waveformer_ros.selection.choice import select
from waveformer_ros.settings import Settings
from waveformer_ros.surfaces.adequacy import check_sweep
from waveformer_ros.surfaces.credibility import check_count, check_empty, check_explained
from waveformer_ros.surfaces.observation import Observation, observe
from waveformer_ros.surfaces.panels import panels


def reconstruct(capture: Capture, settings: Settings | None = None) -> Reconstruction:
    """With nothing there, the result has no objects. A scan that cannot tell raises InadequateScanError."""
    settings = settings or Settings()
    check_sweep(capture.sweep)
    warm_up(settings)
    return select(propose(Scan.of(capture, settings.volume), settings))


def propose(scan: Scan, settings: Settings) -> Proposal:
    """Everything up to the choice."""
    return complete(observe(scan, device_named(settings.device).type), settings)


def complete(observation: Observation, settings: Settings) -> Proposal:
    network, view = warm_up(settings), observation.aperture.view
    support = support_plane(observation, settings.support_height)
    if not observation.seen.found.any():
        objects = []
    elif isinstance(network, HeightNet):
        objects = complete_solids(network, observation, support)
    else:
        objects = _as_the_paper(network, observation)
    check_count(observation.ghosts, len(objects))
    health = observation.health()
    if objects:
        points = np.vstack([candidate.shape.points for candidates in objects for candidate in candidates])
        health = replace(health, notes=health.notes + check_explained(observation.seen, points))
    else:
        check_empty(observation.aperture, observation.seen)
    return Proposal(
        tuple(tuple(_turned(candidate, view.rotation) for candidate in candidates) for candidates in objects),
        tuple(
            replace(panel, centre=view.rotation @ panel.centre, rotation=view.rotation @ panel.rotation)
            for panel in panels(observation.seen, support)
        ),
        view,
        health,
        observation.image(),
        observation.aperture.positions[:, 0] @ view.rotation.T,
    )


def preview(scan: Scan) -> tuple[np.ndarray, Health]:
    """The (N, 3) surfaces that stand out so far, and the scan's health so far."""
    observation = observe(scan, whole=False)
    seen = observation.seen
    i, j = np.nonzero(seen.found)
    return np.c_[seen.x[i], seen.y[j], seen.heights[i, j]] @ observation.aperture.view.rotation.T, observation.health()


def warm_up(settings: Settings) -> Network:
    """Load and check the method's weights, and keep them until their file changes."""
    changed = settings.weights.stat().st_mtime_ns if settings.weights and settings.weights.exists() else 0
    return _network(settings.method, settings.weights, settings.device, changed)


@lru_cache(maxsize=4)
def _network(method: str, weights: Path | None, device: str, changed: int) -> Network:
    if method == "paper":
        from waveformer_ros.completion.pointr import PoinTr

        return load(PoinTr, weights, device)
    return load(HeightNet, weights, device)


def _as_the_paper(network: Network, observation: Observation) -> list[list[Candidate]]:
    # Imported here, as they take a tenth of the default command's whole time.
    from waveformer_ros.completion import pointr
    from waveformer_ros.surfaces.proposals import propose_surfaces

    assert isinstance(network, pointr.PoinTr)
    return [pointr.complete(network, surfaces) for surfaces in propose_surfaces(observation)]


def support_plane(observation: Observation, height: float | None) -> np.ndarray | None:
    """The level plane at that height, as a sheet's plane in the scan frame."""
    up, seen = observation.aperture.view.rotation[2], observation.seen
    if height is None:
        return None
    if up[2] < 0.9:
        raise InputError("the support's height helps only a scan that looks down, and this does not: leave it out")
    plane = np.r_[height, -up[:2]] / up[2]
    middle = np.r_[1, observation.aperture.footprint.mean(0)]
    if seen.floor and (under := (seen.floor.plane - plane) @ middle) > 0.015:
        raise InputError(
            f"the support's height is {height} m, but the radar sees a floor above it, at {height + under:.3f} m: "
            "correct it or leave it out, or check the path bias"
        )
    if seen.found.any():
        gap = seen.height(0.75) - plane @ np.r_[1, seen.extent.mean(0)]
        if not -0.015 < gap < 0.4:
            raise InputError(
                f"the support's height is {height} m, but the objects echo from {height + gap:.3f} m: give it in "
                "metres, in the frame of the poses, up to 0.4 m under them"
            )
    return plane


def _turned(candidate: Candidate, rotation: np.ndarray) -> Candidate:
    shape, turn = candidate.shape, rotation.T.astype(np.float32)
    shape = replace(shape, points=shape.points @ turn, normals=shape.normals @ turn, vertices=shape.vertices @ turn)
    return replace(candidate, shape=shape)
