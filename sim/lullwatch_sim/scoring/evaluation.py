"""Puts forecasters beside every baseline on one recording."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.values.advice import Mode
from lullwatch_models.baselines import Duty, Hazard, Persistence
from lullwatch_models.errors import InputError
from lullwatch_models.forecast import Forecaster
from lullwatch_models.horizon import Horizon, Outcomes
from lullwatch_models.occupancy import Band, Floats, Ints
from lullwatch_sim.scoring import measures, run
from lullwatch_sim.scoring.channel_baselines import NAMES, channel_baselines
from lullwatch_sim.scoring.predictor import MakePredictor, PredictorForecaster
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.scoring.run import Run
from lullwatch_sim.scoring.scorecard import Scorecard, Scores

MakeForecaster: TypeAlias = Callable[[Band, Horizon], Forecaster]

BASELINES: Mapping[str, MakeForecaster] = {
    "hazard table": Hazard,
    "duty": Duty,
    "persistence": Persistence,
}
RESERVED_NAMES = frozenset([*BASELINES, *NAMES, "always TR", "always TS"])
LEARNING_SHARE = 0.2
"""This much of the source passes before scoring starts."""


@dataclass(frozen=True)
class Setting:
    horizon: Horizon
    rules: Rules = field(default_factory=Rules)
    closed_loop: bool = False
    score_from_s: float | None = None
    radio_is_sensor: bool = False
    """As in the NN-AMS paper: in closed loop there are no guards, and its check is heard."""


@dataclass(frozen=True)
class Frames:
    """What was scored."""

    starts: Ints
    seen: Outcomes
    risks: dict[str, Floats]
    """`(frames, channels)`, and NaN where a contender gave none."""


@dataclass(frozen=True)
class Evaluation:
    """Each table maps a contender's name to its scores."""

    forecasts: dict[str, Scores]
    modes: dict[str, Scores]
    channels: dict[str, Scores]
    overall: Scores
    """About the first forecaster."""
    trade_offs: dict[str, NDArray[np.float64]]
    calibration: dict[str, list[measures.CalibrationBin]]
    frames: Frames
    scans: dict[str, Scores] = field(default_factory=dict)
    """Only for a scenario that is scanned."""


def replay(recording: Recording, make: MakeForecaster, setting: Setting) -> Run:
    band, horizon = recording.band, setting.horizon
    advisor = Advisor(band, horizon, make(band, horizon), setting.rules)
    if setting.closed_loop:
        batches = run.closed_loop(advisor, recording, setting.radio_is_sensor)
    else:
        batches = run.open_loop(advisor, recording)
    return Run.of(batches, len(band.channels_hz))


def replay_baselines(
    recording: Recording, setting: Setting, baselines: Mapping[str, MakeForecaster] = BASELINES
) -> dict[str, Run]:
    """Not calibrated, so that what is scored is each one's own forecast."""
    plain = replace(setting, rules=replace(setting.rules, calibrates=False))
    return {name: replay(recording, make, plain) for name, make in baselines.items()}


def evaluate(
    recording: Recording,
    forecasters: Mapping[str, MakeForecaster],
    setting: Setting,
    predictors: Mapping[str, MakePredictor] | None = None,
) -> Evaluation:
    theirs = {
        name: partial(PredictorForecaster, name, make) for name, make in (predictors or {}).items()
    }
    if clashes := (RESERVED_NAMES & {*forecasters, *theirs}) | (forecasters.keys() & theirs):
        raise InputError(f"Two contenders are called {min(clashes)!r}.", "Rename one.")
    # Users' code goes first, so that a fault in it shows at once.
    their_runs = replay_baselines(recording, setting, theirs)
    runs = {
        name: replay(recording, make, setting) for name, make in forecasters.items()
    } | their_runs
    return compare(recording, runs, replay_baselines(recording, setting), setting)


def compare(
    recording: Recording,
    forecasters: Mapping[str, Run],
    baselines: Mapping[str, Run],
    setting: Setting,
) -> Evaluation:
    starts = scored_starts(recording, setting)
    runs = {
        name: one.where(np.isin(one.starts, starts))
        for name, one in {**forecasters, **baselines}.items()
    }
    first, duty, last = runs[next(iter(forecasters))], runs["duty"], runs["persistence"]
    card = Scorecard(recording, starts, setting.horizon.frame_slots, setting.closed_loop)

    # Persistence says 0 or 1, which no budget can work with, so it gets its usual rule.
    clear_before = last.forecast.risk[np.arange(len(starts)), last.channel] == 0
    by_mode = runs | {
        "persistence": replace(last, mode=np.where(clear_before, Mode.TR, Mode.TS)),
        "always TR": first.always(Mode.TR),
        "always TS": first.always(Mode.TS),
    }
    modes = {name: card.modes(one) for name, one in by_mode.items()}
    for scores in modes.values():
        carried, most = scores["throughput"], modes["always TR"]["throughput"]
        scores["throughput_ratio"] = carried / most if carried is not None and most else None

    choices = {name: runs[name].channel for name in forecasters}
    if len(recording.band.channels_hz) > 1:
        choices |= channel_baselines(
            recording, setting.horizon, starts, card.seen, setting.rules.hold_ms
        )

    risks = {name: card.risks(one) for name, one in runs.items()}
    curves = {name: measures.trade_off(*pair, card.rates) for name, pair in risks.items()}
    return Evaluation(
        forecasts={name: card.forecast(one, duty) for name, one in runs.items()},
        modes=modes,
        channels={name: card.channels(channel) for name, channel in choices.items()},
        overall={
            "frames": len(starts),
            "idle_frames": card.idle_frames(first),
            "budget_for_half_tr": card.budget_for_half(first),
            "median_idle_error_ms": card.median_idle_error_ms(first),
            "fallback_share": measures.mean(first.fallback),
        },
        trade_offs={name: curve for name, curve in curves.items() if curve is not None},
        calibration={name: measures.calibration(*pair) for name, pair in risks.items()},
        frames=Frames(
            recording.source_slots(starts),
            card.seen,
            {name: one.forecast.risk for name, one in runs.items()},
        ),
    )


def scored_starts(recording: Recording, setting: Setting) -> Ints:
    slots, horizon = len(recording.cells), setting.horizon
    starts = horizon.due(0, slots) + horizon.lead_slots
    if setting.score_from_s is None:
        learnt = starts >= LEARNING_SHARE * slots
    else:
        first_slot = setting.score_from_s * 1000 / recording.band.slot_ms
        learnt = recording.source_slots(starts) >= first_slot
    starts = starts[learnt & (starts + horizon.frame_slots <= slots)]
    if not len(starts):
        raise InputError(
            f"The source lasts {recording.duration_s:g} s, which leaves no frame to score.",
            "Use a longer one; a minute or more gives steady figures.",
        )
    return starts
