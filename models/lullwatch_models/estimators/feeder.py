# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Feeds blocks of any size to the estimators, and lets them learn at their fixed slots.

Every live block passes through here, when the caches are cold and each Python call is dear.
"""

from collections.abc import Callable
from typing import Self

import cython
import numpy as np

from lullwatch_models.estimators.curves import AHEAD_SLOTS
from lullwatch_models.estimators.ensemble import KEPT_SLOTS, Ensemble, end_row
from lullwatch_models.estimators.schedule import JobQueue
from lullwatch_models.forecast import skip_in_three_steps
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import UNKNOWN, Cells, Floats, Ints

WARM_UP_SLOTS = 2048
"""Until a channel has had its seat for so long, the duty average knows it better."""

Index = cython.typedef(cython.Py_ssize_t)
_AHEAD = cython.declare(Index, AHEAD_SLOTS)
_NAN = cython.declare(cython.float, float("nan"))
_KEPT = cython.declare(Index, KEPT_SLOTS)


@cython.cclass
class Feeder:
    """The `Features` of an ensemble whose inputs are columns of `rows`.

    The ensemble has a *seat* for each channel, or else for those on a shortlist.
    """

    seats = cython.declare(object, visibility="readonly")  # The channel in each.
    _seats: cython.longlong[::1]
    _warm_at: cython.longlong[::1]  # For each seat, a `now`.
    _ensemble: object
    _hearers: tuple[object, ...]
    _onsets: object
    _readers: tuple[object, ...]
    _curve_copiers: tuple[object, ...]
    _schedule: object
    _rows: Floats
    _cells: cython.schar[:, ::1]  # Of the whole band, and of the seats.
    _seated_cells: cython.schar[:, ::1]
    _frame_slots: Index
    _now: cython.longlong  # The estimators' own, which leaves out the slots that were jumped.
    _jumped_slots: cython.longlong
    _next_job: cython.longlong  # The `now` of each of these.
    _next_frame: cython.longlong

    def __init__(
        self, ensemble: Ensemble, horizon: Horizon, rows: Floats, cells: Cells, seats: Ints
    ) -> None:
        """`cells` are the whole band's `kept_cells`."""
        if ensemble.cells.shape != (len(cells), len(seats)):
            raise ValueError("the ensemble doesn't have those seats")
        self._ensemble, self._hearers, self._readers = ensemble, ensemble.hearers, ensemble.readers
        self._rows, self._frame_slots = rows, horizon.frame_slots
        self._cells, self._seated_cells = cells, ensemble.cells
        self._seats = self.seats = seats
        self._warm_at = np.full(len(seats), -1, np.longlong)
        self._curve_copiers, self._onsets = ensemble.curve_copiers, ensemble.onsets
        self._schedule = JobQueue(rows.shape[1], ensemble.jobs)
        self._next_job = self._schedule.run()
        self._next_frame = horizon.due_range(0, 0).start

    @property
    def slots_heard(self) -> int:
        return self._now + self._jumped_slots

    def feed(self, cells: Cells, take: Callable[[Floats, int], None] | None) -> None:
        given: cython.const[cython.schar][:, :] = cells
        if given.shape[1] != self._cells.shape[1]:
            raise ValueError(f"these cells are not those of {self._cells.shape[1]} channels")
        done: Index = 0
        while done < given.shape[0]:
            slots: Index = min(given.shape[0] - done, self._next_job - self._now)
            self._store(given, done, slots)
            done += slots
            first_due: cython.longlong = self._next_frame
            frames: Index = self._pass_frames()
            if frames and take is not None:
                for read in self._readers:
                    read(first_due, self._frame_slots, frames)
                take(self._rows, frames)
            if self._now == self._next_job:
                self._next_job = self._schedule.run()

    def advance(self, cells: Cells) -> Floats:
        parts = [self._rows[:0]]
        self.feed(cells, lambda rows, frames: parts.append(rows[:frames].copy()))
        return np.concatenate(parts)

    def skip(self, slots: int) -> None:
        channels = self._cells.shape[1]
        skip_in_three_steps(slots, channels, lambda cells: self.feed(cells, None), self._jump)

    def curves(self, channel: int, slots_ago: int, curves: Floats) -> float:
        """Fills in `(3, slots)`, from the start of the frame that fell due `slots_ago`, which is
        under `AHEAD_SLOTS`.

        The rows are the comb filter's busy score, the periodic senders' chance of being busy, and
        the chance that another burst begins. One that these inputs don't have is left alone. A
        channel with no seat has zeros.

        Gives the share of bursts that keep to a slot grid, which begin only as the last row says.
        """
        if (seat := self._seat_of(channel)) < 0:
            curves.fill(0)
            return 0
        for row, copy in enumerate(self._curve_copiers):
            copy(seat, self._now - slots_ago, curves, row)
        return self._onsets.grid_share(seat, self._now - slots_ago) if self._onsets else 0

    def seat(self, channel: int, instead_of: int) -> None:
        """The seat's estimators start afresh. The period tracker hears every channel anyway."""
        seat = self._seat_of(instead_of)
        if seat < 0 or not 0 <= channel < self._cells.shape[1] or self._seat_of(channel) >= 0:
            raise ValueError(f"channel {channel} can't take the seat of channel {instead_of}")
        self._seats[seat], self._warm_at[seat] = channel, self._now + WARM_UP_SLOTS
        self._ensemble.forget(seat)

    def seat_like(self, other: Self) -> None:
        """Before any slot is fed: takes over the shortlist, if the other's is as long."""
        if len(other.seats) == len(self.seats):
            self.seats[:] = other.seats

    def spread(self, forecast: Floats) -> Floats:
        """From `(3, frames, seats)` to `(3, frames, channels)`, for the frames just fed.

        A channel gets NaN unless it had a seat that was warm when the frame fell due.
        """
        given: cython.float[:, :, ::1] = forecast
        if given.shape[0] != 3 or given.shape[2] != self._seats.shape[0]:
            raise ValueError("that is not a forecast for these seats")
        whole = np.empty((3, given.shape[1], self._cells.shape[1]), np.float32)
        out: cython.float[:, :, ::1] = whole
        out[:, :, :] = _NAN
        for frame in range(given.shape[1]):
            due = self._next_frame - (given.shape[1] - frame) * self._frame_slots
            for seat in range(given.shape[2]):
                for row in range(3 if due > self._warm_at[seat] else 0):
                    out[row, frame, self._seats[seat]] = given[row, frame, seat]
        return whole

    def amend(self, channel: int, slots_ago: int, cells: Cells) -> None:
        """Corrects one channel's slots from `slots_ago` on, for what has yet to learn from them."""
        cells, slots_ago = cells[max(slots_ago - _KEPT, 0) : slots_ago], min(slots_ago, _KEPT)
        rows = slice(first := end_row(self._now) - slots_ago, first + len(cells))
        np.copyto(np.asarray(self._cells)[rows, channel], cells, where=cells != UNKNOWN)
        if (seat := self._seat_of(channel)) >= 0:
            np.copyto(self._ensemble.cells[rows, seat], cells, where=cells != UNKNOWN)

    @cython.cfunc
    def _seat_of(self, channel: Index) -> Index:
        """-1 if it has none."""
        for seat in range(self._seats.shape[0]):
            if self._seats[seat] == channel:
                return seat
        return -1

    def _jump(self, slots: int) -> None:
        self._ensemble.jump(slots)
        self._jumped_slots += slots
        self._next_frame -= slots
        self._pass_frames()

    @cython.cfunc
    def _store(
        self, given: cython.const[cython.schar][:, :], first: Index, slots: Index
    ) -> cython.void:
        """A job falls due at every multiple of `AHEAD_SLOTS`, so these slots never cross one."""
        cells: cython.schar[:, ::1] = self._cells
        seated: cython.schar[:, ::1] = self._seated_cells
        row: Index = _KEPT + self._now % _AHEAD
        if row == _KEPT:
            cells[:_KEPT], seated[:_KEPT] = cells[_AHEAD:], seated[_AHEAD:]
        for slot in range(slots):
            for channel in range(cells.shape[1]):
                cells[row + slot, channel] = given[first + slot, channel]
            for seat in range(seated.shape[1]):
                seated[row + slot, seat] = cells[row + slot, self._seats[seat]]
        self._now += slots
        for hear in self._hearers:
            hear(row, row + slots)

    @cython.cfunc
    def _pass_frames(self) -> cython.longlong:
        """Counts the frames that have fallen due since the last call."""
        frames = (self._now + self._frame_slots - self._next_frame) // self._frame_slots
        self._next_frame += frames * self._frame_slots
        return frames
