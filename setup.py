"""pip installs the library and the command, as pyproject.toml describes. colcon reads CMakeLists.txt instead."""

from setuptools import setup

setup()
