"""The reference values come from a separate implementation of the paper's formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from lullwatch_sim.papers.nn_ams import (
    ALWAYS_TR,
    ALWAYS_TS,
    Errors,
    Link,
    Prediction,
    best_frame_slots,
    cases,
    performance,
)
from lullwatch_sim.papers.nn_ams_slots import exponential_traffic, play
from lullwatch_sim.papers.radio import EnergyDetector, Radio, Sensing

ROUGH = Link(sensing=Sensing(0.05, 0.9, 0.1, 0.85))
UNEVEN = Link(20, 200, 50, Radio(chi=0.01), Sensing(0.01, 0.99, 0.02, 0.95))


def last_slot(histories):
    return histories[:, -1:]


@pytest.mark.parametrize(
    ("link", "prediction", "expected"),
    [
        (Link(), ALWAYS_TR, (2.323870, 2.126230, 2.185780, 0.043034, 0.043034)),
        (Link(), ALWAYS_TS, (1.541857, 1.422757, 1.541857, 0, 0)),
        (
            Link(),
            Prediction.pooled(0.01, 0.91),
            (2.245364, 2.119195, 2.232936, 0.003873, 0.003873),
        ),
        (ROUGH, Prediction.pooled(0.1, 0.8), (2.216804, 2.003597, 2.099531, 0.405131, 0.018182)),
        (UNEVEN, Prediction.pooled(0.05, 0.7), (4.760573, 4.474903, 4.659519, 0.150798, 0.022133)),
    ],
)
def test_throughput_and_collisions_match_the_reference(link, prediction, expected):
    printed = performance(link, prediction, as_printed=True).collision
    assert (*performance(link, prediction)[:4], printed) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("frame_slots", "pe"), [(2, 0.0148), (5, 0.0292), (10, 0.0521), (20, 0.0948), (30, 0.1333)]
)
def test_the_least_prediction_error_matches_the_reference(frame_slots, pe):
    link = Link(frame_slots)
    assert Errors.expected(link, Prediction.last_slot(link)).pe == pytest.approx(pe, abs=1e-4)


def test_errors_are_counted_by_the_formulas_and_not_by_the_prose():
    said_busy, hit = np.array([[1, 0, 0, 0, 1, 1, 0], [0, 0, 0, 0, 1, 1, 1]], dtype=bool)
    assert Errors.counted(said_busy, hit) == pytest.approx((1 / 4, 2 / 3, 2 / 7))


@pytest.mark.parametrize("mean_slots", [25, 100, 400])
def test_the_best_frame_for_always_tr_is_where_the_slope_of_r12_is_zero(mean_slots):
    # (M - 1)/M exp(-(M - 1)/λ) peaks at M (M - 1) = λ.
    link = Link(mean_idle_slots=mean_slots)
    peak = 0.5 + (0.25 + mean_slots) ** 0.5
    assert best_frame_slots(link, lambda _: ALWAYS_TR) == round(peak)


@pytest.mark.parametrize(
    ("chi", "threshold", "pf", "pd"),
    [(0, 1.05, 0.007153, 0.987326), (0.1, 1.15, 0.012674, 0.980088)],
)
def test_the_detector_matches_the_reference_and_simulated_iq(chi, threshold, pf, pd):
    detector = EnergyDetector(Radio(primary_snr_db=-10, chi=chi), threshold, samples=2400)
    sensing = detector.sensing()
    assert (sensing.pf_si, sensing.pd_si) == pytest.approx((pf, pd), abs=1e-6)

    for busy, chance in ((False, pf), (True, pd)):
        energies = detector.energies(4000, np.random.default_rng(1), busy=busy)
        assert stats.binomtest(int((energies > threshold).sum()), 4000, chance).pvalue > 0.001
        # Near the median, where every slot counts, the test is far sharper.
        middle = replace(detector, threshold=float(np.quantile(energies, 0.3)))
        assert middle.alarm_chance(busy=busy) == pytest.approx(0.7, abs=0.025)


def test_self_interference_only_touches_the_slots_of_ts():
    sensing = EnergyDetector(Radio(primary_snr_db=-10), threshold=1.05, samples=2400).sensing()
    assert (sensing.pf, sensing.pd) == pytest.approx((0.007153, 0.987326), abs=1e-6)
    assert sensing.pf_si > 0.95
    assert EnergyDetector().sensing() == Sensing()


@pytest.mark.parametrize(
    "sensing", [Sensing(), Sensing(0.05, 0.9, 0.05, 0.9), Sensing(0.05, 0.9, 0.1, 0.85)]
)
def test_the_simulation_agrees_with_the_closed_form_per_case(sensing):
    link = Link(sensing=sensing)
    truth = exponential_traffic(link, 10_000, 300, seed=1)
    played = play(link, truth, last_slot, np.random.default_rng(1))

    shares = played.case_shares()
    chances = [case.chance for case in cases(link, played.prediction())]
    assert (np.abs(shares.mean(axis=1) - chances) <= 3.5 * stats.sem(shares, axis=1) + 1e-6).all()

    mean, error = played.performance()
    closed = performance(link, played.prediction(), slotted=True)
    assert (np.abs(np.subtract(mean, closed)) <= 3.5 * np.array(error))[:4].all()
    # The paper allows one change a frame, but about 4% of returns end within theirs.
    assert mean.overlap == pytest.approx(closed.overlap, rel=0.06)
    assert error.collision < 0.01 * mean.collision


def test_the_papers_cut_comes_from_pooling_ppd():
    link = Link()
    played = play(
        link, exponential_traffic(link, 10_000, 100, 2), last_slot, np.random.default_rng(2)
    )
    ppf, ppd, _ = Errors.expected(link, Prediction.last_slot(link))
    pooled = performance(link, Prediction.pooled(ppf, ppd)).collision
    assert pooled / performance(link, ALWAYS_TR).collision == pytest.approx(1 - ppd)
    assert 0.08 < 1 - ppd < 0.1
    ours, always = (one.performance()[0].collision for one in (played, played.always(tr=True)))
    assert ours / always == pytest.approx(0.99, abs=0.01)


def test_algorithm_1_remembers_a_tr_frame_as_idle_and_a_ts_frame_as_sensed():
    truth = np.array([[0, 0, 0, 0, 1, 1, 1, 0, 1, 0, 1, 0, 0, 0, 0]], dtype=bool).T
    seen, answers = [], iter([-1, -1, 1, 1])

    def net(histories):
        seen.append(histories[0].tolist())
        return np.array([[next(answers)]])

    played = play(Link(3), truth, net, np.random.default_rng(0), history_slots=3)
    assert played.tr[:, 0].tolist() == [True, False, False, False]
    assert seen == [[-1, -1, -1], [-1, -1, -1], [1, -1, 1], [-1, 1, -1]]


def test_causal_ts_sends_one_slot_over_each_return():
    truth = np.tile(np.array([[0, 0, 1, 1, 1]], dtype=bool).T, (11, 2))
    played = play(Link(5), truth, last_slot, np.random.default_rng(0), 5).always(tr=False)
    assert played.performance()[0].overlap == 0
    assert played.performance(causal=True)[0].overlap == pytest.approx(1 / 5)
