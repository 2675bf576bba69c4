"""A terminal or a socket in the I/O loop: bytes in and bytes out, and never a wait."""

import fcntl
import os
import sys
import termios
import time
from collections.abc import Callable
from contextlib import suppress

from lullwatch_device.services.loop import Callback, IoLoop
from lullwatch_device.services.waiting import Timetable

READ_BYTES = 4096


class Stream:
    """Use it only in the loop. It owns `fd`. Its user keeps `unwritten` within bounds."""

    def __init__(self, loop: IoLoop, fd: int) -> None:
        self.on_bytes: Callable[[bytes], object] = lambda data: None
        self.on_drained: Callback = lambda: None
        """The kernel has taken the last of what had to wait."""
        self.on_closed: list[Callback] = []
        """Whichever end closed it."""
        self.is_open = True
        self.is_terminal = os.isatty(fd)
        self.unwritten = bytearray()
        self.moved_s = self.written_s = time.monotonic()
        """When a byte last went either way, and when one last went out."""
        self._loop, self._fd = loop, fd
        self._timetable: Timetable | None = None
        os.set_blocking(fd, False)
        loop.add_reader(fd, self._read)

    @property
    def backlog(self) -> int:
        """Bytes that have not left: ours and the kernel's. Over TCP, those not acknowledged."""
        try:
            queued = fcntl.ioctl(self._fd, termios.TIOCOUTQ, bytes(4))
        except OSError:
            return len(self.unwritten)
        return len(self.unwritten) + int.from_bytes(queued, sys.byteorder)

    def write(self, data: bytes) -> bool:
        """Keeps the order, and drops no part. False if it is closed."""
        if self.unwritten:
            self.unwritten += data
        elif self.is_open and (sent := self._send(data)) < len(data) and self.is_open:
            self.unwritten += data[sent:]
            self.written_s = time.monotonic()
            self._loop.add_writer(self._fd, self._drain)
        return self.is_open

    def timetable(self, most_queued: int, on_missed: Callback) -> Timetable:
        """It is served until the stream closes. Only a terminal's queue is held to the limit."""
        timetable = Timetable(self._fd, most_queued if self.is_terminal else 0, on_missed)
        self._loop.waiter.timetables.append(timetable)
        self._timetable = timetable
        return timetable

    def discard_backlog(self) -> None:
        """Only a terminal can take bytes back."""
        if self.is_terminal and self.is_open:
            self.unwritten.clear()
            self._loop.remove_writer(self._fd)
            with suppress(termios.error):
                termios.tcflush(self._fd, termios.TCOFLUSH)

    def stop_reading(self) -> None:
        self._loop.remove_reader(self._fd)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.unwritten.clear()
            self._loop.remove_reader(self._fd)
            self._loop.remove_writer(self._fd)
            if self._timetable is not None:
                self._loop.waiter.timetables.remove(self._timetable)
            os.close(self._fd)
            self._fd = -1
            for callback in self.on_closed:
                callback()

    def _read(self) -> None:
        try:
            data = os.read(self._fd, READ_BYTES)
        except BlockingIOError:
            return
        except OSError:  # Also a pty's way of saying that the far end has been closed.
            data = b""
        if data:
            self.moved_s = time.monotonic()
            self.on_bytes(data)
        else:
            self.close()

    def _drain(self) -> None:
        sent = self._send(self.unwritten)
        del self.unwritten[:sent]
        if self.is_open and not self.unwritten:
            self._loop.remove_writer(self._fd)
            self.on_drained()

    def _send(self, data: bytes | bytearray) -> int:
        try:
            sent = os.write(self._fd, data)
        except BlockingIOError:
            return 0
        except OSError:
            self.close()
            return 0
        self.moved_s = self.written_s = time.monotonic()
        return sent
