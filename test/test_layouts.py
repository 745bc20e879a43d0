import numpy as np
import pytest
from targets import SHARED, needs_shared, point_capture, some_chirps

from waveformer_ros.ti.iq_order import measure_iq_order
from waveformer_ros.ti.layouts import LAYOUTS, Layout


def as_ti_documents(signals, name):
    """The stream, word by word."""
    parts = (np.real, np.imag) if name.endswith("iq") else (np.imag, np.real)
    receivers, samples = signals.shape[1:]
    words = []
    for chirp in signals:
        if name.startswith("4"):
            words += [
                part(chirp[r, s]) if r < receivers else 0 for s in range(samples) for part in parts for r in range(4)
            ]
        elif "interleaved" in name:
            pairs = [chirp[r : r + 2, s] for s in range(samples) for r in range(0, receivers, 2)]
            words += [word for pair in pairs for part in parts for word in part(pair)]
        else:
            pairs = [chirp[r, s : s + 2] for r in range(receivers) for s in range(0, samples, 2)]
            words += [word for pair in pairs for part in parts for word in part(pair)]
    return np.array(words, "<i2").tobytes()


@pytest.mark.parametrize("receivers", [2, 4])
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_and_order_puts_a_target_at_its_range(name, receivers):
    """RadarML/xwr#48, OpenRadar#20."""
    signals = np.rint(1000 * point_capture(some_chirps().sweep).whole().signals[:3, :receivers])
    data, layout = as_ti_documents(signals, name), Layout(name, receivers, 64)
    assert layout.encode(signals) == data
    np.testing.assert_array_equal(layout.decode(data), signals)
    ranges = np.abs(np.fft.fft(layout.decode(data), 4096)).argmax(axis=2) / 4096 * 2.998
    assert np.abs(ranges - 0.38).max() < 0.002


@pytest.mark.parametrize("true", LAYOUTS)
def test_only_the_true_layout_looks_right(true):
    data = Layout(true, 4, 64).encode(1000 * point_capture(some_chirps().sweep).whole().signals)
    for name in LAYOUTS:
        sides = measure_iq_order(Layout(name, 4, 64), data)
        assert (sides.best, sides.verdict) == (true, "right" if name == true else "wrong")


@pytest.mark.parametrize("level", [0, 100])
def test_noise_tells_nothing(level):
    data = np.random.default_rng(0).normal(0, level, 16 * 512).astype("<i2").tobytes()
    assert measure_iq_order(Layout("2-lane-qi", 4, 64), data).verdict == "unclear"


@needs_shared
@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_real_frames_are_one_sided(number):
    data = (SHARED / f"radar/awr1443_4lane/frame_{number}.bin").read_bytes()
    assert measure_iq_order(Layout("4-lane-iq", 4, 128), data).decibels["4-lane-iq"] > 12
    assert [measure_iq_order(Layout(name, 4, 128), data).verdict for name in LAYOUTS] == ["right"] + ["wrong"] * 5


def test_pairs_run_on_from_one_receiver_to_the_next():
    data = np.array([1, 2, -1, -2, 3, 4, -3, -4, 5, 6, -5, -6], "<i2").tobytes()
    assert Layout("2-lane-iq", 2, 3).decode(data).tolist() == (np.array([[[1, 2, 3], [4, 5, 6]]]) * (1 - 1j)).tolist()


def test_encoding_clips_rather_than_wraps():
    layout = Layout("4-lane-iq", 1, 2)
    assert layout.decode(layout.encode(np.array([[[1e6, -1e6j]]]))).tolist() == [[[32767, -32768j]]]
