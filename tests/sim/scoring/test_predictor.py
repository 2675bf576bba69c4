import numpy as np
import pytest

from lullwatch_models.errors import InputError
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import UNKNOWN
from lullwatch_sim.api import score
from lullwatch_sim.scoring.predictor import PredictorForecaster
from tests.support.bands import band, blocks_of, simulated


def calling(predict):
    return lambda band, horizon: type("Mine", (), {"predict": staticmethod(predict)})


def forecaster(predict):
    return PredictorForecaster("Mine", calling(predict), band(2), Horizon(10, 3))


def test_a_predictor_is_given_all_of_the_past_and_no_way_to_the_future():
    cells, lengths = np.random.default_rng(0).integers(2, size=(100, 2), dtype=np.int8), []

    def predict(past):
        lengths.append(len(past))
        np.testing.assert_array_equal(past, cells[: len(past)])
        assert not past.flags.writeable
        assert past.base.base is None
        assert (past.base[len(past) :] == UNKNOWN).all()
        return past[-1]

    mine = forecaster(predict)
    risks = np.concatenate([mine.advance(block.cells).risk for block in blocks_of(cells, [4, 50])])
    assert lengths == list(range(7, 100, 10))
    np.testing.assert_array_equal(risks, cells[6::10])


def test_a_predictor_may_give_a_whole_forecast():
    answer = [[0.25, 0.5], [1, 0], [40, 2]]
    forecast = forecaster(lambda past: answer).advance(np.zeros((7, 2), dtype=np.int8))
    assert forecast.stacked()[:, 0].tolist() == answer


@pytest.mark.parametrize(
    ("predict", "words"),
    [
        (lambda past: 0.5, r"shape \(\) at slot 7.*shaped \(2,\)"),
        (lambda past: [0.5] * 3, r"shape \(3,\)"),
        (lambda past: [0.5, np.nan], "gave nan at slot 7"),
        (lambda past: [0.5, 1.5], r"gave 1\.5"),
        (lambda past: [[0, 0], [0, 0], [5, -1]], "gave -1"),
        (lambda past: "high", "ValueError"),
        (lambda past: past[99], r"at slot 7 \(test_predictor.py, line \d+\) with IndexError"),
        (lambda past: past.fill(0), "read-only"),
    ],
)
def test_a_fault_in_a_predictor_is_one_clear_error(predict, words):
    with pytest.raises(InputError, match=words):
        forecaster(predict).advance(np.zeros((20, 2), dtype=np.int8))


def test_a_poor_predictor_is_scored_as_it_is_and_not_calibrated():
    result = score(simulated("tdma", 10), predictors={"poor": calling(lambda past: [0.9])})
    assert result.forecasts["poor"]["mean_risk"] == pytest.approx(0.9)


def test_a_predictor_may_not_take_a_baselines_name():
    with pytest.raises(InputError, match="'duty'"):
        score(simulated("tdma", 10), predictors={"duty": calling(lambda past: [0.9])})
