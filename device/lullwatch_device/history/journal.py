"""Turns what an agent hears and does into entries and events. No I/O, and times from its start."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from lullwatch_device.history import events
from lullwatch_device.history.entries import MINUTE_S, HistoryEntry, HistoryEvent, ListeningSetup
from lullwatch_device.history.figures import pack
from lullwatch_device.history.senders import SenderSighting, SenderWatch
from lullwatch_device.history.tally import MinuteTally
from lullwatch_device.values.status import EXPLANATIONS, Status
from lullwatch_device.values.stream import Block
from lullwatch_models.occupancy import Band

LOOK_S = 1.0
SENDERS_PER_S = 20
"""A band with more is looked over less often, so that the cost stays the same."""
ASLEEP_S = 30.0
"""So long between two blocks, beyond their own length, is a gap in the record."""


class Observation(NamedTuple):
    """What is known of the agent, beside its blocks and advice."""

    link: Mapping[str, float]
    """Its counts since the agent started."""
    link_channel: int | None
    has_radio: bool
    tracker: object
    """Whatever finds the senders. A new one starts afresh."""
    model: str
    trouble: str | None = None
    """The receiver's own account of its fault."""


class Witness(Protocol):
    def observe(self) -> Observation: ...

    def senders(self, now_s: float) -> Sequence[SenderSighting]:
        """With their times counted so that the latest slot ended at `now_s`."""


class Journal:
    """It adds to `entries` and `events`, and its owner takes from them."""

    def __init__(self, run: int, setup: ListeningSetup, band: Band, witness: Witness) -> None:
        self.entries: list[HistoryEntry] = []
        self.events: list[HistoryEvent] = []
        self.entry_count = self.event_count = 0
        """Since the start, and so the number of the next."""
        self.tally = MinuteTally(band)
        self.phase_s = 0.0
        """How far into a minute of the clock the run began."""
        self._run, self._setup, self._witness = run, setup, witness
        self._slot_s = band.slot_ms / 1000
        self._faults = events.FaultWatch()
        self._senders = SenderWatch(setup)
        self._moves = events.MoveWatch(setup, self.tally.has_filled)
        self._seen = witness.observe()
        self._models = {self._seen.model}
        self._causes = {status: words.cause for status, words in EXPLANATIONS.items()}
        self._status = Status.WARMUP
        self._floor_moved_db = self._senders_due_s = 0.0
        self._now_s = self._looked_s = self._heard_s = self._minute_start_s = 0.0
        self._faults_s = defaultdict[str, float](float)
        self._link_before = dict(self._seen.link)

    def hear(self, block: Block, statuses: Sequence[Status], now_s: float) -> None:
        """Takes a block that ended at `now_s`, and the status of each advice that it led to."""
        slots = block.end_slot - block.first_slot
        expected_s = 0 if block.is_long_gap else slots * self._slot_s
        if now_s - self._now_s > expected_s + self._slot_s + ASLEEP_S:
            self._end_minute()
            self._now_s = self._minute_start_s = now_s - expected_s
        statuses = statuses or [block.fault or self._status]
        while (past_s := now_s - self._minute_end_s) >= 0:
            # The slots that began before the minute ended are the minute's.
            later = 0 if block.is_long_gap else min(math.floor(past_s / self._slot_s), slots)
            kept = math.ceil(len(statuses) * (1 - later / max(slots, 1)))
            ended, block = _split(block, slots - later)
            until_s = now_s - later * self._slot_s
            self._add(ended, statuses[:kept] or statuses[:1], until_s)
            self._end_minute()
            statuses, slots = statuses[kept:] or statuses[-1:], later
        self._add(block, statuses, now_s)
        if now_s - self._looked_s >= LOOK_S:
            self.look()

    def look(self, is_last: bool = False) -> None:
        before, seen, now_s = self._seen, self._witness.observe(), self._now_s
        self._looked_s, self._seen = now_s, seen
        if seen.tracker is not before.tracker:
            self._senders.restart()
        if seen.model != before.model:
            self._tell(
                events.bundle_flashed(before.model, seen.model, now_s, seen.model in self._models)
            )
            self._models.add(seen.model)
        causes = self._causes | {self._status: seen.trouble} if seen.trouble else self._causes
        self._tell(
            *self._faults.look(now_s, causes, is_last),
            *self._moves.look(seen.link_channel, seen.has_radio, now_s),
        )
        if self._heard_s and now_s >= self._senders_due_s:
            senders, heard_s, self._heard_s = self._witness.senders(now_s), self._heard_s, 0.0
            self._senders_due_s = now_s + len(senders) / SENDERS_PER_S
            self._tell(*self._senders.look(senders, now_s, heard_s))

    def unfinished(self) -> Iterator[HistoryEntry]:
        """The minute so far, if any of it has passed."""
        start_s, end_s, link = self._minute_start_s, self._now_s, self._seen.link
        if end_s > start_s:
            grown = {name: link[name] - self._link_before.get(name, 0) for name in link}
            yield HistoryEntry(
                *(self._run, self.entry_count, self._setup, start_s, end_s, end_s - start_s),
                pack(self.tally.figures(end_s - start_s)),
                {name: round(length_s, 2) for name, length_s in self._faults_s.items() if length_s},
                {name: round(more, 3) for name, more in grown.items() if more},
            )

    @property
    def _minute_end_s(self) -> float:
        """It is over a second after its start, even if the date is set in between."""
        start_s = self._minute_start_s + 1
        return start_s + MINUTE_S - (start_s + self.phase_s) % MINUTE_S

    def _add(self, block: Block, statuses: Sequence[Status], until_s: float) -> None:
        self.tally.add(block)
        since_s, self._now_s = self._now_s, max(until_s, self._now_s)
        self._status = statuses[-1]
        self._heard_s += (self._now_s - since_s) * statuses.count(Status.OK) / len(statuses)
        if any(statuses):
            each_s = (self._now_s - since_s) / len(statuses)
            for index, status in enumerate(statuses):
                if status:
                    self._faults_s[status.name] += each_s
                    at_s = since_s + index * each_s
                    self._faults.note(status, at_s, at_s + each_s)
        moved_db = block.floor_moved_db
        if moved_db != self._floor_moved_db and len(block.cells) and block.floor_dbfs is not None:
            step_db = moved_db - self._floor_moved_db
            at_s = self._faults.floor_rose(self._now_s) if step_db > 0 else self._now_s
            self._tell(events.floor_moved(step_db, at_s))
            self._floor_moved_db = moved_db

    def _end_minute(self) -> None:
        for entry in list(self.unfinished()):
            self.entries.append(entry)
            self.entry_count += 1
        self._minute_start_s, self._link_before = self._now_s, dict(self._seen.link)
        self._faults_s.clear()
        self.tally.restart()

    def _tell(self, *found: HistoryEvent) -> None:
        for event in found:
            self.events.append(replace(event, run=self._run, number=self.event_count))
            self.event_count += 1


def _split(block: Block, slots: int) -> tuple[Block, Block]:
    """Only the cells are cut, since the history reads nothing else that has a row for each slot."""
    rest = dataclasses.replace(
        block, first_slot=block.first_slot + slots, cells=block.cells[slots:]
    )
    return dataclasses.replace(block, cells=block.cells[:slots]), rest
