"""Run the nodes on one input, and save the cloud that a subscriber receives, with a picture."""

import argparse
from pathlib import Path

from waveformer_ros.errors import InputError
from waveformer_ros.nodes.launch_config import launch_config
from waveformer_ros.nodes.runner import exit_status
from waveformer_ros.settings import METHODS

LINGER = 5.0  # seconds for which other subscribers can get the cloud


def demo(source: str, method: str, folder: Path) -> int:
    # The slow imports are here, where Ctrl-C ends the program without a traceback.
    from waveformer_ros.grasping.grasps import plan_grasps
    from waveformer_ros.msg import Candidates, Status
    from waveformer_ros.nodes import topics
    from waveformer_ros.nodes.client import session
    from waveformer_ros.nodes.conversions import from_candidates
    from waveformer_ros.output.picture import write_picture
    from waveformer_ros.output.ply import write_table
    from waveformer_ros.readers.formats import locate
    from waveformer_ros.selection.choice import select

    if source == "live":
        raise InputError("a live scan needs a client to start it: use the launch file, or try INPUT=emulated")
    if source not in ("demo", "emulated"):
        locate(Path(source).expanduser())
    folder.mkdir(parents=True, exist_ok=True)
    executables, overrides = launch_config(source, method)
    with session() as client:
        received: list[Candidates] = []
        topics.CANDIDATES.subscribe(client, received.append)
        for executable in executables:
            client.runner.start(executable, overrides)
        status = client.verdict()
        if status.state == Status.FAILED:
            raise InputError(status.reason)
        if status.state == Status.EMPTY:
            return 3
        table = client.table()
        write_table(folder / "cloud.ply", table)
        candidates = client.until(lambda: [message for message in received if message.run == status.run], 30)
        reconstruction = select(from_candidates(candidates[0]))
        write_picture(folder / "cloud.png", reconstruction, plan_grasps(reconstruction))
        topic = client.resolve_topic_name(topics.CLOUD.name)
        print(
            f"{len(table):,} points came on {topic}: see {folder / 'cloud.ply'} and {folder / 'cloud.png'}", flush=True
        )
        client.linger(LINGER)
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", nargs="?", help="a capture, a bag, demo (the default) or emulated")
    parser.add_argument("--method", choices=METHODS, default="")
    parser.add_argument("--output", type=Path, default=Path("out"), metavar="FOLDER")
    arguments = parser.parse_args()
    raise SystemExit(exit_status(lambda: demo(arguments.input or "demo", arguments.method, arguments.output)))
