"""Gives each request the free time in its window that is least likely to meet a neighbour."""

import math
from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from lullwatch_device.policy.booking.calendar import Calendar
from lullwatch_device.policy.booking.neighbours import Neighbours, meeting
from lullwatch_device.values.booking import (
    CLOCK_MODULUS,
    MAX_AHEAD_MS,
    MAX_BOOKINGS,
    MAX_CLOCK_PPM,
    MAX_LENGTH_MS,
    MAX_WITHIN_MS,
    BookedExchange,
    BookingAnswer,
    BookingRequest,
    BookingStatus,
    BookingSummary,
    Cancellation,
)
from lullwatch_models.occupancy import Floats
from lullwatch_models.periods.tracker import Turns

LEAST_GUARD_MS = 3.0  # For whole milliseconds at each end, and a line's delay.
ANSWER_MS = 20.0  # Nothing starts sooner than this, as the answer must get there first.
NOTICE_MS = 500.0  # The detector is told of a booking this long before: over any live block.
HEARD_BY_MS = 2000.0  # A base has spoken of a node by this long after its booking.
# These bound the work of one answer. A longer search finds nothing better.
SEARCH_MS = 30_000.0
SEARCH_STARTS = 512
SEARCH_TURNS = 128
SEARCH_CHANNELS = 8
TURNS_AROUND_MS = 1000.0  # A turn so close to the window may still stray into it.
# Each start's risk gets a random part of this, so the choice falls among the many that are nearly
# the best. Nodes then neither crowd together, nor stay in step with a sender that they hide.
TIE_RISK = 0.05
# Votes say where traffic that no turn stands for may fall, and each weighs this part of its risk.
VOTE_WEIGHT = 0.04
SHOWN = 32


class Booker:
    """Times are milliseconds on the source's clock."""

    def __init__(self, neighbours: Neighbours, seed: int) -> None:
        self.neighbours = neighbours
        self.calendar = Calendar()
        self._rng = np.random.default_rng(seed)
        self._on_time = self._missed = self._untold = self._refused = 0
        self._expected_missed = 0.0
        self._taken_to_ms = -math.inf
        self._short_notice: list[BookedExchange] = []

    def book(
        self, request: BookingRequest, now_ms: float, kept_off: Collection[int] = ()
    ) -> BookingAnswer:
        from_ms = round(now_ms) - (request.heard_ms or 0)
        self._forget_past(now_ms)
        found = self._find(request, from_ms, now_ms, kept_off)
        clock_ms = from_ms % CLOCK_MODULUS
        if isinstance(found, BookingStatus):
            self._refused += 1
            return BookingAnswer(request.id, found, clock_ms=clock_ms)
        self.calendar.add(found)
        if found.first_ms < self._taken_to_ms:
            self._short_notice.append(found)
        return BookingAnswer(
            request.id,
            BookingStatus.OK,
            round(found.start_ms - from_ms),
            found.channel,
            None if found.risk is None else round(1000 * found.risk),
            clock_ms,
            self.neighbours.band.channels_hz[found.channel],
        )

    def cancel(self, cancellation: Cancellation, now_ms: float) -> BookingAnswer:
        self._forget_past(now_ms)
        found = self.calendar.remove(cancellation.id)
        status = BookingStatus.CANCELLED if found else BookingStatus.NOT_FOUND
        return BookingAnswer(cancellation.id, status)

    def take_due(self, until_ms: float) -> list[BookedExchange]:
        """Those whose guards begin before then, each once. The agent must not listen in them."""
        due, self._short_notice = self._short_notice, []
        if until_ms > self._taken_to_ms:
            soon = self.calendar.between(self._taken_to_ms, until_ms)
            due += (one for one in soon if one.first_ms >= self._taken_to_ms)
            self._taken_to_ms = until_ms
        return due

    def summary(self, now_ms: float) -> BookingSummary:
        self._forget_past(now_ms)
        ahead = self.calendar.between(now_ms, math.inf)
        soonest = tuple(replace(one, start_ms=one.start_ms - now_ms) for one in ahead[:SHOWN])
        counts = self._on_time, self._missed, self._expected_missed, self._untold, self._refused
        return BookingSummary(len(ahead), soonest, *counts)

    def _forget_past(self, now_ms: float) -> None:
        for old in self.calendar.between(-math.inf, now_ms - HEARD_BY_MS):
            if old.end_ms < now_ms - HEARD_BY_MS:
                self.calendar.remove(old.id)
                self._count(old, is_on_time=False)

    def _count(self, old: BookedExchange, is_on_time: bool) -> None:
        if not old.is_report:
            self._untold += 1
            return
        self._on_time += is_on_time
        self._missed += not is_on_time
        self._expected_missed += old.risk or 0

    def _find(
        self, request: BookingRequest, from_ms: int, now_ms: float, kept_off: Collection[int]
    ) -> BookedExchange | BookingStatus:
        if not _is_valid(request):
            return BookingStatus.INVALID
        named = request.channels(len(self.neighbours.band.channels_hz))
        old = self.calendar.remove(request.id)
        is_on_time = bool(old and abs(from_ms - old.start_ms) <= old.guard_ms + LEAST_GUARD_MS)
        if old and old.first_ms <= now_ms:
            self._count(old, is_on_time)
        if request.heard_ms is not None and named and not is_on_time:
            self.neighbours.disown(named[0], request.length_ms)
        if len(self.calendar) >= MAX_BOOKINGS:
            return BookingStatus.TOO_MANY
        if not (channels := [one for one in named if one not in kept_off]):
            return BookingStatus.NO_CHANNEL

        drift_ms = (request.opens_ms + request.within_ms) * request.clock_ppm / 1e6
        guard_ms, length_ms = LEAST_GUARD_MS + drift_ms, request.length_ms
        # Where the window allows, the exchange stays inside it whichever way the clock errs.
        slack_ms = max(request.within_ms - length_ms, 0)
        inset_ms = min(math.ceil(guard_ms), slack_ms // 4)
        first_ms = max(from_ms + request.opens_ms + inset_ms, math.ceil(now_ms + ANSWER_MS))
        last_ms = from_ms + request.opens_ms + slack_ms - inset_ms
        if not (free := self._free_starts(first_ms, last_ms, length_ms, guard_ms)):
            return BookingStatus.NO_ROOM
        start_ms, channel, risk = self._best(free, channels, length_ms, drift_ms / 2, now_ms)
        is_report = request.heard_ms is not None
        return BookedExchange(request.id, start_ms, length_ms, guard_ms, channel, risk, is_report)

    def _free_starts(
        self, first_ms: int, last_ms: int, length_ms: int, guard_ms: float
    ) -> list[tuple[int, int]]:
        """The first and last whole millisecond of each stretch in which the exchange can start."""
        free: list[tuple[int, int]] = []
        margin_ms = guard_ms + length_ms + 1
        for low_ms, high_ms in self.calendar.gaps(first_ms - margin_ms, last_ms + margin_ms):
            if free and low_ms > free[0][0] + SEARCH_MS:
                break
            low = max(math.ceil(low_ms + guard_ms), first_ms)
            high = min(math.floor(high_ms - length_ms - guard_ms), last_ms)
            if low <= high:
                free.append((low, min(high, low + int(SEARCH_MS))))
        return free

    def _best(
        self,
        free: list[tuple[int, int]],
        channels: list[int],
        length_ms: int,
        doubt_ms: float,
        now_ms: float,
    ) -> tuple[float, int, float | None]:
        """The start, the channel and the risk."""
        first_ms, last_ms, neighbours = free[0][0], free[-1][1], self.neighbours
        around_ms = first_ms - TURNS_AROUND_MS, last_ms + length_ms + TURNS_AROUND_MS
        backgrounds = {one: neighbours.background(one, first_ms, length_ms) for one in channels}
        # A channel that has not been heard is the last choice.
        costs = {one: 2 if risk is None else risk for one, risk in backgrounds.items()}
        least = math.inf
        for channel in sorted(channels, key=costs.__getitem__)[:SEARCH_CHANNELS]:
            if costs[channel] >= least:
                break
            own, until_ms = _soonest(neighbours.turns(channel, *around_ms), first_ms, length_ms)
            starts_ms = _spread_over(free, max(min(last_ms, until_ms), first_ms))
            chances = meeting(own, starts_ms, length_ms, doubt_ms)
            sums = chances.sum(axis=0)
            if (cost := costs[channel] + sums.min()) < least:
                least, best = cost, (channel, starts_ms, chances, sums)
        channel, starts_ms, chances, sums = best
        if background := backgrounds[channel]:
            votes = neighbours.votes(channel, starts_ms, length_ms, now_ms)
            sums += VOTE_WEIGHT * background * votes
        place = (sums + TIE_RISK * self._rng.random(len(sums))).argmin()
        clear = float(np.prod(1 - chances[:, place]))
        risk = None if background is None else 1 - clear * (1 - background)
        return float(starts_ms[place]), channel, risk


def _is_valid(request: BookingRequest) -> bool:
    return (
        request.opens_ms <= MAX_AHEAD_MS
        and request.within_ms <= MAX_WITHIN_MS
        and 0 < request.length_ms <= MAX_LENGTH_MS
        and request.clock_ppm <= MAX_CLOCK_PPM
        and (request.heard_ms or 0) <= MAX_LENGTH_MS
    )


def _soonest(turns: Turns, first_ms: int, length_ms: int) -> tuple[Turns, float]:
    """Not too many of the turns, and the last start that they cover."""
    if len(turns.chance) <= SEARCH_TURNS:
        return turns, math.inf
    rows = np.argsort(np.abs(turns.start_slot - first_ms))[:SEARCH_TURNS]
    return Turns._make(column[rows] for column in turns), turns.start_slot[rows].max() - length_ms


def _spread_over(free: list[tuple[int, int]], last_ms: float) -> Floats:
    """Starts to try: both ends of each stretch, and evenly between."""
    lows, highs = np.array([one for one in free if one[0] <= last_ms], np.float64).T
    even = np.linspace(lows[0], last_ms, SEARCH_STARTS).round()
    inside = even[even <= highs[np.searchsorted(lows, even, side="right") - 1]]
    return np.concatenate([lows, highs[highs <= last_ms], inside])
