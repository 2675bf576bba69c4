"""The paper recipe in int8 and the default recipe, both on the agent's own code in closed loop."""

from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np
from msgspec.structs import replace

from lullwatch_device.policy.advisor import Rules
from lullwatch_device.values.advice import Mode
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.horizon import Horizon
from lullwatch_sim.api import simulate
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.scoring.evaluation import Setting, replay, scored_starts
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.scoring.scorecard import Scorecard
from lullwatch_train.paper.bundle import Sizes, train_paper
from lullwatch_train.paper.effort import Effort
from lullwatch_train.progress import Progress

SETTING: Final = Setting(
    Horizon(frame_slots=10, lead_slots=0),
    Rules(full_duplex=True),
    closed_loop=True,
    radio_is_sensor=True,
)


class AgentRow(NamedTuple):
    """The last two are over always-TR's, in the frames that begin idle."""

    traffic: str
    recipe: str
    pe: float
    tr_share: float
    collisions_in_tr: float | None
    collisions_in_always_tr: float
    collision_ratio: float
    throughput_ratio: float


def study_agent(effort: Effort, seed: int, progress: Progress) -> Iterator[AgentRow]:
    default = LoadedBundle(read_bundle(DEFAULT_BUNDLE))
    # NN-AMS's own traffic and sensing, and a period that fits in its net's 75 slots.
    scenarios = {
        "memoryless": replace(load_scenario("memoryless"), false_alarm_rate=0.0, miss_rate=0.0),
        "tdma": load_scenario("tdma"),
    }
    advance = progress("On the agent", 2 * len(scenarios))
    for name, scenario in scenarios.items():
        lessons = {name: simulate(scenario, seed=2 * seed)}
        paper = train_paper(lessons, SETTING.horizon, Sizes(), seed, progress)
        recording = simulate(scenario, effort.agent_s, seed=2 * seed + 1)
        for loaded in (LoadedBundle(paper), default):
            yield _row(name, loaded, recording)
            advance(1)


def _row(traffic: str, loaded: LoadedBundle, recording: Recording) -> AgentRow:
    horizon, starts = SETTING.horizon, scored_starts(recording, SETTING)
    card = Scorecard(recording, starts, horizon.frame_slots, closed_loop=True)
    run = replay(recording, loaded.forecaster, SETTING).whole()
    scored = np.isin(run.starts, starts)
    run = run.where(scored)
    ours, always = (card.modes(one).scores() for one in (run, run.always(Mode.TR)))

    # (8) is measured while only listening, as the paper's test sets are.
    forecast = loaded.forecaster(recording.band, horizon).advance(recording.cells)
    likely_clear = forecast.starts_idle * (1 - forecast.risk) > 0.5
    said_clear = likely_clear if forecast.wants_tr is None else forecast.wants_tr

    collisions = [(one["collision_rate"] or 0) * (one["tr_frames"] or 0) for one in (ours, always)]
    return AgentRow(
        traffic,
        loaded.bundle.manifest.recipe,
        pe=float((said_clear[scored] == card.seen.hit).mean()),
        tr_share=ours["tr_share"] or 0,
        collisions_in_tr=ours["collision_rate"],
        collisions_in_always_tr=always["collision_rate"] or 0,
        collision_ratio=collisions[0] / collisions[1],
        throughput_ratio=(ours["throughput"] or 0) / (always["throughput"] or 1),
    )
