"""Give the waypoints and the time of a raster scan above a box."""

import argparse
from functools import partial
from pathlib import Path

from waveformer_ros.cli.options import add_cfg_argument, chirps_from
from waveformer_ros.readers.pose_tables import write_poses
from waveformer_ros.sar.planning import SPEED, Raster, plan_raster
from waveformer_ros.ti.cfg import RECOMMENDED

XYZ = ("X", "Y", "Z")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--size", type=float, nargs=3, metavar=XYZ, required=True, help="of the box, in metres")
    parser.add_argument(
        "--centre", type=float, nargs=3, metavar=XYZ, default=(0, 0, 0), help="of the box's bottom (default: 0 0 0)"
    )
    parser.add_argument("--row-step", type=float, default=1.0, metavar="N", help="in wavelengths (default: 1)")
    parser.add_argument("--speed", type=float, help=f"in m/s (default: {SPEED}, or less if the chirps are sparse)")
    parser.add_argument("--acceleration", type=float, default=1.0, help="in m/s^2 (default: 1)")
    add_cfg_argument(parser, default="the recommended profile")
    parser.add_argument("-o", "--output", type=Path, metavar="CSV", help="for the radar frame's waypoints")


def run(arguments: argparse.Namespace) -> None:
    chirps = chirps_from(arguments.cfg or RECOMMENDED, imaged=False)
    plan = partial(
        plan_raster,
        arguments.size,
        arguments.centre,
        chirps,
        speed=arguments.speed,
        acceleration=arguments.acceleration,
    )
    raster = plan(arguments.row_step)
    if arguments.output:
        write_poses(arguments.output, raster.poses)
    print(f"{_describe(raster)}, at {raster.speed:.3g} m/s and z = {raster.positions[0, 2]:g} m")
    if arguments.row_step < 2:
        print(f"shorter, with --row-step 2: {_describe(plan(2))}, at a small cost in accuracy")
    print("volume:", *(f"{value:g}" for value in raster.volume))
    print(
        f"wrote {len(raster.positions)} waypoints to {arguments.output}"
        if arguments.output
        else "-o FILE.csv saves the waypoints"
    )


def _describe(raster: Raster) -> str:
    return f"{raster.rows} rows {1e3 * raster.row_step:.1f} mm apart take {raster.duration:.0f} s"
