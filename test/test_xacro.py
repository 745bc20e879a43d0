from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from waveformer_ros.readers.messages import RADAR_FRAME
from waveformer_ros.ti.cfg import RECOMMENDED, load_chirps

xacro = pytest.importorskip("xacro")

ROBOT = f"""<robot name="cell" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="{Path(__file__).parents[1] / "resource/radar.urdf.xacro"}"/>
  <link name="tool0"/>
  <xacro:waveformer_radar parent="tool0" antenna="0.01 0.02 0.04" size="0.1 0.09 0.04">
    <origin xyz="0 0 0.005" rpy="0 0 1.5"/>
  </xacro:waveformer_radar>
  <xacro:waveformer_radar parent="tool0" antenna="0 0 0" size="0.1 0.1 0.1" name="other" receivers="0.004">
    <origin/>
  </xacro:waveformer_radar>
</robot>"""


def test_the_macro_gives_the_frames_that_the_bridge_expects(tmp_path):
    (tmp_path / "cell.xacro").write_text(ROBOT)
    robot = ElementTree.fromstring(xacro.process_file(str(tmp_path / "cell.xacro")).toxml())
    joints = {joint.find("child").get("link"): joint for joint in robot.iter("joint")}

    def place(link):
        return joints[link].find("parent").get("link"), np.array(joints[link].find("origin").get("xyz").split(), float)

    assert {link.get("name") for link in robot.iter("link")} == {"tool0", *joints}
    assert joints["radar_mount"].find("origin").get("rpy") == "0 0 1.5"
    assert place(RADAR_FRAME) == ("radar_mount", pytest.approx([0.01, 0.02, 0.04]))
    for number, receiver in enumerate(load_chirps(RECOMMENDED, {}).antenna_table()[:4]):
        assert place(f"radar_rx{number}") == (RADAR_FRAME, pytest.approx(receiver))
    assert {link for link in joints if link.startswith("other")} == {"other_mount", "other", "other_rx0"}
    assert robot.find("link[@name='radar_mount']/collision/origin").get("xyz") == "0 0 0.02"
