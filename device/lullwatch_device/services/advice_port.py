"""Serves advice on one port, so that a slow or absent peer never holds up sensing."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from lullwatch_device.services.loop import IoLoop, Timer
from lullwatch_device.services.serial_line import SerialLine
from lullwatch_device.services.stream import Stream
from lullwatch_device.services.waiting import Timetable
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.advice import Order, Outgoing
from lullwatch_device.values.booking import BookingAnswer, BookingRequest, Cancellation
from lullwatch_device.wire.advice_lines import TYPICAL_LINE_BYTES, AdviceLines, wire_s
from lullwatch_device.wire.sentences import SentenceReader, encode
from lullwatch_device.wire.smp_packets import PacketReader

log = logging.getLogger(__name__)

QUEUE_LINES = 64
STALL_S = 1.0
"""A peer that takes no byte for this long isn't reading."""
REPLAY_WRITE_S = STALL_S / 4
"""A replay's lines have no deadline, so one write carries as many as can leave in this time."""
AHEAD_S = 0.001
"""A line is written this long before the wire is free, which then never stands idle."""
SLIP_S = 0.0005
"""A line that starts later than planned by more than this is made again, with the true time."""
MOST_QUEUED_BYTES = 160
"""Lines leave at the pace of the wire, so more than two or three waiting are a backlog."""
WARY_S = 60.0
"""For this long after a peer stopped reading, each line clears away any before it."""


class AdvicePort:
    """An `Output`. Timed advice goes out at the pace of the wire, or is dropped when late.

    Bytes that wait in the kernel grow stale out of reach, so its queue is kept empty. A replay has
    no deadline, so there `send` waits for a peer that is reading.
    """

    def __init__(
        self,
        loop: IoLoop,
        name: str,
        lines: AdviceLines,
        on_bytes: Callable[["AdvicePort", bytes], None],
        on_sent: Callable[[Outgoing, float | None], None] = lambda outgoing, end_s: None,
    ) -> None:
        """`on_sent` gets the time at which each line will end, or None if it was too late."""
        self._loop, self._name, self._lines = loop, name, lines
        self._on_bytes, self._on_sent = on_bytes, on_sent
        self._byte_s = wire_s(1, lines.baud)
        self._per_write = max(int(REPLAY_WRITE_S / wire_s(TYPICAL_LINE_BYTES, lines.baud)), 1)
        self._serial: SerialLine | None = None
        self._stream: Stream | None = None
        self._timetable = Timetable(-1, 0, self._replan)
        self._advice: deque[Outgoing] = deque(maxlen=QUEUE_LINES)
        self._answers: deque[bytes] = deque(maxlen=QUEUE_LINES)
        self._replayed: deque[bytes] = deque()
        self._lock = threading.RLock()  # Over the queues and the wire's time.
        self._progress = threading.Condition(self._lock)
        self._is_stalled = False
        self._wake = Timer(None)
        self._wire_free_s = self._wary_until_s = 0.0
        self._faults = FaultLog(log)

    def open_serial(self) -> Self:
        """Opens the device or URL that is its name."""
        self._serial = serial = SerialLine(
            self._loop,
            self._name,
            self._lines.baud,
            lambda data: None,
            lambda _: self.attach(serial.stream),
        )
        serial.start()
        return self

    def attach(self, stream: Stream | None) -> None:
        """In the loop: from now on it serves this, or nobody."""
        with self._lock:
            self._timetable.take()
            self._stream, self._is_stalled = stream, False
            if stream:
                stream.on_bytes = lambda data: self._on_bytes(self, data)
                stream.on_drained = self._pump
                self._timetable = stream.timetable(MOST_QUEUED_BYTES, self._replan)
            self._pump()

    def send(self, batch: Sequence[Outgoing]) -> None:
        if not self._stream:
            return
        if batch[0].start_s is not None:
            self._send_timed(batch)
            return
        for first in range(0, len(batch), self._per_write):
            some = batch[first : first + self._per_write]
            data = b"".join([self._lines.line(one, 0) or b"" for one in some])
            self._await(lambda: len(self._replayed) < 2)
            if not self._is_stalled:
                self._replayed.append(data)
                self._loop.call_soon(self._pump)

    def answer(self, lines: Sequence[bytes]) -> None:
        """From any thread: sends these lines in the gaps that advice leaves."""
        self._answers += lines
        self._loop.call_soon(self._pump)

    def flush(self) -> None:
        """From outside the loop: waits until its advice has left, unless nobody is reading."""

        def has_left() -> bool:
            stream = self._stream
            return not (self._advice or self._replayed or (stream and stream.unwritten))

        while self._timetable:
            time.sleep(AHEAD_S)
        self._await(has_left)

    def close(self) -> None:
        self.flush()
        if self._serial:
            self._serial.close()

    def _send_timed(self, batch: Sequence[Outgoing]) -> None:
        """Usually nothing is in the way. The lines are then made here, each for its turn."""
        with self._lock:
            stream, now_s = self._stream, time.monotonic()
            if not stream:
                return
            if self._advice or stream.unwritten or now_s < self._wary_until_s:
                self._advice.extend(batch)
                self._loop.call_soon(self._pump)
                return
            self._plan(batch, now_s)
            stream.moved_s = now_s
        self._loop.waiter.keep_timetables()

    def _plan(self, batch: Iterable[Outgoing], now_s: float) -> None:
        for outgoing in batch:
            start_s = max(now_s, self._wire_free_s)
            if line := self._line(outgoing, start_s):
                self._timetable.add(start_s - AHEAD_S, start_s + SLIP_S, line, outgoing)

    def _replan(self) -> None:
        with self._lock:
            rest, missed = self._timetable.take()
            self._advice.extendleft(reversed(missed))
            self._wire_free_s = time.monotonic() + len(rest) * self._byte_s
            if rest and self._stream:
                self._stream.write(rest)
            self._pump()

    def _await(self, is_done: Callable[[], bool]) -> None:
        with self._lock:
            self._progress.wait_for(lambda: is_done() or self._is_stalled or not self._stream)

    def _pump(self) -> None:
        """Writes what may go now, and sets the time to look again."""
        with self._lock:
            self._wake.cancel()
            if not (stream := self._stream):
                self._drop_all()
            elif (due_s := self._write_what_is_due(stream)) is not None:
                self._wake = self._loop.call_at(due_s, self._pump)
            self._progress.notify_all()

    def _write_what_is_due(self, stream: Stream) -> float | None:
        now_s, has_cleared = time.monotonic(), False
        while stream.is_open:
            if stream.unwritten and not self._clear_stall(stream, now_s):
                return None if self._is_stalled else stream.written_s + STALL_S
            self._is_stalled = False
            if not (self._advice or self._answers or self._replayed):
                break
            now_s = time.monotonic()
            if now_s < self._wire_free_s - AHEAD_S:
                return self._wire_free_s - AHEAD_S
            if self._timetable:  # Its last line is due, or has just been missed.
                return now_s
            if self._advice:
                if stream.is_terminal and not has_cleared:
                    has_cleared = True
                    # A USB port shows its queue, and a pty doesn't.
                    if now_s < self._wary_until_s or stream.backlog > MOST_QUEUED_BYTES:
                        stream.discard_backlog()
                if advised := self._line(self._advice.popleft(), max(now_s, self._wire_free_s)):
                    stream.write(advised)
                if not stream.unwritten and now_s >= self._wary_until_s:
                    self._plan(self._advice, now_s)
                    self._advice.clear()
            elif self._answers:
                line = self._answers.popleft()
                self._wire_free_s = max(now_s, self._wire_free_s) + len(line) * self._byte_s
                stream.write(line)
            else:
                stream.write(self._replayed.popleft())
        return None

    def _line(self, outgoing: Outgoing, start_s: float) -> bytes | None:
        """Takes the wire for it, unless it is too late."""
        end_s = None
        if line := self._lines.line(outgoing, start_s):
            self._wire_free_s = end_s = start_s + len(line) * self._byte_s
        self._on_sent(outgoing, end_s)
        return line

    def _clear_stall(self, stream: Stream, now_s: float) -> bool:
        """For a stream that is full. Returns whether room was made for timed advice."""
        if now_s < stream.written_s + STALL_S:
            self._is_stalled = False
            return False
        problem = f"Nothing is reading {self._name}."
        self._faults.warn(problem, "Its advice is being dropped.", now_s)
        self._wary_until_s = now_s + WARY_S
        if self._advice and stream.is_terminal:
            stream.discard_backlog()
            return True
        self._is_stalled = True
        self._drop_all()
        return False

    def _drop_all(self) -> None:
        for waiting in (self._advice, self._answers, self._replayed):
            waiting.clear()


class Inbox:
    """Sorts what arrives on a port: orders, bookings, and on a management port, SMP requests."""

    def __init__(
        self,
        obey: Callable[[Order], None],
        manage: Callable[[AdvicePort, bytes], None] | None,
        book: Callable[[BookingRequest | Cancellation], BookingAnswer] | None = None,
    ) -> None:
        self._obey = obey
        self._book = book
        self._manage = manage
        self._sentences = SentenceReader()
        self._packets = PacketReader()

    def __call__(self, port: AdvicePort, data: bytes) -> None:
        for sentence in self._sentences.feed(data):
            if isinstance(sentence, BookingRequest | Cancellation):
                if self._book:
                    port.answer([encode(self._book(sentence))])
            elif isinstance(sentence, Order):  # A line that echoes also returns our own.
                self._obey(sentence)
        if self._manage:
            for message in self._packets.feed(data):
                self._manage(port, message)
