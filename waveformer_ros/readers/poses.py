"""The radar's pose over time. Quaternions are x y z w, as in ROS.

The radar frame is optical: its origin is at the first transmitter, z is the boresight, and on TI's BOOST boards
x points from the transmitters to the receivers.
"""

from typing import TYPE_CHECKING

import numpy as np

from waveformer_ros.errors import InputError

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

IDENTITY = np.array([0.0, 0.0, 0.0, 1.0])
MAX_GAP = 0.25  # seconds between two poses, beyond which the path between them is unknown


class PoseHistory:
    """Poses in order of time, interpolated for many stamps at once."""

    def __init__(self, max_gap: float = MAX_GAP) -> None:
        self.max_gap = max_gap
        self._rows = np.empty((0, 8), order="F")  # time, position, quaternion; the first `_count` are in use
        self._count = 0

    @classmethod
    def of(cls, times: np.ndarray, positions: np.ndarray, quaternions: np.ndarray | None = None) -> "PoseHistory":
        """From a whole log. Only a pause that is long for this log is a gap, so sparse waypoints are interpolated."""
        history = cls()
        history.add(times, positions, quaternions)
        if len(history) > 1:
            history.max_gap = max(MAX_GAP, 4 * float(np.quantile(np.diff(history.times), 0.75)))
        return history

    def __len__(self) -> int:
        return self._count

    @property
    def times(self) -> np.ndarray:
        return self._rows[: self._count, 0]

    @property
    def positions(self) -> np.ndarray:
        return self._rows[: self._count, 1:4]

    @property
    def quaternions(self) -> np.ndarray:
        return self._rows[: self._count, 4:]

    def add(self, times: np.ndarray | float, positions: np.ndarray, quaternions: np.ndarray | None = None) -> None:
        """Take one pose or many, in any order. Of poses with the same time, the first stays."""
        rows = np.empty((np.size(times), 8))
        rows[:, 0], rows[:, 1:4], rows[:, 4:] = times, positions, IDENTITY if quaternions is None else quaternions
        if not np.isfinite(rows).all():
            raise InputError(f"pose {np.argwhere(~np.isfinite(rows))[0, 0] + 1} holds NaN or infinity: remove it")
        lengths = np.linalg.norm(rows[:, 4:], axis=1)
        if len(wrong := np.flatnonzero(np.abs(lengths - 1) > 0.02)):
            raise InputError(f"pose {wrong[0] + 1} has a quaternion of length {lengths[wrong[0]]:g}: it must be 1")
        rows[:, 4:] /= lengths[:, None]
        kept = int(np.searchsorted(self.times, rows[:, 0].min(initial=np.inf)))
        rows = np.concatenate([self._rows[kept : self._count], rows])
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
        self._count = kept + len(rows)
        if self._count > len(self._rows):
            self._rows = np.asfortranarray(np.pad(self._rows[:kept], ((0, self._count + len(rows)), (0, 0))))
        self._rows[kept : self._count] = rows

    def covers(self, stamps: np.ndarray) -> np.ndarray:
        """(N,) bool: which stamps lie on a pose, or between two that are at most `max_gap` apart."""
        if not self._count:
            return np.zeros(len(stamps), bool)
        before, after, _ = self._neighbours(stamps)
        start, end = self.times[before], self.times[after]
        return (start <= stamps) & (stamps <= end) & ((end - start <= self.max_gap) | (start == stamps))

    def positions_at(self, stamps: np.ndarray) -> np.ndarray:
        """(N, 3). Outside the history, the nearest pose holds."""
        before, after, share = self._neighbours(stamps)
        return self.positions[before] * (1 - share) + self.positions[after] * share

    def quaternions_at(self, stamps: np.ndarray) -> np.ndarray:
        """(N, 4), by spherical linear interpolation."""
        return self._rotations_at(stamps).as_quat()

    def at(self, stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions (N, 3) and rotation matrices (N, 3, 3)."""
        return self.positions_at(stamps), self._rotations_at(stamps).as_matrix()

    def _rotations_at(self, stamps: np.ndarray) -> "Rotation":
        from scipy.spatial.transform import Rotation, Slerp  # slow to import, and most captures have no orientation

        before, after, _ = self._neighbours(stamps)
        if len(keys := np.union1d(before, after)) < 2:  # only these poses are used, as the history may be long
            return Rotation.from_quat(self.quaternions[before])
        times = self.times[keys]
        return Slerp(times, Rotation.from_quat(self.quaternions[keys]))(np.clip(stamps, times[0], times[-1]))

    def _neighbours(self, stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        times = self.times
        following = np.searchsorted(times, stamps, side="right")
        before, after = np.maximum(following - 1, 0), np.minimum(following, self._count - 1)
        span = times[after] - times[before]
        share = np.divide(stamps - times[before], span, out=np.zeros(len(span)), where=span > 0)
        return before, after, share[:, None]
