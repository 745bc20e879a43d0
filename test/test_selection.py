import subprocess
import sys

import numpy as np
import pytest

from waveformer_ros.results import Candidate, Proposal, Shape
from waveformer_ros.selection.choice import select
from waveformer_ros.selection.entropy import local_entropy

VOLUME = np.random.default_rng(0).uniform(0, 0.1, (3000, 3))
PLANE = VOLUME * [1, 1, 0]


def candidate(points, match, ratio):
    return Candidate(Shape(points, None, None, None, None, None), match, ratio)


def choices(*objects, **options):
    return select(Proposal(objects, (), None, None), **options).choices


def test_entropy_tells_a_plane_from_a_volume():
    assert local_entropy(PLANE) < 1e-6
    assert local_entropy(VOLUME) > 0.5
    assert local_entropy(np.zeros((40, 3))) == 0


@pytest.mark.parametrize(
    ("ratio", "entropy", "index", "reason"),
    [(0.6, True, 1, "signal match"), (0.59, True, 0, "entropy"), (0.59, False, 1, "signal match")],
)
def test_entropy_decides_only_under_the_ratio(ratio, entropy, index, reason):
    (choice,) = choices((candidate(PLANE, 1, 0.9), candidate(VOLUME, 2, ratio)), entropy=entropy)
    assert choice.index == index
    assert reason in choice.reason


def test_each_object_has_its_own_choice():
    weak, strong = candidate(PLANE, 1, 1), candidate(PLANE, 2, 1)
    assert [choice.index for choice in choices((weak, strong), (strong, weak), (weak,))] == [1, 0, 0]
    assert choices() == ()


def test_a_single_candidate_needs_neither_scipy_nor_torch():
    script = (
        "import sys; from waveformer_ros.selection.choice import choose; "
        "assert choose([None]).index == 0; assert not {'scipy', 'torch'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
