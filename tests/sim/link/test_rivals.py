"""The rivals against theory, and the follower without an agent against CSMA-CA."""

import numpy as np
import pytest

from lullwatch_device.follower.steps import Role
from lullwatch_sim.link import rivals
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import CONTROL
from lullwatch_sim.link.network import Network
from lullwatch_sim.link.radios import Radios
from lullwatch_sim.link.scores import Score, tally
from lullwatch_sim.link.traffic import LinkSettings
from tests.sim.link.bands import markov, periodic, recording_of, score

STARTS, ENDS = 0.02, 0.1
MEMORYLESS = recording_of(markov(2_000_000, STARTS, ENDS))
COLLISIONS = "collisions_per_try"


class NoAgent:
    def tell(self, line, time_ms):
        pass

    def lines_by(self, time_ms):
        return ()


def played(rival, recording, link, seed=0):
    return rival.play(Air(recording), link, 0, seed)


@pytest.mark.parametrize(("packet_ms", "turnaround_ms"), [(10, 0), (10, 3), (4, 0)])
def test_aloha_and_csma_collide_as_theory_says_on_memoryless_traffic(packet_ms, turnaround_ms):
    """ALOHA needs an idle start and no new burst. CSMA's check gives it the idle start."""
    link = LinkSettings(packet_ms, packet_ms / 400, 2000, turnaround_ms, retries=0)
    clear = {
        rivals.Aloha: ENDS / (STARTS + ENDS) * (1 - STARTS) ** packet_ms,
        rivals.Csma: (1 - STARTS) ** (packet_ms + turnaround_ms),
    }
    for rival, chance in clear.items():
        result = score(played(rival, MEMORYLESS, link), MEMORYLESS, link)
        assert result.figure(COLLISIONS).value == pytest.approx(1 - chance, abs=0.018)


def test_the_delay_on_an_empty_band_is_that_of_an_m_d_1_queue():
    band, link = recording_of(np.zeros(200_000)), LinkSettings(10, 0.5, 5000, turnaround_ms=0)
    result = score(played(rivals.Aloha, band, link), band, link)
    assert result.figure("delay_ms").value == pytest.approx(10 + 10 * 0.5 / (2 * 0.5), rel=0.04)
    assert result.figure("energy_mj_per_delivered").value == pytest.approx(3.3 * 33 * 0.010)


def test_the_intervals_hold_the_true_rate_about_95_times_in_100():
    link, held = LinkSettings(10, 0.1, 300, turnaround_ms=0, retries=0), 0
    for seed in range(60):
        band = recording_of(markov(20_000, STARTS, ENDS, seed))
        _, low, high = score(played(rivals.Csma, band, link, seed), band, link).figure(COLLISIONS)
        held += low <= 1 - (1 - STARTS) ** 10 <= high
        assert high - low < 0.2
    assert held >= 52


def test_no_collision_in_a_few_tries_is_not_a_certain_zero():
    band, link = recording_of(np.zeros(2000)), LinkSettings(10, 0.1, 100)
    result = Score.of([tally(played(rivals.Csma, band, link), Air(band), link, 0)], True)
    assert result.figure(COLLISIONS).high > 2.5 / result.totals["tries"]


def test_with_no_agent_the_follower_does_as_well_as_csma_ca():
    band, link = recording_of(MEMORYLESS.cells[:600_000, 0]), LinkSettings(10, 0.05, 200)
    ours = score(Radios(Network(Air(band), link, 0), NoAgent(), Role.STAY, 0).play(), band, link)
    csma = score(played(rivals.Csma, band, link), band, link)
    for name, tolerance in {COLLISIONS: 0.12, "delivered": 0.005, "delay_ms": 0.1}.items():
        assert ours.ratio(csma, name).value == pytest.approx(1, abs=tolerance)


def test_the_rivals_with_a_trick_beat_csma_ca_where_it_applies():
    band, link = (
        recording_of(periodic(60_000, 40, 10), np.zeros(60_000)),
        LinkSettings(10, 0.05, 200),
    )
    assert score(played(rivals.Csma, band, link), band, link).figure(COLLISIONS).value > 0.2
    for rival, most in {
        rivals.AfterBurst: 0.02,
        rivals.Clairvoyant: 0,
        rivals.Hopping: 0.2,
    }.items():
        result = score(played(rival, band, link), band, link)
        assert result.figure(COLLISIONS).value <= most
        assert result.figure("delivered").value > 0.99


def test_channel_selection_pays_an_exchange_to_leave_a_channel_that_has_filled():
    filling = periodic(60_000, 40, 10) & (np.arange(60_000) > 20_000)
    band = recording_of(filling, periodic(60_000, 200, 2))
    sent = played(rivals.SelectingCsma, band, LinkSettings(10, 0.05, 200)).transmissions
    (move,) = [one for one in sent if one.packet == CONTROL and one.answered]
    assert 24_000 < move.start_ms < 32_000
    assert all(one.channel == (one.start_ms > move.start_ms) for one in sent)
