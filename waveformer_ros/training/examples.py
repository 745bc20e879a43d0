"""Training examples: what the real front end recovers from random scenes, beside the true shapes."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from waveformer_ros.capture import Sweep
from waveformer_ros.completion.features import PIXEL, UNIT, FeatureMaps, extract_features
from waveformer_ros.completion.heightnet import REACH
from waveformer_ros.errors import InputError
from waveformer_ros.pipeline import observe
from waveformer_ros.sar.range_gate import GatedScan
from waveformer_ros.simulation.bodies import Body, Library
from waveformer_ros.simulation.raster import rasterise
from waveformer_ros.simulation.rig import Rig, simulate
from waveformer_ros.simulation.scenes import Rng, Scene, arrange, log_uniform, stage

SETTINGS = {"cover": 0.47, "bare": 0.06, "box": 0.35, "table": 0.04, "carton": 0.06, "open": 0.02}


def random_cell(library: Library, rng: Rng) -> tuple[Scene, Rig]:
    """A scene and a rig. Only angles shape the image, so most cells are small and near, which is much cheaper."""
    setting = str(rng.choice(list(SETTINGS), p=list(SETTINGS.values())))
    on_foam, rotation = setting in ("cover", "bare"), np.eye(3)
    count = rng.choice([1, 2, 3], p=[0.88, 0.1, 0.02] if on_foam else [0.65, 0.25, 0.1])
    bodies = [library.draw(rng) for _ in range(count)]
    if count > 1:
        bodies = [replace(b, vertices=b.vertices * min(1, rng.uniform(0.09, 0.16) / b.size.max())) for b in bodies]
    if on_foam and rng.random() < 0.06:  # seen from the side
        rotation = Rotation.from_euler("zx", [rng.integers(4) * np.pi / 2, np.pi / 2]).as_matrix()
        bodies = [body.facing(rotation) for body in bodies]
    bodies = arrange(bodies, rng)
    size = np.ptp(np.vstack([body.vertices for body in bodies]), axis=0)
    row_step = rng.choice([1, 2, 3.5], p=[0.88, 0.08, 0.04]) * rng.uniform(0.86, 1.14)
    far = row_step > 1.5 or rng.random() < 0.03  # from near, the ghosts of sparse rows would lie too close
    distance = rng.uniform(0.28, 0.42) if far else max(rng.uniform(0.16, 0.21), size[:2].max())
    aperture = np.maximum(2 * distance * rng.uniform(0.42, 0.8, 2), 1.25 * size[:2] + 0.07)
    if setting in ("carton", "open"):
        aperture = np.maximum(aperture, size[:2].max() + 0.14).clip(0.3)
        distance = max(distance, aperture.mean() / 1.4)
    scene = stage(bodies, setting, -distance - size[2], rng, offset=0.12 * distance)
    if on_foam and rng.random() < 0.04 and scene.floor:  # a foam pad in a box
        scene = replace(scene, floor=replace(scene.floor, height=scene.support - rng.uniform(0.02, 0.08)))
    if scene.lid and not scene.carton and rng.random() < 0.15:  # a box that is packed nearly to its lid
        height = max(-distance + rng.uniform(0.024, 0.045), scene.support + 0.055)
        scene = replace(scene, lid=replace(scene.lid, height=height))
    start, band = rng.uniform(76.5e9, 78e9), rng.uniform(2.8e9, 3.2e9)
    if rng.random() < 0.15:
        start, band = rng.choice([60e9, 77e9]), rng.uniform(2e9, 4e9)
    noise = log_uniform(rng, 0.3, 5) if rng.random() < 0.72 else log_uniform(rng, 10, 80)
    return scene, Rig(
        (aperture[0], aperture[1]),
        Sweep(start, band / 24, 24),
        row_step=row_step,
        frame_step=rng.uniform(0.0014, 0.0021),
        noise=noise * 0.4 / distance,
        beam=rng.uniform(0, 6),
        mismatch=rng.uniform(0, 2),
        pose_error=log_uniform(rng, 5e-6, 8e-5),
        wander=rng.uniform(0, 0.002) * (rng.random() < 0.05),
        rotation=rotation,
    )


def true_maps(bodies: tuple[Body, ...], x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """(X, Y) maps in metres: the distance inside the outline, the top, the bottom, and the nearest body's number."""
    fine, shape = PIXEL / 3, (3 * len(x), 3 * len(y))
    rasters = [rasterise(body, np.array([x[0], y[0]]) - fine, shape, fine) for body in bodies]
    tops = np.nan_to_num([hits[0] for hits, _ in rasters], nan=-9)
    top, bottom = tops.max(0), np.nan_to_num([lowest for _, lowest in rasters], nan=9).min(0)
    inside = top > -9
    outside_by, nearest = ndimage.distance_transform_edt(~inside, return_indices=True)
    outline = fine * np.where(inside, ndimage.distance_transform_edt(inside) - 0.5, 0.5 - outside_by)
    maps = [outline if inside.any() else np.full(shape, -1.0)]
    # A thin wall may pass between the middles of pixels: where a pixel holds a steep rise, it takes its extreme.
    for surface, extreme in ((top, ndimage.maximum_filter), (bottom, ndimage.minimum_filter)):
        middle, reach = surface[tuple(nearest)], extreme(surface[tuple(nearest)], 3)
        maps.append(np.where(np.abs(reach - middle) > 0.003, reach, middle))
    return tuple(values[1::3, 1::3] for values in (*maps, tops.argmax(0)[tuple(nearest)]))


def targets(scene: Scene, features: FeatureMaps) -> torch.Tensor:
    """(5, X, Y): the outline over REACH, the top, bottom and support over UNIT, and weights that sum to 1 an object."""
    outline, top, bottom, number = true_maps(scene.objects, features.x, features.y)
    near = (outline > -0.0015) + 0.2 * (outline > -0.006)
    weight = near / np.maximum(np.bincount(number.ravel(), near.ravel()), 30)[number]
    support = scene.support + 0 * top
    if scene.floor and scene.floor.height == scene.support:
        support = scene.floor.surface(*np.meshgrid(features.x, features.y, indexing="ij"))[0]
    heights = np.clip((np.stack([top, bottom, support]) - features.reference) / UNIT, -8, 8)
    return torch.tensor(np.concatenate([np.clip(outline / REACH, -4, 4)[None], heights, weight[None]]))


def example(library: Library, seed: tuple[int, ...]) -> dict | None:
    """One scene's maps and targets, or None where the front end found nothing."""
    rng = np.random.default_rng(seed)
    scene, rig = random_cell(library, rng)
    capture = simulate(scene, rig, int(rng.integers(2**31)))
    try:
        observation = observe(GatedScan.of(replace(capture, volume=None) if rng.random() < 0.04 else capture))
    except InputError:
        return None
    if not observation.detections.found.any():
        return None
    features = extract_features(observation)
    # From the side, the scan frame may be turned about the line of sight.
    turn = rig.rotation.T @ observation.aperture.view.rotation
    scene = replace(scene, objects=tuple(replace(body, vertices=body.vertices @ turn) for body in scene.objects))
    origin = np.array([features.x[0], features.y[0], features.reference])
    return {
        "maps": features.maps.half(),
        "targets": targets(scene, features).half(),
        "bodies": [
            (b.name, torch.tensor(b.vertices - origin).float(), torch.tensor(b.faces).int()) for b in scene.objects
        ],
    }
