"""What is particular to SoapySDR. `test_live` covers what it shares with the other receivers."""

from contextlib import contextmanager

import numpy as np
import pytest

from lullwatch_device.agent.sources.listening import open_listening
from lullwatch_device.config.channels import ChannelTable
from lullwatch_device.config.plan import Plan
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.soapy.capabilities import lowest_from
from lullwatch_device.receivers.soapy.source import SoapyDevice
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture, Crystal, SampleFormat
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.doctor.reception import check_reception
from lullwatch_models.errors import InputError, RunError
from lullwatch_models.occupancy import BUSY, IDLE
from tests.device.receivers.listening import Listener, supervised
from tests.support.standin import built, require_soapy

CENTER_HZ, RATE_HZ = 2_440_000_000, 2_500_000
CAPTURE = Capture(CENTER_HZ, RATE_HZ)


@pytest.fixture(scope="session")
def module(program):
    require_soapy()
    program("g++")
    return built("soapy", program)


@pytest.fixture
def other_sdr(module, standin, tmp_path, monkeypatch):
    """Puts noise and a tone, 300 kHz over the centre, on the air of `driver=standin`."""
    monkeypatch.setenv("SOAPY_SDR_PLUGIN_PATH", str(module))

    def play(tone=0, sigma=40):
        wave = tone * np.exp(2j * np.pi * 0.12 * np.arange(250_025)).view(float)
        noisy = np.random.default_rng(0).normal(wave, sigma).clip(-2048, 2047)
        noisy.round().astype("<i2").tofile(tmp_path / "air.cs16")
        standin.play(tmp_path / "air.cs16")

    play()
    return play


@contextmanager
def listening_to(source, width_hz=100_000, **plan):
    channels = ChannelTable(hz=(CENTER_HZ - 300_000, CENTER_HZ + 300_000), width_hz=width_hz)
    settings = SourceSettings(Plan(channels, sample_rate_hz=2_400_000, ppm=0, **plan))
    with open_listening(source, settings) as listening:
        yield listening


@pytest.mark.realtime
def test_the_rate_and_format_are_the_devices_and_its_settings_are_made(other_sdr, standin):
    other_sdr(tone=200)
    source = "soapy:driver=standin, LNA=8"
    with listening_to(source, gain_db=70, antenna="B", bias_tee=True) as listening:
        assert listening.opened.captures == (Capture(CENTER_HZ, RATE_HZ, SampleFormat.CS16, 2048),)
        assert listening.opened.iq.identity == "soapy driver=standin,serial=42 B bias-tee LNA=8"
        cells = np.concatenate([block.cells for block in listening.blocks(1)])
    assert ((cells[500:] == [IDLE, BUSY]).mean(axis=0) > 0.99).all()
    expected = {"bandwidth": 3_500_000, "agc": 0, "gain": 70, "LNA": 8, "antenna": ord("B")}
    assert {name: standin.calls(name) for name in expected} == {k: [v] for k, v in expected.items()}
    assert (standin.calls("biastee_rx"), standin.calls("biastee_tx")) == ([1, 0], [])


@pytest.mark.realtime
def test_clipping_is_judged_by_the_devices_full_scale(other_sdr):
    other_sdr(tone=6400)
    with listening_to("soapy:driver=standin") as listening:
        blocks = [block for block in listening.blocks(0.3) if len(block.cells)]
    assert set(blocks[-1].status) == {Status.OVERLOAD}


def test_wide_channels_get_a_faster_rate(other_sdr):
    with listening_to("soapy:driver=standin", width_hz=2_200_000) as listening:
        assert listening.opened.iq.capture.sample_rate_hz == 10_000_000


@pytest.mark.realtime
def test_even_a_tiny_overflow_is_a_gap(other_sdr, standin):
    with supervised("soapy:driver=standin", CAPTURE, ppm=-7) as source:
        listener = Listener(source)
        listener.until_fresh()
        standin.inject("overflow")
        listener.until(lambda _: listener.gaps_s)
    assert listener.runs[-1].crystal == Crystal(-7, 0)


@pytest.mark.parametrize(("gain_db", "stages"), [(48, [20, 0]), (30, [38, 0]), (4, [59, 5])])
def test_more_gain_is_less_reduction_on_an_sdrplay(other_sdr, standin, gain_db, stages):
    standin.configure(like="sdrplay")
    with supervised("soapy:driver=standin", CAPTURE, gain_db=gain_db) as source:
        assert source.gains_db == (0, 48)
    assert standin.calls("IFGR") + standin.calls("RFGR") == stages


@pytest.mark.realtime
def test_a_hackrf_s_bias_tee_is_on_in_every_visit_of_a_scan(other_sdr, standin):
    standin.configure(like="hackrf")
    channels = ChannelTable(hz=(CENTER_HZ, CENTER_HZ + 20_000_000), width_hz=100_000)
    settings = SourceSettings(Plan(channels, bias_tee=True))
    with open_listening("soapy:driver=standin", settings) as listening:
        for _ in listening.blocks(10):
            if len(visits := standin.calls("biased_to_the_end")) >= 3:
                break
    assert visits[:3] == [1, 1, 1]
    assert standin.calls("bias_tx")[-1] == 0


@pytest.mark.realtime
def test_an_airspy_that_has_stopped_is_waited_for_without_spinning(other_sdr, standin):
    standin.configure(like="airspy")
    with supervised("soapy:driver=standin", CAPTURE) as source:
        listener = Listener(source)
        listener.until_fresh()
        standin.inject("stopped")
        stopped_s = listener.until_fault(Status.NO_SDR)
        assert 0 < len(standin.calls("empty_read")) < 1000 * stopped_s
        standin.heal()
        listener.until_fresh()


@pytest.mark.realtime
@pytest.mark.parametrize(("gain_db", "fix"), [(60, "`--gain 80`"), (80, "no more gain")])
def test_doctor_suggests_a_gain_from_the_device_s_own_range(other_sdr, tmp_path, gain_db, fix):
    other_sdr(sigma=2)
    options = ListenOptions(center_hz=CENTER_HZ, gain_db=gain_db, duration_s=0.3)
    found = check_reception("soapy:driver=standin", options, tmp_path)
    assert fix in next(one.fix for one in found if one.check == "gain")


def test_an_impossible_setting_is_refused_with_what_is_offered(other_sdr):
    device = SoapyDevice("driver=standin,VGA=41")
    with pytest.raises(InputError, match=r"sample at 2\.4 MS/s\. It offers 2\.5, 10 MS/s"):
        device.capture(Capture(CENTER_HZ, 2_400_000))
    with pytest.raises(InputError, match=r"tune to 27 MHz\. It offers 70 to 6000 MHz"):
        device.capture(Capture(27_000_000, RATE_HZ))
    with pytest.raises(InputError, match=r"--gain 90`\. It offers a gain of 0 to 80 dB"):
        device.receiver([CAPTURE], FrontEnd(90), 0.01)
    with pytest.raises(InputError, match=r"VGA=41\. .*\(LNA 0 to 40 dB, VGA 0 to 40 dB\)"):
        device.receiver([CAPTURE], FrontEnd(30), 0.01)
    with pytest.raises(InputError, match="It offers the antenna A or B"):
        device.capabilities.check_front_end(FrontEnd(30, antenna="C"))


@pytest.mark.parametrize(
    ("address", "fault", "error", "message"),
    [
        ("", None, InputError, r"2 receivers match: soapy:driver=rtlsdr,serial=00000001 .*standin"),
        ("hackrf", None, InputError, "KEY=VALUE.*soapy:driver=hackrf"),
        ("DRIVER=hackrf", None, InputError, "small letters"),
        ("driver=sdrplay", None, RunError, "no module for driver=sdrplay.*SoapySDRPlay3"),
        ("driver=hakrf", None, InputError, "use one of: .*hackrf.*standin"),
        ("driver=remote", None, InputError, "own machine"),
        ("driver=rtlsdr,serial=7", None, RunError, "No receiver matches"),
        ("driver=rtlsdr", "denied", RunError, "no permission"),
        ("driver=rtlsdr", "dvb", RunError, "DVB"),
        ("driver=rtlsdr", "claimed", RunError, "Another process"),
        ("driver=rtlsdr", "crash", RunError, "hung or crashed"),
    ],
)
def test_a_failure_to_open_names_its_cause(
    other_sdr, standin, capfd, address, fault, error, message
):
    if fault:
        standin.inject(fault)
    with pytest.raises(error, match=message):
        SoapyDevice(address)
    assert capfd.readouterr() == ("", "")


def test_a_missing_library_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "libSoapySDR.so.0.8").touch()  # The loader stops here.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    with pytest.raises(RunError, match="apt install"):
        SoapyDevice("driver=hackrf")


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [([(1, 20, 1)], 3), ([(0.2, 0.3, 0), (0.9, 3.2, 0)], 2.4), ([(0.2, 0.2, 0), (1, 1, 0)], 1)],
)
def test_the_lowest_value_that_will_do(ranges, expected):
    assert lowest_from(ranges, 2.4) == expected
