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
