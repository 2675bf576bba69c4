# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""What was probably on the air, given how often the sensor misreads."""

from dataclasses import dataclass

import cython
import numpy as np
from cython.cimports.libc.math import exp, sqrt

from lullwatch_models import occupancy
from lullwatch_models.horizon import MAX_IDLE_SLOTS
from lullwatch_models.occupancy import Cells, Floats, SensingErrors

HISTORY_SLOTS = 4096
MEMORY_SLOTS = 65_536
"""Misreads are rare, so it takes a long count to tell them from real one-slot bursts."""

Index = cython.typedef(cython.Py_ssize_t)
_WRAP = cython.declare(Index, HISTORY_SLOTS - 1)
_IDLE = cython.declare(cython.schar, occupancy.IDLE)
_BUSY = cython.declare(cython.schar, occupancy.BUSY)
_UNKNOWN = cython.declare(cython.schar, occupancy.UNKNOWN)


@cython.final
@cython.cclass
class Belief:
    """Doubts a slot that differs from both its neighbours, as far as misreads explain such slots.

    At a false-alarm rate of 0.001, noise alone hits 0.9% of frames: most of a 1% budget.
    """

    busy = cython.declare(object, visibility="readonly")  # The chance that a slot was busy.
    heard = cython.declare(object, visibility="readonly")  # 1 if it was heard.
    # The same two arrays: `(channels, slot % HISTORY_SLOTS)`.
    _busy: cython.float[:, ::1]
    _heard: cython.uchar[:, ::1]
    # For each channel, the last slot that may have been busy, and the last that went unheard.
    latest = cython.declare(object, visibility="readonly")
    _latest: cython.longlong[:, ::1]
    # These go by the state on both sides of a slot, idle or busy.
    _error_rates: cython.double[2]
    _lone: cython.double[:, ::1]  # For each channel, the slots that differed from it.
    _expected: cython.double[:, ::1]  # How many of them misreads would explain.
    _column: cython.schar[::1]  # The cells of the channel in hand.

    def __init__(self, channels: int, errors: SensingErrors) -> None:
        self._busy = self.busy = np.zeros((channels, HISTORY_SLOTS), np.float32)
        self._heard = self.heard = np.zeros((channels, HISTORY_SLOTS), np.uint8)
        self._latest = self.latest = np.full((channels, 2), [-HISTORY_SLOTS - 2, -1], np.longlong)
        self._error_rates = [errors.false_alarm_rate, errors.miss_rate]
        self._lone, self._expected = np.zeros((2, channels, 2))
        self._column = np.zeros(HISTORY_SLOTS + 2, np.int8)

    def learn(self, cells: Cells, first: int, channels: slice) -> None:
        """Judges the slots from `first`. `cells` is `(channels, slots)`, and holds one more slot
        on either side of them.
        """
        given: cython.const[cython.schar][:, :] = cells
        column: cython.schar[::1] = self._column
        slots: Index = given.shape[1] - 2
        chosen = range(self._busy.shape[0])[channels]
        if len(chosen) != given.shape[0] or not 0 <= slots <= HISTORY_SLOTS:
            raise ValueError(
                f"cells shaped {cells.shape} don't fit {len(chosen)} channels' history"
            )
        row: Index
        for row, channel in enumerate(chosen):
            for slot in range(slots + 2):
                column[slot] = given[row, slot]
            self._judge(channel, first, slots)

    @cython.cfunc
    def _judge(self, channel: Index, first: cython.longlong, slots: Index) -> cython.void:
        cells: cython.schar[::1] = self._column
        busy: cython.float[::1] = self._busy[channel]
        heard: cython.uchar[::1] = self._heard[channel]
        lone_busy: cython.float = self._real_share(channel, _IDLE, slots)
        lone_idle: cython.float = 1 - self._real_share(channel, _BUSY, slots)
        last_busy: cython.longlong = self._latest[channel, 0]
        last_unheard: cython.longlong = self._latest[channel, 1]
        for slot in range(slots):
            before, state, after = cells[slot], cells[slot + 1], cells[slot + 2]
            chance: cython.float = state == _BUSY
            if before != state and before == after and before != _UNKNOWN and state != _UNKNOWN:
                chance = lone_busy if state == _BUSY else lone_idle
            busy[(first + slot) & _WRAP] = chance
            heard[(first + slot) & _WRAP] = state != _UNKNOWN
            last_busy = first + slot if chance > 0 else last_busy
            last_unheard = first + slot if state == _UNKNOWN else last_unheard
        self._latest[channel, 0], self._latest[channel, 1] = last_busy, last_unheard

    @cython.cfunc
    def _real_share(self, channel: Index, around: cython.schar, slots: Index) -> cython.float:
        """Of the lone slots between two in the state `around`, the share that were no misread."""
        if not (self._error_rates[0] or self._error_rates[1]):
            return 1
        cells: cython.schar[::1] = self._column
        flanked: cython.short = 0
        lone: cython.short = 0
        for slot in range(slots):
            state = cells[slot + 1]
            between: cython.short = (cells[slot] == around) & (cells[slot + 2] == around)
            flanked += between & (state != _UNKNOWN)
            lone += between & (state != _UNKNOWN) & (state != around)

        keep: cython.double = exp(-slots / cython.cast(cython.double, MEMORY_SLOTS))
        seen = keep * self._lone[channel, around] + lone
        expected = keep * self._expected[channel, around] + self._error_rates[around] * flanked
        self._lone[channel, around], self._expected[channel, around] = seen, expected
        # Only an excess of over two standard deviations is taken for real.
        return max(seen - expected - 2 * sqrt(expected), 0) / max(seen, 1e-9)

    def fade(self, slots: int) -> None:
        """Forgets as much as it would in so many unknown slots."""
        for counts in (np.asarray(self._lone), np.asarray(self._expected)):
            counts *= exp(-slots / MEMORY_SLOTS)

    def forget(self, channel: int) -> None:
        for values in (self.busy, self.heard, np.asarray(self._lone), np.asarray(self._expected)):
            values[channel] = 0

    def span(self, first: int, end: int, channels: slice) -> Floats:
        """`(2, channels, slots)`: the chance that a slot was busy, and 1 if it was heard."""
        busy, heard, start = self.busy[channels], self.heard[channels], first % HISTORY_SLOTS
        past = np.empty((2, len(busy), end - first), np.float32)
        fits = min(end - first, HISTORY_SLOTS - start)
        for plane, ring in ((past[0], busy), (past[1], heard)):
            plane[:, :fits] = ring[:, start : start + fits]
            if fits < end - first:
                plane[:, fits:] = ring[:, : end - first - fits]
        return past

    def idle_times(self, starts: range, channels: slice) -> Floats:
        """`(2, channels, starts)`: the wait for a busy slot, and the chance of an idle start.

        The wait is capped at `MAX_IDLE_SLOTS`, and that many slots must have been judged after
        the last start.
        """
        busy: cython.float[:, ::1] = self.busy[channels]
        heard: cython.uchar[:, ::1] = self.heard[channels]
        found = np.empty((2, busy.shape[0], len(starts)), np.float32)
        out: cython.float[:, :, ::1] = found
        first: Index = starts.start % HISTORY_SLOTS
        stride: Index = starts.step
        most: Index = MAX_IDLE_SLOTS
        for row in range(out.shape[1]):
            slot: Index = first
            for example in range(out.shape[2]):
                start = first + example * stride
                slot = max(slot, start)
                while slot < start + most and busy[row, slot & _WRAP] <= 0.5:
                    slot += 1
                out[0, row, example] = slot - start
                out[1, row, example] = heard[row, start & _WRAP] - busy[row, start & _WRAP]
        return found


@dataclass(frozen=True)
class FrameBeliefs:
    """Chances, each shaped `(channels, frames)`."""

    start_heard: Floats
    starts_busy: Floats
    scorable: Floats
    """The frame began idle, and was heard whole."""
    hit: Floats
    """Some slot after the first was busy."""


def frame_beliefs(past: Floats, frame_slots: Index, stride: Index) -> FrameBeliefs:
    """About the frames that begin at every `stride` slots of a `Belief.span`, and end inside it."""
    given: cython.const[cython.float][:, :, :] = past
    if given.shape[0] != 2 or frame_slots < 1 or stride < 1:
        raise ValueError("frames need a span of beliefs, a length and a stride")
    frames = len(range(0, given.shape[2] - frame_slots + 1, stride))
    found = np.empty((4, given.shape[1], frames), np.float32)
    out: cython.float[:, :, ::1] = found
    sums: cython.double[:, ::1] = np.empty((given.shape[2], 2))
    for row in range(given.shape[1]):
        busy: cython.double = 0
        heard: cython.double = 0
        for slot in range(given.shape[2]):
            busy += given[0, row, slot]
            heard += given[1, row, slot]
            sums[slot, 0], sums[slot, 1] = busy, heard
        for frame in range(out.shape[2]):
            first: Index = frame * stride
            last: Index = first + frame_slots - 1
            starts_busy, start_heard = given[0, row, first], given[1, row, first]
            is_whole: cython.bint = sums[last, 1] - sums[first, 1] == frame_slots - 1
            out[0, row, frame] = start_heard
            out[1, row, frame] = starts_busy
            out[2, row, frame] = start_heard - starts_busy if is_whole else 0
            out[3, row, frame] = min(sums[last, 0] - sums[first, 0], 1)
    return FrameBeliefs(*found)
