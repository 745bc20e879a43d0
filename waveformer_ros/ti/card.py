"""The host's side of a DCA1000's command link. Every wait is bounded."""

import errno
import ipaddress
import socket
import time

from waveformer_ros.errors import InputError
from waveformer_ros.ti import dca1000
from waveformer_ros.ti.dca1000 import Command

_RETRY = 0.25  # seconds after which a request is sent again


def check_address(address: str) -> str:
    try:
        return str(ipaddress.IPv4Address(address))
    except ValueError:
        raise InputError(f"the card's address is {address!r}: set card_address to the DCA1000's IPv4 address") from None


def host_address(card_address: str) -> str:
    """This machine's address on the way to the card. Nothing is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((card_address, dca1000.COMMAND_PORT))
        except OSError as error:
            raise InputError(
                f"there is no route to the card at {card_address} ({error.strerror}): "
                "give its Ethernet port a static address in the card's subnet"
            ) from None
        return probe.getsockname()[0]


def bound_socket(address: str, port: int) -> socket.socket:
    if not 0 < port < 65536:
        raise InputError(f"the UDP port is {port}, outside 1 to 65535")
    link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        link.bind((address, port))
    except OSError as error:
        link.close()
        busy = error.errno == errno.EADDRINUSE
        fix = f"stop the program that holds it, which `ss -ulpn sport = :{port}` names" if busy else "choose another"
        raise InputError(f"cannot use UDP port {port} of {address} ({error.strerror}): {fix}") from None
    return link


class Card:
    """The card always replies to the host's command port, so this binds that port until it is closed."""

    def __init__(self, address: str, port: int, timeout: float) -> None:
        self._card, self._timeout = (address, port), timeout
        self._link = bound_socket(host_address(address), port)

    def close(self) -> None:
        self._link.close()

    def prepare(self, lanes: int) -> None:
        self._require(Command.CONNECT)
        self._ask(Command.STOP)  # a client that was killed leaves it recording; an idle card may refuse
        self._require(Command.PACKET_SETTINGS, dca1000.packet_settings())
        self._require(Command.CONFIGURE, dca1000.configuration(lanes))
        self._require(Command.CONNECT)  # it is deaf for a while after that

    def arm(self) -> None:
        """Start recording. Call this before the radar starts, so that the stream's first byte begins a frame."""
        self._require(Command.START)

    def disarm(self) -> None:
        self._ask(Command.STOP, timeout=4 * _RETRY)

    def reset_radar(self) -> None:
        """Reboot the radar through its reset line, which works even when its firmware no longer listens."""
        self._require(Command.RESET_RADAR)

    def _require(self, command: Command, payload: bytes = b"") -> None:
        if status := self._ask(command, payload):
            raise InputError(f"the card refused {command.name} with status {status}: power-cycle it and try again")

    def _ask(self, command: Command, payload: bytes = b"", timeout: float | None = None) -> int:
        """The status of the card's reply. Its unasked reports, and strangers' datagrams, are passed over."""
        timeout = timeout or self._timeout
        deadline, resend = time.monotonic() + timeout, 0.0
        while (now := time.monotonic()) < deadline:
            try:
                if now >= resend:
                    self._link.sendto(dca1000.pack_request(command, payload), self._card)
                    resend = now + _RETRY
                self._link.settimeout(min(resend, deadline) - now)
                datagram, (sender, _) = self._link.recvfrom(2048)
            except TimeoutError:
                continue
            except OSError as error:
                raise InputError(
                    f"cannot reach the card at {self._card[0]} ({error.strerror}): check the cable"
                ) from None
            reply = dca1000.parse_reply(datagram)
            if sender == self._card[0] and reply and reply[0] == command:
                return reply[1]
        raise InputError(
            f"the card at {self._card[0]}:{self._card[1]} did not answer {command.name} within {timeout:g} s: check "
            f"its power and cable, that {self._link.getsockname()[0]} is the host that it expects, and the firewall"
        )
