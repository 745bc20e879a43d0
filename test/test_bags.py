import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.rosbag2 import Reader, StoragePlugin, Writer

from waveformer_ros.capture import Batch, Capture, Sweep
from waveformer_ros.errors import InputError
from waveformer_ros.readers import bags, messages
from waveformer_ros.readers.formats import open_capture

SWEEP = Sweep(77.5e9, 5.86e6, 512, 0.15)
VOLUME = (0.0, 0.4, 0.0, 0.5, -0.5, -0.25)


def capture_of(frames=300, scale=1.0, turning=False, stamped=True):
    rng = np.random.default_rng(0)
    signals = rng.integers(-32768, 32768, (frames, 4, 1024)).astype(np.float32).view(np.complex64) * np.float32(scale)
    offsets = rng.normal(0, 0.005, (frames, 4, 3) if turning else (4, 3))
    stamps = 1.7e9 + 0.003 * np.arange(frames) if stamped else None
    return Capture.of(SWEEP, Batch(signals, rng.random((frames, 3)), offsets, stamps, np.array([0, 0.6, -0.8])), VOLUME)


def fields_of(capture):
    encoder = messages.Encoder(capture.sweep, capture.volume)
    return [encoder.opening(), *encoder.encode(capture.whole()), encoder.end()]


def record(path, all_fields, topic="/cell/radar/measurements", storage=StoragePlugin.SQLITE3):
    """As `ros2 bag record -s sqlite3` would."""
    store = bags.typestore()
    header = store.types["std_msgs/msg/Header"](store.types["builtin_interfaces/msg/Time"](0, 0), "base_link")
    with Writer(path, version=8, storage_plugin=storage) as writer:
        connection = writer.add_connection(topic, bags.MEASUREMENTS, typestore=store)
        for second, fields in enumerate(all_fields):
            raw = store.serialize_cdr(store.types[bags.MEASUREMENTS](header=header, **fields), bags.MEASUREMENTS)
            writer.write(connection, second * 10**9, raw)
    return path


@pytest.mark.parametrize(("scale", "turning", "stamped"), [(1, False, True), (0.37, True, False), (2, False, True)])
def test_a_bag_gives_back_its_capture_exactly(tmp_path, scale, turning, stamped):
    capture = capture_of(300, scale, turning, stamped)
    bags.write_bag(tmp_path / "bag", capture)
    read = bags.read_bag(tmp_path / "bag")
    assert (read.sweep, read.frames, read.volume, read.notes) == (SWEEP, 300, VOLUME, ())
    for got, wanted in zip(read.batches(), capture.batches(), strict=True):
        for name, value in vars(wanted).items():
            np.testing.assert_array_equal(getattr(got, name), value)
    bytes_per_sample = (tmp_path / "bag/bag.mcap").stat().st_size / (300 * 4 * 512)
    assert bytes_per_sample == pytest.approx(4 if scale == 1 else 8, rel=0.02)


def test_the_stored_message_never_changes():
    assert (
        bags.typestore().hash_rihs01(bags.MEASUREMENTS)
        == "RIHS01_797a6676201820f10616c09c354bb14d8531afe0b84beaeba2e06691ec557e8a"
    )


def test_a_bag_has_what_a_player_needs(tmp_path):
    capture = capture_of()
    bags.write_bag(tmp_path / "bag", capture)
    with Reader(tmp_path / "bag") as reader:
        assert all(entry.digest.startswith("RIHS01_") for entry in reader.connections)
        durability = {entry.topic: entry.ext.offered_qos_profiles[0].durability.name for entry in reader.connections}
        assert durability == {"/radar/measurements": "VOLATILE", "/tf": "VOLATILE", "/tf_static": "TRANSIENT_LOCAL"}
        times = [time for _, time, _ in reader.messages(reader.topics["/radar/measurements"].connections)]
        assert times[0] - reader.start_time > 1e9 < reader.end_time - times[-1]
        entry, _, raw = next(reader.messages(reader.topics["/tf"].connections))
    pose = bags.typestore().deserialize_cdr(raw, entry.msgtype).transforms[-1]
    frame = round((pose.header.stamp.sec + pose.header.stamp.nanosec * 1e-9 - 1.7e9) / 0.003)
    place = pose.transform.translation
    assert [place.x, place.y, place.z] == list(capture.whole().tx_positions[frame])


def test_a_recording_gives_its_last_scan_and_its_frame(tmp_path):
    second = fields_of(capture_of(7))
    path = record(tmp_path / "bag", [*fields_of(capture_of(5)), second[0], *second])
    read = bags.read_bag(path)
    assert len(read.whole().signals) == read.frames == 7
    assert "left out the scans before" in read.notes[0]
    assert bags.fixed_frame_of(path) == "base_link"


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda scan: scan[:2] + scan[3:], "batch 3 came where 2 was due"),
        (lambda scan: scan[2:], "batch 2 came where 0 was due"),
        (lambda scan: scan[:-1], "unfinished scan"),
        (lambda scan: [*scan[:-1], scan[-1] | {"failure": "the card fell silent"}], "the card fell silent"),
        (lambda scan: [fields | {"version": 2} for fields in scan], "version 2"),
        (lambda scan: [fields | {"start_frequency": 77.5} for fields in scan], "not gigahertz"),
        (lambda scan: [*scan[:2], scan[2] | {"path_bias": 0.0}, *scan[3:]], "another sweep"),
        (lambda scan: [], "0 topics"),
    ],
)
def test_a_damaged_scan_is_refused(tmp_path, damage, reason):
    path = record(tmp_path / "bag", damage(fields_of(capture_of())))
    with pytest.raises(InputError, match=reason):
        bags.read_bag(path).whole()


def test_a_damaged_file_is_refused_or_read_whole(tmp_path):
    bags.write_bag(tmp_path / "clean", capture_of(1))
    clean = (tmp_path / "clean/clean.mcap").read_bytes()
    rng = np.random.default_rng(0)
    refused = 0
    for trial in range(150):
        damaged = np.frombuffer(clean, np.uint8).copy()
        damaged[rng.integers(0, len(clean), 8)] = rng.integers(0, 256, 8)
        (tmp_path / "bad.mcap").write_bytes(damaged[: rng.integers(len(clean)) if trial % 10 == 0 else None])
        try:
            assert bags.read_bag(tmp_path / "bad.mcap").whole().signals.shape == (1, 4, 512)
        except InputError:
            refused += 1
    assert refused >= 15


def killed(tmp_path, storage):
    """Twelve files of a message each, and no metadata.yaml."""
    (tmp_path / "bag").mkdir()
    for number, fields in enumerate(fields_of(capture_of(1200))):
        (file,) = record(tmp_path / f"part{number}", [fields], storage=storage).glob("part*")
        file.rename(tmp_path / f"bag/bag_{number}{file.suffix}")
    return tmp_path / "bag"


@pytest.mark.parametrize("storage", list(StoragePlugin))
def test_the_files_of_a_killed_recorder_are_read_in_order(tmp_path, storage):
    read = open_capture(path := killed(tmp_path, storage))
    np.testing.assert_array_equal(read.whole().signals, capture_of(1200).whole().signals)
    assert "not closed properly" in read.notes[0]
    assert bags.fixed_frame_of(path) == "base_link"
    next(path.glob("bag_3.*")).unlink()
    with pytest.raises(InputError, match="batch 4 came where 3 was due"):
        open_capture(path).whole()


def test_a_reindexed_bag_and_a_file_without_its_index_are_read(tmp_path):
    path = record(tmp_path / "bag", fields_of(capture_of()), storage=StoragePlugin.MCAP)
    metadata = path / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("storage_identifier: mcap", "storage_identifier: ''"))
    assert len(open_capture(path).whole().signals) == 300
    data = (path / "bag.mcap").read_bytes()
    (path / "bag.mcap").write_bytes(data[:-300])
    assert len(open_capture(path / "bag.mcap").whole().signals) == 300
    for size, reason in ((len(data) * 3 // 4, "unfinished scan"), (100, "record it again"), (0, "record it again")):
        (path / "bag.mcap").write_bytes(data[:size])
        with pytest.raises(InputError, match=reason):
            open_capture(path)


def test_a_failed_write_leaves_nothing_and_an_old_bag_stays(tmp_path):
    def batches():
        yield capture_of(3).whole()
        raise InputError("cut short")

    with pytest.raises(InputError, match="cut short"):
        bags.write_bag(tmp_path / "bag", Capture(SWEEP, 9, batches))
    assert not list(tmp_path.iterdir())
    bags.write_bag(tmp_path / "bag", capture_of(3))
    with pytest.raises(InputError, match="exists already"):
        bags.write_bag(tmp_path / "bag", capture_of(4))
    assert bags.read_bag(shutil.move(tmp_path / "bag", tmp_path / "renamed")).frames == 3


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.fixed_dictionaries({}, optional={
    **dict.fromkeys(["receivers", "encoding"], st.integers(0, 5)),
    **dict.fromkeys(["stamps", "tx_positions", "rx_offsets", "boresight"], st.lists(st.floats(), max_size=12)),
    "samples": st.integers(0, 2**32 - 1),
    "data": st.binary(max_size=64),
}))  # fmt: skip
def test_any_message_is_a_batch_or_one_clear_error(changes):
    fields = next(messages.Encoder(SWEEP).encode(capture_of(2).whole()))
    try:
        batch = messages.Decoder().decode(SimpleNamespace(header=SimpleNamespace(frame_id="base"), **fields | changes))
    except InputError:
        return
    assert batch is None or batch.signals.shape == (2, 4, 512)
