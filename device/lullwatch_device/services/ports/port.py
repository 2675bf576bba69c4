"""Keeps one port served from two threads, so that a slow or absent peer never holds up sensing."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from lullwatch_device.system.device import WRITE_TIMEOUT_S, Device, SerialDevice
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.advice import Outgoing
from lullwatch_device.wire.advice_lines import TYPICAL_LINE_BYTES, AdviceLines, wire_s
from lullwatch_models.errors import LullwatchError

log = logging.getLogger(__name__)

QUEUE_LINES = 64
WRITE_S = WRITE_TIMEOUT_S / 4
"""A replay's lines have no deadline, so one write carries as many as can leave in this time."""
WAKE_S = 0.001
"""A sleep overruns by up to this, and the wire should not stand idle for it."""
REOPEN_S = 1.0
WARY_S = 60.0
"""For this long after a peer stopped reading, each line clears away any before it."""


class Port:
    """An `Output`. Timed advice goes out at the pace of the wire, or is dropped when late.

    A replay has no deadline, so there `send` waits for a peer that is reading.
    """

    def __init__(
        self,
        name: str,
        connect: Callable[[], Device],
        lines: AdviceLines,
        on_bytes: Callable[["Port", bytes], None],
        on_sent: Callable[[Outgoing, float | None], None] = lambda outgoing, end_s: None,
    ) -> None:
        """`on_sent` gets the time at which each line will end, or None if it was too late."""
        self._name = name
        self._connect = connect
        self._lines = lines
        self._byte_s = wire_s(1, lines.baud)
        self._per_write = max(int(WRITE_S / wire_s(TYPICAL_LINE_BYTES, lines.baud)), 1)
        self._on_bytes = on_bytes
        self._on_sent = on_sent
        self._device: Device | None = connect()
        self._answer_lines: deque[bytes] = deque(maxlen=QUEUE_LINES)
        self._advice: deque[Outgoing] = deque(maxlen=QUEUE_LINES)
        self._queues_in_use = threading.RLock()  # Quicker to take by itself than as `_changed`.
        self._changed = threading.Condition(self._queues_in_use)
        # Re-entrant, because a signal can unwind the agent's thread just as it has taken this.
        self._device_in_use = threading.RLock()
        self._closing = threading.Event()
        self._stalled = False
        self._writer_is_idle = False
        self._wire_free_s = 0.0
        self._wary_until_s = 0.0
        self._faults = FaultLog(log)
        self._threads = [
            threading.Thread(target=job, daemon=True) for job in (self._write, self._read)
        ]
        for thread in self._threads:
            thread.start()

    def answer(self, lines: Sequence[bytes]) -> None:
        """Sends management lines in the gaps that advice leaves."""
        with self._changed:
            self._answer_lines += lines
            self._changed.notify_all()

    def send(self, batch: Sequence[Outgoing]) -> None:
        device = self._device
        if not (device and device.has_peer):
            return
        with self._queues_in_use:
            for outgoing in batch:
                if outgoing.start_s and self._put_at_once(outgoing):
                    continue
                while outgoing.start_s is None and self._must_wait():
                    self._changed.notify_all()
                    self._changed.wait()
                self._advice.append(outgoing)
            if self._advice:
                self._changed.notify_all()

    def _put_at_once(self, outgoing: Outgoing) -> bool:
        """The usual case, a timed line for a free wire, is not worth waking the writer for."""
        now_s = time.monotonic()
        is_free = self._writer_is_idle and not self._advice and now_s >= self._wire_free_s
        if not (is_free and now_s >= self._wary_until_s):
            return False
        line = self._lines.line(outgoing, now_s)
        if not (line and self._device_in_use.acquire(blocking=False)):
            return False
        try:
            if not (isinstance(self._device, SerialDevice) and self._device.write_at_once(line)):
                return False
        finally:
            self._device_in_use.release()
        self._wire_free_s = now_s + len(line) * self._byte_s
        self._on_sent(outgoing, self._wire_free_s)
        return True

    def _must_wait(self) -> bool:
        return len(self._advice) == QUEUE_LINES and not self._stalled

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._advice or self._stalled, 2 * WRITE_TIMEOUT_S)
            self._closing.set()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(2 * WRITE_TIMEOUT_S)
        self._hang_up()

    def _write(self) -> None:
        while True:
            # Bytes that wait in the kernel grow stale out of reach, so keep its queue empty.
            if (wait_s := self._wire_free_s - WAKE_S - time.monotonic()) > 0:
                time.sleep(wait_s)
            match self._next():
                case bytes(line):
                    self._wire_free_s = self._next_byte_s() + len(line) * self._byte_s
                    self._put(line)
                case [Outgoing(start_s=float()) as outgoing]:
                    self._put_in_time(outgoing)
                case list(batch):
                    self._put(b"".join(self._lines.line(one, 0) or b"" for one in batch))
                case None:
                    return

    def _next(self) -> list[Outgoing] | bytes | None:
        with self._changed:
            self._writer_is_idle = True
            self._changed.wait_for(
                lambda: self._advice or self._answer_lines or self._closing.is_set()
            )
            self._writer_is_idle = False
            if self._closing.is_set():
                return None
            # A replay's advice never lets up, but it can also wait.
            if self._answer_lines and not (self._advice and self._advice[0].start_s):
                return self._answer_lines.popleft()
            self._changed.notify_all()
            count = 1 if self._advice[0].start_s else min(len(self._advice), self._per_write)
            return [self._advice.popleft() for _ in range(count)]

    def _next_byte_s(self) -> float:
        return max(time.monotonic(), self._wire_free_s)

    def _put_in_time(self, outgoing: Outgoing) -> None:
        now_s, end_s = self._next_byte_s(), None
        if line := self._lines.line(outgoing, now_s):
            self._wire_free_s = end_s = now_s + len(line) * self._byte_s
            self._put(line, perishable=True)
        self._on_sent(outgoing, end_s)

    def _put(self, line: bytes, perishable: bool = False) -> None:
        stalled = False
        with self._device_in_use:
            try:
                if self._device and perishable:
                    self._device.discard_backlog(time.monotonic() < self._wary_until_s)
                if self._device:
                    self._device.write(line)
            except TimeoutError:
                stalled, self._wary_until_s = True, time.monotonic() + WARY_S
                self._warn("Nothing is reading %s.", "Its advice is being dropped.")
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
                self._warn("The port %s is gone.", "It will be reopened when it returns.")
                self._hang_up()
                continue
            if data:
                self._on_bytes(self, data)
            if self._closing.is_set() and not self._threads[0].is_alive():
                return

    def _hang_up(self) -> None:
        with self._device_in_use, suppress(OSError):
            device, self._device = self._device, None
            if device:
                device.close()

    def _warn(self, problem: str, fix: str) -> None:
        self._faults.warn(problem % self._name, fix, time.monotonic())
