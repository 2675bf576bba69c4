"""Clipping at a level other than the format's full scale."""

import numpy as np
import pytest

from lullwatch_device.agent.sources.detected import DetectedSource
from lullwatch_device.sensing.tuning import split_capture
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture, SampleFormat, Samples
from lullwatch_models.occupancy import BUSY
from tests.device.sensing.air import CENTER_HZ, Runs, read

pytestmark = pytest.mark.kernel

CS16, CF32 = SampleFormat.CS16, SampleFormat.CF32


def heard(values, sample_format, full_scale=None, read_ahead=False):
    capture = Capture(CENTER_HZ, 250_000, sample_format, full_scale)
    iq = Runs(capture, [Samples(0, values.astype(sample_format.dtype).reshape(-1, 2))])
    return read(DetectedSource(iq, split_capture(capture, 8), slot_ms=1, read_ahead=read_ahead))


def bursts(amplitude, noise, tone_hz=37_300):
    """A tone in channel 5, for the last 30 ms of every 100."""
    n = np.arange(250_000)
    tone = amplitude * (n % 25_000 >= 17_500) * np.exp(2j * np.pi * tone_hz / 250_000 * n)
    return np.random.default_rng(0).normal(tone.view(float), noise)


@pytest.mark.parametrize("overdrive", [1.1, 3.1])
@pytest.mark.parametrize("tone_hz", [37_300, 31_250])
@pytest.mark.parametrize(
    ("sample_format", "low", "high", "scale"),
    [
        (CS16, -2048, 2047, 1),
        (CS16, -8192, 8191, 1),
        (CS16, -1500, 1650, 1),
        (CS16, -128, 127, 200),
        (SampleFormat.CS8, -90, 90, 1),
        (CF32, -2048, 2047, 1 / 2048),
        (CF32, -2048, 2048, 3.3e-7),
    ],
)
def test_clipping_anywhere_is_an_overload_and_leaves_no_ghost(
    sample_format, low, high, scale, tone_hz, overdrive
):
    codes = bursts(overdrive * high, high / 32, tone_hz).round().clip(low, high)
    cells, status = heard(codes * scale, sample_format)
    assert (status == Status.OVERLOAD).mean() == pytest.approx(0.305, abs=0.006)
    assert (cells[:, 5] == BUSY).mean() == pytest.approx(0.305, abs=0.006)
    assert (np.delete(cells, 5, axis=1) == BUSY).mean() < 0.001


@pytest.mark.parametrize("sample_format", [SampleFormat.CS8, CS16, CF32])
@pytest.mark.parametrize(("amplitude", "noise"), [(0, 0.7), (0, 25), (60, 0.7), (100, 2.5)])
def test_what_does_not_clip_is_no_overload(sample_format, amplitude, noise):
    _, status = heard(bursts(amplitude, noise).round().clip(-128, 127), sample_format)
    assert Status.OVERLOAD not in status


def test_a_glitch_does_not_hide_the_rails():
    values = bursts(3, 0.03).clip(-0.7, 0.7)
    values[1001] = 50
    assert (heard(values, CF32)[1] == Status.OVERLOAD).mean() == pytest.approx(0.305, abs=0.006)


def test_a_stated_full_scale_holds_even_if_filtering_has_blurred_the_rails():
    values = bursts(6400, 64).clip(-2048, 2047) + np.random.default_rng(1).normal(0, 5, 500_000)
    _, status = heard(values, CS16, full_scale=2048)
    assert (status == Status.OVERLOAD).mean() == pytest.approx(0.305, abs=0.006)


@pytest.mark.parametrize("read_ahead", [False, True])
@pytest.mark.parametrize(("zero", "scale"), [(127.5, 127.5), (127.4, 128)])
@pytest.mark.parametrize("name", ["pt2262", "nexus_th", "f007th_five_sensors", "tfa_twin"])
def test_a_recording_reads_the_same_as_floats(recordings, name, zero, scale, read_ahead):
    codes = np.fromfile(recordings / "iq" / f"{name}_433.92M_250k.cu8", np.uint8)
    cells, status = heard(codes, SampleFormat.CU8, read_ahead=read_ahead)
    float_cells, float_status = heard((codes - zero) / scale, CF32, read_ahead=read_ahead)
    np.testing.assert_array_equal(float_status, status)
    assert (float_cells != cells).mean() < 0.001
