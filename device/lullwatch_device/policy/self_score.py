"""Scores the nets against the duty average as the agent runs, and stands in when they lose."""

import numpy as np

from lullwatch_models.baselines import steady_forecast
from lullwatch_models.belief import FrameBeliefs
from lullwatch_models.occupancy import Floats

DUTY_MEMORY_FRAMES = 256
SCORE_MEMORY_FRAMES = 1024
LOSING_SKILL = -0.05
LOSING_SIGMAS = 2.0
"""The nets lose a channel when their skill is under `LOSING_SKILL`, by more than luck explains."""
LEAST_LOSS = 1.0
"""In Brier score summed over frames: about one confident mistake."""


class SelfScore:
    def __init__(self, channels: int, frame_slots: int) -> None:
        self._frame_slots = frame_slots
        # Frames hit, scorable frames, frames that start busy, frames whose start is known.
        self._counts = np.zeros((4, channels))
        # The nets' and the duty's Brier scores, and the squared difference between the two.
        self._scores = np.zeros((3, channels))
        self.losing = np.zeros(channels, dtype=np.bool_)
        self.baseline = self._baseline()
        """`(3, channels)`: the duty average's `Forecast`."""

    @property
    def skill(self) -> float | None:
        """The nets' recent Brier skill over all channels. None until there is enough to score."""
        nets, duty = self._scores[:2].sum(axis=1)
        return float(1 - nets / duty) if duty > LEAST_LOSS else None

    def busy_shares(self) -> list[float | None]:
        return [busy / heard if heard >= 1 else None for busy, heard in self._counts[2:].T.tolist()]

    def learn(self, risk: Floats, seen: FrameBeliefs) -> None:
        """Takes the nets' `(channels, frames)` for frames that have now been seen."""
        frames, scorable, hit = risk.shape[1], seen.scorable, seen.hit
        ours = scorable * (risk - hit) ** 2
        theirs = scorable * (self.baseline[0, :, None] - hit) ** 2
        self._scores *= np.exp(-frames / SCORE_MEMORY_FRAMES)
        self._scores += np.array([ours, theirs, (ours - theirs) ** 2]).sum(axis=2)
        nets, duty, squares = self._scores
        luck = np.maximum(LOSING_SIGMAS * np.sqrt(squares), LEAST_LOSS)
        self.losing = nets - duty > np.where(self.losing, 0, np.maximum(-LOSING_SKILL * duty, luck))

        self._counts *= np.exp(-frames / DUTY_MEMORY_FRAMES)
        counts = [scorable * hit, scorable, seen.starts_busy, seen.start_heard]
        self._counts += np.array(counts).sum(axis=2)
        self.baseline = self._baseline()

    def _baseline(self) -> Floats:
        risk, starts_busy = (self._counts[::2] + 0.2) / (self._counts[1::2] + 1)
        return steady_forecast(risk, 1 - starts_busy, self._frame_slots).stacked()
