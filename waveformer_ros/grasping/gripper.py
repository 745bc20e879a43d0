"""A parallel-jaw gripper, and where to put it.

In a grasp's frame the gripper approaches along +z and closes along y. Lengths are metres.
"""

from dataclasses import asdict, dataclass

import numpy as np

from waveformer_ros.errors import InputError

TIP = 0.005
"""How far the fingertips reach past the origin of a grasp's frame."""


@dataclass(frozen=True)
class Gripper:
    """Two flat fingers on a palm."""

    opening: float = 0.085  # the widest gap between the fingers
    finger_width: float = 0.020  # along x
    finger_thickness: float = 0.008  # along y
    finger_length: float = 0.050  # from the palm to the tips
    palm_width: float = 0.120  # along y
    palm_thickness: float = 0.060  # along x
    friction: float = 0.5

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            limit, unit = (2.0, "a coefficient") if name == "friction" else (0.5, "metres")
            if not 0 < value <= limit:
                raise InputError(
                    f"the gripper's {name} is {value:g}: it must be above 0 and at most {limit:g} ({unit})"
                )

    def boxes(self, opening: float | np.ndarray, behind: float = 0.04) -> tuple[np.ndarray, np.ndarray]:
        """The centres and sizes, each (..., 3, 3), of both fingers and of a palm that is `behind` deep."""
        centres = np.zeros((*np.shape(opening), 3, 3))
        centres[..., :2, 1] = np.multiply.outer(opening + self.finger_thickness, (-0.5, 0.5))
        centres[..., :2, 2] = TIP - self.finger_length / 2
        centres[..., 2, 2] = TIP - self.finger_length - behind / 2
        finger = (self.finger_width, self.finger_thickness, self.finger_length)
        sizes = np.array([finger, finger, (self.palm_thickness, self.palm_width, behind)])
        return centres, np.broadcast_to(sizes, centres.shape)


DEFAULT_GRIPPER = Gripper()


@dataclass(frozen=True)
class Grasp:
    object: int
    position: np.ndarray  # (3,) fixed frame: midway between the fingers, `TIP` short of their tips
    rotation: np.ndarray  # (3, 3): columns are the grasp's axes in the fixed frame
    width: float  # of the object between the fingers
    opening: float  # the gap to approach with
    score: float  # from 0 to 1; it ranks grasps and is not a calibrated probability

    @property
    def orientation(self) -> np.ndarray:
        """The rotation as a quaternion, x y z w."""
        from scipy.spatial.transform import Rotation

        return Rotation.from_matrix(self.rotation).as_quat()
