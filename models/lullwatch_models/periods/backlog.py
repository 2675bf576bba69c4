"""Keeps a channel's unexplained bursts, and decides when to search them, and which."""

import cython
import numpy as np
from cython.cimports.libc.math import fabs, ilogb, sqrt
from cython.cimports.lullwatch_models.periods.search import (
    CAPACITY,
    MAX_TURNS,
    PRIOR_ODDS,
    STEP_COST,
    PeriodSearch,
)

from lullwatch_models.periods.search import Chain

CLASSES = cython.declare(cython.int, 12)
"""Bursts are classed by the octave of their length, so that short ones never crowd out the rest."""
SAVED_SLOTS = cython.declare(cython.double, 16_384)
"""Unspent effort is saved for this long, so that a new sender is searched for at once."""
WIDEST_BURST = cython.declare(cython.int, 32)
"""In channels."""

START = cython.declare(cython.int, 1)
END = cython.declare(cython.int, 2)
"""A burst's edges, as flags."""

_DIVISORS = (2, 3, 5, 7, 11, 13)


@cython.final
@cython.cclass
class Backlog:
    """The bursts that no known sender explains, oldest first."""

    _starts: cython.double[::1]
    _lengths: cython.float[::1]
    _edges: cython.schar[::1]  # Those that were seen. The others may lie further out.
    _channels: cython.short[::1]
    _count: cython.int
    _search: PeriodSearch
    _effort: cython.double  # The work that searches may take per slot, on average.
    _paid_until: cython.double  # The slot by which the searches so far will have been earned.
    _searched_at: cython.double[::1]  # For each class.

    def __init__(self, search: PeriodSearch, effort: float) -> None:
        self._starts, self._lengths = np.zeros(CAPACITY), np.zeros(CAPACITY, np.float32)
        self._edges, self._searched_at = np.zeros(CAPACITY, np.int8), np.zeros(CLASSES)
        self._channels = np.zeros(CAPACITY, np.int16)
        self._search, self._effort, self._paid_until = search, effort, -SAVED_SLOTS

    def add(
        self,
        start: cython.double,
        end: cython.double,
        start_seen: cython.bint,
        end_seen: cython.bint,
        idle_share: cython.double,
        channel: cython.short = 0,
    ) -> Chain | None:
        """Gives the likeliest chain that ends in this burst. A sure one leaves the backlog."""
        length: cython.double = max(end - start, 1)
        if self._count == CAPACITY:
            self._make_room()
        self._starts[self._count], self._lengths[self._count] = start, length
        self._edges[self._count] = START * start_seen + END * end_seen
        self._channels[self._count] = channel
        self._count += 1

        # In debt, the class that has waited longest goes first, so rare bursts are always searched.
        kind: cython.int = _class_of(length)
        if self._paid_until - end > end - self._searched_at[kind]:
            return None
        self._searched_at[kind] = end
        self._search.work, self._search.idle_share = 0, idle_share
        alike: cython.int = self._gather(1.1 * length + 2)
        chain: Chain | None = self._best_chain()
        # A sender's bursts may vary in length, or be lengthened by others that they run into.
        if start_seen and not (chain and chain.sure) and self._gather(4 * length + 32) > alike + 1:
            other = self._best_chain()
            if other and (not chain or other.sure or other.odds > 10 * chain.odds):
                chain = other
        self._paid_until = max(self._paid_until, end - SAVED_SLOTS)
        self._paid_until += self._search.work / self._effort
        return chain

    def odds_of_repeat(self, period: cython.double, reach: cython.double) -> cython.double:
        """How much likelier than chance it is that the newest burst repeats one `period` before."""
        search: PeriodSearch = self._search
        count: cython.int = self._count and self._gather(1.1 * self._lengths[self._count - 1] + 2)
        if count < 2:
            return 0
        wanted: cython.double = search.times[count - 1] - period
        nearest: cython.int = search.nearest(wanted, count - 1)
        if fabs(search.times[nearest] - wanted) > reach:
            return 0
        # Each burst within the period is one more phase tried, and one more chance of a match.
        return period / (2 * reach * (count - 1 - nearest) ** 2.0)

    @cython.cfunc
    def _gather(self, longest: cython.double) -> cython.int:
        """Hands the search the bursts that may be from the newest's sender, and counts them.

        One whose start was hidden is timed by its end. If the newest is such, so are all.
        """
        search: PeriodSearch = self._search
        length: cython.double = self._lengths[self._count - 1]
        by_end: cython.bint = not self._edges[self._count - 1] & START
        count: cython.int = 0
        latest: cython.double = -1e300
        row: cython.int
        for row in range(self._count):
            other: cython.double = self._lengths[row]
            edges: cython.int = self._edges[row]
            shortest: cython.double = 0.9 * length - 2 if edges == START + END else length / 8
            if shortest < other <= longest and (edges & END or not by_end):
                time: cython.double = self._starts[row]
                if by_end or not edges & START:
                    time += other - length
                if time > latest or row == self._count - 1:
                    latest = search.times[count] = max(time, latest + 1)
                    search.rows[count] = row
                    count += 1
        search.count = count
        search.work += self._count // 2
        return count

    @cython.cfunc
    def _best_chain(self) -> Chain | None:
        search: PeriodSearch = self._search
        odds: cython.double = search.best()
        if not odds:
            return None
        if odds > 100:
            odds = self._to_fundamental(odds)
        sure: cython.bint = odds >= search.sure_odds and search.links >= 4 and self._beats_luck()

        link: cython.int
        whole = []
        for link in range(search.links):
            row: cython.int = search.rows[search.places[link]]
            if self._edges[row] == START + END:
                whole.append(self._lengths[row])
        whole.sort()
        seen: cython.double = self._lengths[self._count - 1]
        length: cython.double = whole[(len(whole) - 1) // 2] if whole else seen
        start: cython.double = self._starts[self._count - 1]
        if not self._edges[self._count - 1] & START:
            start += seen - length
        turns: cython.int = search.turns[search.links - 1]
        spread: cython.double = sqrt(search.variance)
        search.work += 20 * STEP_COST
        channels = self._chain_channels() if search.whole_band else ()
        if sure:
            for link in range(search.links):
                self._lengths[search.rows[search.places[link]]] = 0
            self._close_gaps()
        heard: cython.int = search.links - 1
        return Chain(start, search.period, length, spread, turns, heard, odds, sure, channels)

    @cython.cfunc
    def _chain_channels(self) -> tuple[int, ...]:
        """Those of its bursts, and of any others that began with one: a wide burst is several."""
        search: PeriodSearch = self._search
        channels = []
        link: cython.int
        other: cython.int
        for link in range(search.links):
            row: cython.int = search.rows[search.places[link]]
            for other in range(max(row - WIDEST_BURST, 0), min(row + WIDEST_BURST, self._count)):
                if fabs(self._starts[other] - self._starts[row]) <= 1:
                    channels.append(self._channels[other])
        return tuple(channels)

    @cython.cfunc
    def _to_fundamental(self, odds: cython.double) -> cython.double:
        """A sender that misses turns can show first at a multiple of its period."""
        search: PeriodSearch = self._search
        for parts in _DIVISORS:
            while search.links > 2 and search.divides(parts):
                period: cython.double = search.period
                links: cython.int = min(search.links, MAX_TURNS // (2 * parts))
                shorter: cython.double = search.walk(period / parts, PRIOR_ODDS, True)
                if not shorter or search.links < links:
                    search.walk(period, PRIOR_ODDS, False)
                    return min(odds, 100)
                odds = max(odds, shorter)
        return odds

    @cython.cfunc
    def _beats_luck(self) -> cython.bint:
        """Whether the chain is still sure when chance gets the benefit of a shared grid."""
        search: PeriodSearch = self._search
        between: cython.int = search.places[0] - search.places[1]
        if search.links > MAX_TURNS // 3 and between <= 12:
            return True  # Too long and too plain to have been picked out by luck.
        luck: cython.double = search.luck_in_a_crowd() if search.whole_band else search.luck()
        sent: cython.double = (search.links - 1.0) / search.turns[search.links - 1]
        if not luck:
            return True
        return (sent / luck) ** (search.links - 2) >= search.sure_odds * between

    @cython.cfunc
    def _make_room(self) -> None:
        """Forgets an eighth of the bursts: the oldest of the classes that have most."""
        counts: cython.int[::1] = np.zeros(CLASSES, np.intc)
        excess: cython.int[::1] = np.zeros(CLASSES, np.intc)
        row: cython.int
        kind: cython.int
        for row in range(self._count):
            counts[_class_of(self._lengths[row])] += 1
        for _ in range(CAPACITY // 8):
            most: cython.int = 0
            for kind in range(CLASSES):
                most = kind if counts[kind] > counts[most] else most
            counts[most] -= 1
            excess[most] += 1
        for row in range(self._count):
            kind = _class_of(self._lengths[row])
            if excess[kind]:
                excess[kind] -= 1
                self._lengths[row] = 0
        self._close_gaps()

    @cython.cfunc
    def _close_gaps(self) -> None:
        """Drops the bursts whose length has been set to 0."""
        kept: cython.int = 0
        row: cython.int
        for row in range(self._count):
            self._starts[kept], self._lengths[kept] = self._starts[row], self._lengths[row]
            self._edges[kept], self._channels[kept] = self._edges[row], self._channels[row]
            kept += self._lengths[row] != 0
        self._count = kept


@cython.cfunc
@cython.exceptval(check=False)
def _class_of(length: cython.double) -> cython.int:
    return min(ilogb(max(length, 1)), CLASSES - 1)
