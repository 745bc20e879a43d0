"""hidden_object/status. Two nodes latch it, so each repeats the other's last word: late subscribers get one story."""

from copy import copy

from rclpy.node import Node

from waveformer_ros.msg import Status
from waveformer_ros.nodes import topics

RECONSTRUCTION, SELECTION = "reconstruction", "selection"


class StatusPublisher:
    def __init__(self, node: Node, source: str) -> None:
        self._node, self._source = node, source
        self._publisher = topics.STATUS.publisher(node)
        self.last = Status()

    def say(self, about: Status, state: str, reason: str) -> None:
        """Give the state of the scan that `about` describes, and log it."""
        self.repeat(about, state=state, reason=reason)
        if state == Status.FAILED:
            self._node.get_logger().error(f"{state}: {reason}")
        else:
            self._node.get_logger().info(f"{state}: {reason}")

    def repeat(self, status: Status, **changes: object) -> None:
        self.last = copy(status)
        for name, value in (changes | {"source": self._source, "stamp": self._node.get_clock().now().to_msg()}).items():
            setattr(self.last, name, value)
        self._publisher.publish(self.last)
