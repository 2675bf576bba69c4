"""False alarms, sensitivity and the receiver's impairments."""

import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from lullwatch_device.config.channels import Channels
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import SampleFormat, Samples
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN
from tests.device.sensing.air import CENTER_HZ, Air, read

pytestmark = pytest.mark.kernel

SETTLED = 500


def test_false_alarms_meet_the_request_despite_roll_off_dc_image_and_drift():
    air = Air(30, count=15).filter(lambda position: -6 * position**4)
    air.volts *= 10 ** (np.sin(np.linspace(0, 7, len(air.volts), dtype=np.float32)) / 20)
    air.volts += 0.03j * air.volts.conj() + (3 - 2j)
    rates = (air.cells(false_alarm_rate=0.01)[SETTLED:] == BUSY).mean(axis=0)
    assert 0.0085 <= rates.mean() <= 0.012
    assert rates.max() <= 0.014
    assert rates.min() >= 0.007  # Channel 7 lies on DC, and 0 and 14 in the roll-off.


@pytest.mark.parametrize("on_s", [0.2, 0.1], ids=["steady", "keyed"])
def test_sensitivity_is_within_a_third_of_a_decibel_of_the_ideal(on_s):
    freedom = 2 * 12.5
    threshold = scipy.stats.chi2.isf(0.01, freedom)
    ideal = scipy.optimize.brentq(
        lambda snr: scipy.stats.ncx2.sf(threshold, freedom, freedom * snr) - 0.9, 0.1, 10
    )
    air, used = Air(6, count=16), [2, 6, 11, 14]
    for channel in used:
        for start_s in np.arange(0, 6, 0.2):
            air.tone(air.offset_hz(channel), 10 * np.log10(ideal) + 0.35, start_s, start_s + on_s)
    on = np.arange(6000) % 200 < 1000 * on_s
    on[:SETTLED] = False
    assert (air.cells(false_alarm_rate=0.01)[on][:, used] == BUSY).mean() >= 0.9


def test_a_short_burst_is_seen_wherever_it_falls_in_a_slot():
    air = Air(1.5)
    starts_ms = 500 + 10.02 * np.arange(50)
    for start_s in starts_ms / 1000:
        air.tone(air.offset_hz(2), 24, start_s, start_s + 50e-6)
    cells = air.cells()
    assert all(BUSY in cells[slot : slot + 2, 2] for slot in starts_ms.astype(int))
    assert all(cells[slot - 1, 2] == IDLE for slot in starts_ms.astype(int))


@pytest.mark.parametrize(
    ("rate_hz", "slot_ms", "count"),
    [
        (48_000, 1, 8),
        (44_100, 10, 8),
        (48_000, 0.25, 3),
        (250_000, 0.25, 8),
        (250_000, 0.9, 128),
        (250_000, 10, 1024),
        (250_000, 1000, 8),
        (1_024_000, 1.25, 7),
        (1_050_000, 1, 1),
        (2_048_000, 15, 69),
        (2_400_000, 1, 1024),
        (2_857_143, 1, 16),
        (20_000_000, 1, 8),
    ],
)
def test_a_burst_lands_in_its_own_slots_and_channel(rate_hz, slot_ms, count):
    first = int(np.ceil((100 if rate_hz > 3e6 else 500) / slot_ms))
    air, channel = Air((first + 4) * slot_ms / 1000, rate_hz, count=count), count // 3
    cycles = air.channels.width_hz * slot_ms / 1000
    offset_hz = air.offset_hz(channel) + air.channels.width_hz / 10
    start_s, end_s = first * slot_ms / 1000, (first + 2) * slot_ms / 1000
    air.tone(offset_hz, max(0, 20 - 10 * np.log10(cycles)), start_s, end_s)
    cells = air.cells(slot_ms=slot_ms, read_ahead=slot_ms == 1000)
    assert cells.shape == (first + 4, count)
    assert cells[[first - 1, first, first + 1, first + 3], channel].tolist() == [0, 1, 1, 0]
    before = cells[:first]
    assert (before[before != UNKNOWN] == BUSY).mean() < 0.005


@pytest.mark.parametrize("sample_format", SampleFormat)
def test_every_format_reads_alike(sample_format):
    air = Air(0.6)
    cells = air.tone(air.offset_hz(6), 10, 0.4, 0.5).cells(sample_format=sample_format)
    assert (cells[400:500, 6] == BUSY).all()
    assert (cells[200:400] == IDLE).mean() > 0.998


@pytest.mark.parametrize("scale", [1e-7, 1e7])
def test_floats_have_no_full_scale(scale):
    air = Air(0.6).tone(30_000, 10, 0.4, 0.5)
    iq = air.iq(SampleFormat.CF32)
    np.testing.assert_array_equal(
        air.cells([Samples(0, iq * np.float32(scale))], sample_format=SampleFormat.CF32),
        air.cells(sample_format=SampleFormat.CF32),
    )


def test_a_strong_signal_leaves_no_image():
    air = Air(1.5, noise_lsb=2)
    air.tone(air.offset_hz(6), 33, 0.3)
    air.volts += 0.05 * np.exp(1j) * air.volts.conj()  # An image 7 dB over the noise.
    assert (air.cells()[SETTLED:, 1] == IDLE).mean() > 0.995


def test_a_symmetric_signal_is_not_taken_for_an_image():
    air = Air(1.5, noise_lsb=2)
    air.tone(air.offset_hz(2), 28).tone(air.offset_hz(5), 28).tone(air.offset_hz(7), 28)
    assert (air.cells()[SETTLED:, 0] == IDLE).mean() > 0.995


def test_the_channel_on_dc_sees_signals_and_survives_a_jump_in_the_offset():
    air = Air(2, count=7).tone(0, 10, 0.6, 0.65).band(-8000, 8000, 25, 0.8, 1.2)
    air.volts[air.during(1.5)] += 8
    busy = air.cells()[:, 3] == BUSY
    assert busy[600:650].all()
    assert busy[801:1200].all()
    assert np.r_[busy[652:800], busy[1202:1500], busy[1650:]].sum() <= 1


@pytest.mark.parametrize(
    ("rate_hz", "count", "snr_db", "sample_format"),
    [
        *((250_000, 7, 15, sample_format) for sample_format in SampleFormat),
        (250_000, 8, 30, SampleFormat.CU8),
        (1_000_000, 159, 20, SampleFormat.CU8),
    ],
)
def test_a_carrier_on_the_centre_is_not_taken_for_the_offset(rate_hz, count, snr_db, sample_format):
    air = Air(0.9, rate_hz, count=count, noise_lsb=2.5).tone(0, snr_db, 0, 0.6)
    cells = air.cells(sample_format=sample_format)
    centre = np.abs(np.arange(count) - (count - 1) / 2) < 1
    assert (cells[:600, centre] != IDLE).all()
    assert (cells[200:600, centre] == BUSY).all()
    assert (cells[200:600, ~centre] == IDLE).mean() > 0.998
    assert (cells[750:] == IDLE).mean(axis=0).min() > 0.98


@pytest.mark.parametrize("sample_format", [SampleFormat.CU8, SampleFormat.CS8, SampleFormat.CS16])
def test_clipping_leaves_the_culprit_busy_and_the_rest_unknown(sample_format):
    air = Air(1.5)
    air.tone(air.offset_hz(5), 50, 0.5, 1.0)
    cells, status = read(air.source(sample_format=sample_format))
    assert (cells[500:1000] == np.where(np.arange(8) == 5, BUSY, UNKNOWN)).all()
    assert (status[500:1000] == Status.OVERLOAD).all()
    assert (cells[1001:] == IDLE).mean() > 0.998


def test_a_clipping_signal_outside_the_plan_leaves_no_ghost():
    air = Air(0.4, 2_400_000).tone(200_000, 45, 0.2)
    air.channels = Channels((CENTER_HZ - 600_000, CENTER_HZ - 200_000), 25_000)
    assert (air.cells()[200:] == UNKNOWN).all()


def test_hang_bridges_on_off_keying():
    air = Air(0.8)
    for start_s in (0.5, 0.51, 0.52):
        air.tone(air.offset_hz(1), 12, start_s, start_s + 0.002)
    plain = np.flatnonzero(air.cells(false_alarm_rate=1e-8)[:, 1] == BUSY)
    held = np.flatnonzero(air.cells(false_alarm_rate=1e-8, hang_ms=10)[:, 1] == BUSY)
    assert len(plain) <= 9
    assert held.tolist() == list(range(500, plain[-1] + 11))
