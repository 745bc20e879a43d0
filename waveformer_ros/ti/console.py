"""The command line of TI's demo firmware, on the radar's serial port."""

import re
import termios
import time
from collections.abc import Iterable

import serial

from waveformer_ros.errors import InputError

BAUD = 115_200
PROMPT = b":/>"  # ends "mmwDemo:/>", and the prompts of TI's other demos


class Console:
    def __init__(self, port: str, timeout: float) -> None:
        self._timeout = timeout
        try:
            self._port = serial.Serial(port, BAUD, timeout=0.05, write_timeout=timeout, exclusive=True)
        except serial.SerialException as error:
            raise InputError(
                f"cannot open the serial port {port} ({error}): name the radar's command port, usually /dev/ttyACM0, "
                "close other programs that use it, and join the group dialout"
            ) from None

    def close(self) -> None:
        self._port.close()

    def configure(self, commands: Iterable[str]) -> None:
        """Send a .cfg's commands to a radar that has been stopped, except those that would start it."""
        for command in commands:
            if command.split()[0] not in ("sensorStart", "sensorStop"):
                self._send(command)

    def start(self) -> None:
        self._send("sensorStart")

    def stop(self) -> None:
        self._exchange("sensorStop")  # a radar that is not running may complain

    def _send(self, command: str) -> None:
        answer = self._exchange(command)
        if re.search(r"(?i)\berror\b|not recognized|exception", answer):
            raise InputError(
                f"the radar answered {command!r} with {answer!r:.200}: use a .cfg made for its device and SDK version, "
                "and reset the board if it has run another"
            )

    def _exchange(self, command: str) -> str:
        deadline, answer = time.monotonic() + self._timeout, b""
        try:
            self._port.reset_input_buffer()
            self._port.write(command.encode("ascii", "replace") + b"\n")
            while not answer.rstrip().endswith(PROMPT):
                if time.monotonic() > deadline:
                    raise InputError(
                        f"the radar on {self._port.port} did not answer {command!r:.40} in {self._timeout:g} s: "
                        "use its command port, not its data port, with the demo firmware flashed and in functional mode"
                    )
                answer += self._port.read(max(1, self._port.in_waiting))
        except (OSError, termios.error) as error:
            raise InputError(f"lost the serial port {self._port.port} ({error}): check the USB cable") from None
        return " ".join(answer.decode("ascii", "replace").replace(command, "").split()[:-1])
