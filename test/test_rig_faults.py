"""A rig's faults give the clean result, or a refusal that names them."""

import re
from dataclasses import replace

import numpy as np
import pytest
from targets import SHARED, needs_shared
from test_rail_scans import REAL, needs_real
from test_scenes import BALL, BRICK, RIG, f_score, reconstructed, scene_of

import waveformer_ros as waveformer
from waveformer_ros import pipeline
from waveformer_ros.calibration import path
from waveformer_ros.calibration.array_geometry import Continuation
from waveformer_ros.capture import Capture
from waveformer_ros.errors import InadequateScanError
from waveformer_ros.geometry.meshes import Body
from waveformer_ros.output.summary import summary
from waveformer_ros.sar.backprojection import backproject
from waveformer_ros.sar.range_gate import GatedScan
from waveformer_ros.simulation.faults import RIGS
from waveformer_ros.simulation.procedural import block
from waveformer_ros.simulation.rig import simulate
from waveformer_ros.simulation.scenes import demo_scene


@pytest.mark.parametrize(
    ("rig", "said"),
    [
        ("twice", "heights are off by"),
        ("no-bias", "path bias is 0.1.* too small"),
        ("short-bias", "path bias is 0.0.* too small"),
        ("long-bias", "path bias is 0.0.* too large"),
        ("row-step", "row step is 3.[78]. mm, not 4.02"),
        ("reversed", "other way round"),
        ("dead", "receiver 1 hears nothing"),
        ("bracket", "travels with the radar"),
        ("multiples", "bounces off the radar"),
    ],
)
def test_a_fault_is_corrected_and_reported(rig, said):
    scene = scene_of([BRICK], "box")
    result = reconstructed(scene, faults=RIGS[rig])
    (shape,) = result.objects
    assert f_score(shape, scene.objects[0]) > 0.9
    assert np.median(shape.points[shape.measured, 2]) == pytest.approx(scene.objects[0].vertices[:, 2].max(), abs=0.005)
    assert [panel.name for panel in result.proposal.panels] == ["lid", "floor"]
    assert re.search(f"corrected: .*{said}", "\n".join(summary(result)))


@pytest.mark.parametrize("rig", ["twice", "bracket", "multiples", "dead"])
@pytest.mark.parametrize("setting", ["cover", "carton"])
def test_no_fault_puts_an_object_in_an_empty_box(rig, setting):
    assert reconstructed(scene_of([], setting), faults=RIGS[rig], aperture=(0.36, 0.36)).objects == ()


def jittered(batch, sizes):
    return replace(
        batch, tx_positions=batch.tx_positions + np.random.default_rng(0).normal(0, sizes, batch.tx_positions.shape)
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda batch: batch[np.random.default_rng(0).random(len(batch.signals)) > 0.1],
        lambda batch: jittered(batch, [0, 0, 0.0002]),
        lambda batch: jittered(batch, [0.0003, 0.0003, 0]),
    ],
    ids=["a tenth of the frames lost", "logged heights jitter", "logged places jitter"],
)
def test_a_ragged_log_does_not_mislead_the_autofocus(change):
    scene = scene_of([BALL], "cover")
    capture = simulate(scene, RIG)
    result = pipeline.reconstruct(Capture.of(capture.sweep, change(capture.whole()), capture.volume))
    assert [f_score(shape, scene.objects[0]) > 0.8 for shape in result.objects] == [True]


def test_a_small_object_at_the_apertures_edge_is_refused():
    scene = scene_of([Body(*block(np.full(3, 0.02))).moved([0, 0, 0.01])], "cover")
    cube = scene.objects[0].moved([0, 0.12 - scene.objects[0].vertices[:, 1].mean(), 0])
    with pytest.raises(InadequateScanError, match="lies at its edge"):
        reconstructed(replace(scene, objects=(cube,)))


def test_a_frozen_radar_is_not_an_empty_box():
    capture = simulate(scene_of([], "cover"), RIG)
    frozen = replace(capture.whole(), signals=0 * capture.whole().signals + capture.whole().signals[0])
    with pytest.raises(InadequateScanError, match="never change"):
        pipeline.reconstruct(Capture.of(capture.sweep, frozen, capture.volume))


def test_a_missing_path_bias_is_refused_where_no_edge_can_settle_it():
    with pytest.raises(InadequateScanError, match=r"path bias is wrong by about 0\.1"):
        reconstructed(scene_of([BALL], "cover"), faults=RIGS["no-bias"])


def test_a_wrong_row_step_is_refused_where_no_row_is_known_to_be_right():
    capture = simulate(scene_of([BRICK], "cover"), replace(RIG, faults=RIGS["row-step"]))
    batch = replace(capture.whole(), tx_positions=capture.whole().tx_positions + np.array([0.6, 0, 0]))
    with pytest.raises(InadequateScanError, match="row step is wrong"):
        pipeline.reconstruct(Capture.of(capture.sweep, batch))


def test_edges_give_the_row_step_where_the_receivers_lie_along_the_rows():
    brick = Body(*block(np.array([0.1, 0.08, 0.04]))).moved([0, 0, 0.02])
    scene = scene_of([brick], "bare")
    result = reconstructed(scene, faults=RIGS["row-step"], receivers_along=True, row_step=0.5)
    assert np.ptp(result.objects[0].points[:, 0]) == pytest.approx(0.1, abs=0.005)
    assert any("row step is" in fault for fault in result.proposal.health.corrections)


def test_a_grating_lobe_that_no_receiver_can_tell_from_its_source_is_refused():
    with pytest.raises(InadequateScanError, match="grating lobe"):
        reconstructed(scene_of([BRICK], "cover"), receivers_along=True, row_step=2)


def test_a_flat_plate_under_a_small_aperture_is_flat_and_has_no_lid():
    scene = scene_of([Body(*block(np.array([0.12, 0.11, 0.004]), 0.0005)).moved([0, 0, 0.002])], "bare")
    result = reconstructed(replace(scene, floor=None), aperture=(0.2, 0.29))
    (shape,) = result.objects
    top = shape.points[shape.normals[:, 2] > 0.7, 2]
    assert np.quantile(np.abs(top - scene.objects[0].vertices[:, 2].max()), 0.9) < 0.0015
    assert result.proposal.panels == ()


@needs_shared
def test_a_narrow_band_scan_with_no_cover_keeps_all_of_its_echo():
    capture = waveformer.open_capture(SHARED / "inputs/narrow_band.npz")
    image = pipeline.image(GatedScan.of(capture, (0, 0.21, 0, 0.21, -0.26, -0.14)))
    voxels = np.stack(np.meshgrid(image.x, image.y, image.z, indexing="ij"), axis=-1)[::2, ::2, ::3]
    direct, ours = (
        backproject(capture.sweep, capture.whole(), voxels.reshape(-1, 3)),
        image.values[::2, ::2, ::3].ravel(),
    )
    assert abs(np.vdot(direct, ours)) > 0.9 * np.linalg.norm(direct) * np.linalg.norm(ours)


@needs_real
def test_the_real_plate():
    capture = waveformer.open_capture(
        REAL / "Scan Data/RAM_plate",
        cfg=REAL / "Safehaven-Lua/config.xml",
        raster=(0.000725, 0.00205),
        path_bias=0.1356,
    )
    result = waveformer.reconstruct(capture)
    (plate,) = result.objects
    assert np.ptp(plate.points[:, 0]) == pytest.approx(0.109, abs=0.005)
    top = plate.normals[:, 2] > 0.7
    assert plate.measured[top].mean() >= 0.75
    plan, heights = np.c_[plate.points[top, :2], np.ones(top.sum())], plate.points[top, 2]
    assert np.median(np.abs(plan @ np.linalg.lstsq(plan, heights, rcond=None)[0] - heights)) < 0.001
    assert any(fault.startswith("the row step is 1.9") for fault in result.proposal.health.corrections)
    (plate,) = waveformer.reconstruct(capture, waveformer.Settings(method="paper")).objects
    assert np.ptp(plate.points[:, 2]) < 0.06


def test_a_row_step_that_the_receivers_only_just_dispute_is_refused_with_no_edge_in_view(monkeypatch):
    monkeypatch.setattr(path, "continuation", lambda *_: Continuation(1.05, 0.03, 0.0))
    with pytest.raises(InadequateScanError, match="row step may be wrong by 5%"):
        reconstructed(scene_of([BALL], "cover"))


def test_a_right_row_step_is_kept_when_the_receivers_only_just_dispute_it():
    result = waveformer.reconstruct(simulate(demo_scene(setting="carton")))
    assert not [fault for fault in result.proposal.health.corrections if "row step" in fault]
