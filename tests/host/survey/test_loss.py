from dataclasses import replace

import numpy as np
import pytest

from lullwatch_device.values.stream import Block, Capture, Evidence
from lullwatch_host.survey.findings import ranked, recommended
from lullwatch_host.survey.measure.tally import Tally
from lullwatch_host.survey.view import sentences
from lullwatch_models.occupancy import BUSY, UNKNOWN
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.rivals import Csma
from lullwatch_sim.scoring.recording import hold
from tests.host.survey.support import bursts_at, findings, link_of
from tests.support.bands import band, simulated


def lost(cells, packet_ms=10, **options):
    return findings(cells, packet_ms=packet_ms, **options)[0].lost


def memoryless(idle, busy, slots, seed=0):
    lengths = np.random.default_rng(seed).geometric([1 / idle, 1 / busy], (2 * slots // idle, 2))
    return np.repeat(np.arange(lengths.size) % 2, lengths.ravel())[:slots, None].astype(np.int8)


@pytest.mark.parametrize("packet_ms", [2.5, 30])
@pytest.mark.parametrize("name", ["tdma", "pareto", "three"])
def test_it_agrees_with_the_csma_of_link(name, packet_ms):
    cells = simulated(name, 120).labels
    air, link = Air(hold(band(1), [Block(0, cells)])), link_of(packet_ms)
    seeds = range(int(packet_ms))
    sent = [one for seed in seeds for one in Csma.play(air, link, 0, seed).transmissions]
    expected = np.mean([not one.answered for one in sent])
    [found] = findings(cells, packet_ms=packet_ms)
    # `link`'s packets queue behind one another, and the survey's don't.
    assert found.lbt_loss.collisions_per_try == pytest.approx(expected, abs=0.01 + expected / 20)


def test_short_frequent_bursts_are_worse_for_long_packets_and_long_ones_for_short_packets():
    often, long = (
        bursts_at(np.arange(0, 60_000, n), on, 60_000) for n, on in ((120, 8), (500, 60))
    )
    best, worst = findings(np.hstack([often, long]), packet_ms=30)
    # A first try collides if it starts in the 30 ms before a burst. Its retry then gets through.
    assert (best.channel, best.lost, worst.lost) == pytest.approx((1, 30 / 530, 30 / 150), abs=0.01)
    assert findings(np.hstack([often, long]), packet_ms=1)[0].channel == 0


@pytest.mark.parametrize(
    "is_heard",
    [
        lambda slots: slots >= 0,
        lambda slots: slots % 100 < 90,
        lambda slots: slots % 997 < 120,
        lambda slots: slots % 53 < 8,
        lambda slots: np.random.default_rng(1).random(len(slots)) < 0.6,
    ],
    ids=["whole", "short gaps", "scanned", "visits shorter than a packet", "scattered"],
)
@pytest.mark.parametrize("busy", [1, 40])
def test_unknown_slots_neither_hide_bursts_nor_add_any(is_heard, busy):
    cells = memoryless(100, busy, 1_000_000)
    cells[~is_heard(np.arange(len(cells)))] = UNKNOWN
    [found] = findings(cells, packet_ms=20)
    assert found.lbt_loss.collisions_per_try == pytest.approx(1 - 0.99**20.2, rel=0.1)


def test_rare_bursts_are_counted_in_proportion():
    for bursts in (1, 2, 3):
        cells = bursts_at(50_000 * (1 + np.arange(bursts)), 5, 200_000)
        assert lost(cells) == pytest.approx(bursts * 10.2 / 200_000, rel=0.1)


def test_a_long_source_counts_to_its_end_however_it_is_cut():
    cells = np.vstack([np.zeros((400_000, 1), np.int8), memoryless(20, 2, 400_000)])
    per_try = 1 - 0.95**2.2
    tries = 1 / (1 - per_try)
    assert lost(cells, 2) == pytest.approx(per_try * tries / (1 + tries), rel=0.05)
    assert lost(cells, 2, sizes=(100_003, 17)) == lost(cells, 2)


def test_a_channel_with_no_gap_in_time_does_not_win_by_its_few_collisions():
    cells = np.repeat(bursts_at(np.arange(0, 20_000, 50), 5, 20_000), 4, axis=1)
    cells[:, 0], cells[:, 1], cells[:, 2] = BUSY, UNKNOWN, np.arange(20_000) < 15_000
    assert [(one.channel, round(one.lost, 1)) for one in findings(cells)] == [
        *((3, 0.2), (2, 0.7), (0, 1), (1, 1))
    ]


def test_a_channel_must_be_heard_for_a_packet_s_time():
    assert recommended(findings(np.zeros((200, 2), np.int8), packet_ms=300)) is None


def ranking(floors_db, duties=0.0, captures=()):
    count = len(floors_db)
    cells = (np.arange(3000)[:, None] % 1000 < 1000 * np.broadcast_to(duties, count)).astype(
        np.int8
    )
    floors, tally = np.array(floors_db, float), Tally(band(count), link_of(10))
    tally.add(replace(Block(0, cells), floor_dbfs=floors, levels_dbfs=floors + 12 * cells))
    tally.finish()
    return ranked(tally, [None] * count, captures=captures)


def test_noise_outweighs_a_stray_burst_but_not_traffic():
    floors_db = [-40, -43, -46, -49]
    channels = ranking(floors_db, [0, 0, 0.6, 0.001])
    assert [one.channel for one in channels] == [3, 1, 0, 2]
    assert "There is 6.0 dB more noise on" in sentences.reason(channels, 10, Evidence.LOSS)


def test_the_receivers_roll_off_favours_no_channel():
    hz = band(8).channels_hz
    capture = Capture(round(np.mean(hz)), 10 * (hz[1] - hz[0]))
    channels = ranking(
        [-53, -50, -50, -50, -50, -50, -50, -53], [0.001] + 6 * [0] + [0.001], [capture]
    )
    assert {one.channel for one in channels[-2:]} == {0, 7}


def test_a_steady_signal_that_passes_for_the_floor_does_not_win():
    cells = np.repeat(bursts_at([100], 5, 1000), 3, axis=1) * np.array([0, 1, 1], np.int8)
    floors = np.array([-30.0, -50.0, -51.0])
    tally = Tally(band(3), link_of(10))
    tally.add(replace(Block(0, cells), floor_dbfs=floors, levels_dbfs=floors + 12 * cells))
    tally.finish()
    found = [(one.channel, one.floor_db, one.signal_db) for one in ranked(tally, [None] * 3)]
    assert found == [(2, -51, -39), (1, -50, -38), (0, -30, None)]
