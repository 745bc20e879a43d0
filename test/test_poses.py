import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from waveformer_ros.errors import InputError
from waveformer_ros.readers.poses import PoseHistory


def test_poses_in_any_order_interpolate_as_scipy_does():
    rng = np.random.default_rng(0)
    times, positions = np.arange(30) * 0.05, rng.normal(size=(30, 3))
    turns = Rotation.from_quat(rng.normal(size=(30, 4)))
    history = PoseHistory()
    for at in [*rng.permutation(30), 3, 29]:
        history.add(times[at], positions[at], turns.as_quat()[at] * rng.choice([-1, 1]))
    stamps = rng.uniform(0, times[-1], 100)
    found, rotations = history.at(stamps)
    assert len(history) == 30
    np.testing.assert_allclose(found[:, 1], np.interp(stamps, times, positions[:, 1]))
    np.testing.assert_allclose(rotations, Slerp(times, turns)(stamps).as_matrix(), atol=1e-7)


def test_stamps_outside_the_history_or_in_a_gap_are_not_covered():
    history = PoseHistory(max_gap=0.25)
    assert not history.covers(np.zeros(1)).any()
    history.add(np.array([1.0, 1.1, 2.0, 2.1]), np.zeros(3))
    stamps = np.array([0.99, 1.0, 1.05, 1.1, 1.5, 2.0, 2.1, 2.11])
    assert history.covers(stamps).tolist() == [False, True, True, True, False, True, True, False]


def test_a_list_of_waypoints_has_no_gaps():
    assert PoseHistory.of(np.cumsum([0, 5, 0.1, 5, 0.1, 5]), np.zeros(3)).covers(np.linspace(0, 15, 50)).all()


@pytest.mark.parametrize(("position", "quaternion"), [([0, np.nan, 0], [0, 0, 0, 1]), ([0, 0, 0], [0, 0, 0, 0])])
def test_a_wrong_pose_is_refused(position, quaternion):
    with pytest.raises(InputError, match="pose 1"):
        PoseHistory().add(0.0, np.array(position), np.array(quaternion))
