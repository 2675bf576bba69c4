"""The default recipe's inputs: runs the estimators and lays out what they say."""

import math
from collections.abc import Sequence

import numpy as np

from lullwatch_models.belief import Belief, frame_beliefs
from lullwatch_models.features import echo, outlook, recency, tables
from lullwatch_models.features.beats import Beats
from lullwatch_models.horizon import MAX_IDLE_SLOTS, Horizon, slots_until
from lullwatch_models.occupancy import UNKNOWN, Cells, Floats, Ints, SensingErrors
from lullwatch_models.ring import EVERY_CHANNEL, Ring
from lullwatch_models.scales import MAX_LOGIT, log_time

VERSION = 1
"""Bundles name the version that they were trained on. Any change to an input needs a new one."""

LESSON_SLOTS = 256
"""Each channel's estimators learn this often; its echo filter, at every second lesson."""
EXAMPLE_STRIDE = 2
"""No table has bins under two slots wide, so an example at every slot would add little."""
MAX_GROUPS = 8
GROUP_CHANNELS = 4
"""Channels take their lessons in turns, in groups, so that no frame waits for them all."""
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
        self._cells = Ring((channels,), 2 * LESSON_SLOTS, np.int8, fill=UNKNOWN)
        self._belief = Belief(channels, errors)
        self._recency = recency.Recency(channels, horizon.lead_slots)
        self._echo = echo.Echo(channels)
        self._beats = [Beats() for _ in range(channels)]
        self._echo_outlook = outlook.Outlook(channels, horizon)
        self._beat_outlook = outlook.Outlook(channels, horizon)
        self._hit = _Target(channels, _HIT_CONTEXTS, first_guess=0.2)
        self._start = _Target(channels, _START_CONTEXTS, first_guess=0.2)
        self._idle = _Target(channels, _IDLE_CONTEXTS, first_guess=0.6)

        groups = min(2 ** int(math.log2(max(channels // GROUP_CHANNELS, 1))), MAX_GROUPS)
        edges = [channels * group // groups for group in range(groups + 1)]
        self._groups = [slice(edges[group], edges[group + 1]) for group in range(groups)]
        self._turn_slots = LESSON_SLOTS // groups

        self._standing = np.zeros((3 * len(tables.SUMMARY) + 4, channels), dtype=np.float32)
        self._standing[-3] = math.log(horizon.frame_slots / 10) / 3
        self._standing[-2] = math.log1p(horizon.lead_slots) / 3 - 1
        self._standing[-1] = math.log1p(errors.false_alarm_rate * 1e4) / 7
        self._publish()

    def advance(self, cells: Cells) -> Floats:
        """Takes the next slots. Gives `(frames, channels, INPUTS)` for the frames that fall due."""
        inputs = [np.empty((len(INPUTS), cells.shape[1], 0), dtype=np.float32)]
        while len(cells):
            piece, cells = np.split(cells, [self._turn_slots - self._now % self._turn_slots])
            self._cells.write(self._now, piece.T)
            self._recency.observe(piece.T, self._now)
            nows = self._horizon.due(self._now, self._now + len(piece))
            self._now += len(piece)
            if len(nows):
                inputs.append(self._inputs(nows))
            if self._now % self._turn_slots == 0:
                self._learn(self._groups[self._now // self._turn_slots % len(self._groups)])
        return np.concatenate(inputs, axis=2).T

    def _contexts(self, nows: Ints, channels: slice) -> tuple[Ints, tuple[Floats, ...]]:
        parts = (self._recency, self._echo_outlook, self._beat_outlook)
        contexts, inputs = zip(*(part.at(nows, channels) for part in parts), strict=True)
        return np.concatenate(contexts), inputs

    def _inputs(self, nows: Ints) -> Floats:
        contexts, direct = self._contexts(nows, EVERY_CHANNEL)
        (shifts, hit), (_, start), (_, idle) = (
            target.tables.estimate(contexts[target.rows])
            for target in (self._hit, self._start, self._idle)
        )
        log_odds = np.concatenate([[hit, start, 3 * idle], shifts]) / MAX_LOGIT
        standing = np.repeat(self._standing[:, :, None], len(nows), axis=2)
        inputs: Floats = np.concatenate([log_odds, *direct, standing])
        return np.minimum(np.maximum(inputs, -1, out=inputs), 1, out=inputs)

    def _learn(self, channels: slice) -> None:
        # Judging a slot takes the one after it, so beliefs end one slot short of `now`.
        end = self._now - 1
        first = end - LESSON_SLOTS
        self._belief.learn(self._cells.span(first - 1, end + 1, channels), first, channels)
        self._learn_frames(end, channels)
        self._learn_idle_times(end, channels)
        self._look_ahead(end, channels)
        self._publish()

    def _examples(self, end: int, length: int, channels: slice) -> tuple[Ints, Floats]:
        """The contexts of this lesson's stretches of `length` slots, and the beliefs about them."""
        first = end - length - LESSON_SLOTS + 1
        nows = np.arange(first, first + LESSON_SLOTS, EXAMPLE_STRIDE) - self._horizon.lead_slots
        return self._contexts(nows, channels)[0], self._belief.span(first, end, channels)

    def _learn_frames(self, end: int, channels: slice) -> None:
        frame_slots = self._horizon.frame_slots
        contexts, past = self._examples(end, frame_slots, channels)
        seen = frame_beliefs(past, frame_slots, EXAMPLE_STRIDE)
        for target, values, weights in (
            (self._hit, seen.hit, seen.scorable),
            (self._start, seen.starts_busy, seen.start_heard),
        ):
            target.tables.learn(contexts[target.rows], values, weights, LESSON_SLOTS, channels)

    def _learn_idle_times(self, end: int, channels: slice) -> None:
        contexts, (busy, heard) = self._examples(end, MAX_IDLE_SLOTS, channels)
        starts = np.s_[:, :LESSON_SLOTS:EXAMPLE_STRIDE]
        idle = log_time(np.minimum(slots_until(busy > 0.5)[starts], MAX_IDLE_SLOTS))
        weights = heard[starts] - busy[starts]
        self._idle.tables.learn(contexts[self._idle.rows], idle, weights, LESSON_SLOTS, channels)

    def _look_ahead(self, end: int, channels: slice) -> None:
        past = self._belief.span(end - echo.MAX_LAG_SLOTS - 2 * LESSON_SLOTS, end, channels)
        if self._now // LESSON_SLOTS % 2:
            self._echo.learn(past, channels)
        echoes = self._echo.predict(past[:, :, -echo.MAX_LAG_SLOTS :], channels)
        self._echo_outlook.plan(echoes[:, 1:], self._now, LESSON_SLOTS, channels)

        for beats, busy in zip(self._beats[channels], past[0, :, -LESSON_SLOTS:], strict=True):
            beats.learn(busy > 0.5, end - LESSON_SLOTS)
        due = [beats.predict(self._now, echo.AHEAD_SLOTS) for beats in self._beats[channels]]
        self._beat_outlook.plan(np.array(due), self._now, LESSON_SLOTS, channels)

    def _publish(self) -> None:
        summaries = (target.tables.summary for target in (self._hit, self._start, self._idle))
        self._standing[:-3] = np.concatenate([*summaries, [self._echo.strength]])
