import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from targets import POINT, coherence, edited, edits, fuzz, point_capture, read_or_refuse

from waveformer_ros.capture import Capture, Sweep
from waveformer_ros.errors import InputError
from waveformer_ros.readers import mito
from waveformer_ros.readers.formats import open_capture
from waveformer_ros.readers.npz import write_npz

SWEEP = Sweep(24e9, 1e8, 16, 0.1)


def arrays(capture=None):
    capture = capture or point_capture(SWEEP)
    batch = capture.whole()
    geometry = {"tx_positions": batch.tx_positions, "rx_offsets": batch.rx_offsets}
    return {"signals": batch.signals, "frequencies": capture.sweep.frequencies, "path_bias": 0.1} | geometry


def test_what_is_written_reads_back_and_opens_in_numpy(tmp_path):
    batch = point_capture(rows=10, columns=30).whole()
    offsets = batch.rx_offsets + np.linspace(0, 1e-3, 300)[:, None, None]
    batch = replace(batch, rx_offsets=offsets, stamps=np.arange(300.0), boresight=np.array([1.0, 0, 0]))
    write_npz(tmp_path / "a.npz", Capture.of(mito.SWEEP, batch, (0, 1, 0, 1, -1, 0)))
    capture = open_capture(tmp_path / "a.npz")
    assert (capture.sweep, capture.volume) == (mito.SWEEP, (0, 1, 0, 1, -1, 0))
    with np.load(tmp_path / "a.npz") as saved:
        for name, values in vars(capture.whole()).items():
            np.testing.assert_array_equal(values, getattr(batch, name))
            np.testing.assert_array_equal(values, saved[name])


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def batches():
        yield from point_capture().batches()
        raise KeyboardInterrupt

    (tmp_path / "a.npz").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_npz(tmp_path / "a.npz", replace(point_capture(), batches=batches))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("signals", np.asfortranarray),
        ("signals", lambda a: a.astype(">c16")),
        ("frequencies", np.float32),
        ("tx_positions", np.float32),
        ("path_bias", np.atleast_1d),
    ],
)
def test_arrays_as_people_save_them_read_the_same(tmp_path, key, change):
    np.savez_compressed(tmp_path / "a.npz", **arrays() | {key: change(arrays()[key]), "note": np.array([{}])})
    assert coherence(open_capture(tmp_path / "a.npz")) > 0.9999


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("signals", np.real, "complex"),
        ("signals", lambda a: a * np.nan, "NaN"),
        ("signals", lambda a: a.astype(object), "array of numbers"),
        ("signals", lambda a: a.transpose(0, 2, 1), "rx_offsets has shape"),
        ("frequencies", lambda a: a / 1e9, "gigahertz"),
        ("frequencies", lambda a: a[1:], "one frequency for each"),
        ("frequencies", lambda a: a[::-1], "rising"),
        ("frequencies", lambda a: a + 1e7 * (np.arange(16) == 4), "even spacing"),
        ("tx_positions", lambda a: a * 1000, "millimetres"),
        ("path_bias", lambda a: [a, a], "one number"),
    ],
)
def test_a_wrong_array_is_refused_with_the_file_name(tmp_path, key, change, message):
    np.savez(tmp_path / "a.npz", **arrays() | {key: change(arrays()[key])})
    with pytest.raises(InputError, match=rf"a\.npz: .*{message}"):
        open_capture(tmp_path / "a.npz").whole()


def test_a_missing_key_a_cut_file_and_a_false_shape_are_refused(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, image=np.zeros(3))
    with pytest.raises(InputError, match=r"lacks the array 'signals'; it has \['image'\]"):
        open_capture(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="cut short"):
        open_capture(path)
    with zipfile.ZipFile(path, "w") as file, file.open("signals.npy", "w") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<c8", "fortran_order": False, "shape": (10**12, 4, 8)})
    with pytest.raises(InputError, match="size of its shape"):
        open_capture(path)


def test_a_large_file_streams_in_little_memory(tmp_path):
    np.savez(tmp_path / "a.npz", **arrays(point_capture(rows=40, columns=50)))
    tracemalloc.start()
    frames = sum(len(batch.signals) for batch in open_capture(tmp_path / "a.npz").batches())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames == 2000
    assert peak < (tmp_path / "a.npz").stat().st_size / 2


def test_the_mito_sample_focuses_in_its_scan_frame(tmp_path):
    batch = point_capture().whole()
    thinned = batch.signals[:, ::2, ::16].transpose(0, 2, 1).astype(complex)
    np.savez(tmp_path / "a.npz", received_signals=thinned, antenna_locations=batch.tx_positions - mito.SCAN_ORIGIN)
    capture = open_capture(tmp_path / "a.npz")
    assert coherence(capture, POINT - mito.SCAN_ORIGIN) > 0.999
    assert capture.volume == mito.SCAN_VOLUME


@fuzz
@given(edits)
def test_a_damaged_file_is_read_or_refused(tmp_path, changes):
    np.savez(tmp_path / "a.npz", **arrays(point_capture(Sweep(24e9, 1e8, 2), rows=1, columns=2)))
    (tmp_path / "a.npz").write_bytes(edited((tmp_path / "a.npz").read_bytes(), changes))
    read_or_refuse(lambda: open_capture(tmp_path / "a.npz").whole())
