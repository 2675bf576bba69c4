"""Tells the receiver's own response from signals that never stop.

Over time, a constant signal looks just like noise. Across frequency it doesn't: a wide one has
edges, and a narrow one stands over a smooth curve through the rest.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import median

import numpy as np
from numpy.polynomial import chebyshev

from lullwatch_device.sensing.floor.edges import (
    MIDDLE,
    PASSBAND_DB,
    RIPPLE_DB,
    SIGNAL_DB,
    SMOOTH,
    STOPBAND_DB,
    Doubles,
    Indexes,
    find_filter,
    find_foot,
    places,
    steady,
    weak_signals_db,
)
from lullwatch_models.occupancy import Flags, Floats

NOTCH = 0.04  # Some receivers cut one this far around DC, which must not drag the fit down.
DEGREE = 6  # Follows a tuner's ripple, but is too stiff to follow a signal.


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
    """Whether its middle stands over both ends, as a filter or one wide signal would leave it."""


def find_shape(measured: Floats, faint: float = 0.0, loud: float = math.inf) -> Shape:
    """`measured` is each sub-band's mean. See `find_filter` for the others."""
    count, out = len(measured), np.abs(places(len(measured)))
    off_dc, measured_db = out > max(NOTCH, 2 / count), 10 * np.log10(measured, dtype=np.float64)
    if not (off_dc & (out < MIDDLE)).any():
        return _within(measured, measured_db, 0, count - 1, is_doubtful=False)
    steady_db = np.interp(range(count), np.flatnonzero(off_dc), steady(measured_db[off_dc]))
    limits_db = (10 * math.log10(level) if level else -math.inf for level in (faint, loud))
    reach, alive, is_doubtful = find_filter(steady_db, off_dc, *limits_db)
    middle, weak_db = off_dc & (out < reach), np.zeros(count)
    weak_db[alive] = weak_signals_db(steady_db[alive])
    tilt_db = _tilt_db((measured_db - weak_db)[out < reach]) * np.arange(count)
    level_db = measured_db - weak_db - tilt_db
    steady_db = steady(level_db)  # A lone dip says nothing of the floor.

    # Look outwards from the quietest place in the middle.
    lowest = int(np.where(middle, steady_db, np.inf).argmin())
    middle_db, usable = steady_db[lowest], off_dc & alive
    sides = [np.arange(lowest, -1, -1), np.arange(lowest, count)]
    feet = [find_foot(side[usable[side]], steady_db) for side in sides]
    # A shelf may be too narrow to see. The fall to it is still more abrupt than a roll-off's.
    ends_db, near_db = (middle_db - steady_db[[n, -1 - n]] for n in (0, count // 16))
    is_abrupt = (ends_db > RIPPLE_DB + 4 * np.maximum(near_db, 0)) & (ends_db < STOPBAND_DB)
    is_centred = weak_db[middle].all() and not weak_db[alive][[0, -1]].any()
    is_doubtful |= bool(is_abrupt.all() or is_centred or None not in feet)

    noise, possible = np.zeros(count, np.bool_), np.ones(count, np.bool_)
    sides = [side[off_dc[side]] for side in sides]
    for side in sides:
        noise[side] = level_db[side] < np.minimum.accumulate(steady_db[side]) + RIPPLE_DB
    shelves = [foot for foot in feet if foot is not None]
    if (out[shelves] < SMOOTH).any():  # One signal reaches from foot to foot.
        possible[None if feet[0] is None else feet[0] + 1 : feet[1]] = False
        noise[shelves], middle_db = True, steady_db[shelves].min()
    else:  # The tilt may be only a ripple's, so it is trusted only under such a signal.
        level_db, tilt_db = level_db + tilt_db, np.zeros(count)
    first, last = (_until(side, steady_db < middle_db - PASSBAND_DB)[-1] for side in sides)
    inside = slice(first, last + 1)
    level_db[inside] = _without_signals(
        level_db[inside], noise[inside], possible[inside], off_dc[inside]
    )
    # A weak edge is measured a little short, and too low a floor only makes a signal plainer.
    return _within(measured, level_db + tilt_db - weak_db / 5, first, last, is_doubtful)


def _tilt_db(levels_db: Doubles) -> float:
    """The typical rise from one sub-band to the next, leaving out the edges of signals."""
    lag = max(len(levels_db) // 10, 1)
    rises_db = levels_db[lag:] - levels_db[:-lag]
    gentle_db = rises_db[np.abs(rises_db) < RIPPLE_DB]
    return median(gentle_db.tolist()) / lag if 2 * len(gentle_db) > len(rises_db) else 0.0


def _until(side: Indexes, stop: Flags) -> Indexes:
    return side[~np.logical_or.accumulate(stop[side])]


def _without_signals(measured_db: Doubles, noise: Flags, possible: Flags, off_dc: Flags) -> Doubles:
    """Puts a smooth curve in place of whatever stands over it. `noise` is the first guess."""
    count = len(measured_db)
    at, margin = places(count), round((1 - SMOOTH) / 2 * count)
    smooth = slice(margin, count - margin)
    basis = _polynomials(smooth.stop - smooth.start)
    seed = noise = noise & possible
    if count < 3 or not seed.any():
        return measured_db

    def fit(noise: Flags) -> Doubles:
        support = noise & off_dc if (noise & off_dc).any() else seed
        # Bridging the signals with straight lines keeps the polynomial from swinging under them.
        # Drawn in power rather than in decibels, they also arch over the filter's knee.
        power = np.interp(at, at[support], 10 ** (measured_db[support] / 10))
        fit_db: Doubles = 10 * np.log10(power)
        fit_db[smooth] = basis @ (fit_db[smooth] @ basis)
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
        np.linalg.qr(chebyshev.chebvander(places(points), min(DEGREE, points // 4)))[0]
    )


def _within(measured: Floats, db: Doubles, first: int, last: int, is_doubtful: bool) -> Shape:
    """A sub-band on the filter's knee counts as partly filled, at the level of the one inside."""
    floor, low, high = 10 ** (db / 10), 0.0, float(len(db))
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
    free = passband & (excess_db <= excess_db[passband].min() + RIPPLE_DB)
    return Shape(floor.astype(np.float32), passband, free, (low, high), is_doubtful)
