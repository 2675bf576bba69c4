"""A scenario's emitters in ns-3. For a seed, they want to send when those in `link` do."""

from collections.abc import Sequence

import numpy as np

from benchmarks.judge.ns3 import Ns3, Result, Task
from benchmarks.judge.scenes import OUR_DBM, Setup
from lullwatch_sim.durations import draw
from lullwatch_sim.emitters import Emitter, Reply
from lullwatch_sim.reactions import MOST_CHECKS
from lullwatch_sim.tracks import tracks_of

GRID_MS = 0.001
"""In place of a slot, so that bursts start and end at any time."""


class Neighbours:
    def __init__(
        self, ns3: Ns3, emitters: Sequence[Emitter], setup: Setup, duration_ms: float, seed: int
    ) -> None:
        self._ns3, self._emitters, self._setup = ns3, emitters, setup
        self._radios = [ns3.add_phy(OUR_DBM + setup.neighbours_db) for _ in emitters]
        self._rng = np.random.default_rng(seed)
        for number, track in tracks_of(emitters, 1, GRID_MS, seed):
            starts_ms, ends_ms, _ = track.take(round(duration_ms / GRID_MS)) * GRID_MS
            ns3.spawn(self._keep_time(number, starts_ms.tolist(), (ends_ms - starts_ms).tolist()))

    def note_packet(self) -> None:
        """An exchange has just ended, or a burst that was no answer."""
        for number, emitter in enumerate(self._emitters):
            if isinstance(emitter, Reply) and self._rng.random() < emitter.chance:
                self._ns3.spawn(self._answer(number, emitter))

    def _keep_time(self, number: int, starts_ms: list[float], lengths_ms: list[float]) -> Task:
        ns3, emitter = self._ns3, self._emitters[number]
        for start_ms, length_ms in zip(starts_ms, lengths_ms, strict=True):
            yield ns3.sleep_until(start_ms)
            yield from (self._listen_first if emitter.listens else self._send)(number, length_ms)

    def _listen_first(self, number: int, length_ms: float) -> Task:
        ns3 = self._ns3
        for _ in range(MOST_CHECKS):
            for _ in range(self._setup.neighbour_checks):
                if (yield ns3.check(self._radios[number])) is Result.BUSY:
                    break
            else:
                yield ns3.sleep_until(ns3.now_ms + self._setup.neighbour_turnaround_ms)
                yield from self._send(number, length_ms)
                return
            backoff_ms = self._rng.uniform(0, self._emitters[number].backoff_ms)
            yield ns3.sleep_until(ns3.now_ms + backoff_ms)

    def _send(self, number: int, length_ms: float) -> Task:
        yield self._ns3.burst(self._radios[number], length_ms)
        self.note_packet()

    def _answer(self, number: int, reply: Reply) -> Task:
        """It does not listen first."""
        delay_ms, length_ms = (draw(ms, self._rng, 1)[0] for ms in (reply.delay_ms, reply.busy_ms))
        yield self._ns3.sleep_until(self._ns3.now_ms + delay_ms)
        yield self._ns3.burst(self._radios[number], length_ms)
