"""The three real nodes, on replayed scans."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from graph import (
    WAIT,
    assert_no_cloud,
    call,
    distances,
    heard,
    outcome,
    own_session,
    points_of,
    small_capture,
    status_of,
    tidied,
)

# isort: split
from action_msgs.msg import GoalStatus
from ament_index_python import get_package_prefix
from rcl_interfaces.msg import Log
from rclpy.logging import LoggingSeverity
from rclpy.serialization import deserialize_message
from rosbags.rosbag2 import Reader
from scipy.spatial import KDTree
from std_msgs.msg import Header

from waveformer_ros.action import Scan
from waveformer_ros.msg import Measurements, Status
from waveformer_ros.nodes import topics
from waveformer_ros.nodes.bridge import WINDOW
from waveformer_ros.nodes.conversions import to_measurements
from waveformer_ros.output.ply import cloud_table
from waveformer_ros.pipeline import reconstruct
from waveformer_ros.readers import bags, messages
from waveformer_ros.readers.npz import write_npz

PARAMETERS = {"repeat_period": 0.2, "scan_timeout": 8, "preview_period": 0.2, "grasps": 2}


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    folder, capture = tmp_path_factory.mktemp("scan"), small_capture()
    write_npz(folder / "a scan: 1.npz", capture)
    bags.write_bag(folder / "bag", capture, "base_link")
    with Reader(folder / "bag") as reader:
        recorded = [bytes(raw) for _, _, raw in reader.messages(reader.topics["/radar/measurements"].connections)]
    table = cloud_table(reconstruct(capture))
    assert len(table) and len(recorded) > 3
    return SimpleNamespace(
        npz=folder / "a scan: 1.npz", bag=folder / "bag", raw=recorded, table=table, frames=capture.frames
    )


@pytest.fixture(scope="module")
def shared():
    with own_session() as client:
        for name in ("reconstruction", "selection"):
            client.runner.start(name, PARAMETERS)
        client.player = topics.MEASUREMENTS.publisher(client)
        client.until(client.player.get_subscription_count, WAIT)
        status_of(client, Status.IDLE, "waiting for measurements")
        yield client


@pytest.fixture
def client(shared):
    shared.linger(0.2)
    shared.statuses.clear()
    with tidied(shared):
        yield shared


def play(client, recorded):
    """As `ros2 bag play` does: the bag's bytes, with no heed of the reader."""
    client.statuses.clear()
    for raw in recorded:
        client.player.publish(raw)


def assert_cloud(client, scan):
    assert status_of(client, Status.DONE).frames == scan.frames
    table = client.table(WAIT)
    assert len(table) == len(scan.table)
    assert distances(table, scan.table).mean() < 1e-4  # rounding differs with the batches and the threads
    for name in ("nx", "ny", "nz", "error", "measured", "object"):
        assert np.abs(table[name]).mean() == pytest.approx(np.abs(scan.table[name]).mean(), rel=0.01)


@contextmanager
def frozen(client, node):
    client.runner.processes[node].send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        client.runner.processes[node].send_signal(signal.SIGCONT)


def start_slow_replay(client, scan, seconds):
    client.runner.start("bridge", {"input": str(scan.npz), "rate": scan.frames / seconds})
    client.until(lambda: any(status.frames for status in client.statuses if status.state == Status.SCANNING), WAIT)


def test_the_topic_gives_the_shape_of_the_library_and_a_second_scan_the_same(client, scan):
    poses, grasps, meshes = heard(client, topics.TF), heard(client, topics.GRASPS), heard(client, topics.MESHES)
    client.runner.start("bridge", {"input": str(scan.npz)})
    assert_cloud(client, scan)
    first = client.verdict()
    assert client.until(lambda: meshes and meshes[-1].meshes and grasps, WAIT)[-1].header.frame_id == "base"

    client.linger(0.5)
    state, second = outcome(client, client.start_scan())
    assert (state, second.state, second.objects) == (GoalStatus.STATUS_SUCCEEDED, Status.DONE, first.objects)
    assert second.scan != first.scan
    assert_cloud(client, scan)
    links = {(pose.header.frame_id, pose.child_frame_id) for message in poses for pose in message.transforms}
    assert links == {("base", "radar")} and "radar_rx3" in client.static

    assert call(client, topics.CLEAR_SERVICE).success
    status_of(client, Status.IDLE, "cleared")
    assert_no_cloud(client)
    assert not meshes[-1].meshes and not grasps[-1].grasps


def test_the_bridge_replays_a_bag_in_the_frame_of_the_bag(client, scan):
    client.runner.start("bridge", {"input": str(scan.bag)})
    assert_cloud(client, scan)
    client.until(lambda: client.static[client.cloud.header.frame_id].header.frame_id == "base_link", WAIT)


def test_a_looped_bag_needs_no_tf_and_gives_its_cloud_each_time(client, scan):
    runs = set()
    for _ in range(2):
        play(client, scan.raw[:1])
        status_of(client, Status.SCANNING)
        if runs:
            assert_no_cloud(client)
        play(client, scan.raw[1:])
        assert_cloud(client, scan)
        runs.add(client.verdict().run)
    assert len(runs) == 2


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda raw: raw[1:], "batch 1 came where 0 was due"),  # --start-offset
        (lambda raw: raw[:1] + raw[2:], "batch 2 came where 1 was due"),
        (lambda raw: raw[:-1], "no end marker"),
    ],
)
def test_missing_measurements_fail_the_scan_and_leave_no_cloud(client, scan, damage, reason):
    play(client, damage(scan.raw))
    status_of(client, Status.FAILED, reason)
    assert_no_cloud(client)


def test_a_wrong_message_fails_only_its_own_scan(client, scan):
    message = deserialize_message(scan.raw[0], Measurements)
    message.start_frequency = 77.5
    play(client, [message])
    status_of(client, Status.FAILED, "not gigahertz")
    play(client, scan.raw)
    assert_cloud(client, scan)


def test_a_cancel_after_the_end_marker_still_throws_the_scan_away(client, scan):
    cancel = deserialize_message(scan.raw[-1], Measurements)
    cancel.number, cancel.failure = cancel.number + 1, "the scan was cancelled"
    play(client, [*scan.raw, cancel])
    status_of(client, Status.IDLE, "cancelled")
    assert_no_cloud(client)


def test_nothing_there_is_a_status_and_no_cloud(client):
    capture = small_capture(objects=0)
    encoder = messages.Encoder(capture.sweep, capture.volume)
    play(
        client,
        [to_measurements(Header(frame_id="base"), one) for one in (*encoder.encode(capture.whole()), encoder.end())],
    )
    assert client.verdict(WAIT).state == Status.EMPTY
    assert_no_cloud(client)


def test_a_bad_input_is_a_clear_status(client, tmp_path):
    client.runner.start("bridge", {"input": str(tmp_path / "absent.npz")})
    status_of(client, Status.FAILED, "absent.npz does not exist")


def test_replay_waits_for_a_stalled_reader(client, scan):
    sent, receipts = heard(client, topics.MEASUREMENTS), heard(client, topics.RECEIPTS)
    start_slow_replay(client, scan, 10)
    client.until(lambda: sent and receipts, WAIT)  # this client may discover the bridge seconds after the reader has
    with frozen(client, "reconstruction"):
        client.linger(2)
        assert sent[-1].number - receipts[-1].number <= WINDOW + 1
    assert status_of(client, Status.DONE).frames == scan.frames


def test_a_preview_shows_the_object_during_the_scan_and_goes_with_it(client, scan):
    capture, previews = small_capture(), heard(client, topics.PREVIEW)
    encoder, frames, header = messages.Encoder(capture.sweep, capture.volume), capture.whole(), Header(frame_id="base")

    def send(count):
        for fields in encoder.encode(frames[encoder.frames : encoder.frames + count]):
            client.player.publish(to_measurements(header, fields))

    send(scan.frames * 3 // 4)
    client.create_timer(0.2, lambda: send(1))
    preview = client.until(lambda: next((preview for preview in previews if preview.width), None), WAIT)
    points = np.frombuffer(preview.data, np.float32).reshape(-1, 3)
    assert np.median(KDTree(points_of(scan.table)).query(points)[0]) < 0.025
    call(client, topics.CLEAR_SERVICE)
    client.until(lambda: not previews[-1].width, WAIT)


def test_a_busy_bridge_refuses_a_goal_and_a_goal_can_be_cancelled(client, scan):
    log = []
    client.create_subscription(Log, "/rosout", log.append, 100)
    start_slow_replay(client, scan, 600)
    state, status = outcome(client, client.start_scan())
    assert state == GoalStatus.STATUS_ABORTED and "is under way" in status.reason
    call(client, topics.CLEAR_SERVICE)
    client.linger(0.5)
    assert "lower first" in outcome(client, client.start_scan(Scan.Goal(volume=[1.0, 0.0] * 3)))[1].reason
    status_of(client, Status.FAILED, "lower first")

    handle = client.start_scan()
    client.until(lambda: client.feedback.frames, WAIT)
    client.statuses.clear()
    assert client.feedback.progress == pytest.approx(client.feedback.frames / scan.frames)
    handle.cancel_goal_async()
    state, status = outcome(client, handle)
    assert (state, status.state) == (GoalStatus.STATUS_CANCELED, Status.IDLE)
    status_of(client, Status.IDLE, "cancelled")
    assert Status.FAILED not in {status.state for status in client.statuses}
    client.until(lambda: sum("cancelled" in entry.msg for entry in log) >= 2, WAIT)  # the bridge and its reader
    assert {entry.level for entry in log if "cancelled" in entry.msg} == {LoggingSeverity.INFO}


def test_a_refused_goal_withdraws_the_cloud_for_good(client, scan):
    client.runner.start("bridge", {"input": str(scan.npz)})
    assert_cloud(client, scan)
    assert outcome(client, client.start_scan(Scan.Goal(volume=[1.0, 0.0] * 3)))[0] == GoalStatus.STATUS_ABORTED
    assert_no_cloud(client)
    assert {status.source for status in client.statuses if "lower first" in status.reason} >= {"reconstruction"}

    play(client, scan.raw)  # the refusal must not outlive the next scan, even for a node that starts later
    assert_cloud(client, scan)
    client.runner.stop("selection")
    client.statuses.clear()
    client.runner.start("selection", PARAMETERS)
    assert_cloud(client, scan)


@pytest.mark.parametrize("volume", [[], [1.0, 0.0] * 3])
def test_a_goal_withdraws_the_cloud_while_the_reconstruction_node_is_down(client, scan, volume):
    """A frozen node stays in the ROS graph, as a killed one does for 20 s."""
    meshes = heard(client, topics.MESHES)
    client.runner.start("bridge", {"input": str(scan.npz)})
    assert_cloud(client, scan)
    client.until(lambda: meshes and meshes[-1].meshes, WAIT)
    with frozen(client, "reconstruction"):
        client.start_scan(Scan.Goal(volume=volume))
        client.until(lambda: not meshes[-1].meshes, WAIT)
        assert_no_cloud(client)
        assert not any("has gone" in status.reason for status in client.statuses)
    if not volume:
        assert_cloud(client, scan)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_node_that_is_interrupted_as_it_starts_ends_quietly(number):
    executable = Path(get_package_prefix("waveformer_ros"), "lib/waveformer_ros/reconstruction")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}  # which names each import on stderr
    with subprocess.Popen([executable], env=environment, stderr=subprocess.PIPE, text=True) as node:
        next(line for line in node.stderr if "rclpy" in line)
        node.send_signal(number)
        assert "Traceback" not in node.stderr.read()
    assert node.returncode == 0


def test_a_killed_and_restarted_selection_node_gives_the_cloud_again(client, scan):
    play(client, scan.raw)
    assert_cloud(client, scan)
    client.runner.processes["selection"].kill()
    client.runner.stop("selection")
    client.linger(0.3)
    client.runner.start("selection", PARAMETERS)
    assert_cloud(client, scan)


def test_a_reconstruction_node_that_is_killed_or_leaves_ends_in_a_clear_status(client, scan):
    start_slow_replay(client, scan, 4)
    client.runner.processes["reconstruction"].kill()
    client.runner.stop("reconstruction")
    # No /clock is published: a node whose timers followed it would never report.
    client.runner.start("reconstruction", PARAMETERS | {"use_sim_time": True})
    status_of(client, Status.FAILED)
    client.linger(1.0)
    assert outcome(client, client.start_scan())[0] == GoalStatus.STATUS_SUCCEEDED
    assert_cloud(client, scan)

    client.runner.stop("reconstruction")
    status_of(client, Status.FAILED, "the reconstruction node has gone")
    assert_no_cloud(client)


def test_the_demo_saves_the_cloud_that_it_received(scan, tmp_path):
    command = [sys.executable, "-m", "waveformer_ros.nodes.demo", "--output", tmp_path]
    environment = os.environ | {"ROS_DOMAIN_ID": str(int(os.environ["ROS_DOMAIN_ID"]) + 1)}
    subprocess.run([*command, scan.bag], env=environment, check=True, timeout=2 * WAIT)
    assert KDTree(points_of(scan.table)).query(trimesh.load(tmp_path / "cloud.ply").vertices)[0].mean() < 1e-4
    assert (tmp_path / "cloud.png").read_bytes().startswith(b"\x89PNG")

    refusal = subprocess.run(
        [*command, tmp_path / "absent"], env=environment, capture_output=True, text=True, timeout=WAIT
    )
    assert refusal.returncode == 2 and len(refusal.stderr.splitlines()) == 1
