"""Does slow jobs in a thread of its own, so that a card or a reader that stalls holds nobody up."""

import logging
import threading
from collections import deque
from collections.abc import Callable

log = logging.getLogger(__name__)


class Worker:
    """Runs jobs in order. When more than `capacity` wait, the oldest is dropped.

    Unlike an executor's, its thread doesn't keep a process from ending when a job is stuck.
    """

    def __init__(self, capacity: int | None = None) -> None:
        self.dropped = 0
        self._waiting: deque[Callable[[], object]] = deque(maxlen=capacity)
        self._changed = threading.Condition()
        self._is_working = False
        self._thread: threading.Thread | None = None

    def submit(self, job: Callable[[], object]) -> None:
        with self._changed:
            self.dropped += len(self._waiting) == self._waiting.maxlen
            self._waiting.append(job)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()
            self._changed.notify_all()

    def finish(self, patience_s: float | None) -> None:
        """Waits for the jobs so far, unless one of them takes longer than `patience_s`."""
        with self._changed:
            while (self._waiting or self._is_working) and self._changed.wait(patience_s):
                pass

    def _run(self) -> None:
        while True:
            with self._changed:
                self._is_working = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting)
                job, self._is_working = self._waiting.popleft(), True
            try:
                job()
            except Exception:  # A mast is a long way to go to restart a thread.
                log.exception("A job in the background failed.")
