import json
import resource
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from matplotlib.collections import LineCollection
from matplotlib.image import imread
from scipy.spatial.transform import Rotation
from solids import ball, brick, carton, reconstruction_of, shape_of

from waveformer_ros.errors import InputError
from waveformer_ros.grasping.grasps import plan_grasps
from waveformer_ros.output import picture
from waveformer_ros.output.colours import ERROR_RANGE, MEASURED, error_rgb
from waveformer_ros.output.destinations import Destinations
from waveformer_ros.output.meshes import panel_mesh, simplified
from waveformer_ros.output.ply import cloud_table, write_ply
from waveformer_ros.output.summary import describe_shape


@pytest.fixture(scope="module")
def two():
    shapes = [shape_of(brick((0.04, 0.09, 0.03), (-0.06, 0))), shape_of(ball(0.03, (0.05, 0.02)))]
    return reconstruction_of(shapes, carton(), imaged=True)


def everything(folder):
    return Destinations(*(folder / name for name in ("a.ply", "a.png", "a.html", "a.json", "meshes")))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_another_reader_finds_every_field_of_the_ply(two, tmp_path):
    write_ply(str(tmp_path / "a.ply"), two)
    rows = trimesh.load(tmp_path / "a.ply").metadata["_ply_raw"]["vertex"]["data"]
    assert rows.dtype.names == ("x", "y", "z", "nx", "ny", "nz", "error", "measured", "object")
    for number, shape in enumerate(two.objects):
        own = rows[rows["object"] == number]
        assert np.array_equal(own[["x", "y", "z", "nx", "ny", "nz"]].tolist(), np.c_[shape.points, shape.normals])
        assert np.array_equal(own["error"], shape.error)
        assert np.array_equal(own["measured"], shape.measured)


def test_no_objects_make_an_empty_table():
    assert len(cloud_table(reconstruction_of([]))) == 0


def test_errors_run_from_blue_to_red_and_stop_there():
    low, high, beyond = error_rgb(np.array([0, ERROR_RANGE, 1.0]))
    assert (low.argmax(), high.argmax()) == (2, 0)
    assert np.array_equal(high, beyond)


def test_a_simplified_mesh_is_watertight_and_in_place():
    vertices, faces = simplified(shape_of(ball(0.03, subdivisions=4)), faces=600)
    assert len(faces) <= 600
    assert trimesh.Trimesh(vertices, faces, process=False).is_volume
    assert np.linalg.norm(vertices - (0, 0, 0.03), axis=1) == pytest.approx(0.03, abs=0.0005)


@pytest.mark.parametrize("damage", [lambda faces: faces[1:], lambda faces: np.vstack([faces[:1, ::-1], faces[1:]])])
def test_a_simplification_with_a_hole_or_a_flipped_face_is_not_used(monkeypatch, damage):
    shape, coarse = shape_of(ball(0.03, subdivisions=4)), ball(0.03, subdivisions=1)
    monkeypatch.setattr("fast_simplification.simplify", lambda *_, **__: (coarse.vertices, damage(coarse.faces)))
    assert simplified(shape)[1] is shape.faces


@pytest.mark.parametrize("degrees", [0, 35, 80, -60])
def test_an_objects_size_does_not_depend_on_its_heading(degrees):
    shape = shape_of(brick((0.1, 0.04, 0.03), (0.5, -0.2), np.radians(degrees)))
    assert describe_shape(shape).startswith(f"100 x 40 x 30 mm at (0.500, -0.200, 0.015) m, heading {degrees} degrees")


def test_a_panel_is_a_thin_solid():
    for panel in carton():
        mesh = trimesh.Trimesh(*panel_mesh(panel))
        assert mesh.is_volume
        assert mesh.volume == pytest.approx(panel.size.prod())


def test_the_picture_shows_what_was_measured(two, tmp_path):
    def green_pixels(reconstruction):
        picture.write_picture(tmp_path / "a.png", reconstruction)
        colours = imread(tmp_path / "a.png")[..., :3]
        hue = np.array(list(bytes.fromhex(MEASURED[1:])))
        return (colours @ hue > 0.999 * np.linalg.norm(colours, axis=2) * np.linalg.norm(hue)).sum()

    shape = two.objects[1]
    unseen = replace(shape, measured=np.zeros_like(shape.measured))
    assert green_pixels(reconstruction_of([shape])) > 10 * green_pixels(reconstruction_of([unseen]))


def test_the_picture_numbers_the_objects_and_draws_each_ones_best_grasp(two):
    (completed,) = (axes for axes in picture.draw(two, plan_grasps(two)).axes if axes.get_title() == "Completed shape")
    assert [text.get_text() for text in completed.texts] == ["0", "1"]
    assert sum(isinstance(drawn, LineCollection) for drawn in completed.collections) == 2 * 2  # hidden and in view


def test_the_picture_leaves_out_what_is_lacking(two):
    def titles(reconstruction):
        return {axes.get_title().split(",")[0] for axes in picture.draw(reconstruction).axes} - {""}

    assert titles(two) > {"Radar image", "Measured surface", "Completed shape", "Error bound"}
    assert "Radar image" not in titles(reconstruction_of(two.objects))
    assert titles(reconstruction_of([])) == {"Nothing found"}


def test_meshes_and_grasps_read_back(two, tmp_path):
    grasps = plan_grasps(two)
    Destinations(tmp_path / "a.ply", grasps=tmp_path / "a.json", meshes=tmp_path / "meshes").write(two, grasps, "")
    mesh = trimesh.load(tmp_path / "meshes/object_0.stl")
    assert mesh.is_volume
    assert mesh.extents == pytest.approx((0.04, 0.09, 0.03), abs=1e-6)
    assert trimesh.load(tmp_path / "meshes/panel_floor.stl").bounds[1, 2] == pytest.approx(0, abs=1e-6)
    saved = json.loads((tmp_path / "a.json").read_text())
    assert len(saved["grasps"]) == len(grasps) > 0
    assert saved["grasps"][0]["position"] == pytest.approx(grasps[0].position, abs=1e-6)
    assert Rotation.from_quat(saved["grasps"][0]["orientation"]).as_matrix() == pytest.approx(
        grasps[0].rotation, abs=1e-5
    )
    assert [panel["name"] for panel in saved["panels"]] == [panel.name for panel in two.proposal.panels]


def test_an_earlier_scans_meshes_go_and_the_users_own_stay(two, tmp_path):
    destinations = Destinations(tmp_path / "a.ply", meshes=tmp_path)
    destinations.write(two, (), "")
    (tmp_path / "object_0_edited.stl").write_text("mine")
    destinations.write(reconstruction_of(two.objects[:1]), (), "")
    assert {path.name for path in tmp_path.iterdir()} == {"a.ply", "object_0.stl", "object_0_edited.stl"}


def test_with_nothing_there_only_the_picture_and_the_report_are_written(tmp_path):
    written = everything(tmp_path).write(reconstruction_of([], carton(), imaged=True), (), "")
    assert set(written) == set(tmp_path.iterdir()) == {tmp_path / "a.png", tmp_path / "a.html"}


@pytest.mark.parametrize("earlier", [False, True])
def test_a_full_disk_at_the_last_file_changes_nothing(two, tmp_path, earlier):
    if earlier:
        (tmp_path / "meshes").mkdir()
        for name in ("a.ply", "a.png", "a.html", "a.json", "meshes/object_0.stl", "meshes/object_7.stl"):
            (tmp_path / name).write_text("earlier")
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))  # only the report is larger
    try:
        with pytest.raises(OSError, match="too large"):
            everything(tmp_path).write(two, (), "")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_an_interrupt_changes_nothing(two, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(picture, "draw", interrupt)
    (tmp_path / "a.ply").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        everything(tmp_path).write(two, (), "")
    assert contents(tmp_path) == {tmp_path / "a.ply": b"earlier"}


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("cloud", "missing/a.ply", "does not exist"),
        ("cloud", "scan.npz", r"end its name in \.ply"),
        ("cloud", "folder.ply", "not a plain file"),
        ("picture", "a.gif", r"\.png"),
        ("meshes", "scan.npz", "not a folder"),
        ("meshes", "a.ply", "two outputs"),
    ],
)
def test_a_bad_destination_is_refused(tmp_path, kind, name, message):
    (tmp_path / "folder.ply").mkdir()
    (tmp_path / "scan.npz").touch()
    with pytest.raises(InputError, match=message):
        Destinations(**{"cloud": tmp_path / "a.ply", kind: tmp_path / name})
