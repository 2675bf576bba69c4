"""The figures that the shipped bundle must reach, on one seed of each band.

Each bound lies under what every bundle of `benchmarks/refits.py` reaches, by more than they differ.
"""

from dataclasses import replace

import numpy as np
import pytest

from lullwatch_device.agent.sources.paced import ended
from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_device.policy.advisor import Rules
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import UNKNOWN
from lullwatch_sim.scoring.evaluation import Setting, evaluate
from lullwatch_sim.scoring.recording import hold
from lullwatch_train import assessment
from lullwatch_train.examples import Examples
from lullwatch_train.general import band_examples
from lullwatch_train.mlp import Mlp
from tests.support.bands import assert_within_budget, default_model, simulated

HORIZON = Horizon(10, 20)

# The least AUC, Brier skill, share of collisions cut, and share of frames in TR. 0 allows no TR.
SCENARIOS = {
    "tdma": (0.985, 0.84, 0.98, 0.5),
    "beacon": (0.99, 0.88, 0.98, 0.8),
    "three": (0.99, 0.87, 0.98, 0.75),
    "sensor": (0.86, 0.10, 0.74, 0.55),
    "multirate": (0.975, 0.78, 0.97, 0.7),
    "pareto": (0.70, 0.06, 0.6, 0),
}
TRACES = {
    "periodic_interferers": (0.84, 0.59, 0.78, 0),
    "ble_connection": (0.81, 0.24, 0.69, 0),
    "tsch_network": (0.94, 0.28, 0.91, 0.9),
    "wifi_library": (0.71, -0.01, 0.9, 0),
    "ble_hopping": (0.55, 0.07, 0.22, 0),
    "ais": (0.91, 0.2, 0.77, 0.8),
}


def scored(recording, horizon=HORIZON, **setting):
    return evaluate(recording, {"model": default_model().forecaster}, Setting(horizon, **setting))


def assert_reaches(result, auc, skill, cut, tr_share=None):
    scores = result.forecasts["model"]
    assert scores["auc"] >= auc
    assert scores["brier_skill"] >= skill
    assert scores["collisions_cut"] >= cut
    assert 1 / 1.5 <= scores["mean_risk"] / scores["true_rate"] <= 1.5
    if tr_share:
        assert result.modes["model"]["tr_share"] >= tr_share
        assert_within_budget(result.modes["model"])
    elif tr_share == 0:
        assert result.modes["model"]["tr_share"] < 0.01


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios(name):
    result = scored(simulated(name, 120))
    assert_reaches(result, *SCENARIOS[name])
    if name in ("tdma", "three"):
        assert (
            result.forecasts["model"]["idle_error_ms"] < result.overall["median_idle_error_ms"] / 2
        )
        assert result.modes["model"]["clear_tr_share"] >= 0.5


def test_random_traffic_gets_its_true_rate_and_no_tr():
    result = scored(simulated("memoryless", 120))
    scores = result.forecasts["model"]
    assert scores["auc"] <= 0.55, "the forecast is reading the future"
    assert scores["mean_risk"] == pytest.approx(scores["true_rate"], rel=0.15)
    assert result.modes["model"]["tr_frames"] == 0


@pytest.mark.parametrize("name", TRACES)
def test_real_traces(name, recordings):
    source = TraceSource(recordings / "traces" / f"{name}.csv.gz")
    assert_reaches(scored(hold(source.band, source.blocks())), *TRACES[name])


def test_sensors_that_repeat_once_a_minute_are_foreseen():
    assert_reaches(scored(simulated("weather", 900)), 0.95, 0.65, 0.9, tr_share=0.9)


@pytest.mark.parametrize(("frame", "lead"), [(2, 0), (2, 100), (50, 0), (50, 100)])
def test_the_corners_of_its_range(frame, lead):
    assert_reaches(scored(simulated("three", 40), Horizon(frame, lead)), 0.9, 0.4, 0.8)


def test_the_budget_holds_from_30_to_90_s_after_a_change():
    result = scored(simulated("shift", 150), score_from_s=90)
    assert result.modes["model"]["tr_share"] > 0.3
    assert_within_budget(result.modes["model"])


def test_being_blind_for_a_tenth_of_the_frames_costs_little():
    recording = simulated("three", 60)
    cells = recording.cells.copy().reshape(-1, 10)
    cells[np.random.default_rng(0).random(len(cells)) < 0.1] = UNKNOWN
    assert scored(replace(recording, cells=cells.reshape(-1, 1))).forecasts["model"]["auc"] > 0.9


def test_without_a_hold_it_finds_the_gaps_in_a_crowded_band():
    result = scored(simulated("crowded", 60), rules=Rules(hold_ms=0))
    assert result.channels["model"]["clear_share"] >= 0.975
    assert result.modes["model"]["clear_tr_share"] >= 0.5
    assert_within_budget(result.modes["model"])


def test_with_a_hold_it_takes_a_busy_predictable_channel_over_a_quiet_random_one():
    result = scored(simulated("uneven", 60))
    assert result.modes["model"]["clear_tr_share"] >= 0.5  # The quietest channel allows none.
    assert result.channels["model"]["switches_per_s"] <= 0.03
    assert_within_budget(result.modes["model"])


@pytest.mark.parametrize(("paper_radio", "gain"), [(True, 1.3), (False, 1.25)])
@pytest.mark.parametrize("name", ["tdma", "multirate"])
def test_in_closed_loop_it_keeps_the_budget_though_deaf_in_most_frames(name, paper_radio, gain):
    """The paper's radio has no guards, and makes no pauses to listen."""
    loop = {"closed_loop": True, "radio_is_sensor": paper_radio, "rules": Rules(full_duplex=True)}
    modes = scored(simulated(name, 60), Horizon(10, 0), **loop).modes
    assert modes["model"]["throughput"] > gain * modes["always TS"]["throughput"]
    assert modes["model"]["collision_rate"] <= 0.012


def test_int8_arithmetic_costs_at_most_a_hundredth_of_auc_on_fresh_bands():
    """Against the same weights in floating point, on bands of a seed that it never saw."""
    loaded = default_model()
    examples = Examples.join([band_examples(number, seed=99) for number in (0, 1)])
    nets = loaded.mode_net, loaded.channel_net
    int8, exact = (
        assessment.scores(assessment.forecast(loaded.recipe, *pair, examples), examples)
        for pair in (nets, map(Mlp.from_net, nets))
    )
    assert int8["auc"] >= max(exact["auc"] - 0.01, 0.85)
    assert int8["idle_error_slots"] <= 1.05 * exact["idle_error_slots"]


def test_a_real_band_of_slow_senders_is_foreseen(recordings):
    source = TraceSource(recordings / "traces" / "heating_868.csv.gz")
    recording = hold(source.band, ended(source.blocks(), source.band.slot_ms, 3 * 3600))
    assert_reaches(scored(recording, Horizon(10, 1)), auc=0.8, skill=0.3, cut=0.5)


def test_a_real_band_of_hoppers_is_foreseen(recordings):
    source = TraceSource(recordings / "traces" / "lorawan.csv.gz")
    recording = hold(source.band, ended(source.blocks(), source.band.slot_ms, 2.5 * 3600))
    assert_reaches(scored(recording, Horizon(10, 1)), auc=0.75, skill=0.02, cut=0.3)
