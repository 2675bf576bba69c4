import math
from dataclasses import replace

import numpy as np
import pytest

from lullwatch_sim.api import simulate
from lullwatch_sim.link.air import Air, part_of
from lullwatch_sim.link.scores import Score, tally
from lullwatch_sim.scenario import Scenario
from lullwatch_sim.sleepers.network import Access, Sleepers, StarNetwork
from lullwatch_sim.sleepers.study import log_of, nodes_carried

USUAL = Sleepers(20, 60_000, 10_000, 100, 20, reply_loss=0.01, retries=3, turnaround_ms=0.2)


@pytest.fixture(scope="module")
def empty():
    return simulate(Scenario(slot_ms=10, false_alarm_rate=0), 900)


@pytest.fixture(scope="module")
def suburb():
    return simulate("suburb", 1200)


def score(recording, access, sleepers):
    air = Air(recording)
    log = log_of(StarNetwork(air, sleepers, access, 0).play(), 0)
    return Score.of([tally(log, air, sleepers.link, 300_000)], True).value


def test_the_forecast_avoids_periodic_neighbours_and_its_risk_is_true(suburb):
    many = replace(USUAL, nodes=60)
    ours, plain = (score(suburb, access, many) for access in (Access.BOOKED, Access.TDMA))
    assert ours("neighbour_collisions_per_try") < 0.2 * plain("neighbour_collisions_per_try")
    reports = StarNetwork(Air(suburb), many, Access.BOOKED, 0).play()
    booked = [one for one in reports if one.opens_ms > 300_000 and one.risk is not None]
    given, met = np.mean([(one.risk, one.booking_met) for one in booked], axis=0)
    assert given == pytest.approx(met, abs=0.03)


def test_nodes_that_fill_half_of_the_time_keep_clear_of_each_other(empty):
    figure = score(empty, Access.BOOKED, replace(USUAL, nodes=300))
    assert figure("own_collisions_per_try") < 0.005
    assert figure("delivered") > 0.999


def test_aloha_collides_as_theory_says(empty):
    figure = score(empty, Access.ALOHA, replace(USUAL, nodes=100, window_ms=60_000, retries=0))
    assert figure("first_try") == pytest.approx(math.exp(-2 * 99 * 100 / 60_000), abs=0.06)


def test_booking_carries_twice_the_hidden_nodes_that_csma_does(empty):
    ours, csma = (
        nodes_carried(Air(empty), USUAL, one, 300_000, 0) for one in (Access.BOOKED, Access.CSMA)
    )
    assert ours >= 2 * csma > 0


def test_changing_the_band_after_a_booking_was_made_does_not_change_it(suburb):
    cut_ms, sleepers = 600_000, replace(USUAL, reply_loss=0)
    heard = suburb.cells.copy()
    heard[cut_ms:] = heard[cut_ms:][::-1]

    def starts_ms(recording):
        air = Air(part_of(recording, slice(900_000)))
        reports = StarNetwork(air, sleepers, Access.BOOKED, 0).play()
        return [(one.opens_ms, [each.start_ms for each in one.tries]) for one in reports]

    before, after = starts_ms(suburb), starts_ms(replace(suburb, cells=heard))
    booked_by_then = sum(opens_ms < cut_ms + 50_000 for opens_ms, _ in before)
    assert before[:booked_by_then] == after[:booked_by_then]
    assert before[booked_by_then:] != after[booked_by_then:]
