"""The agent's side of the page. It runs after a block's advice has gone out, and never waits."""

import logging
import secrets
import time
from collections import deque
from collections.abc import Sequence
from itertools import takewhile

from lullwatch_device.agent.assembly import AssembledAgent
from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.history.figures import ratio
from lullwatch_device.history.tally import RECENT_S
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.advice import Advice, Outgoing
from lullwatch_device.values.chirps import Chirps, ChirpTally
from lullwatch_device.values.status import EXPLANATIONS
from lullwatch_device.values.stream import Block
from lullwatch_host.web.columns import WaterfallColumns, column_slots
from lullwatch_host.web.messages import (
    AboutAgent,
    LinkWords,
    PageSummary,
    UnsavedHistory,
    WaterfallUpdate,
)
from lullwatch_host.web.server_process import ServerProcess
from lullwatch_models.occupancy import Floats
from lullwatch_models.recipes.default_inputs import default_features, senders_found

log = logging.getLogger(__name__)

TICK_S = 0.25
"""Between two messages to a viewer, whose browser scrolls smoothly from one to the next."""
SUMMARY_S = 1.0
UNWATCHED_S = 5.0
"""With no viewer, the server's history is brought up to date this often."""
MOST_UNSAVED = 30
"""Of the minutes that are not on the card, the page has this many."""
RESULT_MS = 2000.0
"""A transmission is repeated to the page for this long, in case its result comes."""


def feed_page(server: ServerProcess, runtime: AssembledAgent) -> None:
    """The source must keep time."""
    feed = PageFeed(runtime, server)
    runtime.agent.outputs.append(feed)
    runtime.agent.listeners.append(feed.hear)


class PageFeed:
    """An `Output` and a listener."""

    def __init__(self, runtime: AssembledAgent, server: ServerProcess) -> None:
        assert runtime.history  # A timed source always has one.
        about = _about(runtime.listening)
        self._listening, self._health = runtime.listening, runtime.health
        self._history, self._advisor = runtime.history, runtime.agent.advisor
        self._bookings, self._server = runtime.bookings, server
        self._columns = WaterfallColumns(len(about.channels_hz), about.column_slots)
        self._blocks: list[Block] = []
        self._advice: list[Advice] = []
        self._chirps: deque[Chirps] | None = None
        self._is_watched = False
        self._tick_due_s = self._told_s = time.monotonic()
        self._told_status = self._health.snapshot().latest.status
        self._faults = FaultLog(log)
        server.tell(self._unsaved())
        server.greet(about)

    def send(self, batch: Sequence[Outgoing]) -> None:
        if self._is_watched:
            self._advice += [outgoing.advice for outgoing in batch]

    def hear(self, block: Block) -> None:
        if block.chirps is not None:
            self._note_chirps(block.chirps, block.end_slot)
        if self._is_watched:
            # A long gap ends a run of blocks, and nothing in it needs drawing.
            empty = block.is_long_gap and Block(block.first_slot, block.cells[:0])
            self._blocks.append(empty or block)
        if (now_s := time.monotonic()) >= self._tick_due_s or block.is_long_gap:
            self._tick_due_s = now_s + TICK_S
            try:
                self._tick(now_s)
            except Exception as error:  # No fault of the page may stop the advice.
                self._faults.warn(f"The page missed an update: {error!r}.", "Report it.", now_s)
            self._blocks, self._advice = [], []

    def _note_chirps(self, new: Sequence[Chirps], end_slot: int) -> None:
        self._chirps = chirps = self._chirps or deque()
        chirps += new
        oldest_slot = end_slot - 1000 * RECENT_S / self._listening.band.slot_ms
        while chirps and chirps[0].end_slot < oldest_slot:
            chirps.popleft()

    def _tick(self, now_s: float) -> None:
        if self._is_watched:
            self._server.tell(self._live())
        status, is_new = self._health.snapshot().latest.status, self._look_for_viewers()
        period_s = SUMMARY_S if self._is_watched else UNWATCHED_S
        if is_new or status != self._told_status or now_s >= self._told_s + period_s:
            self._told_s, self._told_status = now_s, status
            self._server.tell(self._unsaved())
            if self._is_watched:
                self._server.tell(self._summary())

    def _look_for_viewers(self) -> bool:
        """Whether the first has just come."""
        was_watched, self._is_watched = self._is_watched, self._server.has_viewers()
        if self._is_watched and not was_watched:
            self._columns.forget()
            self._listening.levels_wanted.set()
        elif was_watched and not self._is_watched:
            self._listening.levels_wanted.clear()
        return self._is_watched and not was_watched

    def _unsaved(self) -> UnsavedHistory:
        file, trouble, notes = self._history.file, self._history.trouble, []
        if not self._listening.is_live:
            notes.append("This is the record of replays and scenarios, and not a receiver's.")
        if trouble or not file:
            why = trouble or "The agent has no state directory."
            notes.append(f"The history is not being saved. {why}")
        path = str(file.path) if file else None
        return UnsavedHistory(path, self._history.unsaved(MOST_UNSAVED), " ".join(notes))

    def _live(self) -> WaterfallUpdate:
        advisor = self._advisor
        since_slot = self._blocks[0].first_slot - RESULT_MS / advisor.band.slot_ms
        latest = reversed(advisor.link.transmissions)
        features = default_features(advisor.forecaster)
        shortlist = features.seats.tolist() if features else range(len(advisor.band.channels_hz))
        return WaterfallUpdate(
            advisor.horizon.lead_slots,
            self._columns.hear(self._blocks),
            self._columns.foresee(self._advice, shortlist),
            list(takewhile(lambda one: one.end_slot > since_slot, latest)),
        )

    def _summary(self) -> PageSummary:
        status, (busy, heard) = self._health.status(), self._history.tally.recent_counts()
        assert status.link
        return PageSummary(
            status,
            LinkWords.of(status.link),
            duties=_listed(ratio(busy, heard), 4),
            safe=_listed(self._columns.safe_shares(), 3),
            noise_dbfs=_listed(self._health.snapshot().floor_dbfs, 1),
            senders=self._senders(),
            lora=self._lora(heard),
            bookings=self._bookings.summary(),
        )

    def _senders(self) -> list[list[tuple[float, float, int]]]:
        band = self._listening.band
        each: list[list[tuple[float, float, int]]] = [[] for _ in band.channels_hz]
        for one in senders_found(self._advisor.forecaster):
            period_ms, length_ms = one.period_slots * band.slot_ms, one.length_slots * band.slot_ms
            for channel in one.channels:
                each[channel].append((round(period_ms, 1), round(length_ms, 1), len(one.channels)))
        return each

    def _lora(self, heard_slots: Floats) -> list[list[tuple[int, float, float]]] | None:
        if self._chirps is None:
            return None
        tally = ChirpTally(len(heard_slots))
        tally.add(self._chirps)
        return [
            [
                (one.spreading_factor, round(one.slots / max(heard, one.slots), 4), one.snr_db)
                for one in tally.of(channel)
            ]
            for channel, heard in enumerate(heard_slots.tolist())
        ]


def _about(listening: Listening) -> AboutAgent:
    band, channels, captures = listening.band, listening.opened.channels, listening.opened.captures
    receiver = []
    if len(captures) == 1:
        receiver.append(f"tuned to {captures[0].center_hz / 1e6:g} MHz")
    elif captures:
        receiver.append(f"scanning {len(captures)} segments")
    if captures:
        receiver.append(f"{captures[0].sample_rate_hz / 1e6:g} MS/s")
    receiver.append(f"gain {listening.plan.gain_db:g} dB" if listening.is_live else "not live")
    return AboutAgent(
        secrets.token_hex(6),
        listening.short_name,
        ", ".join(receiver),
        band.channels_hz,
        channels.names if channels else (),
        band.slot_ms,
        column_slots(band.slot_ms, listening.horizon.frame_slots),
        {status.name: (cause, cure) for status, (cause, cure) in EXPLANATIONS.items()},
    )


def _listed(values: Floats, digits: int) -> list[float]:
    """JSON writes NaN as null."""
    return list(values.astype(float).round(digits).tolist())
