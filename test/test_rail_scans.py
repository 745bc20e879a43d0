"""Rail scans as their owners save them: a .bin a row, one .bin, or a MATLAB cube."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from scipy.io import savemat
from targets import coherence, edited, edits, fuzz, point_echoes, read_or_refuse, some_chirps

from waveformer_ros import InputError, open_capture
from waveformer_ros.cli import main
from waveformer_ros.readers.calibration_file import UNCALIBRATED
from waveformer_ros.ti.cfg import format_cfg

STEPS = 0.001, 0.002
TARGET = np.array([0.008, 0.007, -0.15])
CHIRPS = some_chirps(layout="2-lane-iq", idle_us=1.0, frame_period_ms=50.0)
REAL = Path(os.environ.get("WAVEFORMER_REAL_SCAN", "absent"))
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="WAVEFORMER_REAL_SCAN names no checkout of SafeHaven")


def rail(chirps=CHIRPS, rows=12, columns=40, alternate=False, targets=(TARGET,), noise=0.0):
    """(rows, chirps of a row, RX, samples), in the order of recording."""
    row, number = np.divmod(np.arange(rows * columns * chirps.per_frame), columns * chirps.per_frame)
    column = np.where(alternate & (row % 2 == 1), columns - 1 - number // chirps.per_frame, number // chirps.per_frame)
    tx, rx = (offsets * [-1, 1, -1] for offsets in chirps.antenna_offsets(number))
    tx += np.column_stack([column * STEPS[0], row * STEPS[1], 0 * row])
    signals = sum(point_echoes(chirps.sweep, tx, rx, target) for target in targets)
    signals = signals + noise * np.random.default_rng(0).normal(size=(*signals.shape, 2)) @ [1, 1j]
    return 300 * signals.reshape(rows, -1, *signals.shape[1:])


def save(folder, signals, chirps=CHIRPS, name="row{}_Raw_0.bin"):
    for number, row in enumerate(signals, 1):
        (folder / name.format(number)).write_bytes(chirps.wire.encode(row))
    (folder / "radar.cfg").write_text(format_cfg(chirps))
    return {"cfg": folder / "radar.cfg", "raster": STEPS}


@pytest.mark.parametrize("alternate", [False, True])
@pytest.mark.parametrize("changes", [{}, {"transmitters": (1, 3), "loops": 2}, {"samples": 63}])
def test_a_folder_of_rows_is_read_in_numeric_order_and_either_direction(tmp_path, alternate, changes):
    chirps = some_chirps(layout="2-lane-iq", idle_us=1.0, frame_period_ms=50.0, **changes)
    capture = open_capture(tmp_path, **save(tmp_path, rail(chirps, alternate=alternate), chirps))
    assert coherence(capture, TARGET) > 0.999
    assert any("backwards" in note for note in capture.notes) == alternate
    assert capture.notes[-1] == UNCALIBRATED
    assert capture.whole().boresight.tolist() == [0, 0, -1]


@pytest.mark.parametrize("alternate", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_one_file_is_folded_into_rows_by_its_echoes(tmp_path, alternate, seed):
    targets = np.random.default_rng(seed).uniform([0, 0, -0.3], [0.06, 0.04, -0.1], (1 + 3 * seed, 3))
    signals = rail(rows=20, columns=60, alternate=alternate, targets=targets, noise=1)
    options = save(tmp_path, [np.concatenate(signals)])
    capture = open_capture(tmp_path / "row1_Raw_0.bin", **options)
    assert "20 rows of 60 frames" in "".join(capture.notes)
    assert capture.whole().tx_positions[60] == pytest.approx([0.059 * alternate, 0.002, 0])


@pytest.mark.parametrize("alternate", [False, True])
def test_a_tilted_cover_does_not_hide_the_rows(tmp_path, alternate):
    """A distant point gives the same plane wave. 1,260 frames also divide into rows of 63, 126 and 180."""
    signals = rail(rows=21, columns=60, alternate=alternate, targets=[TARGET, *[[0.2, 0.1, -1.2]] * 2], noise=0.3)
    capture = open_capture(tmp_path, **save(tmp_path, [np.concatenate(signals)]))
    assert "21 rows of 60 frames" in capture.notes[0]
    assert capture.whole().tx_positions[60] == pytest.approx([0.059 * alternate, 0.002, 0])


def test_rows_that_cannot_be_found_must_be_given(tmp_path):
    options = save(tmp_path, [np.concatenate(rail())[:-1]])
    with pytest.raises(InputError, match=r"479 frames.*--row-length"):
        open_capture(tmp_path, **options)
    assert coherence(open_capture(tmp_path, row_length=40, **options), TARGET) > 0.999
    save(tmp_path, [np.concatenate(rail(targets=[[0, 0, -1e3]], noise=1))])
    with pytest.raises(InputError, match="--row-length"):
        open_capture(tmp_path, **options)


def test_the_number_of_frames_in_the_settings_is_a_row(tmp_path):
    options = save(tmp_path, [np.concatenate(rail())])
    options["cfg"].write_text(format_cfg(CHIRPS).replace("frameCfg 0 0 1 0", "frameCfg 0 0 1 40"))
    assert "12 rows of 40 frames, from the settings" in open_capture(tmp_path, **options).notes[0]


def test_missing_short_and_doubled_rows_leave_the_others_in_place(tmp_path):
    options = save(tmp_path, signals := rail(alternate=True))
    (tmp_path / "row3_Raw_0.bin").unlink()
    (tmp_path / "row6_Raw_0.bin").write_bytes(CHIRPS.wire.encode(signals[5])[:-3000])
    (tmp_path / "row7_Raw_0.bin").write_bytes(b"")
    (tmp_path / "row8_Raw_0.bin").replace(tmp_path / "row8.bin")
    (tmp_path / "row8_Raw_0.bin").write_bytes(b"the same row, before its packets were put in order")
    (tmp_path / "._row1_Raw_0.bin").write_bytes(b"from a Mac")
    capture = open_capture(tmp_path, **options)
    assert capture.frames == 10 * 40 - 3
    assert coherence(capture, TARGET) > 0.999
    assert "no file was found for 1 of 12 rows" in "".join(capture.notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"raster": (1, 2)}, "in metres"),
        ({"raster": (0.001, float("nan"))}, "in metres"),
        ({"raster": None}, "--raster for a rail scan"),
        ({"cfg": None}, "add --cfg"),
        ({"start_time": 0}, "leave out --poses and --start-time"),
        ({"row_length": 40}, "leave out --row-length"),
        ({"path_bias": 150}, "not millimetres"),
        ({"transmitters": [3]}, "fires the transmitters"),
        ({"bord": "6843isk"}, "chirp.bord is unknown"),
    ],
)
def test_wrong_options_are_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        open_capture(tmp_path, **save(tmp_path, rail(rows=2)) | change)


def test_a_stray_file_is_not_taken_for_a_row(tmp_path):
    options = save(tmp_path, rail(rows=3))
    (tmp_path / "background.bin").write_bytes((tmp_path / "row1_Raw_0.bin").read_bytes())
    with pytest.raises(InputError, match="background and row3"):
        open_capture(tmp_path, **options)


def save_as_version_7_3(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, cube in variables.items():
            file[name] = np.rec.fromarrays([cube.T.real, cube.T.imag], names="real,imag")


@pytest.mark.parametrize("write", [savemat, save_as_version_7_3])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda cube: cube[:, :, 0].transpose(2, 0, 1),
        lambda cube: cube[:, :, 0],
        lambda cube: cube.transpose(3, 0, 1, 2),
        lambda cube: cube.transpose(2, 0, 1, 3),
    ],
)
def test_a_matlab_cube_focuses(tmp_path, write, arrange):
    chirps = some_chirps(transmitters=(1, 3))
    write(tmp_path / "a.mat", {"raw": arrange(rail(chirps).reshape(12, 40, 8, 64)), "f0": np.ones((1, 1))})
    assert coherence(open_capture(tmp_path / "a.mat", **save(tmp_path, [], chirps)), TARGET) > 0.999


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"a": np.ones((64, 3, 3))}, "is real"),
        ({"a": np.ones((60, 3, 3), complex)}, "have 64 samples"),
        ({"a": np.ones((64, 3, 3, 5), complex)}, "5 channels"),
        (dict.fromkeys("ab", np.ones((64, 3, 3), complex)), "2 arrays"),
    ],
)
def test_a_wrong_cube_is_refused(tmp_path, variables, message):
    savemat(tmp_path / "a.mat", variables)
    with pytest.raises(InputError, match=message):
        open_capture(tmp_path / "a.mat", **save(tmp_path, []))


@fuzz
@given(edits)
def test_a_damaged_cube_is_read_or_refused(tmp_path, changes):
    savemat(tmp_path / "a.mat", {"a": np.ones((64, 2, 3), np.complex64)}, do_compression=True)
    (tmp_path / "a.mat").write_bytes(edited((tmp_path / "a.mat").read_bytes(), changes))
    read_or_refuse(lambda: open_capture(tmp_path / "a.mat", **save(tmp_path, [])).whole())


def converts_to_the_same(words, capture, bag):
    assert main(["convert", *map(str, words), str(bag)]) == 0
    copy = open_capture(bag)
    assert (copy.sweep, copy.frames, copy.notes) == (capture.sweep, capture.frames, capture.notes)
    for one, other in zip(capture.batches(), copy.batches(), strict=True):
        for name in ("signals", "tx_positions", "rx_offsets", "boresight"):
            assert np.array_equal(getattr(one, name), getattr(other, name))


def test_the_path_bias_replaces_the_note_and_travels_in_the_bag(tmp_path):
    options = save(tmp_path, rail())
    capture = open_capture(tmp_path, path_bias=0.1, **options)
    assert (capture.sweep.path_bias, capture.notes) == (0.1, ())
    words = [tmp_path, "--cfg", options["cfg"], "--raster", *STEPS, "--path-bias", 0.1]
    converts_to_the_same(words, capture, tmp_path / "bag")
    assert open_capture(tmp_path / "bag", path_bias=0).sweep.path_bias == 0


@needs_real
def test_the_real_plate_reads_with_its_owners_figures(tmp_path):
    scan, cfg, steps = REAL / "Scan Data/RAM_plate", REAL / "Safehaven-Lua/config.xml", (0.000725, 0.00205)
    capture = open_capture(scan, cfg=cfg, raster=steps, path_bias=0.1356)
    assert (capture.frames, capture.sweep.samples) == (40_000, 512)
    assert capture.sweep.start == pytest.approx(77.380058e9)
    (note,) = capture.notes
    assert "TX1" in note
    *_, last = capture.batches()
    assert last.tx_positions[-1] == pytest.approx([399 * steps[0], 99 * steps[1], 0])
    converts_to_the_same([scan, "--cfg", cfg, "--raster", *steps, "--path-bias", 0.1356], capture, tmp_path / "bag")
