"""The robot's TF tree, looked up for many stamps at once."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from waveformer_ros.errors import InputError
from waveformer_ros.nodes import topics
from waveformer_ros.nodes.conversions import from_transform
from waveformer_ros.readers.poses import PoseHistory

_JUMP = 1.0  # seconds: a stamp this far behind the last means that its clock was reset
_READ_PERIOD = 0.02  # seconds


class TransformTree:
    """The pose of `child` in `parent`. As in tf2, each link is interpolated on its own."""

    def __init__(self, node: Node, parent: str, child: str, memory: float) -> None:
        self.parent, self.child, self._memory = parent.lstrip("/"), child.lstrip("/"), memory
        self._parents: dict[str, str] = {}
        self._fixed: set[str] = set()
        self._rows: dict[str, list[tuple[float, ...]]] = defaultdict(list)  # of each link, by its child
        # An executor takes one message of each topic in a round, so a busy node would fall ever further behind /tf.
        # Like tf2's listener, the tree therefore subscribes through a node and an executor of its own.
        self._listener = Node(
            f"{node.get_name()}_tf_listener",
            namespace=node.get_namespace(),
            context=node.context,
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._inbox: list[TFMessage] = []
        replace(topics.TF, name=node.resolve_topic_name(topics.TF.name)).subscribe(self._listener, self._inbox.append)
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(self._listener)
        topics.TF_STATIC.subscribe(node, lambda message: self.add(message, static=True))
        node.create_timer(_READ_PERIOD, self._read, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _read(self) -> None:
        """Take every message that waits on /tf."""
        while True:
            for _ in range(2):  # with no timeout, every other call only ends the executor's last round
                self._executor.spin_once(0)
            if not self._inbox:
                return
            while self._inbox:
                self.add(self._inbox.pop(0), static=False)

    def add(self, message: TFMessage, static: bool) -> None:
        for transform in message.transforms:
            link, parent = transform.child_frame_id.lstrip("/"), transform.header.frame_id.lstrip("/")
            row, rows = from_transform(transform), self._rows[link]
            if not math.isfinite(sum(row)) or abs(math.hypot(*row[4:]) - 1) > 0.01:  # tf2 ignores these too
                continue
            if rows and (static or row[0] < rows[-1][0] - _JUMP or self._parents[link] != parent):
                rows.clear()
            self._parents[link] = parent
            (self._fixed.add if static else self._fixed.discard)(link)
            rows.append(row)
            if row[0] - rows[0][0] > 1.5 * self._memory:
                rows[:] = [kept for kept in rows if row[0] - kept[0] <= self._memory]

    @property
    def horizon(self) -> float:
        """The latest stamp that every link has reached."""
        if (links := self._links()) is None:
            return -math.inf
        return min((self._rows[link][-1][0] for link, _ in links if link not in self._fixed), default=math.inf)

    def at(self, stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which stamps have a pose (N,), and the positions (N, 3) and rotations (N, 3, 3) at all of them."""
        if (links := self._links()) is None:
            raise self.lookup_error(stamps[0])
        known, pose = np.ones(len(stamps), bool), np.tile(np.eye(4), (len(stamps), 1, 1))
        for link, inverted in links:
            history = self._history(link, stamps[0])
            if link not in self._fixed:
                known &= history.covers(stamps)
            step = np.tile(np.eye(4), (len(stamps), 1, 1))
            step[:, :3, 3], step[:, :3, :3] = history.at(stamps)
            pose = pose @ (np.linalg.inv(step) if inverted else step)
        return known, pose[:, :3, 3], pose[:, :3, :3]

    def lookup_error(self, stamp: float) -> InputError:
        """The error that explains why there is no pose at this stamp."""
        route = f"from {self.parent} to {self.child}"
        if self._links() is None:
            frames = ", ".join(sorted({*self._parents, *self._parents.values()})[:30]) or "none"
            return InputError(
                f"TF has no path {route} (its frames: {frames}): start the robot's driver, publish the radar's mount, "
                "and check fixed_frame and radar_frame"
            )
        lag = stamp - self.horizon
        return InputError(
            f"the latest TF {route} is {abs(lag):.1f} s {'behind' if lag > 0 else 'ahead of'} the radar's frames: see "
            "that the robot's driver runs and stamps with this host's wall clock, not a simulated or a bag's clock"
        )

    def _history(self, link: str, since: float) -> PoseHistory:
        rows, history = self._rows[link], PoseHistory()
        first = len(rows) - 1
        while first and rows[first][0] > since - history.max_gap:
            first -= 1
        table = np.array(rows[first:])
        history.add(table[:, 0], table[:, 1:4], table[:, 4:])
        return history

    def _links(self) -> list[tuple[str, bool]] | None:
        """From `parent` up to the nearest common frame, inverted, and then down to `child`."""
        up, down = self._ancestry(self.parent), self._ancestry(self.child)
        common = next((frame for frame in up if frame in down), None)
        if common is None:
            return None
        return [(link, True) for link in up[: up.index(common)]] + [
            (link, False) for link in down[: down.index(common)][::-1]
        ]

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame]
        while (parent := self._parents.get(frames[-1])) and parent not in frames:
            frames.append(parent)
        return frames
