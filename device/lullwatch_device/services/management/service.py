"""Answers management requests in a worker, where a slow one can't delay advice or orders."""

import threading
from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

from lullwatch_device.services.advice_port import AdvicePort
from lullwatch_device.services.loop import IoLoop, Timer
from lullwatch_device.services.management.bundles import Bundles
from lullwatch_device.services.management.responder import Responder
from lullwatch_device.system.worker import Worker
from lullwatch_device.wire.smp_packets import packet_lines

WAITING_REQUESTS = 4
"""On one port. A client waits for each answer, so more than this are its repeats, or noise."""
CLOSE_S = 1.0


class _Session:
    """Each port has its own upload, pull and places in the queue, so that none spoils another's."""

    def __init__(self, responder: Responder) -> None:
        self.responder = responder
        self.places = threading.Semaphore(WAITING_REQUESTS)


class Management:
    def __init__(
        self, loop: IoLoop, bundles: Bundles, make_responder: Callable[[], Responder]
    ) -> None:
        self.worker = Worker()
        """Whatever changes the running forecaster does so here, one change at a time."""
        self._loop, self._bundles, self._make_responder = loop, bundles, make_responder
        self._sessions: WeakKeyDictionary[AdvicePort, _Session] = WeakKeyDictionary()
        self._trial_end = Timer(None)

    def request(self, port: AdvicePort, message: bytes) -> None:
        if port not in self._sessions:
            self._sessions[port] = _Session(self._make_responder())
        if self._sessions[port].places.acquire(blocking=False):
            self.worker.submit(partial(self._answer, port, message))

    def close(self) -> None:
        self.worker.finish(CLOSE_S)

    def _answer(self, port: AdvicePort, message: bytes) -> None:
        session = self._sessions[port]
        session.places.release()
        if answer := session.responder.answer(message):
            port.answer(packet_lines(answer))
        self._watch_trial()

    def _watch_trial(self) -> None:
        self._trial_end.cancel()
        if (left_s := self._bundles.trial_left_s) is not None:
            # It is looked at again before the reverting, which may fail.
            review = partial(self.worker.submit, self._review_trial)
            self._trial_end = self._loop.call_later(left_s or CLOSE_S, review)

    def _review_trial(self) -> None:
        try:
            self._bundles.revert_if_due()
        finally:
            self._watch_trial()
