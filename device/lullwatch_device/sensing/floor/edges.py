"""Finds the edges in a spectrum: those of the receiver's filter, and those of wide signals.

A response is smooth, and falls ever faster towards the capture's ends. A signal stands on it, so
that its edge is steeper than what lies on either side, and a strong one's ends in a shelf.
"""

from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.occupancy import Flags

Doubles: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.intp]

# Places run from -1 at the capture's lower end to 1 at its upper.
MIDDLE = 0.6  # Receivers are nearly flat this far out,
NARROW = 0.2  # and the narrowest filters this far.
SMOOTH = 0.87  # Further out, a response may do what a polynomial can't, or end in a shelf.
SIGNAL_DB = 1.0  # What stands out by less may be chance.
RIPPLE_DB = 2.5  # A response's ripple is smaller,
EDGE_DB = RIPPLE_DB + SIGNAL_DB  # and a wide signal's edge larger.
PASSBAND_DB = 10.0  # Further under the middle, the receiver hears too little.
STOPBAND_DB = 25.0  # A fall this deep on both sides is taken for a filter's,
SUSPECT_DB = 20.0  # but it must be this much deeper for each reason to suspect a signal,
BARE_DB = 4.4  # and leave this much less than faint noise, which is the bare rounding.


def places(count: int) -> Doubles:
    return (2 * np.arange(count) + 1) / count - 1


def steady(values: Doubles, lag: int = 1) -> Doubles:
    """Each value's median with its neighbours, which leaves a slope as it is."""
    padded = np.concatenate([values[:1].repeat(lag), values, values[-1:].repeat(lag)])
    before, after = padded[: -2 * lag], padded[2 * lag :]
    return np.asarray(values.clip(np.minimum(before, after), np.maximum(before, after)))


def find_filter(
    levels_db: Doubles, off_dc: Flags, faint_db: float, loud_db: float
) -> tuple[float, Flags, bool]:
    """How far out it is flat, the sub-bands short of its stop band, and whether that is in doubt.

    A filter cuts both sides alike. So does a centred signal, which is likelier if it is narrow, or
    louder than noise should be. Under `faint_db`, a cut has left only the converter's rounding.
    """
    at, half = places(len(levels_db)), len(levels_db) // 2
    wide_db = levels_db[off_dc & (abs(at) < MIDDLE)].min()
    narrow_db = levels_db[off_dc & (abs(at) < NARROW)].min(initial=np.inf)
    tries = [(NARROW, narrow_db, 1)] * bool(wide_db + RIPPLE_DB < narrow_db < np.inf)
    for reach, middle_db, is_narrow in [*tries, (MIDDLE, wide_db, 0)]:
        reasons = is_narrow + bool(middle_db > loud_db)
        stop_db = middle_db - STOPBAND_DB - SUSPECT_DB * reasons
        is_cut = (abs(at) > reach) & (levels_db < max(stop_db, faint_db - BARE_DB * bool(reasons)))
        low, high = at[:half][is_cut[:half]], at[half:][is_cut[half:]]
        if len(low) and len(high) and abs(low[-1] + high[0]) <= 1 - SMOOTH:
            is_sure = np.median(levels_db[is_cut]) < max(stop_db - STOPBAND_DB, faint_db)
            return reach, (low[-1] < at) & (at < high[0]), bool(reasons or not is_sure)
    return MIDDLE, np.ones(len(at), np.bool_), False


def find_foot(side: Indexes, levels_db: Doubles) -> int | None:
    """The sub-band at which a steep fall turns into a shelf, if one does."""
    lows = side[levels_db[side] < np.minimum.accumulate(levels_db[side]) + SIGNAL_DB]
    at, lows_db = np.abs(lows - side[0]), levels_db[lows]
    reach = np.array([[1], [2]]) * max(len(levels_db) // 32, 1)  # The edge may be sharp or soft.
    before_db = np.interp(at - 2 * reach, at, lows_db) - lows_db
    after_db = 2 * (lows_db - np.interp(at + reach, at, lows_db, right=-np.inf))
    is_foot = (before_db > EDGE_DB + 1.5 * np.maximum(after_db, 0)).any(axis=0)
    return next(iter(lows[is_foot].tolist()), None)


def weak_signals_db(levels_db: Doubles) -> Doubles:
    """How far wide signals stand over the noise, where they are too weak to leave a shelf."""
    count, heights_db = len(levels_db), np.zeros(len(levels_db))
    lag, wide = max(count // 21, 2), count // 4  # An edge spreads over two sub-bands at the least.
    if wide < 2 * lag:
        return heights_db
    edges = [(-lag, 0.0), *_edges(levels_db, lag, wide), (count - 1, 0.0)]
    for (low, up_db), (high, down_db) in pairwise(edges):
        height_db, inside = max(up_db, -down_db), np.arange(low + lag, high + 1)
        foot, near = (low, inside[:wide]) if up_db > -down_db else (high + lag, inside[-wide:])
        is_weak = EDGE_DB < height_db < PASSBAND_DB
        if len(inside) < wide or not is_weak or abs(places(count)[foot]) > SMOOTH:
            continue
        if levels_db[near].min() > levels_db[foot] + RIPPLE_DB:  # Or else it was a narrow one.
            known = np.r_[: max(low + 1, 0), inside, high + lag : count]
            noise_db = levels_db[known] - height_db * ((low < known) & (known <= high))
            heights_db += (levels_db - np.interp(range(count), known, noise_db)).clip(0, height_db)
    return heights_db


def _edges(levels_db: Doubles, lag: int, wide: int) -> list[tuple[int, float]]:
    """Where each begins, and its rise over the slope, leaving out the pairs of narrow signals."""
    rises_db = levels_db[lag:] - levels_db[:-lag]
    excess_db = rises_db - steady(rises_db, lag)
    found: list[int] = []
    for n in np.argsort(-abs(excess_db))[: (abs(excess_db) > SIGNAL_DB).sum()].tolist():
        if all(abs(n - other) > lag or excess_db[n] * excess_db[other] < 0 for other in found):
            found.append(n)
    edges: list[tuple[int, float]] = []
    for n in sorted(found):
        slope_db = rises_db.take([n - lag, n + lag], mode="clip").mean()
        low, up_db = edges[-1] if edges else (0, 0)
        is_back = n - low <= wide and abs(levels_db[n + lag] - levels_db[low]) < RIPPLE_DB
        if up_db > 0 > excess_db[n] and is_back:
            edges.pop()
        else:
            edges.append((n, rises_db[n] - slope_db))
    return edges
