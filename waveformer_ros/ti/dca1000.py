"""The DCA1000's UDP messages (TI SPRUIJ4A, section 5), apart from any socket. All are little-endian."""

import struct
from enum import IntEnum
from typing import NamedTuple

COMMAND_PORT = 4096
DATA_PORT = 4098
PAYLOAD_BYTES = 1456

_HEADER, _FOOTER = 0xA55A, 0xEEAA
_REPLY = struct.Struct("<4H")
_DATA = struct.Struct("<IIH")  # sequence, then a 48-bit offset


class Command(IntEnum):
    RESET_RADAR = 0x02  # pulses the radar's reset line
    CONFIGURE = 0x03
    START = 0x05
    STOP = 0x06
    CONNECT = 0x09
    STATUS = 0x0A  # only from the card, unasked
    PACKET_SETTINGS = 0x0B
    VERSION = 0x0E


class Packet(NamedTuple):
    sequence: int  # from 1
    offset: int  # of the payload in the stream
    payload: bytes


def configuration(lanes: int) -> bytes:
    """Raw mode, the lanes, capture, Ethernet, 16 bits, and the customary timer."""
    return bytes([1, {4: 1, 2: 2}[lanes], 1, 2, 3, 30])


def packet_settings(delay_us: int = 25) -> bytes:
    """The card counts the pause between packets in ticks of 8 ns."""
    return struct.pack("<3H", 1470, delay_us * 125, 0)


def pack_request(code: int, payload: bytes = b"") -> bytes:
    return struct.pack(f"<3H{len(payload)}sH", _HEADER, code, len(payload), payload, _FOOTER)


def parse_request(datagram: bytes) -> tuple[int, bytes] | None:
    """The code and payload, or None for anything else."""
    code, payload = int.from_bytes(datagram[2:4], "little"), datagram[6:-2]
    return (code, payload) if datagram == pack_request(code, payload) else None


def pack_reply(code: int, status: int = 0) -> bytes:
    return _REPLY.pack(_HEADER, code, status, _FOOTER)


def parse_reply(datagram: bytes) -> tuple[int, int] | None:
    """The code and status, or None for anything else."""
    if len(datagram) != _REPLY.size:
        return None
    header, code, status, footer = _REPLY.unpack(datagram)
    return (code, status) if (header, footer) == (_HEADER, _FOOTER) else None


def pack_packet(packet: Packet) -> bytes:
    return _DATA.pack(packet.sequence % 2**32, packet.offset % 2**32, packet.offset >> 32) + packet.payload


def parse_packet(datagram: bytes) -> Packet | None:
    if len(datagram) <= _DATA.size:
        return None
    sequence, low, high = _DATA.unpack_from(datagram)
    return Packet(sequence, high << 32 | low, datagram[_DATA.size :])
