"""Ways to pick a channel that need no net. Each gives one channel per frame."""

import numpy as np

from lullwatch_models.baselines import Duty
from lullwatch_models.horizon import Horizon, Outcomes
from lullwatch_models.occupancy import IDLE, Ints
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.scoring.run import BLOCK_SLOTS

NAMES = (
    "random",
    "least duty",
    "least duty, with hold",
    "least duty, last idle",
    "perfect foresight",
)
LOAD_MEMORY_SLOTS = 16_384
"""A short average would be a straw man: it favours the channel whose next burst is most due."""


class ChannelBaselines:
    def __init__(self, recording: Recording, horizon: Horizon, hold_ms: float) -> None:
        self._cells, self._lead_slots = recording.cells, horizon.lead_slots
        self._duty, self._now = Duty(recording.band, horizon, LOAD_MEMORY_SLOTS), 0
        self._hold_frames = hold_ms / (recording.band.slot_ms * horizon.frame_slots)
        self._rng = np.random.default_rng(0)
        self._held: int | None = None
        self._held_frames = self._foreseen = 0

    def choose(self, starts: Ints, seen: Outcomes) -> dict[str, Ints]:
        """These frames are in a row, and after any that it was asked about before."""
        nows = starts - self._lead_slots
        for first in range(self._now, nows[0] - 1, BLOCK_SLOTS):
            self._duty.advance(self._cells[first : min(first + BLOCK_SLOTS, nows[0] - 1)])
        duty, self._now = self._duty.advance(self._cells[nows[0] - 1 : nows[-1]]), nows[-1]
        clear_share = duty.starts_idle * (1 - duty.risk)
        least_duty = clear_share.argmax(axis=1)
        choices = (
            self._rng.integers(clear_share.shape[1], size=len(starts), dtype=np.int64),
            least_duty,
            self._hold(least_duty) if self._hold_frames else None,
            (clear_share + 2 * (self._cells[nows - 1] == IDLE)).argmax(axis=1),
            self._foresee(seen),
        )
        return {name: one for name, one in zip(NAMES, choices, strict=True) if one is not None}

    def _hold(self, wanted: Ints) -> Ints:
        choices = []
        for channel in wanted.tolist():
            self._held_frames += 1
            is_free = self._held is None or self._held_frames >= self._hold_frames
            if is_free and channel != self._held:
                self._held, self._held_frames = channel, 0
            choices.append(self._held)
        return np.array(choices, dtype=np.int64)

    def _foresee(self, seen: Outcomes) -> Ints:
        """Stays while its channel is clear, and otherwise moves to a clear one if there is any."""
        choices = []
        for clear in seen.clear.tolist():
            if not clear[self._foreseen] and any(clear):
                self._foreseen = clear.index(True)
            choices.append(self._foreseen)
        return np.array(choices, dtype=np.int64)
