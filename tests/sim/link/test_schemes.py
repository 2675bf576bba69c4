"""The follower with the real agent in simulated time: no kinder than the live path."""

from dataclasses import replace

import numpy as np
import pytest

from lullwatch_device.policy.advisor import Rules
from lullwatch_models.occupancy import UNKNOWN
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import CONTROL
from lullwatch_sim.link.schemes import CSMA, OURS, play, play_followers
from lullwatch_sim.link.traffic import LinkSettings
from tests.sim.link.bands import markov, periodic, recording_of, score, shipped_agent

SLOTS = 12_000
LINK = LinkSettings(10, 0.1, 200)
BEAT = periodic(SLOTS, 47, 6)


@pytest.fixture(scope="module")
def agent():
    return shipped_agent()


@pytest.fixture(scope="module")
def sent(agent):
    return play_followers(Air(recording_of(BEAT)), LINK, agent, 0).transmissions


def test_nothing_that_it_sends_depends_on_the_future(agent, sent):
    last = sent[len(sent) // 2]
    changed = np.where(np.arange(SLOTS) > last.start_ms - LINK.turnaround_ms, ~BEAT, BEAT)
    others = play_followers(Air(recording_of(changed)), LINK, agent, 0).transmissions
    assert [one.start_ms for one in others if one.start_ms <= last.start_ms] == [
        one.start_ms for one in sent if one.start_ms <= last.start_ms
    ]
    assert others != sent


def test_the_agent_is_deaf_around_every_exchange(agent):
    heard = []

    class Spy:
        def __init__(self, band, horizon):
            self.forecaster = agent.make_forecaster(band, horizon)

        def advance(self, cells):
            heard.extend(cells[:, 0])
            return self.forecaster.advance(cells)

    spied = replace(agent, make_forecaster=Spy)
    sent = play_followers(Air(recording_of(BEAT)), LINK, spied, 0).transmissions
    for one in sent[:-3]:
        assert set(heard[int(one.start_ms) - 3 : int(one.start_ms) + 16]) == {UNKNOWN}
    assert heard.count(UNKNOWN) < 24 * len(sent)


def test_every_scheme_keeps_to_the_duty_limit_and_to_one_exchange_at_a_time(agent):
    link = replace(LINK, load=0.5, duty_permille=1)
    band = recording_of(BEAT, markov(SLOTS, 0.02, 0.1))
    logs = play(Air(band), link, replace(agent, rules=Rules(hold_ms=0)), 0)
    assert "hopping" in logs
    for log in logs.values():
        starts = np.array([one.start_ms for one in log.transmissions])
        assert log.arrivals_ms == logs[OURS].arrivals_ms
        assert len(starts) == 3600 // 10
        assert np.diff(starts).min() >= 10


def test_the_link_leaves_a_quiet_random_channel_for_a_busy_predictable_one(agent):
    band = recording_of(markov(40_000, 0.02, 0.2), periodic(40_000, 100, 30))
    logs = play(Air(band), LINK, agent, 0)
    assert {one.channel for one in logs[CSMA].transmissions} == {0}
    assert logs[OURS].transmissions[-1].channel == 1
    assert any(one.packet == CONTROL for one in logs[OURS].transmissions)
    ours, csma = (score(logs[name], band, LINK, 20_000) for name in (OURS, CSMA))
    assert ours.ratio(csma, "collisions_per_try").value < 0.15


def test_one_channel_of_a_band_can_be_played_by_itself(agent, sent):
    air = Air(recording_of(np.zeros(SLOTS), BEAT), channels=[1])
    assert play_followers(air, LINK, agent, 0).transmissions == sent
