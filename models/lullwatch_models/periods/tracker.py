"""The period tracker of a whole band, as the forecaster and `survey` use it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lullwatch_models.occupancy import Band, Cells, Floats, Ints
from lullwatch_models.periods import channel as kernel
from lullwatch_models.periods.hoppers import Hopper, Hoppers
from lullwatch_models.periods.search import Chain, PeriodSearch
from lullwatch_models.periods.track import Track

EFFORT_PER_MS = 4.0
"""The bursts that one channel's searches may look at. It bounds their cost on any traffic."""
MAX_EFFORT_PER_SLOT = 128.0
"""Long slots are mostly replayed from files, far faster than they were heard."""
SURE_ODDS = 1e6
"""Chance reaches these odds in fewer than one search in a million."""
BAND_EFFORT = 4
"""The search for hoppers gets as much as this many channels."""
STEP_SLOTS = 256
"""Hoppers are brought up to date this often."""


@dataclass(frozen=True)
class Sender:
    """One that the tracker is sure of. Times count from the first slot learnt."""

    period_slots: float
    length_slots: float
    spread_slots: float
    """The standard deviation of one interval."""
    sent_share: float
    """Of its recent turns that we could hear, those that it used."""
    first_slot: float
    last_slot: float
    """Where its first burst and its latest began."""
    intervals: int
    """How many of its bursts were heard after the first."""
    channels: tuple[int, ...] = ()
    """Those on which it has been heard. A hopper has several."""

    @property
    def turns(self) -> int:
        return round((self.last_slot - self.first_slot) / self.period_slots)

    @property
    def hops(self) -> bool:
        return len(self.channels) > 1

    def is_part_of(self, hopper: "Sender") -> bool:
        """Whether this is what one channel hears of `hopper`: bursts that fall on its turns."""
        if not set(self.channels) < set(hopper.channels):
            return False
        period, spread = hopper.period_slots, max(self.spread_slots, hopper.spread_slots) + 0.5
        # Compared where both were heard, since a clock that wanders is known nowhere else.
        slot = min(self.first_slot, self.last_slot, key=lambda at: abs(at - hopper.last_slot))
        turns_off = min(abs(slot - hopper.last_slot) / period, hopper.turns)
        slack = 3 * spread * (1 + math.sqrt(turns_off))
        period_slack = 3 * spread * self.period_slots / period / math.sqrt(self.intervals)
        return (
            self.period_slots > period / 1.5
            and abs(math.remainder(self.period_slots, period)) <= period_slack
            and abs(math.remainder(slot - hopper.last_slot, period)) <= slack
            and 0.5 <= (self.length_slots + 2) / (hopper.length_slots + 2) <= 2
        )


class Turns(NamedTuple):
    """Bursts that senders are expected to send. A hopper's turn has a row for each channel."""

    channel: Ints
    start_slot: Floats
    length_slots: Floats
    spread_slots: Floats
    """The standard deviation of the start."""
    chance: Floats


class PeriodTracker:
    """What it finds never depends on how the slots are cut into blocks."""

    def __init__(
        self,
        band: Band,
        effort_per_ms: float = EFFORT_PER_MS,
        on_lost: Callable[[Sender], None] = lambda _: None,
        sure_odds: float = SURE_ODDS,
        finds_hoppers: bool = True,
    ) -> None:
        """`on_lost` is given the record of each sender that falls silent."""

        def report(channel: int, track: Track) -> None:
            on_lost(_sender(track, (channel,)))

        def report_hopper(hopper: Hopper) -> None:
            on_lost(_sender(hopper.track, hopper.channels))

        search, count = PeriodSearch(sure_odds), len(band.channels_hz)
        effort = min(effort_per_ms * max(band.slot_ms, 1), MAX_EFFORT_PER_SLOT)
        self._channels = [
            kernel.Channel(search, effort, band.errors, partial(report, channel))
            for channel in range(count)
        ]
        self._hoppers: Hoppers | None = None
        if finds_hoppers and count > 1:
            search = PeriodSearch(sure_odds, whole_band=True)
            self._hoppers = Hoppers(count, search, BAND_EFFORT * effort, report_hopper)
            for number, channel in enumerate(self._channels):
                channel.report_to(self._hoppers, number)

    def learn(self, cells: Cells) -> None:
        """Takes the next `(channels, slots)`."""
        if not self._hoppers:
            kernel.learn(self._channels, cells)
            return
        while cells.shape[1]:
            slots = STEP_SLOTS - self.slots_learnt(0) % STEP_SLOTS
            kernel.learn(self._channels, cells[:, :slots])
            if cells.shape[1] >= slots:
                self._hoppers.settle(self.slots_learnt(0))
            cells = cells[:, slots:]

    def skip(self, slots: int) -> None:
        """Takes a gap in every channel. Senders whose clocks are steady enough keep their phase."""
        now = self.slots_learnt(0)
        for channel in self._channels:
            channel.skip(slots)
        if self._hoppers:
            self._hoppers.settle(now)
            self._hoppers.skip(now + slots)

    def add_burst(self, channel: int, slot: int) -> None:
        """For a source of events: takes idle slots up to `slot`, and then a short burst."""
        self._channels[channel].add_burst(slot)

    def predict(self, curves: Floats, channels: Sequence[int] | None = None) -> None:
        """Fills a float32 `(channels, slots)` with each coming slot's chance of being busy."""
        kernel.predict(self._some(channels), curves)
        if self._hoppers:
            numbers = np.array(range(len(curves)) if channels is None else channels, np.intp)
            self._hoppers.paint(self.slots_learnt(0), numbers, curves)

    def turns(
        self, first_slot: float, end_slot: float, channels: Sequence[int] | None = None
    ) -> Turns:
        """All that may touch these slots, however far ahead they are, in no order.

        Senders that are not yet sure are among them, with a lower chance.
        """
        some = range(len(self._channels)) if channels is None else channels
        tracks = [(one, [(n, 1.0)]) for n in some for one in self._channels[n].tracks[:]]
        if self._hoppers:
            share = self._hoppers.share
            tracks += [
                (one.track, [(n, share(one, n)) for n in some])
                for one in self._hoppers.hoppers[:]
                if one.track.turns_between(first_slot, end_slot)
            ]
        rows = [
            (channel, start, track.length, spread, chance * weight)
            for track, places in tracks
            for start, spread, chance in track.turns_between(first_slot, end_slot)
            for channel, weight in places
            if weight
        ]
        channel, *rest = np.array(rows, np.float64).reshape(-1, len(Turns._fields)).T
        return Turns(channel.astype(np.int64), *rest)

    def unplaced_rate(self, channel: int, slot: float) -> float:
        """Bursts per slot that `turns` leaves out by then: strays, and turns that run together."""
        tracks = self._channels[channel].tracks[:]
        lost = (one for one in tracks if not one.turns_between(slot, slot + one.period))
        strays = float(self.strays([channel])[0, 1]) * (1 - self.hopped_share)
        return strays + sum(one.sent / one.period for one in lost)

    def strays(self, channels: Sequence[int] | None = None) -> Floats:
        """`(channels, 3)`: what the curves leave out.

        The first two are the bursts that no sender explains, per idle slot: lately, and over a
        longer time. The third is the share of the latest bursts that senders do explain.
        """
        some = self._some(channels)
        numbers = np.empty((len(some), 3), np.float32)
        kernel.describe(some, numbers)
        return numbers

    @property
    def hopped_share(self) -> float:
        """Of the latest bursts that no channel's own senders explain, those that hoppers do."""
        return self._hoppers.explained_share if self._hoppers else 0.0

    def slots_learnt(self, channel: int) -> int:
        return int(self._channels[channel].now)

    def senders(self, channel: int) -> list[Sender]:
        """What one channel's own tracker has, shortest period first."""
        found = [
            _sender(one, (channel,)) for one in self._channels[channel].tracks[:] if one.listed
        ]
        return sorted(found, key=lambda sender: sender.period_slots)

    def hoppers(self) -> list[Sender]:
        some = self._hoppers.hoppers[:] if self._hoppers else []
        return [_sender(one.track, one.channels) for one in some if one.listed]

    def all_senders(self) -> list[Sender]:
        """Each once, shortest period first. Another thread may ask while this one learns."""
        hoppers = self.hoppers()
        fixed = [
            sender
            for channel in range(len(self._channels))
            for sender in self.senders(channel)
            if not any(map(sender.is_part_of, hoppers))
        ]
        return sorted(fixed + hoppers, key=lambda sender: sender.period_slots)

    def recall(self, senders: Iterable[Sender], clock_error_slots: float) -> None:
        """Takes senders from before a restart, with their times moved to this tracker's count.

        None of them is forecast until it has been heard again.
        """
        now = self.slots_learnt(0)
        for one in senders:
            turns = max((now - one.last_slot) // one.period_slots, 0)
            start = one.last_slot + turns * one.period_slots
            known = max(one.turns, 1)
            chain = Chain(
                start, one.period_slots, one.length_slots, one.spread_slots, known,
                max(one.intervals, 1), odds=1, sure=False,
            )  # fmt: skip
            drift = (one.spread_slots**2 + 0.2) * turns * (1 + turns / known)
            track = Track(chain)
            track.recall(one.sent_share, clock_error_slots**2 + drift)
            if not one.hops:
                self._channels[one.channels[0]].recall(track)
            elif self._hoppers:
                self._hoppers.recall(track, one.channels)

    def _some(self, channels: Sequence[int] | None) -> list[kernel.Channel]:
        return self._channels if channels is None else [self._channels[n] for n in channels]


def _sender(track: Track, channels: tuple[int, ...]) -> Sender:
    return Sender(
        period_slots=(track.last - track.first) / track.turns,
        length_slots=track.length,
        spread_slots=track.spread,
        sent_share=track.sent,
        first_slot=track.first,
        last_slot=track.last,
        intervals=int(track.heard),
        channels=channels,
    )
