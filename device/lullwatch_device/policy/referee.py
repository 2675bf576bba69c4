"""Keeps forecasts until their frames have been heard, then lets the policy learn from them."""

from collections.abc import Sequence

import numpy as np

from lullwatch_device.advice import Advice, Mode
from lullwatch_device.policy.budget import Budget
from lullwatch_device.policy.self_score import SelfScore
from lullwatch_models.horizon import Horizon, outcomes
from lullwatch_models.occupancy import BUSY, UNKNOWN, Band, Cells, Floats, unknown_cells


class Referee:
    def __init__(self, band: Band, horizon: Horizon, collision_budget: float) -> None:
        channels = len(band.channels_hz)
        self._frame_slots = horizon.frame_slots
        self._errors = band.errors
        self._false_alarm_share = 1 - (1 - band.errors.false_alarm_rate) ** (
            horizon.frame_slots - 1
        )
        self.budget = Budget(collision_budget, self._false_alarm_share)
        self.self_score = SelfScore(channels, horizon.frame_slots)
        self._first_slot = 0
        self._cells = [unknown_cells(0, channels)]
        self._pending: list[tuple[Advice, Floats]] = []

    def hear(self, cells: Cells) -> None:
        self._cells.append(cells)

    def note(self, advice: Sequence[Advice], net_risks: Floats) -> None:
        self._pending += zip(advice, net_risks, strict=True)

    def review(self, now: int) -> None:
        """Scores each frame that ended, with the slot after it, in the first `now` slots."""
        ripe = sum(advice.slot + self._frame_slots < now for advice, _ in self._pending)
        if not ripe:
            return
        advice, net_risks = zip(*self._pending[:ripe], strict=True)
        del self._pending[:ripe]
        cells = np.concatenate(self._cells)
        starts = np.array([one.slot for one in advice]) - self._first_slot
        done = int(starts[-1]) + self._frame_slots
        self._cells, self._first_slot = [cells[done:]], self._first_slot + done

        seen = outcomes(cells, starts, self._frame_slots)
        hit = (seen.hit - self._false_alarm_share) / (1 - self._false_alarm_share)
        self.self_score.learn(np.array(net_risks), seen, hit)

        sent = [(row, one) for row, one in enumerate(advice) if one.mode != Mode.WAIT]
        rows = np.array([row for row, _ in sent], dtype=np.intp)
        chosen = rows, np.array([one.channel for _, one in sent], dtype=np.intp)
        risk = np.array([one.risk for _, one in sent], dtype=np.float32)
        was_tr = np.array([one.mode == Mode.TR for _, one in sent], dtype=np.bool_)

        # A radio in TR is deaf. A burst that hit such a frame may still show in the next slot.
        after = cells[starts + self._frame_slots][chosen]
        false_alarm, miss = self._errors.false_alarm_rate, self._errors.miss_rate
        stand_in = ((after == BUSY) - false_alarm) / (1 - miss - false_alarm)
        blind = ~seen.heard[chosen] & ~seen.starts_busy[chosen] & (after != UNKNOWN)
        told = seen.scorable[chosen] | blind
        outcome = np.where(blind, stand_in, hit[chosen])
        self.budget.learn(risk[told], outcome[told], blind[told], was_tr[told], frames=ripe)
