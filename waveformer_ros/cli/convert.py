"""Write a capture as a rosbag2 of measurements and TF."""

import argparse
from pathlib import Path

from waveformer_ros.cli.options import add_capture_arguments, capture_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_capture_arguments(parser)
    parser.add_argument("bag", type=Path, metavar="BAG", help="the folder to make")


def run(arguments: argparse.Namespace) -> None:
    from waveformer_ros.readers.bags import write_bag

    capture = capture_from(arguments)
    write_bag(arguments.bag, capture)
    print(f"wrote {capture.frames:,} frames to {arguments.bag}")
