"""The random scenes and rigs that the networks are trained on."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from waveformer_ros.capture import Capture, Sweep
from waveformer_ros.geometry.bounding_box import about_z
from waveformer_ros.geometry.meshes import Body
from waveformer_ros.simulation.antenna import BOOST_BEAM
from waveformer_ros.simulation.bodies import Library, procedural
from waveformer_ros.simulation.contact import squared_up
from waveformer_ros.simulation.faults import PLATE, USUAL
from waveformer_ros.simulation.procedural import cut_out
from waveformer_ros.simulation.rig import Rig, simulate
from waveformer_ros.simulation.scenes import Rng, Scene, log_uniform, sometimes, stage
from waveformer_ros.simulation.setting_names import TRACED_SETTINGS
from waveformer_ros.simulation.traced_scenes import (
    IN_CARTONS,
    OF_SEVERAL,
    ON_FOAM,
    AnyScene,
    TracedScene,
    arrange_for,
    stage_traced,
)

SETTINGS = {
    **{"cover": 0.16, "bare": 0.05, "box": 0.08, "table": 0.01, "carton": 0.09, "open": 0.01},
    **{"rays-cover": 0.12, "rays-bare": 0.04, "rays-foam": 0.07, "rays-foam-bare": 0.01},
    **{"rays-box": 0.06, "rays-table": 0.01, "rays-carton": 0.09, "rays-open": 0.01, "rays-packed": 0.05},
    **{"rays-touching": 0.06, "rays-tight": 0.03, "rays-stacked": 0.015, "rays-pair": 0.01, "rays-case": 0.045},
}
"""Each setting's share of the scenes. Real echoes lie between the height-field simulator's and the ray tracer's."""
EMPTY = 0.45
"""Of the scenes that are asked to be cartons."""
BARE = ("bare", "rays-bare", "rays-foam-bare")
"""As on a laboratory's rail, where the target is often flat, the aperture small and the multiples strong."""
TILES = np.radians([9, 12])
"""The ray tracer's tiles are a little wider than usual, which is faster and hardly changes the image."""


def random_scan(library: Library, rng: Rng, cartons: bool = False) -> tuple[AnyScene, Rig, Capture]:
    """The volume's depth says nothing of the support's, or the networks would learn to read it."""
    scene, rig = random_cell(library, rng, cartons)
    capture = simulate(scene, rig, int(rng.integers(2**31)), rng.uniform(*TILES))
    if rng.random() < (0.08 if scene.lid else 0.25):
        return scene, rig, replace(capture, volume=None)
    if not np.allclose(rig.rotation, np.eye(3)):
        return scene, rig, capture
    assert capture.volume
    top = max((body.vertices[:, 2].max() for body in scene.objects), default=scene.support + 0.05)
    depths = scene.support - log_uniform(rng, 0.015, 0.2), min(top + log_uniform(rng, 0.02, 0.25), -0.06)
    return scene, rig, replace(capture, volume=(*capture.volume[:4], *depths))


def random_cell(library: Library, rng: Rng, cartons: bool = False) -> tuple[AnyScene, Rig]:
    """A scene and a rig. Angles do most to shape the image, so most cells are small and near, which is much cheaper.

    With `cartons` it is a carton from a real scan's distance, and often an empty one.
    """
    shares = np.array([share * (name in ("carton", *IN_CARTONS) or not cartons) for name, share in SETTINGS.items()])
    setting = str(rng.choice(list(SETTINGS), p=shares / shares.sum()))
    bodies, rotation = [] if cartons and rng.random() < EMPTY else _bodies(library, setting, rng), np.eye(3)
    if setting in ("cover", "bare") and rng.random() < 0.1:  # seen from the side
        rotation = Rotation.from_euler("zx", [rng.integers(4) * np.pi / 2, np.pi / 2]).as_matrix()
        bodies = [body.facing(rotation) for body in bodies]
    bodies = arrange_for(bodies, setting, rng)
    size = np.ptp(np.vstack([body.vertices for body in bodies]), axis=0) if bodies else rng.uniform(0.05, 0.2, 3)
    row_step = rng.choice([1, 2, 3.5], p=[0.91, 0.06, 0.03]) * rng.uniform(0.86, 1.14)
    # From near, sparse rows' grating lobes would lie too close.
    far = cartons or row_step > 1.5 or rng.random() < (0.6 if setting in BARE else 0.12)
    distance = rng.uniform(0.28, 0.42) if far else max(rng.uniform(0.16, 0.21), 0.9 * size[:2].max())
    tangents = rng.uniform(0.42, 0.62 if cartons else 0.8, 2)
    if far and rng.random() < (0.6 if setting in BARE else 0.25):  # a narrow view, and often a distant one
        tangents, distance = rng.uniform(0.24, 0.45, 2), distance * rng.choice([1, rng.uniform(1, 1.9)])
    aperture = np.maximum(2 * distance * tangents, 1.25 * size[:2] + 0.07)
    if setting in ("carton", "open", *IN_CARTONS):
        aperture = np.maximum(aperture, size[:2] + rng.uniform(0.13, 0.2)).clip(0.26)
        distance = max(distance, aperture.mean() / 1.4)
    scene = (_traced if setting in TRACED_SETTINGS else _height_field)(
        bodies, setting, -distance - size[2], rng, 0.12 * distance
    )
    start, band = rng.uniform(76.5e9, 78e9), rng.uniform(2.8e9, 3.2e9)
    if rng.random() < 0.15:
        start, band = rng.choice([60e9, 77e9]), rng.uniform(2e9, 4e9)
    samples = 24 if distance < 0.45 else 36
    multiples = sometimes(rng, 0.5 if setting in BARE else 0.12, rng.uniform(0.1, 0.5) * min(distance / PLATE, 1.2))
    along = row_step < 1.5 and setting in BARE and rng.random() < 0.4
    noise = log_uniform(rng, 0.3, 5) if rng.random() < 0.82 or cartons else log_uniform(rng, 10, 80)
    faults = USUAL.times(rng.choice([0, 1, rng.uniform(0, 2.2)], p=[0.25, 0.45, 0.3]))
    return scene, Rig(
        (aperture[0], aperture[1]),
        Sweep(start, band / samples, samples),
        row_step=row_step / 2 if along else row_step,
        frame_step=rng.uniform(0.0014, 0.0021),
        noise=noise * 0.4 / distance,
        beam=BOOST_BEAM if rng.random() < 0.35 else rng.uniform(0, 6),
        mismatch=rng.uniform(0, 2),
        pose_error=log_uniform(rng, 5e-6, 8e-5),
        wander=sometimes(rng, 0.05, rng.uniform(0, 0.002)),
        faults=replace(faults, multiples=multiples),
        receivers_along=along,
        rotation=rotation,
    )


def _bodies(library: Library, setting: str, rng: Rng) -> list[Body]:
    """Of several, all but the first are small."""
    odds = [0.1, 0.45, 0.3, 0.15] if setting in IN_CARTONS else [0.04, 0.68, 0.22, 0.06]
    if setting in ("carton", "open"):
        odds = [0.25, 0.55, 0.15, 0.05]
    if setting in ("cover", "bare", *ON_FOAM):
        odds = [0.03, 0.87, 0.08, 0.02]
    count = rng.choice(4, p=odds)
    if count and setting in OF_SEVERAL:
        count += 1
    if count and setting == "rays-case":
        body = procedural(rng, "box") if rng.random() < 0.5 else library.draw(rng)
        return [body.at_most(rng.uniform(0.06, 0.11))] * rng.choice([2, 3, 4, 6, 8], p=[0.2, 0.2, 0.25, 0.3, 0.05])
    flat = 0.5 if setting in BARE else 0.03
    bodies = [_plate(rng) if rng.random() < flat else library.draw(rng) for _ in range(count)]
    if count == 1 and rng.random() < 0.06:  # as small as a die
        bodies = [bodies[0].at_most(rng.uniform(0.015, 0.035))]
    if count == 1 and setting in ("box", "carton", "cover") and rng.random() < 0.04:  # as large as a tray or a laptop
        size = rng.uniform([0.15, 0.15, 0.005], [0.38, 0.38, 0.06])
        (body,) = squared_up([procedural(rng, "box")], 0.0)
        return squared_up([replace(body, vertices=body.vertices * size / body.size)], rng.normal(0, 0.2))
    longest = [rng.uniform(0.11, 0.2) if count > 1 else np.inf, *rng.uniform(0.06, 0.14, 3)]
    return [body.at_most(length) for body, length in zip(bodies, longest, strict=False)]


def _plate(rng: Rng) -> Body:
    """Propped a few degrees off level, and often square to the rows."""
    vertices, faces = cut_out(rng)
    heading = rng.normal(0, rng.choice([0.05, 2]))
    vertices = Rotation.from_euler("xyz", [*rng.normal(0, log_uniform(rng, 0.005, 0.06), 2), heading]).apply(vertices)
    return Body(vertices - [0, 0, vertices[:, 2].min()], faces, "plate")


def _traced(bodies: list[Body], setting: str, support: float, rng: Rng, offset: float) -> TracedScene:
    scene = stage_traced(bodies, setting, support, rng, offset)
    if setting in ("rays-carton", "rays-touching", "rays-open") and rng.random() < 0.5:  # a carton that is mostly air
        rim = rng.uniform(0.4, 1) * max(0.4 * support - scene.parcels[0].rim, 0) + scene.parcels[0].rim
        scene = replace(scene, parcels=(replace(scene.parcels[0], rim=rim),))
    if scene.cover and bodies and rng.random() < 0.12:  # a cover that nearly touches them
        x, y, z = np.vstack([body.vertices for body in scene.objects]).T
        spare = (scene.cover.surface(x, y)[0] - z).min() - scene.cover.laminate.thickness - rng.uniform(0.003, 0.015)
        scene = replace(scene, cover=replace(scene.cover, height=max(scene.cover.height - spare, support + 0.055)))
    return replace(scene, foam=None) if rng.random() < 0.5 else scene  # foam may be too rough to echo at all


def _height_field(bodies: list[Body], setting: str, support: float, rng: Rng, offset: float) -> Scene:
    scene = stage(bodies, setting, support, rng, offset)
    top = support + max((body.size[2] for body in bodies), default=0)
    if (carton := scene.carton) and rng.random() < 0.6:  # a small one
        plan = np.vstack([carton.centre[None], *(body.vertices[:, :2] for body in scene.objects)]) - carton.centre
        needed = 2 * np.abs(plan @ about_z(carton.heading)[:2, :2]).max(0) + rng.uniform(0.01, 0.05, 2)
        scene = replace(scene, carton=replace(carton, size=np.maximum(needed, rng.uniform(0.1, 0.21, 2))))
    if setting in ("cover", "bare") and rng.random() < 0.4 and scene.floor:  # a foam pad in a box
        scene = replace(scene, floor=replace(scene.floor, height=support - rng.uniform(0.02, 0.12)))
    if scene.lid and not scene.carton and rng.random() < 0.15:  # a box that is packed nearly to its lid
        scene = replace(scene, lid=replace(scene.lid, height=max(top + rng.uniform(0.024, 0.045), support + 0.055)))
    return scene
