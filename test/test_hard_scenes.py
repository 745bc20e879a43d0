"""Scenes and mistakes that invite a confident wrong answer. Ordinary ones must give shapes."""

import re
from dataclasses import replace

import numpy as np
import pytest
from test_scenes import BALL, BRICK, RIG, SUPPORT, f_score, scene_of

from waveformer_ros import pipeline
from waveformer_ros.capture import Capture
from waveformer_ros.errors import InadequateScanError
from waveformer_ros.geometry.meshes import Body
from waveformer_ros.simulation.contact import in_rows
from waveformer_ros.simulation.materials import METAL, Laminate
from waveformer_ros.simulation.procedural import block
from waveformer_ros.simulation.rig import simulate
from waveformer_ros.simulation.scenes import Material, Sheet
from waveformer_ros.simulation.traced_scenes import stage_traced

WIDE = replace(RIG, aperture=(0.36, 0.36))


def known_fault(reason):
    """Each is among the limits in docs/model-card.md."""
    return pytest.mark.xfail(reason=reason, raises=(AssertionError, InadequateScanError))


def box(*size):
    return Body(*block(np.array(size), 0.002)).moved([0, 0, size[2] / 2])


def traced(bodies, setting, material="metal", seed=0):
    pytest.importorskip("embreex")
    return stage_traced(bodies, setting, SUPPORT, np.random.default_rng(seed), 0.01, material)


def answer(scene, rig=WIDE, **changes):
    return pipeline.reconstruct(replace(simulate(scene, rig), **changes))


def assert_shapes(result, scene, least=0.7):
    assert len(result.objects) == len(scene.objects)
    assert all(max(f_score(shape, body) for shape in result.objects) > least for body in scene.objects)


def test_a_volume_that_holds_the_lid_and_not_the_object_is_refused():
    scene = scene_of([BRICK], "box")
    with pytest.raises(InadequateScanError, match="volume"):
        answer(scene, volume=(-0.15, 0.15, -0.15, 0.15, scene.lid.height - 0.02, -0.08))


@known_fault("the networks were trained on nearer boxes")
def test_with_no_volume_a_box_past_the_usual_depth_is_found():
    scene = scene_of([BRICK], "box")
    drop = -0.78 - scene.lid.height
    lid, floor = (replace(sheet, height=sheet.height + drop) for sheet in (scene.lid, scene.floor))
    scene = replace(scene, objects=(scene.objects[0].moved([0, 0, drop]),), lid=lid, floor=floor, support=floor.height)
    assert_shapes(answer(scene, replace(RIG, aperture=(0.45, 0.45)), volume=None), scene, 0.6)


def test_an_object_that_reaches_above_the_volume_is_not_cut_short():
    scene = scene_of([box(0.06, 0.06, 0.16)], "box")
    capture = replace(simulate(scene, WIDE), volume=(-0.15, 0.15, -0.15, 0.15, SUPPORT - 0.03, SUPPORT + 0.08))
    with pytest.raises(InadequateScanError, match="deeper volume") as refusal:
        pipeline.reconstruct(capture)
    top = re.search(r"its top is at z = (\S+) m", str(refusal.value))[1]
    assert float(top) == pytest.approx(SUPPORT + 0.16, abs=0.008)


def test_a_scan_that_stops_short_of_the_object_is_not_empty():
    scene = scene_of([BALL], "box")
    capture = simulate(
        replace(scene, objects=(scene.objects[0].moved([0.19, 0, 0]),)), replace(RIG, aperture=(0.45, 0.3))
    )
    with pytest.raises(InadequateScanError, match="too small"):
        pipeline.reconstruct(Capture.of(capture.sweep, capture.whole()[: int(0.7 * capture.frames)], capture.volume))


def test_what_a_scan_did_not_pass_over_is_unknown():
    scene = scene_of([BRICK], "box")
    result = answer(scene, RIG, volume=(-0.15, 0.4, -0.15, 0.15, -0.36, -0.1))
    assert_shapes(result, scene)
    (unknown,) = result.unknown
    assert unknown.centre == pytest.approx([0.305, 0, -0.23], abs=0.01)
    assert np.abs(unknown.rotation) @ unknown.size == pytest.approx([0.19, 0.3, 0.26], abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_plastic_block_on_a_bright_floor(seed):
    scene = scene_of([box(0.06, 0.06, 0.06)], "box", seed)
    plastic = Material(-0.22, diffuse=0.05, index=1.55, transmission=0.9, loss=10)
    scene = replace(scene, materials=(plastic,), floor=replace(scene.floor, reflection=0.6))
    assert_shapes(answer(scene), scene, 0.5)


def test_a_foil_lined_lid_is_no_empty_box():
    scene = scene_of([BRICK], "box")
    with pytest.raises(InadequateScanError, match="opaque"):
        answer(replace(scene, lid=replace(scene.lid, reflection=-1, transmission=1e-4, liner=0)))


def test_a_metal_bar_against_a_wall():
    scene = traced([box(0.22, 0.015, 0.015)], "rays-tight")
    assert_shapes(answer(scene), scene, 0.5)


@pytest.mark.parametrize(
    "where",
    [pytest.param("under the lid", marks=known_fault("its top is subtracted with the lid")), "on a metal table"],
)
def test_a_plastic_ball(where):
    scene = traced([BALL], "rays-box", "plastic")
    if where == "under the lid":
        height = scene.objects[0].vertices[:, 2].max() + 0.001 + scene.cover.laminate.thickness
        scene = replace(scene, cover=replace(scene.cover, height=height, slope=(0, 0), warp=np.zeros((0, 4))))
    else:
        scene = replace(scene, floor=replace(scene.floor, laminate=Laminate(METAL)))
    assert_shapes(answer(scene), scene)


@pytest.mark.parametrize("size", [(0.2, 0.12), (0.15, 0.15)])
@pytest.mark.parametrize("bodies", [[], [BALL]], ids=["empty", "ball"])
def test_a_small_carton_is_not_the_object(size, bodies):
    scene = scene_of(bodies, "carton")
    scene = replace(scene, carton=replace(scene.carton, size=np.array(size)))
    assert_shapes(answer(scene), scene)


def test_two_cartons_have_their_own_walls():
    scene = traced([BRICK.moved([-0.1, 0, 0]), BALL.moved([0.1, 0, 0])], "rays-pair")
    result = answer(scene, replace(RIG, aperture=(0.5, 0.5)))
    assert_shapes(result, scene)
    assert sum(panel.name.startswith("wall") for panel in result.proposal.panels) == 8


def test_a_full_case_is_not_empty_and_has_walls():
    scene = traced(in_rows([box(0.07, 0.05, 0.06)] * 6, None), "rays-case", "dry")
    result = answer(scene)
    assert result.objects
    assert sum(panel.name.startswith("wall") for panel in result.proposal.panels) == 4


@known_fault("it is subtracted with the floor, and the scan is refused")
def test_a_large_flat_plastic_item():
    scene = scene_of([box(0.3, 0.38, 0.02)], "box")
    scene = replace(scene, materials=(Material(-0.22, diffuse=0.05, index=1.55, transmission=0.9, loss=10),))
    assert_shapes(answer(scene, replace(RIG, aperture=(0.45, 0.6))), scene, 0.5)


@known_fault("the shape reaches down towards the floor")
@pytest.mark.parametrize("thickness", [0.06, 0.1])
def test_an_object_on_foam_is_not_stretched_to_the_floor(thickness):
    scene = replace(scene_of([BALL], "cover"), floor=Sheet(SUPPORT - thickness, 0.4))
    assert_shapes(answer(scene), scene, 0.8)
