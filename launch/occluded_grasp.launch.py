"""The bridge, the reconstruction node and the selection node."""

import atexit
import json
import os
import tempfile
from pathlib import Path

from ament_index_python import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import LaunchDescription
from waveformer_ros.nodes.launch_config import launch_config

CONFIG = get_package_share_path("waveformer_ros") / "config"
ARGUMENTS = {
    "input": ("", "a capture, a bag, a recorded .bin, demo, live or emulated; with none, wait for measurements"),
    "params_file": (str(CONFIG / "params.yaml"), "the nodes' parameters"),
    "calibration": ("", "a second parameter file, as `waveformer calibrate` writes it"),
    "method": ("", "default or paper, in place of the file's"),
    "namespace": ("", "of the nodes and their topics"),
}


def stop_if_misconfigured(event, _):
    return Shutdown(reason="a node is wrongly configured") if event.returncode == 2 else None


def file_of(overrides):
    """A parameter file that lasts as long as the launch.

    Its pattern is not /**, because only a pattern of its own wins over every section of the user's files.
    """
    with tempfile.NamedTemporaryFile("w", prefix="launch_params_", delete=False) as file:
        json.dump({"/**/*": {"ros__parameters": overrides}}, file, ensure_ascii=False)
    path = Path(file.name)
    atexit.register(path.unlink, missing_ok=True)
    return path


def nodes(context):
    given = context.launch_configurations
    files = [Path(given[name]).expanduser() for name in ("params_file", "calibration") if given[name]]
    for file in files:
        if not file.is_file():  # launch_ros would go on without it
            raise FileNotFoundError(f"the parameter file {file} does not exist")
    executables, overrides = launch_config(given["input"], given["method"])
    if overrides:
        files.append(file_of(overrides))
    profile = os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE", str(CONFIG / "fastdds.xml"))
    return [
        Node(
            package="waveformer_ros",
            executable=executable,
            name="radar_bridge" if executable == "bridge" else executable,
            namespace=given["namespace"] or None,
            parameters=files,
            additional_env={"FASTRTPS_DEFAULT_PROFILES_FILE": profile},
            output="screen",
            on_exit=stop_if_misconfigured,
        )
        for executable in executables
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=value, description=text) for name, (value, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
