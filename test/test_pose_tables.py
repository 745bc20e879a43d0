import numpy as np
import pytest
from hypothesis import given
from targets import edited, edits, fuzz, read_or_refuse

from waveformer_ros.errors import InputError
from waveformer_ros.readers.pose_tables import read_poses

TABLE = np.array([[1.7e9 + at / 8, 0.5 + at / 100, at % 2 / 10, 0.25, 0.6, 0.8, 0, 0] for at in range(4)])
HEADER = "time,x,y,z,qx,qy,qz,qw\n"
ROWS = "".join(",".join(map(str, row)) + "\n" for row in TABLE.tolist())
W_FIRST = "".join(" ".join(map(str, row)) + "\n" for row in TABLE[:, [0, 1, 2, 3, 7, 4, 5, 6]].tolist())
LEVEL = "".join(",".join(map(str, row)) + "\n" for row in TABLE[:, :4].tolist())
ROS_HEADER = "stamp,frame_id,pose.position.x,pose.position.y,pose.position.z," + ",".join(
    f"pose.orientation.{axis}" for axis in "xyzw"
)


def read(tmp_path, text, notes=None):
    (tmp_path / "poses.csv").write_bytes(text.encode())
    poses = read_poses(tmp_path / "poses.csv", notes)
    return np.column_stack([poses.times, poses.positions, poses.quaternions])


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        HEADER + ROWS,
        "# ground truth\n# timestamp tx ty tz qx qy qz qw\n" + ROWS.replace(",", " "),
        "# t x y z qw qx qy qz\n" + W_FIRST,
        "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
        (HEADER + ROWS).replace(",", ";").replace(".", ","),
        (HEADER + ROWS).replace(",", "\t"),
        (HEADER + ROWS).replace(",", " , ").replace("\n", ",\n\n,,,,,,,,\n"),
        "Scan of 3 May\n\n" + HEADER + ROWS.replace("\n", "  # fine\n", 1),
        "".join('"' + line.replace(",", '","') + '"\n' for line in (HEADER + ROWS).splitlines()),
        "Time (s),X [m],Y [m],Z [m],QX,QY,QZ,QW\n" + ROWS,
        "," + HEADER + "".join(f"{at},{line}\n" for at, line in enumerate(ROWS.splitlines())),
        ROS_HEADER + "\n" + "".join(line.replace(",", ",base,", 1) + "\n" for line in ROWS.splitlines()),
        HEADER + "".join(reversed(ROWS.splitlines(keepends=True))) + HEADER + ROWS,
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text), TABLE, rtol=0, atol=1e-9)


def logged(header, row, separator=","):
    rows = [row(*values) for values in TABLE.tolist()]
    return "\n".join([header, *(separator.join(map(str, cells)) for cells in rows)])


def split_time(time):
    return int(time), round(time % 1 * 1e9)


UR_POSE = " ".join(f"{kind}_TCP_pose_{at}" for kind in ("target", "actual") for at in range(6))
TURN = 0.6 * np.pi, 0.8 * np.pi, 0


@pytest.mark.parametrize(
    "text",
    [
        logged(f"timestamp {UR_POSE}", lambda t, x, y, z, *_: [t, *[0] * 6, x, y, z, *TURN], " "),
        logged("", lambda t, *pose: [*split_time(t), "base", *pose]),
        logged("", lambda t, *pose: [*split_time(t), "", *pose]),
        logged("", lambda t, *pose: [*split_time(t), "odom", "radar", *pose, *[0.0] * 78]),
        logged("time,header.stamp.sec,header.stamp.nanosec,x,y,z,qx,qy,qz,qw", lambda t, *p: [0, *split_time(t), *p]),
        logged(
            "%time," + ",".join(f"field.{name}" for name in f"header.seq,header.{ROS_HEADER}".split(",")),
            lambda t, *pose: [5, 0, int(t * 1000) * 10**6, "base", *pose],
        ),
        logged(
            "#timestamp [ns], p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], "
            "v_RS_R_x [m s^-1], b_w_RS_S_x [rad s^-1]",
            lambda t, x, y, z, *q: [int(t * 1000) * 10**6, x, y, z, q[3], *q[:3], 1, 1],
        ),
        logged("", lambda t, *pose: [int(t * 1000) * 10**6, *pose]),
        logged(
            "Time (ms);X (mm);Y (mm);Z (mm);Roll (deg);Pitch (deg);Yaw (deg)",
            lambda t, x, y, z, *_: [1e3 * t, 1e3 * x, 1e3 * y, 1e3 * z, 180, 0, np.degrees(2 * np.arctan2(0.8, 0.6))],
            ";",
        ),
        logged("note," + HEADER, lambda t, *pose: ["start; slow" * (t == 1.7e9), t, *pose]),
        HEADER + "s,m,m,m,,,,\n" + ROWS,
    ],
)
def test_a_robots_own_log_gives_the_same_poses(tmp_path, text):
    table = read(tmp_path, text, notes := [])
    np.testing.assert_allclose(table[:, 0], TABLE[:, 0], rtol=0, atol=1e-6)
    np.testing.assert_allclose(table[:, 1:], TABLE[:, 1:], rtol=0, atol=1e-9)
    assert not notes


def test_a_stage_with_two_axes_lies_at_z_0(tmp_path):
    table = read(tmp_path, logged("time,x,y", lambda *values: values[:3]), notes := [])
    np.testing.assert_allclose(table[:, :4], TABLE[:, :4] * [1, 1, 1, 0])
    assert "z = 0" in notes[0]


def test_a_radar_that_does_not_look_down_is_pointed_out(tmp_path):
    read(tmp_path, ROWS.replace("0.6,0.8,0.0,0.0", "0,0,1,0"), notes := [])
    assert "look along +z" in notes[0]


def test_a_level_path_may_lack_the_orientation(tmp_path):
    assert (read(tmp_path, LEVEL, notes := [])[:, 4:] == [0, 1, 0, 0]).all()
    assert "look down" in notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no poses"),
        (HEADER, "no poses"),
        (HEADER + ROWS[:-15], "line 5 has 5 columns"),
        (HEADER + ROWS.replace("0.52", "nan"), "line 4.*finite"),
        (HEADER + ROWS.replace("0.5,", ",", 1), "line 2"),
        (HEADER + ROWS.replace("0.5,", "#REF!,", 1), "line 2"),
        (ROWS.replace("1700000000.", "1700000000000."), "give seconds"),
        (ROWS.replace("0.52", "520"), "millimetres"),
        (HEADER.replace(",x,", ",x (mm),") + ROWS, "in mm"),
        (ROWS.replace("0.6,0.8", "180,0"), "quaternion of length 180"),
        (ROWS.replace(",0.0\n", "\n"), "7 columns and no header"),
        ("time,x,y,z,roll,pitch,yaw,speed\n" + ROWS, "lacks qx qy qz qw"),
        (HEADER.replace("qw", "tx") + ROWS, "could both be x"),
        (HEADER + ROWS.replace(".", ","), "header names 8"),
        (logged("time,x,y,z,rx,ry,rz", lambda *values: values[:7]), "several conventions"),
        (logged("t,x,y,z,rotvec_x,rotvec_y,rotvec_z", lambda *values: [*values[:4], 180, 0, 0]), "_deg"),
        (logged("x,y,z", lambda *values: values[1:4]), "lacks time"),
        (logged("", lambda t, *pose: [*split_time(t), "base", f"link{pose[1]}", *pose]), "another frame"),
        (HEADER + "s,mm,mm,mm,,,,\n" + ROWS, "line 2"),
        (ROWS.replace(".125", ".0"), "all digits"),
        (LEVEL.replace("0.1,0.25", "0.0,0.35"), "not level"),
        ((HEADER + ROWS).encode("utf-16-le").decode(), "UTF-8"),
    ],
)
def test_a_wrong_or_ambiguous_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@fuzz
@given(edits)
def test_a_damaged_table_is_read_or_refused(tmp_path, changes):
    (tmp_path / "poses.csv").write_bytes(edited((HEADER + ROWS).encode(), changes))
    read_or_refuse(lambda: read_poses(tmp_path / "poses.csv"))
