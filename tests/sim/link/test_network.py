"""Several stations, neighbours that react to them, and a slice of the drawn scenes."""

import math

import numpy as np
import pytest

from benchmarks import scenes
from lullwatch_sim.api import simulate
from lullwatch_sim.emitters import Periodic, Reply
from lullwatch_sim.link import rivals
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.schemes import CSMA, OURS, play, play_followers
from lullwatch_sim.link.scores import COLLISIONS, DELIVERED
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.scenario import Scenario
from lullwatch_sim.source import Simulation
from tests.sim.link.bands import periodic, recording_of, score, shipped_agent

EMPTY = recording_of(np.zeros(200_000))
BEAT = recording_of(np.roll(periodic(40_000, 20, 5), 6))


def reacting(*emitters):
    scenario = Scenario(emitters)
    return Air(simulate(scenario, 60), Simulation(scenario))


def collisions(log):
    return np.mean([one.collided for one in log.transmissions])


def test_many_stations_collide_as_pure_aloha_does():
    link = LinkSettings(10, 0.2, 1000, turnaround_ms=0, retries=0, stations=200)
    log = rivals.Aloha.play(Air(EMPTY), link, 0, 0)
    assert collisions(log) == pytest.approx(1 - math.exp(-2 * 0.2), abs=0.02)


def test_stations_that_listen_collide_only_within_a_turnaround():
    link = LinkSettings(10, 0.4, 1000, turnaround_ms=0.5, stations=10)
    sent = rivals.Csma.play(Air(EMPTY), link, 0, 0).transmissions
    gaps = np.diff([one.start_ms for one in sent])
    assert ((gaps <= 0.5) | (gaps >= 10.5 - 1e-6)).all()
    overlapping = np.append(gaps < 10, False) | np.append(False, gaps < 10)
    assert [one.collided for one in sent] == overlapping.tolist()
    assert overlapping.any()


def test_a_neighbour_that_listens_first_defers_to_us():
    link = LinkSettings(10, 0.05, 200, turnaround_ms=0)
    rude, polite = (reacting(Periodic(50, 5, listens=listens)) for listens in (False, True))
    assert collisions(rivals.Csma.play(rude, link, 0, 0)) > 0.15
    assert collisions(rivals.Csma.play(polite, link, 0, 0)) == 0


def test_a_repeater_answers_our_packets_on_a_band_that_is_silent_without_us():
    air = reacting(Reply(delay_ms=5, busy_ms=5))
    sent = rivals.Aloha.play(air, LinkSettings(10, 0.1, 200, 0, retries=0), 0, 0).transmissions
    starts = np.array([one.start_ms for one in sent])
    replies = np.ceil(starts + 10) + 5
    hit = [((replies < start + 10) & (start < replies + 5)).any() for start in starts]
    assert [one.collided for one in sent] == hit
    assert any(hit)
    assert air.duties() == [0]


@pytest.mark.parametrize("stations", [1, 10])
def test_followers_halve_the_best_rivals_collisions_in_a_gap_that_straddles_frames(stations):
    link = LinkSettings(10, 0.1, 200, stations=stations)
    logs = play(Air(BEAT), link, shipped_agent(), 0)
    scores = {name: score(log, BEAT, link, 8000) for name, log in logs.items()}
    best = min(scores[name].value(COLLISIONS) for name in ("aloha", CSMA, "after_burst"))
    assert scores[OURS].value(COLLISIONS) < best / 2
    assert scores[OURS].value(DELIVERED) >= 0.99


def test_only_the_advised_stations_gain():
    link = LinkSettings(10, 0.1, 200, stations=4, advised=1)
    sent = play_followers(Air(BEAT), link, shipped_agent(), 0).transmissions
    lost = [
        np.mean([one.collided for one in sent if one.station == n and one.start_ms > 8000])
        for n in range(4)
    ]
    assert lost[0] < 0.2 < 0.45 < min(lost[1:])


def test_advice_that_comes_late_costs_no_packets():
    link = LinkSettings(10, 0.15, 200, advice_delay_ms=7)
    ours = score(play_followers(Air(BEAT), link, shipped_agent(), 0), BEAT, link, 8000)
    csma = score(rivals.Csma.play(Air(BEAT), link, 0, 0), BEAT, link, 8000)
    assert ours.value(COLLISIONS) > 0.5
    assert ours.value(DELIVERED) > csma.value(DELIVERED) - 0.07  # Three standard errors.


@pytest.mark.parametrize("first", range(0, 24, 6))
def test_no_scene_of_a_slice_delivers_less_than_csma_ca(first):
    results = [scenes.play_scene(number) for number in range(first, first + 6)]
    assert [one.row() for one in results if one.sigmas < scenes.least_sigmas(scenes.SCENES)] == []
