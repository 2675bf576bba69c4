"""Keeps a device open through unplugging, and reads it from a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from lullwatch_device.system.device import Device
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_models.errors import LullwatchError

log = logging.getLogger(__name__)

REOPEN_S = 0.5


class Reopening:
    """The first opening is the caller's, and raises its errors. Later ones are tried for ever."""

    def __init__(
        self,
        name: str,
        connect: Callable[[], Device],
        on_bytes: Callable[[bytes], None],
        on_change: Callable[[bool], None],
    ) -> None:
        """`on_change` is told whether the device is open, first of all by `start`."""
        self._name, self._connect = name, connect
        self._on_bytes, self._on_change = on_bytes, on_change
        self._device: Device | None = connect()
        self._has_failed = False
        self._writing = threading.Lock()
        self._closing = threading.Event()
        self._faults = FaultLog(log)
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def start(self) -> None:
        self._on_change(True)
        self._thread.start()

    def write(self, data: bytes) -> bool:
        """False if the device is gone, or has stopped reading. It is then reopened."""
        with self._writing:
            if not self._device or self._has_failed:
                return False
            try:
                self._device.write(data)
            except OSError:
                self._has_failed = True
            return not self._has_failed

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        self._hang_up()

    def _serve(self) -> None:
        while device := self._device:
            with suppress(OSError):
                while not self._has_failed:
                    if self._closing.is_set():
                        return
                    if data := device.read():
                        self._on_bytes(data)
            self._on_change(False)
            self._hang_up()
            problem = f"The port {self._name} is gone."
            self._faults.warn(problem, "It will be reopened when it returns.", time.monotonic())
            self._reopen()

    def _reopen(self) -> None:
        while not self._closing.wait(REOPEN_S):
            with suppress(OSError, LullwatchError):
                self._device = self._connect()
            if self._device:
                self._on_change(True)
                return

    def _hang_up(self) -> None:
        with self._writing, suppress(OSError):
            device, self._device, self._has_failed = self._device, None, False
            if device:
                device.close()
