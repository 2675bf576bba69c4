# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Finds the best time in a frame to start an exchange, and the risk of starting then.

The nets say how risky a frame is, and the estimators' curves say where in it the risk lies. For
each slot of the advised frame, the two give a first guess that the slot is busy, and that an
exchange which starts in it is hit. Both guesses are then corrected by what followed similar ones.
"""

import math

import cython
import numpy as np
from cython.cimports.libc.math import ceil, expf, floor, logf, powf, sqrtf

from lullwatch_device.values.advice import Advice, Moment
from lullwatch_models.horizon import MAX_FRAME_SLOTS, MAX_LEAD_SLOTS
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Band, Cells

Index = cython.typedef(cython.Py_ssize_t)

LONGEST_SLOTS = 400
"""Of an exchange. A longer one is judged by its beginning."""
MARGIN_MS = 0.7
"""An exchange may end this much later than planned, as times on the wire are rounded."""
LENGTH_MEMORY = 8
"""The exchange is taken to be the longest of this many."""
BUSY_WEIGHT = cython.declare(cython.float, 0.25)
"""A start that turns out busy costs only a check, so it counts for less than a hit."""
AS_GOOD = cython.declare(cython.float, 1.25)
AS_GOOD_MARGIN = cython.declare(cython.float, 0.004)
"""Starts within this factor and margin of the best are offered with it."""
BACKGROUND_FRAMES = cython.declare(cython.float, 32)
"""The memory for the risk that no curve shows."""
LEAST_HEARD = cython.declare(cython.float, 0.75)
"""Of an exchange's slots, to learn from it."""
WEIGHT_VARIANCE = 0.1
BIAS_VARIANCE = 0.5
"""Of the corrections, before anything is learnt."""
SURPRISE = cython.declare(cython.double, 0.1)
"""The evidence in an outcome that was thought impossible, in hits. With none, one would throw the
corrections far."""
MEMORY_HITS = cython.declare(cython.double, 2000)
"""After about so many, the corrections are as open to change as at first."""

_HIT = cython.declare(Index, 0)
_BUSY_START = cython.declare(Index, 1)
_CLUES = cython.declare(Index, 12)  # What the corrections weigh. The first guess comes after them.
_HISTORY = cython.declare(Index, 2048)  # Slots: an exchange, a frame, a lead and one block.
_BUSY = cython.declare(cython.schar, BUSY)
_IDLE = cython.declare(cython.schar, IDLE)
_UNKNOWN = cython.declare(cython.schar, UNKNOWN)


@cython.final
@cython.cclass
class Moments:
    curves = cython.declare(object, visibility="readonly")
    """`(3, slots)`, for the caller to fill before `find`, as `Feeder.curves` does."""
    _curves: cython.float[:, ::1]
    _slot_ms: cython.double
    _frame_slots: Index
    _exchange_slots: Index  # After the one in which it starts.
    _lengths: list[float]
    _false_alarms: cython.bint
    _misses: cython.bint
    _cells: cython.schar[:, ::1]  # `(slot % _HISTORY, channels)`
    _background: cython.float[:, ::1]  # `(channels, 2)`
    # These have a row for the hit and a row for the busy start.
    _weights: cython.double[:, ::1]  # `(2, clues)`, in log-odds.
    _covariance: cython.double[:, :, ::1]
    _first_variance: cython.double[::1]
    # These are a ring of the frames that have yet to be learnt from.
    _first: cython.longlong
    _end: cython.longlong
    _frames: cython.longlong[:, ::1]  # Slot, channel and exchange slots.
    _chances: cython.float[:, :, ::1]  # `(frames, frame slots, 2)`
    _clues: cython.float[:, :, :, ::1]  # `(frames, frame slots, 2, clues)`
    _peaks: cython.float[:, ::1]  # Each curve's, over the exchange that starts in each slot.

    def __init__(self, band: Band, frame_slots: int) -> None:
        if not 0 < frame_slots <= MAX_FRAME_SLOTS:
            raise ValueError(f"a frame can't have {frame_slots} slots")
        channels, frames = (
            len(band.channels_hz),
            (MAX_LEAD_SLOTS + LONGEST_SLOTS) // frame_slots + 4,
        )
        self._slot_ms, self._frame_slots = band.slot_ms, frame_slots
        self._false_alarms = band.errors.false_alarm_rate > 0
        self._misses = band.errors.miss_rate > 0
        self._cells = np.full((_HISTORY, channels), UNKNOWN, np.int8)
        self._background = np.full((channels, 2), 0.05, np.float32)
        self._first_variance = variance = np.array(
            [BIAS_VARIANCE] + [WEIGHT_VARIANCE] * (_CLUES - 1)
        )
        self._weights = np.zeros((2, _CLUES))
        self._covariance = np.array([np.diag(variance)] * 2)
        self._frames = np.zeros((frames, 3), np.longlong)
        self._chances = np.zeros((frames, frame_slots, 2), np.float32)
        self._clues = np.zeros((frames, frame_slots, 2, _CLUES + 1), np.float32)
        self._peaks = np.zeros((3, frame_slots), np.float32)
        self._lengths = []
        self._set_exchange(frame_slots * band.slot_ms)

    def note_exchange(self, duration_ms: float) -> None:
        """Until the radio says how long its exchanges are, they are taken to fill a frame."""
        self._lengths.append(duration_ms)
        del self._lengths[:-LENGTH_MEMORY]
        self._set_exchange(max(self._lengths))

    @property
    def exchange_slots(self) -> int:
        return int(self._exchange_slots)

    def _set_exchange(self, duration_ms: float) -> None:
        slots = min(math.ceil((duration_ms + MARGIN_MS) / self._slot_ms), LONGEST_SLOTS)
        if slots != self._exchange_slots:
            self._exchange_slots = slots
            width = self._frame_slots + max(slots, self._frame_slots)
            self._curves = self.curves = np.zeros((3, width), np.float32)

    def hear(self, first_slot: cython.longlong, cells: Cells) -> None:
        """Takes up to 1,024 slots. The frames that fall due in them come next."""
        given: cython.const[cython.schar][:, :] = cells
        if given.shape[1] != self._cells.shape[1] or given.shape[0] > _HISTORY // 2:
            raise ValueError("the block has the wrong shape")
        for row in range(given.shape[0]):
            place: Index = (first_slot + row) & (_HISTORY - 1)
            for channel in range(given.shape[1]):
                self._cells[place, channel] = given[row, channel]

    def skip(self) -> None:
        """Nothing was heard for a long time."""
        self._first = self._end

    def find(self, now: cython.longlong, advice: Advice, on_grid: cython.float = 0) -> Moment:
        """For advice that fell due at `now`. `on_grid` is the share of bursts that keep to one."""
        channel: Index = advice.channel
        if not 0 <= channel < self._cells.shape[1]:
            raise IndexError(channel)
        room: Index = self._frames.shape[0]
        while self._first < self._end:
            old: Index = self._first % room
            over: cython.longlong = self._frames[old, 0] + self._frame_slots + self._frames[old, 2]
            if over >= now and self._end - self._first < room:
                break
            if now - _HISTORY // 8 < over < now:
                self._learn(old)
            self._first += 1

        frame: Index = self._end % room
        self._end += 1
        self._frames[frame, 0], self._frames[frame, 1] = advice.slot, channel
        self._frames[frame, 2] = self._exchange_slots
        idle_slots = advice.idle_ms / self._slot_ms
        self._guess(frame, channel, advice.risk, 1 - advice.starts_idle, idle_slots, on_grid)
        return self._best(self._chances[frame])

    @cython.cfunc
    def _guess(
        self,
        frame: Index,
        channel: Index,
        risk: cython.float,
        starts_busy: cython.float,
        idle_slots: cython.float,
        on_grid: cython.float,
    ) -> cython.void:
        curves: cython.float[:, ::1] = self._curves
        peaks: cython.float[:, ::1] = self._peaks
        slots: Index = self._frame_slots
        length: Index = self._exchange_slots
        # What the curves show of the nets' own frame tells how much of their forecast is left.
        self._find_peaks(slots - 1, 1)
        shown = _shown(peaks[0, 0], peaks[1, 0], peaks[2, 0])
        unseen_risk = self._unseen(channel, _HIT, risk, shown)
        unseen_risk = 1 - powf(1 - unseen_risk, length / cython.cast(cython.float, slots))
        shown = _shown(curves[0, 0], curves[1, 0], 0)
        unseen_busy = self._unseen(channel, _BUSY_START, starts_busy, shown)

        self._find_peaks(length, slots)
        risk_odds, busy_odds = _logit(risk) / 2 + 1, _logit(starts_busy) / 2 + 1
        for start in range(slots):
            late: cython.float = start / cython.cast(cython.float, slots)
            for target in range(2):
                is_hit: cython.bint = target == _HIT
                comb = peaks[0, start] if is_hit else curves[0, start]
                senders = peaks[1, start] if is_hit else curves[1, start]
                onsets: cython.float = peaks[2, start] if is_hit else 0
                clear = (1 - _shown(comb, senders, 0)) * (
                    1 - (unseen_risk if is_hit else unseen_busy)
                )
                if is_hit and onsets == 0:  # No line of the grid is in the exchange.
                    clear = 1 - (1 - clear) * (1 - on_grid)
                guess = _logit(1 - clear * (1 - onsets))
                overrun = (start + is_hit * length - idle_slots) / (1 + idle_slots / 8)

                clues: cython.float[::1] = self._clues[frame, start, target]
                clues[0], clues[1], clues[_CLUES] = 1, guess / 2 + 1, guess
                clues[2], clues[3] = 4 * comb, 4 * comb * comb
                clues[4], clues[5] = 4 * sqrtf(senders), 4 * sqrtf(onsets)
                clues[6], clues[7] = risk_odds * (1 - late), risk_odds * late
                clues[8], clues[9] = busy_odds * (1 - late), busy_odds * late
                clues[10] = 4 * (1 - starts_busy) / (1 + expf(-max(2 * overrun, -30)))
                clues[11] = 4 * (max(curves[0, start], curves[1, start]) if is_hit else senders)
                self._chances[frame, start, target] = self._chance(target, clues)

    @cython.cfunc
    @cython.inline
    def _chance(self, target: Index, clues: cython.float[::1]) -> cython.float:
        log_odds: cython.double = clues[_CLUES]
        for clue in range(_CLUES):
            log_odds += self._weights[target, clue] * clues[clue]
        return 1 / (1 + expf(-min(max(log_odds, -12), 6)))

    @cython.cfunc
    def _find_peaks(self, length: Index, starts: Index) -> cython.void:
        """Over the `length` slots after each start: the rise of each busy score, and all onsets."""
        for start in range(starts):
            comb: cython.float = 0
            senders: cython.float = 0
            onsets: cython.float = 0
            for slot in range(start + 1, start + 1 + length):
                comb = max(comb, self._curves[0, slot])
                senders = max(senders, self._curves[1, slot])
                onsets += self._curves[2, slot]
            self._peaks[0, start] = _rise(self._curves[0, start], comb)
            self._peaks[1, start] = _rise(self._curves[1, start], senders)
            self._peaks[2, start] = min(onsets, 1)

    @cython.cfunc
    def _unseen(
        self, channel: Index, target: Index, chance: cython.float, shown: cython.float
    ) -> cython.float:
        """The nets' chance without the curves' part. Where that is most of it, the usual rest."""
        weight: cython.float = (1 - shown) * (1 - shown)
        excess = max(chance - shown, chance / 4) - self._background[channel, target]
        self._background[channel, target] += weight * excess / BACKGROUND_FRAMES
        return self._background[channel, target] + weight * excess

    @cython.cfunc
    def _best(self, chances: cython.float[:, ::1]) -> Moment:
        slots: Index = self._frame_slots
        first: Index = 0
        for start in range(slots):
            if _cost(chances, start) < _cost(chances, first):
                first = start
        limit = AS_GOOD * _cost(chances, first) + AS_GOOD_MARGIN
        end: Index = first + 1
        while first > 0 and _cost(chances, first - 1) <= limit:
            first -= 1
        while end < slots and _cost(chances, end) <= limit:
            end += 1

        # Outside the best starts and inside them: how many are idle, and how many of those are hit.
        idle = cython.declare(cython.float[2], [1e-6, 1e-6])
        hit = cython.declare(cython.float[2], [0, 0])
        for start in range(slots):
            inside: Index = first <= start < end
            idle[inside] += 1 - chances[start, _BUSY_START]
            hit[inside] += (1 - chances[start, _BUSY_START]) * chances[start, _HIT]
        at_ms = cython.cast(Index, ceil(first * self._slot_ms - 0.25))
        for_ms = max(cython.cast(Index, floor(end * self._slot_ms + 0.25)) - at_ms, 1)
        other_risk = hit[0] / idle[0] if end - first < slots else None
        return Moment(at_ms, for_ms, hit[1] / idle[1], min(idle[1] / (end - first), 1), other_risk)

    @cython.cfunc
    def _learn(self, frame: Index) -> cython.void:
        slot, length = self._frames[frame, 0], self._frames[frame, 2]
        channel: Index = self._frames[frame, 1]
        unheard: Index = 0
        busy: Index = 0
        for start in range(-length, self._frame_slots):
            for edge in range(-1 if start > 0 else 1, 2, 2):  # A slot leaves, and a slot enters.
                offset: Index = start + length if edge > 0 else start
                if offset > 0:
                    cell = self._cell(slot + offset, channel)
                    unheard += edge * (cell == _UNKNOWN)
                    busy += edge * (cell == _BUSY)
            if start < 0 or (cell := self._cell(slot + start, channel)) == _UNKNOWN:
                continue
            self._step(frame, start, _BUSY_START, cell == _BUSY, 1)
            ends_heard = self._cell(slot + start + length, channel) != _UNKNOWN
            if cell != _BUSY and ends_heard and unheard <= (1 - LEAST_HEARD) * length:
                # A lone busy slot may be a false alarm, unless a burst was due.
                least: Index = 1 + (self._false_alarms and self._chances[frame, start, _HIT] < 0.1)
                self._step(frame, start, _HIT, busy >= least, length)

    @cython.cfunc
    @cython.inline
    def _cell(self, slot: cython.longlong, channel: Index) -> cython.schar:
        """A lone idle slot within a burst was probably missed."""
        last: Index = _HISTORY - 1
        cell = self._cells[slot & last, channel]
        if self._misses and cell == _IDLE and self._cells[(slot - 1) & last, channel] == _BUSY:
            return _BUSY if self._cells[(slot + 1) & last, channel] == _BUSY else cell
        return cell

    @cython.cfunc
    def _step(
        self, frame: Index, start: Index, target: Index, happened: cython.bint, sharers: Index
    ) -> cython.void:
        """Kalman logistic regression. A burst hits about `sharers` starts, and counts once."""
        clues: cython.float[::1] = self._clues[frame, start, target]
        covariance: cython.double[:, ::1] = self._covariance[target]
        chance: cython.double = self._chance(target, clues)
        weight: cython.double = 2.0 / max(sharers, self._frame_slots // 2 + 1)
        evidence = weight * max(chance * (1 - chance), SURPRISE * (happened - chance) ** 2)
        gain = cython.declare(cython.double[12])
        spread: cython.double = 0
        for row in range(_CLUES):
            gain[row] = 0
        for column in range(_CLUES):
            for row in range(_CLUES):
                gain[row] += covariance[column, row] * clues[column]
        for row in range(_CLUES):
            spread += gain[row] * clues[row]
        shrink = 1 / (1 + evidence * spread)
        for row in range(_CLUES):
            self._weights[target, row] += weight * shrink * (happened - chance) * gain[row]
            scale = evidence * shrink * gain[row]
            for column in range(_CLUES):
                covariance[row, column] -= scale * gain[column]
            covariance[row, row] += evidence * self._first_variance[row] / MEMORY_HITS


@cython.cfunc
@cython.inline
def _shown(comb: cython.float, senders: cython.float, onsets: cython.float) -> cython.float:
    """The chance that the curves stand for. The comb's low scores are mostly noise."""
    return 1 - (1 - max(comb * comb * comb, senders)) * (1 - onsets)


@cython.cfunc
@cython.inline
def _rise(start: cython.float, peak: cython.float) -> cython.float:
    """The chance of a burst, given that the start is idle. One that is overdue may still come."""
    return max((peak - start) / (1.001 - start), peak * start / 2)


@cython.cfunc
@cython.inline
def _cost(chances: cython.float[:, ::1], start: Index) -> cython.float:
    return chances[start, _HIT] + BUSY_WEIGHT * chances[start, _BUSY_START]


@cython.cfunc
@cython.inline
def _logit(chance: cython.float) -> cython.float:
    chance = min(chance if chance > 2e-4 else 2e-4, 0.98)
    return logf(chance / (1 - chance))
