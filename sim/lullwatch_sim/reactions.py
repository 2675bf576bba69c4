"""The emitters that listen first or answer, played in the order of time."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from lullwatch_sim.durations import Duration, draw
from lullwatch_sim.emitters import Emitter, Reply
from lullwatch_sim.tracks import tracks_of

AHEAD_SLOTS = 4096
"""Bursts are taken from their tracks this far ahead."""
MOST_CHECKS = 32
"""An emitter that finds the channel busy so many times drops its burst."""


class Burst(NamedTuple):
    emitter: int
    channel: int
    first_slot: int
    end_slot: int


class _Event(IntEnum):
    REFILL = 0
    PACKET_ENDED = 1
    WANTS_TO_SEND = 2


class Reactions:
    def __init__(
        self,
        emitters: Sequence[Emitter],
        channels: int,
        slot_ms: float,
        seed: int,
        played: Sequence[int] = (),
    ) -> None:
        """If only some of the channels are `played`, they are numbered from 0 here."""
        self._places = {channel: place for place, channel in enumerate(played or range(channels))}
        self._emitters, self._slot_ms = emitters, slot_ms
        tracks = tracks_of(emitters, channels, slot_ms, seed)
        self._tracks = [(number, track) for number, track in tracks if emitters[number].listens]
        self._repliers: dict[int, list[tuple[int, Reply]]] = defaultdict(list)
        for number, emitter in enumerate(emitters):
            if isinstance(emitter, Reply):
                for channel in self._places.keys() & emitter.channels(channels):
                    self._repliers[self._places[channel]].append((number, emitter))
        self._rng = np.random.default_rng([seed, 0, 2])
        # Each is a slot, an event, a channel, an emitter, a length and the checks made so far.
        self._events = [(0, _Event.REFILL, 0, 0, 0, 0)] if self._tracks else []

    @property
    def answered_channels(self) -> list[int]:
        return list(self._repliers)

    @property
    def next_slot(self) -> float:
        """Nothing happens before this, unless a packet is noted."""
        return self._events[0][0] if self._events else math.inf

    def note_packet(self, channel: int, end_slot: int) -> None:
        """Of anyone else's. It must end no sooner than the slot that `play` has reached."""
        if channel in self._repliers:
            heapq.heappush(self._events, (end_slot, _Event.PACKET_ENDED, channel, 0, 0, 0))

    def play(self, end_slot: int, is_busy: Callable[[int, int], bool]) -> Iterator[Burst]:
        """The bursts that start before `end_slot`. `is_busy` takes a channel and a slot, and must
        know of each burst from when it is yielded.
        """
        while self.next_slot < end_slot:
            slot, event, channel, number, length, checks = heapq.heappop(self._events)
            if event is _Event.REFILL:
                self._refill(slot + AHEAD_SLOTS)
            elif event is _Event.PACKET_ENDED:
                self._answer(channel, slot)
            elif not (emitter := self._emitters[number]).listens or not is_busy(channel, slot):
                if not isinstance(emitter, Reply):
                    self.note_packet(channel, slot + length)
                yield Burst(number, channel, slot, slot + length)
            elif checks < MOST_CHECKS:
                backoff = math.ceil((1 - self._rng.random()) * emitter.backoff_ms / self._slot_ms)
                self._want(slot + backoff, channel, number, length, checks + 1)

    def _want(self, slot: int, channel: int, number: int, length: int, checks: int = 0) -> None:
        heapq.heappush(self._events, (slot, _Event.WANTS_TO_SEND, channel, number, length, checks))

    def _refill(self, end_slot: int) -> None:
        for number, track in self._tracks:
            for first, end, channel in track.take(end_slot).T.tolist():
                if channel in self._places:
                    self._want(first, self._places[channel], number, end - first)
        heapq.heappush(self._events, (end_slot, _Event.REFILL, 0, 0, 0, 0))

    def _answer(self, channel: int, slot: int) -> None:
        for number, reply in self._repliers[channel]:
            is_on = reply.start_s <= slot * self._slot_ms / 1000 < reply.stop_s
            if is_on and self._rng.random() < reply.chance:
                delay, length = self._slots(reply.delay_ms), self._slots(reply.busy_ms)
                self._want(slot + delay, channel, number, max(length, 1))

    def _slots(self, duration: Duration) -> int:
        return math.floor(float(draw(duration, self._rng, 1)[0]) / self._slot_ms + 0.5)
