# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""The chance that a burst begins in each coming slot: on a slot grid, or in reply to another.

The other curves are renewed on a schedule. This one changes with each burst as it is heard.
"""

import cython
import numpy as np
from cython.cimports.libc.math import ceil, floor, logf, sqrtf
from numpy.typing import NDArray

from lullwatch_models import occupancy
from lullwatch_models.estimators.curves import AHEAD_SLOTS
from lullwatch_models.estimators.grid import GridFinder, Start
from lullwatch_models.estimators.replies import BURST_BEGINS, HEARING_RESUMES, Replies, burst_ends
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Cells, Floats, SensingErrors

CONTEXTS = {"onset": 16, "reply": 8}
"""The chances that a burst begins in the frame, and that a reply fills its first slot."""
INPUTS = (*CONTEXTS, "onsets_expected", "age_since_heard", "overrun")
"""Those two; the share of recent bursts that they showed; the time since a slot was last heard;
and how far the burst on the air has outlasted the channel's longest."""

Index = cython.typedef(cython.Py_ssize_t)
_AHEAD = cython.declare(Index, AHEAD_SLOTS)
# The chances are kept by the `now` at which a frame falls due, so far ahead and for so long in all.
_COMING = cython.declare(Index, 2560)
_WRAP = cython.declare(Index, 4095)
# A grid is drawn this far ahead, past any frame and exchange, so that no slot is drawn twice.
_GRID_AHEAD = cython.declare(Index, 1024)
_GRID_WRAP = cython.declare(Index, 2047)
_STATE_WRAP = cython.declare(Index, 511)
_KEPT_REPLIES = cython.declare(Index, 128)
# Most sources miss some busy slots without saying so. So short a hole doesn't end a burst.
_HOLE_SLOTS = cython.declare(Index, 2)
_FORESEEN = cython.declare(cython.float, 0.3)  # A burst under this much of the senders' curve.
_MEMORY_BURSTS = cython.declare(cython.float, 16)
_LONGEST_FADE = cython.declare(cython.float, 0.99)  # With each burst.
_ONSET_BINS = cython.declare(cython.int, CONTEXTS["onset"])
_REPLY_BINS = cython.declare(cython.int, CONTEXTS["reply"])
_BUSY = cython.declare(cython.schar, occupancy.BUSY)
_UNKNOWN = cython.declare(cython.schar, occupancy.UNKNOWN)

Expected = cython.struct(
    known=cython.longlong,  # The `now` from which it was expected.
    end=cython.longlong,  # No slot from this on is touched.
    start=cython.double,
    spread=cython.float,
    length=cython.float,
    chance=cython.float,
)
State = cython.struct(
    expected_share=cython.float, grid_share=cython.float, unheard=cython.float, overrun=cython.float
)


@cython.final
@cython.cclass
class _ChannelOnsets:
    """Cuts one channel's slots into bursts, and keeps what its grid and its replies expect."""

    frame_slots: Index
    lead_slots: Index
    least_length: Index  # Shorter bursts may be false alarms.
    replies: object
    finder: object
    starts: list[tuple[int, Start]]  # Those that the finder has yet to hear.
    chances: cython.uchar[:, ::1]  # `(now, CONTEXTS)`: their square roots, in 255ths.
    states: State[::1]  # By `now`.
    grid: cython.float[::1]  # By slot.
    senders: cython.float[::1]  # Their curve, from `senders_from`.
    senders_from: cython.longlong
    expected: Expected[::1]  # A ring.
    expected_count: cython.longlong

    unheard: cython.longlong
    longest: cython.float
    expected_share: cython.float
    grid_share: cython.float
    drawn_slots: cython.longlong  # How long the present grid has been drawn for.
    # The burst on the air.
    on_air: cython.bint
    start: cython.longlong
    end: cython.longlong
    start_seen: cython.bint
    foreseen: cython.bint

    def __init__(self, horizon: Horizon, errors: SensingErrors) -> None:
        self.frame_slots, self.lead_slots = horizon.frame_slots, horizon.lead_slots
        self.least_length = 2 if errors.false_alarm_rate else 1
        self.replies, self.finder, self.starts = Replies(horizon.lead_slots), GridFinder(), []
        self.chances = np.zeros((_WRAP + 1, len(CONTEXTS)), np.uint8)
        self.states = np.zeros(_STATE_WRAP + 1, "f4,f4,f4,f4")
        self.grid = np.zeros(_GRID_WRAP + 1, np.float32)
        self.senders = np.zeros(_AHEAD + 2, np.float32)
        self.expected = np.zeros(_KEPT_REPLIES, np.dtype("i8,i8,f8,f4,f4,f4", align=True))
        self.unheard, self.longest = 1, 1

    @cython.cfunc
    @cython.inline
    def hear(self, slot: cython.longlong, cell: cython.schar) -> cython.void:
        now: cython.longlong = slot + 1
        if cell == _UNKNOWN:
            self.unheard += 1
            if self.on_air:
                self.end_burst(now, False)
        else:
            if cell == _BUSY:
                self.go_on(slot)
            elif self.on_air and now - self.end > _HOLE_SLOTS:
                self.end_burst(now, True)
            if self.unheard:
                self.unheard = 0
                self.expect(self.replies.cue(HEARING_RESUMES, slot), slot, now, _COMING)
        age: cython.float = self.end - self.start if self.on_air else 0
        self.states[now & _STATE_WRAP] = State(
            self.expected_share, self.grid_share, self.unheard, age / self.longest
        )
        self.chances[(now + _COMING) & _WRAP, 0] = self.chances[(now + _COMING) & _WRAP, 1] = 0

    @cython.cfunc
    def go_on(self, slot: cython.longlong) -> cython.void:
        if not self.on_air:
            self.on_air, self.start, self.start_seen = True, slot, not self.unheard
            place: Index = min(max(slot - self.senders_from, 0), _AHEAD)
            self.foreseen = max(self.senders[place], self.senders[place + 1]) > _FORESEEN
        elif slot > self.end:
            self.starts.append((slot, Start.AFTER_A_HOLE))
        had: Index = max(self.end - self.start, 0)
        self.end = slot + 1
        if not had < self.least_length <= self.end - self.start:
            return
        kind = Start.FORESEEN if self.foreseen else Start.STRAY
        self.starts.append((self.start, kind if self.start_seen else Start.HIDDEN))
        if self.start_seen:
            # Later replies are left to the burst's end, which says more.
            soon = self.longest + self.lead_slots + self.frame_slots
            self.expect(self.replies.cue(BURST_BEGINS, self.start), self.start, slot + 1, soon)

    @cython.cfunc
    def end_burst(self, now: cython.longlong, end_seen: cython.bint) -> cython.void:
        self.on_air = False
        length: Index = self.end - self.start
        if length < self.least_length:
            return
        self.longest = max(_LONGEST_FADE * self.longest, length)
        if self.start_seen and not self.foreseen:
            self.replies.learn(self.start, length)
            due: Index = (self.start - self.lead_slots - self.frame_slots // 2) & _WRAP
            self.expected_share += (
                (self.chances[due, 0] > 32) - self.expected_share
            ) / _MEMORY_BURSTS
        if end_seen:
            self.expect(self.replies.cue(burst_ends(length), self.end), self.end, now, _COMING)

    @cython.cfunc
    def expect(
        self, replies: object, cue: cython.longlong, now: cython.longlong, latest: cython.float
    ) -> cython.void:
        """Raises the chances of the frames that fall due from `now` on."""
        one = cython.declare(Expected)
        for delay, one.spread, one.length, one.chance in replies:
            if delay > latest:
                continue
            one.known, one.start = now, cue + delay
            one.end = cython.cast(cython.longlong, ceil(one.start + one.length + _reach(one)))
            self.expected[self.expected_count % _KEPT_REPLIES] = one
            self.expected_count += 1
            first = cython.cast(cython.longlong, floor(one.start - _reach(one))) - self.frame_slots
            slot: cython.longlong = max(first, now + self.lead_slots)
            while slot < one.end and slot - self.lead_slots < now + _COMING:
                onset = _begun(one, slot + self.frame_slots - 1) - _begun(one, slot)
                self.raise_chance(slot, 0, onset)
                self.raise_chance(slot, 1, _begun(one, slot) - _begun(one, slot - one.length))
                slot += 1

    @cython.cfunc
    @cython.inline
    def raise_chance(self, slot: cython.longlong, kind: Index, chance: cython.float) -> cython.void:
        """For the frame that begins at `slot`. Two cues often expect one and the same burst."""
        due: Index = (slot - self.lead_slots) & _WRAP
        level = cython.cast(
            cython.uchar, cython.cast(cython.int, 255 * sqrtf(min(max(chance, 0), 1)))
        )
        self.chances[due, kind] = max(self.chances[due, kind], level)

    @cython.cfunc
    def look_ahead(self, now: cython.longlong, senders: cython.float[::1]) -> cython.void:
        for slot in range(self.senders.shape[0]):
            self.senders[slot] = senders[slot]
        self.senders_from = now
        if self.starts or self.finder.grid:
            self.finder.hear(self.starts, now)
            self.starts.clear()
        first: cython.longlong = now + _GRID_AHEAD
        grid = self.finder.grid
        self.drawn_slots = self.drawn_slots + _AHEAD if grid else 0
        self.grid_share = max(grid.share, 0) if self.drawn_slots > _GRID_AHEAD else 0
        if not grid:
            for slot in range(_AHEAD):
                self.grid[(first + slot) & _GRID_WRAP] = 0
            return
        onsets: cython.float[::1] = grid.onsets(now, first, _AHEAD)
        in_frame: cython.float = 0  # After the first slot, of the frame that ends with this one.
        for slot in range(1 - self.frame_slots, 0):
            in_frame += self.grid[(first + slot) & _GRID_WRAP]
        for slot in range(_AHEAD):
            frame: cython.longlong = first + slot + 1 - self.frame_slots
            self.grid[(first + slot) & _GRID_WRAP] = onsets[slot]
            in_frame += onsets[slot] - self.grid[frame & _GRID_WRAP]
            self.raise_chance(frame, 0, in_frame)


@cython.final
@cython.cclass
class Onsets:
    """The caller puts new slots into `cells`, and says with `hear` where they are."""

    _cells: cython.schar[:, ::1]
    _contexts: cython.short[:, :, :]
    _inputs: cython.float[:, :, :]
    _horizon: Horizon
    _errors: SensingErrors
    _channels: list[_ChannelOnsets]
    _now: cython.longlong

    def __init__(
        self,
        cells: Cells,
        horizon: Horizon,
        errors: SensingErrors,
        contexts: NDArray[np.int16],
        inputs: Floats,
    ) -> None:
        frames, channels = len(inputs), cells.shape[1]
        shapes = (frames, channels, len(CONTEXTS)), (frames, channels, len(INPUTS))
        if (contexts.shape, inputs.shape) != shapes:
            raise ValueError(f"the contexts and inputs must be shaped {shapes}")
        self._cells, self._contexts, self._inputs = cells, contexts, inputs
        self._horizon, self._errors = horizon, errors
        self._channels = [_ChannelOnsets(horizon, errors) for _ in range(channels)]

    def forget(self, channel: int) -> None:
        self._channel(channel)
        self._channels[channel] = _ChannelOnsets(self._horizon, self._errors)

    def hear(self, first_row: Index, end_row: Index) -> None:
        if not 0 <= first_row <= end_row <= self._cells.shape[0]:
            raise ValueError("those rows are outside the cells")
        for channel in range(self._cells.shape[1]):
            one = self._channel(channel)
            for row in range(first_row, end_row):
                one.hear(self._now + row - first_row, self._cells[row, channel])
        self._now += end_row - first_row

    def look_ahead(self, senders: Floats, first_channel: Index) -> None:
        """Is due every `AHEAD_SLOTS`, with the periodic senders' `(channels, slots)` from now."""
        curves: cython.float[:, ::1] = senders
        if curves.shape[1] < _AHEAD + 2:
            raise ValueError("those curves are too short")
        for row in range(curves.shape[0]):
            self._channel(first_channel + row).look_ahead(self._now, curves[row])

    def read(self, first_now: cython.longlong, step: Index, frames: Index) -> None:
        """Fills in the `CONTEXTS` and `INPUTS` of some frames that have fallen due."""
        if frames > self._inputs.shape[0]:
            raise ValueError("there is no room for so many frames")
        for channel in range(self._inputs.shape[1]):
            one = self._channel(channel)
            for frame in range(frames):
                now: cython.longlong = first_now + frame * step
                onset, reply = one.chances[now & _WRAP, 0], one.chances[now & _WRAP, 1]
                state: State = one.states[now & _STATE_WRAP]
                self._contexts[frame, channel, 0] = onset * _ONSET_BINS >> 8
                self._contexts[frame, channel, 1] = reply * _REPLY_BINS >> 8
                self._inputs[frame, channel, 0] = onset / 255.0
                self._inputs[frame, channel, 1] = reply / 255.0
                self._inputs[frame, channel, 2] = state.expected_share
                self._inputs[frame, channel, 3] = _log_within_one(1 + state.unheard, 7)
                self._inputs[frame, channel, 4] = _log_within_one(state.overrun, 2)

    def recall(self, nows: range, first_channel: Index, contexts: NDArray[np.int16]) -> None:
        """Fills in `(nows, channels, CONTEXTS)` as they stood in the past."""
        out: cython.short[:, :, :] = contexts
        if out.shape[2] != len(CONTEXTS):
            raise ValueError("those are not the contexts of these channels")
        first_now: cython.longlong = nows.start
        step: Index = nows.step
        for column in range(out.shape[1]):
            one = self._channel(first_channel + column)
            for row in range(out.shape[0]):
                now: Index = (first_now + row * step) & _WRAP
                out[row, column, 0] = one.chances[now, 0] * _ONSET_BINS >> 8
                out[row, column, 1] = one.chances[now, 1] * _REPLY_BINS >> 8

    def copy(self, channel: Index, now: cython.longlong, curves: Floats, row: Index) -> None:
        """Fills in one row with the chances from the start of a frame that lately fell due."""
        out: cython.float[:, ::1] = curves
        if not 0 <= row < out.shape[0]:
            raise IndexError(row)
        one = self._channel(channel)
        first: cython.longlong = now + one.lead_slots
        slots: Index = min(out.shape[1], _GRID_AHEAD - one.lead_slots)
        for slot in range(slots):
            out[row, slot] = one.grid[(first + slot) & _GRID_WRAP]
        for place in range(min(one.expected_count, _KEPT_REPLIES)):
            if one.expected[place].known <= now and one.expected[place].end > first:
                reply: Expected = one.expected[place]
                low = cython.cast(cython.longlong, floor(reply.start - _reach(reply))) - first
                for slot in range(max(low, 0), min(reply.end - first, slots)):
                    onset = _begun(reply, first + slot) - _begun(reply, first + slot - 1)
                    out[row, slot] = max(out[row, slot], onset)

    def grid_share(self, channel: Index, now: cython.longlong) -> float:
        """Of the channel's bursts, those that began on its grid, as known at a recent `now`."""
        return self._channel(channel).states[now & _STATE_WRAP].grid_share

    @cython.cfunc
    @cython.inline
    def _channel(self, channel: Index) -> _ChannelOnsets:
        if not 0 <= channel < self._cells.shape[1]:
            raise IndexError(channel)
        return self._channels[channel]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _reach(reply: Expected) -> cython.float:
    """How far from its expected start a reply may begin."""
    return 3 * reply.spread + 0.5


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _begun(reply: Expected, slot: cython.double) -> cython.float:
    """The chance that a reply has begun by the end of `slot`: a smooth step across its reach."""
    across: cython.float = min(max(0.5 + (slot + 0.5 - reply.start) / (2 * _reach(reply)), 0), 1)
    return reply.chance * across * across * (3 - 2 * across)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _log_within_one(value: cython.float, scale: cython.float) -> cython.float:
    return min(logf(value) / scale, 1) if value > 1 else 0
