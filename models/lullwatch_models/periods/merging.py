# mypy: disable-error-code="attr-defined, has-type, no-any-return"
"""Recognises two tracks that are one sender: twice over, in parts, or at a multiple."""

import cython
from cython.cimports.libc.math import fabs, floor
from cython.cimports.lullwatch_models.periods.track import NEVER, Track, alike_length, wrapped


@cython.cfunc
@cython.exceptval(check=False)
def in_step(one: Track, other: Track) -> cython.bint:
    """Whether the longer period is a whole number of the shorter."""
    fast: Track = one if one.period < other.period else other
    slow: Track = other if one.period < other.period else one
    times: cython.double = floor(slow.period / fast.period + 0.5)
    slack: cython.double = times * fast.period_error() + slow.period_error()
    return fabs(slow.period - times * fast.period) <= min(slack, fast.period / 8)


@cython.cfunc
def absorbs(tracks: list[Track], now: cython.double, old: Track, new: Track) -> cython.bint:
    """Whether `old` stands for both. If `new` does, `old` leaves `tracks`."""
    fast: Track = old if old.period < new.period else new
    slow: Track = new if old.period < new.period else old
    times: cython.double = floor(slow.period / fast.period + 0.5)
    if new.doubt or not in_step(old, new):
        return False
    offset: cython.double = wrapped(new.due - old.due, fast.period)
    reach: cython.double = min(max(old.reach, new.reach), fast.period / 8) + 0.5
    alike: cython.bint = alike_length(new.length, old.length)

    if not old.sure:
        same: cython.bint = fabs(offset) <= reach or (old.doubt > 0 and times == 1 and alike)
        if same and old.recalled and not new.sure:
            return not old.doubt
        if same and (new.sure or times == 1):
            tracks.remove(old)
        return False
    if times == 1:
        return _joins(tracks, now, old, new, offset, reach)
    if fabs(offset) > reach or not (alike or slow.length < fast.length):
        return False
    if slow is old and new.sure:
        tracks.remove(old)
    return slow is new


@cython.cfunc
def _joins(
    tracks: list[Track],
    now: cython.double,
    old: Track,
    new: Track,
    offset: cython.double,
    reach: cython.double,
) -> cython.bint:
    """`absorbs`, for equal periods. `new` is due `offset` after `old`."""
    if -new.length - reach <= offset <= old.length + 3 * old.length_spread + reach:
        if new.sure and fabs(offset) > reach:  # Another part of the same transmission.
            shift: cython.double = min(offset, 0)
            old.length = min(max(old.length, offset + new.length) - shift, old.period)
            old.due, old.first, old.last = old.due + shift, old.first + shift, old.last + shift
            old.onset = NEVER
        return True
    # Turns that were missed may have hidden the true period, if the bursts could be one sender's.
    if max(old.length, new.length) > 2 * min(old.length, new.length) + 2:
        return False
    parts: cython.int
    reach = min(reach, max(old.period / 200, 1.5 * alike_length(new.length, old.length)))
    for parts in range(2, 4 if old.period > 100 else 3):
        if new.sure and fabs(wrapped(offset, old.period / parts)) <= reach and new.period > 5:
            new.period, new.turns = new.period / parts, new.turns * parts
            new.due, new.coasted = new.last, 0
            new.catch_up(now)
            tracks.remove(old)
            break
    return False
