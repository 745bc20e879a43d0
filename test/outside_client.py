"""A launch_testing test: the launch file, seen by a client that uses only what ROS ships."""

import os
import tempfile
import time
import unittest
from pathlib import Path

import launch_testing.actions
import launch_testing.asserts
import numpy as np
import rclpy
import tf2_ros
import tf_transformations
from ament_index_python import get_package_share_path
from launch.actions import IncludeLaunchDescription
from rclpy.action import ActionClient
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from scipy.spatial import KDTree
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py import point_cloud2
from trimesh import Trimesh
from trimesh.sample import sample_surface

from launch import LaunchDescription
from waveformer_ros.action import Scan
from waveformer_ros.pipeline import reconstruct
from waveformer_ros.readers.formats import open_capture
from waveformer_ros.readers.npz import write_npz
from waveformer_ros.simulation.rig import simulate
from waveformer_ros.simulation.scenes import demo_scene


def generate_test_description():
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    scene, folder = demo_scene(), tempfile.TemporaryDirectory()
    write_npz(path := Path(folder.name, "scan.npz"), simulate(scene))
    file = get_package_share_path("waveformer_ros") / "launch/occluded_grasp.launch.py"
    arguments = {"input": str(path), "namespace": "cell", "sigterm_timeout": "60"}  # a busy machine is slow to stop
    nodes = IncludeLaunchDescription(str(file), launch_arguments=arguments.items())
    return LaunchDescription([nodes, launch_testing.actions.ReadyToTest()]), {"scene": scene, "folder": folder}


class TestOutsideClient(unittest.TestCase):
    def test_the_cloud_lies_on_the_hidden_object(self, scene, folder):
        rclpy.init()
        self.addCleanup(rclpy.shutdown)
        node, clouds, buffer = rclpy.create_node("outside_client"), [], tf2_ros.Buffer()
        tf2_ros.TransformListener(buffer, node)
        node.create_subscription(PointCloud2, "/cell/hidden_object/cloud", clouds.append, qos_profile_sensor_data)
        deadline = time.monotonic() + 240

        def spin_until(condition):
            while not condition():
                self.assertLess(time.monotonic(), deadline)
                rclpy.spin_once(node, timeout_sec=0.1)

        spin_until(lambda: len(clouds) > 1 and buffer.can_transform("base", clouds[-1].header.frame_id, Time()))
        header = clouds[-1].header
        transform = buffer.lookup_transform("base", header.frame_id, header.stamp).transform
        turn, place = transform.rotation, transform.translation
        rotation = tf_transformations.quaternion_matrix([turn.x, turn.y, turn.z, turn.w])[:3, :3]
        points = point_cloud2.read_points(clouds[-1], ("x", "y", "z"))
        points = np.c_[points["x"], points["y"], points["z"]]
        self.assertGreater(points[:, 2].min(), 0)
        body = scene.objects[0]
        truth, _ = sample_surface(Trimesh(body.vertices, body.faces), 16384, seed=0)
        points = points @ rotation.T + [place.x, place.y, place.z]
        self.assertGreater(np.mean(KDTree(truth).query(points)[0] < 0.005), 0.7)
        without_ros = reconstruct(open_capture(Path(folder.name, "scan.npz"))).objects[0].points
        self.assertLess(np.mean(KDTree(without_ros).query(points)[0]), 1e-4)

        # /tf is volatile, and the first replay may have ended before the listener was discovered.
        action = ActionClient(node, Scan, "/cell/radar/scan")
        spin_until(action.server_is_ready)
        spin_until((goal := action.send_goal_async(Scan.Goal())).done)
        spin_until((outcome := goal.result().get_result_async()).done)
        self.assertEqual(outcome.result().result.status.state, "done")
        self.assertTrue(buffer.can_transform("base", "radar_rx0", Time()))


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_every_node_exits_cleanly(self, proc_info, folder):
        folder.cleanup()
        launch_testing.asserts.assertExitCodes(proc_info)
