"""The emulator node, which stands in for a radar, its DCA1000 card and the arm, so a live scan needs no hardware."""

import time
from contextlib import ExitStack
from typing import Any

import numpy as np
from rclpy.action import ActionClient
from tf2_msgs.msg import TFMessage

from waveformer_ros.action import Scan
from waveformer_ros.errors import InputError
from waveformer_ros.nodes import topics
from waveformer_ros.nodes.base import BaseNode, run
from waveformer_ros.nodes.conversions import header_at, to_transform
from waveformer_ros.simulation.emulator import CARD_ADDRESS, Emulator, Faults
from waveformer_ros.ti.cfg import RECOMMENDED, load_chirps

TF_PERIOD = 0.01  # seconds
_GRACE = 0.3  # seconds that the scan runs on after the last chirp


class Arm:
    """Publishes the emulator's poses as a robot's driver would. Between runs it rests at an end of the path."""

    def __init__(self, emulator: Emulator, publisher: Any, fixed_frame: str, radar_frame: str) -> None:
        self._emulator, self._publisher, self._frames = emulator, publisher, (fixed_frame, radar_frame)
        self._sent = time.time()

    def publish(self, delay: float = 0.0) -> None:
        """Publish every pose since the last call, so that a busy machine makes TF late but never sparse."""
        stamps = np.arange(self._sent, time.time() - delay, TF_PERIOD)[1:]
        if not len(stamps):
            return
        self._sent, poses = stamps[-1], self._emulator.poses
        times = stamps - (self._emulator.started_at or np.inf)
        rows = zip(stamps, poses.positions_at(times.clip(0)), poses.quaternions_at(times.clip(0)), strict=True)
        fixed_frame, radar_frame = self._frames
        transforms = [to_transform(header_at(stamp, fixed_frame), radar_frame, *pose) for stamp, *pose in rows]
        self._publisher.publish(TFMessage(transforms=transforms))


class EmulatorNode(BaseNode):
    """Requests one scan as soon as the bridge is up, and then serves any further scan that a client requests."""

    def __init__(self) -> None:
        from waveformer_ros.simulation.emulated_scan import simulated_scan

        super().__init__("emulator")
        values, link = self.values, self.path("serial_port")
        if link is None or link.exists():
            raise InputError(f"serial_port is {link}: give a new path, at which the emulated radar's port will appear")
        self.get_logger().info("simulating the scene")
        capture, chirps = simulated_scan(load_chirps(self.path("cfg") or RECOMMENDED, {}))
        faults = Faults(values["loss"], values["repeats"], values["reordering"])
        address = values["card_address"] or CARD_ADDRESS
        self._open = ExitStack()
        emulator = Emulator(capture, chirps, faults, address, values["command_port"], values["data_port"])
        self._open.enter_context(emulator)
        link.unlink(missing_ok=True)  # a link that an earlier run left dangling
        link.symlink_to(emulator.serial_port)
        self._open.callback(link.unlink)
        arm = Arm(emulator, topics.TF.publisher(self), values["fixed_frame"], values["radar_frame"])
        self.every(2 * TF_PERIOD, arm.publish)
        self._goal = Scan.Goal(duration=emulator.duration + _GRACE, volume=list(capture.volume or ()))
        self._client = ActionClient(self, Scan, topics.SCAN_ACTION)
        self._asking = self.every(0.5, self._ask)

    def _ask(self) -> None:
        if self._client.server_is_ready():
            self._asking.cancel()
            self.get_logger().info(f"asking for a scan, which takes the arm {self._goal.duration:.0f} s")
            self._client.send_goal_async(self._goal)

    def destroy_node(self) -> None:
        self._open.close()
        self._client.destroy()
        super().destroy_node()


def main() -> int:
    return run(EmulatorNode)
