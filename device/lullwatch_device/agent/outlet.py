"""Writes from a thread of its own, so that a reader who has stopped reading holds nobody up."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")

CLOSE_S = 1.0
"""A reader who takes nothing for this long is not waited for."""


class Outlet(Generic[Item]):
    """When more than `capacity` items wait, the oldest is dropped."""

    def __init__(self, write: Callable[[Item], None], capacity: int) -> None:
        self.error: OSError | None = None
        """From the latest write."""
        self.dropped = 0
        self._write = write
        self._waiting: deque[Item] = deque(maxlen=capacity)
        self._changed = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def put(self, item: Item) -> None:
        with self._changed:
            self.dropped += len(self._waiting) == self._waiting.maxlen
            self._waiting.append(item)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        left = None
        while self._thread.is_alive() and left != (left := len(self._waiting)):
            self._thread.join(CLOSE_S)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                if not self._waiting:
                    return
                item = self._waiting.popleft()
            try:
                self._write(item)
                self.error = None
            except OSError as error:
                self.error = error
