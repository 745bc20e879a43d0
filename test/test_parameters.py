import numpy as np
import pytest
import yaml
from hypothesis import given
from targets import edited, edits, fuzz, point_capture, read_or_refuse, some_chirps

from waveformer_ros.errors import InputError
from waveformer_ros.readers.calibration_file import Calibration
from waveformer_ros.readers.parameters import read_parameters
from waveformer_ros.ti.cfg import load_chirps

TEXT = """\
/**:
  ros__parameters:
    path_bias: 12e-2  # m
    antenna_offset: [1e-3, 0, -.002]
cell:
  radar_bridge:
    ros__parameters:
      chirp:
        samples: 64
other:
  ros__parameters:
    method: paper
"""
STUDIO = yaml.dump({"radar_bridge": {"ros__parameters": some_chirps(transmitters=(1, 3)).parameters()}})


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
def test_a_node_gets_its_own_and_the_common_parameters(tmp_path, save):
    (tmp_path / "a.yaml").write_bytes(save(TEXT).encode())
    found = read_parameters(tmp_path / "a.yaml", "radar_bridge")
    assert found == {"path_bias": 0.12, "antenna_offset": [0.001, 0, -0.002], "chirp.samples": 64}


def test_a_calibration_replaces_the_bias_and_moves_the_antenna_in_the_radar_frame(tmp_path):
    (tmp_path / "a.yaml").write_text(TEXT)
    capture = point_capture()
    moved = Calibration.read(tmp_path / "a.yaml").apply(capture)
    assert moved.sweep.path_bias == 0.12
    np.testing.assert_allclose(moved.whole().tx_positions[5] - capture.whole().tx_positions[5], [-0.001, 0, 0.002])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ros__parameters"),
        ("path_bias: 0.1", "ros__parameters"),
        (TEXT.replace("    path", "\tpath"), "line 3"),
        (TEXT.replace("antenna_offset", "path_bias"), "given twice"),
        (TEXT.replace("12e-2", "&a 1").replace("64", "*a"), "aliases"),
        (TEXT.replace("12e-2", "0,12"), "number of metres"),
        (TEXT.replace("1e-3", "4"), "millimetres"),
        (TEXT.replace(", -.002", ""), r"\[x, y, z\]"),
        (TEXT.replace("12e-2", "!!python/name:os.getcwd"), "constructor"),
        (TEXT.replace("path_bias", "path_bais"), "path_bais"),
        (STUDIO, "neither"),
    ],
)
def test_a_wrong_calibration_is_refused(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Calibration.read(tmp_path / "a.yaml")


def test_studio_settings_read_back(tmp_path):
    (tmp_path / "a.yaml").write_text(STUDIO)
    assert load_chirps(None, read_parameters(tmp_path / "a.yaml", "radar_bridge")) == some_chirps(transmitters=(1, 3))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("start_ghz", 77e9, "unit of its name"),
        ("samples", 0, "set chirp.samples"),
        ("samples", 64.5, "whole number"),
        ("samples", 512, "after the ramp"),
        ("smaples", 64, "unknown"),
        ("loops", 100, "over its period"),
        ("layout", "3-lane", "choose from"),
        ("transmitters", [0], "firing order"),
        ("antennas", [0.0, 0.0, 0.0], "needs 15"),
    ],
)
def test_a_wrong_studio_setting_is_refused(name, value, message):
    with pytest.raises(InputError, match=message):
        load_chirps(None, some_chirps().parameters() | {f"chirp.{name}": value})


@fuzz
@given(edits)
def test_a_damaged_file_is_read_or_refused(tmp_path, changes):
    (tmp_path / "a.yaml").write_bytes(edited((STUDIO + TEXT).encode(), changes))
    read_or_refuse(lambda: Calibration.read(tmp_path / "a.yaml"))
    read_or_refuse(lambda: load_chirps(None, read_parameters(tmp_path / "a.yaml", "radar_bridge")))
