"""The oriented bounding box by which an object's size and pose are reported."""

from dataclasses import dataclass

import numpy as np

from waveformer_ros.results import Shape

_HEADINGS = np.radians(np.arange(0, 90, 0.25))


@dataclass(frozen=True)
class BoundingBox:
    """An upright box. Its x axis lies along the longer horizontal side, and its z axis is that of the fixed frame."""

    centre: np.ndarray  # (3,) metres in the fixed frame
    size: np.ndarray  # (3,) length, width and height in metres
    heading: float  # radians from the fixed frame's x axis to the box's, from -pi/2 to pi/2

    @classmethod
    def of(cls, shape: Shape) -> "BoundingBox":
        """The box with the smallest footprint, to a quarter of a degree. Objects rest, so it is never tilted."""
        heights = shape.vertices[:, 2]
        plan = shape.vertices[:, 0] + 1j * shape.vertices[:, 1]
        turned = plan * np.exp(-1j * _HEADINGS[:, None]).astype(np.complex64)
        along, across = np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)
        best = np.argmin(along * across)
        heading = _HEADINGS[best] - (np.pi / 2 if across[best] > along[best] else 0)
        own = plan * np.exp(-1j * heading)
        low, high = (np.array([end(own.real), end(own.imag), end(heights)], float) for end in (np.min, np.max))
        middle = complex(*(low + high)[:2] / 2) * np.exp(1j * heading)
        return cls(np.array([middle.real, middle.imag, (low[2] + high[2]) / 2]), high - low, float(heading))
