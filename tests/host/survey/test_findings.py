import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from lullwatch_device.values.stream import Block
from lullwatch_host.survey.findings import ranked, recommended
from lullwatch_host.survey.measure.tally import Tally
from lullwatch_models.occupancy import BUSY, UNKNOWN, SensingErrors
from tests.host.survey.support import bursts_at, findings, link_of
from tests.support.bands import band, simulated


def periods_ms(cells, of_band=None):
    return [period.period_ms for period in findings(cells, of_band)[0].periods]


@pytest.fixture(params=["errors known", "as a trace"])
def scenario_periods_ms(request):
    def find(name, duration_s, seed):
        recording = simulated(name, duration_s, seed)
        errors = recording.band.errors if request.param == "errors known" else SensingErrors()
        return periods_ms(recording.cells, replace(recording.band, errors=errors))

    return find


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "duration_s", "expected_ms", "within_ms"),
    [
        ("tdma", 60, [60], 0.2),
        ("three", 120, [102.4, 250, 730], 0.5),
        ("weather", 900, [31_020, 36_870, 43_110, 48_040, 53_250, 59_930], 3),
    ],
)
def test_it_finds_each_fundamental_and_no_harmonic(
    scenario_periods_ms, name, duration_s, expected_ms, within_ms, seed
):
    assert scenario_periods_ms(name, duration_s, seed) == pytest.approx(expected_ms, abs=within_ms)


@pytest.mark.parametrize("name", ["memoryless", "pareto"])
def test_random_traffic_has_no_period(scenario_periods_ms, name):
    for seed, duration_s in enumerate([5, 20, 60, 120, 120, 120, 300, 600]):
        assert scenario_periods_ms(name, duration_s, seed) == []


@pytest.mark.parametrize("period", [3, 4.5, 7.3, 23.9, 48, 96.5, 1234.5])
def test_a_period_need_not_be_whole_slots(period):
    cells = bursts_at(5 + np.arange(200) * period, 1, round(202 * period))
    assert periods_ms(cells) == [pytest.approx(period, abs=0.02)]


def test_two_close_periods_are_told_apart_among_stray_bursts():
    rng, slots = np.random.default_rng(0), 60_000
    starts = [*np.arange(0, slots, 70.6), *np.arange(20, slots, 75.5), *rng.uniform(0, slots, 900)]
    assert periods_ms(bursts_at(starts, 2, slots)) == pytest.approx([70.6, 75.5], abs=0.2)


def test_missed_beats_do_not_double_the_period():
    beats = np.flatnonzero(np.random.default_rng(0).random(600) < 0.5)
    assert periods_ms(bursts_at(beats * 100.3, 4, 61_000)) == [pytest.approx(100.3, abs=0.1)]


def test_a_slow_sensor_of_short_pulses_is_found_and_a_key_fob_is_not():
    rng, slots = np.random.default_rng(0), 600_000
    pulses = np.cumsum(rng.integers(5, 14, 30))
    sensor, fob = np.arange(4000, slots, 47_300), rng.uniform(0, slots, 40)
    for starts, expected_ms in ((sensor, [47_300]), (fob, [])):
        found_ms = periods_ms(bursts_at(np.add.outer(starts, pulses).ravel(), 1, slots))
        assert [ms for ms in found_ms if ms > pulses[-1]] == pytest.approx(expected_ms, abs=1)


@pytest.mark.parametrize(("dwell", "cycle"), [(90, 100), (25, 200), (50, 400), (6, 96)])
def test_the_rhythm_of_listening_is_no_period(dwell, cycle):
    cells = (np.random.default_rng(0).random((300_000, 1)) < 0.15).astype(np.int8)
    cells[np.arange(len(cells)) % cycle >= dwell] = UNKNOWN
    assert periods_ms(cells) == []


def test_a_channel_s_numbers_do_not_depend_on_the_blocks():
    cells = bursts_at(np.arange(10, 200_000, 50), 15, 200_000)
    [found] = findings(cells)
    assert (found.duty, found.observed_s, found.burst_ms, found.idle_ms) == (0.3, 200, 15, 35)
    assert findings(cells, sizes=(1, 700, 13)) == [found]


def test_unknown_is_not_idle_and_a_glimpse_is_not_recommended():
    cells = np.repeat(bursts_at(np.arange(0, 10_000, 100), 20, 10_000), 4, axis=1)
    cells[:, 0] = UNKNOWN
    cells[:, 1] = np.where(np.arange(10_000) < 300, 0, UNKNOWN)
    cells[:, 2] = np.where(np.arange(10_000) % 100 < 40, cells[:, 2], UNKNOWN)
    channels = findings(cells)
    assert [(one.channel, one.duty) for one in channels] == [(3, 0.2), (2, 0.5), (1, 0), (0, None)]
    assert recommended(channels).channel == 3
    assert recommended(findings(cells[:, :2])) is None


def test_a_full_band_gets_no_recommendation():
    assert recommended(findings(np.ones((1000, 2), np.int8))) is None
    assert recommended(findings(bursts_at(np.arange(0, 1000, 8), 1, 1000))) is None


def test_of_equal_channels_the_furthest_from_a_busy_one_wins():
    cells = np.zeros((1000, 6), np.int8)
    cells[:, [0, 1, 5]] = BUSY
    assert recommended(findings(cells)).channel == 3


def test_memory_does_not_grow_with_the_source():
    tally, cells = Tally(band(1), link_of(10)), bursts_at(np.arange(0, 100_000, 20), 3, 100_000)
    held_bytes = []
    tracemalloc.start()
    for number in range(40):
        tally.add(Block(number * len(cells), cells.copy()))
        held_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held_bytes[-1] < held_bytes[9] + 200_000


def test_senders_with_one_period_are_listed_apart_and_one_that_returns_is_listed_once():
    beats = np.arange(0, 600_000, 7000.3)
    spells = np.arange(0, 600_000, 911.0)
    spells = spells[spells // 100_000 % 2 == 0]
    cells = bursts_at([*beats, *(beats + 1500)], 20, 610_000) | bursts_at(spells, 3, 610_000)
    assert periods_ms(cells) == pytest.approx([911, 7000.3, 7000.3], abs=0.1)


def test_an_event_log_s_periods_are_named_however_crowded_its_slots():
    tally = Tally(band(1, slot_ms=1000), link_of(10))
    true = {f"sensor {n}": 15.3 + 1.7 * n for n in range(60)}
    events = [(int(s), name) for name, each in true.items() for s in np.arange(5, 3600, each)]
    events += [(int(s), "fob") for s in np.random.default_rng(0).uniform(0, 3600, 200)]
    for slot, name in sorted(events):
        tally.senders.add_event(slot, 0, name)
    tally.add(Block(0, np.ones((3600, 1), np.int8)))
    tally.finish()
    found = [(one.sender, one.period_ms / 1000) for one in ranked(tally, [None])[0].periods]
    assert found == [(name, pytest.approx(each, abs=0.05)) for name, each in true.items()]


def test_a_long_gap_takes_no_time_and_is_neither_idle_nor_heard():
    tally, cells, gap = (
        Tally(band(1), link_of(10)),
        bursts_at(np.arange(10, 5000, 50), 15, 5000),
        10**11,
    )
    for first in range(0, 3 * (5000 + gap), 5000 + gap):
        tally.add(Block(first, cells))
        tally.add(Block(first + 5000, np.broadcast_to(np.int8(UNKNOWN), (gap, 1))))
    tally.finish()
    [found] = ranked(tally, [None])
    assert (found.duty, found.observed_s, found.longest_idle_ms) == (0.3, 15, 35)
    assert ([one.period_ms for one in found.periods], tally.timeline.ticks) == ([50], tally.slots)
