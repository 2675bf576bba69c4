"""Tells the receiver's own response from signals that never stop.

Over time, a constant signal looks just like noise. Across frequency it doesn't. A response is
smooth, and falls ever faster towards the capture's edges. A signal stands on it, so that beside
the signal the fall ends in a shelf.
"""

from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from typing import TypeAlias

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from lullwatch_models.occupancy import Flags, Floats

Doubles: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.intp]

# Places run from -1 at the capture's lower edge to 1 at its upper.
MIDDLE = 0.6  # Receivers are nearly flat this far out.
NOTCH = 0.04  # Some cut a notch around DC, which must not drag the fit down.
SMOOTH = 0.87  # Further out, a response may do what a polynomial can't, or end in a shelf.
DEGREE = 6  # Follows a tuner's ripple, but is too stiff to follow a signal.
SIGNAL_DB = 1.0  # What stands this far over the fit is a signal.
STEP_DB = 2.5  # Ripple is smaller than this, and the edge of a wide signal larger.
PASSBAND_DB = 10.0  # Further under the middle, the receiver hears too little.
STOPBAND_DB = 25.0  # A fall this deep on both sides is taken for a filter's,
SURE_STOPBAND_DB = 45.0  # and from this depth on, with no word of doubt.


@dataclass(frozen=True)
class Shape:
    floor: Floats
    """`(subbands,)`: the noise, without signals. It goes on level beyond the pass band."""
    passband: Flags
    """The sub-bands that the receiver hears whole,"""
    free: Flags
    """and those of them that hold no steady signal, or the least of one."""
    edges: tuple[float, float]
    """Where the pass band begins and ends, in sub-bands."""
    is_doubtful: bool
    """Whether it has shelves on both sides, as both a filter and one wide signal would leave."""


def find_shape(measured: Floats, faint: float = 0.0) -> Shape:
    """`measured` is each sub-band's mean. Under `faint`, that is only the converter's rounding."""
    count, places = len(measured), np.abs(_places(len(measured)))
    off_dc = places > max(NOTCH, 2 / count)
    middle = off_dc & (places < MIDDLE)
    if not middle.any():
        return _within(measured, measured.astype(float), 0, count - 1, is_doubtful=False)
    measured_db = 10 * np.log10(measured, dtype=np.float64)
    tilt_db = _tilt_db(measured_db[places < MIDDLE]) * np.arange(count)
    level_db = measured_db - tilt_db
    # A lone dip says nothing of the floor.
    padded = np.r_[level_db[0], level_db, level_db[-1]]
    steady_db = np.sort([padded[:-2], level_db, padded[2:]], axis=0)[1]
    lowest = int(np.flatnonzero(middle)[steady_db[middle].argmin()])
    middle_db = steady_db[lowest]
    sides = [side[off_dc[side]] for side in (np.arange(lowest, -1, -1), np.arange(lowest, count))]
    feet = [_foot(side, steady_db) for side in sides]
    # A shelf may be too narrow to see. The fall to it is still more abrupt than a roll-off's.
    ends_db, near_db = (middle_db - steady_db[[n, -1 - n]] for n in (0, count // 16))
    is_abrupt = (ends_db > STEP_DB + 4 * np.maximum(near_db, 0)) & (ends_db < STOPBAND_DB)
    is_doubtful = is_abrupt.all() or (None not in feet and ends_db.min() < SURE_STOPBAND_DB)

    # A filter cuts both sides alike, and what lies beyond it is no shelf.
    is_dead = (steady_db < middle_db - STOPBAND_DB) | (measured < faint) & ~middle
    alive = [_until(side, is_dead) for side in sides]
    is_cut = all(len(part) < len(side) for part, side in zip(alive, sides, strict=True))
    if is_cut and abs(places[alive[0][-1]] - places[alive[1][-1]]) <= 1 - SMOOTH:
        feet = [_foot(side, steady_db) for side in alive]

    noise, possible = np.zeros(count, np.bool_), np.ones(count, np.bool_)
    for side in sides:
        noise[side] = level_db[side] < np.minimum.accumulate(steady_db[side]) + STEP_DB
    shelves = [foot for foot in feet if foot is not None]
    if (places[shelves] < SMOOTH).any():  # One signal reaches from foot to foot.
        possible[None if feet[0] is None else feet[0] + 1 : feet[1]] = False
        noise[shelves], middle_db = True, steady_db[shelves].min()
    first, last = (_until(side, steady_db < middle_db - PASSBAND_DB)[-1] for side in sides)
    inside = slice(first, last + 1)
    # The tilt may be only a ripple's, so it is trusted only where nothing else shows the floor.
    if possible.all():
        tilt_db[:] = 0
    measured_db[inside] = tilt_db[inside] + _without_signals(
        (measured_db - tilt_db)[inside], noise[inside], possible[inside], off_dc[inside]
    )
    return _within(measured, 10 ** (measured_db / 10), first, last, is_doubtful)


def _tilt_db(levels_db: Doubles) -> float:
    """The typical rise from one sub-band to the next, leaving out the edges of signals."""
    lag = max(len(levels_db) // 10, 1)
    rises_db = levels_db[lag:] - levels_db[:-lag]
    gentle_db = rises_db[np.abs(rises_db) < STEP_DB]
    return median(gentle_db.tolist()) / lag if 2 * len(gentle_db) > len(rises_db) else 0.0


def _places(count: int) -> Doubles:
    return np.linspace(1 / count - 1, 1 - 1 / count, count)


def _until(side: Indexes, stop: Flags) -> Indexes:
    return side[~np.logical_or.accumulate(stop[side])]


def _foot(side: Indexes, levels_db: Doubles) -> int | None:
    """The sub-band at which a steep fall turns into a shelf, if one does."""
    lows = side[levels_db[side] < np.minimum.accumulate(levels_db[side]) + SIGNAL_DB]
    at, lows_db = np.abs(lows - side[0]), levels_db[lows]
    reach = np.array([[1], [2]]) * max(len(levels_db) // 32, 1)  # The edge may be sharp or soft.
    before_db = np.interp(at - 2 * reach, at, lows_db) - lows_db
    after_db = 2 * (lows_db - np.interp(at + reach, at, lows_db, right=-np.inf))
    is_foot = (before_db > STEP_DB + 1.5 * np.maximum(after_db, 0)).any(axis=0)
    return next(iter(lows[is_foot].tolist()), None)


def _without_signals(measured_db: Doubles, noise: Flags, possible: Flags, off_dc: Flags) -> Doubles:
    """Puts a smooth curve in place of whatever stands over it. `noise` is the first guess."""
    count = len(measured_db)
    places, margin = _places(count), round((1 - SMOOTH) / 2 * count)
    smooth = slice(margin, count - margin)
    basis = _polynomials(smooth.stop - smooth.start)
    seed = noise = noise & possible
    if count < 3 or not seed.any():
        return measured_db

    def fit(noise: Flags) -> Doubles:
        support = noise & off_dc if (noise & off_dc).any() else seed
        # Bridging the signals with straight lines keeps the polynomial from swinging under them.
        # Drawn in power rather than in decibels, they also arch over the filter's knee.
        power = np.interp(places, places[support], 10 ** (measured_db[support] / 10))
        fit_db: Doubles = 10 * np.log10(power)
        fit_db[smooth] = basis @ (fit_db[smooth] @ basis)
        for outwards in (fit_db[smooth.start :: -1], fit_db[smooth.stop - 1 :]):
            np.minimum.accumulate(outwards, out=outwards)
        return fit_db

    # The noise grows up every slope of under 32 dB across the capture, and then sheds signals.
    for margin_db in (SIGNAL_DB + 32 / count, SIGNAL_DB):
        for _ in range(20):
            before, noise = noise, possible & (measured_db < fit(noise) + margin_db)
            if np.array_equal(before, noise):
                break
    # A signal's skirts reach into the sub-bands on either side.
    signal = np.convolve(~noise, np.ones(3), "same") > 0
    return np.where(signal, np.minimum(fit(~signal), measured_db), measured_db)


@lru_cache(8)
def _polynomials(points: int) -> Doubles:
    """An orthonormal basis, with four points or more to a degree."""
    return np.asarray(
        np.linalg.qr(chebyshev.chebvander(_places(points), min(DEGREE, points // 4)))[0]
    )


def _within(measured: Floats, floor: Doubles, first: int, last: int, is_doubtful: bool) -> Shape:
    """A sub-band on the filter's knee counts as partly filled, at the level of the one inside."""
    low, high = 0.0, float(len(floor))
    if first > 0 and last - first > 1:
        first += 1
        low = first - min(floor[first - 1] / floor[first], 1)
        floor[:first] = floor[first]
    if last < len(floor) - 1 and last - first > 0:
        last -= 1
        high = last + 1 + min(floor[last + 1] / floor[last], 1)
        floor[last:] = floor[last]
    passband, excess_db = np.zeros(len(floor), np.bool_), 10 * np.log10(measured / floor)
    passband[first : last + 1] = True
    free = passband & (excess_db <= excess_db[passband].min() + STEP_DB)
    return Shape(floor.astype(np.float32), passband, free, (low, high), bool(is_doubtful))
