"""Find the path bias and the antenna's offset from a scan of a known target."""

import argparse
from pathlib import Path

from waveformer_ros.cli.options import add_capture_arguments, capture_from
from waveformer_ros.errors import InputError
from waveformer_ros.files import staged


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_capture_arguments(parser)
    parser.add_argument(
        "--target",
        type=float,
        nargs=3,
        required=True,
        metavar=("X", "Y", "Z"),
        help="a corner reflector's apex or a metal ball's centre, in metres in the frame of the poses",
    )
    parser.add_argument("--radius", type=float, default=0.0, help="the ball's, in metres")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.yaml", help="a ROS parameter file")


def run(arguments: argparse.Namespace) -> None:
    import numpy as np
    import yaml

    from waveformer_ros.calibration.target import calibrate

    if not 0 <= arguments.radius <= 0.1:
        raise InputError(f"--radius is {arguments.radius}: give metres, at most 0.1")
    if arguments.calibration:
        raise InputError("leave out --calibration: the result replaces an earlier one, and does not add to it")
    with staged(arguments.output) as scratch:
        found = calibrate(capture_from(arguments), np.array(arguments.target), arguments.radius)
        values = {
            "path_bias": round(found.path_bias or 0, 5),
            "antenna_offset": [round(v, 5) for v in found.antenna_offset],
        }
        scratch.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}, default_flow_style=None))
    print(f"path_bias {values['path_bias']} m, antenna_offset {values['antenna_offset']} m\nwrote {arguments.output}")
