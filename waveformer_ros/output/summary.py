"""A reconstruction as text for the terminal and the report, and its grasps as JSON."""

import json
from collections.abc import Sequence

import numpy as np

from waveformer_ros.grasping.gripper import Grasp
from waveformer_ros.output.bounding_box import BoundingBox
from waveformer_ros.results import Health, Reconstruction, Shape


def describe_shape(shape: Shape) -> str:
    box = BoundingBox.of(shape)
    size = " x ".join(f"{1000 * length:.0f}" for length in box.size)
    return (
        f"{size} mm at {describe_position(box.centre)}, heading {round(np.degrees(box.heading))} degrees, "
        f"{shape.measured.mean():.0%} measured, median error bound {1000 * np.median(shape.error):.1f} mm"
    )


def describe_position(position: np.ndarray) -> str:
    return "({:.3f}, {:.3f}, {:.3f}) m".format(*position.round(3) + 0.0)  # adding 0 turns -0 into 0


def describe_health(health: Health) -> str:
    width, length = health.aperture
    return (
        f"{health.frames:,} frames over {width:.2f} x {length:.2f} m, "
        f"coverage {health.coverage:.0%}, contrast {health.contrast_db:.0f} dB"
    )


def summary(reconstruction: Reconstruction) -> list[str]:
    proposal = reconstruction.proposal
    lines = [
        f"scan: {describe_health(proposal.health)}",
        *(f"corrected: {fault}" for fault in proposal.health.corrections),
    ]
    lines += [f"note: {note}" for note in proposal.health.notes]
    if proposal.panels:
        lines.append("panels: " + ", ".join(panel.name for panel in proposal.panels))
    objects = [f"object {number}: {describe_shape(shape)}" for number, shape in enumerate(reconstruction.objects)]
    return lines + (objects or ["nothing there"])


def grasps_json(reconstruction: Reconstruction, grasps: Sequence[Grasp]) -> str:
    """The grasps, and the panels that an arm must avoid on its way to them."""
    from scipy.spatial.transform import Rotation

    def plain(values: np.ndarray | float) -> list[float] | float:
        return np.asarray(values, float).round(6).tolist()

    content = {
        "version": 1,
        "grasps": [
            {"object": grasp.object}
            | {key: plain(getattr(grasp, key)) for key in ("position", "orientation", "width", "opening", "score")}
            for grasp in grasps
        ],
        "panels": [
            {
                "name": panel.name,
                "position": plain(panel.centre),
                "orientation": plain(Rotation.from_matrix(panel.rotation).as_quat()),
                "size": plain(panel.size),
            }
            for panel in reconstruction.proposal.panels
        ],
    }
    return json.dumps(content, indent=2) + "\n"
