"""Drive the waypoints of `waveformer plan` through MoveIt while the radar scans, and print the verdict.

    python scan_with_moveit.py waypoints.csv --group ur_manipulator --frame base_link --volume X0 X1 Y0 Y1 Z0 Z1

Jog the arm near the first waypoint beforehand: it goes there in a straight line.
"""

import argparse
from pathlib import Path

import numpy as np
import rclpy
from moveit_msgs.action import ExecuteTrajectory
from moveit_msgs.msg import MoveItErrorCodes
from moveit_msgs.srv import GetCartesianPath
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from waveformer_ros.action import Scan
from waveformer_ros.nodes.conversions import to_pose
from waveformer_ros.readers.pose_tables import read_poses

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("waypoints", type=Path)
parser.add_argument("--group", required=True, help="MoveIt's planning group")
parser.add_argument("--frame", required=True, help="the frame of the waypoints")
parser.add_argument("--link", default="radar", help="the radar's frame, which must be a link of the URDF")
parser.add_argument("--volume", required=True, type=float, nargs=6, metavar="M", help="as `waveformer plan` prints it")
arguments = parser.parse_args(rclpy.utilities.remove_ros_args()[1:])
plan = read_poses(arguments.waypoints)

rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # so that Ctrl-C can still cancel the goals
node = rclpy.create_node("scan_with_moveit")
planner = node.create_client(GetCartesianPath, "compute_cartesian_path")
finish = node.create_client(Trigger, "radar/finish_scan")
arm = ActionClient(node, ExecuteTrajectory, "execute_trajectory")
radar = ActionClient(node, Scan, "radar/scan")
if not (planner.wait_for_service(20) and arm.wait_for_server(20) and radar.wait_for_server(20)):
    raise SystemExit("start move_group, and occluded_grasp.launch.py with input:=live")


def wait(future):
    while not future.done():
        rclpy.spin_once(node, timeout_sec=0.1)
    return future.result()


def move(pose, seconds):
    """In a straight line, and in no less than the planned time: MoveIt itself limits only the joints' speeds."""
    request = GetCartesianPath.Request(group_name=arguments.group, link_name=arguments.link, waypoints=[pose])
    request.header.frame_id, request.start_state.is_diff = arguments.frame, True
    request.max_step, request.avoid_collisions = 0.005, True
    request.max_velocity_scaling_factor = request.max_acceleration_scaling_factor = 0.2
    path = wait(planner.call_async(request))
    if path.error_code.val != MoveItErrorCodes.SUCCESS:
        raise SystemExit(f"MoveIt refused to plan, with error {path.error_code.val}: check --group and --frame")
    if path.fraction < 1:
        raise SystemExit(f"MoveIt reaches only {path.fraction:.0%} of the way to {pose.position}")
    points = path.solution.joint_trajectory.points
    times = [Duration.from_msg(point.time_from_start).nanoseconds / 1e9 for point in points]
    if len(points) < 2:  # the arm is there already
        return
    if not times[-1]:  # MoveIt reports success even when it could not time the path
        raise SystemExit("MoveIt's path has no times: give every joint an acceleration limit in joint_limits.yaml")
    stretch = max(1.0, seconds / times[-1])
    for point, time in zip(points, times, strict=True):
        point.time_from_start = Duration(seconds=time * stretch).to_msg()
        point.velocities = [value / stretch for value in point.velocities]
        point.accelerations = [value / stretch**2 for value in point.accelerations]
    motion = wait(arm.send_goal_async(ExecuteTrajectory.Goal(trajectory=path.solution)))
    try:
        code = wait(motion.get_result_async()).result.error_code.val
    except KeyboardInterrupt:
        wait(motion.cancel_goal_async())
        raise
    if code != MoveItErrorCodes.SUCCESS:
        raise SystemExit(f"the arm stopped with MoveIt's error {code}")


poses = [to_pose(*pose) for pose in zip(*plan.at(plan.times), strict=True)]
move(poses[0], 3.0)
frames = []
scan = wait(
    radar.send_goal_async(Scan.Goal(volume=arguments.volume), lambda update: frames.append(update.feedback.frames))
)
verdict = scan.get_result_async()
try:
    while not (any(frames) or verdict.done()):  # the arm moves once the radar streams
        rclpy.spin_once(node, timeout_sec=0.1)
    for pose, seconds in zip(poses[1:], np.diff(plan.times), strict=True):
        if not verdict.done():
            move(pose, seconds)
    wait(finish.call_async(Trigger.Request()))
    status = wait(verdict).result.status
finally:
    if not verdict.done():
        wait(scan.cancel_goal_async())
print(f"{status.state}: {status.reason}")
raise SystemExit({"done": 0, "empty": 3}.get(status.state, 2))
