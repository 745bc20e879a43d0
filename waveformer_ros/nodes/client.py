"""A client that starts the nodes and subscribes to their results, for the demo, the benchmark and the tests."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import TransformStamped
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

from waveformer_ros.action import Scan
from waveformer_ros.msg import Status
from waveformer_ros.nodes import topics
from waveformer_ros.nodes.clouds import from_cloud
from waveformer_ros.nodes.runner import Runner

VERDICTS = Status.DONE, Status.EMPTY, Status.FAILED


class Client(Node):
    """A node that subscribes to the cloud with MoveIt's quality of service, which is best effort and volatile."""

    def __init__(self, runner: Runner, namespace: str, context: Any) -> None:
        super().__init__("waveformer_client", namespace=namespace, context=context, use_global_arguments=False)
        self.runner = runner
        self.statuses: list[Status] = []
        self.cloud: PointCloud2 | None = None
        self.feedback = Scan.Feedback()
        self.static: dict[str, TransformStamped] = {}
        topics.STATUS.subscribe(self, self.statuses.append)
        topics.TF_STATIC.subscribe(self, self._on_static)
        self.create_subscription(PointCloud2, topics.CLOUD.name, self._on_cloud, qos_profile_sensor_data)
        self._action = ActionClient(self, Scan, topics.SCAN_ACTION)
        self._spinner = SingleThreadedExecutor(context=context)
        self._spinner.add_node(self)

    def until(self, condition: Callable[[], Any], timeout: float = np.inf) -> Any:
        """Spin until the condition gives something true, and return that."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            self.runner.check()
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited {timeout:g} s; the last status was {self.statuses[-1:]}")
            self._spinner.spin_once(0.05)
        return result

    def linger(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def start_scan(self, goal: Scan.Goal | None = None, timeout: float = 60.0) -> Any:
        """Forget the statuses so far, send a goal, and return its handle."""
        self.until(self._action.server_is_ready, timeout)
        self.statuses.clear()
        self.feedback = Scan.Feedback()
        answer = self._action.send_goal_async(
            goal or Scan.Goal(), lambda update: setattr(self, "feedback", update.feedback)
        )
        return self.until(answer.result, timeout)

    def verdict(self, timeout: float = np.inf) -> Status:
        return self.until(lambda: next((status for status in self.statuses if status.state in VERDICTS), None), timeout)

    def table(self, timeout: float = 30.0) -> np.ndarray:
        """The next cloud, as the rows of a PLY in the fixed frame."""
        self.cloud = None
        cloud = self.until(lambda: self.cloud and self.cloud.header.frame_id in self.static and self.cloud, timeout)
        return from_cloud(cloud, self.static[cloud.header.frame_id])

    def _on_cloud(self, cloud: PointCloud2) -> None:
        self.cloud = cloud

    def _on_static(self, message: TFMessage) -> None:
        self.static |= {transform.child_frame_id: transform for transform in message.transforms}

    def destroy_node(self) -> None:
        self._action.destroy()
        super().destroy_node()


@contextmanager
def session(namespace: str = "/", output: Any = None) -> Iterator[Client]:
    with Runner(namespace, output) as runner:
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        client = Client(runner, namespace, context)
        try:
            yield client
        finally:
            client.destroy_node()
            context.shutdown()
