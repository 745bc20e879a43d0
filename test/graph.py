"""What the tests of the nodes share. Waits are long, so that a busy machine only makes a test slow."""

import functools
import uuid
from contextlib import contextmanager

import numpy as np
import pytest

pytest.importorskip("waveformer_ros.msg", reason="the nodes need `make setup`")

from scipy.spatial import KDTree
from std_srvs.srv import Trigger

from waveformer_ros.nodes import topics
from waveformer_ros.nodes.client import session
from waveformer_ros.simulation.rig import Rig, simulate
from waveformer_ros.simulation.scenes import demo_scene

WAIT = 120


@functools.cache
def small_capture(objects=1):
    return simulate(demo_scene(1, objects), Rig(aperture=(0.24, 0.24), frame_step=0.0018))


def own_session():
    return session(f"/test_{uuid.uuid4().hex[:8]}")


@contextmanager
def tidied(client):
    """Takes away the bridge, timers and subscriptions that one test adds to a shared session."""
    subscriptions, timers = set(client.subscriptions), set(client.timers)
    yield
    client.runner.stop(*client.runner.processes.keys() & {"bridge"})
    for subscription in set(client.subscriptions) - subscriptions:
        client.destroy_subscription(subscription)
    for timer in set(client.timers) - timers:
        client.destroy_timer(timer)


def heard(client, topic):
    """A list that fills with the topic's messages."""
    messages = []
    topic.subscribe(client, messages.append)
    return messages


def call(client, service):
    caller = client.create_client(Trigger, service)
    client.until(caller.service_is_ready, WAIT)
    return client.until(caller.call_async(Trigger.Request()).result, WAIT)


def outcome(client, handle):
    """The goal's final state and its result's status."""
    answer = client.until(handle.get_result_async().result, WAIT)
    return answer.status, answer.result.status


def status_of(client, state, words=""):
    def find():
        return next((status for status in client.statuses if status.state == state and words in status.reason), None)

    return client.until(find, WAIT)


def assert_no_cloud(client):
    """Soon neither a repeat nor a latched sample comes, for several periods on end."""

    def is_silent():
        client.cloud, latched = None, []
        subscription = topics.CLOUD.subscribe(client, latched.append)
        client.linger(1.0)
        client.destroy_subscription(subscription)
        return client.cloud is None and not latched

    client.until(is_silent, WAIT)


def points_of(table):
    return np.c_[table["x"], table["y"], table["z"]]


def distances(table, other):
    """From each point of either cloud to the other's surface, taken as a disc 4 mm across round each point."""

    def one_way(start, end):
        nearest = end[KDTree(points_of(end)).query(points_of(start))[1]]
        gap = points_of(start) - points_of(nearest)
        height = np.sum(gap * np.c_[nearest["nx"], nearest["ny"], nearest["nz"]], axis=1)
        return np.maximum(np.abs(height), np.linalg.norm(gap, axis=1) - 0.002)

    return np.r_[one_way(table, other), one_way(other, table)]
