# mypy: disable-error-code="attr-defined, has-type, no-any-return"
"""Follows one periodic sender from turn to turn. All times are in slots."""

import cython
from cython.cimports.libc.math import ceil, exp, fabs, floor, log, sqrt

from lullwatch_models.periods.search import Chain

ROUNDING = 0.15
"""The variance that whole slots add to any time."""
MEMORY_TURNS = cython.declare(cython.double, 24)
"""A sender's period and habits are averaged over about this many turns, so they follow a drift."""
MAX_EVIDENCE = 12
LEAST_EVIDENCE = cython.declare(cython.double, -3)
RECALL_EVIDENCE = 7
"""What a sender from before a restart must earn to be sure again."""
RECALL_TURNS = cython.declare(cython.int, 8)
NEVER = 1e300


@cython.final
@cython.cclass
class Track:
    """One sender: an alpha-beta filter on the start of its bursts, and the evidence for it.

    track.pxd describes its fields.
    """

    def __init__(self, chain: Chain) -> None:
        self.period, self.length, self.spread = chain.period, chain.length, chain.spread
        self.turns, self.heard, self.sure = chain.turns, chain.heard, chain.sure
        self.first, self.last = chain.start - self.turns * self.period, chain.start
        self.variance = self.spread * self.spread * (1 + 2 / max(self.heard, 1))
        self.sent = (self.heard - 0.5) / (self.turns + 0.5) if self.heard > 3 else 0.7
        self.evidence = min(log(chain.odds) - 1, MAX_EVIDENCE)
        self.gain, self.due = 0.7, chain.start
        self.next_turn()

    def recall(self, sent: float, doubt: float) -> None:
        """Makes it one from before a restart, whose next start has the variance `doubt`."""
        self.sent, self.doubt, self.sure = sent, max(doubt, ROUNDING), False
        self.evidence, self.recalled = 0, RECALL_TURNS
        self.due, self.coasted = self.last, 0
        self.next_turn()

    @property
    def listed(self) -> bool:
        """Whether it is sure, and has borne that out since. What chance lined up does not."""
        borne_out = 3 * self.kept > self.skipped if self.kept else self.missed < 2
        return bool(self.sure and borne_out)

    def turns_between(self, first: float, end: float) -> list[tuple[float, float, float]]:
        """The start, its standard deviation and the chance of each turn that may touch these slots.

        They stop where the spread has grown so far that the turns run together.
        """
        found: list[tuple[float, float, float]] = []
        ahead: cython.double = max(floor((first - self.due - self.length) / self.period), 0)
        chance: cython.double = self.sent / (1 + exp(-self.evidence))
        while not self.doubt:
            start: cython.double = self.due + ahead * self.period
            spread: cython.double = sqrt(self.variance_at(self.coasted + ahead))
            if start - 3 * spread >= end or spread > self.period / 4 + 0.5:
                break
            if start + self.length + 3 * spread > first:
                found.append((start, spread, chance))
            ahead += 1
        return found

    @cython.cfunc
    @cython.exceptval(check=False)
    def _known_turns(self) -> cython.double:
        """Those that its period rests on. One that has had no turn yet has it from others."""
        return min(max(self.turns, 1), MEMORY_TURNS)

    @cython.cfunc
    @cython.exceptval(check=False)
    def variance_at(self, turns: cython.double) -> cython.double:
        """Of a start so many turns after the last that was measured."""
        slip: cython.double = turns / self._known_turns()
        growth: cython.double = 1 + (turns - 1) * self.gain * self.gain + slip * slip
        return (self.variance + ROUNDING) * growth + self.doubt

    @cython.cfunc
    @cython.exceptval(check=False)
    def next_turn(self) -> cython.void:
        self.due += self.period
        self.coasted += 1
        self.reach = min(4.5 * sqrt(self.variance_at(self.coasted)) + 0.3, 0.4 * self.period)
        self.onset, self.end, self.by_end, self.hidden = NEVER, NEVER, NEVER, False

    @cython.cfunc
    @cython.exceptval(check=False)
    def catch_up(self, now: cython.double) -> cython.void:
        """Passes over the turns that began before it was found."""
        while not self.coasted or self.due - self.reach < now - 1:
            self.next_turn()

    @cython.cfunc
    @cython.exceptval(check=False)
    def turn_end(self) -> cython.double:
        return self.due + min(self.length + self.reach, self.period - self.reach)

    @cython.cfunc
    @cython.exceptval(check=False)
    def claim(self, start: cython.double, end: cython.double) -> cython.double:
        """How likely it is to send this burst. Only a sure sender has a claim."""
        error: cython.double = start - self.due
        if not self.sure or fabs(error) > self.reach:
            return 0
        fit: cython.double = 1 if end - start >= self.length / 2 else 0.02
        return fit * self.sent * _density(error, self.variance_at(self.coasted))

    @cython.cfunc
    @cython.exceptval(check=False)
    def hear(
        self,
        start: cython.double,
        end: cython.double,
        start_seen: cython.bint,
        end_seen: cython.bint,
    ) -> cython.void:
        """Notes what a burst says about the present turn."""
        error: cython.double = fabs(start - self.due)
        if start_seen and error <= self.reach and error < fabs(self.onset - self.due):
            if not self.doubt or alike_length(end - start, self.length):
                self.onset, self.end = start, end if end_seen else NEVER
        elif self.onset < start < self.onset + self.length:
            self.end = end if end_seen and start_seen else NEVER
        elif start < self.due + self.length and end > self.due:
            self.hidden |= start <= self.due and end >= self.due + self.length / 2
            if end_seen and self.length > 4 and fabs(end - self.length - self.due) <= self.reach:
                self.by_end = end - self.length

    @cython.cfunc
    @cython.exceptval(check=False)
    def end_turn(self, rate: cython.double) -> cython.void:
        """`rate` is that of all the channel's bursts, per idle slot."""
        start: cython.double = self.onset if self.onset != NEVER else self.by_end
        sent: cython.double = min(max(self.sent, 0.3), 0.9)
        if start != NEVER:
            density: cython.double = _density(start - self.due, self.variance_at(self.coasted))
            self.evidence += log(1 - sent + sent * density / rate)
            self.evidence = min(self.evidence, MAX_EVIDENCE)
            self.measure(start)
        elif not self.hidden:
            self.evidence += log(1 - sent)
            self.missed += 1
        self.halves = max(self.halves - 0.5, 0)
        if self.recalled:
            self.sure = self.evidence >= RECALL_EVIDENCE
            self.recalled = 0 if self.sure else self.recalled - (not self.hidden)
        self.next_turn()

    @cython.cfunc
    @cython.exceptval(check=False)
    def measure(self, start: cython.double) -> cython.void:
        if self.doubt:
            self.restart_at(start)
            return
        error: cython.double = start - self.due
        weight: cython.double = 1 / min(self.heard + 1, MEMORY_TURNS)
        expected: cython.double = self.variance_at(self.coasted)
        growth: cython.double = expected / (self.variance + ROUNDING)
        # Weighted as by Student's t. Else strays would widen the reach, which lets in more.
        error *= min(1, sqrt(6 / (3 + error * error / expected)))
        self.variance += weight * (error * error / growth - self.variance)
        # Errors that keep their sign mean that the filter is too slow, and the reverse too quick.
        self.gain += 0.05 * error * self.last_error / (growth * (self.variance + ROUNDING))
        self.gain, self.last_error = min(max(self.gain, 0.2), 1), error
        gain: cython.double = 1 - (1 - self.gain) / (1 + 0.1 * (self.coasted - 1))
        self.due += gain * error
        self.period += gain * error / (self._known_turns() + self.coasted)

        slip: cython.double = (start - self.last - self.coasted * self.period) ** 2 / self.coasted
        self.spread = sqrt(self.spread**2 + (slip - self.spread**2) / (self.heard + 1))
        self.sent += weight * (1 - self.sent)
        self.sent /= 1 + weight * self.missed
        self.turns, self.heard, self.last = self.turns + self.coasted, self.heard + 1, start
        self.kept, self.skipped = self.kept + 1, self.skipped + self.missed
        self.coasted = self.missed = 0
        if self.onset != NEVER and self.end != NEVER:
            # Clipped, since a burst that runs into another sender's seems far too long.
            most: cython.double = 2 * self.length_spread + 1
            excess: cython.double = min(max(self.end - start - self.length, -most), most)
            self.length = min(max(self.length + 0.15 * excess, 1), self.period)
            self.length_spread += 0.1 * (fabs(excess) - self.length_spread)

    @cython.cfunc
    @cython.exceptval(check=False)
    def restart_at(self, start: cython.double) -> cython.void:
        """Keeps all that it knows but the phase."""
        self.first, self.last, self.due = start - self.turns * self.period, start, start
        self.doubt = self.coasted = self.missed = 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_lost(self) -> cython.bint:
        if self.recalled:
            return False
        blurred: cython.bint = self.variance_at(self.coasted) > (self.period / 6) ** 2 + 1
        return self.evidence < LEAST_EVIDENCE or blurred or self.doubt > 0 or self.period < 2.5

    @cython.cfunc
    @cython.exceptval(check=False)
    def period_error(self) -> cython.double:
        return 3 * sqrt((self.variance + ROUNDING) / self._known_turns())

    @cython.cfunc
    @cython.exceptval(check=False)
    def paint(
        self, now: cython.double, curve: cython.float[::1], weight: cython.double
    ) -> cython.void:
        """Adds the chance that it is on the air, times `weight`, to the `curve` from slot `now`."""
        slots: cython.int = curve.shape[0]
        start: cython.double = self.due - now
        if self.doubt or start - self.reach > slots:
            return
        chance: cython.double = weight * self.sent / (1 + exp(-self.evidence))
        turns: cython.int = self.coasted
        slot: cython.int
        while start - self.reach < slots:
            spread: cython.double = sqrt(self.variance_at(turns))
            if spread > self.period / 4 + 0.5:
                break
            # A burst that is short beside its spread is unlikely to be in any one frame.
            height: cython.float = chance * min((self.length + 6) / (2 * spread), 1)
            middle: cython.float = start + self.length / 2 - 0.5
            half: cython.float = self.length / 2
            slope: cython.float = 0.8 / spread
            low: cython.int = cython.cast(cython.int, min(max(start - 3 * spread, 0), slots))
            end: cython.double = ceil(start + self.length + 3 * spread)
            for slot in range(low, cython.cast(cython.int, min(max(end, 0), slots))):
                inside: cython.float = slope * (half - abs(slot - middle))
                share: cython.float = 0.5 + 0.5 * inside / sqrt(0.5 + inside * inside)
                curve[slot] += height * share * (1 - curve[slot])
            start, turns = start + self.period, turns + 1


@cython.cfunc
@cython.exceptval(check=False)
def _density(error: cython.double, variance: cython.double) -> cython.double:
    """Student's t with two degrees of freedom, as in the search."""
    return variance / (2 * variance + error * error) ** 1.5


@cython.cfunc
@cython.exceptval(check=False)
def alike_length(length: cython.double, other: cython.double) -> cython.bint:
    return fabs(length - other) <= 2 + 0.15 * other


@cython.cfunc
@cython.exceptval(check=False)
def wrapped(time: cython.double, period: cython.double) -> cython.double:
    """`time` less the nearest multiple of `period`."""
    return time - period * floor(time / period + 0.5)
