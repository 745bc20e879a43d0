"""Whether a grasp would hold the true object. Lengths are metres, and z is up."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from trimesh import Trimesh
from trimesh.sample import sample_surface
from trimesh.triangles import to_kwargs

from waveformer_ros.grasping.gripper import DEFAULT_GRIPPER, TIP, Grasp, Gripper
from waveformer_ros.output.meshes import panel_mesh
from waveformer_ros.results import Panel, Reconstruction, Shape
from waveformer_ros.simulation.bodies import Body

SOFTNESS = 0.001
"""A pad touches all surface within this of its first contact."""

_SPACING = 0.0005  # between samples of the true surface
_WAY_IN = 0.3  # the length of the straight approach that must be free
_MOST_CONTACTS = 800


def fits(body: Body, gripper: Gripper = DEFAULT_GRIPPER) -> bool:
    """Whether the body's outline, seen from above as it rests, is narrower than the opening in some direction."""
    hull = ConvexHull(body.vertices[:, :2])
    return bool(np.ptp(hull.points[hull.vertices] @ hull.equations[:, :2].T, axis=0).min() < gripper.opening)


def holds(
    grasp: Grasp, bodies: Sequence[Body], obstacles: Sequence[Body | Panel] = (), gripper: Gripper = DEFAULT_GRIPPER
) -> bool:
    """Whether the grasp is free of collision and antipodal. See `fault`."""
    return fault(grasp, bodies, obstacles, gripper) is None


def fault(
    grasp: Grasp, bodies: Sequence[Body], obstacles: Sequence[Body | Panel] = (), gripper: Gripper = DEFAULT_GRIPPER
) -> str | None:
    """Why the grasp fails, or None.

    The open gripper comes in along its axis and must touch no body and no obstacle but a panel named "lid". Without a
    panel named "floor", it must also stay above the bodies' lowest point. Both jaws then close on one body, which
    does not turn. The grasp is antipodal if a line from one pad's contact to the other's lies in the friction cones
    about the mesh's normals at both ends.
    """
    centres, sizes = gripper.boxes(grasp.opening, behind=_WAY_IN)
    low, high = centres - sizes / 2, centres + sizes / 2
    names = [obstacle.name for obstacle in obstacles]
    lowest = (grasp.position[2] + centres @ grasp.rotation[2] - sizes @ np.abs(grasp.rotation[2]) / 2).min()
    if "floor" not in names and lowest < min(body.vertices[:, 2].min() for body in bodies):
        return "hits the support"

    def near(body: Body) -> tuple[np.ndarray, np.ndarray]:
        return _surface((body.vertices - grasp.position) @ grasp.rotation, body.faces, low.min(0), high.max(0))

    def hit(points: np.ndarray) -> bool:
        return any(_within(points, *box).any() for box in zip(low, high, strict=True))

    for name, obstacle in zip(names, obstacles, strict=True):
        if name != "lid" and hit(near(Body(*panel_mesh(obstacle)) if isinstance(obstacle, Panel) else obstacle)[0]):
            return f"hits {name or 'an obstacle'}"
    reach = np.array([gripper.finger_width / 2, grasp.opening / 2, gripper.finger_length])
    between = []
    for points, normals in map(near, bodies):
        if hit(points):
            return "hits an object"
        if (inside := _within(points, -reach + (0, 0, TIP), reach * (1, 1, 0) + (0, 0, TIP))).any():
            between.append((points[inside], normals[inside]))
    if len(between) != 1:
        return f"closes on {len(between)} objects"
    return None if _antipodal(*between[0], gripper.friction) else "slips"


def _within(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce((points > low) & (points < high), axis=1)


def _surface(
    vertices: np.ndarray, faces: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Dense points and unit normals on the faces that may reach into a box."""
    corners = _pieces(vertices[faces], low, high)
    if not len(corners):
        return np.empty((0, 3)), np.empty((0, 3))
    pieces = Trimesh(**to_kwargs(corners), process=False)
    points, face = sample_surface(pieces, round(pieces.area / _SPACING**2), seed=0)
    return points, pieces.face_normals[face]


def _pieces(corners: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The (F, 3, 3) triangles that may reach into a box. Large ones are quartered, so that little else of them does."""
    corners = corners[((corners.max(1) > low) & (corners.min(1) < high)).all(1)]
    if not (large := np.ptp(corners, axis=1).max(1) > 0.05).any():
        return corners
    nodes = np.concatenate([corners[large], (corners[large] + np.roll(corners[large], -1, axis=1)) / 2], axis=1)
    quarters = nodes[:, [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]]].reshape(-1, 3, 3)
    return np.concatenate([corners[~large], _pieces(quarters, low, high)])


def _antipodal(points: np.ndarray, normals: np.ndarray, friction: float) -> bool:
    y = points[:, 1]
    left, right = (
        np.random.default_rng(0).permutation(np.flatnonzero(side > side.max() - SOFTNESS))[:_MOST_CONTACTS]
        for side in (-y, y)
    )
    lines = points[right] - points[left, None]
    least = np.linalg.norm(lines, axis=2) / np.hypot(1, friction)
    # Meshes may have flipped faces. A contact is outermost, so the sign of its normal says nothing.
    in_cones = np.abs(np.einsum("lrx,lx->lr", lines, normals[left])) > least
    in_cones &= np.abs(np.einsum("lrx,rx->lr", lines, normals[right])) > least
    return bool((in_cones & (lines[..., 1] > 0)).any())


def visible_only(reconstruction: Reconstruction) -> Reconstruction:
    """The baseline without completion, to give to `plan_grasps`.

    A radar sees no sides, so no two measured points oppose each other. As a planner for a depth camera would, this
    hangs upright sides from the measured surface's edge: to the floor where one was found, else by 10 mm.
    """
    proposal = reconstruction.proposal
    floor = next((panel for panel in proposal.panels if panel.name == "floor"), None)
    candidates, choices = [], []
    for options, choice in zip(proposal.candidates, reconstruction.choices, strict=True):
        if (candidate := options[choice.index]).shape.measured.any():
            candidates.append((replace(candidate, shape=_curtained(candidate.shape, floor)),))
            choices.append(replace(choice, index=0))
    return Reconstruction(replace(proposal, candidates=tuple(candidates)), tuple(choices))


def _curtained(shape: Shape, floor: Panel | None, cell: float = 0.003) -> Shape:
    points, normals, error = (values[shape.measured] for values in (shape.points, shape.normals, shape.error))
    cells = np.round((points[:, :2] - points[:, :2].min(0)) / cell).astype(int) + 4
    seen = np.zeros(cells.max(0) + 5, bool)
    seen[tuple(cells.T)] = True
    seen = ndimage.binary_closing(seen, np.ones((3, 3)))
    rim = np.flatnonzero((seen & ~ndimage.binary_erosion(seen))[tuple(cells.T)])
    outward = -np.stack(np.gradient(ndimage.gaussian_filter(seen.astype(float), 1.5)), axis=-1)[tuple(cells[rim].T)]
    outward = np.c_[outward / np.maximum(np.linalg.norm(outward, axis=1, keepdims=True), 1e-9), np.zeros(len(rim))]
    bottom = points[:, 2].min() - 0.01 if floor is None else floor.centre[2]
    drops = np.arange(0, np.max(points[:, 2] - bottom), cell / 2)
    source, level = np.nonzero(points[rim, 2, None] - drops > bottom)
    return Shape(
        np.vstack([points, points[rim[source]] - np.outer(drops[level], (0, 0, 1))]),
        np.vstack([normals, outward[source]]),
        np.r_[error, error[rim[source]]],
        np.arange(len(points) + len(source)) < len(points),
        np.empty((0, 3), np.float32),
        np.empty((0, 3), np.int32),
    )
