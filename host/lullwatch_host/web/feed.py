"""The agent's side of the page. It runs after a block's advice has gone out, and never waits."""

import logging
import math
import secrets
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import takewhile

from lullwatch_device.agent.assembly import Runtime
from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.advice import Advice, Outgoing
from lullwatch_device.values.status import EXPLANATIONS, Status
from lullwatch_device.values.stream import Block
from lullwatch_host.web.columns import Columns, column_slots
from lullwatch_host.web.messages import About, Live, Summary
from lullwatch_host.web.server_process import ServerProcess
from lullwatch_host.web.tally import Tally
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import Floats
from lullwatch_models.recipes.default_inputs import senders_found

log = logging.getLogger(__name__)

TICK_S = 0.25
"""Between two messages to a viewer, whose browser scrolls smoothly from one to the next."""
SUMMARY_S = 1.0
UNWATCHED_S = 5.0
"""With no viewer, the day's record is brought up to date this often."""
MOST_WAITING_CELLS = 200_000
"""Counting more at once could hold up the next block."""
RESULT_MS = 2000.0
"""A transmission is repeated to the page for this long, in case its result comes."""


def serve_page(address: str, runtime: Runtime, stack: ExitStack) -> str:
    """Serves the page on `PORT` of loopback, or on `HOST:PORT`, and gives its URL."""
    if not runtime.listening.is_timed:
        raise InputError(
            "The page is live, and this source would run as fast as it can.", "Add `--realtime`."
        )
    about = _about(runtime.listening)
    server = stack.enter_context(closing(ServerProcess(address, about)))
    feed = Feed(runtime, about, server)
    runtime.agent.outputs.append(feed)
    runtime.agent.listeners.append(feed.hear)
    log.info("The page is at %s", server.url)
    return server.url


class Feed:
    """An `Output` and a listener. With no viewer it only keeps the tally."""

    def __init__(self, runtime: Runtime, about: About, server: ServerProcess) -> None:
        channels, now_s = len(about.channels_hz), time.monotonic()
        self._health = runtime.health
        self._advisor = runtime.agent.advisor
        self._levels_wanted = runtime.listening.levels_wanted
        self._server = server
        self._columns = Columns(channels, about.column_slots)
        self._tally = Tally(channels, about.slot_ms, now_s)
        self._most_slots = MOST_WAITING_CELLS // channels
        self._blocks: list[Block] = []
        self._drawn_blocks = 0
        self._advice: list[Advice] = []
        self._senders: list[list[tuple[float, float]]] = [[] for _ in range(channels)]
        self._status = Status.WARMUP
        self._is_watched = False
        self._heard_s = self._tick_due_s = self._told_s = now_s
        self._minute_ends_s = _next_minute_s(now_s)
        self._faults = FaultLog(log)

    def send(self, batch: Sequence[Outgoing]) -> None:
        self._status = batch[-1].advice.status
        if self._is_watched:
            self._advice += [outgoing.advice for outgoing in batch]

    def hear(self, block: Block) -> None:
        is_gap = block.is_long_gap  # It ends a run of blocks, and nothing in it needs counting.
        self._blocks.append(Block(block.first_slot, block.cells[:0]) if is_gap else block)
        now_s = time.monotonic()
        if self._status:
            self._tally.add_fault(self._status, now_s - self._heard_s)
        self._heard_s = now_s
        is_full = is_gap or block.end_slot - self._blocks[0].first_slot > self._most_slots
        if is_full or now_s >= self._tick_due_s:
            try:
                self._tick(now_s, is_full)
            except Exception as error:  # No fault of the page may stop the advice.
                self._blocks, self._advice, self._drawn_blocks = [], [], 0
                self._faults.warn(f"The page missed an update: {error!r}.", "Report it.", now_s)

    def _tick(self, now_s: float, is_full: bool) -> None:
        self._tick_due_s = min(now_s + TICK_S, self._minute_ends_s)
        if self._is_watched:
            self._server.tell(self._live())
        self._drawn_blocks = len(self._blocks)
        is_new = self._look_for_viewers()

        period_s = SUMMARY_S if self._is_watched else UNWATCHED_S
        is_due = is_new or now_s >= min(self._told_s + period_s, self._minute_ends_s)
        if is_due or is_full:
            self._tally.add(self._blocks, now_s)
            self._blocks, self._drawn_blocks = [], 0
        if is_due:
            self._told_s = now_s
            self._server.tell(self._tally.minute(now_s))
            if self._is_watched:
                self._server.tell(self._summary())
        if now_s >= self._minute_ends_s:
            self._tally.end_minute(now_s)
            self._minute_ends_s = _next_minute_s(now_s)

    def _look_for_viewers(self) -> bool:
        """Whether the first has just come."""
        was_watched, self._is_watched = self._is_watched, self._server.has_viewers()
        if self._is_watched and not was_watched:
            self._levels_wanted.set()
        elif was_watched and not self._is_watched:
            self._levels_wanted.clear()
        return self._is_watched and not was_watched

    def _live(self) -> Live:
        advisor, blocks = self._advisor, self._blocks[self._drawn_blocks :]
        advice, self._advice = self._advice, []
        since_slot = blocks[0].first_slot - RESULT_MS / advisor.band.slot_ms
        latest = reversed(advisor.link.transmissions)
        return Live(
            advisor.horizon.lead_slots,
            self._columns.hear(blocks),
            self._columns.foresee(advice),
            list(takewhile(lambda one: one.end_slot > since_slot, latest)),
        )

    def _summary(self) -> Summary:
        self._look_up_senders()
        return Summary(
            self._health.status(),
            _listed(self._tally.recent_duties(), 4),
            _listed(self._health.snapshot().floor_dbfs, 1),
            self._senders,
        )

    def _look_up_senders(self) -> None:
        slot_ms = self._advisor.band.slot_ms
        self._senders = [[] for _ in self._senders]
        for one in senders_found(self._advisor.forecaster):
            shown = round(one.period_slots * slot_ms, 1), round(one.length_slots * slot_ms, 1)
            for channel in one.channels:
                self._senders[channel].append(shown)


def _about(listening: Listening) -> About:
    band, channels, captures = listening.band, listening.opened.channels, listening.opened.captures
    receiver = []
    if len(captures) == 1:
        receiver.append(f"tuned to {captures[0].center_hz / 1e6:g} MHz")
    elif captures:
        receiver.append(f"scanning {len(captures)} segments")
    if captures:
        receiver.append(f"{captures[0].sample_rate_hz / 1e6:g} MS/s")
    receiver.append(f"gain {listening.plan.gain_db:g} dB" if listening.is_live else "not live")
    return About(
        secrets.token_hex(6),
        listening.short_name.encode(errors="replace").decode(),
        ", ".join(receiver),
        band.channels_hz,
        channels.names if channels else (),
        band.slot_ms,
        column_slots(band.slot_ms, listening.horizon.frame_slots),
        {status.name: (cause, cure) for status, (cause, cure) in EXPLANATIONS.items()},
    )


def _next_minute_s(now_s: float) -> float:
    """When the clock's next minute begins. It is over a second away, even if the clock slews."""
    return now_s + 61 - math.fmod(time.time() + 1, 60)


def _listed(values: Floats, digits: int) -> list[float]:
    """JSON writes NaN as null."""
    return list(values.astype(float).round(digits).tolist())
