"""Save a capture's complex SAR image, with the cover's echo removed."""

import argparse
from pathlib import Path

from waveformer_ros.cli.options import add_capture_arguments, capture_from
from waveformer_ros.files import staged


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_capture_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.npz", help="keys: image, x, y, z")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    capture = capture_from(arguments)

    from waveformer_ros import pipeline
    from waveformer_ros.sar.range_gate import GatedScan

    with staged(arguments.output) as scratch, scratch.open("wb") as file:
        image = pipeline.image(GatedScan.of(capture), arguments.device)
        np.savez(file, image=image.values, x=image.x, y=image.y, z=image.z)
    for fault in image.corrections:
        print(f"corrected: {fault}")
    print(f"wrote {arguments.output}: {' x '.join(map(str, image.values.shape))} voxels")
