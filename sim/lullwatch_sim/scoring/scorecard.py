"""Scores runs against what happened: their forecasts, their modes and their channels."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.values.advice import Mode
from lullwatch_models.horizon import idle_slots, outcomes
from lullwatch_models.occupancy import BUSY, IDLE, Flags, Floats, Ints
from lullwatch_sim.scoring import measures
from lullwatch_sim.scoring.measures import Rates, mean
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.scoring.run import NO_CHANNEL, Run

Scores: TypeAlias = dict[str, float | None]
"""None where there was nothing to measure."""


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
        self._idle, self._heard = idle_slots(recording.labels, starts)
        self._frames_per_s = 1000 / (frame_slots * recording.band.slot_ms)

    def risks(self, run: Run) -> tuple[Floats, Flags]:
        """The risk and the outcome of every scorable frame, on every channel."""
        rows = self._forecast_rows(run)
        return run.forecast.risk[rows], self.seen.hit[rows]

    def forecast(self, run: Run, duty: Run) -> Scores:
        risk, hit = self.risks(run)
        both = self._forecast_rows(run) & self._forecast_rows(duty)
        curve = measures.trade_off(risk, hit, self.rates)
        skill = measures.brier_skill(
            run.forecast.risk[both], duty.forecast.risk[both], self.seen.hit[both]
        )
        return {
            "scored_frames": len(hit),
            "brier_skill": skill,
            "auc": measures.auc(risk, hit),
            "mean_risk": mean(risk),
            "true_rate": mean(hit),
            "collisions_cut": None if curve is None else measures.collisions_cut(curve),
            "idle_error_ms": self._idle_error_ms(run.forecast.idle_slots, self._forecast_rows(run)),
        }

    def median_idle_error_ms(self, run: Run) -> float | None:
        """Of each channel's own median idle time, which is known only in hindsight."""
        rows = self._forecast_rows(run)
        medians = [
            np.median(idle[scored]) if scored.any() else 0
            for idle, scored in zip(self._idle.T, rows.T, strict=True)
        ]
        return self._idle_error_ms(np.array(medians, dtype=np.float32), rows)

    def modes(self, run: Run) -> Scores:
        chosen = _Chosen(run.channel)
        scorable, hit = chosen.flags(self.seen.scorable), chosen(self.seen.hit)
        judged = chosen(self.seen.heard)
        tr, ts = run.mode == Mode.TR, run.mode == Mode.TS
        carried = self.rates.tr_clear * (tr & ~hit) + ts * self._ts_carries(run.channel, hit)
        if self._closed_loop:
            scorable &= chosen(self._recording.cells[self._starts]) == IDLE
        return {
            "tr_frames": int((tr & scorable).sum()),
            "collision_rate": mean(hit[tr & scorable]),
            "tr_share": mean(tr[judged]),
            "clear_tr_share": mean((tr & ~hit)[judged]),
            "throughput": mean(carried[scorable]),
        }

    def idle_frames(self, run: Run) -> int:
        """Those that began idle on the advised channel, and were heard whole."""
        return int(_Chosen(run.channel).flags(self.seen.scorable).sum())

    def budget_for_half(self, run: Run) -> float | None:
        chosen = _Chosen(run.channel)
        rows = chosen.flags(self.seen.scorable)
        return measures.budget_for_half(
            chosen(run.forecast.risk)[rows], chosen(self.seen.hit)[rows]
        )

    def channels(self, channel: Ints) -> Scores:
        chosen, advised = _Chosen(channel), channel[channel != NO_CHANNEL]
        moves = mean(advised[1:] != advised[:-1])
        return {
            "clear_share": mean(chosen.flags(self.seen.clear)[chosen(self.seen.heard)]),
            "switches_per_s": None if moves is None else moves * self._frames_per_s,
        }

    def _forecast_rows(self, run: Run) -> Flags:
        return self.seen.scorable & ~np.isnan(run.forecast.risk)

    def _idle_error_ms(self, idle_slots: Floats, rows: Flags) -> float | None:
        errors = np.abs(np.minimum(idle_slots, self._heard) - self._idle)
        return mean(errors[rows] * self._recording.band.slot_ms)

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
