"""How much the agent's forecast beats the duty average, on the frames that `eval` would score."""

from dataclasses import dataclass, replace

import numpy as np

from lullwatch_device.policy.advisor import Rules
from lullwatch_models.baselines import Duty
from lullwatch_models.horizon import Horizon, outcomes
from lullwatch_models.occupancy import Floats, Ints
from lullwatch_sim.scoring.evaluation import LEARNING_SHARE, MakeForecaster, Setting, replay
from lullwatch_sim.scoring.predictability import Predictability
from lullwatch_sim.scoring.recording import Recording

GROUP_CHANNELS = 32  # Bounds the memory of a forecaster and of its inputs.


@dataclass(frozen=True)
class Verdicts:
    """None where too few frames can be scored."""

    band: Predictability | None
    channels: list[Predictability | None]


def judge(recording: Recording, make: MakeForecaster, horizon: Horizon) -> Verdicts:
    slots, channels = recording.cells.shape
    starts = horizon.due(0, slots) + horizon.lead_slots
    scored = (starts >= LEARNING_SHARE * slots) & (starts + horizon.frame_slots <= slots)
    happened = outcomes(recording.labels, starts[scored], horizon.frame_slots)
    rows, hit = happened.scorable, happened.hit
    if not (rows & hit).any():
        return Verdicts(None, [None] * channels)
    risk = _risks(recording, make, Setting(horizon), starts[scored])
    duty = _risks(recording, Duty, Setting(horizon, Rules(calibrates=False)), starts[scored])
    rows = rows & ~np.isnan(risk + duty)
    return Verdicts(
        Predictability.of(risk[rows], duty[rows], hit[rows]),
        [
            Predictability.of(risk[own, n], duty[own, n], hit[own, n])
            for n, own in enumerate(rows.T)
        ],
    )


def _risks(recording: Recording, make: MakeForecaster, setting: Setting, starts: Ints) -> Floats:
    """`(frames, channels)`, as the agent gives them, and NaN where it gives none."""
    groups = []
    for first in range(0, recording.cells.shape[1], GROUP_CHANNELS):
        group = slice(first, first + GROUP_CHANNELS)
        band = replace(recording.band, channels_hz=recording.band.channels_hz[group])
        part = Recording(band, recording.cells[:, group], recording.status, None, recording.cuts)
        groups.append(replay(part, make, setting).take(starts).forecast.risk)
    return np.hstack(groups)
