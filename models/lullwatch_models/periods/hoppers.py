# mypy: disable-error-code="attr-defined, has-type, no-any-return, valid-type, index, var-annotated"
"""Follows the senders that keep their period, but change channel. All times are in slots.

No channel hears enough of such a sender, so the bursts of the whole band are searched together.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter

import cython
import numpy as np
from cython.cimports.libc.math import fabs
from cython.cimports.lullwatch_models.periods.merging import in_step
from cython.cimports.lullwatch_models.periods.track import (
    MAX_EVIDENCE,
    NEVER,
    Track,
    alike_length,
    wrapped,
)

from lullwatch_models.periods.backlog import Backlog
from lullwatch_models.periods.search import Chain, PeriodSearch

MAX_HOPPERS = cython.declare(cython.int, 512)
FIXED_SHARE = cython.declare(cython.double, 0.75)
"""A sender that is on one channel in this share of its turns is left to that channel's tracker."""
LEAST_TURNS = cython.declare(cython.double, 3)
"""Before so many have been heard, one channel in all of them may be luck."""
MEMORY_TURNS = cython.declare(cython.double, 64)
PRIOR_TURNS = cython.declare(cython.double, 6)
"""Turns' worth of pull on a sender's channels toward those of the others."""
RATE_MEMORY_BURSTS = cython.declare(cython.double, 128)
LEAST_ODDS = cython.declare(cython.double, 3)
"""A band has so many bursts that weaker chains are nearly all luck."""
REPORT_SLOTS = cython.declare(cython.double, 3)
"""A burst is reported so long after its end."""
MOST_LUCK = cython.declare(cython.double, 0.5)
"""A track whose turns are so loose that this share would hold a burst anyway lives on luck."""
LIKELY_EVIDENCE = cython.declare(cython.double, 3)
"""In log-odds. A sender earns it with about two more turns than it was found on."""
CROWD = cython.declare(cython.int, 4)
"""Devices of one make share a period. With so many likely ones, a new burst like theirs is taken
for the first of one more, at `LEAST_ODDS`."""
CENSUS_BURSTS = cython.declare(cython.int, 32)
"""Crowds are looked for this often."""
_PERIOD = attrgetter("period")


@cython.final
@cython.cclass
class Hopper:
    """hoppers.pxd describes its fields, and those of `Hoppers`."""

    def __init__(self, track: Track, turns: float, visited: Sequence[int], channels: int) -> None:
        self.track, self._turns, self._unforeseen = track, turns, 1.0
        self._visits = np.zeros(channels, np.float32)
        for channel in visited:
            self._visit(channel)

    @property
    def listed(self) -> bool:
        return bool(self.track.listed and self.track.kept >= 1 and self._hops())

    @property
    def channels(self) -> tuple[int, ...]:
        """Those on which it has been heard."""
        return tuple(np.flatnonzero(np.asarray(self._visits) >= 0.5).tolist())

    @cython.cfunc
    def _hops(self) -> cython.bint:
        return self._turns < LEAST_TURNS or self._most_visits < FIXED_SHARE * self._turns

    @cython.cfunc
    def _visit(self, channel: cython.Py_ssize_t) -> cython.void:
        self._visits[channel] += 1
        self._most_visits = max(self._most_visits, self._visits[channel])

    @cython.cfunc
    def _hear(
        self,
        start: cython.double,
        end: cython.double,
        channel: cython.Py_ssize_t,
        foreseen: cython.bint,
    ) -> cython.void:
        """A wide burst is heard on several channels in one turn."""
        other: cython.Py_ssize_t
        if self.track.onset == NEVER:
            if self._turns >= MEMORY_TURNS:
                self._turns, self._most_visits = self._turns / 2, self._most_visits / 2
                for other in range(self._visits.shape[0]):
                    self._visits[other] /= 2
            self._turns += 1
            self._unforeseen += ((not foreseen) - self._unforeseen) / 8
        self._visit(channel)
        self.track.hear(start, end, True, True)


@cython.final
@cython.cclass
class Hoppers:
    """The channels' trackers `report` their bursts, in any order, and `settle` takes them."""

    def __init__(
        self, channels: int, search: PeriodSearch, effort: float, on_lost: Callable[[Hopper], None]
    ) -> None:
        self.hoppers, self._sure, self._crowds, self._reported = [], [], [], []
        self._backlog, self._on_lost = Backlog(search, effort), on_lost
        self._visits = np.full(channels, 1 / channels, np.float32)
        self._total_visits, self._soonest, self.explained_share = 1, NEVER, 0.0

    @cython.cfunc
    def report(
        self, start: cython.double, end: cython.double, channel: cython.int, period: cython.double
    ) -> cython.void:
        """`period` is that of the steady sender that the channel's tracker gave it to, or 0."""
        if not period or self._sure:
            self._reported.append((end, start, channel, period))

    def settle(self, now: cython.double) -> None:
        self._reported.sort()
        for end, start, channel, period in self._reported:
            self._take(start, end, channel, period)
        self._reported.clear()
        self._end_turns(now - REPORT_SLOTS)

    def recall(self, track: Track, visited: Sequence[int]) -> None:
        """Takes a sender from before a restart."""
        if len(self.hoppers) < MAX_HOPPERS:
            self.hoppers.append(Hopper(track, len(visited), visited, self._visits.shape[0]))
            self._soonest = 0

    def skip(self, now: cython.double) -> None:
        """Nothing was heard from the last `settle` until `now`, which counts against nobody."""
        one: Hopper
        for one in self.hoppers:
            while one.track.turn_end() <= now and not (one.track.is_lost() or one.track.recalled):
                one.track.next_turn()
        self._soonest = 0
        self._end_turns(now)

    def share(self, one: Hopper, channel: cython.Py_ssize_t) -> float:
        """The chance that a burst of its falls there, and no channel's own tracker expects it."""
        if not 0 <= channel < self._visits.shape[0]:
            raise IndexError(channel)
        usual: cython.double = self._visits[channel] / self._total_visits
        share: cython.double = one._visits[channel] + PRIOR_TURNS * usual
        return one._hops() * one._unforeseen * min(share / (one._turns + PRIOR_TURNS), 1)

    def paint(
        self, now: cython.double, channels: cython.Py_ssize_t[::1], curves: cython.float[:, ::1]
    ) -> None:
        """Adds to the `(channels, slots)` that begin at `now`."""
        row: cython.Py_ssize_t
        one: Hopper
        if channels.shape[0] != curves.shape[0]:
            raise ValueError(f"{curves.shape[0]} curves for {channels.shape[0]} channels")
        for one in self.hoppers:
            if one.track.due - one.track.reach <= now + curves.shape[1] and one._hops():
                for row in range(curves.shape[0]):
                    one.track.paint(now, curves[row], self.share(one, channels[row]))

    @cython.cfunc
    def _rate(self) -> cython.double:
        """Of the bursts that no channel's tracker explains, per slot."""
        return min(max((self._bursts + 1) / (self._silence + 1), 1e-5), 0.5)

    @cython.cfunc
    def _take(
        self, start: cython.double, end: cython.double, channel: cython.int, period: cython.double
    ) -> cython.void:
        one: Hopper
        claimed: cython.bint = period > 0
        likely: cython.bint = False
        self._end_turns(start)
        for one in self._sure if period else self.hoppers:
            track: Track = one.track
            if fabs(start - track.due) > track.reach or not _may_be(end - start, track.length):
                continue
            # One that takes its channels in a fixed order is also a slow sender on each of them.
            if not period or fabs(wrapped(period, track.period)) < track.reach:
                one._hear(start, end, channel, period > 0)
                claimed |= track.sure
                likely |= track.evidence >= LIKELY_EVIDENCE or track.recalled > 0
                if track.evidence >= LIKELY_EVIDENCE and one._hops():
                    self._visits[channel] += 1
                    self._total_visits += 1
        if not period:
            self._bursts += 1 - self._bursts / RATE_MEMORY_BURSTS
            self._silence += max(end - self._last_end, 0) - self._silence / RATE_MEMORY_BURSTS
            self.explained_share += (likely - self.explained_share) / CENSUS_BURSTS
            self._last_end, self._strays = end, self._strays + 1
            if self._strays % CENSUS_BURSTS == 0:
                self._find_crowds()
        if not claimed:
            self._search(start, end, channel, likely)

    @cython.cfunc
    def _search(
        self, start: cython.double, end: cython.double, channel: cython.int, likely: cython.bint
    ) -> cython.void:
        """`likely` says that the burst already has a likely sender."""
        chain = self._backlog.add(start, end, True, True, 1, channel)
        channels: cython.Py_ssize_t = self._visits.shape[0]
        crowd: Track = self._crowd_like(end - start)
        if chain is not None and crowd is not None and chain.period < crowd.period / 1.5:
            # In a crowd, another sender often falls at a simple fraction of one's period.
            slack: cython.double = 2 * crowd.reach
            chain = None if fabs(wrapped(crowd.period, chain.period)) <= slack else chain
        if chain is not None and (chain.sure or (chain.odds >= LEAST_ODDS and not likely)):
            self._admit(Hopper(Track(chain), chain.heard + 1, chain.channels, channels))
        if crowd is not None and not likely and not (chain and chain.sure):
            guess = Chain(start, crowd.period, end - start, crowd.spread, 0, 0, LEAST_ODDS, False)
            self._admit(Hopper(Track(guess), 1, (channel,), channels))

    @cython.cfunc
    def _crowd_like(self, length: cython.double) -> Track:
        """A sender from the largest crowd with such bursts, or None."""
        crowd: Track
        for crowd in self._crowds:
            if alike_length(length, crowd.length):
                return crowd
        return None

    @cython.cfunc
    def _in_a_crowd(self, track: Track) -> cython.bint:
        crowd: Track = self._crowd_like(track.length)
        return crowd is not None and fabs(track.period - crowd.period) <= crowd.reach

    @cython.cfunc
    def _admit(self, new: Hopper) -> cython.void:
        """Of two tracks that are one sender, the better stays."""
        old: Hopper
        weakest: Hopper = new
        if not new._hops():
            return
        new.track.catch_up(new.track.last + new.track.length)
        twins = [old for old in self.hoppers if _are_twins(old.track, new.track)]
        for old in twins:
            if not _is_better(new.track, old.track):
                return
        for old in twins:
            self._remove(old)
        self.hoppers.append(new)
        self._soonest = min(self._soonest, new.track.turn_end())
        if len(self.hoppers) > MAX_HOPPERS:
            for old in self.hoppers:
                weakest = old if _is_better(weakest.track, old.track) else weakest
            self._drop(weakest)
        if new.track.sure:
            self._sure.append(new)

    @cython.cfunc
    def _end_turns(self, now: cython.double) -> cython.void:
        if now < self._soonest:
            return
        one: Hopper
        lost = []
        self._soonest = NEVER
        for one in self.hoppers:
            track: Track = one.track
            was_sure: cython.bint = track.sure
            while track.turn_end() <= now and not track.is_lost():
                track.end_turn(self._rate())
            if track.evidence >= MAX_EVIDENCE and not track.sure and self._in_a_crowd(track):
                track.sure = True  # No period was searched for, so less can be put down to luck.
            if track.sure and not was_sure:
                self._sure.append(one)
            is_loose: cython.bint = 2 * track.reach * self._rate() > MOST_LUCK
            if track.is_lost() or (is_loose and not (track.missed or track.recalled)):
                lost.append(one)
            self._soonest = min(self._soonest, track.turn_end())
        for one in lost:
            self._drop(one)

    @cython.cfunc
    def _drop(self, one: Hopper) -> cython.void:
        self._remove(one)
        if one.listed and one.track.kept >= 2:
            self._on_lost(one)

    @cython.cfunc
    def _remove(self, one: Hopper) -> cython.void:
        self.hoppers.remove(one)
        if one.track.sure:
            self._sure.remove(one)

    @cython.cfunc
    def _find_crowds(self) -> cython.void:
        likely = [one.track for one in self.hoppers if one.track.evidence >= LIKELY_EVIDENCE]
        crowds: list[list[Track]] = []
        first: Track = None
        track: Track
        for track in sorted(likely, key=_PERIOD):
            if first is None or track.period - first.period > min(first.reach, track.reach):
                first = track
                crowds.append([])
            crowds[len(crowds) - 1].append(track)
        crowds.sort(key=len, reverse=True)
        self._crowds = [crowd[len(crowd) // 2] for crowd in crowds if len(crowd) >= CROWD]


@cython.cfunc
def _may_be(length: cython.double, usual: cython.double) -> cython.bint:
    """Payloads vary."""
    return usual / 2 - 1 <= length <= 2 * usual + 2


@cython.cfunc
def _are_twins(old: Track, new: Track) -> cython.bint:
    if not in_step(old, new) or not _may_be(new.length, old.length):
        return False
    period: cython.double = min(old.period, new.period)
    reach: cython.double = min(min(old.reach, new.reach), period / 8) + 0.5
    return fabs(wrapped(new.due - old.due, period)) <= reach


@cython.cfunc
def _is_better(track: Track, other: Track) -> cython.bint:
    if track.sure != other.sure:
        return track.sure
    if track.sure:
        return track.period < 0.75 * other.period
    return track.evidence > other.evidence
