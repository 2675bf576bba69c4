import numpy as np
import pytest
from scipy.special import expit, logit

from lullwatch_models.estimators.regression import Regression
from lullwatch_models.estimators.tables import SUMMARY, TableLayout, TableOutputs, Tables
from lullwatch_models.scales import MAX_LOGIT

pytestmark = pytest.mark.kernel
RATES = np.array([0.02, 0.2, 0.5, 0.9])


def taught():
    """The first context sets the target's rate, and the second means nothing."""
    rng, contexts = np.random.default_rng(0), np.zeros((4, 1, 2), np.int16)
    outputs = TableOutputs(*(np.zeros((4, 1, *shape), np.float32) for shape in ((), (2,), (7,))))
    tables = Tables([TableLayout(0, 4, 10**6), TableLayout(1, 3, 10**6)], 0.2, contexts, outputs)
    for _ in range(200):
        past = rng.integers(0, [4, 3], (512, 1, 2), np.int16)
        targets = (rng.random(512) < RATES[past[:, 0, 0]]).astype(np.float32)[None]
        tables.learn(past, targets, np.ones_like(targets), 0)
    return tables, contexts, outputs


def test_the_tables_and_their_blend_find_the_rate_in_each_context():
    tables, contexts, outputs = taught()
    contexts[:, 0, 0] = range(4)
    tables.read(0, 10, 4)
    assert expit(MAX_LOGIT * outputs.blend[:, 0]) == pytest.approx(RATES, rel=0.15)
    shifts = MAX_LOGIT * outputs.shifts[:, 0].T
    assert shifts[0] == pytest.approx(logit(RATES) - logit(RATES.mean()), abs=0.1)
    assert shifts[1] == pytest.approx(0, abs=0.05)
    best_skill = RATES.var() / (RATES.mean() * (1 - RATES.mean()))
    assert outputs.summary[0, 0, SUMMARY.index("skill")] == pytest.approx(best_skill, abs=0.03)


def test_a_context_out_of_range_reads_the_last_bin():
    tables, contexts, outputs = taught()
    contexts[:, 0, 0] = 3, 4, 32_767, -1
    tables.read(0, 10, 4)
    assert (outputs.blend == outputs.blend[0]).all()


@pytest.mark.parametrize(
    ("examples", "first_channel", "width"), [(513, 0, 2), (9, 1, 2), (9, -1, 2), (9, 0, 1)]
)
def test_a_batch_that_does_not_fit_is_refused(examples, first_channel, width):
    ones = np.ones((1, examples), np.float32)
    with pytest.raises(ValueError, match="not a batch"):
        taught()[0].learn(np.zeros((examples, 1, width), np.int16), ones, ones, first_channel)


def test_the_regression_finds_the_true_weights_and_falls_back_when_left_alone():
    rng, true = np.random.default_rng(0), np.array([1.5, -0.7, 0, 0.3])
    regression = Regression(1, [0.1] * 4, most_examples=500)
    for _ in range(150):
        terms = regression.terms[:, :4] = rng.standard_normal((500, 4))
        regression.outcomes[:] = np.c_[rng.random(500) < expit(terms @ true - 1), np.ones(500)]
        regression.learn(0, 500, offset=-1, slots=512)
    assert regression.weights[0] == pytest.approx(true, abs=0.06)
    regression.learn(0, 0, offset=0, slots=10**9)
    assert regression.weights[0] == pytest.approx(0.1)
