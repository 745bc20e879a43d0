from dataclasses import replace

import numpy as np
import pytest
from targets import point_capture

from waveformer_ros.capture import Capture, Sweep, check_volume
from waveformer_ros.errors import InputError


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((77.5, 0.005, 512), "gigahertz"),
        ((np.nan, 5e6, 512), "nan Hz"),
        ((77e9, -5e6, 512), "rising"),
        ((77e9, 5.86, 512), "in hertz"),
        ((77e9, 5e6, 1), "1 samples"),
        ((77e9, 5e6, 512, 150.0), "millimetres"),
    ],
)
def test_a_wrong_sweep_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Sweep(*arguments)


@pytest.mark.parametrize(
    ("field", "change", "message"),
    [
        ("tx_positions", lambda a: a * 1000, "millimetres"),
        ("rx_offsets", lambda a: a * 1000, "millimetres"),
        ("tx_positions", lambda a: a + 5e6, "near the robot"),
        ("tx_positions", lambda a: a[1:], r"\(47, 3\).*\(48, 3\)"),
        ("rx_offsets", lambda a: a[:2], r"\(2, 3\)"),
        ("tx_positions", lambda a: a * np.nan, "NaN"),
        ("signals", lambda a: a * np.nan, "NaN"),
        ("signals", lambda a: a[:, 0], "must be"),
        ("stamps", lambda _: np.zeros(3), "stamps"),
        ("boresight", lambda _: np.ones(3), "unit vector"),
    ],
)
def test_a_wrong_batch_is_refused(field, change, message):
    batch = point_capture().whole()
    with pytest.raises(InputError, match=message):
        replace(batch, **{field: change(getattr(batch, field))})


@pytest.mark.parametrize(
    ("values", "message"),
    [([0, 1] * 2, "six"), ([1, 0] * 3, "lower first"), ([0, np.nan] * 3, "nan"), ([0, 400] * 3, "millimetres")],
)
def test_a_wrong_volume_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        check_volume(values)


def test_a_capture_in_memory_comes_in_small_batches():
    capture = point_capture(rows=10, columns=30)
    assert [len(batch.signals) for batch in capture.batches()] == [128, 128, 44]
    with pytest.raises(InputError, match="0 frames"):
        Capture.of(capture.sweep, capture.whole()[:0])


def test_the_radar_frame_looks_down_with_x_towards_the_receivers():
    np.testing.assert_allclose(point_capture().whole().radar_axes(), np.diag([-1, 1, -1]), atol=1e-12)
