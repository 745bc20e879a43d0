"""The whole pipeline on small simulated scenes with known answers."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh

from waveformer_ros import pipeline
from waveformer_ros.capture import Batch, Capture, Sweep
from waveformer_ros.completion.features import extract_features
from waveformer_ros.errors import InadequateScanError, InputError
from waveformer_ros.evaluation.metrics import distances, score, true_points
from waveformer_ros.geometry.meshes import Body
from waveformer_ros.pipeline import observe
from waveformer_ros.quality.answer import health_of
from waveformer_ros.sar.range_gate import GatedScan
from waveformer_ros.settings import Settings
from waveformer_ros.simulation.procedural import ball, block
from waveformer_ros.simulation.rig import Rig, simulate
from waveformer_ros.simulation.scenes import Material, Sheet, arrange, stage
from waveformer_ros.simulation.waves import echoes
from waveformer_ros.training.targets import true_maps

RIG = Rig(aperture=(0.3, 0.3), frame_step=0.0018)
SUPPORT = -0.32
BRICK = Body(*block(np.array([0.08, 0.05, 0.04]), 0.002)).moved([0, 0, 0.02])
BALL = Body(*ball(0.03)).moved([0, 0, 0.03])


def scene_of(bodies, setting, seed=0):
    rng = np.random.default_rng(seed)
    scene = stage(arrange(bodies, rng), setting, SUPPORT, rng, offset=0.01)
    return replace(scene, materials=(Material(-0.8, diffuse=0.1),) * len(bodies))


def reconstructed(scene, settings=None, **changes):
    return pipeline.reconstruct(simulate(scene, replace(RIG, **changes)), settings)


def f_score(shape, body):
    return score(shape.points, true_points(body)).f5


def test_a_brick_in_a_carton_is_whole_and_the_carton_is_reported():
    scene = scene_of([BRICK], "carton")
    result = reconstructed(scene, aperture=(0.36, 0.36))
    (shape,) = result.objects
    assert f_score(shape, scene.objects[0]) > 0.9
    mesh = trimesh.Trimesh(shape.vertices, shape.faces, process=False)
    assert mesh.is_volume
    assert mesh.volume == pytest.approx(0.08 * 0.05 * 0.04, rel=0.2)
    assert np.mean(np.sum((shape.points - mesh.center_mass) * shape.normals, axis=1) > 0) > 0.98

    wrong = distances(shape.points, true_points(scene.objects[0], 60_000))
    assert np.mean(wrong < shape.error) > 0.75
    assert shape.measured.mean() > 0.1
    assert (shape.points[shape.measured, 2] > SUPPORT + 0.03).all()

    panels = {panel.name: panel for panel in result.proposal.panels}
    for name, sheet in (("lid", scene.lid), ("floor", scene.floor)):
        assert panels[name].centre[2] == pytest.approx(sheet.height, abs=0.006)
    walls = [panel for name, panel in panels.items() if name.startswith("wall")]
    assert len(walls) == 4
    assert all(abs(scene.carton.depth_inside(*wall.centre[:2])) < 0.006 for wall in walls)


def test_two_objects_are_told_apart():
    scene = scene_of([BRICK, BALL], "box")
    shapes = reconstructed(scene).objects
    assert len(shapes) == 2
    assert all(max(f_score(shape, body) for shape in shapes) > 0.85 for body in scene.objects)


@pytest.mark.parametrize(
    ("settings", "changes", "least"),
    [
        (Settings(), {}, 0.85),
        (Settings(method="paper"), {}, 0.5),
        (Settings(), {"row_step": 2}, 0.8),
        (Settings(), {"row_step": 4}, 0.7),
        (Settings(), {"wander": 0.0015}, 0.8),
        (Settings(), {"ripple": 0.01}, 0.8),
        (Settings(), {"mismatch": 4}, 0.85),
    ],
    ids=["default", "paper", "rows two apart", "rows four apart", "uneven rows", "wavy path", "unequal receivers"],
)
def test_a_covered_ball(settings, changes, least):
    scene = scene_of([BALL], "cover")
    (shape,) = reconstructed(scene, settings, **changes).objects
    assert f_score(shape, scene.objects[0]) > least


def test_a_given_support_sets_the_thickness_and_a_wrong_one_is_refused():
    scene = scene_of([BRICK], "cover")
    (shape,) = reconstructed(scene, Settings(support_height=SUPPORT)).objects
    assert shape.points[:, 2].min() == pytest.approx(SUPPORT, abs=0.002)
    with pytest.raises(InputError, match="support's height is -320"):
        reconstructed(scene, Settings(support_height=-320))


@pytest.mark.parametrize("changes", [{}, {"row_step": 2}, {"wander": 0.001}], ids=["dense", "sparse", "uneven"])
def test_a_faint_ball_in_plain_sight_with_no_sheet_to_calibrate_on(changes):
    scene = replace(scene_of([BALL], "bare"), materials=(Material(-0.2, diffuse=0.1),), floor=None)
    result = reconstructed(scene, **changes)
    assert [f_score(shape, scene.objects[0]) > 0.7 for shape in result.objects] == [True]
    assert result.proposal.panels == ()


def test_a_dull_slab_is_found_by_its_shadow():
    scene = scene_of([Body(*block(np.array([0.14, 0.12, 0.03]), 0.002)).moved([0, 0, 0.015])], "box")
    (shape,) = reconstructed(replace(scene, materials=(Material(-0.05),), penumbra=0.5, spread=1, corner=0)).objects
    assert np.ptp(shape.points[:, :2], axis=0) == pytest.approx((0.14, 0.12), abs=0.025)


def test_slanting_walls_between_sparse_rows_are_no_delay():
    for seed in range(3):
        capture = simulate(scene_of([], "carton", seed), replace(RIG, aperture=(0.36, 0.36), row_step=3))
        assert observe(GatedScan.of(capture)).cleared.findings.delay == 0


@pytest.mark.parametrize("row_step", [1, 2])
def test_late_stamps_are_found(row_step):
    scene = scene_of([BALL], "cover")
    result = reconstructed(scene, delay=0.012, row_step=row_step)
    assert result.proposal.health.delay == pytest.approx(0.012, abs=0.0005)
    assert f_score(result.objects[0], scene.objects[0]) > 0.85


@pytest.mark.parametrize(("setting", "noise"), [("cover", 0.5), ("box", 8), ("carton", 1), ("open", 1), ("bare", 1)])
def test_nothing_is_found_where_nothing_is(setting, noise):
    assert reconstructed(scene_of([], setting), noise=noise, aperture=(0.36, 0.36)).objects == ()


@pytest.mark.parametrize("bodies", [[], [BRICK]], ids=["empty", "brick"])
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"aperture": (0.06, 0.3)}, "too small"),
        ({"row_step": 7}, "too sparse"),
        ({"pose_error": 0.0008}, "out of focus"),
        ({"sweep": Sweep(24e9, 1e8, 32)}, "24 GHz"),
        ({"sweep": Sweep(77e9, 1e7, 32)}, "0.32 GHz"),
    ],
)
def test_an_inadequate_scan_is_neither_empty_nor_a_shape(bodies, changes, cause):
    with pytest.raises(InadequateScanError, match=cause):
        reconstructed(scene_of(bodies, "box"), **changes)


@pytest.mark.parametrize("bodies", [[], [BRICK, BALL]], ids=["none", "two"])
def test_rows_three_apart_cannot_count_objects(bodies):
    with pytest.raises(InadequateScanError, match="only a single one"):
        reconstructed(scene_of(bodies, "box"), row_step=3)


def test_uneven_rows_are_refused_where_one_receiver_cannot_cancel_their_ghosts():
    capture = simulate(scene_of([BRICK], "box"), replace(RIG, wander=0.002))
    batch = capture.whole()
    batch = replace(batch, signals=batch.signals[:, :1], rx_offsets=batch.rx_offsets[..., :1, :])
    with pytest.raises(InadequateScanError, match="uneven rows"):
        pipeline.reconstruct(Capture.of(capture.sweep, batch, capture.volume))


@pytest.mark.parametrize("setting", ["cover", "box", "carton"])
@pytest.mark.parametrize("reflection", [-1, -0.25])
def test_a_flat_top_close_under_the_lid_keeps_its_height(setting, reflection):
    scene = scene_of([Body(*block(np.array([0.09, 0.08, 0.035]))).moved([0, 0, 0.0175])], setting)
    top = scene.objects[0].vertices[:, 2].max()
    scene = replace(scene, materials=(Material(reflection, 0.05),), lid=replace(scene.lid, height=top + 0.035), ghost=0)
    observation = observe(GatedScan.of(simulate(scene, replace(RIG, aperture=(0.33, 0.36)))))
    features = extract_features(observation)
    outline, heights, *_ = true_maps(scene.objects, features.x, features.y)
    assert np.abs(features.heights("height") - heights)[outline > 0.008].mean() < 0.0025
    assert observation.detections.lid.level == pytest.approx(scene.lid.height, abs=0.004)


def test_a_side_near_the_scans_edge_has_a_wide_error_bound():
    scene = scene_of([BRICK], "cover")
    (brick,) = scene.objects
    (shape,) = reconstructed(replace(scene, objects=(brick.moved([0.145 - brick.vertices[:, 0].max(), 0, 0]),))).objects
    assert shape.error[shape.points[:, 0] > 0.14].min() > 0.012
    assert np.median(shape.error[shape.measured]) < 0.005


def test_an_object_past_the_scans_edge_is_refused():
    scene = scene_of([BRICK], "cover")
    with pytest.raises(InadequateScanError, match="too small"):
        reconstructed(replace(scene, objects=(scene.objects[0].moved([0.13, 0, 0]),)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda batch, volume: (replace(batch, signals=batch.signals.conj()), volume), "negative ranges"),
        (lambda batch, volume: (batch[: len(batch.signals) // 3], (-0.15, 0.3, *volume[2:])), "too small"),
        (lambda batch, _: (batch, (-0.15, 0.15, -0.15, 0.15, -0.7, -0.45)), "nearer or further"),
        (lambda batch, _: (batch, (-0.15, 0.15, -0.15, 0.15, -0.321, -0.32)), "side of 0.001"),
    ],
    ids=["conjugated", "stopped early", "volume too deep", "flat volume"],
)
def test_a_mistake_is_neither_empty_nor_a_shape(change, cause):
    capture = simulate(scene_of([BRICK], "cover"), RIG)
    with pytest.raises(InputError, match=cause):
        pipeline.reconstruct(Capture.of(capture.sweep, *change(capture.whole(), capture.volume)))


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_with_no_volume_a_table_far_under_the_foam_is_not_the_support(scale):
    scene = scene_of([BRICK], "cover")
    capture = simulate(replace(scene, floor=Sheet(SUPPORT - 0.26, 0.4)), RIG)
    batch = replace(capture.whole(), signals=np.float32(scale) * capture.whole().signals)
    result = pipeline.reconstruct(Capture.of(capture.sweep, batch))
    assert [shape.points[:, 2].min() > SUPPORT - 0.06 for shape in result.objects] == [True]
    assert [panel.name for panel in result.proposal.panels] == ["lid", "table"]


def test_a_preview_grows_with_the_scan():
    scene = scene_of([BRICK], "cover")
    capture = simulate(scene, RIG)
    scan = GatedScan(capture.sweep, (-0.06, 0.06, -0.06, 0.06, -0.36, -0.2))
    scan.add(capture.whole()[:2000])
    with pytest.raises(InadequateScanError):
        observe(scan, whole=False)
    scan.add(capture.whole()[2000:9000])
    observation = observe(scan, whole=False)
    points, health = observation.surfaces(), health_of(observation)
    assert np.median(distances(points, true_points(scene.objects[0]))) < 0.008
    assert (health.frames, health.aperture[0]) == (9000, pytest.approx(0.205, abs=0.01))


def test_silence_is_not_an_empty_box():
    capture = simulate(scene_of([], "bare"), RIG)
    silent = replace(capture.whole(), signals=0 * capture.whole().signals)
    with pytest.raises(InadequateScanError, match="all zero"):
        pipeline.reconstruct(Capture.of(capture.sweep, silent, capture.volume))


def test_transmitters_of_any_phase_make_one_image():
    scene, rng = scene_of([BALL], "cover"), np.random.default_rng(0)
    rig = replace(RIG, row_step=2)
    shifts = np.tile([[0, 0, 0], [2 * rig.sweep.wavelength, 0, 0]], (len(rig.path()), 1))
    tx, offsets = np.repeat(rig.path(), 2, axis=0) + shifts, rig.rx_offsets - shifts[:, None]
    signals = echoes(scene, rig.sweep, tx, offsets, rng) + 0.02 * rng.standard_normal((len(tx), 4, 32), np.float32)
    signals[1::2] *= np.exp(2.8j)
    capture = Capture.of(rig.sweep, Batch(signals, tx, offsets), (-0.15, 0.15, -0.15, 0.15, -0.36, -0.2))
    (shape,) = pipeline.reconstruct(capture).objects
    assert f_score(shape, scene.objects[0]) > 0.85


def test_ghosts_that_cannot_be_cancelled_are_not_objects():
    scene = scene_of([BALL], "cover")
    result = reconstructed(scene, frame_step=0.007)
    assert [f_score(shape, scene.objects[0]) > 0.7 for shape in result.objects] == [True]
    assert "copies each object" in result.proposal.health.notes[0]
