"""Choosing and opening a dongle, and the life of its reader process."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError, RunError
from tests.device.receivers.listening import Listener, assert_true_time, eventually, supervised


def readers(parent):
    """The ids of a process's children that read a dongle."""
    found = set()
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            is_child = f"\nPPid:\t{parent}\n" in status.read_text()
            if is_child and b"dongle.reader" in status.with_name("cmdline").read_bytes():
                found.add(int(status.parent.name))
        except OSError:
            continue  # It ended meanwhile.
    return found


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize(("selector", "index"), [("77", 2), ("#1", 1)])
def test_a_dongle_is_chosen_by_serial_or_index(standin, selector, index):
    standin.configure(serials="5,5,77")
    with supervised(selector):
        assert standin.calls("open") == [index]


@pytest.mark.parametrize(
    ("serials", "selector", "error", "message"),
    [
        ("", "", RunError, "No RTL-SDR dongle was found"),
        ("5,6", "", InputError, r"2 dongles are plugged in: #0 \(.*serial 5\), #1 \(.*serial 6\)"),
        ("5,6,5", "5", InputError, r"2 dongles have the serial number 5: #0 .*, #2 .*#INDEX"),
        ("5", "6", RunError, r"No dongle matches rtlsdr:6\. There are: #0 \(.*serial 5\)"),
        ("5", "#1", RunError, "No dongle matches rtlsdr:#1"),
    ],
)
def test_it_lists_the_dongles_and_does_not_guess(standin, serials, selector, error, message):
    standin.configure(serials=serials)
    with pytest.raises(error, match=message):
        supervised(selector)
    assert standin.calls("open") == []
    assert readers(os.getpid()) == set()


@pytest.mark.parametrize(
    ("fault", "selector", "message"),
    [
        ("denied", "", "no permission.*udev"),
        ("denied", "00000001", "no permission.*udev"),
        ("dvb", "", "DVB.*modprobe -r dvb_usb_rtl28xxu"),
        ("claimed", "", "Another process.*fuser"),
        ("crash", "", "hung or crashed"),
    ],
)
def test_a_failure_to_open_names_its_cause(standin, capfd, fault, selector, message):
    standin.inject(fault)
    with pytest.raises(RunError, match=message):
        supervised(selector)
    assert capfd.readouterr() == ("", "")


def test_a_frequency_beyond_the_tuner_is_an_error(standin):
    with pytest.raises(RunError, match=r"2000000000 Hz.*tuner's range"):
        supervised(capture=Capture(2_000_000_000, 2_400_000))


def test_a_missing_library_says_what_to_install(tmp_path, monkeypatch):
    for name in ("librtlsdr.so", "librtlsdr.so.0"):
        (tmp_path / name).touch()  # The loader stops at these, and never finds the system's.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    with pytest.raises(RunError, match="apt install rtl-sdr"):
        supervised()


def test_a_library_near_the_working_directory_is_not_loaded(tmp_path, monkeypatch, standin_library):
    shutil.copy(standin_library / "librtlsdr.so", tmp_path)
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "librtlsdr.so.0").touch()  # Hides the system's, as above.
    (tmp_path / "work" / "librtlsdr.so").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "work"))
    monkeypatch.chdir(tmp_path / "work")
    with pytest.raises(RunError, match="apt install rtl-sdr"):
        supervised()


@pytest.mark.realtime
@pytest.mark.parametrize("rate_hz", [250_000, 1_024_000, 3_200_000])
def test_blocks_last_a_tick_or_a_little_less(standin, rate_hz):
    with supervised(capture=Capture(446_000_000, rate_hz)) as source:
        listener = Listener(source)
        listener.until(lambda run: 0 < len(run.iq) < 0.041 * rate_hz)
    assert len(listener.runs[-1].iq) / rate_hz == pytest.approx(0.0395, abs=0.00051)
    assert standin.calls("set_tuner_gain") == [300]
    assert standin.calls("set_freq_correction") == []


@pytest.mark.realtime
def test_the_reader_is_small_quiet_and_out_of_reach_of_ctrl_c(standin, capfd):
    with supervised() as source:
        standin.inject("chatter")  # Soon more than a pipe holds.
        listener = Listener(source)
        listener.wait(0.4)
        listener.until_fresh()
        [reader] = readers(os.getpid())
        assert "numpy" not in Path(f"/proc/{reader}/maps").read_text()
        assert os.getpgid(reader) != os.getpgid(0)
    assert not is_running(reader)
    assert standin.calls("open") == standin.calls("close") == [0]
    assert capfd.readouterr() == ("", "")


@pytest.mark.realtime
def test_a_paused_reader_loses_only_what_its_buffers_could_not_hold(standin, air):
    standin.play(air.path)
    with supervised() as source:
        listener = Listener(source)
        listener.until_fresh()
        [reader] = readers(os.getpid())
        for pause_s, loses in ((0.15, False), (0.8, True)):
            os.kill(reader, signal.SIGSTOP)
            listener.wait(pause_s)
            os.kill(reader, signal.SIGCONT)
            listener.until_fresh()
            assert bool(listener.gaps_s) == loses
    assert_true_time(listener, air)


@pytest.mark.realtime
def test_even_a_hung_reader_ends_with_a_killed_parent_and_its_bias_tee_off(standin):
    script = (
        "from tests.device.receivers.listening import supervised\n"
        "source = supervised(bias_tee=True).thing\n"
        "next(run for run in source.samples() if len(run.iq))\n"
        "input('open\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[3]}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        assert parent.stdout.readline() == b"open\n"
        [reader] = readers(parent.pid)
        standin.inject("hang")
        parent.kill()
    assert eventually(lambda: not is_running(reader))
    assert standin.calls("set_bias_tee") == [1, 0]


@pytest.mark.realtime
def test_a_reader_that_systemd_stops_turns_the_bias_tee_off(standin):
    with supervised(bias_tee=True) as source:
        Listener(source).until_fresh()
        [reader] = readers(os.getpid())
        os.kill(reader, signal.SIGTERM)
        assert eventually(lambda: not is_running(reader))
        assert standin.calls("set_bias_tee") == [1, 0]


@pytest.mark.realtime
def test_an_index_keeps_meaning_the_same_dongle(standin):
    standin.configure(serials="5,6")
    with supervised("#1") as source:
        standin.configure(serials="6,5")
        listener = Listener(source)
        standin.inject("unplug")
        listener.until(lambda _: 0 in standin.calls("get_device_count"))
        standin.heal()
        listener.until_fresh()
    assert standin.calls("open") == [1, 0]


@pytest.mark.realtime
def test_a_twin_does_not_take_the_place_of_an_unplugged_dongle(standin, caplog):
    standin.configure(serials="5,5")
    with supervised("#0") as source:
        standin.configure(serials="5")
        listener = Listener(source)
        standin.inject("unplug")
        listener.until(lambda _: 0 in standin.calls("get_device_count"))
        standin.heal()
        listener.until(lambda run: "may now be another one" in caplog.text)
    assert listener.faults[-1] is Status.NO_SDR
    assert standin.calls("open") == [0]
