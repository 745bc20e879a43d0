"""Find the complete shape of what is hidden in a capture."""

import argparse
from pathlib import Path

from waveformer_ros.cli.options import add_capture_arguments, capture_from
from waveformer_ros.grasping.gripper import Grasp
from waveformer_ros.settings import METHODS, Settings

NOTHING_THERE = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_capture_arguments(parser)
    method = parser.add_argument_group("method")
    method.add_argument("--method", choices=METHODS, default=Settings.method, help="`paper` is Wave-Former as written")
    method.add_argument("--weights", type=Path, metavar="FILE", help="from `waveformer train` (default: the shipped)")
    method.add_argument(
        "--support-height", type=float, metavar="Z", help="of what the objects stand on, in metres, where it is known"
    )
    method.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default=Settings.device, help="`auto` is CUDA where there is one"
    )
    outputs = parser.add_argument_group("outputs")
    outputs.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.ply", help="the cloud")
    outputs.add_argument("--picture", type=Path, metavar="OUT.png", help="the image, measured surface and shape")
    outputs.add_argument("--report", type=Path, metavar="OUT.html", help="a self-contained page with a 3D view")
    outputs.add_argument("--meshes", type=Path, metavar="FOLDER", help="a watertight STL for each object and panel")
    outputs.add_argument("--grasps", type=Path, metavar="OUT.json", help="ranked grasps, and the panels' poses")


def run(arguments: argparse.Namespace) -> int:
    from waveformer_ros.output.destinations import Destinations
    from waveformer_ros.output.summary import summary

    destinations = Destinations(
        arguments.output, arguments.picture, arguments.report, arguments.grasps, arguments.meshes
    )
    settings = Settings(
        method=arguments.method,
        support_height=arguments.support_height,
        weights=arguments.weights,
        device=arguments.device,
    )
    capture = capture_from(arguments)

    from waveformer_ros.pipeline import reconstruct

    reconstruction = reconstruct(capture, settings)
    lines = summary(reconstruction)
    grasps: tuple[Grasp, ...] = ()
    if reconstruction.objects and (arguments.grasps or arguments.picture or arguments.report):
        from waveformer_ros.grasping.grasps import plan_grasps

        grasps = plan_grasps(reconstruction)
        lines.append(
            f"grasps: {len(grasps)}, the best scoring {grasps[0].score:.2f}" if grasps else "grasps: none fits"
        )
    if written := destinations.write(reconstruction, grasps, title=str(arguments.capture)):
        lines.append("wrote " + ", ".join(map(str, written)))
    print("\n".join(lines))
    return 0 if reconstruction.objects else NOTHING_THERE
