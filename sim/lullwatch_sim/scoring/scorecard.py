"""Scores runs against what happened: their forecasts, their modes and their channels.

A long recording is scored a stretch at a time, so what a `Scorecard` gives can be added up.
"""

from dataclasses import dataclass, fields
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.values.advice import Mode
from lullwatch_models.horizon import MAX_IDLE_SLOTS, idle_slots, outcomes
from lullwatch_models.occupancy import BUSY, IDLE, Flags, Ints
from lullwatch_sim.scoring.measures import Mean, Ranking, Rates, skill
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.scoring.run import NO_CHANNEL, Run

Scores: TypeAlias = dict[str, float | None]
"""None where there was nothing to measure."""


@dataclass(frozen=True)
class Sums:
    """Two of a kind add up field by field."""

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in names))


@dataclass(frozen=True)
class ForecastSums(Sums):
    ranking: Ranking
    risk: Mean
    hit: Mean
    idle_error_ms: Mean
    error: Mean
    duty_error: Mean
    """Both squared, over the frames that both forecast."""

    def scores(self, rates: Rates) -> Scores:
        has_hits = self.hit.total > 0
        return {
            "scored_frames": self.hit.count,
            "brier_skill": skill(self.error.value, self.duty_error.value) if has_hits else None,
            "auc": self.ranking.auc(),
            "mean_risk": self.risk.value,
            "true_rate": self.hit.value,
            "collisions_cut": self.ranking.collisions_cut(rates),
            "idle_error_ms": self.idle_error_ms.value,
        }


@dataclass(frozen=True)
class ModeSums(Sums):
    collision: Mean
    tr: Mean
    clear_tr: Mean
    throughput: Mean

    def scores(self) -> Scores:
        return {
            "tr_frames": self.collision.count,
            "collision_rate": self.collision.value,
            "tr_share": self.tr.value,
            "clear_tr_share": self.clear_tr.value,
            "throughput": self.throughput.value,
        }


@dataclass(frozen=True)
class ChannelSums:
    clear: Mean
    moves: Mean
    ends: tuple[int, ...]
    """The first channel advised and the last, if any was."""

    def __add__(self, later: Self) -> Self:
        moves, ends = self.moves + later.moves, self.ends + later.ends
        if self.ends and later.ends:
            moves += Mean(self.ends[-1] != later.ends[0], 1)
        return type(self)(self.clear + later.clear, moves, ends[:1] + ends[-1:])

    def scores(self, frame_ms: float) -> Scores:
        moves = self.moves.value
        per_s = None if moves is None else moves * 1000 / frame_ms
        return {"clear_share": self.clear.value, "switches_per_s": per_s}


@dataclass(frozen=True)
class OverallSums(Sums):
    advised: Ranking
    """Of the frames that began idle on the advised channel, and were heard whole."""
    fallback: Mean
    times: Ints
    """`(2, channels, slots)`: how often the idle time was so long, and the time that was heard."""

    def scores(self, slot_ms: float) -> Scores:
        return {
            "frames": self.fallback.count,
            "idle_frames": int(self.advised.hits.sum() + self.advised.clears.sum()),
            "budget_for_half_tr": self.advised.budget_for_half(),
            "median_idle_error_ms": self._median_error(slot_ms),
            "fallback_share": self.fallback.value,
        }

    def _median_error(self, slot_ms: float) -> float | None:
        """Of each channel's own median idle time, which is known only in hindsight."""
        (idle, heard), slots = self.times, np.arange(MAX_IDLE_SLOTS + 1)
        below = idle.cumsum(axis=1)
        median = (2 * below < below[:, -1:]).sum(axis=1, keepdims=True)
        # A forecast past the end of hearing counts only as far as that.
        errors = idle * np.maximum(slots - median, 0) + (heard - idle) * np.minimum(slots, median)
        return Mean(float(errors.sum()) * slot_ms, int(idle.sum())).value


@dataclass(frozen=True)
class _Chosen:
    """Picks each frame's advised channel out of `(frames, channels)` arrays."""

    channel: Ints

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[np.arange(len(values)), self.channel]

    def flags(self, values: Flags) -> Flags:
        chosen: Flags = self(values) & (self.channel != NO_CHANNEL)
        return chosen


class Scorecard:
    """For the frames that begin at `starts`. Runs must hold just those frames."""

    def __init__(
        self, recording: Recording, starts: Ints, frame_slots: int, closed_loop: bool
    ) -> None:
        self.rates = Rates(frame_slots)
        self.seen = outcomes(recording.labels, starts, frame_slots)
        self._recording = recording
        self._starts = starts
        self._closed_loop = closed_loop
        reach = recording.labels[starts[0] : starts[-1] + MAX_IDLE_SLOTS + 1]
        self._idle, self._heard = idle_slots(reach, starts - starts[0])

    def forecast(self, run: Run, duty: Run) -> ForecastSums:
        """Over every scorable frame, on every channel."""
        rows, hit = self._forecast_rows(run), self.seen.hit
        risk, both = run.forecast.risk[rows], rows & self._forecast_rows(duty)
        idle_errors = np.abs(np.minimum(run.forecast.idle_slots, self._heard) - self._idle)
        return ForecastSums(
            Ranking.of(risk, hit[rows]),
            Mean.of(risk),
            Mean.of(hit[rows]),
            Mean.of(idle_errors[rows] * self._recording.band.slot_ms),
            *(Mean.of((one.forecast.risk[both] - hit[both]) ** 2) for one in (run, duty)),
        )

    def modes(self, run: Run) -> ModeSums:
        chosen = _Chosen(run.channel)
        scorable, hit = chosen.flags(self.seen.scorable), chosen(self.seen.hit)
        judged = chosen(self.seen.heard)
        tr, ts = run.mode == Mode.TR, run.mode == Mode.TS
        carried = self.rates.tr_clear * (tr & ~hit) + ts * self._ts_carries(run.channel, hit)
        if self._closed_loop:
            scorable &= chosen(self._recording.cells[self._starts]) == IDLE
        parts = hit[tr & scorable], tr[judged], (tr & ~hit)[judged], carried[scorable]
        return ModeSums(*map(Mean.of, parts))

    def channels(self, channel: Ints) -> ChannelSums:
        chosen, advised = _Chosen(channel), channel[channel != NO_CHANNEL]
        return ChannelSums(
            Mean.of(chosen.flags(self.seen.clear)[chosen(self.seen.heard)]),
            Mean.of(advised[1:] != advised[:-1]),
            (*advised[:1].tolist(), *advised[-1:].tolist()),
        )

    def overall(self, run: Run) -> OverallSums:
        chosen, rows = _Chosen(run.channel), self._forecast_rows(run)
        advised = chosen.flags(self.seen.scorable)
        ranking = Ranking.of(chosen(run.forecast.risk)[advised], chosen(self.seen.hit)[advised])
        times, channel = (
            np.zeros((2, rows.shape[1], MAX_IDLE_SLOTS + 1), np.int64),
            rows.nonzero()[1],
        )
        np.add.at(times[0], (channel, self._idle[rows]), 1)
        np.add.at(times[1], (channel, self._heard[rows]), 1)
        return OverallSums(ranking, Mean.of(run.fallback), times)

    def _forecast_rows(self, run: Run) -> Flags:
        return self.seen.scorable & ~np.isnan(run.forecast.risk)

    def _ts_carries(self, channel: Ints, hit: Flags) -> NDArray[np.float64]:
        if not self._closed_loop:
            return np.where(hit, self.rates.ts_hit, self.rates.ts_clear)
        # The radio sends up to and including the first slot that it reads as busy.
        slots = self._starts[:, None] + np.arange(1, self.rates.frame_slots), channel[:, None]
        alarms = self._recording.cells[slots] == BUSY
        sending = alarms.cumsum(axis=1) - alarms == 0
        useful = (sending & (self._recording.labels[slots] == IDLE)).sum(axis=1)
        carried: NDArray[np.float64] = self.rates.ts_slot * useful
        return carried
