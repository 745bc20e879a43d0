"""The options of every command that reads a capture."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from waveformer_ros.capture import Batch, Capture, check_volume
from waveformer_ros.errors import InputError
from waveformer_ros.readers.calibration_file import Calibration
from waveformer_ros.readers.formats import locate, open_capture
from waveformer_ros.readers.recording import read_recording
from waveformer_ros.ti.cfg import load_chirps
from waveformer_ros.ti.chirps import Chirps
from waveformer_ros.ti.layouts import LAYOUTS


def add_capture_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "capture", type=Path, metavar="CAPTURE", help="a MITO los or nlos folder, an .npz, a bag, or a recorded .bin"
    )
    parser.add_argument(
        "--volume",
        type=float,
        nargs=6,
        metavar=("X0", "X1", "Y0", "Y1", "Z0", "Z1"),
        help="where to look, in metres in the frame of the poses (default: the capture's own, or derived)",
    )
    parser.add_argument("--calibration", type=Path, metavar="FILE", help="as written by `waveformer calibrate`")
    recording = parser.add_argument_group("a recorded .bin")
    add_cfg_argument(recording)
    recording.add_argument("--poses", type=Path, metavar="FILE", help="CSV or TUM: time x y z qx qy qz qw of the radar")
    recording.add_argument("--start-time", type=float, metavar="S", help="of the first chirp, on the poses' clock")
    recording.add_argument("--layout", choices=LAYOUTS, help="of the samples (default: from the .cfg)")
    recording.add_argument(
        "--antennas",
        type=float,
        nargs="+",
        metavar="M",
        help="x y z of RX0 to RX3, then of each TX, in the radar frame (default: those of TI's 1443 and 1843 BOOST)",
    )


def add_cfg_argument(parser: argparse._ActionsContainer, default: str = "") -> None:
    parser.add_argument(
        "--cfg",
        type=Path,
        metavar="FILE",
        help=f"the radar's .cfg, or a .yaml of the bridge's chirp.* parameters{default and f' (default: {default})'}",
    )


def chirps_from(
    path: Path, layout: str | None = None, antennas: list[float] | None = None, imaged: bool = True
) -> Chirps:
    """From --cfg and the options that override it."""
    overrides = {name: value for name, value in (("chirp.layout", layout), ("chirp.antennas", antennas)) if value}
    if path.suffix.lower() not in (".yaml", ".yml"):
        return load_chirps(path, overrides, imaged)
    from waveformer_ros.readers.parameters import read_parameters  # YAML is slow to import

    return load_chirps(None, read_parameters(path, "radar_bridge") | overrides, imaged)


def _open(arguments: argparse.Namespace) -> Capture:
    """The capture that the options describe, calibrated and with its volume."""
    volume = None if arguments.volume is None else check_volume(arguments.volume)
    calibration = Calibration() if arguments.calibration is None else Calibration.read(arguments.calibration)
    given = {"--cfg": arguments.cfg, "--poses": arguments.poses, "--start-time": arguments.start_time}
    if locate(arguments.capture)[0] == "recording":
        if missing := [option for option, value in given.items() if value is None]:
            raise InputError(f"{arguments.capture} holds only samples: add {', '.join(missing)}")
        chirps = chirps_from(arguments.cfg, arguments.layout, arguments.antennas)
        capture = read_recording(arguments.capture, chirps, arguments.poses, arguments.start_time)
    else:
        given |= {"--layout": arguments.layout, "--antennas": arguments.antennas}
        if extra := [option for option, value in given.items() if value is not None]:
            raise InputError(f"{arguments.capture} is no recorded .bin: leave out {', '.join(extra)}")
        capture = open_capture(arguments.capture)
    return replace(calibration.apply(capture), volume=volume or capture.volume)


def capture_from(arguments: argparse.Namespace) -> Capture:
    """Open the capture, say what was left out, and show progress as it is read."""
    if getattr(arguments, "output", None) and arguments.output.resolve() == arguments.capture.resolve():
        raise InputError(f"{arguments.output} is the capture itself: name another output")
    capture = _open(arguments)
    for note in capture.notes:
        print(f"waveformer: {note}", file=sys.stderr)

    def batches() -> Iterator[Batch]:
        from tqdm import tqdm

        with tqdm(total=capture.frames, unit=" frames", delay=1, leave=False, disable=None) as bar:
            for batch in capture.batches():
                yield batch
                bar.update(len(batch.signals))

    return replace(capture, batches=batches)
