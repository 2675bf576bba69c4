"""Where bursts may come again, on evidence too slight for the period tracker to follow a sender.

A sender with a period of many minutes, or one that skips most turns, is seldom tracked. But one
time in a window costs no more than another, so even a hint is worth following. Any two bursts
propose a period, and it votes for its next turns if earlier bursts bear it out.
"""

import numpy as np

from lullwatch_models.occupancy import Floats

MAX_BURSTS = 2048
LEAST_PERIOD_MS, MOST_PERIOD_MS = 1000.0, 2_000_000.0
TURNS_AHEAD = np.arange(1.0, 5.0)
TURNS_BACK = range(2, 6)
"""From the later burst of the two. One of the first two of these must have had a burst."""
JITTER_MS = 75.0  # Of a sensor's timer, from one turn to the next.
VOTE_GROWTH = 4.0  # With each further burst that bears a period out.
MAX_CHANCE = 0.2
"""Where more periods than this are borne out by chance, a vote means nothing."""
MAX_PERIODS = 8192  # Tried for one stretch. It bounds the work.
STRETCH_MS = 10_000
"""Votes are counted for so long a stretch at once, and kept for as long, for all who ask."""


class RepeatVotes:
    """One channel's. Times are milliseconds. One thread may ask while another adds."""

    def __init__(self, slot_ms: float) -> None:
        self._jitter_ms = max(JITTER_MS, 1.5 * slot_ms)
        self._starts_ms: Floats = np.zeros(0)
        self._stretches: dict[int, tuple[Floats, Floats]] = {}
        self._counted_ms = 0.0

    def add(self, starts_ms: Floats) -> None:
        self._starts_ms = np.concatenate([self._starts_ms, starts_ms])[-MAX_BURSTS:]

    def votes(self, starts_ms: Floats, length_ms: float, now_ms: float) -> Floats:
        """For each start of an exchange: the votes that it meets."""
        if now_ms > self._counted_ms + STRETCH_MS:
            self._stretches, self._counted_ms = {}, now_ms
        reach_ms = 2 * self._jitter_ms
        lows_ms, highs_ms = starts_ms - reach_ms - self._jitter_ms, starts_ms + length_ms + reach_ms
        met = np.zeros(len(starts_ms))
        for number in range(
            int(lows_ms.min() // STRETCH_MS), int(highs_ms.max() // STRETCH_MS) + 1
        ):
            if number not in self._stretches:
                self._stretches[number] = self._count(number * STRETCH_MS)
            turns_ms, sums = self._stretches[number]
            if len(turns_ms):
                met += sums[turns_ms.searchsorted(highs_ms)] - sums[turns_ms.searchsorted(lows_ms)]
        return met

    def _count(self, first_ms: float) -> tuple[Floats, Floats]:
        """The turns in one stretch, in order, and the sum of the votes before each."""
        heard_ms, jitter_ms = self._starts_ms, self._jitter_ms
        if len(heard_ms) < 3 or 2 * jitter_ms * len(heard_ms) > MAX_CHANCE * np.ptp(heard_ms):
            return np.zeros(0), np.zeros(1)
        later_ms, period_ms, ahead = _proposals(heard_ms, first_ms)

        def borne_out(turns: int) -> Floats:
            due_ms, slack_ms = later_ms - turns * period_ms, jitter_ms * (turns / 2) ** 0.5
            after = heard_ms.searchsorted(due_ms - slack_ms)
            return np.asarray(heard_ms[after] <= due_ms + slack_ms, np.float64)

        bursts = borne_out(TURNS_BACK[0]) + borne_out(TURNS_BACK[1])
        kept = np.flatnonzero(bursts)
        later_ms, period_ms, ahead = later_ms[kept], period_ms[kept], ahead[kept]
        votes = VOTE_GROWTH ** sum(map(borne_out, TURNS_BACK[2:]), bursts[kept]) / ahead
        turns_ms = later_ms + ahead * period_ms
        order = turns_ms.argsort()
        return turns_ms[order], np.append(0, votes[order].cumsum())


def _proposals(heard_ms: Floats, first_ms: float) -> tuple[Floats, Floats, Floats]:
    """Pairs of bursts whose period falls due in a stretch: the later, the period, and in how many
    turns. The latest bursts come first.
    """
    later_ms = np.repeat(heard_ms[::-1], len(TURNS_AHEAD))
    ahead = np.tile(TURNS_AHEAD, len(heard_ms))
    least_ms = np.maximum((first_ms - later_ms) / ahead, LEAST_PERIOD_MS)
    most_ms = np.minimum((first_ms + STRETCH_MS - later_ms) / ahead, MOST_PERIOD_MS)
    firsts = heard_ms.searchsorted(later_ms - most_ms, "right")
    counts = np.maximum(heard_ms.searchsorted(later_ms - least_ms, "right") - firsts, 0)
    ends = counts.cumsum()
    rows = np.repeat(np.arange(len(counts)), counts * (ends <= MAX_PERIODS))
    earlier_ms = heard_ms[firsts[rows] + np.arange(len(rows)) - (ends - counts)[rows]]
    return later_ms[rows], later_ms[rows] - earlier_ms, ahead[rows]
