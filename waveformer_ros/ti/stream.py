"""Turns a DCA1000's datagrams into time-stamped chirps. The caller owns the socket."""

import numpy as np

from waveformer_ros.errors import InputError
from waveformer_ros.ti import iq_order
from waveformer_ros.ti.assembly import WINDOW, Assembler, Counters
from waveformer_ros.ti.chirps import Chirps, Echoes
from waveformer_ros.ti.clock_sync import ClockSync
from waveformer_ros.ti.dca1000 import PAYLOAD_BYTES, Packet, parse_packet

_NO_CHIRP = -1, 0.0


class Stream:
    """The radar or the card may have been restarted during a pause, so the clock is fitted afresh after each one."""

    def __init__(self, chirps: Chirps) -> None:
        self.counters = Counters()
        self.last_arrival: float | None = None
        frames_a_packet = -(-PAYLOAD_BYTES // (chirps.wire.chirp_bytes * chirps.per_frame))
        self.pause = 0.3 + frames_a_packet * chirps.frame_period_ms * 1e-3  # seconds of silence that are no jitter
        self._chirps = chirps
        self._assembler = Assembler(chirps.wire.chirp_bytes, self.counters)
        self._fit = ClockSync()
        self._stamped: list[tuple[np.ndarray, bytes, np.ndarray]] = []
        self._last_stamp = -np.inf
        self._straddling = _NO_CHIRP  # the number and stamp of a chirp begun before a pause
        self._iq_order: iq_order.IqOrder | None = None

    def add(self, datagram: bytes, arrival: float) -> None:
        if (packet := parse_packet(datagram)) is None:
            self.counters.malformed_packets += 1
            return
        if self.last_arrival is not None and arrival - self.last_arrival > self.pause:
            self._resume(packet)
        self.last_arrival = arrival
        self._assembler.add(packet, arrival)

    def flush(self) -> None:
        """Let `take` have all that is held back, as no more is coming for now."""
        self._assembler.flush()
        self._stamp(settled=True)

    def finish(self) -> None:
        """No more is coming at all."""
        self._assembler.finish()
        self.flush()

    def take(self) -> Echoes | None:
        self._stamp(settled=False)
        if not self._stamped:
            return None
        (numbers, data, stamps), self._stamped = zip(*self._stamped, strict=True), []
        wire, joined = self._chirps.wire, b"".join(data)
        if self._iq_order is None or self._iq_order.verdict == "unclear":
            self._iq_order = iq_order.measure_iq_order(wire, joined[: iq_order.CHIRPS * wire.chirp_bytes])
        return self._chirps.echoes(np.concatenate(numbers), wire.decode(joined), np.concatenate(stamps))

    def check(self) -> None:
        """Refuse a stream whose layout or rate belies the chirp settings."""
        if self._iq_order is not None and self._iq_order.verdict == "wrong":
            raise InputError(self._iq_order.complaint)
        self._fit.check_rate()

    def _resume(self, packet: Packet) -> None:
        self.flush()
        if packet.offset < min(self._assembler.position, WINDOW * PAYLOAD_BYTES):
            self._assembler.finish()
            self._assembler, self._straddling = Assembler(self._chirps.wire.chirp_bytes, self.counters), _NO_CHIRP
        elif (number := self._assembler.begun) is not None and number != self._straddling[0]:
            self._straddling = number, self._fit.stamps(self._chirps.times(np.array([number])))[0]
        self._fit = ClockSync()

    def _stamp(self, settled: bool) -> None:
        numbers, arrivals = self._assembler.take_arrivals()
        self._fit.observe(self._chirps.times(numbers), arrivals)
        if settled or self._fit.settled:
            numbers, data = self._assembler.take()
            if len(numbers):
                stamps = self._fit.stamps(self._chirps.times(numbers))
                if numbers[0] == self._straddling[0]:
                    stamps[0] = self._straddling[1]
                # A fresh fit must not turn time back.
                ticks = 1e-6 * np.arange(1, len(stamps) + 1)
                stamps = np.maximum.accumulate(np.maximum(stamps - ticks, self._last_stamp)) + ticks
                self._last_stamp = stamps[-1]
                self._stamped.append((numbers, data, stamps))
