"""The topic hidden_object/status, which says what became of the latest scan.

The reconstruction and selection nodes both latch it. Each repeats the other's latest status, so that a late subscriber
receives two that agree. The bridge latches a status only until the reconstruction node has dropped its old result.
"""

from copy import copy

from rclpy.node import Node

from waveformer_ros.msg import Status
from waveformer_ros.nodes import topics

BRIDGE, RECONSTRUCTION, SELECTION = "bridge", "reconstruction", "selection"
CANCELLED = "the scan was cancelled"
"""The `failure` in the end marker of a cancelled scan, and the reason in its status."""


def state_after(failure: str) -> str:
    """The state of a scan that was abandoned for this reason. Cancelling a scan is not a fault."""
    return Status.IDLE if failure == CANCELLED else Status.FAILED


class StatusPublisher:
    def __init__(self, node: Node, source: str) -> None:
        self._node, self._source = node, source
        self._publisher = topics.Retractable(node, topics.STATUS)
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

    def retract(self) -> None:
        self._publisher.retract()
        self.last = Status()
