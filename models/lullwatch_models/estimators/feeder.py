# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Feeds blocks of any size to the estimators, and lets them learn at their fixed slots.

Every live block passes through here, when the caches are cold and each Python call is dear.
"""

from collections.abc import Callable

import cython
import numpy as np

from lullwatch_models.estimators.curves import AHEAD_SLOTS
from lullwatch_models.estimators.ensemble import KEPT_SLOTS, Ensemble, end_row
from lullwatch_models.estimators.schedule import Schedule
from lullwatch_models.forecast import skip_in_three_steps
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import UNKNOWN, Cells, Floats

Index = cython.typedef(cython.Py_ssize_t)
_AHEAD = cython.declare(Index, AHEAD_SLOTS)
_KEPT = cython.declare(Index, KEPT_SLOTS)


@cython.cclass
class Feeder:
    """The `Features` of an ensemble whose inputs are columns of `rows`."""

    _ensemble: object
    _hear: object
    _readers: tuple[object, ...]
    _curve_copiers: tuple[object, ...]
    _schedule: object
    _rows: Floats
    _cells: cython.schar[:, ::1]
    _frame_slots: Index
    _now: cython.longlong  # The estimators' own, which leaves out the slots that were jumped.
    _jumped_slots: cython.longlong
    _next_job: cython.longlong  # The `now` of each of these.
    _next_frame: cython.longlong

    def __init__(self, ensemble: Ensemble, horizon: Horizon, rows: Floats) -> None:
        self._ensemble, self._hear, self._readers = ensemble, ensemble.hear, ensemble.readers
        self._rows, self._cells, self._frame_slots = rows, ensemble.cells, horizon.frame_slots
        self._curve_copiers = ensemble.curve_copiers
        self._schedule = Schedule(rows.shape[1], ensemble.jobs)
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

    def curves(self, channel: int, slots_ago: int, curves: Floats) -> None:
        """Fills in `(3, slots)`, from the start of the frame that fell due `slots_ago`, which is
        under `AHEAD_SLOTS`.

        The rows are the comb filter's busy score, the periodic senders' chance of being busy, and
        the chance that another burst begins. One that these inputs don't have is left alone.
        """
        for row, copy in enumerate(self._curve_copiers):
            copy(channel, self._now - slots_ago, curves, row)

    def amend(self, channel: int, slots_ago: int, cells: Cells) -> None:
        """Fills in one channel's unknown slots from `slots_ago` on, for what has yet to learn."""
        if len(cells) <= slots_ago <= KEPT_SLOTS:
            kept = self._ensemble.cells[end_row(self._now) - slots_ago :, channel][: len(cells)]
            np.copyto(kept, cells, where=kept == UNKNOWN)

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
        row: Index = _KEPT + self._now % _AHEAD
        if row == _KEPT:
            cells[:_KEPT] = cells[_AHEAD:]
        for slot in range(slots):
            for channel in range(cells.shape[1]):
                cells[row + slot, channel] = given[first + slot, channel]
        self._now += slots
        self._hear(row, row + slots)

    @cython.cfunc
    def _pass_frames(self) -> cython.longlong:
        """Counts the frames that have fallen due since the last call."""
        frames = (self._now + self._frame_slots - self._next_frame) // self._frame_slots
        self._next_frame += frames * self._frame_slots
        return frames
