"""Dates a running agent's journal, announces its events, and saves it in batches."""

import logging
import secrets
import sys
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from lullwatch_device.history.clocks import (
    LONGEST_PAUSE_S,
    RunClock,
    SlotClock,
    WallClock,
    after_the_record,
)
from lullwatch_device.history.database import HistoryFile
from lullwatch_device.history.entries import (
    DAY_S,
    MINUTE_S,
    HistoryBatch,
    HistoryEntry,
    HistoryEvent,
    ListeningSetup,
    local_time,
)
from lullwatch_device.history.journal import Journal, Witness
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.system.store import CARD_PATIENCE_S, card
from lullwatch_device.values.advice import Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_models.errors import RunError
from lullwatch_models.occupancy import Band

log = logging.getLogger(__name__)

REVIEW_S = 1.0
"""Ticks wait for this long, since the first after a sleep costs as much as several more."""
SAVE_EVERY_S = 5 * MINUTE_S
"""The most that a power cut loses."""
MOST_UNSAVED = DAY_S // MINUTE_S
"""Entries, and events, that wait in memory while the disk is full. Then the oldest go."""


class HistoryKeeper:
    """An `Output` and a listener. Only its saving leaves the core's thread."""

    def __init__(
        self,
        path: Path | None,
        setup: ListeningSetup,
        band: Band,
        witness: Witness,
        *,
        is_timed: bool,
        start_time: datetime | None = None,
    ) -> None:
        """A replay that doesn't keep time is dated from `start_time`, or else from now."""
        self.file = HistoryFile(path) if path else None
        self.trouble: RunError | None = None
        """Why the latest batch was not saved."""
        self.event_listeners: list[Callable[[HistoryEvent], None]] = []
        self._is_timed = is_timed
        self._run, recorded = secrets.randbits(52), []
        with suppress(RunError):  # Saving will say what is wrong.
            recorded = self.file.stretches(LONGEST_PAUSE_S) if self.file else []
        self._clock: RunClock
        if is_timed:
            self._clock = WallClock(recorded)
        elif start_time:
            self._clock = SlotClock(start_time.timestamp(), band.slot_ms)
            self._run = zlib.crc32(repr((setup, start_time)).encode())
        else:
            self._clock = SlotClock(after_the_record(time.time(), recorded), band.slot_ms)
        self._journal = Journal(self._run, setup, band, witness)
        self.tally = self._journal.tally
        self._start_s = self._clock.start_s()
        self._journal.phase_s = self._start_s % MINUTE_S
        self._statuses: list[Status] = []
        self._ticks: list[tuple[Block, list[Status], float]] = []
        self._faults = FaultLog(log)
        self._save_every_s = SAVE_EVERY_S if is_timed else DAY_S / 2
        self._save_due_s, self._review_due_s = float(self._save_every_s), 0.0
        self._told_events = 0
        self._saved = 0, 0
        """The numbers of the first entry and event that are not on the card for good."""

    def send(self, batch: Sequence[Outgoing]) -> None:
        self._statuses += [outgoing.advice.status for outgoing in batch]

    def hear(self, block: Block) -> None:
        now_s = self._clock.elapsed_s(block)
        self._ticks.append((block, self._statuses, now_s))
        self._statuses = []
        if now_s >= self._review_due_s:
            self._review_due_s = now_s + REVIEW_S
            try:
                self._review(now_s)
            except Exception as error:  # No fault of the history may stop the advice.
                self._faults.warn(f"The history missed a second: {error!r}.", "Report it.", now_s)

    def unsaved(self, most: int = sys.maxsize) -> HistoryBatch:
        """The latest `most` entries, with the minute so far, and as many events."""
        self._catch_up()
        journal, start_s = self._journal, self._start_s
        entries = [*journal.entries[-most:], *journal.unfinished()]
        events = journal.events[-most:]
        return HistoryBatch(
            self._run,
            start_s,
            [entry.moved(start_s) for entry in entries],
            [event.moved(start_s) for event in events],
        )

    def save(self) -> None:
        """Hands all that is unsaved to the card's worker."""
        if not (file := self.file):
            return
        batch, journal = self.unsaved(), self._journal
        saved = journal.entry_count, journal.event_count

        def write() -> None:
            try:
                file.save(batch)
                self._saved, self.trouble = saved, None
            except RunError as error:
                self.trouble = error
                fix = f"While the agent runs, a day of it waits in memory. {error.fix}"
                self._faults.warn(error.problem, fix, time.monotonic())

        if batch.entries:
            card.submit(write)

    def close(self) -> None:
        self._catch_up()
        self._journal.look(is_last=True)
        self._follow_the_date()
        self._announce()
        self.save()
        card.finish(CARD_PATIENCE_S)

    def _review(self, now_s: float) -> None:
        self._catch_up()
        has_moved = self._follow_the_date()
        self._announce()
        if has_moved or now_s >= self._save_due_s:
            self._save_due_s = now_s + self._save_every_s
            self.save()
            if not self._is_timed:  # It could outrun the card, and has no deadline to miss.
                card.finish(CARD_PATIENCE_S)
        (entry, event), journal = self._saved, self._journal
        _drop_before(journal.entries, max(entry, journal.entry_count - MOST_UNSAVED))
        _drop_before(journal.events, max(event, journal.event_count - MOST_UNSAVED))

    def _catch_up(self) -> None:
        ticks, self._ticks = self._ticks, []
        for tick in ticks:
            self._journal.hear(*tick)

    def _follow_the_date(self) -> bool:
        """Whether it has been set."""
        before_s, self._start_s = self._start_s, self._clock.start_s()
        self._journal.phase_s = self._start_s % MINUTE_S
        return self._start_s != before_s

    def _announce(self) -> None:
        journal = self._journal
        new = journal.events[len(journal.events) - (journal.event_count - self._told_events) :]
        self._told_events = journal.event_count
        for event in (one.moved(self._start_s) for one in new):
            log.info("%s: %s", f"{local_time(event.at_s):%Y-%m-%d %H:%M:%S %Z}", event.text)
            for listener in self.event_listeners:
                listener(event)


def _drop_before(items: list[HistoryEntry] | list[HistoryEvent], number: int) -> None:
    if items:
        del items[: max(number - items[0].number, 0)]
