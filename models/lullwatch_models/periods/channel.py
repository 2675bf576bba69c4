# mypy: disable-error-code="no-any-return"
"""Follows the periodic senders on one channel, burst by burst. All times are in slots."""

from collections.abc import Callable

import cython
from cython.cimports.libc.math import ceil, fabs, floor, log, sqrt
from cython.cimports.lullwatch_models.periods.hoppers import Hoppers
from cython.cimports.lullwatch_models.periods.merging import absorbs
from cython.cimports.lullwatch_models.periods.strays import StrayRates
from cython.cimports.lullwatch_models.periods.track import (
    NEVER,
    RECALL_EVIDENCE,
    ROUNDING,
    Track,
    alike_length,
    wrapped,
)
from cython.cimports.lullwatch_models.periods.transmission import Transmission

from lullwatch_models.occupancy import SensingErrors
from lullwatch_models.periods.backlog import Backlog
from lullwatch_models.periods.search import PeriodSearch

MAX_SENDERS = cython.declare(cython.int, 128)
TICK_SLOTS = cython.declare(cython.int, 64)
"""What no burst brings about, such as noticing a missed turn, is done this often."""
RATE_MEMORY_TICKS = cython.declare(cython.double, 128)
MAX_BRIDGED_SLOTS = cython.declare(cython.int, 32)
"""A burst is taken to go on through this many unknown slots, if it is there after them."""
HOLE_SLOTS = 2
"""From a source that misses busy slots, so short a hole doesn't end a burst."""
_HOLE_SLOTS = cython.declare(cython.int, HOLE_SLOTS)
STEADY_SHARE = cython.declare(cython.double, 0.6)
"""A sender that uses fewer of its turns here may be on another channel in the rest."""


@cython.final
@cython.cclass
class Channel:
    """Cuts slots into bursts, gives each to the senders that are due, and searches the rest."""

    tracks = cython.declare(list, visibility="readonly")
    now = cython.declare(cython.longlong, visibility="readonly")
    _on_lost: Callable[[Track], None]  # Is called with each sure track that ends.
    _hoppers: Hoppers  # Or None.
    _number: cython.int
    # The burst that they have yet to be shown, unless its end is 0.
    _held_start: cython.double
    _held_end: cython.double
    _held_period: cython.double
    _backlog: Backlog
    _strays: StrayRates
    _transmission: Transmission
    _has_false_alarms: cython.bint
    _soonest: cython.double  # No track's turn begins before this.

    # Means per slot, over the last `RATE_MEMORY_TICKS`, and the counts toward the next tick.
    _ticks: cython.double
    _idle_share: cython.double
    _burst_rate: cython.double
    _idle_slots: cython.longlong
    _bursts: cython.int

    # The burst on the air.
    _hole_slots: cython.int  # It goes on through this many idle slots.
    _last_cell: cython.schar
    _deaf_since: cython.longlong
    _on_air: cython.bint
    _start: cython.longlong
    _end: cython.longlong
    _unknown_before: cython.longlong
    _unknown_after: cython.longlong
    _idle_after: cython.longlong

    def __init__(
        self,
        search: PeriodSearch,
        effort: float,
        errors: SensingErrors,
        on_lost: Callable[[Track], None],
    ) -> None:
        self.tracks, self._backlog, self._on_lost = [], Backlog(search, effort), on_lost
        self._strays, self._transmission = StrayRates(errors.false_alarm_rate), Transmission()
        self._has_false_alarms = errors.false_alarm_rate > 0
        self._hole_slots = HOLE_SLOTS if errors.miss_rate else 0
        self._last_cell, self._idle_share = -1, 1
        self._deaf_since = -MAX_BRIDGED_SLOTS - 1

    def report_to(self, hoppers: Hoppers, number: int) -> None:
        """From now on it shows them its bursts, as those of the channel with this number."""
        self._hoppers, self._number = hoppers, number

    def recall(self, track: Track) -> None:
        """Takes a sender from before a restart."""
        self._admit(track)

    def skip(self, slots: cython.longlong) -> None:
        """Takes unknown slots, however many, in no time."""
        if slots > 0:
            self._take_run(-1, slots)
            self._settle()

    def add_burst(self, slot: cython.longlong) -> None:
        """Takes idle slots up to `slot`, however many, and then a burst of one slot."""
        if slot >= self.now:
            self._take_run(0, slot - self.now)
            self._take_run(1, 1)
            self._take_run(0, self._hole_slots + 1)
            if self._transmission.is_open:
                self._search()

    @cython.cfunc
    def learn(self, cells: cython.const[cython.schar][:]) -> None:  # type: ignore[valid-type]
        done: cython.Py_ssize_t = 0
        while done < cells.shape[0]:
            tick: cython.int = TICK_SLOTS - self.now % TICK_SLOTS
            stop: cython.Py_ssize_t = min(done + tick, cells.shape[0])
            while done < stop:
                cell: cython.schar = cells[done]
                first: cython.Py_ssize_t = done
                while done < stop and cells[done] == cell:
                    done += 1
                self._take_run(cell, done - first)
            if self.now % TICK_SLOTS == 0:
                self._tick()

    @cython.cfunc
    def _take_run(self, cell: cython.schar, slots: cython.longlong) -> None:
        """Takes equal cells: busy if positive, idle if 0, and else unknown."""
        unknown: cython.longlong = self.now - self._deaf_since if self._last_cell < 0 else 0
        if cell < 0:
            self._deaf_since = self.now - unknown
            if self._on_air:
                self._unknown_after += slots * (self._idle_after == 0)
                if self.now + slots - self._end > MAX_BRIDGED_SLOTS:
                    self._unknown_after += MAX_BRIDGED_SLOTS * (self._idle_after == 0)
                    self._end_burst()
        else:
            if unknown and not self._on_air:
                self._note_deafness(self._deaf_since, self.now)
            if cell == 0:
                self._idle_slots += slots
                self._idle_after += slots * self._on_air
                if self._on_air and self._idle_after > self._hole_slots:
                    self._end_burst()
            else:
                if not self._on_air:
                    self._on_air, self._start, self._unknown_before = True, self.now, unknown
                self._end, self._idle_after, self._unknown_after = self.now + slots, 0, 0
        self._last_cell = cell
        self.now += slots

    @cython.cfunc
    def _tick(self) -> None:
        self._ticks = min(self._ticks + 1, RATE_MEMORY_TICKS)
        weight: cython.double = 1 / self._ticks
        self._idle_share += weight * ((self._idle_slots + 0.1) / TICK_SLOTS - self._idle_share)
        self._burst_rate += weight * ((self._bursts + 1e-4) / TICK_SLOTS - self._burst_rate)
        self._strays.tick(self._idle_slots)
        self._idle_slots = self._bursts = 0
        self._settle()

    @cython.cfunc
    def _settle(self) -> None:
        settled: cython.double = self._start if self._on_air else self.now
        self._end_transmission(settled)
        self._report(settled)
        if not self._on_air:
            if self._last_cell < 0:
                self._note_deafness(self._deaf_since, self.now)
            self._end_turns(settled)
        elif self.now - self._start > 16 * TICK_SLOTS:
            self._note_deafness(self._start + 8 * TICK_SLOTS, self.now - 8 * TICK_SLOTS)

    @cython.cfunc
    def _rate(self) -> cython.double:
        return min(max(self._burst_rate / self._idle_share, 1e-5), 0.5)

    @cython.cfunc
    def _end_turns(self, now: cython.double) -> None:
        """Ends the turns that are over by `now`, and drops the tracks that are lost."""
        if now < self._soonest:
            return
        track: Track
        lost: cython.bint = False
        self._soonest = NEVER
        for track in self.tracks:
            while track.turn_end() <= now and not track.is_lost():
                track.end_turn(self._rate())
            lost |= track.is_lost()
            self._soonest = min(self._soonest, track.due - track.reach)
        if lost:
            for track in self.tracks[:]:
                if track.is_lost():
                    self._drop(track)

    @cython.cfunc
    def _drop(self, track: Track) -> None:
        self.tracks.remove(track)
        if track.listed and track.kept >= 2:
            self._on_lost(track)

    @cython.cfunc
    def _note_deafness(self, start: cython.double, end: cython.double) -> None:
        """A turn that is due while we can't hear counts neither for its sender nor against it."""
        if end < self._soonest:
            return
        track: Track
        for track in self.tracks:
            while track.due - track.reach < end and not track.is_lost():
                margin: cython.double = track.reach / 4
                track.hidden |= start - margin <= track.due + 0.5 <= end + margin
                if track.turn_end() > end:
                    break
                track.end_turn(self._rate())

    @cython.cfunc
    def _end_burst(self) -> None:
        self._on_air = False
        self._bursts += 1
        start: cython.double = self._start
        end: cython.double = self._end
        start_seen: cython.bint = not self._unknown_before
        end_seen: cython.bint = not self._unknown_after
        steady_period: cython.double = 0

        if end >= self._soonest:
            self._end_turns(start)
            track: Track
            strongest: cython.double = 0
            for track in self.tracks:
                if track.claim(start, end) > strongest:
                    strongest = track.claim(start, end)
                    steady_period = track.period if track.sent > STEADY_SHARE else 0
            for track in self.tracks:
                while track.due - track.reach < end and not track.is_lost():
                    # A start that is far likelier another sender's says nothing about this one.
                    its_own: cython.bint = track.claim(start, end) >= strongest / 4
                    track.hear(start, end, start_seen and its_own, end_seen)
                    if track.due + track.period - track.reach >= end:
                        break
                    track.end_turn(self._rate())
            self._explain(start, end, start_seen, end_seen)
        else:
            self._add_unexplained(start, end, start_seen, end_seen)
        self._strays.end_burst(start_seen)
        self._report(start)
        if self._held_end:
            self._held_end = end
        elif start_seen:
            self._held_start, self._held_end, self._held_period = start, end, steady_period
        if self._unknown_after:
            self._note_deafness(self._end, min(self._end + self._unknown_after, self.now))

    @cython.cfunc
    def _report(self, now: cython.double) -> None:
        """Shows the hoppers a burst, once more than a hole has followed it."""
        if self._held_end and now - self._held_end > _HOLE_SLOTS:
            start, end, self._held_end = self._held_start, self._held_end, 0
            if self._hoppers is not None and end - start > self._has_false_alarms:
                self._hoppers.report(start, end, self._number, self._held_period)

    @cython.cfunc
    def _explain(
        self,
        start: cython.double,
        end: cython.double,
        start_seen: cython.bint,
        end_seen: cython.bint,
    ) -> None:
        """Trims off the ends of a burst that sure senders account for, and keeps what is left."""
        track: Track
        trimmed: cython.bint = True
        while trimmed and start < end:
            trimmed = False
            for track in self.tracks:
                if not track.sure or start >= end:
                    continue
                # Its burst of this turn, or its last: a long burst outlasts some of its turns.
                seen: cython.bint = track.onset != NEVER or track.last >= start - track.reach
                slack: cython.double = 0 if seen else track.reach / 2
                low: cython.double = track.onset if track.onset != NEVER else track.due
                low = track.last if track.last >= start - track.reach else low
                high: cython.double = ceil(low + track.length + 3 * track.length_spread + slack)
                low = floor(low - slack)
                if low <= start < high:
                    start, start_seen, trimmed = high, False, True
                elif start < low < end <= high + 1:
                    end, end_seen, trimmed = low, False, True
        if end - start > 1 or (start < end and start_seen):
            self._add_unexplained(start, end, start_seen, end_seen)

    @cython.cfunc
    def _add_unexplained(
        self,
        start: cython.double,
        end: cython.double,
        start_seen: cython.bint,
        end_seen: cython.bint,
    ) -> None:
        if start_seen:
            self._strays.add(end - start)
        # An edge in a short unknown stretch is put somewhere in it. Always the same place would
        # give bursts the rhythm of our own listening.
        most: cython.double = min((end - start) / 2, MAX_BRIDGED_SLOTS)
        dither: cython.double = (self._start % 65_521 * 40_503 % 65_521) / 65_521.0
        if start == self._start and 0 < self._unknown_before <= most:
            start, start_seen = start - floor(dither * (self._unknown_before + 1)), True
        if end == self._end and 0 < self._unknown_after <= most:
            end, end_seen = end + floor(dither * (self._unknown_after + 1)), True

        self._end_transmission(start)
        self._transmission.add(start, end, start_seen, end_seen)
        if self._transmission.longest_pause() < 2:
            self._search()

    @cython.cfunc
    def _end_transmission(self, now: cython.double) -> None:
        """Searches for its sender, if nothing from `now` on can be a part of it."""
        latest: Transmission = self._transmission
        if latest.is_open and now - latest.end > latest.longest_pause():
            self._search()

    @cython.cfunc
    def _search(self) -> None:
        latest: Transmission = self._transmission
        latest.is_open = False
        if not (latest.start_seen or latest.end_seen):
            return
        chain = self._backlog.add(
            latest.start, latest.end, latest.start_seen, latest.end_seen, self._idle_share
        )
        # Among a detector's many false alarms, a few always line up by chance.
        if chain is not None and (chain.sure or chain.length > 1 or not self._has_false_alarms):
            self._admit(Track(chain))
            if chain.sure:
                idle_slots: cython.double = chain.turns * chain.period * self._idle_share
                self._strays.take_back(chain.heard + 1, chain.length, idle_slots)
        if latest.start_seen and not (chain and chain.sure):
            self._find_recalled(latest.start, latest.end - latest.start)
            self._find_halves(latest.start, latest.end - latest.start)

    @cython.cfunc
    def _find_halves(self, start: cython.double, length: cython.double) -> None:
        """A sender is found at twice its period if every other turn was missed or hidden."""
        track: Track
        for track in self.tracks:
            if not track.sure or length < track.length / 2:
                continue
            reach: cython.double = 2.5 * sqrt(track.variance) + 0.6
            if fabs(wrapped(start - track.due + track.period / 2, track.period)) > reach:
                continue
            track.halves -= log(min(4 * reach * self._transmission.burst_rate(), 1))
            if track.halves > 7 + 2 * log(track.kept + 1) and track.period > 6:
                track.period, track.turns = track.period / 2, 2 * track.turns + 1
                track.restart_at(start)
                track.halves, self._soonest = 0, 0
                track.catch_up(self.now)

    @cython.cfunc
    def _find_recalled(self, start: cython.double, length: cython.double) -> None:
        """The clock may be wrong after a restart, so a recalled period is tried at any phase."""
        track: Track
        for track in self.tracks:
            if not track.recalled or not alike_length(length, track.length):
                continue
            reach: cython.double = 4 * sqrt(track.variance + ROUNDING) + 1e-4 * track.period
            odds: cython.double = self._backlog.odds_of_repeat(track.period, reach)
            likelier: cython.bint = odds > 0 and log(odds) - 2 > max(track.evidence, 0)
            if likelier and (track.doubt or track.onset == NEVER):
                track.evidence = min(log(odds) - 2, RECALL_EVIDENCE - 1)
                track.restart_at(start)
                track.next_turn()
                self._soonest = 0

    @cython.cfunc
    def _admit(self, new: Track) -> None:
        if not new.doubt:
            new.catch_up(self.now)
        track: Track
        weakest: Track = new
        period: cython.double = 0
        while period != new.period:
            period = new.period
            for track in self.tracks[:]:
                due: cython.double = track.due
                length: cython.double = track.length
                if absorbs(self.tracks, self.now, track, new):
                    if track.due != due or track.length != length:
                        self._soonest = 0
                    return
        for track in self.tracks:
            if (track.sure, track.evidence) < (weakest.sure, weakest.evidence):
                weakest = track
        self.tracks.append(new)
        self._soonest = min(self._soonest, new.due - new.reach)
        if len(self.tracks) > MAX_SENDERS:
            self._drop(weakest)


def learn(channels: list[Channel], cells: cython.const[cython.schar][:, :]) -> None:  # type: ignore[valid-type]
    """Gives each of `channels` its row of `(channels, slots)`."""
    if len(channels) != cells.shape[0]:
        raise ValueError(f"{cells.shape[0]} rows of cells for {len(channels)} channels")
    row: cython.Py_ssize_t
    for row in range(cells.shape[0]):
        cython.cast(Channel, channels[row], typecheck=True).learn(cells[row])


def describe(channels: list[Channel], numbers: cython.float[:, :]) -> None:
    """Fills `(channels, 3)` as `StrayRates.describe` does."""
    if (len(channels), 3) != (numbers.shape[0], numbers.shape[1]):
        raise ValueError(f"there must be 3 numbers for each of {len(channels)} channels")
    row: cython.Py_ssize_t
    for row in range(numbers.shape[0]):
        cython.cast(Channel, channels[row], typecheck=True)._strays.describe(numbers[row])


def predict(channels: list[Channel], curves: cython.float[:, ::1]) -> None:
    """Fills `(channels, slots)` with the chance that a known sender is on the air."""
    if len(channels) != curves.shape[0]:
        raise ValueError(f"{curves.shape[0]} curves for {len(channels)} channels")
    row: cython.Py_ssize_t
    channel: Channel
    track: Track
    curves[:, :] = 0
    for row in range(curves.shape[0]):
        channel = channels[row]
        curve: cython.float[::1] = curves[row]
        for track in channel.tracks:
            track.paint(channel.now, curve, 1)
