import numpy as np
import pytest
from scipy import stats

from lullwatch_models.errors import InputError
from lullwatch_sim.durations import Choice, Pareto
from lullwatch_sim.emitters import Periodic, Reply
from lullwatch_sim.scenario import load_scenario, scenario_names
from lullwatch_sim.source import Simulation
from lullwatch_sim.traffic import Traffic
from tests.support.bands import simulated


def runs(busy):
    """The lengths of the whole idle runs and busy runs."""
    edges = np.flatnonzero(np.diff(busy)) + 1
    lengths, states = np.diff(edges), busy[edges[:-1]].astype(bool)
    return lengths[~states], lengths[states]


def test_tdma_has_the_stated_gaps_and_bursts():
    idle, busy = runs(simulated("tdma", 120).truth[:, 0])
    assert (set(idle), set(busy)) == ({43, 44, 45, 46, 47}, {15})
    assert stats.chisquare(np.bincount(idle)[43:]).pvalue > 0.001


@pytest.mark.parametrize(
    ("name", "theory"), [("sensor", stats.gamma(25, scale=8)), ("memoryless", stats.expon(0, 100))]
)
def test_gaps_follow_their_distribution(name, theory):
    assert stats.kstest(runs(simulated(name, 120).truth[:, 0])[0], theory.cdf).pvalue > 0.001


def test_pareto_follows_its_law_up_to_the_cap():
    drawn = Pareto(1.2, 10, 1000).draw(np.random.default_rng(0), 20_000)
    assert drawn.max() == 1000
    assert stats.kstest(drawn, stats.pareto(1.2, scale=10).cdf).statistic < 0.015


def test_a_choice_stays_as_often_as_it_is_told():
    drawn = Choice((40, 70, 110), stay=0.95).draw(np.random.default_rng(0), 20_000)
    assert (np.diff(drawn) == 0).mean() == pytest.approx(0.95, abs=0.005)


def test_a_fractional_period_does_not_drift_and_keeps_its_pattern():
    emitter = Periodic(10.24, 2, pattern=(True, False, False))
    busy = Traffic([emitter], 1, 1, seed=0).read(307_200)[:, 0]
    assert busy.sum() == pytest.approx(2 * 10_000, abs=2)
    assert set(runs(busy)[0]) == {28, 29}


def test_an_emitter_keeps_to_its_channel_and_hours():
    busy = Traffic([Periodic(10, 1, channel=1, start_s=1, stop_s=2)], 2, 1, seed=0).read(3000)
    assert busy.sum() == busy[1000:2001, 1].sum() == 100


def test_sensing_errors_come_at_the_scenarios_rates():
    recording = simulated("crowded", 60)
    truth = recording.truth == 1
    assert recording.cells[truth].mean() == pytest.approx(0.95, abs=0.003)
    assert recording.cells[~truth].mean() == pytest.approx(0.001, abs=0.0002)


@pytest.mark.parametrize("name", scenario_names())
def test_traffic_depends_on_the_seed_and_not_on_how_it_is_read(name):
    def traffic(seed):
        return Simulation(load_scenario(name), seed).traffic()

    whole, pieces = traffic(1).read(150_000), traffic(1)
    parts = [pieces.read(slots) for slots in (1, 4999, 70_000, 75_000)]
    np.testing.assert_array_equal(np.concatenate(parts), whole)
    assert (traffic(2).read(150_000) != whole).any()


@pytest.mark.parametrize(
    ("emitter", "words"),
    [
        ('kind = "periodic", perod_ms = 5, busy_ms = 1', "Did you mean `period_ms`"),
        ('kind = "periodic", period_ms = 0, busy_ms = 1', "period_ms"),
        ('kind = "periodic", period_ms = 5, busy_ms = 1, skip = 1', "no beat"),
        ('kind = "Periodic", period_ms = 5, busy_ms = 1, channel = 3', "channel 3"),
        ('kind = "renewal", busy_ms = 1', "missing key `idle_ms`"),
        ('kind = "renewal", busy_ms = 1, idle_ms = {kind = "uniform", low = 5, high = 2}', "below"),
        ('kind = "chirp"', "chirp"),
    ],
)
def test_a_bad_scenario_is_refused_with_the_cause(tmp_path, emitter, words):
    path = tmp_path / "mine.toml"
    path.write_text(f"emitters = [{{ {emitter} }}]")
    with pytest.raises(InputError, match=words):
        Simulation(load_scenario(str(path)))


def truth(*emitters, channels=1, block=60_000):
    traffic = Traffic(emitters, channels, 1.0, 0)
    return np.concatenate([traffic.read_layers(block, range(2)) for _ in range(60_000 // block)])


def onsets(busy):
    return np.flatnonzero(np.diff(busy, prepend=False) & busy)


@pytest.mark.parametrize(("hops", "used"), [(True, [0, 1, 2, 3]), ((1, 3), [1, 3])])
def test_a_hopper_keeps_its_period_and_spreads_evenly_over_its_channels(hops, used):
    busy = truth(Periodic(50, 5, hops=hops), channels=4)[:, 0]
    assert set(np.diff(onsets(busy.any(axis=1)))) == {50}
    shares = [1 / len(used) if channel in used else 0 for channel in range(4)]
    assert busy.sum(axis=0) / busy.sum() == pytest.approx(shares, abs=0.04)


def test_a_reply_follows_its_share_of_packets_after_its_delay_and_is_not_answered():
    packets, replies = truth(Periodic(50, 5), Reply(7, 3, chance=0.5))[..., 0].T
    assert set(onsets(replies)) <= set(onsets(packets) + 5 + 7)
    assert len(onsets(replies)) / len(onsets(packets)) == pytest.approx(0.5, abs=0.05)


def test_an_emitter_that_listens_waits_for_the_channel_however_the_time_is_cut():
    emitters = Periodic(50, 20), Periodic(73, 4, listens=True)
    others, polite = truth(*emitters)[..., 0].T
    assert not others[onsets(polite)].any()
    assert len(onsets(polite)) == pytest.approx(60_000 / 73, abs=2)
    assert np.array_equal(truth(*emitters, block=30), truth(*emitters))
