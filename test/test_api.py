import subprocess
import sys

import pytest

import waveformer_ros


def test_importing_the_package_loads_nothing_slow():
    code = "import sys, waveformer_ros; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", waveformer_ros.__all__)
def test_each_public_name_is_there(name):
    assert name in dir(waveformer_ros)
    assert getattr(waveformer_ros, name).__name__ == name


def test_other_names_are_not():
    assert not hasattr(waveformer_ros, "reconstrct")
