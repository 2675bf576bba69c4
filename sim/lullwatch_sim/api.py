"""Scenarios and scoring for scripts. The closed forms are in `lullwatch_sim.papers`."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from lullwatch_device.agent.sources.paced import ended
from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_device.policy.advisor import Rules
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.horizon import Horizon
from lullwatch_sim.scenario import Scenario, load_scenario
from lullwatch_sim.scoring.evaluation import Evaluation, Setting, evaluate
from lullwatch_sim.scoring.predictor import MakePredictor
from lullwatch_sim.scoring.recording import Recording, hold
from lullwatch_sim.source import SimSource, Simulation

__all__ = ["DEFAULT_BUNDLE", "read_trace", "score", "simulate"]


def simulate(scenario: str | Scenario, duration_s: float | None = None, seed: int = 0) -> Recording:
    """`scenario` may be a built-in's name or a TOML file's path."""
    if isinstance(scenario, str):
        scenario = load_scenario(scenario)
    source = SimSource(Simulation(scenario, seed))
    blocks = ended(source.blocks(), source.band.slot_ms, duration_s or scenario.duration_s)
    return hold(source.band, blocks)


def read_trace(path: str | Path) -> Recording:
    with closing(TraceSource(Path(path))) as source:
        return hold(source.band, source.blocks())


def score(
    recording: Recording,
    *,
    bundles: Mapping[str, str | Path] | None = None,
    predictors: Mapping[str, MakePredictor] | None = None,
    frame_slots: int = 10,
    lead_slots: int = 20,
    collision_budget: float = Rules.collision_budget,
    closed_loop: bool = False,
    full_duplex: bool = False,
) -> Evaluation:
    """What `lullwatch eval` does for one seed. Without `bundles`, the shipped one is "model"."""
    paths = bundles or {"model": DEFAULT_BUNDLE}
    forecasters = {
        name: LoadedBundle(read_bundle(Path(path))).forecaster for name, path in paths.items()
    }
    rules = Rules(collision_budget, full_duplex=full_duplex)
    setting = Setting(Horizon(frame_slots, lead_slots), rules, closed_loop)
    return evaluate(recording, forecasters, setting, predictors)
