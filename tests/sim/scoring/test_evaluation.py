from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from lullwatch_device.policy.advisor import Rules
from lullwatch_device.values.stream import Block, unknown_blocks
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import UNKNOWN
from lullwatch_sim.scoring import evaluation
from lullwatch_sim.scoring.evaluation import Setting, evaluate, replay
from lullwatch_sim.scoring.recording import hold
from lullwatch_sim.scoring.summary import ScoreTables, pool, summarise, verdict
from tests.support.bands import Scripted, fixed_model, simulated

HORIZON = Horizon(10, 20)


def oracle_for(recording):
    frames = np.concatenate([recording.truth, recording.truth[:100]]).reshape(-1, 10, 1)
    return lambda band, horizon: Scripted(
        horizon,
        risk=lambda starts: frames[starts[:, 0] // 10].max(axis=1),
        starts_idle=lambda starts: 1 - frames[starts[:, 0] // 10, 0],
    )


def test_an_oracle_scores_perfectly_and_the_fixed_modes_as_theory_says():
    recording = simulated("tdma", 60)
    as_said = Setting(HORIZON, Rules(calibrates=False))
    result = evaluate(recording, {"oracle": oracle_for(recording)}, as_said)
    scores, modes = result.forecasts["oracle"], result.modes
    assert (scores["auc"], scores["brier_skill"], scores["collisions_cut"]) == (1, 1, 1)
    assert modes["oracle"]["collision_rate"] == 0

    # Of the 45 idle slots in a cycle, 9 start a frame that is hit.
    assert modes["always TR"]["collision_rate"] == pytest.approx(9 / 45, abs=0.015)
    assert modes["always TR"]["throughput"] == pytest.approx(0.8 * 4.653, rel=0.02)
    assert modes["always TS"]["throughput"] == pytest.approx(0.8 * 3.113 + 0.2 * 1.384, rel=0.02)
    assert result.overall["median_idle_error_ms"] == pytest.approx(45 / 4, rel=0.05)


def test_in_closed_loop_the_agent_is_deaf_in_a_tr_frame_and_its_guards():
    recording, heard = simulated("tdma", 10), []

    def spying(band, horizon):
        oracle = oracle_for(recording)(band, horizon)
        return SimpleNamespace(advance=lambda cells: heard.append(cells) or oracle.advance(cells))

    run = replay(recording, spying, Setting(HORIZON, closed_loop=True)).whole()
    starts = run.starts[(run.mode == "TR") & (run.starts < 10_000)]
    sent = starts[recording.cells[starts, 0] == 0]
    assert len(sent) > 300
    hidden = np.unique(sent[:, None] + np.arange(-5, 15))
    deaf = np.flatnonzero(np.concatenate(heard) == UNKNOWN)
    np.testing.assert_array_equal(deaf, hidden[hidden < 10_000])


def test_channel_baselines_rank_as_they_must():
    recording = simulated("crowded", 20)
    setting = Setting(HORIZON, Rules(hold_ms=0))
    channels = evaluate(recording, {"model": fixed_model().forecaster}, setting).channels
    clear = {name: scores["clear_share"] for name, scores in channels.items()}
    assert sorted(clear, key=clear.get) == [
        "random",
        "least duty",
        "least duty, last idle",
        "model",
        "perfect foresight",
    ]
    assert channels["random"]["switches_per_s"] == pytest.approx(100 * 7 / 8, rel=0.05)


def test_scoring_a_stretch_at_a_time_gives_what_scoring_at_once_does(monkeypatch):
    def tables(cells):
        monkeypatch.setattr(evaluation, "STRETCH_CELLS", cells)
        models, setting = {"model": fixed_model().forecaster}, Setting(HORIZON, Rules(hold_ms=50))
        result = evaluate(simulated("uneven", 10), models, setting)
        del result.channels["random"]
        rows = [*result.forecasts.values(), *result.modes.values(), *result.channels.values()]
        return [value or 0 for row in (*rows, result.overall) for value in row.values()]

    assert tables(5000) == pytest.approx(tables(10**9), rel=2e-3)


@pytest.mark.parametrize(
    ("name", "duration_s", "words"),
    [
        ("beacon", 20, "This band is predictable"),
        ("memoryless", 60, "This band isn't predictable; the duty average does as well."),
        ("weather", 10, "too little to judge"),
    ],
)
def test_the_verdict_is_plain(name, duration_s, words):
    models = {"model": fixed_model().forecaster}
    result = evaluate(simulated(name, duration_s), models, Setting(HORIZON))
    assert words in verdict(summarise([result]).means, budget=0.01)


def test_intervals_over_seeds_are_students():
    models = {"model": fixed_model().forecaster}
    results = [
        evaluate(simulated("sensor", 8, seed), models, Setting(HORIZON)) for seed in range(3)
    ]
    aucs = [result.forecasts["model"]["auc"] for result in results]
    low, high = stats.ttest_1samp(aucs, 0).confidence_interval()
    summary = summarise(results)
    assert summary.means.forecasts["model"]["auc"] == pytest.approx((low + high) / 2)
    assert summary.margins.forecasts["model"]["auc"] == pytest.approx((high - low) / 2, rel=0.01)


def test_a_collision_rate_is_pooled_over_frames_and_has_no_absurd_interval():
    seeds = [{"collision_rate": 0.3, "tr_frames": 10}, {"collision_rate": 0.0, "tr_frames": 20}]
    pooled = pool(seeds, "collision_rate")
    assert (pooled.mean, pooled.margin) == (pytest.approx(3 / 30), None)


@pytest.mark.parametrize(
    ("tr_frames", "needed", "words"),
    [
        (0, 0.007, "none of the frames that began idle. The safer half of them was hit 0.7% of"),
        (0, 0.007, "too near the budget"),
        (3, 0.067, "under 1% of"),
        (3, 0.067, "try `--collision-budget 13%`."),
        (0, 0.001, "Try a longer source."),
        (0, 0.43, "Even the safer half of them was hit 43% of the time."),
    ],
)
def test_scarce_tr_is_explained(tr_frames, needed, words):
    forecast = {"brier_skill": 0.5, "auc": 0.9, "scored_frames": 1000, "true_rate": 0.1}
    overall = {"idle_frames": 1000, "budget_for_half_tr": needed}
    modes = {"model": {"tr_frames": tr_frames}}
    tables = ScoreTables({"model": forecast, "duty": forecast}, modes, {}, overall)
    assert words in verdict(tables, budget=0.01)


def test_cutting_the_middle_out_of_a_long_gap_changes_no_forecast():
    recording, gap = simulated("tdma", 10), 20_003

    def after_the_gap(cut_for):
        head, tail = Block(0, recording.cells[:6000]), Block(6000 + gap, recording.cells[6000:])
        held = hold(recording.band, [head, *unknown_blocks(6000, 6000 + gap, 1), tail], cut_for)
        forecasters = {"model": fixed_model().forecaster}
        return held, evaluate(held, forecasters, Setting(HORIZON, score_from_s=26.1)).frames

    (whole, expected), (cut, found) = after_the_gap(None), after_the_gap(HORIZON)
    assert (len(cut.cells), cut.duration_s) == (10_063, whole.duration_s)
    np.testing.assert_array_equal(found.starts, expected.starts)
    np.testing.assert_allclose(found.risks["model"], expected.risks["model"], atol=0.02)
