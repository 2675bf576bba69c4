"""The system's own librtlsdr and rtl_tcp, over the mock libusb."""

import socket
import struct
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pytest

from lullwatch_device.receivers.dongle.source import dongle
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.remote import rtl_tcp
from lullwatch_device.receivers.supervisor import Scanner
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture
from tests.device.receivers.listening import Listener, supervised

pytestmark = pytest.mark.realtime

RATE_HZ = 250_000
CAPTURE = Capture(446_000_000, RATE_HZ)
CARRIER_HZ = 446_056_250
STEP_HZ = 600  # The R820T's synthesiser, and the correction's whole ppm, are this coarse.


def baseband(run):
    return (run.iq - 127.5).view(complex)[:, 0]


def carrier_hz(run, capture=CAPTURE):
    """The frequency at which the carrier is heard, or None."""
    power = np.abs(np.fft.fft(baseband(run)[:2048], 16_384)) ** 2
    offset_hz = np.fft.fftfreq(len(power), 1 / capture.sample_rate_hz)[power.argmax()]
    return capture.center_hz + offset_hz if power.max() > 100 * power.mean() else None


def fresh_run(source):
    listener = Listener(source)
    listener.until_fresh()
    return listener.runs[-1]


@pytest.mark.parametrize("kind", ["rtlsdr", "rtl_tcp", "soapy"])
def test_a_failed_tuner_probe_is_no_quiet_band(mock_usb, kind):
    mock_usb.configure(no_tuner=1)
    with supervised(mock_usb.source(kind), CAPTURE) as source:
        assert next(source.samples()).fault is Status.NO_TUNER


def test_rtl_tcp_is_taken_out_of_direct_sampling_and_test_mode(mock_usb, monkeypatch):
    monkeypatch.setattr(rtl_tcp, "ANSWER_S", 15)  # It may take 5 s to get over its last client.
    mock_usb.configure(carrier_hz=CARRIER_HZ)
    url, capture = mock_usb.start_rtl_tcp(), Capture(446_000_000, 2_400_000)
    with socket.create_connection(("127.0.0.1", urlsplit(url[4:]).port)) as last_client:
        last_client.sendall(struct.pack(">BIBI", 9, 2, 7, 1))
        while bytes(range(256)) not in last_client.recv(1 << 16):
            pass
    with supervised(url, capture) as source:
        assert carrier_hz(fresh_run(source), capture) == pytest.approx(CARRIER_HZ, abs=STEP_HZ)


def test_the_crystal_is_measured_and_remembered_and_explains_the_tuning(mock_usb, tmp_path):
    mock_usb.configure(carrier_hz=CARRIER_HZ, crystal_ppm=47)
    with supervised("", CAPTURE, tmp_path) as source:
        listener = Listener(source)
        listener.until(lambda run: len(run.iq) and run.crystal.doubt_ppm < 20, within_s=60)
    assert all(abs(run.crystal.error_ppm - 47) <= run.crystal.doubt_ppm for run in listener.runs)
    assert carrier_hz(listener.runs[-1]) == pytest.approx(CARRIER_HZ * (1 - 47e-6), abs=STEP_HZ)

    with supervised("", CAPTURE, tmp_path) as source:
        assert fresh_run(source).crystal == listener.runs[-1].crystal
    with supervised("", CAPTURE, tmp_path, ppm=47) as source:
        run = fresh_run(source)
    assert (run.crystal.error_ppm, run.crystal.doubt_ppm) == (0, 0)
    assert carrier_hz(run) == pytest.approx(CARRIER_HZ, abs=STEP_HZ)


def test_visits_keep_true_time_through_slow_buffers_and_failed_retunes(mock_usb):
    keyed_s = 0.1
    mock_usb.configure(carrier_hz=CARRIER_HZ, keyed_ms=1000 * keyed_s, buffer_ms=4, fail_every=3)
    captures = [CAPTURE, Capture(450_000_000, RATE_HZ)]
    with closing(Scanner(dongle("", captures, FrontEnd(30), 0.01, retune_s=0.025))) as scanner:
        listener = Listener(scanner)
        listener.until_fresh()
        for segment in [1, 0] * 5:
            scanner.tune_to(segment)
            listener.until(lambda run, n=segment: run.visit and run.visit.segment == n)
            listener.wait(0.12 * (segment == 0))
    assert sum(run.visit.ends for run in listener.runs) == 10

    right = []
    for run in (run for run in listener.runs if len(run.iq) >= 2048):
        if run.visit.segment == 1:
            assert carrier_hz(run, captures[1]) is None
        else:
            times_s = run.origin_s + (run.first_sample + np.arange(len(run.iq))) / RATE_HZ
            right.extend((np.abs(baseband(run)) > 5.5) == (times_s // keyed_s % 2 == 0))
    # Noise alone misleads on a tenth. Visits stamped early by their set-up would on four tenths.
    assert np.mean(right) > 0.85
