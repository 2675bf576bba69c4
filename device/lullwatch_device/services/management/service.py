"""Runs management in a thread of its own, where a slow request can't delay advice or orders."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from lullwatch_device.agent.loop import Agent
from lullwatch_device.services.management.bundle_slots import BundleSlots, StoredBundles
from lullwatch_device.services.management.bundles import Bundles, Hooks
from lullwatch_device.services.management.health import AgentStatus, Health
from lullwatch_device.services.management.history import History
from lullwatch_device.services.management.lead import PERIOD_S, LeadKeeper
from lullwatch_device.services.management.responder import Responder
from lullwatch_device.services.management.swap import Swapper
from lullwatch_device.services.management.vetting import vet
from lullwatch_device.services.ports.port import Port
from lullwatch_device.wire.smp_packets import packet_lines
from lullwatch_models.bundle.archive import Bundle
from lullwatch_models.bundle.loaded import LoadedBundle

log = logging.getLogger(__name__)

WAITING_REQUESTS = 4
"""On one port. A client waits for each answer, so more than this are its repeats, or noise."""
TICK_S = 0.5
CLOSE_S = 1.0


class _Session:
    """Each port has its own upload, pull and places in the queue, so that none spoils another's."""

    def __init__(self, responder: Responder) -> None:
        self.responder = responder
        self.places = threading.Semaphore(WAITING_REQUESTS)


class Management:
    """Without a `store`, a flashed bundle lasts until the agent stops."""

    def __init__(
        self,
        agent: Agent,
        loaded: LoadedBundle,
        stored: StoredBundles,
        store: BundleSlots | None,
        source: str,
    ) -> None:
        self._agent = agent
        history, self.health = History(agent.advisor.band), Health(agent, source, bool(store))
        agent.listeners += [history.hear, self.health.hear]
        agent.outputs.append(self.health)
        self._swapper = Swapper(agent, history, loaded)
        save = store.save if store else lambda active, previous: None
        self.bundles = Bundles(stored, Hooks(self._vet, self._run, save, time.monotonic))
        self._periodic_jobs: list[Callable[[], None]] = [self.bundles.revert_if_due]
        self.history = history
        self._sessions: WeakKeyDictionary[Port, _Session] = WeakKeyDictionary()
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def follow_latency(self) -> None:
        """Keeps the lead matched to the measured delay from now on."""
        advisor, latency = self._agent.advisor, self._agent.latency
        keeper, counted, due_s = LeadKeeper(advisor.band.slot_ms), 0, time.monotonic() + PERIOD_S

        def review() -> None:
            nonlocal counted, due_s
            if time.monotonic() < due_s:
                return
            delay_ms, horizon = latency.quantile_ms(0.98, latency.count - counted), advisor.horizon
            allowed = self.bundles.allowed_leads
            if (
                delay_ms
                and (lead := keeper.review(delay_ms, horizon.lead_slots, allowed))
                != horizon.lead_slots
            ):
                log.info("Advice takes %.0f ms, so the lead becomes %d slots.", delay_ms, lead)
                # Two threads may not share a net, so the new forecaster gets its own.
                self._swapper.swap(
                    LoadedBundle(self.bundles.running), replace(horizon, lead_slots=lead)
                )
            counted, due_s = latency.count, time.monotonic() + PERIOD_S

        self._periodic_jobs.append(review)

    def repeat(self, job: Callable[[], None]) -> None:
        """Runs `job` in the management thread, at least every `TICK_S`."""
        self._periodic_jobs.append(job)

    def status(self) -> AgentStatus:
        return self.health.status(self.bundles)

    def request(self, port: Port, message: bytes) -> None:
        if port not in self._sessions:
            responder = Responder(self.bundles, self.status, lambda: self.history.past().encode())
            self._sessions[port] = _Session(responder)
        if self._sessions[port].places.acquire(blocking=False):
            self._jobs.put(partial(self._answer, port, message))

    def close(self) -> None:
        self._closing = True
        self._jobs.put(lambda: None)
        self._thread.join(CLOSE_S)

    def _serve(self) -> None:
        while not self._closing:
            jobs = list(self._periodic_jobs)
            with suppress(queue.Empty):
                jobs.append(self._jobs.get(timeout=TICK_S))
            for job in jobs:
                try:
                    job()
                except Exception:  # A mast is a long way to go to restart a thread.
                    log.exception("A management request failed.")

    def _answer(self, port: Port, message: bytes) -> None:
        session = self._sessions[port]
        session.places.release()
        if answer := session.responder.answer(message):
            port.answer(packet_lines(answer))

    def _vet(self, bundle: Bundle) -> None:
        vet(bundle, self._agent.advisor.band, self._agent.advisor.horizon)

    def _run(self, bundle: Bundle) -> None:
        self._swapper.swap(LoadedBundle(bundle), self._agent.advisor.horizon)
