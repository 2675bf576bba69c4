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
TRUST_FRAMES = cython.declare(cython.float, 256)
LEAST_HEARD = cython.declare(cython.float, 0.75)
"""Of an exchange's slots, to learn from it."""
STEP = cython.declare(cython.float, 0.2)
"""Of Newton's. Each table takes it, and they all correct the same error."""
FIRST_EVIDENCE = cython.declare(cython.float, 1.0)
MOST_EVIDENCE = cython.declare(cython.float, 60)
"""In hits. A bin starts as if it had seen few, and never stops learning."""

_HIT = cython.declare(Index, 0)
_BUSY_START = cython.declare(Index, 1)
_TABLES = cython.declare(Index, 7)
_BINS = cython.declare(Index, 48)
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
    _moments: cython.float[:, :, ::1]  # `(channels, 2, 4)`: two means, a covariance, a variance.
    # These have a row for the hit and a row for the busy start.
    _weights: cython.float[:, :, ::1]  # `(2, tables, bins)`, in log-odds.
    _evidence: cython.float[:, :, ::1]
    # These are a ring of the frames that have yet to be learnt from.
    _first: cython.longlong
    _end: cython.longlong
    _frames: cython.longlong[:, ::1]  # Slot, channel and exchange slots.
    _chances: cython.float[:, :, ::1]  # `(frames, frame slots, 2)`
    _bins: cython.uchar[:, :, :, ::1]  # `(frames, frame slots, 2, tables)`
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
        self._moments = np.zeros((channels, 2, 4), np.float32)
        self._weights = np.zeros((2, _TABLES, _BINS), np.float32)
        self._evidence = np.full((2, _TABLES, _BINS), FIRST_EVIDENCE, np.float32)
        self._frames = np.zeros((frames, 3), np.longlong)
        self._chances = np.zeros((frames, frame_slots, 2), np.float32)
        self._bins = np.zeros((frames, frame_slots, 2, _TABLES), np.uint8)
        self._peaks = np.zeros((3, frame_slots), np.float32)
        self._lengths = []
        self._set_exchange(frame_slots * band.slot_ms)

    def note_exchange(self, duration_ms: float) -> None:
        """Until the radio says how long its exchanges are, they are taken to fill a frame."""
        self._lengths.append(duration_ms)
        del self._lengths[:-LENGTH_MEMORY]
        self._set_exchange(max(self._lengths))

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

    def find(self, now: cython.longlong, advice: Advice) -> Moment:
        """For advice that fell due at `now`, and has a forecast."""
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
        self._guess(frame, channel, advice.risk, 1 - advice.starts_idle, idle_slots)
        return self._best(self._chances[frame])

    @cython.cfunc
    def _guess(
        self,
        frame: Index,
        channel: Index,
        risk: cython.float,
        starts_busy: cython.float,
        idle_slots: cython.float,
    ) -> cython.void:
        curves: cython.float[:, ::1] = self._curves
        peaks: cython.float[:, ::1] = self._peaks
        slots: Index = self._frame_slots
        length: Index = self._exchange_slots
        # What the curves show of the nets' own frame tells how much of their forecast is left.
        self._find_peaks(slots - 1, 1)
        trust = self._trust(channel, _HIT, peaks[0, 0] * peaks[0, 0], risk)
        busy_trust = self._trust(channel, _BUSY_START, curves[0, 0] * curves[0, 0], starts_busy)
        shown = _shown(trust, peaks[0, 0], peaks[1, 0], peaks[2, 0])
        unseen_risk = self._unseen(channel, _HIT, risk, shown)
        unseen_risk = 1 - powf(1 - unseen_risk, length / cython.cast(cython.float, slots))
        shown = _shown(busy_trust, curves[0, 0], curves[1, 0], 0)
        unseen_busy = self._unseen(channel, _BUSY_START, starts_busy, shown)

        self._find_peaks(length, slots)
        risk_bin, busy_bin = _odds_bin(_logit(risk)), _odds_bin(_logit(starts_busy))
        for start in range(slots):
            comb, senders = curves[0, start], curves[1, start]
            third: Index = 3 * start // slots
            bins: cython.uchar[::1] = self._bins[frame, start, _HIT]
            bins[2] = 3 * _score_bin(peaks[0, start], 12) + _score_bin(comb, 3)
            bins[3] = 3 * _score_bin(peaks[1, start], 12) + _score_bin(senders, 3)
            bins[4] = 3 * risk_bin + third
            bins[5] = 2 * _lag_bin((idle_slots - start - length) / slots) + (starts_busy > 0.5)
            bins[6] = _odds_bin(_logit(peaks[2, start]))
            shown = _shown(trust, peaks[0, start], peaks[1, start], peaks[2, start])
            self._correct(frame, start, _HIT, 1 - (1 - unseen_risk) * (1 - shown))

            bins = self._bins[frame, start, _BUSY_START]
            bins[2], bins[3] = _score_bin(comb, 12), _score_bin(senders, 12)
            bins[4] = 3 * busy_bin + third
            bins[5] = 2 * _lag_bin((idle_slots - start) / slots) + (starts_busy > 0.5)
            bins[6] = 3 * risk_bin + third
            shown = _shown(busy_trust, comb, senders, 0)
            self._correct(frame, start, _BUSY_START, 1 - (1 - unseen_busy) * (1 - shown))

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
    def _trust(
        self, channel: Index, target: Index, score: cython.float, chance: cython.float
    ) -> cython.float:
        """In the comb, from 0 to 1: by how much the nets' chance has been rising with its score."""
        means: cython.float[::1] = self._moments[channel, target]
        score, chance = score - means[0], chance - means[1]
        means[0] += score / TRUST_FRAMES
        means[1] += chance / TRUST_FRAMES
        means[2] += (score * chance - means[2]) / TRUST_FRAMES
        means[3] += (score * score - means[3]) / TRUST_FRAMES
        return min(max((means[2] + 1e-4) / (means[3] + 1e-4), 0), 1)

    @cython.cfunc
    def _unseen(
        self, channel: Index, target: Index, chance: cython.float, shown: cython.float
    ) -> cython.float:
        """The nets' chance without the curves' part. Where that is most of it, the usual rest."""
        weight: cython.float = (1 - shown) * (1 - shown)
        excess = max(chance - shown, chance / 4) - self._background[channel, target]
        self._background[channel, target] += weight * excess / BACKGROUND_FRAMES
        return self._background[channel, target] + weight * weight * excess

    @cython.cfunc
    def _correct(
        self, frame: Index, start: Index, target: Index, guess: cython.float
    ) -> cython.void:
        log_odds = _logit(guess)
        self._bins[frame, start, target, 1] = _odds_bin(log_odds)  # The first table has one bin.
        for table in range(_TABLES):
            log_odds += self._weights[target, table, self._bins[frame, start, target, table]]
        self._chances[frame, start, target] = 1 / (1 + expf(-log_odds))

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
        """Logistic regression, online. One burst hits about `sharers` starts, and counts once."""
        chance = self._chances[frame, start, target]
        weight: cython.float = 2.0 / max(sharers, self._frame_slots // 2 + 1)
        for table in range(_TABLES):
            place = self._bins[frame, start, target, table]
            evidence = self._evidence[target, table, place] + weight * chance * (1 - chance)
            self._evidence[target, table, place] = min(evidence, MOST_EVIDENCE)
            self._weights[target, table, place] += STEP * weight * (happened - chance) / evidence


@cython.cfunc
@cython.inline
def _shown(trust: cython.float, comb: cython.float, senders: cython.float, onsets: cython.float) -> cython.float:
    """The chance that the curves stand for. The comb's low scores are mostly noise."""
    return 1 - (1 - max(trust * comb * comb, senders)) * (1 - onsets)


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


@cython.cfunc
@cython.inline
def _odds_bin(log_odds: cython.float) -> Index:
    """One of 16, for what `_logit` gives."""
    return cython.cast(Index, 1.25 * (log_odds + 8.6))


@cython.cfunc
@cython.inline
def _score_bin(score: cython.float, bins: Index) -> Index:
    return min(cython.cast(Index, sqrtf(score) * bins), bins - 1) if score > 0 else 0


@cython.cfunc
@cython.inline
def _lag_bin(frames: cython.float) -> Index:
    """One of 20, from two frames before to three after."""
    return cython.cast(Index, min(4 * frames + 8, 19)) if frames > -2 else 0
