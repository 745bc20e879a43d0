import json
import pickle
import shutil
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from targets import SHARED, coherence, needs_shared, point_capture

from waveformer_ros.capture import Sweep
from waveformer_ros.errors import InputError
from waveformer_ros.readers import mito
from waveformer_ros.readers.formats import open_capture


@pytest.fixture
def folder(tmp_path):
    """Four rows of twelve frames."""
    (tmp_path / "001_pin/robot_collected/0_0_0").mkdir(parents=True)
    return mito.write_mito(tmp_path / "001_pin/robot_collected/0_0_0/exp2", point_capture())


def row_files(folder):
    return sorted((folder / mito.RAW_FOLDER / "radar_data").iterdir())


def change_poses(folder, change):
    path = folder / mito.RAW_FOLDER / "antenna_locs_0.npz"
    with np.load(path) as old:
        times, places = change(old["times_77"], old["tx_77_locs"])
    np.savez(path, times_77=times, tx_77_locs=places)


def change_starts(folder, change):
    path = folder / mito.RAW_FOLDER / "continuous_0.pkl"
    log = pickle.loads(path.read_bytes())
    path.write_bytes(pickle.dumps(log | {"all_radar_created_ts": change(np.array(log["all_radar_created_ts"]))}))


def set_info(folder, **changes):
    path = folder.parent / "experiment_info.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@needs_shared
def test_a_capture_from_another_writer_focuses_at_its_points():
    capture = open_capture(SHARED / "captures/three_points")
    points = np.array(json.loads((SHARED / "captures/three_points/truth.json").read_text())["points_in_robot_base_m"])
    # Leakage has most of the power, and the echoes fall with the square of the range.
    strengths = [coherence(capture, point) * (0.23 - point[2]) ** 2 for point in points]
    assert strengths == pytest.approx([strengths[0]] * 3, rel=0.05)
    assert all(coherence(capture, point) > 5 * coherence(capture, point + np.eye(3)[1] / 50) for point in points)
    assert capture.notes == ()


def test_what_is_written_reads_back(folder):
    capture = open_capture(folder)
    assert (capture.frames, len(row_files(folder)), capture.notes) == (48, 4, ())
    assert capture.volume == (0.32, 0.87, -0.28, 0.32, -0.27, -0.02)
    assert coherence(capture) > 0.9999
    assert np.diff(capture.whole().stamps)[:11] == pytest.approx(0.003, abs=1e-6)


def test_writing_refuses_what_the_layout_cannot_hold(folder, tmp_path):
    with pytest.raises(InputError, match="not empty"):
        mito.write_mito(folder.parent, point_capture())
    with pytest.raises(InputError, match="holds only"):
        mito.write_mito(tmp_path / "new", point_capture(Sweep(60e9, 1e8, 32)))
    assert not (tmp_path / "new").exists()


def test_the_experiment_gives_the_axis_and_the_volume(folder):
    set_info(folder, **{"rx offset": "y", "background": "tripod"})
    capture = open_capture(folder)
    assert capture.volume[4:] == (-0.14, 0.08)
    assert capture.whole().rx_offsets[3].tolist() == [0, -0.005, 0]


@pytest.mark.parametrize(
    ("damage", "frames", "note"),
    [
        (lambda f: row_files(f)[1].unlink(), 36, "missing rows"),
        (lambda f: row_files(f)[1].write_bytes(row_files(f)[1].read_bytes()[:20000]), 38, "short rows"),
        (lambda f: row_files(f)[1].write_bytes(b""), 36, "short rows"),
        (lambda f: change_starts(f, lambda t: np.where(t == t[2], -1, t)), 36, "skipped"),
        (lambda f: change_starts(f, lambda t: t[:3]), 36, "4 rows and 3 start times"),
        (lambda f: row_files(f)[0].with_name(".DS_Store").touch(), 48, "stray files: .DS_Store"),
        (lambda f: row_files(f)[0].with_name("adc_data1700000000 (copy).bin").touch(), 48, "(copy)"),
        (lambda f: change_poses(f, lambda t, p: (t, np.pad(p, ((0, 5), (0, 4))))), 48, "48 times and 53 positions"),
        (lambda f: change_poses(f, lambda t, p: (t, p[:-5])), 43, "5 of 48 frames"),
    ],
)
def test_a_messy_capture_gives_the_clean_frames_and_a_note(folder, damage, frames, note):
    damage(folder)
    capture = open_capture(folder)
    assert capture.frames == len(capture.whole().signals) == frames
    assert note in " ".join(capture.notes)
    assert coherence(capture) > 0.9999


def test_logs_in_several_files_and_the_other_naming_are_read(folder):
    raw = folder / mito.RAW_FOLDER
    with np.load(raw / "antenna_locs_0.npz") as log:
        np.savez(raw / "antenna_locs_10.npz", **{key: log[key][20:] for key in log})
    change_poses(folder, lambda times, places: (times[:20], places[:20]))
    for path in row_files(folder):
        path.rename(path.with_name(f"adc_data_00{path.name[8:18]}_Raw_0.bin"))
    capture = open_capture(folder)
    assert (capture.frames, capture.notes) == (48, ())


def test_what_the_reference_loader_tolerates_is_read(folder):
    raw = folder / mito.RAW_FOLDER
    for path in row_files(folder):
        path.rename(path.with_name(f"radar77_{path.name[8:]}"))
    (raw / "antenna_locs_0.npz").rename(raw / "antenna_locs")
    (raw / "continuous_1.pkl").write_bytes(pickle.dumps({"pattern": 0.5}))
    (folder.parent / "experiment_info.json").write_text('{"aperture size": "almost-square"}')
    capture = open_capture(folder)
    assert (capture.frames, capture.notes) == (48, ("left out continuous_1.pkl, which lists no rows",))
    assert coherence(capture) > 0.9999


def test_a_capture_of_the_first_experiment_points_to_the_second(folder):
    set_info(folder, **{"aperture size": "normal"})
    assert "prefer exp2" in open_capture(folder).notes[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: change_poses(f, lambda t, p: (t, p * 1000)), "millimetres"),
        (lambda f: change_poses(f, lambda t, p: (t, p * np.nan)), "NaN"),
        (lambda f: change_poses(f, lambda t, p: (t.astype(np.float32), p)), "float64"),
        (lambda f: change_poses(f, lambda t, p: (t + 3600, p)), "cover no frame"),
        (lambda f: change_starts(f, lambda t: None), "no row log"),
        (lambda f: shutil.rmtree(f / mito.RAW_FOLDER / "radar_data"), "0 frames"),
        (lambda f: (f / mito.RAW_FOLDER / "antenna_locs_0.npz").write_bytes(b""), "empty"),
        (lambda f: (f / mito.RAW_FOLDER / "continuous_0.pkl").unlink(), "no continuous"),
        (lambda f: (f.parent / "experiment_info.json").unlink(), "missing"),
        (lambda f: (f.parent / "experiment_info.json").write_text("{"), "not JSON"),
        (lambda f: set_info(f, **{"aperture size": "huge"}), "almost-square"),
    ],
)
def test_a_wrong_capture_is_refused(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        open_capture(folder)


def test_a_path_too_high_or_too_low_finds_the_capture(folder, tmp_path):
    for path in (tmp_path, folder.parent, folder / "unprocessed", row_files(folder)[0].parent, row_files(folder)[0]):
        assert open_capture(path).frames == 48


def test_los_beside_nlos_is_ambiguous(folder):
    for make in (Path.mkdir, partial(shutil.copytree, folder, dirs_exist_ok=True)):
        make(folder.with_name("los"))
        with pytest.raises(InputError, match=r"ambiguous.*los, nlos"):
            open_capture(folder.parent)


def test_a_processed_image_says_what_it_lacks(folder):
    image = folder / "processed/radars/77_ghz/processed_image.pkl"
    image.parent.mkdir(parents=True)
    image.touch()
    assert open_capture(folder).frames == 48
    shutil.rmtree(folder / "unprocessed")
    for path in (image, image.parent, folder, folder.parent):
        with pytest.raises(InputError, match="lacks the echoes"):
            open_capture(path)


def test_a_long_row_streams_in_little_memory(folder):
    with row_files(folder)[-1].open("ab") as row:
        row.truncate(4000 * 8192)
    change_poses(
        folder, lambda t, p: (np.append(t, t[-1] + np.arange(1, 130) / 10), np.pad(p, ((0, 129), (0, 0)), "edge"))
    )
    tracemalloc.start()
    frames = sum(len(batch.signals) for batch in open_capture(folder).batches())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames == 4036
    assert peak < 10e6
