"""Puts forecasters beside every baseline on one recording."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.values.advice import Mode
from lullwatch_models.baselines import Duty, Hazard, Persistence
from lullwatch_models.errors import InputError
from lullwatch_models.forecast import Forecaster
from lullwatch_models.horizon import Horizon, Outcomes, outcomes
from lullwatch_models.occupancy import Band, Floats, Ints
from lullwatch_sim.scoring import measures, run
from lullwatch_sim.scoring.channel_baselines import NAMES, ChannelBaselines
from lullwatch_sim.scoring.predictor import MakePredictor, PredictorForecaster
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.scoring.run import Replay, Run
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
STRETCH_CELLS = 2**19
"""Scored at a time, in slots × channels."""


@dataclass(frozen=True)
class Setting:
    horizon: Horizon
    rules: Rules = field(default_factory=Rules)
    closed_loop: bool = False
    score_from_s: float | None = None
    radio_is_sensor: bool = False
    """As in the NN-AMS paper: in closed loop there are no guards, and its check is heard."""
    keeps_frames: bool = True
    """Without them, the memory for scoring doesn't grow with the recording."""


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
    """Empty unless the setting keeps them."""
    scans: dict[str, Scores] = field(default_factory=dict)
    """Only for a scenario that is scanned."""


def replay(recording: Recording, make: MakeForecaster, setting: Setting) -> Replay:
    band, horizon = recording.band, setting.horizon
    advisor = Advisor(band, horizon, make(band, horizon), replace(setting.rules, moments=False))
    if setting.closed_loop:
        batches = run.closed_loop(advisor, recording, setting.radio_is_sensor)
    else:
        batches = run.open_loop(advisor, recording)
    return Replay(batches, len(band.channels_hz))


def replay_baselines(
    recording: Recording, setting: Setting, baselines: Mapping[str, MakeForecaster] = BASELINES
) -> dict[str, Replay]:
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
    ours = {name: replay(recording, make, setting) for name, make in forecasters.items()}
    contenders = ours | replay_baselines(recording, setting, theirs)
    return compare(recording, contenders, replay_baselines(recording, setting), setting)


def compare(
    recording: Recording,
    forecasters: Mapping[str, Run | Replay],
    baselines: Mapping[str, Run | Replay],
    setting: Setting,
) -> Evaluation:
    band, frame_slots = recording.band, setting.horizon.frame_slots
    scored, contenders = _scored(recording, setting), {**forecasters, **baselines}
    rivals = ChannelBaselines(recording, setting.horizon, setting.rules.hold_ms)
    sums: dict[str, dict[str, Any]] = {}
    kept = scored_starts(recording, setting) if setting.keeps_frames else np.zeros(0, np.int64)
    risks = {name: np.empty((len(kept), len(band.channels_hz)), np.float32) for name in contenders}
    frames = max(STRETCH_CELLS // (frame_slots * len(band.channels_hz)), 64)
    for first in range(0, len(scored), frames):
        starts = np.array(scored[first : first + frames], np.int64)
        runs = {name: one.take(starts) for name, one in contenders.items()}
        card = Scorecard(recording, starts, frame_slots, setting.closed_loop)
        choices = {name: runs[name].channel for name in forecasters}
        if len(band.channels_hz) > 1:
            choices |= rivals.choose(starts, card.seen)
        for table, rows in _stretch_sums(card, runs, choices).items():
            earlier = sums.get(table)
            sums[table] = {name: earlier[name] + rows[name] for name in rows} if earlier else rows
        for name in runs if setting.keeps_frames else ():
            risks[name][first : first + frames] = runs[name].forecast.risk

    modes = {name: one.scores() for name, one in sums["modes"].items()}
    for scores in modes.values():
        carried, most = scores["throughput"], modes["always TR"]["throughput"]
        scores["throughput_ratio"] = carried / most if carried is not None and most else None
    rates, frame_ms = measures.Rates(frame_slots), frame_slots * band.slot_ms
    curves = {name: one.ranking.trade_off(rates) for name, one in sums["forecasts"].items()}
    return Evaluation(
        forecasts={name: one.scores(rates) for name, one in sums["forecasts"].items()},
        modes=modes,
        channels={name: one.scores(frame_ms) for name, one in sums["channels"].items()},
        overall=sums["overall"]["first"].scores(band.slot_ms),
        trade_offs={name: curve for name, curve in curves.items() if curve is not None},
        calibration={name: one.ranking.calibration() for name, one in sums["forecasts"].items()},
        frames=Frames(
            recording.source_slots(kept), outcomes(recording.labels, kept, frame_slots), risks
        ),
    )


def _stretch_sums(
    card: Scorecard, runs: Mapping[str, Run], choices: Mapping[str, Ints]
) -> dict[str, dict[str, Any]]:
    """By table, and then by contender."""
    first, last = next(iter(runs.values())), runs["persistence"]
    # Persistence says 0 or 1, which no budget can work with, so it gets its usual rule.
    clear_before = last.forecast.risk[np.arange(len(last.channel)), last.channel] == 0
    by_mode = {
        **runs,
        "persistence": replace(last, mode=np.where(clear_before, Mode.TR, Mode.TS)),
        "always TR": first.always(Mode.TR),
        "always TS": first.always(Mode.TS),
    }
    return {
        "forecasts": {name: card.forecast(one, runs["duty"]) for name, one in runs.items()},
        "modes": {name: card.modes(one) for name, one in by_mode.items()},
        "channels": {name: card.channels(channel) for name, channel in choices.items()},
        "overall": {"first": card.overall(first)},
    }


def scored_starts(recording: Recording, setting: Setting) -> Ints:
    starts = _scored(recording, setting)
    return np.arange(starts.start, starts.stop, starts.step, dtype=np.int64)


def _scored(recording: Recording, setting: Setting) -> range:
    slots, horizon = len(recording.cells), setting.horizon
    first_start = horizon.due_range(0, slots).start + horizon.lead_slots
    starts = range(first_start, slots - horizon.frame_slots + 1, horizon.frame_slots)
    if setting.score_from_s is None:
        starts = starts[bisect_left(starts, LEARNING_SHARE * slots) :]
    else:
        first_slot = setting.score_from_s * 1000 / recording.band.slot_ms
        early = bisect_left(
            starts, first_slot, key=lambda row: int(recording.source_slots(np.array(row)))
        )
        starts = starts[early:]
    if not len(starts):
        raise InputError(
            f"The source lasts {recording.duration_s:g} s, which leaves no frame to score.",
            "Use a longer one; a minute or more gives steady figures.",
        )
    return starts
