"""The papers' nets on the papers' traffic. Reference values are from a separate implementation."""

from functools import partial

import numpy as np
import pytest

from lullwatch_sim.papers.csit_slots import Guess, search
from lullwatch_sim.papers.nn_ams_slots import exponential_traffic
from lullwatch_train.paper.csit_study import Stretch
from lullwatch_train.paper.nn_ams_study import PAPER, run_trial


def sizes(net):
    return [len(net.layers[0][0]), *(len(biases) for _, biases in net.layers)]


def test_nn_ams_reaches_the_papers_figures_and_still_collides():
    rng = np.random.default_rng(0)
    trial = run_trial(PAPER, partial(exponential_traffic, PAPER), 2, rng)
    assert (sizes(trial.nets[0]), trial.nets[0].activations) == ([75, 15, 20, 1], ["tanh"] * 3)
    assert 0.048 < trial.errors.pe <= 0.085  # The least possible is 0.052.
    assert 0.08 <= 1 - trial.errors.ppd <= 0.11
    played = trial.play(PAPER.sensing, 20, rng)
    ours, always = (one.performance()[0].collision for one in (played, played.always(tr=True)))
    assert ours / always > 0.9


@pytest.fixture(scope="module")
def long_traffic():
    return Stretch.drawn("long", 0.5, 1000, 8, 1, 0), Stretch.drawn("long", 0.5, 40_000, 1, 10, 1)


def test_csit_reaches_the_reference_with_causal_inputs(long_traffic):
    (training, test), rng = long_traffic, np.random.default_rng(0)
    net = training.fit(rng)
    assert (sizes(net), net.activations) == ([16, 15, 20, 2], ["sigmoid", "sigmoid", "linear"])
    guess = test.guess(net)
    assert 0.085 < (guess.idle == test.busy).mean() <= 0.105

    ours, blind = (
        search(test.busy, one, rng).measures() for one in (guess, Guess.blind(test.busy))
    )
    assert ours.utilisation_gain(blind) >= 0.9 * 0.97
    assert ours.energy_saved(blind) >= 0.9 * 0.5
    assert ours.switches <= 1.1 * 0.063
    assert ours.throughput >= 0.9 * 0.897
    # No order of tries helps when no channel is both predicted idle and idle.
    assert ours.packet_loss == pytest.approx((1 - 0.5 * (1 - 0.096)) ** 10, rel=0.25)


def test_the_remaining_idle_time_as_an_input_gives_away_half_the_errors(long_traffic):
    training, test = long_traffic
    guess = test.guess(training.fit(np.random.default_rng(0), noise=0, leak=True), leak=True)
    assert (guess.idle == test.busy).mean() == pytest.approx(0.048, abs=0.005)
