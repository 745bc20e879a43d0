"""The lid, floor and walls as thin boxes, in the scan frame."""

import numpy as np

from waveformer_ros.results import Panel
from waveformer_ros.scene.detection import Detections

THICKNESS = 0.004


def panels(detections: Detections, support: np.ndarray | None) -> tuple[Panel, ...]:
    """`support` is the plane of a floor that the user gave, in the form of `PlanarReflector.plane`."""
    axes, limits = np.eye(2), np.array([[detections.x[0], detections.y[0]], [detections.x[-1], detections.y[-1]]])
    if detections.walls:
        axes, limits = detections.walls.axes, detections.walls.limits
    middle, size = axes @ limits.mean(0), np.ptp(limits, axis=0)

    def flat(name: str, plane: np.ndarray, facing: int) -> Panel:
        normal = facing * np.r_[-plane[1:], 1] / np.sqrt(1 + plane[1:] @ plane[1:])
        along = np.r_[axes[:, 0], plane[1:] @ axes[:, 0]]
        along /= np.linalg.norm(along)
        centre = np.r_[middle, plane[0] + plane[1:] @ middle] - normal * THICKNESS / 2
        return Panel(name, centre, np.c_[along, np.cross(normal, along), normal], np.r_[size, THICKNESS])

    floor = detections.floor.plane if support is None and detections.floor else support
    found = [flat("lid", detections.lid.plane, -1)] if detections.lid else []
    found += [] if floor is None else [flat("floor", floor, 1)]
    found += [flat("table", detections.table.plane, 1)] if detections.table else []
    if detections.walls and detections.floor:
        for number, (side, axis) in enumerate(np.argwhere(detections.walls.seen)):
            inwards = np.r_[axes[:, axis], 0] * (1 - 2 * side)
            foot = middle - inwards[:2] * size[axis] / 2
            low = float(detections.floor.height(*foot))
            rotation = np.c_[np.cross([0, 0, 1], inwards), [0, 0, 1], inwards]
            extent = np.array([size[1 - axis], max(detections.rim - low, 0.02), THICKNESS])
            found.append(Panel(f"wall_{number}", np.r_[foot, low + extent[1] / 2], rotation, extent))
    return tuple(found)
