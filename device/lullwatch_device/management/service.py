"""Runs management in a thread of its own, where a slow request can't delay advice or orders."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from lullwatch_device.agent import Agent
from lullwatch_device.link.port import Port
from lullwatch_device.link.smp_frames import frame_lines
from lullwatch_device.management.bundles import Bundles, Hooks
from lullwatch_device.management.health import AgentStatus, Health
from lullwatch_device.management.history import History
from lullwatch_device.management.responder import Responder
from lullwatch_device.management.store import Store, Stored
from lullwatch_device.management.swap import Swapper
from lullwatch_device.management.vetting import vet
from lullwatch_models.bundle import Bundle
from lullwatch_models.model import Model

log = logging.getLogger(__name__)

WAITING_REQUESTS = 4
"""A client waits for each answer, so more than this are its repeats, or noise."""
CHORE_S = 0.5
CLOSE_S = 1.0


class Management:
    """Without a `store`, a flashed bundle lasts until the agent stops."""

    def __init__(
        self, agent: Agent, model: Model, stored: Stored, store: Store | None, source: str
    ) -> None:
        self._agent = agent
        history, self._health = History(agent.advisor.band), Health(agent, source, bool(store))
        agent.listeners.append(history.hear)
        agent.outputs.append(self._health)
        self.swapper = Swapper(agent, history, model)
        save = store.save if store else lambda active, previous: None
        self.bundles = Bundles(stored, Hooks(self._vet, self._run, save, time.monotonic))
        self.chores: list[Callable[[], None]] = [self.bundles.revert_if_due]
        """Each is done at least every `CHORE_S`, in this thread."""
        self._responder = Responder(self.bundles, self.status, lambda: history.past().encode())
        self._jobs: queue.Queue[Callable[[], None]] = queue.Queue(WAITING_REQUESTS)
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def status(self) -> AgentStatus:
        return self._health.status(self.bundles)

    def request(self, port: Port, message: bytes) -> None:
        with suppress(queue.Full):
            self._jobs.put_nowait(partial(self._answer, port, message))

    def close(self) -> None:
        self._closing = True
        with suppress(queue.Full):
            self._jobs.put_nowait(lambda: None)
        self._thread.join(CLOSE_S)

    def _serve(self) -> None:
        while not self._closing:
            jobs = list(self.chores)
            with suppress(queue.Empty):
                jobs.append(self._jobs.get(timeout=CHORE_S))
            for job in jobs:
                try:
                    job()
                except Exception:  # A mast is a long way to go to restart a thread.
                    log.exception("A management request failed.")

    def _answer(self, port: Port, message: bytes) -> None:
        if answer := self._responder.answer(message):
            port.answer(frame_lines(answer))

    def _vet(self, bundle: Bundle) -> None:
        vet(bundle, self._agent.advisor.band, self._agent.advisor.horizon)

    def _run(self, bundle: Bundle) -> None:
        self.swapper.swap(Model(bundle), self._agent.advisor.horizon)
