import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from lullwatch_sim.scoring import measures
from lullwatch_sim.scoring.measures import Ranking, Rates

RNG = np.random.default_rng(0)
RISK = RNG.beta(0.3, 2, 5000).round(2)
HIT = RNG.random(5000) < RISK


def test_auc_and_brier_skill_agree_with_scikit_learn():
    flat = np.full(5000, 0.2)
    skill = 1 - brier_score_loss(HIT, RISK) / brier_score_loss(HIT, flat)
    assert measures.auc(RISK, HIT) == pytest.approx(roc_auc_score(HIT, RISK))
    assert measures.brier_skill(RISK, flat, HIT) == pytest.approx(skill)


def test_a_band_with_no_hit_has_no_scores():
    none = np.zeros(5000, dtype=bool)
    assert measures.auc(RISK, none) is None
    assert measures.brier_skill(RISK, RISK, none) is None


def test_the_rates_at_ten_slots_are_the_papers():
    rates = Rates(10)
    assert (rates.tr_clear, rates.ts_clear, rates.ts_hit) == pytest.approx(
        (4.653, 3.113, 1.384), abs=1e-3
    )


def test_hindsight_figures_equal_a_search_over_thresholds():
    cuts, budgets = [], []
    for threshold in np.arange(-0.005, 1.01, 0.01):
        tr = threshold > RISK
        carried = np.where(tr, 4.653 * ~HIT, np.where(HIT, 1.3836, 3.113)).sum()
        if carried >= 0.95 * 4.653 * (~HIT).sum():
            cuts.append(1 - HIT[tr].sum() / HIT.sum())
        if tr.mean() >= 0.5:
            budgets.append(HIT[tr].mean())
    assert Ranking.of(RISK, HIT).collisions_cut(Rates(10)) == pytest.approx(max(cuts))
    assert Ranking.of(RISK, HIT).budget_for_half() == pytest.approx(min(budgets))


def test_true_risks_lie_on_the_calibration_diagonal():
    bins = Ranking.of(RISK, HIT).calibration()
    assert sum(one.frames for one in bins) == 5000
    for one in bins:
        assert abs(one.hit_rate - one.mean_risk) <= 4 * np.sqrt(one.mean_risk / one.frames)
