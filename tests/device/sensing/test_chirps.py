from dataclasses import replace

import numpy as np
import pytest

from lullwatch_device.config.channels import ChirpSearch
from lullwatch_device.sensing.chirps.hindsight import with_hindsight
from lullwatch_device.sensing.tuning import split_capture
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.stream import Block, Capture, Crystal, SampleFormat, Samples
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN
from tests.device.sensing.air import CENTER_HZ
from tests.device.sensing.lora import LIMIT_DB, LoraAir


def slots(start_s, end_s):
    return slice(round(start_s * 100), round(end_s * 100))


def cut(iq, size):
    return [Samples(first, iq[first : first + size]) for first in range(0, len(iq), size)]


@pytest.mark.parametrize("factor", LIMIT_DB)
def test_payloads_at_the_decoding_limit_are_heard_either_way_up_and_off_frequency(factor):
    length_s, rng = 40 * 2**factor / 125e3, np.random.default_rng(factor)
    air = LoraAir(0.6 + 10 * (length_s + 0.2), (30_000,), rate_hz=250_000, seed=factor)
    starts_s = 0.6 + np.arange(10) * (length_s + 0.2)
    for start_s in starts_s:
        sign, error_hz = rng.choice([1, -1]), rng.choice([17_400, -17_400])
        air.packet(0, factor, LIMIT_DB[factor], start_s, sign=sign, error_hz=error_hz)
    cells, chirps = air.recorded()

    marked = [np.mean(cells[slots(s, s + length_s)] == BUSY) for s in starts_s]
    assert sum(share >= 0.6 for share in marked) >= 9
    assert {one.spreading_factor for one in chirps} == {factor}
    assert np.mean([one.snr_db for one in chirps]) == pytest.approx(LIMIT_DB[factor], abs=1.5)


@pytest.mark.parametrize(
    ("width_hz", "rate_hz", "sample_format"),
    [
        (62_500, 250_000, SampleFormat.CS8),
        (125_000, 901_234, SampleFormat.CF32),
        (250_000, 1_024_000, SampleFormat.CS16),
        (500_000, 2_048_000, SampleFormat.CU8),
    ],
)
def test_every_width_is_heard_at_any_rate_and_format(width_hz, rate_hz, sample_format):
    air = LoraAir(1.5, (-rate_hz // 5,), width_hz, rate_hz)
    end_s = air.packet(0, 10, LIMIT_DB[10], 0.6)
    cells, _ = air.recorded(sample_format=sample_format)
    assert np.mean(cells[slots(0.6, end_s)] == BUSY) > 0.7


def test_noise_is_idle():
    cells, chirps = LoraAir(20, (-70_000, 70_000)).recorded()
    assert not chirps
    assert np.mean(cells == BUSY) < 0.001


def test_a_recording_has_the_true_times_and_live_cells_only_what_was_known():
    air = LoraAir(3)
    end_s = air.packet(0, 12, -15, 1.0)
    recorded = np.flatnonzero(air.recorded()[0] == BUSY) / 100
    live = np.flatnonzero(air.cells(slot_ms=10) == BUSY) / 100
    symbol_s = 0.033
    assert (recorded[0], recorded[-1]) == pytest.approx((1.0, end_s), abs=symbol_s)
    assert 1.0 + symbol_s < live[0] < 1.0 + 5 * symbol_s
    assert end_s < live[-1] < end_s + 4 * symbol_s

    early = air.cells([Samples(0, air.iq()[air.during(0, live[0] + 0.01)])], slot_ms=10)
    assert early[-1] == BUSY


def test_nothing_depends_on_how_the_samples_are_cut():
    air = LoraAir(2.5)
    air.packet(0, 8, -9, air.packet(0, 11, -15, 0.7) + 0.3)

    def heard(size):
        blocks = list(air.source(cut(air.iq(), size), slot_ms=5).blocks())
        late = [one for block in blocks for one in block.corrections]
        assert all(
            block.first_slot < one.known_slot <= block.end_slot
            for block in blocks
            for one in block.corrections
        )
        cells = np.concatenate([block.cells for block in blocks]).tolist()
        return cells, [(one.known_slot, one.first_slot, one.cells.tolist()) for one in late]

    whole = heard(10**7)
    assert len(whole[1]) >= 3
    assert heard(997) == whole


def test_a_carrier_keying_and_frequency_shifts_are_not_chirps():
    air, rng = LoraAir(5), np.random.default_rng(1)
    air.tone(81_000, 20, 0.6, 1.4)
    for start_s in np.arange(1.6, 3, 0.01):
        air.tone(60_000, 20, start_s, start_s + rng.uniform(0.0003, 0.006))
    for start_s in np.arange(3.2, 4.8, 0.2):
        part = air.volts[air.during(start_s, start_s + 0.08)]
        shifts_hz = rng.choice([-10e3, 10e3], len(part))[np.arange(len(part)) // 26]
        part += 30 * np.exp(2j * np.pi * np.cumsum(70e3 + shifts_hz) / air.rate_hz)
    cells, chirps = air.recorded()
    air.channels = replace(air.channels, chirps=ChirpSearch.NOWHERE)
    assert not chirps
    assert np.array_equal(cells, air.recorded()[0])


@pytest.mark.parametrize("factor", [7, 12])
def test_a_strong_packet_is_not_found_next_door_in_its_image_or_at_another_factor(factor):
    air = LoraAir(2, (-300_000, -100_000, 100_000, 300_000), rate_hz=1_024_000, noise_lsb=2)
    air.packet(0, factor, 25, 0.7, 2 ** (17 - factor))
    air.volts += 0.03 * air.volts.conj()
    cells, chirps = air.recorded()
    assert {(one.channel, one.spreading_factor) for one in chirps} == {(0, factor)}
    assert np.mean([one.snr_db for one in chirps]) == pytest.approx(25, abs=1.5)
    assert np.mean(cells[:, 1:3] == BUSY) < 0.01


def test_a_weak_packet_is_heard_beside_a_strong_one_and_over_a_dc_offset():
    air = LoraAir(2.2, (0, 200_000), rate_hz=1_024_000, noise_lsb=2)
    air.packet(1, 11, 25, 0.6, 90)
    end_s = air.packet(0, 11, LIMIT_DB[11], 1.0)
    air.volts += 1.5
    assert np.mean(air.recorded()[0][slots(1.0, end_s), 0] == BUSY) > 0.7


def test_the_lanes_follow_the_receivers_crystal():
    air = LoraAir(1.6, width_hz=62_500)
    end_s = air.packet(0, 10, LIMIT_DB[10], 0.7, error_hz=-100e-6 * CENTER_HZ)
    cells, _ = air.recorded([Samples(0, air.iq(), crystal=Crystal(error_ppm=100))])
    assert np.mean(cells[slots(0.7, end_s)] == BUSY) > 0.7


def test_our_own_packet_leaves_no_mark():
    air, ours = LoraAir(2.5), Spans()
    end_s = air.packet(0, 12, 20, 1.0, 20)
    ours.add(99, round(end_s * 100) + 1)
    assert not np.any(air.cells(slot_ms=10, on_air=ours) == BUSY)


def test_a_packet_is_still_busy_just_after_a_gap_in_the_samples():
    air = LoraAir(3)
    air.packet(0, 12, -16, 1.0)
    iq = air.iq()
    runs = [Samples(0, iq[:750_000]), Samples(850_000, iq[850_000:])]
    cells = air.cells(runs, slot_ms=10)[:, 0]
    assert (cells[151:170] == UNKNOWN).all()
    assert (cells[172:225] == BUSY).all()
    assert (cells[260:] == IDLE).all()


def test_values_that_are_not_numbers_do_no_lasting_harm():
    air = LoraAir(2.5)
    end_s = air.packet(0, 10, -13, 1.5)
    iq = air.iq(SampleFormat.CF32).copy()
    iq[400_000:400_010], iq[450_000] = np.nan, np.inf
    cells, _ = air.recorded([Samples(0, iq)], sample_format=SampleFormat.CF32)
    assert np.mean(cells[slots(1.5, end_s)] == BUSY) > 0.7


@pytest.mark.parametrize(("width_hz", "factor"), [(62_500, 12), (125_000, 9), (500_000, 8)])
def test_with_no_plan_chirps_are_found_at_any_width_and_frequency(width_hz, factor):
    air = LoraAir(3, (137_000,), width_hz, 1_024_000)
    end_s = air.packet(0, factor, LIMIT_DB[factor] + 4, 0.7, max(30, width_hz >> factor))
    split = split_capture(Capture(CENTER_HZ, air.rate_hz), 8)
    air.channels = replace(split, chirps=ChirpSearch.ANYWHERE)
    cells, chirps = air.recorded()
    assert np.mean(cells[slots(0.7, end_s), 5] == BUSY) > 0.6
    assert 5 in {one.channel for one in chirps}


def test_hindsight_gives_up_what_it_holds_when_the_user_stops_it():
    def stopped():
        yield Block(0, np.zeros((5, 1), np.int8), chirps=())
        raise KeyboardInterrupt

    blocks = with_hindsight(stopped(), 10)
    assert next(blocks).end_slot == 5
    with pytest.raises(KeyboardInterrupt):
        next(blocks)
