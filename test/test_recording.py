"""A recorded .bin, through the commands."""

import argparse
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from targets import POINT, coherence, edited, edits, fuzz, point_capture, point_echoes, read_or_refuse, some_chirps

from waveformer_ros.cli import main
from waveformer_ros.cli.options import add_capture_arguments, capture_from
from waveformer_ros.errors import InputError
from waveformer_ros.readers.calibration_file import UNCALIBRATED, Calibration
from waveformer_ros.readers.formats import open_capture
from waveformer_ros.readers.npz import write_npz
from waveformer_ros.readers.pose_tables import write_poses
from waveformer_ros.sar.planning import plan_raster
from waveformer_ros.ti.cfg import RECOMMENDED, format_cfg, load_chirps
from waveformer_ros.ti.dca1000 import PAYLOAD_BYTES, Packet, pack_packet

CHIRPS = some_chirps(transmitters=(1, 3, 2), loops=2, layout="2-lane-qi")
START = 1.7e9


def pose(times):
    """A radar that looks down, and turns as it moves."""
    return np.outer(times, [0.05, 0.2, 0]) + np.array([0.55, 0, 0.23]), Rotation.from_euler(
        "yz", np.column_stack([np.full(len(times), np.pi), times])
    )


@pytest.fixture
def recording(tmp_path):
    """The arguments for 600 chirps."""
    positions, turns = pose(CHIRPS.times(np.arange(600)))
    tx, rx = CHIRPS.antenna_offsets(np.arange(600))
    signals = point_echoes(CHIRPS.sweep, positions + turns.apply(tx), rx @ turns.inv().as_matrix())
    (tmp_path / "adc.bin").write_bytes(CHIRPS.wire.encode(1000 * signals))
    (tmp_path / "radar.cfg").write_text(format_cfg(CHIRPS))
    positions, turns = pose(times := np.arange(-1, 8) * 0.05)
    np.savetxt(tmp_path / "poses.txt", np.column_stack([START + times, positions, turns.as_quat()]))
    files = ["--cfg", tmp_path / "radar.cfg", "--poses", tmp_path / "poses.txt"]
    return [str(part) for part in (tmp_path / "adc.bin", *files, "--start-time", START)]


def opened(words):
    add_capture_arguments(parser := argparse.ArgumentParser())
    return capture_from(parser.parse_args(words))


def inspected(capsys, *words):
    assert main(["inspect", "--json", *map(str, words)]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert all(isinstance(value, str | int | float) for value in facts.values())
    return facts


def test_a_recording_and_its_bag_focus(recording, tmp_path):
    capture = opened(recording)
    assert (capture.frames, capture.notes) == (600, (UNCALIBRATED,))
    assert Calibration(antenna_offset=(0.001, 0, 0)).apply(capture).notes == (UNCALIBRATED,)
    assert Calibration(path_bias=0.0).apply(capture).notes == ()
    assert coherence(capture) > 0.999
    assert main(["convert", *recording, str(tmp_path / "bag"), "--volume", "0", "1", "0", "1", "-1", "0"]) == 0
    assert coherence(open_capture(tmp_path / "bag")) > 0.999
    assert open_capture(tmp_path / "bag").volume == (0, 1, 0, 1, -1, 0)


def test_zero_filled_and_cut_chirps_are_left_out(recording, tmp_path, capsys):
    data = bytearray((tmp_path / "adc.bin").read_bytes()[:-100])
    data[14560:16016] = bytes(1456)
    (tmp_path / "adc.bin").write_bytes(data)
    capture = opened(recording)
    assert capture.frames == 597
    assert coherence(capture) > 0.999
    assert "2 of 599 chirps, in which lost packets" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda words: [*words, "--layout", "2-lane-iq"], "chirp.layout to 2-lane-qi"),
        (lambda words: [*words[:-1], "0"], "one clock"),
        (lambda words: [*words[:-1], "nan"], "one clock"),
        (lambda words: words[:3], "add --poses, --start-time"),
        (lambda words: [words[2], *words[1:]], "no recorded .bin"),
        (lambda words: ["absent.bin", *words[1:]], "does not exist"),
    ],
)
def test_a_wrong_recording_is_refused_in_one_line(recording, tmp_path, capsys, change, message):
    assert main(["reconstruct", *change(recording), "-o", str(tmp_path / "out.ply")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out.ply").exists()


def test_inspect_judges_the_layout_with_whatever_it_is_given(recording, capsys):
    assert inspected(capsys, recording[0])["layout"] == "2-lane-qi"
    assert inspected(capsys, *recording[:3])["layout_looks"] == "right"
    assert inspected(capsys, *recording)["path_y1_m"] == pytest.approx(0.06, abs=0.005)
    wrong = inspected(capsys, *recording, "--layout", "4-lane-iq")
    assert wrong["layout_looks"] == "wrong"
    assert "2-lane-qi" in wrong["notes"]


def test_inspect_gives_the_sweep_of_a_cfg_a_capture_and_a_bag(tmp_path, capsys):
    write_npz(tmp_path / "a.npz", point_capture(some_chirps(samples=128, rate_ksps=4000.0).sweep))
    assert main(["convert", str(tmp_path / "a.npz"), str(tmp_path / "bag")]) == 0
    capsys.readouterr()
    for path in (RECOMMENDED, tmp_path / "a.npz", tmp_path / "bag"):
        facts = inspected(capsys, path)
        assert (facts["start_frequency_hz"], facts["frequency_step_hz"], facts["samples"]) == (77.7e9, 25e6, 128)


def test_inspect_loads_nothing_slow(tmp_path):
    write_npz(tmp_path / "a.npz", point_capture())
    script = "import sys; from waveformer_ros.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, "inspect", tmp_path / "a.npz"], text=True).split()
    assert "frames" in printed
    assert not {"torch", "scipy", "numba", "matplotlib"} & set(printed)


def with_headers(data, saved_by_studio, first=0, lost=()):
    """`first` packets were counted before this run. Packets 5 and 6 are swapped, and 8 comes twice."""
    numbers = [at for at in range(-(-len(data) // PAYLOAD_BYTES)) if at not in lost]
    if not lost:
        numbers[5:9] = [6, 5, 7, 8, 8]
    packets = []
    for at in numbers:
        payload = data[at * PAYLOAD_BYTES : (at + 1) * PAYLOAD_BYTES]
        packet = pack_packet(Packet(first + at + 1, (first + at) * PAYLOAD_BYTES, payload))
        packets.append(packet[:4] + len(payload).to_bytes(4, "little") * saved_by_studio + packet[4:])
    return b"".join(packets)


@pytest.mark.parametrize("saved_by_studio", [False, True])
@pytest.mark.parametrize(
    ("first", "lost", "cut", "frames"),
    [
        (0, (), 0, 600),
        (900, (), 0, 600),
        (900, (), 400 * PAYLOAD_BYTES, 568),
        (0, (1, 20), 0, 596),
        (0, range(100), 0, 457),
        (0, range(100), 400 * PAYLOAD_BYTES, 425),
    ],
)
def test_packet_headers_put_each_sample_in_its_place(recording, tmp_path, saved_by_studio, first, lost, cut, frames):
    data = (tmp_path / "adc.bin").read_bytes()[: cut or None]
    (tmp_path / "adc.bin").write_bytes(with_headers(data, saved_by_studio, first, lost))
    capture = opened(recording)
    assert capture.frames == frames
    assert coherence(capture) > 0.999


@fuzz
@given(edits, st.booleans())
def test_damaged_packets_are_read_or_refused(recording, tmp_path, changes, saved_by_studio):
    data = with_headers((tmp_path / "adc.bin").read_bytes()[:15000], saved_by_studio)
    (tmp_path / "bad.bin").write_bytes(edited(data, changes))
    read_or_refuse(lambda: opened([str(tmp_path / "bad.bin"), *recording[1:]]).whole())


def test_a_split_recording_is_read_whole_from_any_part(recording, tmp_path, capsys):
    data, folder = (tmp_path / "adc.bin").read_bytes(), tmp_path / "split"
    folder.mkdir()
    for part, at in enumerate(range(0, len(data), 35 * PAYLOAD_BYTES)):
        (folder / f"adc_Raw_{part}.bin").write_bytes(data[at : at + 35 * PAYLOAD_BYTES])
    for path in (folder / "adc_Raw_0.bin", folder / "adc_Raw_11.bin", folder):
        capture = opened([str(path), *recording[1:]])
        assert capture.frames == 600
        assert coherence(capture) > 0.999
    (folder / "adc_Raw_4.bin").unlink()
    assert main(["inspect", str(folder)]) == 2
    assert "part 4 is due" in capsys.readouterr().err


def test_triggered_frames_need_one_pose_each(recording, tmp_path):
    (tmp_path / "radar.cfg").write_text(format_cfg(CHIRPS).replace("3.0 1 0", "50 2 0"))
    with pytest.raises(InputError, match=r"hardware trigger.*9 poses for 100 frames"):
        opened(recording)
    with pytest.raises(InputError, match="hardware trigger"):
        load_chirps(tmp_path / "radar.cfg", {})
    positions, turns = pose(0.003 * np.arange(100))
    np.savetxt(tmp_path / "poses.txt", np.column_stack([positions, turns.as_quat()]), header="x y z qx qy qz qw")
    assert coherence(opened(recording[:5])) > 0.999


def test_a_layout_that_the_settings_omit_comes_from_the_samples(recording, tmp_path):
    (tmp_path / "radar.cfg").write_text(format_cfg(CHIRPS).replace("adcbufCfg", "% adcbufCfg"))
    assert "took 2-lane-qi" in opened(recording).notes[0]
    assert coherence(opened([*recording, "--layout", "2-lane-qi"])) > 0.999
    (tmp_path / "adc.bin").write_bytes(np.random.default_rng(0).bytes(614_400))
    with pytest.raises(InputError, match="--layout"):
        opened(recording)
    with pytest.raises(InputError, match=r"chirp\.layout"):
        load_chirps(tmp_path / "radar.cfg", {})


def test_one_command_focuses_a_recorded_raster(tmp_path):
    """Simplified-2D-mmWave-Imaging#2. The poses are only the waypoints, as a linear stage's user has them."""
    chirps = some_chirps(transmitters=(1, 3), layout="2-lane-qi")
    centre = np.add(POINT, [0.01, -0.01, -0.05])
    raster = plan_raster((0.01, 0.01, 0.1), centre, chirps, speed=0.6, acceleration=np.inf)
    stamps = chirps.times(numbers := np.arange(2 * int(raster.duration / 0.003)))
    tx, rx = (offsets * [-1, 1, -1] for offsets in chirps.antenna_offsets(numbers))
    signals = point_echoes(chirps.sweep, raster.poses.positions_at(stamps) + tx, rx)
    (tmp_path / "adc.bin").write_bytes(chirps.wire.encode(1000 * signals))
    (tmp_path / "radar.cfg").write_text(format_cfg(chirps))
    write_poses(tmp_path / "poses.csv", raster.poses)
    words = [tmp_path / "adc.bin", "--cfg", tmp_path / "radar.cfg", "--poses", tmp_path / "poses.csv"]
    assert main(["image", *map(str, words), "--start-time", "0", "-o", str(tmp_path / "image.npz")]) == 0
    with np.load(tmp_path / "image.npz") as saved:
        peak = np.unravel_index(np.abs(saved["image"]).argmax(), saved["image"].shape)
        found = [saved[axis][at] for axis, at in zip("xyz", peak, strict=True)]
    assert (np.abs(found - POINT) < [0.0015, 0.0015, 0.005]).all()
