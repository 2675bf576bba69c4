"""Reads whole messages from a socket, and never waits for ever."""

import struct
from socket import MSG_DONTWAIT, MSG_WAITALL, SO_RCVTIMEO, SOL_SOCKET, socket
from threading import Event

from lullwatch_device.values.stream import HEARTBEAT_S

_TIMEVALS = {8: "ii", 16: "qq"}  # By size: a 32-bit system may count seconds in either.


class Wire:
    def __init__(self, connection: socket, stop: Event) -> None:
        # With the kernel's own timeout, a whole message takes one system call and one wake-up.
        connection.setblocking(True)
        layout = _TIMEVALS[len(connection.getsockopt(SOL_SOCKET, SO_RCVTIMEO, max(_TIMEVALS)))]
        timeout = struct.pack(layout, 0, round(1e6 * HEARTBEAT_S))
        connection.setsockopt(SOL_SOCKET, SO_RCVTIMEO, timeout)
        self._connection = connection
        self._stop = stop
        self._filled = 0

    def fill(self, message: memoryview) -> bool:
        """False after `HEARTBEAT_S` of silence; then offer the same again. Raises `OSError`."""
        while True:
            rest = message[self._filled :] if self._filled else message
            try:
                received = self._connection.recv_into(rest, 0, MSG_WAITALL)
            except BlockingIOError:
                return False
            if received == len(rest):
                self._filled = 0
                return True
            if not received or self._stop.is_set():
                raise ConnectionResetError("The connection was closed")
            self._filled += received

    def read(self, count: int, patience_s: float) -> bytes:
        """Raises `TimeoutError` after `patience_s` of silence, or another `OSError`."""
        message = memoryview(bytearray(count))
        # Counting tries, not seconds, keeps a pause of our own from being blamed on the peer.
        for _ in range(round(patience_s / HEARTBEAT_S)):
            if self._stop.is_set():
                raise ConnectionAbortedError("The source was closed")
            if self.fill(message):
                return bytes(message)
        raise TimeoutError("It did not answer")

    def write(self, message: bytes) -> None:
        """For short orders. Raises `OSError` if the peer has left hundreds of them unread."""
        self._connection.sendall(message, MSG_DONTWAIT)

    def close(self) -> None:
        self._connection.close()
