"""Ranked parallel-jaw grasps. Lengths are metres, and z of the fixed frame is up.

Antipodal pairs are screened against the floor and the walls, and closing the jaws is then simulated on the best of
them. Each way in which a grasp can fail has a margin, which the surface's `error` turns into a probability of success.
The score is the product of those probabilities.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from waveformer_ros.grasping.clearance import Support, faces_up, wall_clearance
from waveformer_ros.grasping.contacts import ContactSurface, frames, opposed_pairs, unit
from waveformer_ros.grasping.gripper import DEFAULT_GRIPPER, TIP, Grasp, Gripper
from waveformer_ros.results import Panel, Reconstruction

LEAST_SCORE = 0.02

# Tilts, as `frames` takes them. Leaning keeps the palm off a wall.
_UPRIGHT = np.array([(0, 0), (np.nan, 0)])
_LEANING = np.array([(0, 0.3), (0, -0.3), (0, 0.6), (0, -0.6), (0.2, 0), (-0.2, 0), (0.35, 0), (-0.35, 0)])
_HEIGHTS = np.array([0.5, 1.3, 2.2, 3.5])  # of the fingertips over the support, in its sigmas
_BITE = 0.012  # how far the fingertips pass a contact where the support allows
_SLACKS = np.array([0.002, 0.004, 0.007, 0.012, 0.02])  # between each open finger and the object
_TRIALS = 128
_WALL_SIGMA = 0.002
_LEAST_SIGMA = 0.001
_ANGLE_SIGMA = 0.14
_SOFTNESS = 0.0015  # contact is blurred over this depth, as the surface's place is not known better
_APART = 0.012  # two grasps are one if they are nearer than this and close in much the same direction


def plan_grasps(
    reconstruction: Reconstruction, gripper: Gripper = DEFAULT_GRIPPER, count: int = 10
) -> tuple[Grasp, ...]:
    """At most `count` distinct grasps for each object, best first over all. The lid is taken as open."""
    proposal = reconstruction.proposal
    down = -proposal.view.rotation[:, 2]
    panels = [panel for panel in proposal.panels if panel.name not in ("lid", "table")]
    walls = [panel for panel in panels if not faces_up(panel)]
    surfaces = [ContactSurface.of(shape) for shape in reconstruction.objects]
    grasps = []
    for number, surface in enumerate(surfaces):
        support = Support.under(surface, panels)
        positions, rotations, widths = _trial_poses(surface, support, walls, down, gripper)
        if len(positions):
            positions, widths, grip = _close_jaws(surface, positions, rotations, widths, gripper)
            openings, room = _open_jaws(surfaces, support, walls, positions, rotations, widths, gripper)
            scores = grip * room * _balance(surface, positions, rotations, down)
            grasps += [
                Grasp(number, positions[i], rotations[i], float(widths[i]), float(openings[i]), float(scores[i]))
                for i in _distinct(positions, rotations, scores, count)
            ]
    return tuple(sorted(grasps, key=lambda grasp: -grasp.score))


def _trial_poses(
    surface: ContactSurface, support: Support, walls: Sequence[Panel], down: np.ndarray, gripper: Gripper
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The most promising positions, rotations and approximate widths, judged from two contact points alone."""
    middles, closing, widths, misalignment = opposed_pairs(surface, down, gripper.opening)
    tilts = np.vstack([_UPRIGHT, _LEANING]) if walls else _UPRIGHT
    rotations = frames(closing, down, tilts).reshape(-1, 3, 3)
    pair = np.repeat(np.arange(len(middles)), len(tilts))
    approach, middles = rotations[..., 2], middles[pair]

    askew = np.hypot(misalignment[pair], np.arccos(np.abs((rotations[..., 1] * closing[pair]).sum(1)).clip(0, 1)))
    promise = _chance((np.arctan(gripper.friction) - askew) / (2 * _ANGLE_SIGMA))
    promise *= _balance(surface, middles, rotations, down)
    openings = np.minimum(widths[pair] + 2 * _SLACKS[1], gripper.opening)
    promise *= _chance((gripper.opening - widths[pair]) / 0.004)
    promise *= _chance(wall_clearance(walls, middles, rotations, openings, gripper) / _WALL_SIGMA - 1)

    # Go in until the fingertips are well past the contacts, or are near the support.
    descent = np.maximum(-approach @ support.normal, 0.1)[:, None]
    height = support.clearance(middles, rotations, openings, gripper)[:, None]
    advance = np.minimum(_BITE - TIP, (height - _HEIGHTS * support.sigma) / descent)
    below_top = (middles @ down - (surface.points @ down).min())[:, None] + advance + TIP
    promise = promise[:, None] * _chance((height - advance * descent) / support.sigma)
    promise *= _chance((advance + TIP) / 0.003 + 0.5) * _chance(below_top / 0.002 - 1)
    promise *= 0.3 + 0.7 * _chance((gripper.finger_length - below_top) / 0.002 - 2)
    promise[:, 1:][advance[:, 1:] == advance[:, :-1]] = 0

    # Each further pose of one pair counts for less, so that the trials spread over the object.
    promise = promise.reshape(-1, len(tilts) * len(_HEIGHTS))
    promise *= 0.8 ** np.argsort(np.argsort(-promise, axis=1), axis=1)
    best = np.argsort(-promise, axis=None)[: min(_TRIALS, np.count_nonzero(promise > 0.001))]
    pose = best // len(_HEIGHTS)
    return middles[pose] + approach[pose] * advance.ravel()[best, None], rotations[pose], widths[pair[pose]]


def _seen_from(positions: np.ndarray, rotations: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(3, K, N): the points' x, y and z in each pose's frame."""
    axes = rotations.transpose(2, 0, 1).astype(np.float32)
    return axes @ points.T - (axes * positions.astype(np.float32)).sum(2, keepdims=True)


def _close_jaws(
    surface: ContactSurface, positions: np.ndarray, rotations: np.ndarray, widths: np.ndarray, gripper: Gripper
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre each pose between its contacts. Return the positions, the widths and the chances of a firm grip."""
    x, y, z = _seen_from(positions, rotations, surface.points)
    column = (np.abs(x) < gripper.finger_width / 2) & (z < TIP)
    # The jaws enclose all the surface near the contacts, out to the first gaps that are wide enough for a finger.
    left, right = -widths / 2, widths / 2
    for _ in range(3):
        gap = gripper.finger_thickness
        between = column & (y > left[:, None] - gap) & (y < right[:, None] + gap)
        left, right = y.min(1, where=between, initial=0), y.max(1, where=between, initial=0)

    facts = np.c_[surface.points - surface.points.mean(0), surface.normals, surface.sigma]
    contacts, breadths = [], []
    for depth, outward in ((y - left[:, None], -rotations[..., 1]), (right[:, None] - y, rotations[..., 1])):
        facing = outward.astype(np.float32) @ surface.normals.T
        weights = np.exp(-np.abs(depth) / _SOFTNESS) * (between & (facing > 0))
        breadths.append((weights * (facing > 0.9)).sum(1))
        contacts.append(weights @ facts / np.maximum(weights.sum(1, keepdims=True), 1e-9))
    first, second = contacts
    # Soft pads touch over a patch, which forgives some of the sideways offset between its two centres.
    line = second[:, :3] - first[:, :3]
    line = unit(line + 0.008 * rotations[..., 1])
    cosines = np.minimum((-line * unit(first[:, 3:6])).sum(1), (line * unit(second[:, 3:6])).sum(1))
    antipodal = _chance((np.arctan(gripper.friction) - np.arccos(cosines.clip(-1, 1))) / _ANGLE_SIGMA)

    sigma = np.maximum(np.maximum(first[:, 6], second[:, 6]), _LEAST_SIGMA)
    width = right - left
    engaged = TIP - np.where(between, z, TIP).min(1)
    firm = _chance((engaged - 0.001) / (1.5 * sigma))
    measured = (between @ surface.measured) / np.maximum(between.sum(1), 1)
    trust = (0.85 + 0.15 * np.sqrt(measured)) / (1 + (sigma / 0.012) ** 2) * (1 - 0.3 * np.exp(-width / 0.01))
    # Pads that lie flat on broad patches hold even where the shape's details are wrong.
    breadth = np.minimum(*breadths) + 0.1
    trust *= (breadth / breadth.max()) ** 0.6
    return positions + rotations[..., 1] * ((left + right) / 2)[:, None], width, antipodal * firm * trust


def _open_jaws(
    surfaces: Sequence[ContactSurface],
    support: Support,
    walls: Sequence[Panel],
    positions: np.ndarray,
    rotations: np.ndarray,
    widths: np.ndarray,
    gripper: Gripper,
) -> tuple[np.ndarray, np.ndarray]:
    """The best opening for each pose, and the chance that the gripper then gets there without touching anything."""
    points, sigma = np.vstack([s.points for s in surfaces]), np.concatenate([s.sigma for s in surfaces])
    reach = np.linalg.norm([gripper.palm_width / 2, gripper.palm_thickness / 2, gripper.finger_length])
    near = ((points > positions.min(0) - reach) & (points < positions.max(0) + reach))[:, :2].all(1)
    x, y, z = _seen_from(positions, rotations, points[near])
    x, y, sigma = np.abs(x), np.abs(y), np.maximum(sigma[near], _LEAST_SIGMA)
    to_palm = np.maximum(x - gripper.palm_thickness / 2, y - gripper.palm_width / 2)
    to_palm = np.maximum(to_palm, z - (TIP - gripper.finger_length))
    palm_margin = ((to_palm - _LEAST_SIGMA) / sigma).min(1)

    openings = np.minimum(widths[:, None] + 2 * _SLACKS, gripper.opening)
    to_track = np.maximum(x - gripper.finger_width / 2, z - TIP)
    pose, point = np.nonzero((to_track < 0.008) & (y > widths[:, None] / 2 - 0.001))
    across = np.abs(y[pose, point, None] - (openings[pose] + gripper.finger_thickness) / 2)
    to_finger = np.maximum(across - gripper.finger_thickness / 2, to_track[pose, point, None])
    finger_margin = np.full(openings.shape, np.inf)
    np.minimum.at(finger_margin, pose, (to_finger - _LEAST_SIGMA / 2) / sigma[point, None])

    floor = support.clearance(positions[:, None], rotations[:, None], openings, gripper)
    wall = np.stack([wall_clearance(walls, positions, rotations, opening, gripper) for opening in openings.T], axis=1)
    chances = _chance(finger_margin) * _chance(palm_margin)[:, None]
    chances *= _chance(floor / support.sigma) * _chance(wall / _WALL_SIGMA)
    chances *= (finger_margin > 0) & (palm_margin > 0)[:, None] & (floor > 0) & (wall > 0)
    chances *= (openings > widths[:, None]) * (1 - 0.05 * np.exp((widths[:, None] - openings) / 0.012))
    best = chances.argmax(1)
    return openings[np.arange(len(best)), best], chances.max(1)


def _chance(sigmas: np.ndarray) -> np.ndarray:
    """The probability that a margin of so many standard deviations is enough, with heavier tails than a Gaussian."""
    return expit(1.7 * sigmas)


def _balance(surface: ContactSurface, positions: np.ndarray, rotations: np.ndarray, down: np.ndarray) -> np.ndarray:
    """A mild preference for an upright hand over the object's middle, where its weight twists the grip least."""
    lever = np.linalg.norm(np.cross(positions - surface.points.mean(0), down), axis=1)
    return (0.75 + 0.25 / (1 + (lever / 0.04) ** 2)) * (0.5 + 0.5 * rotations[..., 2] @ down)


def _distinct(positions: np.ndarray, rotations: np.ndarray, scores: np.ndarray, count: int) -> list[int]:
    chosen: list[int] = []
    left = scores.copy()
    while len(chosen) < count and left.max() >= LEAST_SCORE:
        chosen.append(best := int(left.argmax()))
        near = np.linalg.norm(positions - positions[best], axis=1) < _APART
        left[near & (np.abs(rotations[..., 1] @ rotations[best, :, 1]) > 0.94)] = 0
    return chosen
