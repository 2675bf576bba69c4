"""Joins the estimators: what each is shown, when it learns, and where its numbers go."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.belief import Belief, frame_beliefs
from lullwatch_models.estimators import curves, onsets, recency, tables
from lullwatch_models.estimators.comb import CombPredictor
from lullwatch_models.estimators.curves import AHEAD_SLOTS, CURVE_SLOTS, CurveReader
from lullwatch_models.estimators.tables import BATCH_SLOTS, TableLayout, TableOutputs, Tables
from lullwatch_models.horizon import MAX_IDLE_SLOTS, Horizon
from lullwatch_models.occupancy import UNKNOWN, Cells, Floats, SensingErrors, unknown_cells
from lullwatch_models.scales import log_time

HIT_STRIDE = 2
"""No table has bins under two slots wide, so an example at every slot would add little."""
IDLE_STRIDE = 10
IDLE_GAIN = 3
"""Log-time seldom nears 0 or 1, so its log-odds would use little of an input's range."""
TABLE_MEMORY_SLOTS = 24_576
SENDER_MEMORY_SLOTS = 1_000_000
"""The tables of the senders' curve may get just one example a minute."""
YOUNG_COMB_BATCHES = 16
SETTLED_COMB_BATCHES = 2, 4
"""A comb filter that settles then learns, and is refitted, once in so many batches.

Those are its costliest jobs, and with a memory of 24 batches it forecasts just as well.
"""
KEPT_SLOTS = AHEAD_SLOTS + 2
"""The cells that a job may look back on."""

# Stored bundles name the comb filter's curve "echo", and the periodic senders' curve "beat".
_CURVES = ("echo", "beat")
_CONTEXTS = (
    recency.CONTEXTS
    | {
        curve + suffix: bins
        for curve in _CURVES
        for suffix, bins in zip(("", "_wait"), curves.CONTEXT_BINS, strict=True)
    }
    | onsets.CONTEXTS
)
_HIT_CONTEXTS = (*recency.CONTEXTS, "echo", "beat")
_START_CONTEXTS = ("in_state", "since_onset", "overdue", "busy_16", "echo", "beat")
_IDLE_CONTEXTS = ("in_state", "since_onset", "overdue", "echo_wait", "beat_wait")
_CONTEXT_COLUMNS = np.s_[:6, 6:8, 8:10, 10:]
"""Those of the recency, of each curve, and of the onsets."""
_RARE_CONTEXTS = ("beat", "beat_wait", *onsets.CONTEXTS)

INPUTS = (
    *(f"{target}_blend" for target in ("hit", "start", "idle")),
    *(f"hit_by_{context}" for context in _HIT_CONTEXTS),
    *recency.INPUTS,
    *(f"{curve}_{name}" for curve in _CURVES for name in curves.INPUTS),
    *(f"{target}_{name}" for target in ("hit", "start", "idle") for name in tables.SUMMARY),
    "echo_strength",
)
_STRENGTH = INPUTS.index("echo_strength")


def end_row(now: int) -> int:
    """Of `kept_cells`, which slide up at every multiple of `AHEAD_SLOTS`."""
    return KEPT_SLOTS + 1 + (now - 1) % AHEAD_SLOTS


def kept_cells(channels: int) -> Cells:
    """Room for the latest slots, up to `end_row`."""
    return unknown_cells(KEPT_SLOTS + AHEAD_SLOTS, channels)


class SenderCurves(Protocol):
    """Follows periodic senders."""

    def look_ahead(self, belief: Belief, now: int, channels: slice) -> Floats:
        """Learns from the slots before `now`, and gives `(channels, CURVE_SLOTS)`."""

    def jump(self, slots: int) -> None:
        """So many unknown slots have passed, which `now` doesn't count."""


class Ensemble:
    def __init__(
        self,
        cells: Cells,
        horizon: Horizon,
        errors: SensingErrors,
        senders: SenderCurves,
        inputs: Floats,
        comb_settles: bool,
        onset_inputs: Floats | None,
    ) -> None:
        """The caller keeps `cells`, which are `kept_cells`, and tells the `hearers` which are new.

        The `readers` fill in `inputs`, which is `(frames, channels, INPUTS)`, and likewise any
        `onset_inputs`.
        """
        self._comb_settles = comb_settles
        frames, channels, _ = inputs.shape
        self._horizon, self._senders, self._inputs = horizon, senders, inputs
        self.cells = cells
        self._belief = Belief(channels, errors)
        self._comb = CombPredictor(self._belief)

        contexts = np.zeros((frames, channels, len(_CONTEXTS)), np.int16)
        recent, *of_curves, of_onsets = (contexts[..., columns] for columns in _CONTEXT_COLUMNS)
        self._recency = recency.Recency(
            self.cells, horizon.lead_slots, recent, self._columns("", recency.INPUTS)
        )
        self._comb_reader, self._sender_reader = (
            CurveReader(horizon, own, self._columns(f"{curve}_", curves.INPUTS))
            for curve, own in zip(_CURVES, of_curves, strict=True)
        )
        self._describers: list[Any] = [self._recency, self._comb_reader, self._sender_reader]
        hit, start, self.onsets = [*_HIT_CONTEXTS], [*_START_CONTEXTS], None
        if onset_inputs is not None:
            self.onsets = onsets.Onsets(cells, horizon, errors, of_onsets, onset_inputs)
            self._describers.append(self.onsets)
            hit.append("onset")
            start.append("reply")
        self._hit = self._tables("hit", hit, contexts, first_guess=0.2)
        self._start = self._tables("start", start, contexts, first_guess=0.2)
        self._idle = self._tables("idle", _IDLE_CONTEXTS, contexts, first_guess=0.6, gain=IDLE_GAIN)
        self.hearers = tuple(one.hear for one in (self._recency, self.onsets) if one)
        self.curve_copiers = tuple(one.copy for one in self._describers[1:])
        self.readers = tuple(
            one.read for one in (*self._describers, self._hit, self._start, self._idle)
        )
        """In order. Each takes the `now` of a frame, the slots between frames, and how many."""

    def _columns(self, prefix: str, names: Sequence[str]) -> Floats:
        """Those of these inputs that the nets take, which lie side by side."""
        found = [INPUTS.index(prefix + name) for name in names if prefix + name in INPUTS]
        return self._inputs[..., found[0] : found[-1] + 1] if found else self._inputs[..., :0]

    def _tables(
        self,
        target: str,
        names: Sequence[str],
        contexts: NDArray[np.int16],
        first_guess: float,
        gain: float = 1,
    ) -> Tables:
        layout = [
            TableLayout(
                column=list(_CONTEXTS).index(name),
                bins=_CONTEXTS[name],
                memory_slots=SENDER_MEMORY_SLOTS if name in _RARE_CONTEXTS else TABLE_MEMORY_SLOTS,
            )
            for name in names
        ]
        outputs = TableOutputs(
            blend=self._inputs[..., INPUTS.index(f"{target}_blend")],
            shifts=self._columns(f"{target}_by_", names),
            summary=self._columns(f"{target}_", tables.SUMMARY),
            blend_gain=gain,
        )
        return Tables(layout, first_guess, contexts, outputs)

    def jump(self, slots: int) -> None:
        """Deep in a run of unknown slots, takes so many more, which `now` doesn't count."""
        for part in (self._belief, self._comb, self._hit, self._start, self._idle):
            part.fade(slots)
        self._senders.jump(slots)

    def forget(self, channel: int) -> None:
        """Makes it a channel that has never been heard."""
        self.cells[:, channel] = UNKNOWN
        self._inputs[:, channel, _STRENGTH] = 0
        for part in [
            *self._describers,
            self._belief,
            self._comb,
            self._hit,
            self._start,
            self._idle,
        ]:
            part.forget(channel)

    def jobs(self, channels: slice, now: int, pause: int) -> Iterator[int]:
        """One group's learning, for a `JobQueue`. It repeats every `BATCH_SLOTS`."""
        frame_slots, first_channel = self._horizon.frame_slots, channels.start
        fresh_slots = AHEAD_SLOTS
        for batch in count(1):
            self._judge(fresh_slots, now, channels)
            self._look_ahead(now, channels)
            yield now + pause
            starts = range(now - frame_slots - BATCH_SLOTS, now - frame_slots, HIT_STRIDE)
            contexts = self._contexts(starts, channels)
            past = self._belief.span(starts.start, now - 1, channels)
            seen = frame_beliefs(past, frame_slots, HIT_STRIDE)
            del past
            self._hit.learn(contexts, seen.hit, seen.scorable, first_channel)
            yield now + 2 * pause
            self._start.learn(contexts, seen.starts_busy, seen.start_heard, first_channel)

            yield (now := now + AHEAD_SLOTS)
            self._judge(AHEAD_SLOTS, now, channels)
            self._look_ahead(now, channels)
            yield now + pause
            starts = range(now - MAX_IDLE_SLOTS - BATCH_SLOTS, now - MAX_IDLE_SLOTS, IDLE_STRIDE)
            waits, idle = self._belief.idle_times(starts, channels)
            weights = idle * (IDLE_STRIDE / HIT_STRIDE)
            contexts = self._contexts(starts, channels)
            self._idle.learn(contexts, log_time(waits), weights, first_channel)

            now, fresh_slots = now + AHEAD_SLOTS, 2 * pause
            yield now - fresh_slots
            self._judge(AHEAD_SLOTS - fresh_slots, now - fresh_slots, channels)
            is_settled = self._comb_settles and batch > YOUNG_COMB_BATCHES
            learn_every, refit_every = SETTLED_COMB_BATCHES if is_settled else (1, 1)
            if batch % learn_every == 0:
                self._comb.learn(now - fresh_slots - 1, learn_every * BATCH_SLOTS, channels)
            yield now - pause
            if batch % refit_every == 0:
                self._comb.refit(channels)
                self._inputs[:, channels, _STRENGTH] = self._comb.strength[channels]
            yield now

    def _latest(self, slots: int, now: int, channels: slice) -> Cells:
        end = end_row(now)
        return self.cells[end - slots : end, channels].T

    def _judge(self, slots: int, now: int, channels: slice) -> None:
        """Judging a slot takes the next, so the beliefs end one short of `now`."""
        if slots:
            self._belief.learn(self._latest(slots + 2, now, channels), now - 1 - slots, channels)

    def _look_ahead(self, now: int, channels: slice) -> None:
        curve = np.empty((channels.stop - channels.start, CURVE_SLOTS), np.float32)
        self._comb.predict(now - 1, channels, curve)
        self._comb_reader.take(curve, now, channels.start)
        curve = self._senders.look_ahead(self._belief, now, channels)
        self._sender_reader.take(curve, now, channels.start)
        if self.onsets:
            self.onsets.look_ahead(curve, channels.start)

    def _contexts(self, starts: range, channels: slice) -> NDArray[np.int16]:
        """As they stood when frames with these first slots fell due."""
        lead = self._horizon.lead_slots
        nows = range(starts.start - lead, starts.stop - lead, starts.step)
        shape = channels.stop - channels.start, len(nows), len(_CONTEXTS)
        contexts = np.empty(shape, np.int16).swapaxes(0, 1)  # Each channel's lie together.
        for describer, columns in zip(self._describers, _CONTEXT_COLUMNS, strict=False):
            describer.recall(nows, channels.start, contexts[..., columns])
        return contexts
