"""The bridge on an emulated card, with the test as the robot."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from graph import WAIT, call, distances, heard, outcome, own_session, small_capture, status_of, tidied

# isort: split
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from scipy.spatial.transform import Rotation
from targets import free_ports
from tf2_msgs.msg import TFMessage

from waveformer_ros.action import Scan
from waveformer_ros.capture import Capture
from waveformer_ros.msg import Status
from waveformer_ros.nodes import topics
from waveformer_ros.nodes.conversions import header_at, to_transform
from waveformer_ros.nodes.emulator import Arm
from waveformer_ros.nodes.transforms import TransformTree
from waveformer_ros.output.ply import cloud_table
from waveformer_ros.pipeline import reconstruct
from waveformer_ros.readers import messages
from waveformer_ros.readers.poses import IDENTITY
from waveformer_ros.simulation.emulator import CARD_ADDRESS, Emulator, Faults


@pytest.fixture(scope="module")
def shared():
    with own_session() as client:
        for name in ("reconstruction", "selection"):
            client.runner.start(name, {})
        status_of(client, Status.IDLE, "waiting for measurements")
        client.tf = topics.TF.publisher(client)
        yield client


@pytest.fixture
def client(shared):
    with tidied(shared):
        yield shared


@contextmanager
def rig(client, folder, frames=None, faults=None, listen=False, **parameters):
    whole = small_capture()
    capture = Capture.of(whole.sweep, whole.whole()[:frames])
    ports = free_ports()
    with Emulator(capture, faults=faults, **ports) as emulator:
        (folder / "radar.cfg").write_text(emulator.cfg_text)
        parameters |= ports | emulator.chirps.parameters()
        if not listen:
            parameters |= {"serial_port": emulator.serial_port, "cfg": str(folder / "radar.cfg")}
        parameters |= {"input": "live", "card_address": CARD_ADDRESS, "path_bias": capture.sweep.path_bias}
        client.runner.start("bridge", parameters)
        try:
            yield emulator
        finally:
            client.runner.stop("bridge")
            client.until(lambda: not client.count_publishers(client.resolve_topic_name(topics.MEASUREMENTS.name)), WAIT)


def drive(client, emulator, delay=0.0):
    arm = Arm(emulator, client.tf, "base", "radar")
    return client.create_timer(0.02, lambda: arm.publish(delay))


def finish(client, emulator, handle):
    client.until(emulator.finished.is_set, WAIT)
    client.linger(0.3)
    assert call(client, topics.FINISH_SERVICE).success
    return outcome(client, handle)


def batches_of(sent):
    decoder = messages.Decoder()
    start = max(at for at, message in enumerate(sent) if message.number == 0)
    return [batch for message in sent[start:] if (batch := decoder.decode(message)) is not None]


def test_a_live_scan_with_late_tf_gives_the_cloud_of_the_file(client, tmp_path):
    capture, diagnostics = small_capture(), heard(client, topics.DIAGNOSTICS)
    with rig(client, tmp_path, card_timeout=20, tf_timeout=20) as emulator:
        drive(client, emulator, delay=0.7)
        state, status = finish(client, emulator, client.start_scan(Scan.Goal(volume=list(capture.volume))))
        assert (state, status.frames, status.dropped) == (GoalStatus.STATUS_SUCCEEDED, capture.frames, 0), status
        assert np.mean(distances(client.table(WAIT), cloud_table(reconstruct(capture)))) < 0.001
        assert not any(info.node_name == "radar_bridge" for info in client.get_publishers_info_by_topic("/tf"))

    def reported(key):
        return [float(pair.value) for array in diagnostics for pair in array.status[0].values if pair.key == key]

    assert np.median([rate for rate in reported("frames_per_second") if rate]) == pytest.approx(333, rel=0.2)
    assert set(reported("lost_packets")) == set(reported("frames_without_pose")) == {0}
    assert -90 < max(reported("signal_dbfs")) < 0 < client.until(lambda: reported("coverage"), WAIT)[-1]


def test_poses_come_through_a_robots_tree_at_20_hz_and_what_is_dropped_is_counted(client, tmp_path):
    """As on a UR arm, `base` hangs off `base_link`, half a turn about z. The wrist turns, and TF pauses once."""
    sent, start, offset = heard(client, topics.MEASUREMENTS), time.time(), np.array([0.01, 0.0, 0.002])
    half_turn, mount = Rotation.from_euler("z", np.pi), np.array([0.0, 0.0, 0.1])
    published = [start]

    def wrist(stamps):
        elapsed = np.atleast_1d(stamps - start)[:, None]
        return elapsed * [0.02, 0.0, 0.0] + [0.3, 0.1, 0.5], Rotation.from_rotvec(elapsed * [0.0, 0.3, 0.0])

    def publish():
        while (stamp := published[0] + 0.05) < time.time():
            published[0] = stamp
            if not 1.0 < stamp - (emulator.started_at or np.inf) < 1.5:
                position, rotation = wrist(stamp)
                pose = to_transform(header_at(stamp, "base_link"), "tool", position[0], rotation.as_quat()[0])
                client.tf.publish(TFMessage(transforms=[pose]))

    static = topics.TF_STATIC.publisher(client)
    base = to_transform(header_at(0, "base_link"), "base", np.zeros(3), half_turn.as_quat())
    static.publish(TFMessage(transforms=[base, to_transform(header_at(0, "tool"), "sensor", mount, IDENTITY)]))
    settings = {"radar_frame": "sensor", "antenna_offset": offset.tolist(), "card_timeout": 20, "tf_timeout": 20}
    with rig(client, tmp_path, 900, Faults(loss=0.02), listen=True, **settings) as emulator:
        client.create_timer(0.02, publish)
        handle, reports = client.start_scan(), heard(client, topics.DIAGNOSTICS)
        client.until(lambda: any(pair.key == "packets" for array in reports for pair in array.status[0].values), WAIT)
        emulator.trigger()
        finish(client, emulator, handle)
        client.until(lambda: sent[-1].last, WAIT)
    client.destroy_publisher(static)

    for batch in batches_of(sent):
        positions, rotations = wrist(batch.stamps)
        np.testing.assert_allclose(
            batch.tx_positions, half_turn.apply(positions + rotations.apply(mount + offset)), atol=1e-6
        )
        first_receiver = (half_turn * rotations).apply(emulator.chirps.antenna_table()[0])
        offsets = batch.rx_offsets.reshape(len(batch.stamps), -1, 3)  # a batch of one frame has no axis of frames
        np.testing.assert_allclose(offsets[:, 0], first_receiver, atol=1e-7)
    assert 150 < sent[-1].dropped < 300 and sent[-1].frames + sent[-1].dropped == pytest.approx(900, abs=5)
    assert any("lost packets" in note for note in sent[-1].notes) and any(
        "gaps of TF" in note for note in sent[-1].notes
    )


def test_a_goal_that_is_too_short_for_the_raster_says_so(client, tmp_path):
    with rig(client, tmp_path, 500, card_timeout=20, tf_timeout=20) as emulator:
        drive(client, emulator)
        reason = finish(client, emulator, client.start_scan())[1].reason
    assert "the scan is too small" in reason and "volume" not in reason


def test_one_round_of_the_executor_takes_a_whole_backlog_of_tf(client):
    tree, rounds = TransformTree(client, "floor", "arm", 60.0), []
    client.until(lambda: client.tf.get_subscription_count(), WAIT)
    for step in range(500):
        pose = to_transform(header_at(100 + step / 500, "floor"), "arm", np.zeros(3), IDENTITY)
        client.tf.publish(TFMessage(transforms=[pose]))
    client.until(lambda: rounds.append(1) or tree.horizon > 100.997, WAIT)
    assert len(rounds) < 250


def test_missing_tf_and_tf_on_another_clock_are_named(client, tmp_path):
    with rig(client, tmp_path, tf_timeout=1.0):
        state, status = outcome(client, client.start_scan())
        assert state == GoalStatus.STATUS_ABORTED and "TF has no path from base to radar" in status.reason
        status_of(client, Status.FAILED, "TF has no path")

        pose = to_transform(header_at(12.0, "base"), "radar", np.zeros(3), IDENTITY)
        client.create_timer(0.05, lambda: client.tf.publish(TFMessage(transforms=[pose])))
        assert "behind the radar's frames" in outcome(client, client.start_scan())[1].reason


@pytest.mark.parametrize(("listen", "reason"), [(True, "no data came from"), (False, "in mid-scan")])
def test_a_silent_card_ends_in_a_clear_status(client, tmp_path, listen, reason):
    with rig(client, tmp_path, 300, listen=listen, card_timeout=3.0) as emulator:
        drive(client, emulator)
        assert reason in outcome(client, client.start_scan())[1].reason
        status_of(client, Status.FAILED, reason)


@contextmanager
def move_group(client, duration):
    """A stand-in for MoveIt whose paths take `duration` seconds. It lists each waypoint's y and each move's seconds."""
    actions = pytest.importorskip("moveit_msgs.action")
    from moveit_msgs.srv import GetCartesianPath
    from rclpy.action import ActionServer
    from trajectory_msgs.msg import JointTrajectoryPoint

    reached, seconds = [], []

    def on_plan(request, response):
        reached.append(request.waypoints[0].position.y)
        response.fraction, response.error_code.val = 1.0, response.error_code.SUCCESS
        end = JointTrajectoryPoint(velocities=[0.0], time_from_start=Duration(sec=duration))
        response.solution.joint_trajectory.points = [JointTrajectoryPoint(), end]
        return response

    def on_execute(goal):
        seconds.append(goal.request.trajectory.joint_trajectory.points[-1].time_from_start.sec)
        goal.succeed()
        result = actions.ExecuteTrajectory.Result()
        result.error_code.val = result.error_code.SUCCESS
        return result

    service = client.create_service(GetCartesianPath, "compute_cartesian_path", on_plan)
    server = ActionServer(client, actions.ExecuteTrajectory, "execute_trajectory", on_execute)
    yield reached, seconds
    server.destroy()
    client.destroy_service(service)


def run_moveit_example(client, folder):
    """Its output and its errors."""
    rows = "".join(f"{2 * n},0.3,{n / 10},0.4,0,1,0,0\n" for n in range(3))
    (folder / "waypoints.csv").write_text(f"time,x,y,z,qx,qy,qz,qw\n{rows}")
    command = [sys.executable, Path(__file__).parents[1] / "examples/scan_with_moveit.py", folder / "waypoints.csv"]
    command += ["--group", "arm", "--frame", "base", "--volume", *map(str, small_capture().volume)]
    command += ["--ros-args", "-r", f"__ns:={client.get_namespace()}"]
    client.statuses.clear()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as example:
        try:
            client.until(lambda: example.poll() is not None, WAIT)
        finally:
            example.kill()
        return example.communicate()


def test_the_moveit_example_scans_while_it_drives_every_waypoint(client, tmp_path):
    with move_group(client, 1) as moves, rig(client, tmp_path) as emulator:
        drive(client, emulator)
        output, _ = run_moveit_example(client, tmp_path)
        status = client.verdict(WAIT)
    assert output == f"{status.state}: {status.reason}\n"
    assert moves == ([0.0, 0.1, 0.2], [3, 2, 2]) and status.frames


def test_the_moveit_example_never_executes_an_untimed_path(client, tmp_path):
    with move_group(client, 0) as (_, executed), rig(client, tmp_path):
        assert "acceleration limit" in run_moveit_example(client, tmp_path)[1]
    assert not executed
