"""The lid, floor and walls as thin boxes, in the scan frame."""

import numpy as np

from waveformer_ros.results import Panel
from waveformer_ros.surfaces.survey import Survey

THICKNESS = 0.004


def panels(seen: Survey, support: np.ndarray | None) -> tuple[Panel, ...]:
    """`support` is the plane of a floor that the user gave, as a sheet's is."""
    axes, limits = np.eye(2), np.array([[seen.x[0], seen.y[0]], [seen.x[-1], seen.y[-1]]])
    if seen.walls:
        axes, limits = seen.walls.axes, seen.walls.limits
    middle, size = axes @ limits.mean(0), np.ptp(limits, axis=0)

    def flat(name: str, plane: np.ndarray, facing: int) -> Panel:
        normal = facing * np.r_[-plane[1:], 1] / np.sqrt(1 + plane[1:] @ plane[1:])
        along = np.r_[axes[:, 0], plane[1:] @ axes[:, 0]]
        along /= np.linalg.norm(along)
        centre = np.r_[middle, plane[0] + plane[1:] @ middle] - normal * THICKNESS / 2
        return Panel(name, centre, np.c_[along, np.cross(normal, along), normal], np.r_[size, THICKNESS])

    floor = seen.floor.plane if support is None and seen.floor else support
    found = [flat("lid", seen.lid.plane, -1)] if seen.lid else []
    found += [] if floor is None else [flat("floor", floor, 1)]
    found += [flat("table", seen.table.plane, 1)] if seen.table else []
    if seen.walls and seen.floor:
        for number, (side, axis) in enumerate(np.argwhere(seen.walls.seen)):
            inwards = np.r_[axes[:, axis], 0] * (1 - 2 * side)
            foot = middle - inwards[:2] * size[axis] / 2
            low = float(seen.floor.height(*foot))
            rotation = np.c_[np.cross([0, 0, 1], inwards), [0, 0, 1], inwards]
            extent = np.array([size[1 - axis], max(seen.rim - low, 0.02), THICKNESS])
            found.append(Panel(f"wall_{number}", np.r_[foot, low + extent[1] / 2], rotation, extent))
    return tuple(found)
