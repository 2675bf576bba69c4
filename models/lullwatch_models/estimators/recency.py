# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""How long ago things last happened on each channel, and how busy it has just been."""

import cython
import numpy as np
from cython.cimports.libc.math import sqrtf
from cython.cimports.lullwatch_models.estimators.cache import prefetch
from numpy.typing import NDArray

from lullwatch_models import occupancy
from lullwatch_models.occupancy import Cells, Floats
from lullwatch_models.scales import log_time

HISTORY_SLOTS = 4096
MAX_AGE_SLOTS = 8192
BURST_GAP_SLOTS = 4
"""A missed slot or two inside a burst must not look like the start of another."""
SHARE_BINS = 12


def _bins(linear_slots: int, growth: float) -> NDArray[np.int16]:
    """The bin of each age: two slots wide up to `linear_slots`, then wider by `growth` each."""
    ages = np.arange(MAX_AGE_SLOTS + 1)
    beyond = np.log(np.maximum(ages, linear_slots) / linear_slots) / np.log(growth)
    return np.array(np.minimum(ages, linear_slots) // 2 + beyond, dtype=np.int16)


AGE_BIN = _bins(128, 1.04)
AGE_BINS = int(AGE_BIN.max()) + 1
OFFSET_BIN = _bins(48, 1.15)
OFFSET_BINS = int(OFFSET_BIN.max()) + 1

CONTEXTS = {
    "since_busy": AGE_BINS,
    "in_state": 2 * AGE_BINS,
    "since_onset": AGE_BINS,
    "overdue": 2 * OFFSET_BINS,
    "busy_16": SHARE_BINS,
    "starts_512": SHARE_BINS,
}
"""The contexts that `Recency` gives, and how many values each takes."""

INPUTS = (
    *("age_since_busy", "age_since_burst", "age_since_onset"),
    *("busy_4", "busy_16", "busy_64", "busy_512"),
    *("starts_64", "starts_512"),
    *("heard_16", "heard_512"),
)

Index = cython.typedef(cython.Py_ssize_t)
# Slots since the last busy slot; the last two in a row, which make a burst; the last onset of a
# burst; and the onset before that.
Ages = cython.struct(
    busy=cython.short, burst=cython.short, onset=cython.short, earlier_onset=cython.short
)
# Of some slots, those that were busy, those heard, and the busy ones that followed an idle one.
Counts = cython.struct(busy=cython.float, heard=cython.float, starts=cython.float)

_WRAP = cython.declare(Index, HISTORY_SLOTS - 1)
_PREFETCH_ROWS = cython.declare(Index, 4)
_MAX_AGE = cython.declare(cython.int, MAX_AGE_SLOTS)
_BURST_GAP = cython.declare(cython.int, BURST_GAP_SLOTS)
_AGE_BINS = cython.declare(cython.int, AGE_BINS)
_OFFSET_BINS = cython.declare(cython.int, OFFSET_BINS)
_SHARE_BINS = cython.declare(cython.int, SHARE_BINS)
_IDLE = cython.declare(cython.schar, occupancy.IDLE)
_BUSY = cython.declare(cython.schar, occupancy.BUSY)
_UNKNOWN = cython.declare(cython.schar, occupancy.UNKNOWN)
_AGE_BIN = cython.declare(cython.short[::1], AGE_BIN)
_OFFSET_BIN = cython.declare(cython.short[::1], OFFSET_BIN)
_AGE_INPUT = cython.declare(cython.float[::1], 1.5 * log_time(np.arange(MAX_AGE_SLOTS + 1)) - 1)


@cython.final
@cython.cclass
class Recency:
    """The caller puts new slots into `cells`, and says with `hear` where they are."""

    _cells: cython.schar[:, ::1]
    _contexts: cython.short[:, :, :]
    _inputs: cython.float[:, :, :]
    _lead_slots: cython.short
    _now: Index  # Modulo `HISTORY_SLOTS`, which is how the two histories are indexed.
    _ages: Ages[:, ::1]
    # Running totals of the three `Counts`, ten bits each. They overflow into each other, which does
    # no harm to a difference over fewer than 1,024 slots.
    _totals: cython.uint[:, ::1]

    def __init__(
        self, cells: Cells, lead_slots: int, contexts: NDArray[np.int16], inputs: Floats
    ) -> None:
        frames, channels = len(inputs), cells.shape[1]
        shapes = (frames, channels, len(CONTEXTS)), (frames, channels, len(INPUTS))
        if (contexts.shape, inputs.shape) != shapes:
            raise ValueError(f"the contexts and inputs must be shaped {shapes}")
        self._cells, self._contexts, self._inputs = cells, contexts, inputs
        self._lead_slots = lead_slots
        ages = np.full((HISTORY_SLOTS, 4 * channels), MAX_AGE_SLOTS, np.int16)
        self._ages = ages.view("i2,i2,i2,i2")
        self._totals = np.zeros((HISTORY_SLOTS, channels), np.uint32)

    def hear(self, first_row: Index, end_row: Index) -> None:
        """Takes the next slots from these rows of the cells. The row above is the slot before."""
        if not 1 <= first_row <= end_row <= self._cells.shape[0]:
            raise ValueError("those rows are outside the cells")
        for channel in range(self._cells.shape[1]):
            now: Index = self._now
            ages: Ages = self._ages[now, channel]
            totals: cython.uint = self._totals[now, channel]
            before: cython.schar = self._cells[first_row - 1, channel]
            for row in range(first_row, end_row):
                state: cython.schar = self._cells[row, channel]
                ages.busy += ages.busy < _MAX_AGE
                ages.burst += ages.burst < _MAX_AGE
                ages.onset += ages.onset < _MAX_AGE
                ages.earlier_onset += ages.earlier_onset < _MAX_AGE
                if state == _BUSY:
                    ages.busy = 0
                    totals += 1 + ((before == _IDLE) << 20)
                    if before == _BUSY:
                        if ages.burst > _BURST_GAP:
                            ages.earlier_onset, ages.onset = ages.onset, 0
                        ages.burst = 0
                totals += (state != _UNKNOWN) << 10
                now, before = (now + 1) & _WRAP, state
                self._ages[now, channel], self._totals[now, channel] = ages, totals
        self._now = (self._now + end_row - first_row) & _WRAP

    def forget(self, channel: int) -> None:
        np.asarray(self._ages)[:, channel] = MAX_AGE_SLOTS
        np.asarray(self._totals)[:, channel] = 0

    def read(self, first_now: cython.longlong, step: Index, frames: Index) -> None:
        """Fills in the `CONTEXTS` and `INPUTS` of some frames that have fallen due."""
        if frames > self._inputs.shape[0]:
            raise ValueError("there is no room for so many frames")
        contexts: cython.short[:, :, :] = self._contexts
        for frame in range(frames):
            now: Index = (first_now + frame * step) & _WRAP
            for channel in range(self._inputs.shape[1]):
                self._describe(channel, now, contexts, frame, channel)
                ages = self._ages[now, channel]
                last_16, last_64 = self._last(channel, now, 16), self._last(channel, now, 64)
                last_512 = self._last(channel, now, 512)
                self._inputs[frame, channel, 0] = _AGE_INPUT[ages.busy]
                self._inputs[frame, channel, 1] = _AGE_INPUT[ages.burst]
                self._inputs[frame, channel, 2] = _AGE_INPUT[ages.onset]
                self._inputs[frame, channel, 3] = _share(self._last(channel, now, 4))
                self._inputs[frame, channel, 4] = _share(last_16)
                self._inputs[frame, channel, 5] = _share(last_64)
                self._inputs[frame, channel, 6] = _share(last_512)
                self._inputs[frame, channel, 7] = _hazard(last_64)
                self._inputs[frame, channel, 8] = _hazard(last_512)
                self._inputs[frame, channel, 9] = 1 - last_16.heard / 16
                self._inputs[frame, channel, 10] = 1 - last_512.heard / 512

    def recall(self, nows: range, first_channel: Index, contexts: NDArray[np.int16]) -> None:
        """Fills in `(nows, channels, CONTEXTS)` as they stood in the past."""
        out: cython.short[:, :, :] = contexts
        fits = 0 <= first_channel <= self._ages.shape[1] - out.shape[1]
        if not fits or out.shape[2] != len(CONTEXTS):
            raise ValueError("those are not the contexts of these channels")
        first_now: cython.longlong = nows.start
        step: Index = nows.step
        for row in range(out.shape[0]):
            now: Index = (first_now + row * step) & _WRAP
            soon: Index = (now + _PREFETCH_ROWS * step) & _WRAP
            for column in range(out.shape[1]):
                prefetch(cython.address(self._ages[soon, first_channel + column]))
                prefetch(cython.address(self._totals[soon, first_channel + column]))
                prefetch(cython.address(self._totals[(soon - 512) & _WRAP, first_channel + column]))
                self._describe(first_channel + column, now, out, row, column)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _describe(
        self, channel: Index, now: Index, out: cython.short[:, :, :], row: Index, column: Index
    ) -> cython.void:
        ages = self._ages[now, channel]
        since_onset = _AGE_BIN[ages.onset]
        in_burst = ages.burst < _BURST_GAP - 1
        # How far the frame is past the next onset, if that comes after the same interval again.
        late: cython.int = self._lead_slots + 2 * ages.onset - ages.earlier_onset
        out[row, column, 0] = _AGE_BIN[ages.busy]
        out[row, column, 1] = _AGE_BINS + since_onset if in_burst else _AGE_BIN[ages.burst]
        out[row, column, 2] = since_onset
        out[row, column, 3] = _OFFSET_BIN[min(abs(late), _MAX_AGE)] + (
            _OFFSET_BINS if late < 0 else 0
        )
        out[row, column, 4] = _share_bin(_share(self._last(channel, now, 16)))
        out[row, column, 5] = _share_bin(_hazard(self._last(channel, now, 512)))

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _last(self, channel: Index, now: Index, slots: Index) -> Counts:
        packed: cython.int = (
            self._totals[now, channel] - self._totals[(now - slots) & _WRAP, channel]
        )
        return Counts(packed & 1023, packed >> 10 & 1023, packed >> 20)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _share(counts: Counts) -> cython.float:
    """The square root of the share of heard slots that were busy."""
    return sqrtf(counts.busy / max(counts.heard, 1))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hazard(counts: Counts) -> cython.float:
    """The fourth root of the chance that a busy slot follows an idle one."""
    chances: cython.float = counts.heard - counts.busy + counts.starts + 1
    return sqrtf(sqrtf(counts.starts / chances))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _share_bin(share: cython.float) -> cython.int:
    """Rounded up, so that only nothing at all falls in the first."""
    scaled: cython.float = share * (_SHARE_BINS - 1)
    whole = cython.cast(cython.int, scaled)
    return whole + (whole < scaled)
