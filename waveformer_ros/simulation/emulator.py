"""Emulates a DCA1000 and its radar on the loopback interface, and streams a capture in real time."""

import ipaddress
import os
import select
import tempfile
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import IO

import numpy as np

from waveformer_ros.capture import Capture
from waveformer_ros.errors import InputError
from waveformer_ros.readers.poses import PoseHistory
from waveformer_ros.ti import dca1000
from waveformer_ros.ti.assembly import WINDOW
from waveformer_ros.ti.card import bound_socket, check_address, host_address
from waveformer_ros.ti.cfg import format_cfg, parse_cfg
from waveformer_ros.ti.chirps import Chirps
from waveformer_ros.ti.dca1000 import PAYLOAD_BYTES, Command, Packet
from waveformer_ros.ti.layouts import adc_gain

CARD_ADDRESS = "127.0.0.2"
_FPGA_VERSION = 2 | 8 << 7  # 2.8, recording
_DEAF = 0.1  # seconds after being configured


@dataclass(frozen=True)
class Faults:
    """The chance that each packet is lost, sent twice, or overtaken by a few others."""

    loss: float = 0.0
    repeats: float = 0.0
    reordering: float = 0.0
    seed: int = 0
    ignores_stop: bool = False  # once started, the radar takes no command until the card resets it

    def __post_init__(self) -> None:
        for name in ("loss", "repeats", "reordering"):
            if not 0 <= (chance := getattr(self, name)) <= 1:
                raise InputError(f"{name} is {chance:g}: give a share of the packets, from 0 to 1, so 0.01 for 1%")

    def order(self, count: int) -> np.ndarray:
        """Which of `count` packets are sent, in the order of sending."""
        rng = np.random.default_rng(abs(self.seed))
        copies = (rng.random(count) >= self.loss) * (1 + (rng.random(count) < self.repeats))
        sent = np.repeat(np.arange(count), copies)
        delays = (rng.random(len(sent)) < self.reordering) * rng.uniform(1, WINDOW / 4, len(sent))
        return sent[np.argsort(sent + delays, kind="stable")]


def datagrams(stream: IO[bytes], order: np.ndarray) -> Iterator[bytes]:
    for index in order.tolist():
        stream.seek(index * PAYLOAD_BYTES)
        yield dca1000.pack_packet(Packet(index + 1, index * PAYLOAD_BYTES, stream.read(PAYLOAD_BYTES)))


def chirps_for(capture: Capture, frame_period_ms: float = 3.0) -> Chirps:
    """The settings of a four-lane radar that has the capture's sweep and antennas, and sends one chirp a frame."""
    sweep, first = capture.sweep, next(capture.batches())[:1]
    offsets = (first.rx_offsets @ first.radar_axes()).reshape(-1, 3)
    if len(offsets) > 4:
        raise InputError(f"the capture has {len(offsets)} receivers, and a DCA1000 carries four")
    rate = float(np.clip(sweep.samples * 20, 100, 1e5))
    slope = sweep.step * rate / 1e9
    return Chirps(
        start_ghz=sweep.start / 1e9 - slope * 6e-3,
        slope_mhz_us=slope,
        idle_us=10.0,
        adc_start_us=6.0,
        ramp_end_us=7 + 1e3 * sweep.samples / rate,
        samples=sweep.samples,
        rate_ksps=rate,
        frame_period_ms=frame_period_ms,
        receivers=tuple(range(len(offsets))),
        antennas=tuple(np.pad(offsets, ((0, 5 - len(offsets)), (0, 0))).ravel().tolist()),
    )


class Emulator:
    """A context manager. Each `sensorStart` on `serial_port`, or `trigger`, replays the capture from its start.

    The capture's frames are the stream's chirps. `poses` holds the radar frame's pose at each, from time 0.
    """

    def __init__(
        self,
        capture: Capture,
        chirps: Chirps | None = None,
        faults: Faults | None = None,
        card_address: str = CARD_ADDRESS,
        command_port: int = dca1000.COMMAND_PORT,
        data_port: int = dca1000.DATA_PORT,
    ) -> None:
        if not ipaddress.IPv4Address(check_address(card_address)).is_loopback:
            raise InputError(f"the emulator stays on loopback, and {card_address} is not: use {CARD_ADDRESS}")
        if not 0 < data_port < 65536:
            raise InputError(f"the data port is {data_port}, outside 1 to 65535")
        self.chirps = chirps or chirps_for(capture)
        self.cfg_text = format_cfg(self.chirps)
        self.poses = PoseHistory(max_gap=np.inf)
        self.started_at: float | None = None  # by time.time, of the first chirp of the latest run
        self.finished = threading.Event()  # that run has sent its last packet
        self._faults, self._card = faults or Faults(), (card_address, command_port)
        self._host = host_address(card_address), data_port
        self._armed, self._deaf_until, self._typed = False, 0.0, b""
        self._commands: list[str] = []
        self._unresponsive = False
        self._closing, self._halt = threading.Event(), threading.Event()
        self._sender: threading.Thread | None = None
        self._stream = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the emulator
        self._record(capture)

    @property
    def duration(self) -> float:
        return float(self.poses.times[-1])

    def __enter__(self) -> "Emulator":
        with ExitStack() as stack:
            self._link = stack.enter_context(bound_socket(*self._card))
            self._terminal, device = os.openpty()
            stack.callback(os.close, self._terminal)
            stack.callback(os.close, device)
            tty.setraw(device)
            self.serial_port = os.ttyname(device)
            self._closing.clear()
            server = threading.Thread(target=self._serve, daemon=True)
            server.start()
            for step in (self._stop_radar, server.join, self._closing.set):
                stack.callback(step)
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def trigger(self) -> None:
        """Arm the card and start the radar, as mmWave Studio does."""
        self._armed = True
        self._start_radar()

    def _record(self, capture: Capture) -> None:
        from scipy.spatial.transform import Rotation

        gain, first = 0.0, 0
        for batch in capture.batches():
            if batch.signals.shape[1:] != (wanted := (len(self.chirps.receivers), self.chirps.samples)):
                raise InputError(f"the capture's frames are {batch.signals.shape[1:]}, but the chirps' are {wanted}")
            numbers = np.arange(first, first := first + len(batch.signals))
            gain = gain or adc_gain(batch.signals)
            self._stream.write(self.chirps.wire.encode(self.chirps.aligned(batch.signals) * gain))
            axes = np.broadcast_to(batch.radar_axes(), (len(numbers), 3, 3))
            origins = batch.tx_positions - np.einsum("nij,nj->ni", axes, self.chirps.antenna_offsets(numbers)[0])
            self.poses.add(self.chirps.times(numbers), origins, Rotation.from_matrix(axes.copy()).as_quat())
        self._size = self._stream.tell()

    def _serve(self) -> None:
        while not self._closing.is_set():
            ready, _, _ = select.select([self._link.fileno(), self._terminal], [], [], 0.05)
            if self._link.fileno() in ready:
                datagram, (host, _) = self._link.recvfrom(2048)
                if (request := dca1000.parse_request(datagram)) and time.monotonic() >= self._deaf_until:
                    self._host = host, self._host[1]
                    self._link.sendto(dca1000.pack_reply(request[0], self._obey(*request)), (host, self._card[1]))
            if self._terminal in ready:
                *lines, self._typed = (self._typed + os.read(self._terminal, 4096)).split(b"\n")
                for line in () if self._unresponsive else lines:
                    command = line.decode("ascii", "replace").strip()
                    os.write(self._terminal, f"{command}\n{self._execute(command)}\n\rmmwDemo:/>".encode())

    def _obey(self, code: int, payload: bytes) -> int:
        """The card's status."""
        if code in (Command.START, Command.STOP):
            self._armed = code == Command.START
        elif code == Command.RESET_RADAR:
            self._stop_radar()
            self._commands, self._unresponsive = [], False
        elif code == Command.CONFIGURE:
            self._deaf_until = time.monotonic() + _DEAF
            return int(payload[:5] != dca1000.configuration(self.chirps.wire.lanes)[:5])
        return _FPGA_VERSION if code == Command.VERSION else int(code not in list(Command))

    def _execute(self, command: str) -> str:
        """The radar's answer."""
        name = command.partition(" ")[0]
        if name == "sensorStop":
            self._stop_radar()
        elif name == "flushCfg":
            self._commands = []
        elif name != "sensorStart":
            self._commands.append(command)
        else:
            try:
                asked = parse_cfg("\n".join(self._commands)).chirps
            except InputError as error:
                return f"Error: {error}"
            asked = replace(asked, layout=self.chirps.layout, antennas=self.chirps.antennas, board=self.chirps.board)
            if other := [name for name, value in asdict(asked).items() if value != getattr(self.chirps, name)]:
                return f"Error: the emulated scan has other {', '.join(other)}"
            self._start_radar()
        return "Done"

    def _start_radar(self) -> None:
        self._stop_radar()
        self._unresponsive = self._faults.ignores_stop
        self._halt.clear()
        self.finished.clear()
        order = self._faults.order(-(-self._size // PAYLOAD_BYTES))
        last_bytes = np.minimum((order + 1) * PAYLOAD_BYTES, self._size) - 1
        due = self.chirps.times(last_bytes // self.chirps.wire.chirp_bytes) + (start := time.monotonic() + 0.05)
        self.started_at = time.time() + start - time.monotonic()
        self._sender = threading.Thread(target=self._send, args=(order, due), daemon=True)
        self._sender.start()

    def _stop_radar(self) -> None:
        self._halt.set()
        if self._sender is not None:
            self._sender.join()

    def _send(self, order: np.ndarray, due: np.ndarray) -> None:
        """A packet leaves once the chirp of its last byte is sampled."""
        for datagram, moment in zip(datagrams(self._stream, order), due, strict=True):
            if self._halt.wait(max(0.0, moment - time.monotonic())):
                return
            if self._armed:
                self._link.sendto(datagram, self._host)
        self.finished.set()
