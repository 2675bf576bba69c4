"""Finds the periods in one channel's bursts, as a radar receiver sorts out pulse trains.

A period shows as a peak among the lags between burst starts. It must stand far above the lags
beside it, and its pairs must go on to a third beat. Short lags come first, and each period's
bursts are set aside, which removes its harmonics, and the search goes on among the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lullwatch_models.occupancy import Flags, Floats, Ints

LEAST_SURPRISE = -math.log(1e-4)  # One false period in 10,000 searches of random bursts, at most.
SCANS = 100  # About how many octaves × peak widths a search scans; they share that rate.
MIN_PERIOD_SLOTS = 3
MIN_TRIPLES = 3  # Five beats in a row. Fewer turn up by chance in clustered traffic.
MIN_CONTINUING = 0.3  # Of the pairs. A sender's own pulse pattern gives pairs, but no third beat.
HUMP = 1.4  # Traffic with a typical gap has a smooth hump, whose top is this far over its sides.
OCTAVE_BINS = 4096  # Resolves a lag to 0.025%, finer than a cheap crystal holds a beat.
PEAK_BINS = (1, 2, 3, 5, 9, 17, 33, 65, 129, 257)
MAX_TOLERANCE = 1 / 6  # Of the period. Looser timing than this is no beat.
PACKET_GAP = 1 / 128  # Of the period. Bursts closer than this are parts of one transmission.
TRAIN_GAP = 16  # Periods of silence that end a train of pulses.
LEAST_COVER = 0.01  # Of the time. What beats for less is the coding inside a rare packet.
MAX_PERIODS = 8
MAX_TRIES = 8  # Peaks of one width that may fail the third beat before an octave is given up.
FUNDAMENTAL_SHARE = 0.5  # A period has at least as many intervals as its harmonic, give or take.
MAX_HARMONIC = 6  # The most that a peak is divided by, in search of a fainter fundamental.


@dataclass(frozen=True)
class Bursts:
    """Each array is `(bursts,)`, in order of time."""

    start: Ints
    end: Ints
    heard_before: Ints


@dataclass(frozen=True)
class Beat:
    period_slots: float
    spread_slots: float
    """The standard deviation of one interval."""
    intervals: int
    """How many were heard."""

    def divides(self, other: "Beat") -> bool:
        """Whether `other` is this period or a multiple, as far as their precision tells."""
        times = max(round(other.period_slots / self.period_slots), 1)
        slack = times * self._error_slots + other._error_slots
        return abs(other.period_slots - times * self.period_slots) <= slack

    @property
    def _error_slots(self) -> float:
        return 4 * (self.spread_slots + 0.5) / math.sqrt(self.intervals) + self.spread_slots / 2


@dataclass(frozen=True)
class _Peak:
    lag: float
    reach: float
    """Half its width."""
    chance: float
    """How many bursts a window as wide holds by chance, per burst before it."""
    shortfall: float
    """The surprise that its pairs lack, given how many lags were tried. Triples may make it up."""


def find_beats(bursts: Bursts, known: list[Beat]) -> list[Beat]:
    """Returns `known` and whatever other periods the bursts have."""
    beats = list(known)
    if len(bursts.start) < MIN_TRIPLES + 2:
        return beats
    span = int(bursts.start[-1] - bursts.start[0])
    heard = float(bursts.heard_before[-1] - bursts.heard_before[0]) / span
    # Counting unheard time as quiet would single out the first burst of each spell of listening.
    quiet_before = np.append(span, np.diff(bursts.heard_before) - (bursts.end - bursts.start)[:-1])
    free = np.ones(len(bursts.start), np.bool_)
    low = MIN_PERIOD_SLOTS
    while low * (MIN_TRIPLES + 1) <= span and len(beats) < MAX_PERIODS:
        for _ in range(MAX_PERIODS):
            rows = np.flatnonzero(free & (quiet_before >= PACKET_GAP * low))
            found = _sharpest_beat(bursts.start[rows], low, heard, span)
            if found is None:
                break
            beat, on_beat = found
            # The first pulse of a train stays, because the trains may have a period of their own.
            free[rows[on_beat & (quiet_before[rows] < TRAIN_GAP * beat.period_slots)]] = False
            beats = _with(beats, beat)
        low *= 2
    return beats[:MAX_PERIODS]


def _with(beats: list[Beat], new: Beat) -> list[Beat]:
    if any(_explains(beat, new) or (beat.divides(new) and new.divides(beat)) for beat in beats):
        return beats
    return [beat for beat in beats if not _explains(new, beat)] + [new]


def _explains(fundamental: Beat, harmonic: Beat) -> bool:
    """A stray burst midway between two beats makes a few intervals of half the period too."""
    common = fundamental.intervals >= FUNDAMENTAL_SHARE * harmonic.intervals
    return common and fundamental.divides(harmonic)


def _sharpest_beat(starts: Ints, low: int, heard: float, span: int) -> tuple[Beat, Flags] | None:
    """Among the lags from `low` to twice that."""
    if len(starts) < MIN_TRIPLES + 2:
        return None
    for peak in _peaks(starts, low, heard, span):
        if found := _follow(starts, peak, heard):
            for divisor in range(MAX_HARMONIC, 1, -1):
                part = replace(peak, lag=peak.lag / divisor)
                fainter = _follow(starts, part, heard) if _fits(part.lag, 2 * part.reach) else None
                if fainter and _explains(fainter[0], found[0]):
                    return fainter[0], fainter[1] | found[1]
            return found
    return None


def _fits(lag: Floats | float, width: Ints | float) -> Flags:
    """Whether a peak this wide can be a beat. Any period may fall between two slots."""
    fits = (lag >= MIN_PERIOD_SLOTS) & (width <= np.maximum(MAX_TOLERANCE * lag, 2))
    return np.asarray(fits)


def _peaks(starts: Ints, low: int, heard: float, span: int) -> Iterator[_Peak]:
    """Those that stand out, narrowest first: a wide one may be two periods side by side."""
    bin_slots = max(low // OCTAVE_BINS, 1)
    before = np.append(0, np.cumsum(_lag_counts(starts, 3 * low + 3, bin_slots)))
    # A channel heard only in part has its pairs crowded into the lags at which it was heard.
    pairs_per_bin = len(starts) ** 2 / span / heard * bin_slots
    middles = np.arange(low // bin_slots, 2 * low // bin_slots + 1)
    for width in PEAK_BINS:
        first = middles[_fits(middles * 1.0, width)] - (width - 1) // 2
        if not len(first):
            return
        end = first + width
        near, far = (np.clip(first // 3, 1, times * width) for times in (1, 4))
        beside = [
            (before[first] - before[first - near]) / near,
            (before[end + near] - before[end]) / near,
            (before[first] - before[first - far] + before[end + far] - before[end]) / (2 * far),
        ]
        usual = width * np.maximum(np.max(beside, axis=0), pairs_per_bin)
        surprise = _surprise(before[end] - before[first], HUMP * usual)
        for _ in range(MAX_TRIES):
            best = int(surprise.argmax())
            if surprise[best] < LEAST_SURPRISE:
                break
            shortfall = max(LEAST_SURPRISE + math.log(SCANS * len(first)) - surprise[best], 0)
            lag = float(first[best] + width / 2) * bin_slots - 0.5
            yield _Peak(lag, width * bin_slots / 2, float(usual[best]) / len(starts), shortfall)
            surprise[max(best - width, 0) : best + width + 1] = 0


def _lag_counts(starts: Ints, end_lag: int, bin_slots: int) -> Ints:
    """How many pairs of bursts are each lag apart: `(bins,)`."""
    later = np.searchsorted(starts, starts + end_lag) - np.arange(len(starts)) - 1
    earlier = np.repeat(np.arange(len(starts)), later)
    steps = np.arange(len(earlier)) - np.repeat(np.cumsum(later) - later, later) + 1
    lags = starts[earlier + steps] - starts[earlier]
    return np.bincount(lags // bin_slots, minlength=end_lag // bin_slots + 1)


def _follow(starts: Ints, peak: _Peak, heard: float) -> tuple[Beat, Flags] | None:
    """The beat and its bursts, if the peak's pairs go on to a third burst."""
    following, paired = _nearest(starts, peak.lag, peak.reach)
    tripled = paired & paired[following]
    pairs, triples = int(paired.sum()), int(tripled.sum())
    beats_with_triples = len(np.unique(starts[tripled] // peak.lag))
    by_chance = pairs * -math.expm1(-HUMP * peak.chance)
    if (
        beats_with_triples < MIN_TRIPLES
        or triples - by_chance < MIN_CONTINUING * heard * (pairs - by_chance)
        or _surprise(np.array(triples), np.array(by_chance)) < LEAST_SURPRISE + peak.shortfall
    ):
        return None
    # The peak's window fits its top. The beat's stragglers lie further out.
    lag = float((starts[following] - starts)[tripled].mean())
    following, paired = _nearest(starts, lag, min(3 * peak.reach + 1, max(lag / 8, peak.reach)))
    tripled = paired & paired[following]
    linked = tripled.copy()
    linked[following[tripled]] = True
    intervals = (starts[following] - starts)[linked]
    if len(intervals) < MIN_TRIPLES or intervals.sum() < LEAST_COVER * heard * np.ptp(starts):
        return None
    on_beat = linked.copy()
    on_beat[following[linked]] = True
    return Beat(float(intervals.mean()), float(intervals.std()), len(intervals)), on_beat


def _nearest(starts: Ints, lag: float, reach: float) -> tuple[Ints, Flags]:
    """For each burst: the one nearest to `lag` after it, and whether the two make a pair."""
    halfway = (starts[:-1] + starts[1:]) / 2
    nearest = np.searchsorted(halfway, starts + lag)
    mutual = np.searchsorted(halfway, starts[nearest] - lag) == np.arange(len(starts))
    return nearest, mutual & (abs(starts[nearest] - starts - lag) <= reach)


def _surprise(count: Ints, expected: Floats) -> Floats:
    """Minus the log of Chernoff's bound on the chance of so high a Poisson count."""
    ratio = np.maximum(count / np.maximum(expected, 1e-12), 1)
    return np.asarray(expected * (ratio * np.log(ratio) - ratio + 1))
