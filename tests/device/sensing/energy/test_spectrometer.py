from types import SimpleNamespace

import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.detector import Detector
from lullwatch_device.sensing.energy import spectrometer as kernel
from lullwatch_device.sensing.filter_bank import FilterBank
from lullwatch_device.sensing.grid import lay_out
from lullwatch_device.sensing.steps import Steps
from lullwatch_device.sensing.tuning import split_capture
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.stream import Capture, Crystal, SampleFormat, Samples
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN
from tests.device.sensing.air import Air

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("rate_hz", [2_400_000, 1_024_500])
@pytest.mark.parametrize("offsets_hz", [(-50_000, -37_500, -25_000), (90_000, -70_000, 3000)])
def test_energies_are_those_of_the_textbook_sums(rate_hz, offsets_hz, monkeypatch):
    capture, channels = Capture(0, rate_hz), Channels(offsets_hz, 12_500)
    grid = lay_out(capture, channels, slot_ms=1)
    bank = FilterBank(grid, capture, channels)
    steps = Steps(grid, bank)
    iq = np.random.default_rng(0).integers(100, 160, (rate_hz // 30, 2), np.uint8)
    dc, image, sums = 128 + 130j, 0.1 - 0.2j, []
    skew = (1 + image) / (1 - image)
    correction = (dc.real, dc.imag, -skew.imag, skew.real, abs(1 - image) ** 2, 0)
    fixed = SimpleNamespace(
        correction=lambda: correction, learn=lambda *given: sums.extend(given) or correction
    )
    monkeypatch.setattr(kernel, "CleanUp", lambda *_: fixed)
    spectrometer = kernel.Spectrometer(grid, capture, bank, steps, Spans())
    spectrometer.load(0, iq)
    assert spectrometer.measure(len(bank.first_bins)) == 32

    x = iq[:, 0] + 1j * iq[:, 1] - dc
    starts = np.array([grid.window_start(step) for step in range(32)])[:, None]
    windows = (x - image * x.conj())[starts + np.arange(grid.fft_size)] * grid.window()
    spectra = scipy.fft.fftshift(scipy.fft.fft(windows), 1) / np.linalg.norm(grid.window())
    power = np.abs(spectra) ** 2
    runs = [power[:, first : first + grid.channel_bins].sum(axis=1) for first in bank.first_bins]
    np.testing.assert_allclose(steps.energies.T, runs, rtol=1e-3)
    subbands = power.reshape(32, grid.subbands, -1).sum(axis=2)
    np.testing.assert_allclose(steps.subbands, subbands, rtol=1e-3)
    centres = spectra[:, grid.fft_size // 2] / (1 - image)
    expected = [32, centres.sum().real, centres.sum().imag, np.sum(np.abs(centres) ** 2), True]
    assert sums == pytest.approx(expected, rel=1e-3)


def test_samples_need_not_lie_in_one_piece():
    air = Air(0.3).tone(30_000, 10, 0.2)
    scattered = np.asfortranarray(air.iq())
    np.testing.assert_array_equal(air.cells([Samples(0, scattered)]), air.cells())


@pytest.mark.filterwarnings("error")
@given(
    st.sampled_from(SampleFormat),
    st.sampled_from([(12_000, 1, 3), (44_100, 7.5, 40), (250_000, 0.25, 1), (48_000, 30, 1024)]),
    st.lists(
        st.tuples(
            st.sampled_from([0, 0, 1, 777]),
            st.sampled_from([1, 100, 9000, 30_000]),
            st.sampled_from([None, 0, 1e-20, 1e-9, 0.3, 3, 1e3, 1e9]),
            st.sampled_from([Crystal(), Crystal(0, 100), Crystal(-5000, 5000)]),
        ),
        max_size=6,
    ),
)
def test_any_samples_give_valid_cells_for_all_of_their_time(sample_format, layout, pieces):
    rate_hz, slot_ms, count = layout
    capture, rng = Capture(433_000_000, rate_hz, sample_format), np.random.default_rng(0)
    detector = Detector(
        capture, split_capture(capture, count), slot_ms=slot_ms, hang_ms=2, false_alarm_rate=1e-4
    )
    end = slots = 0
    for gap, samples, size, crystal in pieces:
        if size is None:
            iq = np.frombuffer(rng.bytes(8 * samples), sample_format.dtype)[: 2 * samples]
        else:
            with np.errstate(invalid="ignore"):
                iq = rng.normal(sample_format.zero, size, 2 * samples).astype(sample_format.dtype)
        for some in detector.feed(Samples(end + gap, iq.reshape(-1, 2), crystal=crystal), True):
            assert np.isin(some.cells, [IDLE, BUSY, UNKNOWN]).all()
            slots += len(some.cells)
        end += gap + samples
    assert abs(slots - end * 1000 / rate_hz / slot_ms) < 2
