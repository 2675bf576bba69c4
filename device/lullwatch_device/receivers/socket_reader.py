"""Reads from a socket in few system calls, and never waits for ever."""

import select
import struct
from socket import MSG_DONTWAIT, MSG_WAITALL, SO_RCVTIMEO, SOL_SOCKET, socket
from threading import Event

from lullwatch_device.values.stream import HEARTBEAT_S

_TIMEVALS = {8: "ii", 16: "qq"}  # By size: a 32-bit system may count seconds in either.


class SocketReader:
    def __init__(self, connection: socket, stop: Event) -> None:
        # With the kernel's own timeout, a whole message takes one system call and one wake-up.
        connection.setblocking(True)
        self._connection = connection
        self._stop = stop
        self._filled = 0
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)
        self.set_timeout(HEARTBEAT_S)

    def set_timeout(self, timeout_s: float) -> None:
        """Under a second."""
        size = len(self._connection.getsockopt(SOL_SOCKET, SO_RCVTIMEO, max(_TIMEVALS)))
        timeout = struct.pack(_TIMEVALS[size], 0, round(1e6 * timeout_s))
        self._connection.setsockopt(SOL_SOCKET, SO_RCVTIMEO, timeout)

    def is_readable(self) -> bool:
        """False after `HEARTBEAT_S` of silence."""
        return bool(self._poll.poll(1000 * HEARTBEAT_S))

    def take(self, room: memoryview, flags: int = 0) -> int:
        """How many bytes one call has put there before the timeout. Raises `OSError`."""
        try:
            received = self._connection.recv_into(room, 0, flags)
        except BlockingIOError:
            return 0
        if not received:
            raise ConnectionResetError("The connection was closed")
        return received

    def fill(self, message: memoryview) -> bool:
        """False after `HEARTBEAT_S` of silence; then offer the same again. Raises `OSError`."""
        while received := self.take(message[self._filled :], MSG_WAITALL):
            self._filled += received
            if self._filled == len(message):
                self._filled = 0
                return True
            self.check_stop()
        return False

    def check_stop(self) -> None:
        if self._stop.is_set():
            raise ConnectionAbortedError("The source was closed")

    def read(self, count: int, patience_s: float) -> bytes:
        """Raises `TimeoutError` after `patience_s` of silence, or another `OSError`."""
        message = memoryview(bytearray(count))
        # Counting tries, not seconds, keeps a pause of our own from being blamed on the peer.
        for _ in range(round(patience_s / HEARTBEAT_S)):
            self.check_stop()
            if self.fill(message):
                return bytes(message)
        raise TimeoutError("It did not answer")

    def write(self, message: bytes) -> None:
        """For short orders. Raises `OSError` if the peer has left hundreds of them unread."""
        self._connection.sendall(message, MSG_DONTWAIT)

    def close(self) -> None:
        self._connection.close()
