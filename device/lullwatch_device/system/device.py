"""Opens a serial port through pyserial, and says in plain words why it can't be."""

import errno
import select
import socket
import termios
from typing import Protocol

import serial
from serial.urlhandler import protocol_socket

from lullwatch_models.errors import InputError, LullwatchError, RunError

READ_TIMEOUT_S = 0.1
WRITE_TIMEOUT_S = 1.0
SILENT_PEER_S = 10
"""A TCP peer that acknowledges nothing for this long has vanished."""


class UnreachableError(RunError):
    """Nothing answers at a port's network address, which it may do later."""


class Device(Protocol):
    """A two-way byte stream. Any call may raise `OSError` once the far end is gone."""

    def read(self) -> bytes:
        """What has arrived, after a short wait at most."""

    def write(self, data: bytes) -> None:
        """Raises `TimeoutError` if the far end isn't reading."""

    def close(self) -> None: ...


class SerialDevice:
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
        is_tcp = isinstance(self._serial, protocol_socket.Serial)
        self.has_descriptor = self._is_tty or is_tcp
        """Whether the port's bytes pass through `fileno` as they are."""
        if is_tcp:
            _keep_alive(self.fileno())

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

    def fileno(self) -> int:
        return self._serial.fileno()

    def close(self) -> None:
        self._serial.close()


def _keep_alive(fd: int) -> None:
    with socket.fromfd(fd, socket.AF_INET, socket.SOCK_STREAM) as link:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        for option, value in (
            (socket.TCP_NODELAY, True),
            (socket.TCP_KEEPIDLE, SILENT_PEER_S // 2),
            (socket.TCP_KEEPINTVL, 1),
            (socket.TCP_USER_TIMEOUT, 1000 * SILENT_PEER_S),
        ):
            link.setsockopt(socket.IPPROTO_TCP, option, value)


def _explain(port: str, error: Exception) -> LullwatchError:
    if (
        "://" in port
        and type(cause := error.__context__) is not serial.SerialException
        and isinstance(cause, OSError)
    ):
        return UnreachableError(
            f"{port} can't be reached ({cause.strerror or cause}).",
            "Check the address, and that the program or device there is running.",
        )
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
