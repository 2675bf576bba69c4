"""Opens a serial port through pyserial, and says in plain words why it can't be."""

import errno
import os
import select
import termios
from contextlib import suppress
from typing import Protocol

import serial

from lullwatch_models.errors import InputError, LullwatchError, RunError

READ_TIMEOUT_S = 0.1
WRITE_TIMEOUT_S = 1.0
MOST_QUEUED_BYTES = 160
"""Lines leave at the pace of the wire, so more than two or three waiting are a backlog."""


class Device(Protocol):
    """A two-way byte stream. Any call may raise `OSError` once the far end is gone."""

    @property
    def has_peer(self) -> bool:
        """False only if it is certain that nobody is listening."""

    def read(self) -> bytes:
        """What has arrived, after a short wait at most."""

    def write(self, data: bytes) -> None:
        """Raises `TimeoutError` if the far end isn't reading."""

    def discard_backlog(self, suspected: bool) -> None:
        """Drops what was written but is stuck on the way, if any is seen or `suspected`."""

    def close(self) -> None: ...


class SerialDevice:
    has_peer = True

    def __init__(self, port: str, baud: int) -> None:
        # pyserial's RFC 2217 client refuses a write timeout; its socket has one of its own.
        write_timeout_s = None if port.lower().startswith("rfc2217:") else WRITE_TIMEOUT_S
        try:
            self._serial = serial.serial_for_url(
                port, baud, timeout=READ_TIMEOUT_S, write_timeout=write_timeout_s, exclusive=True
            )
        except (OSError, ValueError, OverflowError, termios.error) as error:
            raise _explain(port, error) from error
        self._is_tty = type(self._serial) is serial.Serial

    def read(self) -> bytes:
        # A radio is mostly silent, and waiting for it in pyserial costs several times as much.
        if self._is_tty and not select.select([self._serial], [], [], READ_TIMEOUT_S)[0]:
            return b""
        data = self._serial.read(max(self._serial.in_waiting, 1))
        while data and len(data) < 4096 and (waiting := self._serial.in_waiting):
            data += self._serial.read(waiting)
        return data

    def write(self, data: bytes) -> None:
        try:
            self._serial.write(data)
        except serial.SerialTimeoutException as error:
            raise TimeoutError from error

    def write_at_once(self, data: bytes) -> bool:
        """Never waits, as pyserial's `write` may. False unless the kernel took all of it."""
        try:
            is_free = self._is_tty and self._serial.out_waiting <= MOST_QUEUED_BYTES
            return is_free and os.write(self._serial.fileno(), data) == len(data)
        except OSError:
            return False

    def discard_backlog(self, suspected: bool) -> None:
        # A USB port shows its queue. A pty doesn't, and a URL has none that we can reach.
        if self._is_tty and (suspected or self._serial.out_waiting > MOST_QUEUED_BYTES):
            with suppress(termios.error):
                self._serial.reset_output_buffer()

    def close(self) -> None:
        self._serial.close()


def _explain(port: str, error: Exception) -> LullwatchError:
    match getattr(error, "errno", None):
        case errno.EAGAIN | errno.EBUSY:
            return RunError(
                f"The port {port} is busy: another program has it open.",
                "Stop that program (`fuser -v` on the port names it), or use another port.",
            )
        case errno.EACCES:
            return RunError(
                f"You may not open the port {port}.",
                "Run `sudo usermod -aG dialout $USER`, and log in again.",
            )
        case errno.ENOENT:
            return InputError(
                f"There is no port {port}.",
                "Check the cable; `python -m serial.tools.list_ports` lists the ports.",
            )
    kind = RunError if isinstance(error, OSError) else InputError
    return kind(
        f"The port {port} can't be opened ({error}).",
        "Give a serial device or a pyserial URL, and a baud rate that it supports.",
    )
