from itertools import product

import numpy as np
import pytest
from scipy import stats

from lullwatch_sim.api import simulate
from lullwatch_sim.papers import csit
from lullwatch_sim.papers.csit import Confusion
from lullwatch_sim.papers.csit_slots import Guess, search
from lullwatch_sim.papers.csit_traffic import IDLE_TIMES, csit_traffic, primary_user
from lullwatch_sim.papers.holes import Hole, spectrum_holes

RNG = np.random.default_rng


@pytest.mark.parametrize(
    ("name", "activity", "changes"),
    [("short", 0.5, 0.491), ("long", 0.5, 0.096), ("long", 0.6, 0.078)],
)
def test_traffic_has_its_activity_and_the_reference_rate_of_change(name, activity, changes):
    busy = csit_traffic(IDLE_TIMES[name], activity, 30_000, 20, seed=0)
    assert busy.mean() == pytest.approx(activity, abs=0.01)
    assert (busy[1:] != busy[:-1]).mean() == pytest.approx(changes, rel=0.025)


def test_the_csit_scenario_is_the_long_traffic():
    busy = simulate("csit", 60).cells
    assert (busy.mean(), (busy[1:] != busy[:-1]).mean()) == pytest.approx((0.5, 0.096), rel=0.025)


def test_an_activity_that_one_slot_bursts_exceed_is_refused():
    with pytest.raises(ValueError, match=r"from 0\.329"):
        primary_user(IDLE_TIMES["short"], 0.2)


def test_the_user_who_does_not_predict_is_equation_19():
    found = csit.measures(10, Confusion.blind(0.5))
    assert (found.utilisation, found.energy_joules, found.packet_loss) == (0.1, 1000, 0.5**3)
    assert found.throughput == pytest.approx(0.9 / 2 + 0.8 / 4 + 0.7 / 8)
    assert found.gap_throughput == pytest.approx(7 / 8 * 34 / 40)
    assert csit.printed_packet_loss(10, Confusion(0.5, 0.5, 0.45)) == pytest.approx(0.45**3)


@pytest.mark.parametrize(("channels", "activity"), list(product([2, 4, 10], [0.5, 0.6])))
def test_the_simulation_agrees_with_the_closed_forms(channels, activity):
    gaps = []
    for seed in range(16):
        traffic = csit_traffic(IDLE_TIMES["long"], activity, 8000, channels, seed)
        busy = traffic[1:]
        for guess in (Guess.blind(busy), Guess.last_slot(traffic[:-1])):
            closed = csit.measures(channels, Confusion.counted(guess.idle, ~busy))
            found = search(busy, guess, RNG(seed)).measures()
            assert found.energy_joules == pytest.approx(closed.energy_joules)
            names = "utilisation", "throughput", "packet_loss"
            gaps.append([getattr(found, name) / getattr(closed, name) - 1 for name in names])
    by_seed = np.reshape(gaps, (16, -1))
    assert (np.abs(by_seed.mean(axis=0)) <= 3.5 * stats.sem(by_seed)).all()
    assert stats.sem(by_seed).max() < 0.1


def test_only_what_is_predicted_idle_is_tried_and_the_longest_first():
    guess = Guess(np.array([[-1, -0.1, 0.5, 0.1]] * 3), np.array([[3, 9, 50, 1]] * 3))
    busy = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [1, 1, 0, 0]], dtype=bool)
    strict, spare = (search(busy, guess, RNG(0), spare_tries=flag) for flag in (False, True))
    assert (strict.channel[:2].tolist(), strict.tries.tolist()) == ([1, 0], [1, 2, 0])
    assert (spare.channel.tolist(), spare.tries.tolist()) == ([1, 0, 3], [1, 2, 3])
    assert (strict.sensed.tolist(), spare.sensed.tolist()) == ([2, 2, 2], [2, 2, 3])


def test_switches_and_the_gap_on_two_channels_that_take_turns():
    first = np.arange(4000) % 40 >= 20
    busy = np.stack([first, ~first], axis=1)
    found = search(busy, Guess.blind(busy), RNG(0))
    assert found.measures().switches == 1 / 20
    assert found.gap_overlap() == pytest.approx(20 / 34)


def test_neighbouring_idle_blocks_form_a_hole():
    idle = np.array([1, 1, 0, 1, 0, 0, 1, 1, 1], dtype=bool)
    holes = spectrum_holes(idle, np.array([4, 2, 0, 7, 0, 0, 2, 9, 3]))
    assert holes == [Hole(3, 1, 7), Hole(6, 3, 2), Hole(0, 2, 2)]
    assert spectrum_holes(np.zeros(3, dtype=bool), np.zeros(3)) == []
