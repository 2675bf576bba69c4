"""The agent's pure core: blocks and the radio's orders in, advice out. Time is counted in slots."""

import math
from collections import deque
from dataclasses import dataclass

from msgspec.structs import replace

from lullwatch_device.policy.budget import Budget
from lullwatch_device.policy.calibration import Calibration
from lullwatch_device.policy.chooser import Chooser
from lullwatch_device.policy.frame_advisor import FrameAdvisor
from lullwatch_device.policy.link_log import LinkLog
from lullwatch_device.policy.moments import Moments
from lullwatch_device.policy.own_signal import guarded, implied_cells, without
from lullwatch_device.policy.policy import Policy
from lullwatch_device.policy.safeguard import Safeguard
from lullwatch_device.policy.shortlist import Shortlist
from lullwatch_device.policy.unreviewed import UnreviewedSlots
from lullwatch_device.values.advice import (
    ORDER_NAMES,
    Advice,
    KeepOff,
    OnAir,
    Order,
    Pin,
    Result,
    Summary,
)
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_models.estimators.curves import AHEAD_SLOTS
from lullwatch_models.forecast import Forecaster
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, Cells, Flags, Floats, unknown_cells
from lullwatch_models.recipes.default_inputs import DefaultFeatures, default_features

REVIEW_SLOTS = 320
LEAST_REVIEW_FRAMES = 16
"""The policy learns this often, from all the frames in between at once."""
MOST_PLACED_FRAMES = 2
"""A longer exchange that is lost says too little about when the burst came."""


@dataclass(frozen=True)
class Rules:
    collision_budget: float = 0.01
    hold_ms: float = 1000.0
    tie_seed: int = 0
    """Different on each device."""
    calibrates: bool = True
    """Whether a forecaster's risk is corrected by how it has come true."""
    scanning: bool = False
    """Whether channels are heard in turns, so that forecasts must fade with their age."""
    full_duplex: bool = False
    """Whether the radio can sense while it sends, and so stop when a frame is hit."""
    moments: bool = True
    """Whether advice names the best moment in its frame. Scoring frames has no use for it."""


class Advisor:
    def __init__(
        self,
        band: Band,
        horizon: Horizon,
        forecaster: Forecaster,
        rules: Rules,
        on_air: Spans | None = None,
    ) -> None:
        """`on_air` is filled with our own transmissions, for a detector that reads it too."""
        channels, frame_ms = len(band.channels_hz), band.slot_ms * horizon.frame_slots
        self.band = band
        self.horizon = horizon
        self.forecaster = forecaster
        self.on_air = on_air or Spans()
        self.link = LinkLog(band.slot_ms)
        self.calibration = Calibration(band, horizon.frame_slots, rules.calibrates, rules.scanning)
        self.heard = Block(0, unknown_cells(0, channels))
        """The last block, with our own transmissions made unknown."""
        self.rules = rules
        self._orders: deque[tuple[Order, float]] = deque()
        self._result_slots: deque[int] = deque()
        # What results imply: when each arrived, its channel, its first slot, and the cells.
        self._exchanges: deque[tuple[float, int, int, Cells]] = deque()
        self._safeguard = Safeguard(channels, band.slot_ms, horizon, rules.scanning)
        self._chooser = Chooser(
            channels, rules.hold_ms / frame_ms, rules.tie_seed, rules.scanning, horizon.frame_slots
        )
        budget = Budget(rules.collision_budget, misses_slots=band.errors.miss_rate > 0)
        self.policy = Policy(band, self._chooser, budget, rules.full_duplex)
        self._frame_advisor = FrameAdvisor(
            band, horizon, rules.collision_budget, self.calibration, self._safeguard, self.policy
        )
        self._shortlist = Shortlist.of(forecaster, channels, horizon.frame_slots)
        self._unreviewed = UnreviewedSlots(channels)
        self._moments, self._names_moments = Moments(band, horizon.frame_slots), rules.moments
        self._review_frames = max(REVIEW_SLOTS // horizon.frame_slots, LEAST_REVIEW_FRAMES)
        self._frames = 0
        self._best: int | None = None
        self._advised_to_slot = 0

    def replace(self, forecaster: Forecaster, horizon: Horizon) -> None:
        """From the next block on."""
        self.forecaster, self.horizon = forecaster, horizon
        self._safeguard.set_horizon(horizon)
        self._moments = Moments(self.band, horizon.frame_slots)
        self._shortlist = Shortlist.of(forecaster, len(self.band.channels_hz), horizon.frame_slots)
        self._frame_advisor.start_over()

    def obey(self, order: Order, slot: float) -> None:
        """Takes an order that arrived at time `slot`, from any thread.

        It holds for every frame that begins after that, and has not had its advice yet.
        """
        if isinstance(order, OnAir):
            self.on_air.add(*guarded(slot, order.duration_ms, self.band.slot_ms))
        self._orders.append((order, slot))
        if isinstance(order, Result):
            self._result_slots.append(math.ceil(slot))

    def keep_off_for_fleet(self, channel: int, until_slot: float) -> None:
        self.policy.keep_offs.extend_for_fleet(channel, math.ceil(until_slot))

    def kept_off(self, slot: int) -> list[int]:
        """The channels that will still be forbidden then. Any thread may ask."""
        allowed = self.policy.keep_offs.allowed(slot)
        return [] if allowed is None else [n for n, is_free in enumerate(allowed) if not is_free]

    def advise(self, block: Block) -> list[Advice]:
        """Advice for each frame that falls due in the block."""
        first, rows = block.first_slot, len(block.cells)
        if block.is_long_gap:
            return [self._skip(block)]
        if block.floor_dbfs is not self.heard.floor_dbfs and block.floor_dbfs is not None:
            self._chooser.note_floors(block.floor_dbfs)
        ours = self.on_air.covered(first, first + rows)
        if ours is not None:
            self.on_air.forget(before=first + rows - 1)
        self.heard = block = block if ours is None else without(block, ours)
        if not rows:
            self._take_orders(until_slot=math.inf)  # Time stands still here, but not for the radio.
            return []
        if not (self._result_slots or block.corrections):
            return self._advise_rows(block, ours, 0, rows)

        # Learning a correction or a result at its own slot keeps advice free of the blocks' sizes.
        advice, row = [], 0
        for late in block.corrections:
            end_row = max(late.known_slot - first, row)
            advice += self._advise_with_results(block, ours, row, end_row)
            self._amend(late.channel, late.first_slot, late.cells, first + end_row)
            row = end_row
        return advice + self._advise_with_results(block, ours, row, rows)

    def _advise_with_results(
        self, block: Block, ours: Flags | None, row: int, rows: int
    ) -> list[Advice]:
        advice, first = [], block.first_slot
        while self._result_slots and self._result_slots[0] < first + rows:
            end_row = max(self._result_slots.popleft() - first, row)
            advice += self._advise_rows(block, ours, row, end_row)
            self._learn_results(first + end_row)
            row = end_row
        return advice + self._advise_rows(block, ours, row, rows)

    def _advise_rows(
        self, block: Block, ours: Flags | None, row: int, end_row: int
    ) -> list[Advice]:
        """In parts, since the curves behind a forecast are kept only for so long.

        They end at fixed slots, and only there does the shortlist change.
        """
        advice = []
        while row < end_row:
            stop = row + AHEAD_SLOTS - (block.first_slot + row) % AHEAD_SLOTS
            advice += self._advise_part(block, ours, row, min(stop, end_row))
            if self._shortlist and stop <= end_row:
                needed = self._chooser.pinned, self._chooser.current, self._best
                self._shortlist.review(block.first_slot + stop, self.calibration.duty, needed)
            row = stop
        return advice

    def _advise_part(
        self, block: Block, ours: Flags | None, row: int, end_row: int
    ) -> list[Advice]:
        first, cells = block.first_slot, block.cells[row:end_row]
        nows = self.horizon.due_range(first + row, first + end_row)
        said = self.forecaster.advance(cells)
        nets, wants_tr = said.stacked(), said.wants_tr
        self._unreviewed.add(cells)
        self._moments.hear(first + row, cells)

        advice, features = [], default_features(self.forecaster)
        for frame, now in enumerate(nows):
            self._hear(block, ours, row, now - first)
            row = now - first
            one = self._frame(now, nets[:, frame], None if wants_tr is None else wants_tr[frame])
            # After a change to a shorter lead, the first frames to fall due have had their advice.
            if one.slot > self._advised_to_slot:
                self._advised_to_slot = one.slot
                advice.append(self._with_moment(one, features, now, first + end_row - now))
        if row < end_row:
            self._hear(block, ours, row, end_row)
        return advice

    def _hear(self, block: Block, ours: Flags | None, row: int, end_row: int) -> None:
        self._safeguard.hear(block.cells, block.status, ours, row, end_row)
        if self.rules.scanning:
            self.calibration.hear(block.first_slot + row, block.cells[row:end_row])

    def _with_moment(
        self, advice: Advice, features: DefaultFeatures | None, now: int, slots_ago: int
    ) -> Advice:
        """A channel that is kept off, hardly heard or in an endless burst has no good moment."""
        if not self._names_moments:
            return advice
        channel, moments = advice.channel, self._moments
        if channel is None or advice.keep_off_ms:
            return advice
        if self._safeguard.veto(channel):
            return advice
        on_grid = features.curves(channel, slots_ago, moments.curves) if features else 0
        moment = moments.find(now, advice, on_grid)
        if not self.rules.hold_ms and self._chooser.pinned is None:
            moment = replace(moment, also=self._chooser.equals())
        return replace(advice, moment=moment)

    def _skip(self, gap: Block) -> Advice:
        """A long gap gets advice for its last frame only."""
        self.heard = gap
        self.forecaster.skip(len(gap.cells))
        self._safeguard.skip(len(gap.cells))
        self._moments.skip()
        self._frame_advisor.skip(len(gap.cells))
        self._unreviewed = UnreviewedSlots(len(self.band.channels_hz), gap.end_slot)
        self._take_orders(until_slot=gap.end_slot)
        now = self.horizon.due_range(gap.first_slot, gap.end_slot)[-1]
        return self.policy.blind(now + self.horizon.lead_slots, Status.STALE)

    def _frame(self, now: int, nets: Floats, wants_tr: Flags | None) -> Advice:
        """Advises one frame, and learns when it is time."""
        slot = now + self.horizon.lead_slots
        if self._orders:
            self._take_orders(until_slot=slot)
        advice = self._frame_advisor.decide(now, slot, nets, wants_tr)
        self._best = advice.best
        self._frames += 1
        if self._frames % self._review_frames == 0:
            self._frame_advisor.review(self._unreviewed.take(now), now)
        return advice

    def _learn_results(self, now: int) -> None:
        """An exchange that got through met no burst, and one that was lost probably did."""
        self._take_orders(until_slot=now)
        while self._exchanges and self._exchanges[0][0] <= now:
            _, channel, first_slot, cells = self._exchanges.popleft()
            self._amend(channel, first_slot, cells[: max(now - first_slot, 0)], now)

    def _amend(self, channel: int, first_slot: int, cells: Cells, now: int) -> None:
        self._unreviewed.amend(channel, first_slot, cells)
        if features := default_features(self.forecaster):
            features.amend(channel, now - first_slot, cells)

    def _take_orders(self, until_slot: float) -> None:
        channels, slot_ms = range(len(self.band.channels_hz)), self.band.slot_ms
        while self._orders and self._orders[0][1] <= until_slot:
            order, slot = self._orders.popleft()
            self.link.orders[ORDER_NAMES[type(order)]] += 1
            match order:
                case OnAir(duration_ms, packet_ms):
                    self.link.note_on_air(slot, slot + duration_ms / slot_ms, self._chooser.current)
                    self._moments.note_exchange(packet_ms or duration_ms)
                    self._safeguard.set_exchange(slots := self._moments.exchange_slots)
                    self._chooser.exchange_frames = slots / self.horizon.frame_slots
                case Pin() | KeepOff():
                    self.policy.obey(order, slot)
                case Result(channel) if channel in channels:
                    self._take_result(order, slot)
                case Summary():
                    self.link.note_summary(order)
                    self._chooser.note_packets(order.in_time, order.missed, order.following)

    def _take_result(self, result: Result, slot: float) -> None:
        channel, delivered = result.channel, result.delivered
        frame_slots, sent = self.horizon.frame_slots, self.link.note_result(result)
        if self.link.is_shared:
            return
        # With no `$PLWT` to go by, the exchange is taken to have just ended.
        first, end = (sent.first_slot, sent.end_slot) if sent else (slot - frame_slots, slot)
        self._frame_advisor.note_result(int(first), int(end), channel, delivered)
        if sent and end - first <= MOST_PLACED_FRAMES * frame_slots:
            cells = implied_cells(sent.end_slot - sent.first_slot, delivered)
            self._exchanges.append((slot, channel, sent.first_slot, cells))
