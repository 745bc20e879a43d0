"""From the segmenter's maps to objects, cartons, lids and floors, and from the completion's to solids."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from test_scenes import BRICK, RIG, SUPPORT, scene_of

from waveformer_ros import pipeline
from waveformer_ros.completion.features import CHANNELS, PIXEL, FeatureMaps
from waveformer_ros.completion.shapes import Completion
from waveformer_ros.errors import InadequateScanError
from waveformer_ros.geometry.meshes import Body
from waveformer_ros.sar.range_gate import GatedScan
from waveformer_ros.scene.observation import Focused, detect
from waveformer_ros.scene.walls import INSET, find_cartons
from waveformer_ros.settings import Settings
from waveformer_ros.simulation.procedural import block, join
from waveformer_ros.simulation.rig import simulate
from waveformer_ros.simulation.scenes import Carton, Material
from waveformer_ros.training.targets import true_maps, true_segments

AXIS = PIXEL * np.arange(-60, 61)


def cartons_in(*cartons):
    inside = np.max([carton.depth_inside(AXIS[:, None], AXIS) for carton in cartons], axis=0) > INSET
    return find_cartons(inside * 1.0, np.full(inside.shape, -0.2), AXIS, AXIS)


@pytest.mark.parametrize("heading", [0, 0.3, -0.7])
def test_two_cartons_that_touch_are_two_rectangles(heading):
    way = np.array([np.cos(heading), np.sin(heading)])
    true = [Carton(way * at, np.array(size), heading, -0.2) for at, size in ((-0.07, (0.14, 0.16)), (0.05, (0.1, 0.1)))]
    found = cartons_in(*true)
    assert len(found) == 2
    for walls, carton in zip(found, true, strict=True):
        assert walls.seen.all()
        assert walls.axes @ walls.limits.mean(0) == pytest.approx(carton.centre, abs=0.002)
        assert np.ptp(walls.limits, axis=0) == pytest.approx(carton.size, abs=0.003)


def test_a_wall_past_the_edge_of_the_image_is_not_seen():
    (walls,) = cartons_in(Carton(np.array([0.15, 0]), np.array([0.3, 0.2]), 0.1, -0.2))
    assert walls.seen.tolist() == [[True, True], [False, True]]


def told(scene, change=lambda segments: segments):
    """The observation that a perfect segmenter would lead to, after a change to what it says."""
    seen = pipeline.observe(GatedScan.of(simulate(scene, RIG)))
    focused = Focused(seen.cleared, seen.aperture, seen.spectrum, seen.ghosts, seen.flutes)
    return detect(focused, lambda _, cfar: change(true_segments(scene, cfar.x, cfar.y, cfar.z)[0]))


@pytest.mark.parametrize(("setting", "names"), [("cover", ["lid"]), ("table", ["floor"]), ("box", ["lid", "floor"])])
def test_a_reflector_is_a_lid_or_a_floor_as_the_segmenter_says(setting, names):
    scene = scene_of([BRICK], setting)
    scene = replace(scene, floor=None) if setting == "cover" else scene
    assert [panel.name for panel in pipeline.propose(told(scene), Settings()).panels] == names


def test_an_echo_that_the_segmenter_passes_over_is_not_called_nothing():
    observation = told(scene_of([BRICK], "box"), lambda said: replace(said, objects=0 * said.objects))
    with pytest.raises(InadequateScanError, match="something echoes near"):
        pipeline.propose(observation, Settings())


def test_a_box_that_the_segmenter_is_unsure_of_is_not_called_empty():
    observation = told(scene_of([], "box"), lambda said: replace(said, objects=said.objects + 0.4))
    with pytest.raises(InadequateScanError, match="something may lie near"):
        pipeline.propose(observation, Settings())


def as_a_carton(said):
    return replace(said, objects=0 * said.objects, cartons=said.objects, rims=said.tops)


def test_a_lid_with_nothing_under_it_is_the_top_of_an_object():
    scene = replace(scene_of([BRICK], "bare"), floor=None)
    proposal = pipeline.propose(told(scene, as_a_carton), Settings())
    ((candidate,),) = proposal.candidates
    assert np.ptp(candidate.shape.points, axis=0)[:2] == pytest.approx([0.08, 0.05], abs=0.005)


def test_a_small_carton_that_hides_the_floor_is_not_called_empty():
    slab = Body(*block(np.array([0.12, 0.1, 0.07]), 0.002)).moved([0, 0, 0.035])
    with pytest.raises(InadequateScanError, match="opaque"):
        pipeline.propose(told(scene_of([slab], "table"), as_a_carton), Settings())


def test_a_top_as_large_as_a_lid_is_an_objects():
    slab = Body(*block(np.array([0.2, 0.17, 0.06]), 0.002)).moved([0, 0, 0.03])
    scene = replace(scene_of([slab], "table"), materials=(Material(-0.2, index=1.05, transmission=0.9),))
    observation = told(scene)
    assert [round(top.level - SUPPORT, 2) for top in observation.detections.flat_tops] == [0.06]
    assert observation.detections.lid is None


def completion_of(*bodies):
    """The maps of a perfect network."""
    true = true_maps(bodies, AXIS, AXIS)
    features = FeatureMaps(np.zeros((len(CHANNELS), len(AXIS), len(AXIS))), AXIS, AXIS, 0.0)
    return Completion(
        features, true.outline, true.top, true.bottom, None, true.seam, true.gap, true.ceiling, true.ground
    )


def test_objects_that_touch_are_parted_along_their_seam():
    completion = completion_of(BRICK.moved([-0.04, 0, 0]), BRICK.moved([0.04, 0.01, 0]))
    middles = sorted(completion.solid(mask).vertices[:, 0].mean() for mask in completion.parts())
    assert middles == pytest.approx([-0.04, 0.04], abs=0.002)
    assert len(replace(completion, seams=completion.seams & False).parts()) == 1


def test_the_gap_under_an_overhang_is_left_open():
    plates = [(block(np.array([0.08, 0.06, 0.006])), [0, 0, z]) for z in (0.003, 0.047)]
    parts = [*plates, (block(np.array([0.01, 0.06, 0.05])), [-0.045, 0, 0.025])]
    completion = completion_of(Body(*join([(vertices + at, faces) for (vertices, faces), at in parts])))
    (mask,) = completion.parts()
    solid = completion.solid(mask)
    mesh = trimesh.Trimesh(solid.vertices, solid.faces, process=False)
    assert mesh.is_volume
    assert mesh.volume == pytest.approx(2 * 0.08 * 0.06 * 0.006 + 0.01 * 0.06 * 0.05, rel=0.25)
    x, y, z = solid.sample(4000)[0].T
    assert not ((x > -0.03) & (x < 0.03) & (np.abs(y) < 0.025) & (np.abs(z - 0.025) < 0.015)).any()
