"""What every live source promises, through the real driver code and against the clock."""

import re
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from lullwatch_device.receivers import checks, supervisor
from lullwatch_device.receivers.reader.parent import LocalReceiver
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError
from tests.device.receivers.listening import (
    CAPTURE,
    RATE_HZ,
    TIME_TOLERANCE_S,
    Listener,
    assert_true_time,
    eventually,
    supervised,
)

pytestmark = pytest.mark.realtime

every = pytest.mark.parametrize("kind", ["rtlsdr", "rtl_tcp", "soapy"])
local = pytest.mark.parametrize("kind", ["rtlsdr", "soapy"])


@pytest.fixture
def connect(standin, air):
    standin.play(air.path, center_hz=CAPTURE.center_hz)
    with ExitStack() as sources:

        def connect(kind, **settings):
            return Listener(sources.enter_context(supervised(standin.source(kind), **settings)))

        yield connect


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(supervisor, "PATIENCE_S", 0.5)
    monkeypatch.setattr(checks, "MAX_STUCK_S", 0.5)


@every
def test_it_tunes_and_starts_from_the_first_pull(kind, connect, standin, air):
    standin.configure(tune_ms=150)
    listener = connect(kind, gain_db=28, ppm=-50)
    time.sleep(0.5)
    pulled_at_s = time.monotonic()
    listener.wait(0.3)
    listener.until_fresh()

    assert standin.calls("set_center_freq")[-1] == CAPTURE.center_hz
    assert standin.calls("set_sample_rate")[-1] == RATE_HZ
    assert standin.calls("set_tuner_gain_mode")[-1] == 1
    assert standin.calls("set_tuner_gain")[-1] == 280
    assert standin.calls("set_freq_correction") == [-50]
    assert standin.calls("set_agc_mode") == [0]
    assert standin.calls("set_bias_tee")[-1] == 0
    assert 1 not in standin.calls("set_bias_tee")
    first = listener.runs[0]
    assert first.first_sample == 0
    assert first.origin_s > pulled_at_s - listener.source.delay_s - TIME_TOLERANCE_S
    assert min(len(run.iq) for run in listener.runs) / RATE_HZ < listener.source.delay_s < 0.1
    assert listener.gaps_s == []
    assert_true_time(listener, air)


@every
def test_late_samples_and_a_slow_consumer_lose_nothing(kind, connect, standin, air):
    listener = connect(kind)
    listener.until_fresh()
    standin.inject("late 300")
    listener.wait(0.5)
    busy_until_s = time.monotonic() + 0.6
    while time.monotonic() < busy_until_s:
        pass  # Unlike a sleep, this competes for the GIL.
    listener.until_fresh()

    assert listener.gaps_s == []
    starts = {(air.position(run) - run.first_sample) % air.LOOP_SAMPLES for run in listener.runs}
    assert len(starts) == 1
    assert_true_time(listener, air)


def test_a_consumer_that_is_behind_gets_longer_runs(connect, air):
    listener = connect("rtlsdr", block_s=0.01)
    listener.until_fresh()
    time.sleep(0.3)
    listener.until_fresh()

    longest = max(listener.runs, key=lambda run: len(run.iq))
    assert len(longest.iq) / RATE_HZ == pytest.approx(0.05, rel=0.01)
    assert air.holds(longest)
    assert listener.gaps_s == []


@every
def test_lost_samples_are_a_gap_and_later_ones_keep_true_time(kind, connect, standin, air, caplog):
    listener = connect(kind)
    listener.until_fresh()
    standin.inject("lose 300")
    listener.until(lambda _: listener.gaps_s)
    listener.until_fresh()

    assert sum(listener.gaps_s) >= 0.3
    assert_true_time(listener, air)
    assert len(standin.calls("read_async")) == 1
    assert "lost" in caplog.text


@every
@pytest.mark.parametrize("fault", ["repeat", "constant", "ring 9"])
@pytest.mark.usefixtures("impatient")
def test_stuck_samples_are_withheld_and_cause_a_reopen(kind, fault, connect, standin, air):
    listener = connect(kind)
    listener.until_fresh()
    standin.inject(fault)
    listener.until_fault(Status.STUCK)
    listener.runs[1:] = []  # A ring's first round can't be told from fresh samples.
    listener.until(lambda _: len(standin.calls("read_async")) > 1)
    listener.wait(0.7 if "ring" in fault else 0)
    assert len(listener.runs) == 1
    standin.heal()
    listener.until_fresh()

    assert listener.gaps_s[0] > 0.5
    assert_true_time(listener, air)


@local
def test_a_driver_hung_in_read_and_close_is_replaced_within_five_seconds(
    kind, connect, standin, air
):
    listener = connect(kind)
    listener.until_fresh()
    opened = len(standin.calls("open"))
    standin.inject("hang")
    waited_s = listener.until_fault(Status.NO_SDR)
    assert waited_s < 0.5
    waited_s += listener.until(lambda _: len(standin.calls("open")) > opened)
    standin.heal()
    waited_s += listener.until_fresh()

    assert waited_s < 5
    assert len(listener.faults) > 10
    assert_true_time(listener, air)


def test_a_long_unplug_is_waited_out_cheaply_and_quietly(connect, standin, air, caplog):
    listener = connect("rtlsdr")
    listener.until_fresh()
    standin.inject("unplug")
    listener.until_fault(Status.NO_SDR)
    cpu_before_s = time.process_time()
    listener.wait(2)
    assert time.process_time() - cpu_before_s < 0.1
    assert len(standin.calls("get_device_count")) <= 6
    standin.heal()

    assert listener.until_fresh() < 5
    assert_true_time(listener, air)
    assert [message.split(".")[0] for message in caplog.messages] == [
        "The dongle was unplugged, or its driver failed",
        "No RTL-SDR dongle was found",
        "The dongle is back",
    ]


@pytest.mark.usefixtures("impatient")
def test_an_unplug_that_soapy_shows_only_as_timeouts_is_waited_out(connect, standin, air, caplog):
    listener = connect("soapy")
    listener.until_fresh()
    standin.inject("unplug")
    assert listener.until_fault(Status.NO_SDR) < 0.5
    listener.until(lambda _: "No receiver matches" in caplog.text)
    standin.heal()
    assert listener.until_fresh() < 5
    assert_true_time(listener, air)


def test_reopening_leaks_no_thread_or_descriptor(connect, standin):
    def held():
        return threading.active_count(), len(list(Path("/proc/self/fd").iterdir()))

    before = held()
    listener = connect("rtlsdr")
    for _ in range(2):
        standin.inject("vanish")
        listener.until_fault(Status.NO_SDR)
        standin.heal()
        listener.until_fresh()
    listener.source.close()
    assert held() == before


def test_a_restarted_server_is_tuned_again(connect, standin, air):
    listener = connect("rtl_tcp")
    listener.until_fresh()
    standin.stop_rtl_tcp()
    assert listener.until_fault(Status.NO_SDR) < 0.5
    standin.start_rtl_tcp()

    assert listener.until_fresh() < 5
    assert standin.calls("set_center_freq").count(CAPTURE.center_hz) == 2
    assert_true_time(listener, air)


@pytest.mark.usefixtures("impatient")
def test_a_silent_server_is_given_up_on(connect, standin, caplog):
    listener = connect("rtl_tcp")
    listener.until_fresh()
    standin.inject("hang")
    listener.until(lambda _: "sent no samples" in caplog.text)
    assert Status.NO_SDR in listener.faults


def test_a_link_too_slow_for_the_rate_is_not_passed_off_as_fresh(
    connect, standin, monkeypatch, caplog
):
    monkeypatch.setattr(checks, "MAX_HELD_S", 0.5)
    standin.configure(clock_ppm=-400_000)
    listener = connect("rtl_tcp")
    listener.until(lambda _: "faster connection" in caplog.text)
    listener.until_fault()
    assert set(listener.faults) <= {Status.LAGGING, Status.WRONG_RATE}
    assert listener.runs == []


def test_a_server_with_a_rate_of_its_own_is_named_and_never_believed(connect, standin, caplog):
    standin.configure(clock_ppm=1e6 * (2.5 / 2.4 - 1))
    listener = connect("rtl_tcp")
    assert listener.until_fault(Status.WRONG_RATE) < 5
    listener.until(lambda _: len(standin.calls("read_async")) == 3)
    assert set(listener.faults) == {Status.WRONG_RATE}
    assert listener.runs == []
    assert re.search(r"delivers 2\.(49|50|51) MS/s, but was asked for 2.4 MS/s", caplog.text)


@every
def test_the_bias_tee_is_on_only_while_listening(kind, connect, standin):
    listener = connect(kind, bias_tee=True)
    assert standin.calls("set_bias_tee")[-1] == 1
    assert listener.source.identity.endswith(" bias-tee")
    listener.source.close()
    assert eventually(lambda: standin.calls("set_bias_tee")[-1] == 0)


def test_a_consumer_that_stays_away_skips_to_the_present(connect, air, monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "MAX_BACKLOG_S", 0.2)
    listener = connect("rtlsdr")
    listener.until_fresh()
    time.sleep(0.3)
    listener.until_fresh()
    assert "Processing fell" in caplog.text
    assert sum(listener.gaps_s) >= 0.2
    assert_true_time(listener, air)


@local
@pytest.mark.parametrize("status", [Status.NO_LOCK, Status.NO_TUNER], ids=lambda one: one.name)
def test_a_deaf_tuner_is_named_and_delivers_nothing_until_it_hears(kind, connect, standin, status):
    standin.inject(status.name.lower())
    listener = connect(kind)
    listener.wait(0.4)
    assert set(listener.faults) == {status}
    assert listener.runs == []
    standin.heal()
    listener.until_fresh()
    assert listener.runs[0].first_sample == 0


@local
@pytest.mark.parametrize(
    ("product", "old", "new", "cure"),
    [
        ("Blog V4", "Found Rafael Micro R828D tuner", "RTL-SDR Blog V4 Detected", "2.0 or later"),
        ("Blog V4L", "RTL-SDR Blog V4 Detected", "RTL-SDR Blog V4 Lite Detected", "2.0.3 or later"),
    ],
)
def test_a_newer_model_needs_a_library_that_knows_it(
    kind, connect, standin, caplog, product, old, new, cure
):
    standin.configure(product=product, banner=old)
    listener = connect(kind)
    listener.wait(0.2)
    assert set(listener.faults) == {Status.OLD_DRIVER}
    assert cure in caplog.text
    standin.configure(banner=new)
    assert listener.until_fresh() < 5


def test_a_bug_in_the_reopening_thread_reaches_the_consumer(connect, standin, monkeypatch):
    listener = connect("rtlsdr")
    monkeypatch.setattr(LocalReceiver, "open", lambda *_: 1 / 0)
    standin.inject("unplug")
    with pytest.raises(ZeroDivisionError):
        listener.wait(5)


@pytest.mark.parametrize("where", ["", "rtl_tcp://127.0.0.1:1"], ids=["dongle", "tcp"])
@pytest.mark.parametrize(
    ("capture", "gain_db", "ppm", "message"),
    [
        (Capture(446_000_000, 500_000), 30, 0, "can't sample at 500,000 Hz"),
        (Capture(446_000_000, 3_200_001), 30, 0, "900,001 to 3,200,000"),
        (Capture(2_450_000_000, RATE_HZ), 30, 0, "can't tune to 2,450,000,000 Hz"),
        (CAPTURE, 297, 0, "no gain of 297 dB"),
        (CAPTURE, float("nan"), 0, "no gain of nan dB"),
        (CAPTURE, 30, 5000, "5000 ppm"),
    ],
)
def test_impossible_settings_are_refused_before_opening(where, capture, gain_db, ppm, message):
    with pytest.raises(InputError, match=message):
        supervised(where, capture, gain_db=gain_db, ppm=ppm)
