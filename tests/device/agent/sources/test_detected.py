import logging
from itertools import count, pairwise
from threading import Event

import numpy as np
import pytest

from lullwatch_device.agent.sources.detected import DetectedSource
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture, SampleFormat, Samples
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Band, SensingErrors
from tests.device.sensing.air import CENTER_HZ, Air, Runs, read, statuses

pytestmark = pytest.mark.kernel


def eventful(seconds, rate_hz=250_000):
    air = Air(seconds, rate_hz)
    air.tone(air.offset_hz(1), 2).tone(air.offset_hz(6), 50, 0.3, 0.33)
    air.volts += 0.02 * air.volts.conj() + 2
    return air.louder(3.5, 0.45).louder(6, 1, 1.5)


def levels_wanted():
    wanted = Event()
    wanted.set()
    return wanted


def cut(iq, edges):
    return [Samples(start, iq[start:end]) for start, end in pairwise(edges)]


@pytest.mark.parametrize("read_ahead", [False, True])
@pytest.mark.parametrize(
    ("seconds", "rate_hz", "slot_ms"), [(2.4, 250_000, 1), (2.4, 44_100, 7.5), (0.6, 2_400_000, 2)]
)
def test_block_size_changes_nothing(seconds, rate_hz, slot_ms, read_ahead):
    air = eventful(seconds, rate_hz)
    iq = air.iq()

    def outcome(edges):
        on_air = Spans()
        on_air.add(50, 57)
        options = {"slot_ms": slot_ms, "read_ahead": read_ahead, "on_air": on_air}
        # At this rate many cells lie near the threshold, so they show any change in the floor.
        options |= {"hang_ms": 3, "false_alarm_rate": 0.2, "levels_wanted": levels_wanted()}
        source = air.source(cut(iq, edges), **options)
        blocks = list(source.blocks())
        parts = zip(*((one.cells, statuses(one), one.levels_dbfs) for one in blocks), strict=True)
        return *map(np.concatenate, parts), source._detector.floor.machine.level

    whole = outcome([0, len(iq)])
    ragged = np.unique(np.r_[0, 1, 2, np.random.default_rng(0).integers(0, len(iq), 400), len(iq)])
    for edges in (ragged.tolist(), range(0, len(iq) + 1, rate_hz // 100)):
        for expected, actual in zip(whole, outcome(edges), strict=True):
            np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("samples", [20_000, 80_249, 112_500, 200_001])
def test_cutting_the_source_short_changes_no_earlier_cell(samples):
    air = eventful(1)
    short = air.cells([Samples(0, air.iq()[:samples])])
    np.testing.assert_array_equal(short, air.cells()[: samples // 250])


def test_reading_ahead_answers_from_the_first_slot():
    air = Air(0.26)
    air.tone(air.offset_hz(4), 10, 0, 0.1).volts += 6
    cells, status = read(air.source(read_ahead=True))
    assert (status == Status.OK).all()
    assert (cells[:100, 4] == BUSY).all()
    assert (cells[102:] == IDLE).mean() > 0.995
    assert read(air.source())[1][0] == Status.WARMUP


@pytest.mark.parametrize("samples", [0, 100, 1000])
def test_a_clip_too_short_to_judge_is_unknown(samples):
    air = Air(0.004)
    blocks = air.source([Samples(0, air.iq()[:samples])], read_ahead=True).blocks()
    assert [cell for block in blocks for cell in block.cells.flat] == [UNKNOWN] * (
        samples // 250 * 8
    )


def test_reading_ahead_is_bounded():
    air, pulled = Air(0.1), count()
    endless = (Samples(25_000 * n, air.iq()) for n in pulled)
    next(air.source(endless, read_ahead=True).blocks())
    assert next(pulled) == 20


@pytest.mark.parametrize("gap_slots", [300, 100_000])
def test_a_gap_is_unknown_and_later_slots_keep_their_time(gap_slots):
    air = Air(1)
    iq = air.tone(air.offset_hz(2), 10, 0.7, 0.8).iq()
    runs = [Samples(0, iq[:125_100]), Samples(125_100 + 250 * gap_slots, iq[125_100:])]
    cells, status = read(air.source(runs))
    assert len(cells) == 1000 + gap_slots
    assert np.flatnonzero(status == Status.STALE).tolist() == list(range(500, 501 + gap_slots))
    assert (cells[status == Status.STALE] == UNKNOWN).all()
    assert cells[gap_slots + 699 : gap_slots + 800, 2].tolist() == [IDLE] + [BUSY] * 100


@pytest.mark.parametrize("slot_ms", [1, 7])
def test_a_pause_of_a_month_is_one_block_that_takes_no_memory(slot_ms):
    air, pause = Air(1), 250_000 * 86_400 * 28
    runs = [Samples(0, air.iq()[:125_000]), Samples(pause + 125_000, air.iq()[125_000:])]
    _, gap, after = air.source(runs, slot_ms=slot_ms).blocks()
    assert gap.is_long_gap
    assert after.end_slot == (pause + 250_000) // (250 * slot_ms)
    assert (after.cells[1:] == IDLE).mean() > 0.995


@pytest.mark.parametrize("sample_format", SampleFormat)
@pytest.mark.parametrize("slot_ms", [1, 7])
def test_levels_are_those_of_the_air(sample_format, slot_ms):
    air = Air(1.4).tone(-60_000, 20, 0.7)
    runs, on_air = cut(air.iq(sample_format), range(0, 350_001, 2500)), Spans()
    on_air.add(50, 52)
    options = {"sample_format": sample_format, "slot_ms": slot_ms, "on_air": on_air}
    blocks = list(air.source(runs, levels_wanted=levels_wanted(), **options).blocks())
    noise_dbfs = 10 * np.log10(2 * 4**2 / 127.5**2 * 25_000 / 250_000)
    assert blocks[0].floor_dbfs is None
    assert blocks[-1].floor_dbfs is blocks[-2].floor_dbfs
    np.testing.assert_allclose(blocks[-1].floor_dbfs, np.full(8, noise_dbfs), atol=0.4)

    levels_dbfs = np.concatenate([block.levels_dbfs for block in blocks])
    assert np.flatnonzero(np.isnan(levels_dbfs).any(axis=1)).tolist() == [50, 51]
    means_dbfs = 10 * np.log10(np.mean(10 ** (levels_dbfs[707 // slot_ms :] / 10), axis=0))
    np.testing.assert_allclose(means_dbfs, noise_dbfs + 20.04 * (np.arange(8) == 1), atol=0.2)
    assert all(block.levels_dbfs is None for block in air.source(runs, **options).blocks())


def test_heartbeats_and_the_origin_pass_through():
    air = Air(0.01)
    runs = [Samples(0, air.iq(), 5.0), Samples(2500, air.iq()[:0], 5.1, Status.NO_SDR)]
    first, heartbeat = air.source(runs).blocks()
    assert (first.origin_s, first.fault) == (5.0, None)
    assert (heartbeat.first_slot, heartbeat.cells.shape) == (10, (0, 8))
    assert (heartbeat.origin_s, heartbeat.fault) == (5.1, Status.NO_SDR)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("sample_format", "value"),
    [
        *((SampleFormat.CU8, value) for value in (0, 127, 255)),
        (SampleFormat.CS16, 0),
        *((SampleFormat.CF32, value) for value in (0, 0.5, np.nan, np.inf)),
    ],
)
@pytest.mark.parametrize("first_slot", [0, 400])
def test_frozen_samples_are_unknown_and_do_no_lasting_harm(sample_format, value, first_slot):
    air = Air(1.5)
    iq = air.tone(air.offset_hz(2), 10).iq(sample_format)
    iq[250 * first_slot : 250 * 800] = value
    cells, status = read(air.source([Samples(0, iq)], sample_format=sample_format))
    assert (cells[first_slot + 1 : 800] == UNKNOWN).all()
    assert (status[first_slot + 1 : 800] == Status.STALE).all()
    assert (cells[1000:] == (np.arange(8) == 2)).mean() > 0.998


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, -np.inf, 3e38])
def test_one_wild_float_costs_one_slot(value):
    air = Air(0.6)
    iq = air.iq(SampleFormat.CF32)
    iq[250 * 415 + 100, 1] = value
    cells = air.cells([Samples(0, iq)], sample_format=SampleFormat.CF32)
    assert (cells[415] == UNKNOWN).all()
    assert (cells[416:] == IDLE).mean() > 0.998


@pytest.mark.parametrize("clips", [True, False])
def test_our_own_transmission_moves_nothing_and_blames_no_one(clips):
    air = Air(1.5)
    air.tone(air.offset_hz(1), 6).band(-125e3, 125e3, 40 if clips else 6, 0.5, 0.9)
    on_air = Spans()
    source = air.source(cut(air.iq(), range(0, 375_001, 2500)), on_air=on_air)
    blocks = []
    for block in source.blocks():
        blocks.append(block)
        if block.end_slot == 490:
            on_air.add(500, 900)
    cells = np.concatenate([block.cells for block in blocks])
    assert (np.concatenate([statuses(block) for block in blocks])[200:] == Status.OK).all()
    assert (cells[500:900] == UNKNOWN).all()
    own_signal = np.concatenate([one.own_signal for one in blocks if one.own_signal is not None])
    assert own_signal[:400].tolist() == 400 * [8 * [clips]]
    assert not own_signal[401:].any()
    assert (cells[901:1000] == (np.arange(8) == 1)).mean() > 0.995


@pytest.mark.parametrize(
    ("noise_lsb", "sample_format", "warnings"),
    [(0.7, SampleFormat.CU8, 1), (1.2, SampleFormat.CU8, 0), (0.7, SampleFormat.CF32, 0)],
)
def test_too_little_gain_is_reported_once(noise_lsb, sample_format, warnings, caplog):
    air = Air(1, noise_lsb=noise_lsb)
    runs = cut(air.iq(sample_format), range(0, 250_001, 2500))
    with caplog.at_level(logging.WARNING):
        air.cells(runs, sample_format=sample_format)
    assert caplog.text.count("Raise --gain") == warnings


def test_it_describes_and_closes_its_source():
    iq, channels = Runs(Capture(CENTER_HZ, 250_000), [], duration_s=3.0), Air(0).channels
    source = DetectedSource(iq, channels, slot_ms=2, false_alarm_rate=0.01)
    assert source.band == Band(channels.centers_hz, 2, SensingErrors(false_alarm_rate=0.01))
    assert source.duration_s == 3.0
    source.close()
    assert iq.closed


@pytest.mark.parametrize(
    ("options", "message"), [({"false_alarm_rate": 0}, "false-alarm"), ({"hang_ms": -1}, "hang")]
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Air(0).source(**options)
