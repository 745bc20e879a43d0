"""Reassembles chirps from a DCA1000's UDP packets.

Each packet is placed by its byte offset in the stream, so a lost or late packet damages only its own chirps.
"""

from dataclasses import dataclass

import numpy as np

from waveformer_ros.ti.dca1000 import Packet

WINDOW = 64  # packets that may overtake one before it is given up


@dataclass
class Counters:
    packets: int = 0
    lost_packets: int = 0
    repeated_packets: int = 0  # with those that came after they were given up
    reordered_packets: int = 0
    malformed_packets: int = 0
    chirps: int = 0  # delivered
    dropped_chirps: int = 0


class Assembler:
    """Handles one run of the card, from its first packet or from the packet at which a listener joined."""

    def __init__(self, chirp_bytes: int, counters: Counters) -> None:
        self._size, self._counters = chirp_bytes, counters
        self.position = -1  # the offset of the next byte in order
        self._sequence = 0  # of the last packet in order
        self._early: dict[int, tuple[Packet, float]] = {}
        self._next = 0  # the number of the chirp that `_partial` begins
        self._partial = bytearray()
        self._whole = bytearray()
        self._numbers: list[int] = []
        self._arrivals: list[tuple[int, float]] = []

    def add(self, packet: Packet, arrival: float) -> None:
        self._counters.packets += 1
        if self.position < 0:
            joined_late = packet.offset > WINDOW * len(packet.payload)
            self.position, self._sequence = (packet.offset, packet.sequence - 1) if joined_late else (0, 0)
            self._next = -(-self.position // self._size)
        if packet.offset < self.position or packet.offset in self._early:
            self._counters.repeated_packets += 1
            return
        if self._early and packet.offset < max(self._early):
            self._counters.reordered_packets += 1
        self._early[packet.offset] = packet, arrival
        self._advance(WINDOW)

    @property
    def begun(self) -> int | None:
        """The number of the chirp that has only some of its bytes so far."""
        return self._next if self._partial else None

    def flush(self) -> None:
        """Stop waiting for missing packets."""
        self._advance(0)

    def finish(self) -> None:
        """Nothing more will come, so a chirp that is cut short counts as dropped."""
        self.flush()
        self._resume_at(self.position)

    def take(self) -> tuple[np.ndarray, bytes]:
        """The numbers in the stream, and the bytes, of the chirps completed since the last call."""
        numbers, data = np.array(self._numbers, np.int64), bytes(self._whole)
        self._numbers, self._whole = [], bytearray()
        return numbers, data

    def take_arrivals(self) -> tuple[np.ndarray, np.ndarray]:
        """For each packet put in order since the last call, the chirp of its last byte and when it came."""
        table, self._arrivals = np.reshape(self._arrivals, (-1, 2)), []
        return table[:, 0].astype(np.int64), table[:, 1]

    def _advance(self, patience: int) -> None:
        while self.position in self._early or len(self._early) > patience:
            packet, arrival = self._early.pop(self.position if self.position in self._early else min(self._early))
            if packet.offset < self.position:  # it overlaps what is already in place
                self._counters.malformed_packets += 1
                continue
            if packet.offset > self.position:
                self._counters.lost_packets += max(1, (packet.sequence - self._sequence - 1) % 2**32)
                self._resume_at(packet.offset)
            self._append(packet, arrival)

    def _resume_at(self, offset: int) -> None:
        """Drop every chirp that lacks a byte before this offset."""
        following = max(self._next, -(-offset // self._size))
        self._counters.dropped_chirps += following - self._next
        self._next, self._partial = following, bytearray()

    def _append(self, packet: Packet, arrival: float) -> None:
        self._partial += packet.payload[max(0, self._next * self._size - packet.offset) :]
        self.position, self._sequence = packet.offset + len(packet.payload), packet.sequence
        self._arrivals.append(((self.position - 1) // self._size, arrival))
        if count := len(self._partial) // self._size:
            self._whole += self._partial[: count * self._size]
            del self._partial[: count * self._size]
            self._numbers += range(self._next, self._next + count)
            self._next += count
            self._counters.chirps += count
