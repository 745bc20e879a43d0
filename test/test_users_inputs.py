"""One scan of a point, saved in each of the ways in which users have published theirs."""

import json

import numpy as np
import pytest
from targets import SHARED, coherence, needs_shared

from waveformer_ros import InputError, open_capture
from waveformer_ros.cli import main

pytestmark = needs_shared
INPUTS = SHARED / "inputs"
RASTER = {"poses": None, "start_time": None, "raster": (0.0019, 0.0019)}
POSES = "ur_rtde", "ros2_echo", "rostopic_p", "euroc", "millimetres", "xy_only", "w_first_named"


def opened(name="scan.bin", **changes):
    options = {"cfg": "radar.cfg", "poses": "poses.csv", "start_time": 1.8e9, "path_bias": 0} | changes
    return open_capture(
        INPUTS / name, **options | {key: INPUTS / options[key] for key in ("cfg", "poses") if options[key]}
    )


@pytest.mark.parametrize(
    "changes",
    [
        {},
        RASTER,
        *({"name": name} for name in ("rows", "split/adc_data_Raw_0.bin", "split/adc_data_Raw_1.bin")),
        {"name": "headers_from_packet_901.bin"},
        {"name": "rows"} | RASTER,
        {"name": "cube.mat"} | RASTER,
        {"name": "odd.bin", "cfg": "odd.cfg"},
        {"cfg": "no_adcbuf.cfg", "layout": "2-lane-iq"},
        {"cfg": "hardware_trigger.cfg"} | RASTER,
        *({"cfg": f"studio/{name}"} for name in ("radar.mmwave.json", "radar.xml", "radar.lua", "scan_LogFile.txt")),
        *({"poses": f"poses/{name}.csv"} for name in POSES),
    ],
    ids=str,
)
def test_every_sample_has_the_phase_of_the_point(changes):
    capture = opened(**changes)
    assert capture.frames == 1024
    assert coherence(capture, np.array([0.02, 0.04, -0.15])) > 0.999


def test_what_cannot_be_read_right_is_named():
    with pytest.raises(InputError, match="hardware trigger"):
        opened(cfg="hardware_trigger.cfg")
    assert "look along +z" in opened(poses="poses/w_first.txt").notes[0]


@pytest.mark.parametrize("name", ["no_metadata", "reindexed", "no_footer.mcap"])
def test_a_killed_recorders_bag_is_read(name):
    assert len(open_capture(INPUTS / "bags" / name).whole().signals) == 144


def test_a_60_ghz_recording_is_inspected(capsys):
    words = [INPUTS / "scan.bin", "--cfg", INPUTS / "isk.cfg", "--poses", INPUTS / "poses.csv", "--start-time", 1.8e9]
    assert main(["inspect", "--json", *map(str, words)]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["start_frequency_hz"], facts["channels"]) == (60.3e9, 4096)
    assert "6843isk" in facts["board"]
