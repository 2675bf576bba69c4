"""How much the agent's forecast beats knowing each channel's duty."""

import numpy as np

from lullwatch_models.baselines import Duty
from lullwatch_models.forecast import Forecaster
from lullwatch_models.horizon import Horizon, outcomes
from lullwatch_models.occupancy import Cells, Floats
from lullwatch_sim.scoring.evaluation import LEARNING_SHARE
from lullwatch_sim.scoring.measures import brier_skill
from lullwatch_sim.scoring.recording import Recording

LEAST_FRAMES = 20  # Hit, and as many clear. A skill from fewer is mostly luck.
STEP_CELLS = 2**15  # Bounds the memory that the nets' inputs take.


def skills(recording: Recording, forecaster: Forecaster, horizon: Horizon) -> list[float | None]:
    """Each channel's Brier skill, or None where too few frames can be scored.

    The rival is the better of the recent duty and, in hindsight, the overall one.
    """
    cells, channels = recording.cells, recording.cells.shape[1]
    starts = horizon.due(0, len(cells)) + horizon.lead_slots
    scored = (starts >= LEARNING_SHARE * len(cells)) & (starts + horizon.frame_slots <= len(cells))
    happened = outcomes(recording.labels, starts[scored], horizon.frame_slots)
    hits, clears = ((happened.scorable & one).sum(axis=0) for one in (happened.hit, ~happened.hit))
    enough = np.flatnonzero(np.minimum(hits, clears) >= LEAST_FRAMES)
    found: list[float | None] = [None] * channels
    if not len(enough):
        return found

    risks = _risks(forecaster, cells)[scored]
    recent = _risks(Duty(recording.band, horizon), cells)[scored]
    for channel in enough:
        frames = happened.scorable[:, channel]
        risk, hit = risks[frames, channel], happened.hit[frames, channel]
        rivals = recent[frames, channel], np.full(len(hit), hit.mean())
        found[channel] = min(brier_skill(risk, rival, hit) or 0.0 for rival in rivals)
    return found


def _risks(forecaster: Forecaster, cells: Cells) -> Floats:
    steps = np.array_split(cells, -(-cells.size // STEP_CELLS))
    return np.concatenate([forecaster.advance(step).risk for step in steps])
