"""A child process that drains the data socket and notes when each datagram came.

Linux's default socket buffer holds a tenth of a second of a radar's stream, and a thread can wait longer than that
for Python's lock. The child runs this file alone, so it imports only the standard library.
"""

import contextlib
import os
import select
import socket
import struct
import subprocess
import sys
import time

_RECORD = struct.Struct("<dH")  # monotonic time and length, before each datagram
_MAX_BACKLOG = 256 << 20  # beyond it, datagrams are lost, and counted as that


class Receiver:
    def __init__(self, link: socket.socket, sender: str) -> None:
        """Take over a bound socket, and return once the child listens to it."""
        with link:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 << 20)  # the kernel caps this at rmem_max
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, str(link.fileno()), sender],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[link.fileno()],
                pipesize=1 << 20,
                start_new_session=True,  # Ctrl-C is for the parent, whose end ends the child
            )
        assert self._child.stdout
        self._pipe, self._unread = self._child.stdout.fileno(), b""
        select.select([self._pipe], [], [], 10)

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def read(self) -> list[tuple[float, bytes]]:
        """The arrival, by time.monotonic, and the bytes of each datagram that waits."""
        ready = select.select([self._pipe], [], [], 0)[0]
        return self._split(os.read(self._pipe, 1 << 20) if ready else b"")

    def close(self) -> list[tuple[float, bytes]]:
        """End the child, and return what it still had."""
        try:
            rest, _ = self._child.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self._child.kill()
            rest, _ = self._child.communicate()
        return self._split(rest)

    def _split(self, data: bytes) -> list[tuple[float, bytes]]:
        data, at, datagrams = self._unread + data, 0, []
        while at + _RECORD.size <= len(data):
            arrival, length = _RECORD.unpack_from(data, at)
            if (end := at + _RECORD.size + length) > len(data):
                break
            if arrival:
                datagrams.append((arrival, data[end - length : end]))
            at = end
        self._unread = data[at:]
        return datagrams


def _relay(link: socket.socket, sender: str) -> None:
    """Copy datagrams to standard output until standard input closes."""
    backlog = bytearray(_RECORD.pack(0, 0))  # says that the child is ready
    os.set_blocking(1, False)
    while True:
        readable, writable, _ = select.select([link.fileno(), 0], [1] if backlog else [], [])
        for _ in range(4096 if link.fileno() in readable else 0):
            try:
                datagram, (address, _) = link.recvfrom(2048, socket.MSG_DONTWAIT)
            except BlockingIOError:
                break
            if address == sender and len(backlog) < _MAX_BACKLOG:
                backlog += _RECORD.pack(time.monotonic(), len(datagram)) + datagram
        if 0 in readable:
            os.set_blocking(1, True)
            os.write(1, backlog)
            return
        if writable:
            del backlog[: os.write(1, backlog)]


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError):  # the parent was killed
        _relay(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
