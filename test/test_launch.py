import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_an_outside_client_gets_the_cloud_from_the_launch_file_which_leaves_no_file_behind(tmp_path):
    for name in ("launch_ros", "launch_testing", "sensor_msgs_py", "tf2_ros", "tf_transformations"):
        pytest.importorskip(name, reason=f"{name} comes only with a full ROS")
    command = [sys.executable, "-m", "launch_testing.launch_test", Path(__file__).with_name("outside_client.py")]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}, timeout=400).returncode == 0
    assert not list(tmp_path.glob("launch_params_*"))
