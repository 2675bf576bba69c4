"""Keeps forecasts until their frames have been heard, then lets the policy learn from them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lullwatch_device.advice import Advice, Mode
from lullwatch_device.policy.budget import Budget
from lullwatch_device.policy.self_score import SelfScore
from lullwatch_models.horizon import Horizon, Outcomes, outcomes
from lullwatch_models.occupancy import BUSY, UNKNOWN, Band, Cells, Floats, Ints, unknown_cells


class Referee:
    def __init__(self, band: Band, horizon: Horizon, collision_budget: float) -> None:
        channels, self._errors = len(band.channels_hz), band.errors
        self._frame_slots = horizon.frame_slots
        self._false_alarm_share = 1 - (1 - self._errors.false_alarm_rate) ** (self._frame_slots - 1)
        self.budget = Budget(collision_budget, self._false_alarm_share)
        self.self_score = SelfScore(channels, self._frame_slots)
        self._first_slot = 0
        self._cells = [unknown_cells(0, channels)]
        self._advice: list[Advice] = []
        self._forecasts = [np.empty((3, 0, channels), dtype=np.float32)]

    def hear(self, cells: Cells) -> None:
        self._cells.append(cells)

    def note(self, advice: Sequence[Advice], forecast: Floats) -> None:
        """`forecast` is the forecaster's own, stacked, whether or not the advice used it."""
        self._advice += advice
        self._forecasts.append(forecast)

    def review(self, now: int) -> None:
        """Scores each frame that ended, with the slot after it, in the first `now` slots."""
        ripe = sum(advice.slot + self._frame_slots < now for advice in self._advice)
        if not ripe:
            return
        cells, forecast = np.concatenate(self._cells), np.concatenate(self._forecasts, axis=1)
        advice, self._advice = self._advice[:ripe], self._advice[ripe:]
        starts = np.array([one.slot for one in advice]) - self._first_slot
        self._cells, self._first_slot = [cells[starts[-1] :]], advice[-1].slot
        self._forecasts = [forecast[:, ripe:]]

        seen = self._outcomes(cells, starts)
        hit = (seen.hit - self._false_alarm_share) / (1 - self._false_alarm_share)
        self.self_score.learn(forecast[0, :ripe], seen, hit)

        sent = [(row, one) for row, one in enumerate(advice) if one.mode != Mode.WAIT]
        rows = np.array([row for row, _ in sent], dtype=np.intp)
        chosen = rows, np.array([one.channel for _, one in sent], dtype=np.intp)
        risk = np.array([one.risk for _, one in sent], dtype=np.float32)
        was_tr = np.array([one.mode == Mode.TR for _, one in sent], dtype=np.bool_)

        after = cells[starts + self._frame_slots][chosen]
        blind = ~seen.heard[chosen] & ~seen.starts_busy[chosen] & (after != UNKNOWN)
        stand_in = risk + self._surprise(after, starts_idle=forecast[1, 1:][chosen])
        told, outcome = seen.scorable[chosen] | blind, np.where(blind, stand_in, hit[chosen])
        self.budget.learn(risk[told], outcome[told], blind[told], was_tr[told], frames=ripe)

    def _outcomes(self, cells: Cells, starts: Ints) -> Outcomes:
        seen = outcomes(cells, starts, self._frame_slots)
        if not self._errors.miss_rate:
            return seen
        # One idle reading between two busy ones is a miss, not a frame that began idle.
        missed = (cells[starts - 1] == BUSY) & (cells[starts + 1] == BUSY)
        return replace(
            seen, starts_idle=seen.starts_idle & ~missed, starts_busy=seen.starts_busy | missed
        )

    def _surprise(self, after: Cells, starts_idle: Floats) -> Floats:
        """A radio in TR is deaf, but a burst that nobody foresaw may show in the next slot."""
        false_alarm, miss = self._errors.false_alarm_rate, self._errors.miss_rate
        busy = ((after == BUSY) - false_alarm) / (1 - miss - false_alarm)
        surprise: Floats = busy - (1 - starts_idle)
        return surprise
