"""The live source against the emulator, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from targets import coherence, free_ports, point_capture, point_echoes, some_chirps

from waveformer_ros.capture import Batch, Capture
from waveformer_ros.errors import InputError
from waveformer_ros.readers.npz import write_npz
from waveformer_ros.readers.parameters import read_parameters
from waveformer_ros.readers.pose_tables import read_poses
from waveformer_ros.simulation import emulated_scan
from waveformer_ros.simulation.emulator import CARD_ADDRESS, Emulator, Faults
from waveformer_ros.ti import dca1000
from waveformer_ros.ti.card import Card, bound_socket
from waveformer_ros.ti.cfg import format_cfg, load_chirps, read_cfg
from waveformer_ros.ti.console import Console
from waveformer_ros.ti.dca1000 import Command
from waveformer_ros.ti.live import LiveRadar

SMALL = point_capture(some_chirps().sweep)


@pytest.fixture
def connect():
    """Start an emulator, and make a radar that is set up for it unless told otherwise."""
    with ExitStack() as stack:

        def make(capture, emulated=None, faults=None, **options):
            ports = free_ports()
            emulator = stack.enter_context(Emulator(capture, emulated, faults, **ports))
            settings = {"chirps": emulator.chirps, "card_address": CARD_ADDRESS, "serial_port": emulator.serial_port}
            radar = LiveRadar(**settings | {"commands": emulator.cfg_text.splitlines()} | ports | options)
            stack.callback(radar.stop)
            return emulator, radar

        yield make


def collect(emulator, radar):
    """One run's chirps, and their stamps from the true start."""
    parts, deadline = [], time.monotonic() + 20
    while not emulator.finished.wait(0.05) and time.monotonic() < deadline:
        parts.append(radar.poll())
    parts = [part for part in [*parts, radar.stop()] if part]
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])}
    return replace(parts[0], **joined | {"stamps": joined["stamps"] - emulator.started_at})


def test_a_scan_of_mito_frames_arrives_whole_and_twice(connect):
    capture = point_capture(rows=10, columns=30)
    emulator, radar = connect(capture)
    for _ in range(2):
        radar.start()
        echoes = collect(emulator, radar)
        assert (radar.counters.chirps, radar.counters.dropped_chirps, radar.counters.lost_packets) == (300, 0, 0)
        assert np.diff(echoes.stamps) == pytest.approx(0.003, rel=0.005)
        assert abs(echoes.stamps[0]) < 0.05
        batch = echoes.placed(*emulator.poses.at(emulator.poses.times))
        np.testing.assert_allclose(batch.tx_positions, capture.whole().tx_positions, atol=1e-9)
        assert coherence(Capture.of(replace(radar.chirps.sweep, path_bias=0.15), batch)) > 0.9999


def test_three_transmitters_focus_through_a_faulty_link(connect):
    chirps = some_chirps(transmitters=(1, 3, 2), loops=4, layout="2-lane-qi")
    tx, rx = (offsets * [-1, 1, -1] for offsets in chirps.antenna_offsets(np.arange(1200)))
    tx = tx + np.array([0.55, 0, 0.23]) + np.outer(chirps.times(np.arange(1200)), [0, 0.2, 0])
    capture = Capture.of(chirps.sweep, Batch(point_echoes(chirps.sweep, tx, rx), tx, rx))
    emulator, radar = connect(capture, chirps, Faults(loss=0.01, repeats=0.02, reordering=0.02))
    radar.start()
    echoes = collect(emulator, radar)
    assert radar.counters.chirps + radar.counters.dropped_chirps == 1200
    assert 0 < radar.counters.dropped_chirps <= 3 * radar.counters.lost_packets
    batch = echoes.placed(*emulator.poses.at(echoes.stamps - echoes.stamps[0]))
    assert coherence(Capture.of(chirps.sweep, batch)) > 0.99


def test_listening_needs_no_serial_port(connect):
    emulator, radar = connect(SMALL, serial_port="")
    radar.start()
    emulator.trigger()
    assert len(collect(emulator, radar).signals) == 48


def keep_polling(radar):
    for _ in range(500):
        radar.poll()
        time.sleep(0.02)


def test_a_wrong_layout_is_refused(connect):
    emulator, radar = connect(SMALL, some_chirps(), chirps=some_chirps(layout="4-lane-qi"))
    radar.start()
    with pytest.raises(InputError, match=r"chirp\.layout to 4-lane-iq"):
        keep_polling(radar)
    assert emulator.started_at is not None


def test_a_card_that_sends_no_data_ends_in_the_next_step(connect):
    """RadarStream#8, iwr_raw_rosnode#11, as are the next three."""
    _, radar = connect(SMALL, serial_port="", timeout=0.2)
    radar.start()
    with pytest.raises(InputError, match=r"no data came.*mmWave Studio"):
        keep_polling(radar)


def test_a_card_that_does_not_answer_ends_in_the_next_step(connect):
    _, radar = connect(SMALL, card_address="127.0.0.3", timeout=0.2)
    with pytest.raises(InputError, match=r"did not answer CONNECT.*power and cable"):
        radar.start()


@pytest.mark.parametrize("port", ["command_port", "data_port"])
def test_a_busy_port_is_named_and_a_retry_works(port):
    ports = free_ports()
    with Emulator(SMALL, **ports) as emulator:
        radar = LiveRadar(emulator.chirps, CARD_ADDRESS, emulator.serial_port, emulator.cfg_text.splitlines(), **ports)
        with (
            bound_socket("127.0.0.1", ports[port]),
            pytest.raises(InputError, match=f"{ports[port]}.*stop the program"),
        ):
            radar.start()
        radar.start()
        assert len(collect(emulator, radar).signals) == 48


def test_a_missing_or_mute_serial_port_ends_in_the_next_step(connect, tmp_path):
    with pytest.raises(InputError, match="dialout"):
        connect(SMALL, serial_port=str(tmp_path / "tty"))[1].start()
    terminal, device = os.openpty()
    with pytest.raises(InputError, match="not its data port"):
        connect(SMALL, serial_port=os.ttyname(device), timeout=1.0)[1].start()
    os.close(terminal)
    os.close(device)


def test_a_radar_that_ignores_sensor_stop_is_reset_through_the_card(connect):
    emulator, radar = connect(point_capture(rows=20, columns=100), faults=Faults(ignores_stop=True), timeout=0.5)
    emulator.trigger()  # as a client that was killed leaves it
    left_running = emulator.started_at
    radar.start()
    assert emulator.started_at > left_running
    radar.stop()
    assert not emulator.finished.wait(0.1)
    with closing(Console(emulator.serial_port, timeout=2)) as console:
        console.stop()


def test_the_radar_s_complaint_is_passed_on(connect):
    _, radar = connect(SMALL, some_chirps(), commands=format_cfg(some_chirps(loops=2)).splitlines())
    with pytest.raises(InputError, match=r"sensorStart.*other loops"):
        radar.start()


def test_an_unasked_status_is_not_taken_for_the_reply():
    port = free_ports()["command_port"]
    card = Card(CARD_ADDRESS, port, timeout=1)
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind((CARD_ADDRESS, port))
        for reply in (b"junk", dca1000.pack_reply(Command.STATUS), dca1000.pack_reply(Command.START, 7)):
            link.sendto(reply, ("127.0.0.1", port))
        with pytest.raises(InputError, match="refused START with status 7"):
            card.arm()
    card.close()


def test_the_address_is_required_and_the_emulator_stays_on_loopback():
    with pytest.raises(InputError, match="set card_address"):
        LiveRadar(some_chirps(), "")
    with pytest.raises(InputError, match="loopback"):
        Emulator(SMALL, card_address="0.0.0.0")


def test_the_command_serves_a_capture_to_a_radar_set_up_from_its_files(tmp_path):
    write_npz(tmp_path / "a.npz", SMALL)
    ports = [f"--{name.replace('_', '-')}={port}" for name, port in free_ports().items()]
    script = "import sys; from waveformer_ros.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "emulate", tmp_path / "a.npz", "-o", tmp_path / "setup", *ports]
    # A test run in the background would hand down an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heed) as process, ExitStack() as stack:
        stack.callback(process.send_signal, signal.SIGINT)
        assert process.stdout.readline().startswith(b"a card at")
        given = read_parameters(tmp_path / "setup/params.yaml", "radar_bridge")
        link = {name: given[name] for name in ("card_address", "serial_port", "command_port", "data_port")}
        radar = LiveRadar(
            load_chirps(Path(given["cfg"]), given), commands=read_cfg(Path(given["cfg"])).commands, **link
        )
        stack.callback(radar.stop)
        radar.start()
        echoes = next(filter(None, (time.sleep(0.05) or radar.poll() for _ in range(200))))
    assert process.returncode == 0
    poses = read_poses(tmp_path / "setup/poses.csv")
    assert coherence(Capture.of(radar.chirps.sweep, echoes.placed(*poses.at(poses.times)))) > 0.999


def test_a_simulated_scan_has_a_frame_for_each_chirp(monkeypatch):
    monkeypatch.setattr(emulated_scan, "BOX", (0.01, 0.01, 0.2))
    capture, chirps = emulated_scan.simulated_scan(some_chirps(transmitters=(1, 3)), row_step=4)
    batch, poses = capture.whole(), Emulator(capture, chirps).poses
    np.testing.assert_allclose(poses.times, batch.stamps)
    assert np.linalg.norm(np.diff(poses.positions, axis=0), axis=1).max() < chirps.sweep.wavelength / 2
    np.testing.assert_allclose(batch.tx_positions[1::2] - poses.positions[1::2] - [7.59e-3, 0, 0], 0, atol=1e-9)
    ranges = np.abs(np.fft.fft(batch.signals)).mean(axis=(0, 1)).argmax() * 3 / 64
    assert 0.1 < ranges < 0.5
