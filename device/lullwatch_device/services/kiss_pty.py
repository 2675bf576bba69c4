"""The pty that a KISS application opens in place of its modem. It forgets each one that leaves."""

import fcntl
import os
import select
import sys
import termios
from collections import deque
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Protocol

from lullwatch_device.follower.kiss.counts import Drop, FrameCounts
from lullwatch_device.services.loop import IoLoop, Timer
from lullwatch_device.system.device_watch import DeviceWatch, Use
from lullwatch_device.system.linked_pty import LinkedPty
from lullwatch_models.errors import RunError

WINDOW_BYTES = 4000
"""A terminal can tell how much is unread only up to 4,095 bytes."""
MOST_UNREAD_BYTES = MOST_READ_BYTES = 65_536
"""A pty holds less, so one turn reads all that an application has left."""
FLOOD_BYTES, REST_S_PER_BYTE = 1024, 4e-6
"""After a large read it rests, so that a flood leaves the processor to the agent."""


class PtyReader(Protocol):
    def took(self, data: bytes, has_seam: bool) -> None:
        """`has_seam` says that one writer left and another began, somewhere in `data`."""

    def writer_left(self) -> None: ...


class ApplicationPty:
    """Use it only in the loop, once it is started.

    It keeps the application's end open too. Only through that can it see what is unread, and lift
    the exclusive use of an application that has died. So it watches the device for who is there.
    """

    def __init__(self, loop: IoLoop, path: Path, reader: PtyReader, counts: FrameCounts) -> None:
        self._loop, self._reader, self._counts = loop, reader, counts
        try:
            with ExitStack() as stack:
                self._pty = stack.enter_context(closing(LinkedPty(path, is_linked=False)))
                self._far = os.open(self._pty.device, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
                stack.callback(os.close, self._far)
                self._watch = stack.enter_context(closing(DeviceWatch(self._pty.device)))
                self._pty.link()
                self._ends = stack.pop_all()
        except OSError as error:
            problem = f"The bridge's pty can't be offered at {path}: {error.strerror}."
            raise RunError(problem, "Move it, or name another `--state-dir`.") from error
        self._users = 0
        self._turns: list[Use] = []
        """What writers have done since bytes were last handed over."""
        self._unwritten = bytearray()
        self._written = self._read = 0
        self._packet_ends: deque[int] = deque()
        """Where each unread packet ends, counted as `_written` is."""
        self._rest = Timer(None)

    def start(self) -> None:
        self._loop.add_reader(self._pty.fd, self._serve)
        self._loop.add_reader(self._watch.fd, self._serve)

    def write(self, data: bytes, is_packet: bool) -> None:
        """All of it, or none if no application is there or it has stopped reading."""
        self._follow_users()
        if not self._users or len(self._unwritten) + len(data) > MOST_UNREAD_BYTES:
            self._counts.drop(Drop.UNREAD, is_packet)
            return
        self._unwritten += data
        if is_packet:
            self._packet_ends.append(self._written + len(self._unwritten))
        self.flush()

    def close(self) -> None:
        """Takes what has been written, and lets nothing more in."""
        with self._ends:
            termios.tcflow(self._far, termios.TCOOFF)
            self._serve()
            self._stop_reading()
            self._forget_application()

    def _serve(self) -> None:
        # In this order: if no writer has left by now, all that was read is the present one's.
        data = self._drain()
        self._follow_users()
        if Use.WRITER_CLOSE in self._turns:
            data += self._drain()
            self._follow_users()
        self.flush()
        turns, self._turns = self._turns, []
        self._hand_over(data, turns)
        if len(data) >= FLOOD_BYTES:
            self._stop_reading()
            self._rest = self._loop.call_later(len(data) * REST_S_PER_BYTE, self.start)

    def _follow_users(self) -> None:
        for use in self._watch.read():
            if use in (Use.OPEN, Use.WRITE, Use.WRITER_CLOSE):
                self._turns.append(use)
            if use is Use.OPEN:
                self._users += 1
            elif use in (Use.CLOSE, Use.WRITER_CLOSE):
                self._users = max(self._users - 1, 0)
                fcntl.ioctl(self._far, termios.TIOCNXCL)
                if not self._users:
                    self._forget_application()

    def _hand_over(self, data: bytes, turns: list[Use]) -> None:
        """Bytes don't say who wrote them, but the order of writes and hang-ups mostly does."""
        closes = [place for place, use in enumerate(turns) if use is Use.WRITER_CLOSE]
        if closes and Use.WRITE not in turns[: closes[0]]:
            self._reader.writer_left()
        if data:
            self._reader.took(data, has_seam=bool(closes) and closes[0] < len(turns) - 1)
        if closes and Use.WRITE not in turns[closes[-1] :]:
            self._reader.writer_left()

    def _drain(self) -> bytes:
        data = b""
        with suppress(BlockingIOError):
            while len(data) < MOST_READ_BYTES:
                data += os.read(self._pty.fd, MOST_READ_BYTES)
        return data

    def _stop_reading(self) -> None:
        self._rest.cancel()
        self._loop.remove_reader(self._pty.fd)
        self._loop.remove_reader(self._watch.fd)

    def flush(self) -> None:
        """Also counts what has been read."""
        self._count_read()
        if self._unwritten:
            room = WINDOW_BYTES - (self._written - self._read)
            with suppress(BlockingIOError):
                size = os.write(self._pty.fd, self._unwritten[:room])
                del self._unwritten[:size]
                self._written += size

    def _count_read(self) -> None:
        if self._read == self._written:
            return
        unread = 0
        with suppress(OSError):  # After `kissattach` the kernel takes each byte as it comes.
            select.select([self._far], [], [], 0)  # This waits for bytes that are on their way.
            unread = int.from_bytes(
                fcntl.ioctl(self._far, termios.FIONREAD, bytes(4)), sys.byteorder
            )
        self._read = self._written - unread
        while self._packet_ends and self._packet_ends[0] <= self._read:
            self._packet_ends.popleft()
            self._counts.received(1)

    def _forget_application(self) -> None:
        """The next one must not read what this one left."""
        self._count_read()
        self._counts.drop(Drop.UNREAD, len(self._packet_ends))
        self._packet_ends.clear()
        self._unwritten.clear()
        self._read = self._written
        with suppress(termios.error):
            termios.tcflush(self._far, termios.TCIFLUSH)
