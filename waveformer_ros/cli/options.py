"""The options of every command that reads a capture."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from waveformer_ros.radar.calibration import Calibration
from waveformer_ros.radar.capture import Batch, Capture, check_volume
from waveformer_ros.radar.readers import open_capture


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


def capture_from(arguments: argparse.Namespace) -> Capture:
    """Open the capture, say what was left out, and show progress as it is read."""
    volume = None if arguments.volume is None else check_volume(arguments.volume)
    calibration = Calibration() if arguments.calibration is None else Calibration.read(arguments.calibration)
    capture = calibration.apply(open_capture(arguments.capture))
    for note in capture.notes:
        print(f"waveformer: {note}", file=sys.stderr)

    def batches() -> Iterator[Batch]:
        from tqdm import tqdm

        with tqdm(total=capture.frames, unit=" frames", delay=1, leave=False, disable=None) as bar:
            for batch in capture.batches():
                yield batch
                bar.update(len(batch.signals))

    return replace(capture, batches=batches, volume=volume or capture.volume)
