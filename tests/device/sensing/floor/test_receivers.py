"""What real receivers do to the noise: narrow filters, DC offsets, and a gain that sags."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal

from lullwatch_device.config.channels import ChirpSearch
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import SampleFormat, Samples
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN
from tests.device.sensing.air import Air

pytestmark = pytest.mark.kernel

CU8, CS16, CF32 = SampleFormat.CU8, SampleFormat.CS16, SampleFormat.CF32


def response_db(*design):
    return lambda at: 20 * np.log10(abs(scipy.signal.freqz(*design, np.pi * at)[1]) + 1e-9)


FILTERS = {
    "brick wall": lambda edge: lambda at: -200.0 * (abs(at) > edge),
    "40 dB shelf": lambda edge: lambda at: -40.0 * (abs(at) > edge),
    "slope": lambda edge: lambda at: np.interp(abs(at), [edge, edge + 0.1], [0, -60]),
    "FIR": lambda edge: response_db(scipy.signal.firwin(61, edge + 0.04), 1),
    "Chebyshev": lambda edge: response_db(*scipy.signal.cheby1(8, 0.05, edge)),
    "Butterworth": lambda edge: lambda at: -10 * np.log10(1 + (at / edge) ** 20),
}


def wide(air, count):
    """Channels across the whole capture, and how far out each one's edges are."""
    width_hz = air.rate_hz / count
    places = (np.arange(count) + 0.5) / count * 2 - 1
    centers_hz = np.mean(air.channels.centers_hz) + places * air.rate_hz / 2
    air.channels = type(air.channels)(tuple(centers_hz.round().astype(int).tolist()), width_hz)
    return abs(places) - 1 / count, abs(places) + 1 / count


@pytest.mark.parametrize(
    ("rate_hz", "count", "edge", "sample_format"),
    [
        (250_000, 10, 0.8, CS16),
        (250_000, 40, 0.75, CU8),
        (1_024_000, 80, 0.7, CF32),
        (500_000, 20, 0.65, CS16),
    ],
)
@pytest.mark.parametrize("kind", FILTERS)
def test_the_pass_band_reads_true_and_the_rest_is_unknown(
    kind, rate_hz, count, edge, sample_format, caplog
):
    air = Air(1, rate_hz, noise_lsb=2.5)
    inner, outer = wide(air, count)
    carrier, keyed = count // 2 - 2, count // 2 + 1
    air.tone(air.offset_hz(carrier), 12).tone(air.offset_hz(keyed), 12, 0.7, 0.8)
    cells = air.filter(FILTERS[kind](edge)).cells(sample_format=sample_format)[500:]
    inside = outer <= edge + 1e-9
    duties = np.select([np.arange(count) == one for one in (carrier, keyed)], [1, 0.2])
    assert UNKNOWN not in cells[:, inside]
    np.testing.assert_allclose((cells == BUSY).mean(axis=0), duties, atol=0.02)
    assert (cells[:, inner >= edge + 0.1 - 1e-9] == UNKNOWN).all()
    if (cells[:, 0] == UNKNOWN).all():
        assert f" {air.channels.centers_hz[0] / 1e6:.10g} " in caplog.text
        assert caplog.text.count("outside the receiver's pass band") == 1


@pytest.mark.parametrize(
    ("kind", "edge", "sample_format"),
    [("brick wall", 0.3, CU8), ("FIR", 0.4, CS16), ("Chebyshev", 0.5, CF32), ("slope", 0.5, CS16)],
)
def test_so_does_a_pass_band_under_half_the_capture(kind, edge, sample_format, caplog):
    air = Air(1, noise_lsb=2.5)
    inner, outer = wide(air, 20)
    cells = (
        air.tone(air.offset_hz(8), 12)
        .filter(FILTERS[kind](edge))
        .cells(sample_format=sample_format)[500:]
    )
    np.testing.assert_allclose((cells == BUSY).mean(axis=0), np.arange(20) == 8, atol=0.02)
    assert UNKNOWN not in cells[:, outer <= edge + 1e-9]
    assert (cells[:, inner >= edge + 0.1 - 1e-9] == UNKNOWN).all()
    assert "A wide signal and a filter look alike" in caplog.text


@pytest.mark.parametrize("edge", [0.5, 0.7])
def test_a_filters_edge_is_no_chirp(edge):
    air = Air(2, 300_000, noise_lsb=2.5).filter(FILTERS["FIR"](edge))
    air.channels = replace(air.channels, chirps=ChirpSearch.ANYWHERE)
    assert (air.cells(sample_format=CS16)[400:] == BUSY).mean() < 0.002


@pytest.mark.parametrize(
    ("edge", "rise_db", "noise_lsb"), [(0.7, 28, 1), (0.75, 40, 0.1), (0.25, 40, 0.02)]
)
def test_a_centred_signal_is_no_pass_band_if_it_is_loud_or_narrow(edge, rise_db, noise_lsb):
    air = Air(0.7, noise_lsb=noise_lsb).filter(lambda at: rise_db * (abs(at) < edge))
    assert (air.cells(sample_format=CS16)[400:, 3:5] == BUSY).all()


@pytest.mark.parametrize("response", [lambda at: 0 * at, lambda at: -5 * at**6])
@pytest.mark.parametrize(
    ("low", "high", "rise_db"),
    [(-1, 0.6, 6), (-0.7, 1, 5), (-0.8, 0.8, 6), (-0.7, 0.7, 20), (-1, 0.7, 30), (-0.3, 0.3, 40)],
)
@pytest.mark.parametrize("rate_hz", [250_000, 1_024_000])
def test_a_wide_signal_from_the_start_is_busy_if_it_has_an_edge(
    rate_hz, low, high, rise_db, response
):
    air = Air(0.7, rate_hz, noise_lsb=0.2)
    air.filter(lambda at: response(at) + rise_db * ((low <= at) & (at <= high)))
    places = np.array([air.offset_hz(n) for n in range(8)]) * 2 / rate_hz
    covered = (low <= places - 0.099) & (places + 0.099 <= high)
    assert (air.cells(sample_format=CS16)[400:, covered] == BUSY).mean() > 0.97


@pytest.mark.parametrize("rate_hz", [250_000, 2_400_000])
@pytest.mark.parametrize(("share", "rise_db"), [(1, 10), (1, 20), (0.75, 35)])
def test_a_swept_jammer_from_the_start_shows_by_its_steady_power(rate_hz, share, rise_db):
    air = Air(1.2, rate_hz, noise_lsb=0.5)
    turns = np.cumsum(share * (np.arange(round(0.7 * rate_hz)) * 1037 / rate_hz % 1 - 0.5))
    air.volts[: len(turns)] += 0.5 * np.sqrt(2 * 10 ** (rise_db / 10)) * np.exp(2j * np.pi * turns)
    cells, status = air.heard(sample_format=CS16)
    assert IDLE not in cells[:700, 1:7]
    assert (status[1000:] == Status.OK).all()
    assert (cells[1000:] == IDLE).mean(axis=0).min() > 0.98


def test_a_wide_signal_shows_inside_a_narrow_filter():
    air = Air(0.7).band(-100e3, 75e3, 10).filter(FILTERS["slope"](0.8))
    assert (air.cells(sample_format=CS16)[400:, :7] == BUSY).all()


@pytest.mark.parametrize(
    ("response", "doubts"),
    [
        (lambda at: 10.0 * (abs(at) < 0.9), 1),
        (lambda at: 10.0 * (abs(at) < 0.75), 1),
        (FILTERS["40 dB shelf"](0.8), 1),
        (FILTERS["slope"](0.8), 0),
        (lambda at: 50.0 * (abs(at) < 0.7) - 30, 1),
        (lambda at: -8 * at**4, 0),
    ],
)
def test_what_may_be_a_filter_or_a_signal_is_named(response, doubts, caplog):
    Air(1.2, noise_lsb=1).filter(response).cells(sample_format=CS16)
    assert caplog.text.count("A wide signal and a filter look alike") == doubts


@pytest.mark.parametrize(
    ("sample_format", "noise", "offset", "carrier"),
    [
        (CS16, 20, 60, 330),
        (CS16, 2.5, -50 + 55j, 300),
        (CS16, 150, 700j, 2000),
        (CF32, 0.002, 0.03, 0.1),
        (CF32, 20, 60, 330),
    ],
)
def test_an_offset_is_idle_and_a_carrier_on_the_centre_is_busy(
    sample_format, noise, offset, carrier
):
    def centre(added):
        air = Air(1, noise_lsb=noise)
        iq = (air.volts + added).astype(np.complex64).view(np.float32).reshape(-1, 2)
        iq = iq.round().astype(np.int16) if sample_format is CS16 else iq
        return air.cells([Samples(0, iq)], sample_format=sample_format)[200:, 3:5]

    time_s = np.arange(250_000) / 250_000
    assert (centre(offset) == IDLE).mean() > 0.998
    assert (centre(carrier) == BUSY).all()
    # One that is no larger than an offset gives itself away if it comes and goes, or turns.
    keyed = centre(offset * (1 + ((time_s > 0.3) & (time_s < 0.7))))
    assert (keyed[101:500] == BUSY).all()
    assert (keyed[650:] == IDLE).mean() > 0.99
    assert (centre(offset * np.exp(2j * np.pi * 40 * time_s)) == BUSY).any(axis=1).all()


@pytest.mark.parametrize("read_ahead", [False, True])
@pytest.mark.parametrize(
    ("sag_db", "first_s", "on_s", "period_s", "release_s"),
    [
        (6, 1.2, 0.3, 1.5, 0),
        (6, 0, 0.3, 1.5, 0),
        (6, 0.02, 0.05, 0.25, 0),
        (3, 0.08, 0.02, 0.1, 0),
        (10, 0, 0.005, 0.025, 0),
        (14, 0, 0.01, 0.03, 0),
        (10, 0.5, 0.1, 0.2, 0),
        (6, 0.5, 3, 4, 0),
        (8, 0, 2.5, 5, 0),
        (8, 0.3, 0.2, 0.8, 0.15),
    ],
)
def test_a_gain_that_sags_beside_a_strong_neighbour_leaves_free_channels_free(
    sag_db, first_s, on_s, period_s, release_s, read_ahead
):
    air = Air(5, noise_lsb=2.5)
    air.tone(air.offset_hz(2), 6)
    for start_s in np.arange(first_s, 4.99, period_s):
        end_s = start_s + on_s
        air.tone(air.offset_hz(6), 27, start_s, end_s).louder(-sag_db, start_s, end_s)
        air.louder((-sag_db, 0), end_s, end_s + release_s)
    cells, status = air.heard(read_ahead=read_ahead)
    assert (status[200:] == Status.OK).all()
    assert (cells[200:, [0, 1, 3, 4]] == BUSY).mean() < 0.05
    if on_s > 1:
        assert (cells[200:, 2] == BUSY).mean() > 0.97


def test_a_deep_sag_is_no_lost_antenna(monkeypatch):
    monkeypatch.setattr("lullwatch_device.sensing.floor.noise_floor.SETTLING_S", 0.0)
    air = Air(2).tone(50_000, 28, 0.5, 1.5).louder(-12, 0.5, 1.5)
    assert (air.heard()[1][200:] == Status.OK).all()
