"""Scans of one point, whose right reading is known in closed form, and what the readers' tests share."""

import io
import socket
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from waveformer_ros.capture import SPEED_OF_LIGHT, Batch, Capture
from waveformer_ros.errors import InputError
from waveformer_ros.readers import mito
from waveformer_ros.simulation.emulator import Faults, datagrams
from waveformer_ros.ti.chirps import Chirps
from waveformer_ros.ti.dca1000 import PAYLOAD_BYTES

POINT = np.array([0.56, 0.01, -0.15])
SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real files are not beside the checkout")
fuzz = settings(
    max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), st.binary(max_size=4)), min_size=1, max_size=4)


def edited(data, changes):
    """Bytes with a few stretches replaced, as drawn from `edits`."""
    for where, length, new in changes:
        at = int(where * len(data))
        data = data[:at] + new + data[at + length :]
    return data


def read_or_refuse(read):
    """Any failure but a one-line InputError fails the test."""
    with suppress(InputError):
        try:
            return read()
        except InputError as error:
            assert "\n" not in str(error), str(error)
            raise


def point_echoes(sweep, tx_positions, rx_offsets, point=POINT):
    tx = tx_positions[:, None]
    path = np.linalg.norm(tx - point, axis=2) + np.linalg.norm(tx + rx_offsets - point, axis=2) + sweep.path_bias
    return np.exp(2j * np.pi * sweep.frequencies * path[..., None] / SPEED_OF_LIGHT).astype(np.complex64)


def coherence(capture, point=POINT):
    """1 where every sample has the phase of an echo from the point."""
    batch = capture.whole()
    expected = point_echoes(capture.sweep, batch.tx_positions, batch.rx_offsets, point)
    return abs(np.vdot(expected, batch.signals)) / np.linalg.norm(expected) / np.linalg.norm(batch.signals)


def point_capture(sweep=mito.SWEEP, rows=4, columns=12):
    x, y = np.meshgrid(0.55 + 0.004 * np.arange(rows), 0.002 * np.arange(columns), indexing="ij")
    y[1::2] = y[1::2, ::-1]
    positions = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, 0.23)])
    offsets = mito.receiver_offsets("x")
    return Capture.of(sweep, Batch(point_echoes(sweep, positions, offsets), positions, offsets))


def some_chirps(**changes):
    settings = dict(start_ghz=77.0, slope_mhz_us=100.0, idle_us=60.0, adc_start_us=7.0, ramp_end_us=40.0, samples=64)
    return Chirps(**settings | dict(rate_ksps=2000.0, frame_period_ms=3.0) | changes)


def packets_of(data, **faults):
    return list(datagrams(io.BytesIO(data), Faults(**faults).order(-(-len(data) // PAYLOAD_BYTES))))


def free_ports():
    with socket.socket(type=socket.SOCK_DGRAM) as one, socket.socket(type=socket.SOCK_DGRAM) as other:
        one.bind(("127.0.0.1", 0))
        other.bind(("127.0.0.1", 0))
        return {"command_port": one.getsockname()[1], "data_port": other.getsockname()[1]}
