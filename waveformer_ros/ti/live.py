"""A TI radar behind a DCA1000, as a source of stamped chirps."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress

from waveformer_ros.errors import InputError
from waveformer_ros.ti import dca1000
from waveformer_ros.ti.assembly import Counters
from waveformer_ros.ti.card import Card, bound_socket, check_address, host_address
from waveformer_ros.ti.chirps import Chirps, Echoes
from waveformer_ros.ti.console import Console
from waveformer_ros.ti.receiver import Receiver
from waveformer_ros.ti.stream import Stream

_BOOT_TIME = 1.0  # seconds allowed for the firmware to start after a reset


class LiveRadar:
    """Given a serial port, this sets up the card and sends `commands` to the radar. Otherwise it only listens.

    Stamps are in the time of `clock`. No step waits longer than `timeout` seconds.
    """

    def __init__(
        self,
        chirps: Chirps,
        card_address: str,
        serial_port: str = "",
        commands: Sequence[str] = (),
        command_port: int = dca1000.COMMAND_PORT,
        data_port: int = dca1000.DATA_PORT,
        timeout: float = 5.0,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if serial_port and not commands:
            raise InputError(
                f"there is nothing to send to {serial_port}: give a .cfg, or no serial port to only listen"
            )
        chirps.antenna_table()
        self.chirps = chirps
        self._address, self._command_port, self._data_port = check_address(card_address), command_port, data_port
        self._serial_port, self._commands, self._timeout, self._clock = serial_port, commands, timeout, clock
        self._stream = Stream(chirps)
        self._running = ExitStack()
        self._receiver: Receiver | None = None
        self._started = self._epoch = 0.0

    @property
    def counters(self) -> Counters:
        """The packets and chirps counted since the last start."""
        return self._stream.counters

    @property
    def silence(self) -> float:
        """Seconds since the last packet that `poll` saw, or since the start."""
        last = self._stream.last_arrival
        return time.monotonic() - (self._started if last is None else last - self._epoch)

    def start(self) -> None:
        self.stop()
        self._stream, self._epoch = Stream(self.chirps), self._clock() - time.monotonic()
        with ExitStack() as stack:
            if self._serial_port:
                console = stack.enter_context(closing(Console(self._serial_port, self._timeout)))
                card = stack.enter_context(closing(Card(self._address, self._command_port, self._timeout)))
                card.prepare(self.chirps.wire.lanes)
                if not _stop_radar(console, card):
                    time.sleep(_BOOT_TIME)
                    console.stop()
                console.configure(self._commands)
            receiver = Receiver(bound_socket(host_address(self._address), self._data_port), self._address)
            stack.callback(lambda: self._feed(receiver.close()))
            if self._serial_port:
                stack.callback(_quietly, card.disarm)
                card.arm()
                stack.callback(_quietly, lambda: _stop_radar(console, card))
                console.start()
            self._running, self._receiver, self._started = stack.pop_all(), receiver, time.monotonic()

    def poll(self) -> Echoes | None:
        """The chirps since the last call, without waiting. The first come half a second into the stream."""
        if self._receiver is None:
            return None
        if not self._receiver.alive:
            raise InputError("the process that receives the card's packets was ended: start the scan again")
        datagrams = self._receiver.read()
        self._feed(datagrams)
        if self._stream.last_arrival is None and self.silence > self._timeout:
            raise InputError(self._silent_card())
        if not datagrams and self.silence > self._stream.pause:
            self._stream.flush()
        echoes = self._stream.take()
        self._stream.check()
        return echoes

    def stop(self) -> Echoes | None:
        """Stop the radar and the card, as far as they answer, and return the last chirps."""
        self._receiver = None
        self._running.close()
        self._stream.finish()
        echoes = self._stream.take()
        with suppress(InputError):
            self._stream.check()
            return echoes
        return None

    def _feed(self, datagrams: list[tuple[float, bytes]]) -> None:
        for arrival, datagram in datagrams:
            self._stream.add(datagram, arrival + self._epoch)

    def _silent_card(self) -> str:
        fix = (
            "check the ribbon cable, and that the .cfg has `lvdsStreamCfg -1 0 1 0`. "
            "An xWR1443 streams only under mmWave Studio: give no serial port, to only listen"
            if self._serial_port
            else "arm the card and trigger the frames in mmWave Studio, or give a serial port and a .cfg"
        )
        return f"no data came from {self._address} to port {self._data_port} within {self._timeout:g} s: {fix}"


def _stop_radar(console: Console, card: Card) -> bool:
    """Whether it obeyed. With tight frame timing the demo firmware ignores `sensorStop`, and is then rebooted."""
    try:
        console.stop()
    except InputError:
        card.reset_radar()
        return False
    return True


def _quietly(step: Callable[[], object]) -> None:
    with suppress(InputError):
        step()
