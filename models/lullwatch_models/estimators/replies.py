# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Learns the set delays after which one burst brings another: an acknowledgement, or a repeat.

A *cue* is a kind of event that may be answered. For each, a histogram counts the delays to the
bursts that followed, and a reply is a peak in it. All times are in slots.
"""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.libc.math import ilogb, log, sqrt

MAX_DELAY_SLOTS = 2048
"""LoRaWAN's second receive window opens after 2 s."""
BURST_BEGINS = 0
"""A cue that comes in time where the reply follows a burst's end by less than the lead."""
HEARING_RESUMES = 1
"""Mostly the end of our own transmission, which may be answered too."""
LENGTH_CLASSES = 8
"""The other cues are the ends of bursts, by the octave of their length."""

Index = cython.typedef(cython.Py_ssize_t)
_DELAYS = cython.declare(Index, MAX_DELAY_SLOTS)
_CUES = cython.declare(Index, 2 + LENGTH_CLASSES)
_RECENT = cython.declare(Index, 64)  # Only so many cues are paired with a burst.
_MEMORY_CUES = cython.declare(cython.float, 192)
_MOST_REPLIES = cython.declare(Index, 3)  # To one cue.
_WIDEST = cython.declare(Index, 256)
_LENGTH_STEP = cython.declare(Index, 16)  # Delays that share one estimate of the reply's length.
# The log-likelihood ratio that a peak needs. Chance gives it in about one histogram in a hundred.
_LEAST_EVIDENCE = cython.declare(cython.float, 11)
_LEAST_CHANCE = cython.declare(cython.float, 0.1)
# A histogram is searched again when its cues have grown by this share, and no oftener than this.
_SEARCH_GROWTH = cython.declare(cython.float, 1.2)
_SEARCH_SLOTS = cython.declare(Index, 512)

Window = cython.struct(first=Index, end=Index, background=cython.float, evidence=cython.float)


class UsualReply(NamedTuple):
    delay: float
    spread: float
    """The standard deviation of the delay."""
    length: float
    chance: float


def burst_ends(length: cython.double) -> int:
    """The cue that the end of such a burst is."""
    return 2 + min(ilogb(max(length, 1)), LENGTH_CLASSES - 1)


@cython.final
@cython.cclass
class Replies:
    """On one channel."""

    _least_delay: Index
    _counts: cython.float[:, ::1]  # `(cues, delays)`
    _lengths: cython.float[:, ::1]
    _cues: cython.float[::1]  # How many of each there have been, and how many bursts followed.
    _followers: cython.float[::1]
    _searched_cues: cython.float[::1]
    _searched_at: cython.longlong[::1]
    _found: list[list[UsualReply]]
    _recent: cython.longlong[:, ::1]  # A ring of the latest cues, and their times.
    _recent_count: cython.longlong

    def __init__(self, least_delay: Index) -> None:
        """A reply that comes sooner than `least_delay` would be known too late to be of use."""
        self._least_delay = least_delay
        self._counts = np.zeros((_CUES, _DELAYS), np.float32)
        self._lengths = np.zeros((_CUES, _DELAYS // _LENGTH_STEP), np.float32)
        self._cues, self._followers, self._searched_cues = np.zeros((3, _CUES), np.float32)
        self._searched_at = np.zeros(_CUES, np.longlong)
        self._found = [[] for _ in range(_CUES)]
        self._recent = np.zeros((_RECENT, 2), np.longlong)

    def learn(self, start: cython.longlong, length: cython.float) -> None:
        """Takes a burst that has ended, and that may have been a reply."""
        for back in range(min(self._recent_count, _RECENT)):
            place: Index = (self._recent_count - 1 - back) % _RECENT
            cue, delay = self._recent[place, 0], start - self._recent[place, 1]
            if delay >= _DELAYS:
                break
            if delay > 0:
                self._counts[cue, delay] += 1
                self._followers[cue] += 1
                usual: cython.float = self._lengths[cue, delay // _LENGTH_STEP] or length
                self._lengths[cue, delay // _LENGTH_STEP] = usual + (length - usual) / 4

    def cue(self, cue: Index, time: cython.longlong) -> list[UsualReply]:
        """Takes a cue, and gives the replies that it makes likely."""
        if not 0 <= cue < _CUES:
            raise IndexError(cue)
        has_grown: cython.bint = self._cues[cue] >= _SEARCH_GROWTH * self._searched_cues[cue]
        if has_grown and time >= self._searched_at[cue] + _SEARCH_SLOTS:
            self._searched_cues[cue], self._searched_at[cue] = self._cues[cue], time
            self._found[cue] = self._search(cue) if self._followers[cue] >= 3 else []
        if self._cues[cue] >= _MEMORY_CUES:
            self._halve(cue)
        self._cues[cue] += 1
        place: Index = self._recent_count % _RECENT
        self._recent[place, 0], self._recent[place, 1] = cue, time
        self._recent_count += 1
        return self._found[cue]

    @cython.cfunc
    def _halve(self, cue: Index) -> cython.void:
        for delay in range(_DELAYS):
            count = self._counts[cue, delay]
            self._counts[cue, delay] = count / 2 if count > 0.01 else 0
        self._cues[cue] /= 2
        self._followers[cue] /= 2
        self._searched_cues[cue] /= 2

    @cython.cfunc
    def _search(self, cue: Index) -> list[UsualReply]:
        """Takes the clearest peak out of a copy of the histogram, until none is left."""
        counts = cython.declare(cython.float[2048])
        for delay in range(_DELAYS):
            counts[delay] = self._counts[cue, delay]
        found: list[UsualReply] = []
        for _ in range(_MOST_REPLIES):
            peak: Window = _clearest(counts, self._least_delay)
            if peak.evidence < _LEAST_EVIDENCE:
                break
            # The clearest window leaves out the peak's skirts.
            skirt: Index = (peak.end - peak.first) // 2 + 1
            total: cython.double = 0
            offsets: cython.double = 0
            squares: cython.double = 0
            for delay in range(max(peak.first - skirt, 0), min(peak.end + skirt, _DELAYS)):
                excess: cython.double = counts[delay] - peak.background
                offset: cython.double = delay - peak.first
                total, offsets = total + excess, offsets + excess * offset
                squares += excess * offset * offset
                counts[delay] = peak.background
            chance: cython.double = min(total / (self._cues[cue] + 1), 1)
            if chance >= _LEAST_CHANCE:
                mean: cython.double = min(max(offsets / total, 0), peak.end - peak.first - 1)
                spread = sqrt(max(squares / total - mean * mean, skirt * skirt / 10.0))
                length = self._lengths[cue, cython.cast(Index, peak.first + mean) // _LENGTH_STEP]
                found.append(UsualReply(peak.first + mean, spread, max(length, 1), chance))
        return found


@cython.cfunc
def _clearest(counts: cython.p_float, least_delay: Index) -> Window:
    """The window that holds most more than its surroundings would, as a Poisson count."""
    sums = cython.declare(cython.float[2049])
    sums[0] = 0
    for delay in range(_DELAYS):
        sums[delay + 1] = sums[delay] + counts[delay]
    overall: cython.float = (sums[_DELAYS] + 8) / _DELAYS
    best = Window(0, 0, 0, 0)
    width: Index = 1
    while width <= _WIDEST:
        # Traffic clusters, so a peak must stand over both of its flanks.
        flank: Index = 2 * width + 8
        first: Index = max(least_delay - width, width // 2 + 2)
        while (end := first + width) <= _DELAYS:
            count: cython.float = sums[end] - sums[first]
            if count >= 3 and count > 2 * overall * width:
                low, high = max(first - width - flank, 0), min(end + width + flank, _DELAYS)
                near: Index = max(first - width, first // 2)
                before: cython.float = (sums[near] - sums[low]) / (near - low)
                after: cython.float = (sums[high] - sums[min(end + width, _DELAYS)]) / flank
                background: cython.float = max(overall, max(before, after))
                expected: cython.float = background * width
                evidence: cython.float = count * log(count / expected) - count + expected
                if count > 2 * expected and evidence > best.evidence:
                    best = Window(first, end, background, evidence)
            first += max(width // 2, 1)
        width *= 2
    return best
