"""What the training rules are made of, against numerical slopes and a known answer."""

from itertools import islice, pairwise

import numpy as np
import pytest
from scipy import optimize

from lullwatch_train.mlp import Mlp
from lullwatch_train.paper.gradients import gradient, jacobian, moved
from lullwatch_train.paper.levenberg import descent

WEIGHTS = 3 * 4 + 5 * 3 + 4


def small_net(hidden, output, rng):
    sizes = pairwise((2, 4, 3, 1))
    return Mlp(
        tuple((rng.normal(size=one), rng.normal(size=one[1])) for one in sizes), hidden, output
    )


@pytest.mark.parametrize("activations", [("tanh", "tanh"), ("sigmoid", "linear")])
def test_backpropagation_gives_the_numerical_slopes(activations):
    rng = np.random.default_rng(0)
    net, inputs = small_net(*activations, rng), rng.normal(size=(7, 2))
    slopes = optimize.approx_fprime(np.zeros(WEIGHTS), lambda step: moved(net, step)(inputs)[:, 0])
    np.testing.assert_allclose(jacobian(net, inputs), slopes, atol=1e-6)
    errors = rng.normal(size=(7, 1))
    summed = gradient(net, net.signals(inputs), errors)
    np.testing.assert_allclose(summed, errors[:, 0] @ slopes, atol=1e-5)


@pytest.mark.parametrize("sets", [10, 200], ids=["fewer sets than weights", "more"])
def test_levenberg_marquardt_recovers_a_nearby_net_in_a_few_steps(sets):
    rng = np.random.default_rng(1)
    teacher, inputs = small_net("tanh", "tanh", rng), rng.normal(size=(sets, 2))
    targets, start = teacher(inputs), moved(teacher, rng.normal(0, 0.1, WEIGHTS))
    nets = [start, *islice(descent(start, inputs, targets), 15)]
    errors = [np.mean((net(inputs) - targets) ** 2) for net in nets]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-5 * errors[0]
