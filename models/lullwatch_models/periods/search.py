# mypy: disable-error-code="attr-defined, has-type, no-any-return"
"""Searches a channel's unexplained bursts for evenly spaced chains.

The newest burst and any earlier one propose a period. The search steps back by that period, and at
each turn multiplies the odds of "a sender" against "chance", as a radar's track initiation does.
"""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.libc.math import fabs, sqrt

CAPACITY = 1024
MAX_TURNS = 64
MIN_PERIOD_SLOTS = cython.declare(cython.double, 2.9)
MAX_SPREAD = cython.declare(cython.double, 0.07)
"""Of the period. Looser timing than this is no period."""
ROUNDING = cython.declare(cython.double, 0.2)
"""The variance that whole slots add to any time."""
PRIOR_ODDS = 0.3
"""For the nearest earlier burst. The nth gets an nth, which makes each octave as likely."""
LEAST_ODDS = cython.declare(cython.double, 0.3)
STEP_COST = 24
"""The work of one step back, where looking at one burst costs 1."""


class Chain(NamedTuple):
    """Evenly spaced bursts, up to the newest. Times are in slots."""

    start: float
    period: float
    length: float
    spread: float
    """The standard deviation of one interval."""
    turns: int
    """The periods between its first burst and its last."""
    heard: int
    """How many of those turns had a burst."""
    odds: float
    sure: bool
    channels: tuple[int, ...] = ()
    """Of its bursts, if the search is of a whole band."""


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _density(error: cython.double, variance: cython.double) -> cython.double:
    """Student's t with two degrees of freedom, whose tails forgive a stray reading."""
    base: cython.double = 2 * variance + error * error
    return variance / (base * sqrt(base))


@cython.final
@cython.cclass
class PeriodSearch:
    """One search at a time. Channels share it, since it remembers nothing between them.

    search.pxd describes its fields.
    """

    def __init__(self, sure_odds: float, whole_band: bool = False) -> None:
        self.sure_odds, self.whole_band = sure_odds, whole_band
        self.times = np.zeros(CAPACITY)
        self.rows = np.zeros(CAPACITY, np.intc)
        self.places, self.turns = np.zeros((2, MAX_TURNS + 1), np.intc)

    @cython.cfunc
    def best(self) -> cython.double:
        """Leaves the likeliest chain walked, or the shortest sure one, and gives its odds."""
        last: cython.int = self.count - 1
        second: cython.int
        third: cython.int = last
        best_odds: cython.double = 0
        best_period: cython.double = 0
        best_prior: cython.double = 0
        for second in range(last - 1, 0, -1):
            period: cython.double = self.times[last] - self.times[second]
            wanted: cython.double = self.times[second] - period
            while third > 0 and self.times[third - 1] + self.times[third] > 2 * wanted:
                third -= 1
            error: cython.double = fabs(self.times[third] - wanted)
            self.work += 2
            if third == 0 and self.times[0] - wanted > MAX_SPREAD * period:
                break
            # Most proposals end here: their third burst is no nearer than any would be by chance.
            if period < MIN_PERIOD_SLOTS or 16 * error * (last - third) > 2 * period + 16:
                continue
            prior: cython.double = PRIOR_ODDS / (last - second)
            odds: cython.double = self.walk(period, prior, False)
            if odds > best_odds:
                best_odds, best_period, best_prior = odds, period, prior
                if odds > self.sure_odds * self.sure_odds:
                    break
        if best_odds < LEAST_ODDS:
            return 0
        self.walk(best_period, best_prior, False)
        return best_odds

    @cython.cfunc
    def walk(
        self, period: cython.double, odds: cython.double, patient: cython.bint
    ) -> cython.double:
        """Steps back from the newest burst. Keeps the stretch with the best odds, and gives them.

        The burst that proposed the period is no evidence for it. Unless `patient`, it gives up
        as soon as the odds fall.
        """
        place: cython.int = self.count - 1
        newest: cython.double = self.times[place]
        first_odds: cython.double = odds
        best: cython.double = 0
        squares: cython.double = 0
        links: cython.int = 1
        turn: cython.int
        self.places[0], self.turns[0], self.links = place, 0, 1
        for turn in range(1, MAX_TURNS + 1):
            skipped: cython.int = turn - self.turns[links - 1]
            wanted: cython.double = self.times[place] - skipped * period
            if wanted < self.times[0] - MAX_SPREAD * period or place == 0:
                break
            nearest: cython.int = self.nearest(wanted, place)
            error: cython.double = fabs(self.times[nearest] - wanted)
            growth: cython.double = skipped * (1 + skipped / cython.cast(cython.double, turn))
            sent: cython.double = max((links + 0.5) / (turn + 1), 0.25)
            self.work += STEP_COST

            found: cython.bint = error < 3 * MAX_SPREAD * period + 0.5
            if turn > 1 or error > 1e-6:
                # Until an error has been seen, any size is possible, and small ones are likelier.
                density: cython.double = (
                    0.25 / ((error + 1) * sqrt(error + 1))
                    if links <= 2
                    else _density(error, growth * squares / (links - 2) + ROUNDING)
                )
                gain: cython.double = found * sent * density / self.rate(nearest)
                found = gain > 1 - sent and (
                    links <= 2 or error * error < 36 * (growth * squares / (links - 2) + 1)
                )
                odds *= 1 - sent + gain
                squares += found * error * error / growth
            if found:
                place, period = nearest, (newest - self.times[nearest]) / turn
                self.places[links], self.turns[links] = place, turn
                links += 1
                variance: cython.double = squares / max(links - 2, 1)
                if odds > best and links > 2 and variance < (MAX_SPREAD * period) ** 2 + ROUNDING:
                    best, self.links, self.period, self.variance = odds, links, period, variance
            if not patient and (odds < 0.2 * first_odds or odds < 1e-3 * best):
                break
        return best

    @cython.cfunc
    @cython.exceptval(check=False)
    def nearest(self, time: cython.double, end: cython.int) -> cython.int:
        """The place of the burst nearest to `time`, among the first `end`."""
        low: cython.int = 0
        while end > 1:
            half: cython.int = end // 2
            middle: cython.double = self.times[low + half - 1] + self.times[low + half]
            low += half * (middle < 2 * time)
            end -= half
        return low

    @cython.cfunc
    @cython.exceptval(check=False)
    def rate(self, place: cython.int) -> cython.double:
        """Bursts per idle slot: around this one, or overall if that is more. Traffic clusters."""
        last: cython.int = self.count - 1
        low: cython.int = max(place - 3, 0)
        high: cython.int = min(place + 3, last)
        near: cython.double = (high - low) / (self.times[high] - self.times[low] + 1)
        since: cython.double = (last - place) / (self.times[last] - self.times[place] + 1)
        return min(max(near, since) / self.idle_share, 1)

    @cython.cfunc
    def divides(self, parts: cython.int) -> cython.bint:
        """Whether bursts also fall at the points that cut the chain's period into `parts`."""
        step: cython.double = self.period / parts
        reach: cython.double = 0.501 + 2.5 * sqrt(self.variance)
        if step < MIN_PERIOD_SLOTS or self.variance > (2 * MAX_SPREAD * step) ** 2 + ROUNDING:
            return False
        odds: cython.double = 1
        tried: cython.int = 0
        found: cython.int = 0
        link: cython.int
        point: cython.int
        for link in range(1, min(self.links, 24)):
            later: cython.double = self.times[self.places[link - 1]]
            points: cython.int = parts * (self.turns[link] - self.turns[link - 1])
            step = (later - self.times[self.places[link]]) / points
            for point in range(1, points):
                if point % parts:
                    wanted: cython.double = later - point * step
                    nearest: cython.int = self.nearest(wanted, self.count)
                    sent: cython.double = (found + 1.0) / (tried + 2)
                    chance: cython.double = min(2 * reach * self.rate(nearest), 0.9)
                    there: cython.bint = fabs(self.times[nearest] - wanted) <= reach
                    odds = min(odds * (sent / chance if there else 1 - sent), 1e30)
                    tried, found = tried + 1, found + there
        self.work += tried * STEP_COST
        return odds > 100 and found >= 2 and 5 * found >= tried

    @cython.cfunc
    def luck(self) -> cython.double:
        """How often other bursts have one a period before them, but none before that.

        Where many senders share a grid of time slots, that is far more often than their rate says.
        """
        reach: cython.double = 3 * sqrt(self.variance + ROUNDING)
        others: cython.int = 0
        broken: cython.int = 0
        link: cython.int = 0
        place: cython.int
        for place in range(self.count - 1, 0, -1):
            if link < self.links and place == self.places[link]:
                link += 1
                continue
            wanted: cython.double = self.times[place] - self.period
            if wanted - self.period < self.times[0] or others == 256:
                break
            others += 1
            if fabs(self.times[self.nearest(wanted, place)] - wanted) <= reach:
                wanted -= self.period
                broken += fabs(self.times[self.nearest(wanted, place)] - wanted) > 2 * reach
        self.work += others * STEP_COST
        return 1.5 * max(broken - 1, 0) / (others + 4)

    @cython.cfunc
    def luck_in_a_crowd(self) -> cython.double:
        """The same where many senders may share the period itself, so that it is no test of luck.

        Other lags stand in for it: those from the newest burst to ones that are not in the chain.
        """
        reach: cython.double = 3 * sqrt(self.variance + ROUNDING)
        last: cython.int = self.count - 1
        expected: cython.double = 0
        others: cython.int = 0
        found: cython.int = 0
        place: cython.int
        for place in range(last - 1, max(last - 257, 0), -1):
            decoy: cython.int = self.places[1] - 1 - place % 7
            wanted: cython.double = self.times[place] - self.times[last] + self.times[max(decoy, 0)]
            if wanted < self.times[0]:
                break
            nearest: cython.int = self.nearest(wanted, place)
            others, expected = others + 1, expected + min(2 * reach * self.rate(nearest), 1)
            found += fabs(self.times[nearest] - wanted) <= reach
        self.work += others * STEP_COST
        return 1.5 * found / (others + 4) if found > expected + 2 * sqrt(expected) + 1 else 0
