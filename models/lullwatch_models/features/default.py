"""The default recipe's inputs: runs the estimators and lays out what they say."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.belief import Belief, frame_beliefs
from lullwatch_models.features import echo, outlook, recency, tables
from lullwatch_models.features.beats import Beats
from lullwatch_models.horizon import MAX_IDLE_SLOTS, Horizon, slots_until
from lullwatch_models.occupancy import UNKNOWN, Cells, Floats, SensingErrors
from lullwatch_models.ring import EVERY_CHANNEL, Ring
from lullwatch_models.scales import MAX_LOGIT, log_time

VERSION = 1
"""Bundles name the version that they were trained on. Any change to an input needs a new one."""

LESSON_SLOTS = 512
"""The tables and the echo filter learn this often. Half as often costs much on changeable bands."""
LOOK_SLOTS = 256
"""The echo and the beats are projected ahead this often."""
HIT_STRIDE = 2
"""No table has bins under two slots wide, so an example at every slot would add little."""
IDLE_STRIDE = 10
GROUP_CHANNELS = 16
"""Each job is done for this many channels at a time, in turns, so that no frame waits for all."""
MAX_GROUPS = 8
FEW_CHANNELS = 4
"""For up to this many the jobs are quick, and doing them together lets a replay batch more."""
TABLE_MEMORY_SLOTS = 24_576
BEAT_MEMORY_SLOTS = 1_000_000
"""The beat tables get one example a minute from a sensor."""

_CONTEXTS = {
    **recency.CONTEXTS,
    "echo": outlook.CONTEXT_BINS,
    "echo_wait": outlook.WAIT_BINS,
    "beat": outlook.CONTEXT_BINS,
    "beat_wait": outlook.WAIT_BINS,
}
_HIT_CONTEXTS = (*recency.CONTEXTS, "echo", "beat")
_START_CONTEXTS = ("in_state", "since_onset", "overdue", "busy_16", "echo", "beat")
_IDLE_CONTEXTS = ("in_state", "since_onset", "overdue", "echo_wait", "beat_wait")

INPUTS = (
    *(f"{target}_blend" for target in ("hit", "start", "idle")),
    *(f"hit_by_{context}" for context in _HIT_CONTEXTS),
    *recency.INPUTS,
    *(f"{curve}_{name}" for curve in ("echo", "beat") for name in outlook.INPUTS),
    *(f"{target}_{name}" for target in ("hit", "start", "idle") for name in tables.SUMMARY),
    "echo_strength",
    "frame",
    "lead",
    "false_alarms",
)


class _Target:
    """The tables for one thing to forecast, and the contexts that they use."""

    def __init__(self, channels: int, contexts: Sequence[str], first_guess: float) -> None:
        self.rows = np.array([list(_CONTEXTS).index(name) for name in contexts])
        memory = [BEAT_MEMORY_SLOTS if "beat" in name else TABLE_MEMORY_SLOTS for name in contexts]
        bins = [_CONTEXTS[name] for name in contexts]
        self.tables = tables.Tables(channels, bins, memory, first_guess)


class DefaultFeatures:
    def __init__(self, channels: int, horizon: Horizon, errors: SensingErrors) -> None:
        self._horizon = horizon
        self._now = 0
        self._cells = Ring((channels,), 2 * LOOK_SLOTS, np.int8, fill=UNKNOWN)
        self._belief = Belief(channels, errors)
        self._recency = recency.Recency(channels, horizon.lead_slots)
        self._echo = echo.Echo(channels)
        self._beats = [Beats() for _ in range(channels)]
        self._outlook = outlook.Outlook(2, channels, horizon, LOOK_SLOTS)
        self._hit = _Target(channels, _HIT_CONTEXTS, first_guess=0.2)
        self._start = _Target(channels, _START_CONTEXTS, first_guess=0.2)
        self._idle = _Target(channels, _IDLE_CONTEXTS, first_guess=0.6)
        self._rota = self._plan_rota(channels)
        self._turns = sorted({*self._rota, LESSON_SLOTS})

        self._standing = np.zeros((3 * len(tables.SUMMARY) + 4, channels, 1), dtype=np.float32)
        self._standing[-3] = math.log(horizon.frame_slots / 10) / 3
        self._standing[-2] = math.log1p(horizon.lead_slots) / 3 - 1
        self._standing[-1] = math.log1p(errors.false_alarm_rate * 1e4) / 7
        self._publish()

    def advance(self, cells: Cells) -> Floats:
        """Takes the next slots. Gives `(frames, channels, INPUTS)` for the frames that fall due."""
        frames = len(self._horizon.due_range(self._now, self._now + len(cells)))
        inputs, done = np.empty((len(INPUTS), cells.shape[1], frames), dtype=np.float32), 0
        while len(cells):
            phase = self._now % LESSON_SLOTS
            piece = cells[: self._turns[bisect_right(self._turns, phase)] - phase].T
            cells = cells[piece.shape[1] :]
            self._cells.write(self._now, piece)
            self._recency.observe(piece, self._now)
            nows = self._horizon.due_range(self._now, self._now + piece.shape[1])
            self._now += piece.shape[1]
            if nows:
                self._fill(inputs[:, :, done : done + len(nows)], nows)
                done += len(nows)
            if jobs := self._rota.get(self._now % LESSON_SLOTS):
                for job in jobs:
                    job(self._now)
                self._publish()
        return inputs.T

    def _plan_rota(self, channels: int) -> dict[int, list[Callable[[int], None]]]:
        """The jobs that fall due at each value of `now`, counted within a lesson."""
        groups = min(-(-channels // GROUP_CHANNELS), MAX_GROUPS)
        turn = 0 if channels <= FEW_CHANNELS else LOOK_SLOTS // (2 * groups)
        rota: dict[int, list[Callable[[int], None]]] = defaultdict(list)
        for number in range(groups):
            group = slice(channels * number // groups, channels * (number + 1) // groups)
            for phase, job in (
                (0, partial(self._look_ahead, relearn=False)),
                (turn, partial(self._learn_frames, late=turn)),
                (LOOK_SLOTS, partial(self._look_ahead, relearn=True)),
                (LOOK_SLOTS + turn, partial(self._learn_idle_times, late=turn)),
            ):
                rota[2 * number * turn + phase].append(partial(job, channels=group))
        return dict(rota)

    def _fill(self, inputs: Floats, nows: range) -> None:
        contexts, recent = self._recency.contexts_and_inputs(nows)
        contexts = np.concatenate([contexts, self._outlook.contexts(nows, EVERY_CHANNEL)])
        (shifts, hit), (_, start), (_, idle) = (
            target.tables.estimate(contexts[target.rows])
            for target in (self._hit, self._start, self._idle)
        )
        changing = inputs[: -len(self._standing)]
        np.concatenate(
            [[hit, start, 3 * idle], shifts, recent, self._outlook.inputs(nows)], out=changing
        )
        changing[: 3 + len(shifts)] *= 1 / MAX_LOGIT
        np.minimum(np.maximum(changing, -1, out=changing), 1, out=changing)
        inputs[len(changing) :] = self._standing

    def _look_ahead(self, now: int, channels: slice, relearn: bool) -> None:
        # Judging a slot takes the one after it, so beliefs end one slot short of `now`.
        first, end = now - 1 - LOOK_SLOTS, now - 1
        self._belief.learn(self._cells.span(first - 1, end + 1, channels), first, channels)
        if relearn:
            oldest = end - LESSON_SLOTS - echo.MAX_LAG_SLOTS
            self._echo.learn(self._belief.span(oldest, end, channels), channels)
        past = self._belief.span(end - echo.MAX_LAG_SLOTS, end, channels)
        echoes = self._echo.predict(past, channels)[:, 1:]
        curves = np.array([echoes, echoes])
        fresh = past[0, :, -LOOK_SLOTS:] > 0.5
        for beats, busy, curve in zip(self._beats[channels], fresh, curves[1], strict=True):
            beats.learn(busy, first)
            curve[:] = beats.predict(now, len(curve))
        self._outlook.plan(curves, now, channels)

    def _examples(
        self, now: int, length: int, stride: int, channels: slice
    ) -> tuple[NDArray[np.int16], Floats]:
        """The contexts of this lesson's stretches of `length` slots, and the beliefs about them."""
        first = now - length - LESSON_SLOTS
        nows = range(
            first - self._horizon.lead_slots, now - length - self._horizon.lead_slots, stride
        )
        contexts = [part.contexts(nows, channels) for part in (self._recency, self._outlook)]
        return np.concatenate(contexts), self._belief.span(first, now - 1, channels)

    def _learn_frames(self, now: int, channels: slice, late: int) -> None:
        """As of the group's last look, `late` slots ago, which is as far as the beliefs go."""
        contexts, past = self._examples(now - late, self._horizon.frame_slots, HIT_STRIDE, channels)
        seen = frame_beliefs(past, self._horizon.frame_slots, HIT_STRIDE)
        for target, values, weights in (
            (self._hit, seen.hit, seen.scorable),
            (self._start, seen.starts_busy, seen.start_heard),
        ):
            target.tables.learn(contexts[target.rows], values, weights, LESSON_SLOTS, channels)

    def _learn_idle_times(self, now: int, channels: slice, late: int) -> None:
        contexts, (busy, heard) = self._examples(now - late, MAX_IDLE_SLOTS, IDLE_STRIDE, channels)
        starts = np.s_[:, :LESSON_SLOTS:IDLE_STRIDE]
        idle = log_time(np.minimum(slots_until(busy > 0.5)[starts], MAX_IDLE_SLOTS))
        weights = (heard[starts] - busy[starts]) * (IDLE_STRIDE / HIT_STRIDE)
        self._idle.tables.learn(contexts[self._idle.rows], idle, weights, LESSON_SLOTS, channels)

    def _publish(self) -> None:
        summaries = (target.tables.summary for target in (self._hit, self._start, self._idle))
        standing = np.concatenate([*summaries, [self._echo.strength]])
        self._standing[:-3, :, 0] = standing.clip(-1, 1)
