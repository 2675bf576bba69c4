"""Keeps one port served from two threads, so that a slow or absent peer never holds up sensing."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from lullwatch_device.advice import Report
from lullwatch_device.link.advice_lines import AdviceLines, wire_s
from lullwatch_device.link.device import WRITE_TIMEOUT_S, Device
from lullwatch_models.errors import LullwatchError

log = logging.getLogger(__name__)

QUEUE_LINES = 64
REOPEN_S = 1.0
LOG_EVERY_S = 60.0


class Port:
    """An `Output`. Timed reports go out at the pace of the wire, or are dropped when late.

    A replay has no deadline, so there `send` waits for a peer that is reading.
    """

    def __init__(
        self,
        name: str,
        connect: Callable[[], Device],
        lines: AdviceLines,
        on_bytes: Callable[[bytes], None],
    ) -> None:
        self._name = name
        self._connect = connect
        self._lines = lines
        self._on_bytes = on_bytes
        self._device: Device | None = connect()
        self._reports: deque[Report] = deque(maxlen=QUEUE_LINES)
        self._changed = threading.Condition()
        self._device_in_use = threading.Lock()
        self._closing = threading.Event()
        self._stalled = False
        self._wire_free_s = 0.0
        self._quiet_until_s = 0.0
        self._threads = [
            threading.Thread(target=job, daemon=True) for job in (self._write, self._read)
        ]
        for thread in self._threads:
            thread.start()

    def send(self, reports: Sequence[Report]) -> None:
        with self._changed:
            for report in reports:
                if report.start_s is None:
                    self._changed.wait_for(
                        lambda: len(self._reports) < QUEUE_LINES or self._stalled
                    )
                self._reports.append(report)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._reports or self._stalled, 2 * WRITE_TIMEOUT_S)
            self._closing.set()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(2 * WRITE_TIMEOUT_S)
        self._hang_up()

    def _write(self) -> None:
        while True:
            # Bytes that wait in the kernel grow stale out of reach, so keep its queue empty.
            if (wait_s := self._wire_free_s - time.monotonic()) > 0:
                time.sleep(wait_s)
            with self._changed:
                self._changed.wait_for(lambda: self._reports or self._closing.is_set())
                if self._closing.is_set():
                    return
                report = self._reports.popleft()
                self._changed.notify_all()
            now_s = time.monotonic()
            if line := self._lines.line(report, now_s):
                self._put(line)
                if report.start_s is not None:
                    self._wire_free_s = now_s + wire_s(len(line), self._lines.baud)

    def _put(self, line: bytes) -> None:
        stalled = False
        with self._device_in_use:
            try:
                if self._device:
                    self._device.write(line)
            except TimeoutError:
                stalled = True
                self._warn("Nothing is reading %s, so its advice is being dropped.")
            except OSError:
                pass  # The reading thread sees the same failure, and reopens the port.
        if stalled != self._stalled:
            with self._changed:
                self._stalled = stalled
                self._changed.notify_all()

    def _read(self) -> None:
        while self._device or not self._closing.wait(REOPEN_S):
            try:
                self._device = self._device or self._connect()
                data = self._device.read()
            except (OSError, LullwatchError):
                self._warn("The port %s is gone. It will be reopened when it returns.")
                self._hang_up()
                continue
            if data:
                self._on_bytes(data)
            if self._closing.is_set() and not self._threads[0].is_alive():
                return

    def _hang_up(self) -> None:
        with self._device_in_use, suppress(OSError):
            device, self._device = self._device, None
            if device:
                device.close()

    def _warn(self, message: str) -> None:
        if time.monotonic() >= self._quiet_until_s:
            self._quiet_until_s = time.monotonic() + LOG_EVERY_S
            log.warning(message, self._name)
