# mypy: disable-error-code="valid-type, attr-defined, index, no-any-return, type-arg"
"""Where the I/O loop sleeps. Lines that only wait for their time are written from here.

A line leaves for every frame, and waking the interpreter for each cost a fifth of a live agent's
CPU. So this is compiled, and returns only when there is something for Python to do.
"""

import os
from collections import deque
from collections.abc import Callable

import cython
from cython.cimports.lullwatch_device.services.c_waiting import (
    POLLIN,
    TFD_CLOEXEC,
    TFD_NONBLOCK,
    TIOCOUTQ,
    eventfd_read,
    eventfd_t,
    eventfd_write,
    ioctl,
    pollfd,
    ppoll,
    timerfd_create,
    timerfd_settime,
)
from cython.cimports.posix.time import CLOCK_MONOTONIC, clock_gettime, itimerspec, timespec
from cython.cimports.posix.unistd import write

_NEVER_S = cython.declare(cython.double, 1e18)
_LONGEST_SLEEP_S = cython.declare(cython.double, 3600)


@cython.final
@cython.cclass
class Timetable:
    """Lines for one descriptor, each good only within a window of time. Any thread may add one.

    When one can't be written whole and in time, `on_missed` runs in the loop, and must `take` all.
    """

    _fd: cython.int
    _most_queued: cython.int
    _on_missed: object
    _lines: list
    _has_missed: cython.bint
    _sent_bytes: cython.Py_ssize_t

    def __init__(self, fd: int, most_queued: int, on_missed: Callable[[], object]) -> None:
        """A line also misses its time if over `most_queued` bytes wait in the kernel, unless 0."""
        self._fd, self._most_queued, self._on_missed = fd, most_queued, on_missed
        self._lines = []

    def add(self, from_s: float, until_s: float, line: bytes, tag: object) -> None:
        self._lines.append((from_s, until_s, line, tag))

    def take(self) -> tuple[bytes, list]:
        """Empties it. Gives the rest of a line that was begun, and the tags of those after it."""
        lines, sent_bytes = self._lines, self._sent_bytes
        self._lines, self._has_missed, self._sent_bytes = [], False, 0
        rest = lines.pop(0)[2][sent_bytes:] if sent_bytes else b""
        return rest, [line[3] for line in lines]

    def __len__(self) -> int:
        return len(self._lines)

    @cython.cfunc
    def _write_due(self, now_s: cython.double, ready: deque) -> cython.double:
        """Gives the time of the next line."""
        while self._lines and not self._has_missed:
            entry: tuple = self._lines[0]
            from_s: cython.double = entry[0]
            if now_s < from_s:
                return from_s
            until_s: cython.double = entry[1]
            line: bytes = entry[2]
            queued: cython.int = 0
            if self._most_queued:
                ioctl(self._fd, TIOCOUTQ, cython.address(queued))
            sent: cython.Py_ssize_t = 0
            if now_s <= until_s and queued <= self._most_queued:
                sent = max(write(self._fd, cython.cast(cython.p_char, line), len(line)), 0)
            if sent == len(line):
                del self._lines[0]
            else:
                self._has_missed, self._sent_bytes = True, sent
                ready.append(self._on_missed)
        return _NEVER_S


@cython.final
@cython.cclass
class Waiter:
    """It reads the loop's own queue of callbacks, and its heap of `(time, ...)`."""

    timetables = cython.declare(list, visibility="readonly")
    _polled: pollfd[3]  # The loop's descriptors, a bell, and an alarm clock.
    _ready: deque
    _timers: list

    def __init__(self, epoll_fd: int, ready: deque, timers: list) -> None:
        self.timetables, self._ready, self._timers = [], ready, timers
        self._polled[0] = pollfd(epoll_fd, POLLIN, 0)
        self._polled[1] = pollfd(os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC), POLLIN, 0)
        alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)
        if alarm_fd < 0:
            raise OSError("no timer can be made")
        self._polled[2] = pollfd(alarm_fd, POLLIN, 0)

    def wake(self) -> None:
        """From any thread, after it has added a callback or a timer."""
        eventfd_write(self._polled[1].fd, 1)

    def keep_timetables(self) -> None:
        """From any thread, after it has added lines. The loop sleeps on until the next is due."""
        now_s: cython.double = _now_s()
        due_s: cython.double = self._write_due(now_s)
        if self._ready:
            self.wake()
        elif due_s < _NEVER_S:
            alarm = cython.declare(itimerspec)
            _set(cython.address(alarm.it_interval), 0)
            _set(cython.address(alarm.it_value), due_s - now_s + 1e-6)  # 0 would mean never.
            timerfd_settime(self._polled[2].fd, 0, cython.address(alarm), cython.NULL)

    def close(self) -> None:
        for place in range(1, 3):
            fd, self._polled[place].fd = self._polled[place].fd, -1
            os.close(fd)

    def wait(self) -> bool:
        """Until a callback is due or a descriptor is ready. Returns whether one is ready."""
        count = cython.declare(eventfd_t)
        timeout = cython.declare(timespec)
        has_polled: cython.bint = False
        place: cython.int
        while True:
            now_s: cython.double = _now_s()
            due_s: cython.double = self._write_due(now_s)
            timer_s: cython.double = self._timers[0][0] if self._timers else _NEVER_S
            has_work: cython.bint = timer_s <= now_s or len(self._ready) > 0
            if has_polled and (has_work or self._polled[0].revents):
                return self._polled[0].revents != 0
            _set(cython.address(timeout), 0 if has_work else min(due_s, timer_s) - now_s)
            with cython.nogil:
                ppoll(self._polled, 3, cython.address(timeout), cython.NULL)
                for place in range(1, 3):
                    if self._polled[place].revents:
                        eventfd_read(self._polled[place].fd, cython.address(count))
            has_polled = True

    @cython.cfunc
    def _write_due(self, now_s: cython.double) -> cython.double:
        timetable: Timetable
        due_s: cython.double = _NEVER_S
        for timetable in self.timetables:
            due_s = min(due_s, timetable._write_due(now_s, self._ready))
        return due_s


@cython.cfunc
def _now_s() -> cython.double:
    """As `time.monotonic`."""
    now = cython.declare(timespec)
    clock_gettime(CLOCK_MONOTONIC, cython.address(now))
    return now.tv_sec + 1e-9 * now.tv_nsec


@cython.cfunc
def _set(span: cython.pointer[timespec], span_s: cython.double) -> cython.void:
    span_s = min(span_s, _LONGEST_SLEEP_S)
    span.tv_sec = cython.cast(cython.long, span_s)
    span.tv_nsec = cython.cast(cython.long, 1e9 * (span_s - span.tv_sec))
