"""Time a capture through the three nodes, and print the figures as JSON."""

import argparse
import json
import re
import subprocess
import time
import uuid
from pathlib import Path

from tf2_msgs.msg import TFMessage

from waveformer_ros.errors import InputError
from waveformer_ros.msg import Status
from waveformer_ros.nodes import topics
from waveformer_ros.nodes.client import session
from waveformer_ros.nodes.conversions import from_transform
from waveformer_ros.nodes.launch_config import launch_config
from waveformer_ros.nodes.runner import exit_status
from waveformer_ros.settings import METHODS


def memory_mb(pid: int, field: str = "VmHWM") -> int:
    """The peak resident size of a process, or with VmRSS its present one."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def benchmark(capture: Path, method: str = "") -> dict[str, object]:
    """The first scan is timed from the nodes' start, and a second from its goal."""
    executables, overrides = launch_config(str(capture.resolve()), method)
    name = f"benchmark_{uuid.uuid4().hex[:8]}"
    sent: list[float] = []  # the bridge stamps a pose as it sends each batch, which spares us reading the batches
    clouds: list[float] = []

    def on_poses(message: TFMessage) -> None:
        sent.extend(from_transform(pose)[0] for pose in message.transforms if pose.child_frame_id == name)

    def time_of_cloud() -> float:
        if (status := client.verdict()).state != Status.DONE:
            raise InputError(status.reason)
        client.linger(1.0)
        return client.until(lambda: next((arrival for arrival in clouds if arrival > max(sent, default=0)), None), 30)

    with session(f"/{name}", subprocess.DEVNULL) as client:
        topics.TF.subscribe(client, on_poses)
        topics.CLOUD.subscribe(client, lambda _: clouds.append(time.time()))
        start = time.time()
        for executable in executables:
            client.runner.start(executable, overrides | {"radar_frame": name})
        seconds = {"first_cloud_s": time_of_cloud() - start}  # a short replay may end before we hear any of its poses
        start = time.time()
        client.start_scan()
        cloud = time_of_cloud()
        seconds |= {"replay_s": cloud - start, "last_measurement_to_cloud_s": cloud - sent[-1]}
        peaks = {node: memory_mb(process.pid) for node, process in client.runner.processes.items()}
        return {"frames": client.verdict().frames, **{key: round(s, 3) for key, s in seconds.items()}, "peak_mb": peaks}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--method", choices=METHODS, default="")
    arguments = parser.parse_args()

    def report() -> int:
        print(json.dumps(benchmark(arguments.capture, arguments.method)))
        return 0

    raise SystemExit(exit_status(report))
