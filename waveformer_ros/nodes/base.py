"""What the nodes share: parameters, timers, diagnostics, and how they start and end."""

import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Header

from waveformer_ros.errors import InputError
from waveformer_ros.nodes import topics
from waveformer_ros.nodes.parameters import declare

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class BaseNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.values = declare(self, name)

    def group(self, prefix: str) -> dict[str, Any]:
        """The parameters named `prefix.something`, without the prefix."""
        return {name.partition(".")[2]: value for name, value in self.values.items() if name.startswith(f"{prefix}.")}

    def path(self, name: str) -> Path | None:
        return Path(self.values[name]).expanduser() if self.values[name] else None

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """Create a timer on the steady clock, so that it keeps running when /clock is paused, absent or looping."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def header(self, frame: str) -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=frame)

    def diagnose(self, report: Callable[[], tuple[bytes, str, dict[str, Any]]]) -> None:
        """Publish a level, a message and named values on /diagnostics, once a second."""
        publisher, name = topics.DIAGNOSTICS.publisher(self), self.get_fully_qualified_name().lstrip("/")

        def publish() -> None:
            level, message, values = report()
            pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
            status = DiagnosticStatus(level=level, name=name, message=message, hardware_id="radar", values=pairs)
            publisher.publish(DiagnosticArray(header=self.header(""), status=[status]))

        self.every(1.0, publish)

    def explain(self, error: Exception) -> str:
        """Turn an exception into the reason for a failed scan. An unexpected one is also logged with its traceback."""
        if isinstance(error, InputError | OSError):
            return str(error)
        self.get_logger().error("".join(traceback.format_exception(error)))
        return f"{type(error).__name__}: {error}; the log of {self.get_name()} has the traceback"


def _initialise() -> None:
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # rcl could not parse the arguments or a parameter file
        raise InputError(str(error)) from None


def run(make: Callable[[], Node]) -> int:
    """Spin a node until SIGINT or SIGTERM. Exit 2, with one line, if it is wrongly configured."""
    stop: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):  # only between callbacks, so that the radar is always stopped
        signal.signal(number, lambda number, _: stop.append(number))
    try:
        _initialise()
        node = make()
    except (InputError, OSError) as error:
        print(f"waveformer: {error}", file=sys.stderr)
        return 2
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not stop:
            executor.spin_once(0.2)
    finally:
        node.destroy_node()
        rclpy.shutdown()
    return 0
