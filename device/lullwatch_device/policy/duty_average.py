# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""The forecast that knows nothing of the moment. It is cheap, so every channel always has one."""

import cython
import numpy as np
from cython.cimports.libc.math import exp, powf

from lullwatch_device.policy.unreviewed import OVERLAP_SLOTS
from lullwatch_models.baselines import steady_forecast
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Band, Cells

MEMORY_SLOTS = cython.declare(cython.double, 8192)
"""Counted in heard slots, so that a channel that is seldom visited keeps what little it has."""
# A channel that was hardly heard is half busy, and often hit. These are counts of slots.
PRIOR_HEARD = cython.declare(cython.double, 30)
PRIOR_QUIET = cython.declare(cython.double, 100)

Index = cython.typedef(cython.Py_ssize_t)
_OVERLAP = cython.declare(Index, OVERLAP_SLOTS)
_BUSY = cython.declare(cython.schar, BUSY)
_IDLE = cython.declare(cython.schar, IDLE)
_UNKNOWN = cython.declare(cython.schar, UNKNOWN)

# Fading counts of slots. An onset is a busy one after three idle ones, which are then `quiet`: a
# missed slot inside a burst is not a gap.
Counts = cython.struct(
    busy=cython.double, heard=cython.double, onsets=cython.double, quiet=cython.double
)


@cython.final
@cython.cclass
class DutyAverage:
    forecast = cython.declare(object, visibility="readonly")  # `(3, channels)`, updated in place.
    heard_share = cython.declare(object, visibility="readonly")  # Of the recent slots.
    _forecast: cython.float[:, ::1]
    _heard_share: cython.double[::1]
    _counts: Counts[::1]
    _new: cython.ushort[:, ::1]  # Room for a stretch's four counts.
    _frame_slots: Index
    _false_alarm_rate: cython.double
    _miss_rate: cython.double

    def __init__(self, band: Band, frame_slots: int) -> None:
        channels, self._frame_slots = len(band.channels_hz), frame_slots
        self._false_alarm_rate, self._miss_rate = (
            band.errors.false_alarm_rate,
            band.errors.miss_rate,
        )
        self._counts = np.zeros(channels, "f8,f8,f8,f8")
        self._new = np.zeros((4, channels), np.uint16)
        self._heard_share = self.heard_share = np.zeros(channels)
        self._forecast = self.forecast = np.empty((3, channels), np.float32)
        self._estimate()

    def busy_shares(self) -> list[float | None]:
        """None for a channel that has not been heard lately."""
        return [
            min(self._real_busy(channel) / self._counts[channel].heard, 1.0)
            if self._heard_share[channel] * MEMORY_SLOTS >= 1
            else None
            for channel in range(self._counts.shape[0])
        ]

    def review(self, cells: Cells) -> None:
        """Takes a stretch from `UnreviewedSlots`."""
        given: cython.const[cython.schar][:, ::1] = cells
        new: cython.ushort[:, ::1] = self._new
        if given.shape[1] != new.shape[1]:
            raise ValueError("the stretch has the wrong shape")
        new[:, :] = 0
        for row in range(max(_OVERLAP, 3), given.shape[0]):
            for channel in range(given.shape[1]):
                busy: cython.ushort = given[row, channel] == _BUSY
                heard: cython.ushort = given[row, channel] != _UNKNOWN
                before = given[row - 1, channel] | given[row - 2, channel] | given[row - 3, channel]
                new[0, channel] += busy
                new[1, channel] += heard
                new[2, channel] += busy & (before == _IDLE)
                new[3, channel] += heard & (before == _IDLE)
        self.skip(given.shape[0] - _OVERLAP)
        for channel in range(given.shape[1]):
            old, keep = self._counts[channel], exp(new[1, channel] / -MEMORY_SLOTS)
            self._counts[channel] = Counts(
                keep * old.busy + new[0, channel],
                keep * old.heard + new[1, channel],
                keep * old.onsets + new[2, channel],
                keep * old.quiet + new[3, channel],
            )
            self._heard_share[channel] += new[1, channel] / MEMORY_SLOTS
        self._estimate()

    def skip(self, slots: cython.double) -> None:
        keep = exp(-slots / MEMORY_SLOTS)
        for channel in range(self._counts.shape[0]):
            self._heard_share[channel] *= keep

    @cython.cfunc
    def _real_busy(self, channel: Index) -> cython.double:
        """Misreads are taken out of what was counted, and never out of the prior."""
        busy = self._counts[channel].busy - self._false_alarm_rate * self._counts[channel].heard
        return max(busy, 0) / (1 - self._miss_rate - self._false_alarm_rate)

    @cython.cfunc
    def _estimate(self) -> cython.void:
        for channel in range(self._counts.shape[0]):
            counts: Counts = self._counts[channel]
            duty = (self._real_busy(channel) + PRIOR_HEARD / 2) / (counts.heard + PRIOR_HEARD)
            onsets: cython.double = max(counts.onsets - self._false_alarm_rate * counts.quiet, 0)
            hazard: cython.float = (onsets + 1) / (counts.quiet + PRIOR_QUIET)
            self._forecast[0, channel] = 1 - powf(1 - hazard, self._frame_slots - 1)
            self._forecast[1, channel] = max(1 - duty, 0)
        risk, starts_idle, _ = self.forecast
        self.forecast[:] = steady_forecast(risk, starts_idle, self._frame_slots).stacked()
