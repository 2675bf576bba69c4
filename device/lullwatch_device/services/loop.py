"""The one thread that serves every serial line, socket and timer. Nothing that runs in it may wait.

Times are those of `time.monotonic`.
Its methods are named as asyncio's are. That loop rounds a timer up to the next millisecond, which
is a fifth of a line of advice, and takes megabytes to import.
"""

import heapq
import logging
import select
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from itertools import count
from typing import TypeAlias, TypeVar

from lullwatch_device.services.waiting import Waiter
from lullwatch_device.system.fault_log import FaultLog

log = logging.getLogger(__name__)

CLOSE_S = 1.0
_GONE = select.EPOLLHUP | select.EPOLLERR

Callback: TypeAlias = Callable[[], object]
Returned = TypeVar("Returned")


class Timer:
    def __init__(self, callback: Callback | None) -> None:
        self.callback = callback

    def cancel(self) -> None:
        self.callback = None


class IoLoop:
    """Other threads may use `call_soon`, `run`, the timers and `close`."""

    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._readers: dict[int, Callback] = {}
        self._writers: dict[int, Callback] = {}
        self._masks: dict[int, int] = {}
        self._ready: deque[Callback] = deque()
        self._timers: list[tuple[float, int, Timer]] = []
        self._turns = count()
        self._faults = FaultLog(log)
        self._is_closed = False
        self.waiter = Waiter(self._epoll.fileno(), self._ready, self._timers)
        self._thread = threading.Thread(target=self._serve, name="io", daemon=True)
        self._thread.start()

    def call_soon(self, callback: Callback) -> None:
        self._ready.append(callback)
        self.waiter.wake()

    def call_at(self, when_s: float, callback: Callback) -> Timer:
        timer = Timer(callback)
        heapq.heappush(self._timers, (when_s, next(self._turns), timer))
        if threading.get_ident() != self._thread.ident:
            self.waiter.wake()
        return timer

    def call_later(self, delay_s: float, callback: Callback) -> Timer:
        return self.call_at(time.monotonic() + delay_s, callback)

    def every(self, period_s: float, callback: Callback) -> Timer:
        timer = Timer(callback)

        def repeat() -> None:
            if timer.callback:
                self.call_later(period_s, repeat)
                callback()

        self.call_later(period_s, repeat)
        return timer

    def run(self, job: Callable[[], Returned]) -> Returned:
        """Runs `job` in the loop, waits for it, and gives what it returns or raises."""
        if threading.get_ident() == self._thread.ident:
            return job()
        outcome: Future[Returned] = Future()
        self.call_soon(partial(_settle, outcome, job))
        return outcome.result()

    def aside(
        self, job: Callable[[], Returned], then: Callable[[Future[Returned]], object] | None = None
    ) -> Future[Returned]:
        """For the rare call that may hang, such as a look-up. `then` runs in the loop after it."""
        outcome: Future[Returned] = Future()
        if then:
            outcome.add_done_callback(lambda _: self.call_soon(partial(then, outcome)))
        threading.Thread(target=_settle, args=(outcome, job), daemon=True).start()
        return outcome

    def add_reader(self, fd: int, callback: Callback, on_edges: bool = False) -> None:
        """It is called for a hang-up too. With `on_edges`, only when something has changed."""
        self._readers[fd] = callback
        self._watch(fd, select.EPOLLIN | (select.EPOLLET if on_edges else 0), 0)

    def remove_reader(self, fd: int) -> None:
        if self._readers.pop(fd, None):
            self._watch(fd, 0, select.EPOLLIN | select.EPOLLET)

    def add_writer(self, fd: int, callback: Callback) -> None:
        self._writers[fd] = callback
        self._watch(fd, select.EPOLLOUT, 0)

    def remove_writer(self, fd: int) -> None:
        if self._writers.pop(fd, None):
            self._watch(fd, 0, select.EPOLLOUT)

    def close(self) -> None:
        """Close what it serves first."""
        self.call_soon(self._stop)
        self._thread.join(CLOSE_S)

    def _watch(self, fd: int, added: int, removed: int) -> None:
        before = self._masks.pop(fd, 0)
        if mask := (before | added) & ~removed:
            (self._epoll.modify if before else self._epoll.register)(fd, mask)
            self._masks[fd] = mask
        else:
            self._epoll.unregister(fd)

    def _stop(self) -> None:
        self._is_closed = True

    def _serve(self) -> None:
        with self._epoll:
            while not self._is_closed:
                try:
                    self._turn()
                except Exception as error:  # One service's fault must not stop the others.
                    problem = f"A service failed: {error!r}."
                    if self._faults.warn(problem, "Report it.", time.monotonic()):
                        log.warning("It failed here:", exc_info=True)
        self.waiter.close()

    def _turn(self) -> None:
        timers, ready = self._timers, self._ready
        if self.waiter.wait():
            for fd, events in self._epoll.poll(0):
                if events & ~select.EPOLLOUT and (read := self._readers.get(fd)):
                    read()
                if events & (select.EPOLLOUT | _GONE) and (write := self._writers.get(fd)):
                    write()
        for _ in range(len(ready)):
            ready.popleft()()
        now_s = time.monotonic()
        while timers and timers[0][0] <= now_s:
            if callback := heapq.heappop(timers)[2].callback:
                callback()


def _settle(outcome: Future[Returned], job: Callable[[], Returned]) -> None:
    try:
        outcome.set_result(job())
    except BaseException as error:
        outcome.set_exception(error)
