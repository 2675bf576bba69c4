"""The verdict on made-up counts: delivery first, then tries, then delay."""

import numpy as np
import pytest

from lullwatch_sim.link.schemes import CSMA, OURS
from lullwatch_sim.link.scores import STRETCHES, Score
from lullwatch_sim.link.verdict import verdict


def score(seed, missed=0.02, collides=0.2, delay_ms=20, packets=1000):
    rng = np.random.default_rng(seed)
    delivered, collisions = rng.binomial(packets, [[1 - missed, collides]] * STRETCHES).T
    counts = np.zeros((STRETCHES, 13))
    counts[:, :5] = np.transpose(
        [[packets] * STRETCHES] * 2 + [collisions, delivered, delay_ms * delivered]
    )
    counts[:, -1] = packets - delivered
    return Score.of([counts], same_band=True)


@pytest.mark.parametrize(
    ("ours", "finding", "words"),
    [
        ({"missed": 0.09, "collides": 0.01}, "worse", "delivers fewer packets in time"),
        ({"missed": 0.001, "collides": 0.3}, "gain", "delivers more packets in time"),
        ({"missed": 0.018, "collides": 0.05, "delay_ms": 60}, "gain", "fewer collisions"),
        ({"collides": 0.3, "delay_ms": 5}, "worse", "more collisions"),
        ({"delay_ms": 60}, "worse", "takes longer"),
        ({"collides": 0.19}, "no gain", "about as well"),
    ],
)
def test_it_goes_by_delivery_and_then_by_tries_and_delay(ours, finding, words):
    found = verdict({OURS: score(0, **ours), CSMA: score(0)})
    assert found.finding == finding
    assert words in found.words


def test_it_never_finds_a_gain_where_fewer_packets_arrived():
    pairs = [(score(seed, collides=0.02), score(seed + 100)) for seed in range(20)]
    for ours, csma in pairs:
        gains = verdict({OURS: ours, CSMA: csma}).finding == "gain"
        assert gains == (ours.totals["delivered"] >= csma.totals["delivered"])
