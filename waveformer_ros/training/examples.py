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
from waveformer_ros.simulation.antenna import BOOST_BEAM
from waveformer_ros.simulation.bodies import Body, Library
from waveformer_ros.simulation.faults import USUAL
from waveformer_ros.simulation.raster import rasterise
from waveformer_ros.simulation.rig import Rig, simulate
from waveformer_ros.simulation.scenes import Rng, Scene, arrange, log_uniform, stage
from waveformer_ros.simulation.setting_names import TRACED_SETTINGS
from waveformer_ros.simulation.traced_scenes import IN_CARTONS, ON_FOAM, AnyScene, TracedScene, stage_traced

SETTINGS = {
    **{"cover": 0.19, "bare": 0.15, "box": 0.12, "table": 0.01, "carton": 0.04, "open": 0.01},
    **{
        "rays-cover": 0.17,
        "rays-bare": 0.07,
        "rays-foam": 0.05,
        "rays-box": 0.12,
        "rays-table": 0.01,
        "rays-carton": 0.06,
    },
}
"""Each setting's share of the scenes. Real echoes lie between the height-field simulator's and the ray tracer's."""


def random_cell(library: Library, rng: Rng) -> tuple[AnyScene, Rig]:
    """A scene and a rig. Only angles shape the image, so most cells are small and near, which is much cheaper."""
    setting = str(rng.choice(list(SETTINGS), p=list(SETTINGS.values())))
    on_foam, traced, rotation = setting in ("cover", "bare", *ON_FOAM), setting in TRACED_SETTINGS, np.eye(3)
    count = rng.choice([1, 2, 3], p=[0.88, 0.1, 0.02] if on_foam else [0.65, 0.25, 0.1])
    bodies = [library.draw(rng) for _ in range(count)]
    if count > 1:
        bodies = [replace(b, vertices=b.vertices * min(1, rng.uniform(0.09, 0.16) / b.size.max())) for b in bodies]
    if on_foam and not traced and rng.random() < 0.06:  # seen from the side
        rotation = Rotation.from_euler("zx", [rng.integers(4) * np.pi / 2, np.pi / 2]).as_matrix()
        bodies = [body.facing(rotation) for body in bodies]
    bodies = arrange(bodies, rng)
    size = np.ptp(np.vstack([body.vertices for body in bodies]), axis=0)
    row_step = rng.choice([1, 2, 3.5], p=[0.88, 0.08, 0.04]) * rng.uniform(0.86, 1.14)
    far = row_step > 1.5 or rng.random() < 0.03  # from near, sparse rows' grating lobes would lie too close
    distance = rng.uniform(0.28, 0.42) if far else max(rng.uniform(0.16, 0.21), size[:2].max())
    aperture = np.maximum(2 * distance * rng.uniform(0.42, 0.8, 2), 1.25 * size[:2] + 0.07)
    if setting in ("carton", "open", *IN_CARTONS):
        aperture = np.maximum(aperture, size[:2].max() + 0.14).clip(0.3)
        distance = max(distance, aperture.mean() / 1.4)
    support, offset = -distance - size[2], 0.12 * distance
    scene = (stage_traced if traced else _height_field)(bodies, setting, support, rng, offset)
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
        beam=BOOST_BEAM if rng.random() < 0.15 else rng.uniform(0, 6),
        mismatch=rng.uniform(0, 2),
        pose_error=log_uniform(rng, 5e-6, 8e-5),
        wander=rng.uniform(0, 0.002) * (rng.random() < 0.05),
        faults=USUAL.times(rng.choice([0, 1, rng.uniform(0, 2.2)], p=[0.15, 0.45, 0.4])),
        rotation=rotation,
    )


def _height_field(bodies: list[Body], setting: str, support: float, rng: Rng, offset: float) -> Scene:
    scene, top = stage(bodies, setting, support, rng, offset), support + max(body.size[2] for body in bodies)
    if setting in ("cover", "bare") and rng.random() < 0.04 and scene.floor:  # a foam pad in a box
        scene = replace(scene, floor=replace(scene.floor, height=support - rng.uniform(0.02, 0.08)))
    if scene.lid and not scene.carton and rng.random() < 0.15:  # a box that is packed nearly to its lid
        scene = replace(scene, lid=replace(scene.lid, height=max(top + rng.uniform(0.024, 0.045), support + 0.055)))
    return scene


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


def targets(scene: AnyScene, features: FeatureMaps) -> torch.Tensor:
    """(5, X, Y): the outline over REACH, the top, bottom and support over UNIT, and weights that sum to 1 an object."""
    outline, top, bottom, number = true_maps(scene.objects, features.x, features.y)
    near = (outline > -0.0015) + 0.2 * (outline > -0.006)
    weight = near / np.maximum(np.bincount(number.ravel(), near.ravel()), 30)[number]
    support = scene.support + 0 * top
    if isinstance(scene, TracedScene):
        support = scene.support_heights(*np.meshgrid(features.x, features.y, indexing="ij"))
    elif scene.floor and scene.floor.height == scene.support:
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
