from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from solids import ball, brick, carton, reconstruction_of, resting, shape_of

from waveformer_ros.errors import InputError
from waveformer_ros.evaluation.grasps import fault, fits, holds, visible_only
from waveformer_ros.grasping.grasps import plan_grasps
from waveformer_ros.grasping.gripper import TIP, Grasp, Gripper
from waveformer_ros.results import View
from waveformer_ros.simulation.bodies import Body


def from_above(tips, at=(0, 0), opening=0.08, heading=0.0):
    """The fingertips at this height, closing along y before the heading."""
    rotation = Rotation.from_euler("xz", (np.pi, heading)).as_matrix()
    return Grasp(0, np.array([*at, tips + TIP]), rotation, 0.0, opening, 1.0)


def planned(bodies, panels=(), **options):
    return plan_grasps(reconstruction_of([shape_of(body) for body in bodies], panels), **options)


BRICK = brick((0.12, 0.04, 0.03))


@pytest.mark.parametrize(
    ("grasp", "expected"),
    [
        (from_above(0.01), None),
        (from_above(-0.001), "hits the support"),
        (from_above(0.01, opening=0.038), "hits an object"),
        (from_above(0.032), "closes on 0 objects"),
        (from_above(0.01, heading=0.6, opening=0.085), "slips"),
    ],
)
def test_the_judge_names_each_fault(grasp, expected):
    assert fault(grasp, [BRICK]) == expected


@pytest.mark.parametrize(("latitude", "held"), [(0, True), (24, True), (29, False)])
def test_a_ball_slips_above_the_friction_angle(latitude, held):
    tips = 0.03 * (1 + np.sin(np.radians(latitude)))
    assert holds(from_above(tips), [ball(0.03, subdivisions=5)]) == held


def test_the_judge_minds_the_palm_walls_and_neighbours_but_not_the_lid():
    assert fault(from_above(0.01), [brick((0.04, 0.04, 0.07))]) == "hits an object"
    assert fault(from_above(0.01), [BRICK], carton(length=0.11)).startswith("hits wall")
    assert fault(from_above(-0.001), [BRICK], carton()) == "hits floor"
    assert fault(from_above(0.01), [BRICK, brick((0.03, 0.005, 0.02), (0, 0.03))]) == "closes on 2 objects"
    assert holds(from_above(0.01), [BRICK], carton(height=0.04))


def test_what_fits_is_narrow_from_above_at_any_heading():
    assert fits(brick((0.2, 0.08, 0.1), heading=0.7))
    assert not fits(brick((0.2, 0.09, 0.01), heading=0.7))


@pytest.mark.parametrize("panels", [(), carton()], ids=["no floor", "box"])
@pytest.mark.parametrize(
    ("body", "width"),
    [
        (brick((0.15, 0.05, 0.04), heading=0.5), 0.05),
        (brick((0.18, 0.02, 0.007), heading=2.0), 0.02),
        (ball(0.035), 0.07),
        (resting(trimesh.creation.cylinder(0.03, 0.12)), 0.06),
        (resting(trimesh.creation.annulus(0.057, 0.06, 0.06, sections=64)), 0.003),
    ],
    ids=["box", "thin tool", "ball", "tall can", "wide cup"],
)
def test_the_best_grasp_holds(body, width, panels):
    best = planned([body], panels)[0]
    assert fault(best, [body], panels) is None
    assert best.width == pytest.approx(width, abs=0.003)
    assert best.width < best.opening <= 0.085
    assert Rotation.from_quat(best.orientation).as_matrix() == pytest.approx(best.rotation, abs=1e-5)


def test_what_is_too_wide_or_sloped_gets_no_grasp():
    assert planned([brick((0.12, 0.1, 0.05))]) == ()
    assert planned([resting(trimesh.creation.cone(0.06, 0.04))]) == ()
    assert planned([]) == ()


def test_a_wider_gripper_takes_a_wider_box():
    gripper = Gripper(opening=0.14, palm_width=0.17)
    assert planned([brick((0.16, 0.1, 0.05))], gripper=gripper)[0].width == pytest.approx(0.1, abs=0.003)


def test_grasps_are_ranked_and_all_clear_the_neighbours():
    bodies = [brick((0.05, 0.05, 0.04), (0, y)) for y in (-0.028, 0.028)]
    grasps = planned(bodies, carton(), count=3)
    assert {grasp.object for grasp in grasps} == {0, 1}
    assert len(grasps) <= 6
    assert [grasp.score for grasp in grasps] == sorted((grasp.score for grasp in grasps), reverse=True)
    assert [fault(grasp, bodies, carton()) for grasp in grasps] == [None] * len(grasps)


def test_the_hand_leans_away_from_a_wall():
    body = ball(0.02, (0.127, 0))
    best = planned([body], carton())[0]
    assert holds(best, [body], carton())
    assert best.rotation[0, 2] > 0.2


@pytest.mark.parametrize("end", [-1, 1])
@pytest.mark.parametrize("field", ["error", "measured"])
def test_the_better_known_end_is_preferred(field, end):
    shape = shape_of(brick((0.16, 0.04, 0.03)))
    known = end * shape.points[:, 0] > 0.01
    better = {"error": np.where(known, 0.002, 0.008), "measured": known}[field]
    assert end * plan_grasps(reconstruction_of([replace(shape, **{field: better})]))[0].position[0] > 0.01


def test_a_scan_from_the_side_is_approached_from_the_side():
    body = resting(trimesh.creation.cylinder(0.025, 0.15))
    found = reconstruction_of([shape_of(body)])
    view = View(np.array([0.45, 0, 0.1]), Rotation.from_euler("y", 90, degrees=True).as_matrix())
    best = plan_grasps(replace(found, proposal=replace(found.proposal, view=view)))[0]
    assert best.rotation[0, 2] < -np.cos(np.radians(20))  # any way round a cylinder is as good
    assert holds(best, [body])


def test_the_baseline_uses_measured_points_alone():
    shape = shape_of(BRICK)
    moved = replace(shape, points=np.where(shape.measured[:, None], shape.points, 9.0))
    assert holds(plan_grasps(visible_only(reconstruction_of([moved], carton())))[0], [BRICK], carton())
    unseen = replace(shape, measured=np.zeros_like(shape.measured))
    assert plan_grasps(visible_only(reconstruction_of([unseen]))) == ()


def test_flipped_faces_do_not_change_the_verdict():
    assert holds(from_above(0.01), [Body(BRICK.vertices, BRICK.faces[:, ::-1])])


def test_a_gripper_in_millimetres_is_refused():
    with pytest.raises(InputError, match=r"opening is 85.*metres"):
        Gripper(opening=85)
