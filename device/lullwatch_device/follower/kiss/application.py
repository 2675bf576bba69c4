"""The pty that an application opens in place of its modem."""

import os
import select
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lullwatch_device.system.linked_pty import LinkedPty
from lullwatch_models.errors import RunError

READ_BYTES = 1024
REST_S = 0.004
"""After each full read, so that a flood leaves the processor to the agent."""


class ApplicationPty:
    """It never waits for the application. The callbacks come from a thread of its own."""

    def __init__(
        self, path: Path, on_bytes: Callable[[bytes], None], on_leaving: Callable[[], None]
    ) -> None:
        try:
            self._pty = LinkedPty(path)
        except OSError as error:
            problem = f"The bridge's pty can't be offered at {path}: {error.strerror}."
            raise RunError(problem, "Move it, or name another `--state-dir`.") from error
        self._on_bytes, self._on_leaving = on_bytes, on_leaving
        self._unwritten = b""
        """The rest of a KISS frame that the pty took only part of."""
        self._has_written = False
        self._writing = threading.Lock()
        self._closing = False
        self._wake_fd = os.eventfd(0)
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def write(self, data: bytes) -> bool:
        """All of it, or none if no application is there or it has stopped reading."""
        with self._writing:
            if self._unwritten or not self._pty.is_in_use:
                return False
            self._unwritten, self._has_written = data, True
            self._flush()
        return True

    def stop_reading(self) -> None:
        self._closing = True
        os.eventfd_write(self._wake_fd, 1)
        if self._thread.is_alive():
            self._thread.join()

    def close(self) -> None:
        self.stop_reading()
        os.close(self._wake_fd)
        self._pty.close()

    def _serve(self) -> None:
        with select.epoll() as events:
            events.register(self._wake_fd, select.EPOLLIN)
            # By its edges, since an unused pty is ready all the time.
            events.register(self._pty.fd, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
            while not self._closing:
                events.poll()
                with self._writing:
                    self._flush()
                while self._read() and not self._closing:
                    pass

    def _read(self) -> bool:
        try:
            data = os.read(self._pty.fd, READ_BYTES)
        except BlockingIOError:
            return False
        except OSError:  # A pty's way of saying that the far end has been closed.
            self._forget_application()
            return False
        self._on_bytes(data)
        if len(data) == READ_BYTES:
            time.sleep(REST_S)
        return bool(data)

    def _flush(self) -> None:
        if self._unwritten:
            with suppress(OSError):
                self._unwritten = self._unwritten[os.write(self._pty.fd, self._unwritten) :]

    def _forget_application(self) -> None:
        """The next one must not read what this one left."""
        with self._writing:
            if self._has_written:
                self._unwritten, self._has_written = b"", False
                termios.tcflush(self._pty.fd, termios.TCOFLUSH)
                termios.tcsetattr(self._pty.fd, termios.TCSAFLUSH, termios.tcgetattr(self._pty.fd))
        self._on_leaving()
