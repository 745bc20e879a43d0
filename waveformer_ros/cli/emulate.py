"""Stand in for a radar and its DCA1000 on loopback, until interrupted."""

import argparse
import itertools
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from waveformer_ros.capture import Capture
from waveformer_ros.cli.options import add_cfg_argument, chirps_from
from waveformer_ros.files import staged
from waveformer_ros.readers.formats import open_capture
from waveformer_ros.readers.pose_tables import write_poses
from waveformer_ros.ti import dca1000
from waveformer_ros.ti.cfg import RECOMMENDED

if TYPE_CHECKING:
    from waveformer_ros.simulation.emulator import Emulator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("capture", type=Path, nargs="?", metavar="CAPTURE", help="default: a simulated closed box")
    add_cfg_argument(source, default="the recommended profile")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FOLDER", help="for radar.cfg, params.yaml and poses.csv"
    )
    for name, what in (("loss", "lost"), ("repeats", "sent twice"), ("reordering", "overtaken")):
        parser.add_argument(f"--{name}", type=float, default=0.0, metavar="SHARE", help=f"of packets that are {what}")
    parser.add_argument("--seed", type=int, default=0, help="of the scene and the faults")
    parser.add_argument(
        "--trigger", type=float, metavar="S", help="start after S seconds, for a client that only listens"
    )
    parser.add_argument("--command-port", type=int, default=dca1000.COMMAND_PORT, metavar="PORT")
    parser.add_argument("--data-port", type=int, default=dca1000.DATA_PORT, metavar="PORT")


def run(arguments: argparse.Namespace) -> None:
    from waveformer_ros.simulation.emulated_scan import simulated_scan
    from waveformer_ros.simulation.emulator import CARD_ADDRESS, Emulator, Faults

    faults = Faults(arguments.loss, arguments.repeats, arguments.reordering, arguments.seed)
    if arguments.capture is None:
        capture, chirps = simulated_scan(chirps_from(arguments.cfg or RECOMMENDED), abs(arguments.seed))
    else:
        capture, chirps = open_capture(arguments.capture), None
    link = {"card_address": CARD_ADDRESS, "command_port": arguments.command_port, "data_port": arguments.data_port}
    with Emulator(capture, chirps, faults, **link) as emulator, suppress(KeyboardInterrupt):
        link["serial_port"] = emulator.serial_port if arguments.trigger is None else ""
        _write_setup(arguments.output, emulator, capture, link)
        print(
            f"a card at {CARD_ADDRESS} and a radar on {emulator.serial_port} hold a scan of {emulator.duration:.0f} s"
        )
        print(f"the bridge's parameters are in {arguments.output / 'params.yaml'}; Ctrl-C ends", flush=True)
        _report_runs(emulator, arguments.trigger)


def _write_setup(folder: Path, emulator: "Emulator", capture: Capture, link: dict[str, object]) -> None:
    import yaml

    parameters = link | {"cfg": str(folder.resolve() / "radar.cfg"), "path_bias": float(capture.sweep.path_bias)}
    parameters |= emulator.chirps.parameters() | ({"volume": list(capture.volume)} if capture.volume else {})
    with staged(folder, folder=True) as scratch:
        scratch.mkdir()
        (scratch / "radar.cfg").write_text(emulator.cfg_text)
        (scratch / "params.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
        write_poses(scratch / "poses.csv", emulator.poses)


def _report_runs(emulator: "Emulator", trigger: float | None) -> None:
    reported = None
    for tenths in itertools.count():
        if trigger is not None and tenths >= 10 * trigger and reported is None:
            emulator.trigger()
        if emulator.started_at != reported:
            reported = emulator.started_at
            print(f"streaming: time 0 of poses.csv is {reported:.6f}", flush=True)
        time.sleep(0.1)
