"""Keeps a serial port or a pyserial URL open in the I/O loop, through unplugging."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from lullwatch_device.services.loop import IoLoop, Timer
from lullwatch_device.services.stream import Stream
from lullwatch_device.system.device import WRITE_TIMEOUT_S, SerialDevice, UnreachableError
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.wire.advice_lines import wire_s

log = logging.getLogger(__name__)

REOPEN_S = 0.5
CLOSE_S = 2.0
"""A USB port whose far end isn't reading can take 15 s to close."""


class SerialLine:
    """The first opening is the caller's, and raises its errors. Later ones are tried for ever.

    The callbacks run in the loop. `on_change` is told whether the line is open, from `start` on.
    """

    def __init__(
        self,
        loop: IoLoop,
        port: str,
        baud: int,
        on_bytes: Callable[[bytes], object],
        on_change: Callable[[bool], object],
        waits: bool = False,
    ) -> None:
        """If it `waits`, a network address at which nothing answers yet is no error."""
        self.stream: Stream | None = None
        """None while the port is gone."""
        self._loop, self._name = loop, port
        self._on_bytes, self._on_change = on_bytes, on_change
        self._open = partial(_open, port, baud)
        self._device: SerialDevice | _Relay | None = None
        self._released: Future[None] = Future()
        self._retry = Timer(None)
        self._is_closing = False
        self._faults = FaultLog(log)
        try:
            self._device = self._open()
        except UnreachableError as error:
            if not waits:
                raise
            log.warning("%s It will be opened when it can. %s", error.problem, error.fix)
            self._released.set_result(None)

    def start(self) -> None:
        self._loop.run(partial(self._attach, self._device) if self._device else self._try_later)

    def write(self, data: bytes) -> bool:
        """In the loop. False if the port is gone."""
        return bool(self.stream and self.stream.write(data))

    def close(self) -> None:
        """From outside the loop. What has not reached the kernel is dropped."""
        self._loop.run(self._hang_up)
        wait([self._released], CLOSE_S)

    def _attach(self, device: "SerialDevice | _Relay") -> None:
        self._device, self._released = device, Future()
        # The copy closes at once. Only the last close of a terminal waits, and that is done aside.
        self.stream = Stream(self._loop, os.dup(device.fileno()))
        self.stream.on_bytes = self._on_bytes
        self.stream.on_closed.append(self._detach)
        self._on_change(True)

    def _hang_up(self) -> None:
        self._is_closing = True
        self._retry.cancel()
        if self.stream and isinstance(self._device, _Relay):
            self._device.finish()
        elif self.stream:
            self.stream.close()
        elif not self._released.done():
            self._release()

    def _detach(self) -> None:
        self.stream = None
        self._release()
        if not self._is_closing:
            problem = f"The port {self._name} is gone."
            self._faults.warn(problem, "It will be reopened when it returns.", time.monotonic())
            self._try_later()
            self._on_change(False)

    def _release(self) -> None:
        device, released = self._device, self._released
        if device and not released.running():
            released.set_running_or_notify_cancel()
            self._loop.aside(device.close).add_done_callback(lambda _: released.set_result(None))

    def _try_later(self) -> None:
        reopen = partial(self._loop.aside, self._open, self._reopened)
        self._retry = self._loop.call_later(REOPEN_S, reopen)

    def _reopened(self, outcome: "Future[SerialDevice | _Relay]") -> None:
        if outcome.exception():
            if not self._is_closing:
                self._try_later()
        elif self._is_closing:
            self._loop.aside(outcome.result().close)
        else:
            self._attach(outcome.result())


class _Relay:
    """Gives a descriptor to a port that pyserial runs itself, such as `rfc2217://` or `loop://`."""

    def __init__(self, device: SerialDevice, baud: int) -> None:
        self._device = device
        self._write_bytes = max(int(WRITE_TIMEOUT_S / 4 / wire_s(1, baud)), 1)
        self._near, self._far = socket.socketpair()
        self._near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)  # As little as may be.
        self._has_ended = False
        for carry in (self._carry_out, self._carry_in):
            threading.Thread(target=carry, daemon=True).start()

    def fileno(self) -> int:
        return self._near.fileno()

    def finish(self) -> None:
        """Ends the stream, once what it holds has been carried both ways."""
        with suppress(OSError):
            self._near.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._near.close()
        self._device.close()

    def _carry_out(self) -> None:
        with suppress(OSError):
            while data := self._far.recv(self._write_bytes):
                self._device.write(data)
        self._has_ended = True

    def _carry_in(self) -> None:
        with self._far, suppress(OSError):
            while True:
                had_ended, data = self._has_ended, self._device.read()
                if had_ended and not data:
                    return
                self._far.sendall(data)


def _open(port: str, baud: int) -> SerialDevice | _Relay:
    device = SerialDevice(port, baud)
    return device if device.has_descriptor else _Relay(device, baud)
