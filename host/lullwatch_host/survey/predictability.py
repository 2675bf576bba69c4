"""How much the agent's forecast beats knowing each channel's duty."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from lullwatch_models.baselines import Duty
from lullwatch_models.forecast import Forecaster
from lullwatch_models.horizon import Horizon, outcomes
from lullwatch_models.occupancy import Cells, Floats
from lullwatch_sim.scoring.evaluation import LEARNING_SHARE, MakeForecaster
from lullwatch_sim.scoring.measures import brier_skill
from lullwatch_sim.scoring.recording import Recording

LEAST_FRAMES = 20  # Hit, and as many clear. A skill from fewer is mostly luck.
GROUP_CHANNELS = 32  # With STEP_CELLS, bounds the memory of a forecaster and of its inputs.
STEP_CELLS = 2**15


def skills(recording: Recording, make: MakeForecaster, horizon: Horizon) -> Iterator[float | None]:
    """Each channel's Brier skill, or None where too few frames can be scored.

    The rival is the better of the recent duty and, in hindsight, the overall one.
    """
    cells, channels_hz = recording.cells, recording.band.channels_hz
    starts = horizon.due(0, len(cells)) + horizon.lead_slots
    scored = (starts >= LEARNING_SHARE * len(cells)) & (starts + horizon.frame_slots <= len(cells))
    for first in range(0, len(channels_hz), GROUP_CHANNELS):
        group = slice(first, first + GROUP_CHANNELS)
        happened = outcomes(recording.labels[:, group], starts[scored], horizon.frame_slots)
        hits = (happened.scorable & happened.hit).sum(axis=0)
        enough = np.minimum(hits, happened.scorable.sum(axis=0) - hits) >= LEAST_FRAMES
        found: list[float | None] = [None] * len(enough)
        if enough.any():
            band = replace(recording.band, channels_hz=tuple(compress(channels_hz[group], enough)))
            risks, recent = (
                _risks(one(band, horizon), cells[:, group][:, enough])[scored]
                for one in (make, Duty)
            )
            for column, channel in enumerate(np.flatnonzero(enough)):
                frames = happened.scorable[:, channel]
                risk, hit = risks[frames, column], happened.hit[frames, channel]
                rivals = recent[frames, column], np.full(len(hit), hit.mean())
                found[channel] = min(brier_skill(risk, rival, hit) or 0.0 for rival in rivals)
        yield from found


def _risks(forecaster: Forecaster, cells: Cells) -> Floats:
    steps = np.array_split(cells, -(-cells.size // STEP_CELLS))
    return np.concatenate([forecaster.advance(step).risk for step in steps])
