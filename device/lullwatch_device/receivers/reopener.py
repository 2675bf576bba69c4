"""Keeps a receiver open: after a failure, a thread opens it again until that succeeds."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Event

from lullwatch_device.receivers.receiver import Receiver
from lullwatch_models.errors import LullwatchError

FIRST_RETRY_S = 0.1  # Most faults are gone at once.
MAX_RETRY_S = 1.5  # Leaves time to be back within 5 s of the receiver's return.
CLOSE_S = 2.0  # Only a name lookup or a connection attempt takes longer to give up.


class Reopener:
    """Closing and opening may hang, so the consumer's thread does neither after the start."""

    def __init__(self, receiver: Receiver, report: Callable[[LullwatchError], None]) -> None:
        """`report` hears why each try failed, in the other thread."""
        self.is_closed = False
        self.reopening: Future[None] | None = None
        self._receiver = receiver
        self._report = report
        self._stop = Event()
        self._thread = ThreadPoolExecutor(1, "reopener")
        self._retry_s = FIRST_RETRY_S
        self._opened_at_s = time.monotonic()

    def open(self) -> None:
        self._receiver.open(self._stop)
        self._opened_at_s = time.monotonic()

    def reopen(self) -> None:
        if time.monotonic() - self._opened_at_s > MAX_RETRY_S:
            self._retry_s = FIRST_RETRY_S  # Backing off could make openings no rarer.
        self.reopening = self._thread.submit(self._keep_trying)

    def is_back(self, within_s: float) -> bool:
        if self.reopening and wait([self.reopening], within_s).done:
            self.reopening.result()  # A bug must stop the consumer, not starve it.
            self.reopening = None
        return not self.reopening

    def close(self) -> None:
        self.is_closed = True
        self._stop.set()
        has_ended = True
        if reopening := self.reopening:
            reopening.add_done_callback(lambda _: self._receiver.close())
            has_ended = bool(wait([reopening], CLOSE_S).done)
        else:
            self._receiver.close()
        self._thread.shutdown(wait=has_ended)

    def _keep_trying(self) -> None:
        self._receiver.close()
        while not self._stop.wait(self._retry_s):
            self._retry_s = min(2 * self._retry_s, MAX_RETRY_S)
            try:
                self.open()
            except LullwatchError as error:
                if not self.is_closed:
                    self._report(error)
            else:
                return
