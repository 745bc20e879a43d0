"""Starts the nodes' executables where there is no `ros2 launch`."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix, get_package_share_path

from waveformer_ros.errors import InputError

PACKAGE = "waveformer_ros"


class Runner:
    """A context manager that stops whatever it started. Create it before rclpy.init, which reads its profile."""

    def __init__(self, namespace: str = "/", output: Any = None) -> None:
        self._config = get_package_share_path(PACKAGE) / "config"
        os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(self._config / "fastdds.xml"))
        self._namespace, self._output = namespace, output
        self.processes: dict[str, subprocess.Popen] = {}

    def start(self, executable: str, parameters: Mapping[str, Any]) -> None:
        command = [str(Path(get_package_prefix(PACKAGE), "lib", PACKAGE, executable)), "--ros-args"]
        command += ["-r", f"__ns:={self._namespace}", "--params-file", str(self._config / "params.yaml")]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        self.processes[executable] = subprocess.Popen(command, stdout=self._output, stderr=self._output)

    def stop(self, *executables: str) -> None:
        processes = [self.processes.pop(name) for name in executables]
        for process in processes:
            process.terminate()
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
            process.wait()

    def check(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise ChildProcessError(f"the {name} node has ended with exit status {process.returncode}")

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*self.processes)


def exit_status(work: Callable[[], int]) -> int:
    """Run `work` with the exit statuses of `waveformer`. SIGTERM also interrupts it, so no node is left running."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return work()
    except (InputError, OSError) as error:
        print(f"waveformer: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
