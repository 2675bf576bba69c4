"""Bookings from a running agent: by the command, by a line, from Python, and from the C base."""

import subprocess
import time
from itertools import pairwise
from pathlib import Path

import pytest

from lullwatch_device.api import Link, LullwatchError, Radio
from tests.support.command import assert_refused, report, run, succeed
from tests.support.live import LONG_LEAD, PMR446, Field, advising, next_frames, until

pytestmark = pytest.mark.realtime

TESTS = Path(__file__).parents[2]
SIMULATED = "sim:weather", "--realtime", *LONG_LEAD, "--state-dir"


def test_a_booking_outlasts_a_restart_until_it_is_cancelled(tmp_path):
    def book(within="10s"):
        return "book", "--state-dir", tmp_path, "--within", within, "--packet-ms", 9000, "--in"

    with advising(*SIMULATED, tmp_path) as radio:
        next_frames(radio, 30)
        asked_s = time.time()
        first = report(*book(), "2min")
    assert 120 <= first["start_unix_s"] - asked_s < 120 + 1 + (time.time() - asked_s)
    assert (first["channel"], first["hz"]) == (0, 433_100_000)

    with advising(*SIMULATED, tmp_path) as radio:
        next_frames(radio, 30)
        same_time = f"{first['start_unix_s'] - time.time() - 1:.1f}s"
        assert_refused(run(*book(), same_time), 1, "other bookings")
        assert "cancelled" in succeed("book", "--state-dir", tmp_path, "--cancel", first["id"])
        assert "Send in" in succeed(*book(), same_time)


def test_what_a_crash_leaves_on_disk_holds_the_latest_bookings(tmp_path):
    running, crashed = tmp_path / "running", tmp_path / "crashed"
    file = running / "bookings.json"
    with advising(*SIMULATED, running) as radio:
        next_frames(radio, 30)
        for n, line in enumerate(["PLWB,1,60000,900,100,20", "PLWB,2,70000,900,9,20", "PLWX,1"]):
            radio.say(line)
            for _ in range(50):
                if not (file.exists() and file.read_text().count("origin_s") > n):
                    next_frames(radio, 20)
        crashed.mkdir()
        (crashed / file.name).write_text(file.read_text() + '\n{"vers')
    with advising(*SIMULATED, crashed) as radio:
        next_frames(radio, 30)
        assert "cancelled" in succeed("book", "--state-dir", crashed, "--cancel", 2)
        assert run("book", "--state-dir", crashed, "--cancel", 1).returncode


def test_a_line_is_answered_and_the_radio_is_kept_off_the_booked_time(tmp_path):
    with advising(*SIMULATED, tmp_path) as radio:
        next_frames(radio, 30)
        radio.say("PLWB,70000,1000,400,400,20")
        lines = until(radio, lambda fields: fields[0] == "70000")
        assert lines[-1][1:4] == ["OK", "1000", "0"]
        before = until(radio, lambda fields: len(fields) > 11 and fields[11])
        during = until(radio, lambda fields: len(fields) < 12 or not fields[11])
    frames = int(during[-1][Field.SEQ]) - int(before[-1][Field.SEQ])
    assert frames * int(before[-1][Field.FRAME_MS]) == pytest.approx(420, abs=30)
    assert {fields[Field.MODE] for fields in during[:-1]} == {"WAIT"}


def test_a_python_link_books_and_cancels(tmp_path):
    with advising(*SIMULATED, tmp_path) as radio:
        next_frames(radio, 30)
        with Link(Radio(send=lambda _: True), packet_ms=100, port=tmp_path) as link:
            booked = link.book(in_s=60, within_s=10)
            assert 59 < booked.start_s - time.monotonic() < 70
            assert (link.cancel(booked.id), link.cancel(booked.id)) == (True, False)
            with pytest.raises(LullwatchError, match="plan"):
                link.book(in_s=60, within_s=10, channels=[5])


def test_the_c_nodes_and_base_are_booked_by_an_agent_on_a_dongle(
    standin, pmr446, program, tmp_path
):
    library, star = TESTS.parent / "device/radio/src", tmp_path / "star"
    sources = TESTS / "device/radio/run_star.c", library / "plw.c", library / "plw_node.c"
    flags = "-std=c99", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"
    subprocess.run([program("cc"), *flags, f"-I{library}", *sources, "-o", star], check=True)
    standin.play(pmr446)
    with advising(standin.source("rtlsdr"), *PMR446, *LONG_LEAD) as radio:
        next_frames(radio, 30)
        wiring = {"stdin": radio.fd, "stdout": radio.fd, "stderr": subprocess.PIPE}
        done = subprocess.run([star], **wiring, text=True, timeout=60, check=True)
    *reports, errors_ppm = (line.split() for line in done.stderr.splitlines())
    starts_ms = [float(start_ms) for _, start_ms, is_booked in reports if is_booked == "1"]
    assert len(starts_ms) >= 24
    assert min(second - first for first, second in pairwise(starts_ms)) >= 40
    assert list(map(int, errors_ppm)) == pytest.approx([-10_000, 0, 5000, 10_000], abs=3000)
