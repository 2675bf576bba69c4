"""Faults in the field, as the radio sees them: through real pyrtlsdr, the agent and a pty.

The sources' and the detector's own tests go into each in more detail.
"""

import os
import re
import resource
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from lullwatch_device.config.timing import LONGEST_TICK_MS
from lullwatch_device.formats.trace.reader import TraceSource
from tests.support.command import advice_in, report, start
from tests.support.live import (
    FREE,
    LONG_LEAD,
    PATIENCE_S,
    PMR446,
    Field,
    advising,
    next_frames,
    seq,
    steady_frames,
    until,
)

pytestmark = pytest.mark.realtime

DONGLE = "rtlsdr:", *PMR446


def assert_sound(lines):
    for fields in lines:
        if fields[Field.MODE] != "WAIT":
            assert (fields[Field.STATUS], int(fields[Field.CHANNEL]) in FREE) == ("OK", True)


@pytest.mark.parametrize("kind", ["rtlsdr", "soapy"])
def test_a_blind_agent_says_why_advises_nothing_and_recovers(kind, standin, pmr446):
    standin.play(pmr446)
    faults = {"hang": "NO_SDR", "unplug": "NO_SDR", "repeat": "STUCK", "constant": "STUCK"}
    with advising(standin.source(kind), *PMR446, *LONG_LEAD) as radio:
        until(radio, "OK")
        for fault, status in (faults | {"ring 4": "STUCK"}).items():
            assert_sound(steady_frames(radio, 30)[0])
            standin.inject(fault)
            assert len(until(radio, status, within_s=2)) < 20 + 15 * ("ring" in fault)
            assert {fields[Field.MODE] for fields in next_frames(radio, 8)} == {"WAIT"}
            standin.heal()
            assert_sound(until(radio, "OK", within_s=5))


@pytest.mark.parametrize("status", ["NO_LOCK", "NO_TUNER", "OLD_DRIVER", "WRONG_RATE"])
def test_a_deaf_receiver_is_a_named_status_and_not_an_empty_band(standin, status):
    standin.inject(status.lower())
    settings = {"OLD_DRIVER": {"product": "Blog V4L"}, "WRONG_RATE": {"clock_ppm": 41_667}}
    standin.configure(**settings.get(status, {}))
    with advising(
        standin.source("rtl_tcp" if status == "WRONG_RATE" else "rtlsdr"), *PMR446
    ) as radio:
        lines = until(radio, status) + next_frames(radio, 10)
    assert {fields[Field.MODE] for fields in lines} == {"WAIT"}
    assert lines[-1][Field.STATUS] == status


def test_lost_samples_are_a_gap_and_late_ones_only_cost_advice(standin, pmr446, tmp_path):
    standin.play(pmr446)
    with advising(*DONGLE, *LONG_LEAD, "--record", tmp_path / "a.csv") as radio:
        until(radio, "OK")
        for fault in ("late 400", "lose 300"):
            lines = steady_frames(radio, 50)[0]
            standin.inject(fault)
            lines += until(radio, lambda fields: fields[Field.STATUS] != "OK") + until(radio, "OK")
            assert_sound(lines)
            # Frames that had begun by the time their samples came got no advice.
            assert sum(b - a - 1 for a, b in pairwise(map(seq, lines))) >= 20
        steady_frames(radio, 20)
    cells = np.concatenate([block.cells for block in TraceSource(tmp_path / "a.csv").blocks()])
    # The block in which the loss may lie is left out too.
    assert (cells[500:] == -1).all(axis=1).sum() == pytest.approx(300 + LONGEST_TICK_MS, abs=15)


def test_a_silent_band_and_a_chattering_driver_give_steady_lines_and_a_short_log(standin):
    standin.inject("chatter")
    agent = start("agent", *DONGLE, *LONG_LEAD, "--duration", 2, "--json")
    output, log = agent.communicate(timeout=PATIENCE_S)
    assert sum(one["status"] == "OK" for one in advice_in(output)) > 100
    assert len(log.splitlines()) <= 2, log


def test_a_peer_that_stops_reading_finds_fresh_advice_when_it_resumes():
    with advising("sim:tdma", "--realtime", "--frame-slots", 2, "--baud", 921_600) as radio:
        first = seq(until(radio, "OK")[-1])
        time.sleep(4)
        radio.forgiving = True  # Dropping the backlog cuts a line in two.
        seqs = map(seq, until(radio, lambda fields: seq(fields) > first + 2000))
    # The 4 KiB that had already reached the peer's side can't be taken back.
    assert len([number for number in seqs if number < first + 1800]) < 200


def test_echo_noise_and_a_login_prompt_hide_no_order():
    with advising("sim:crowded", "--realtime") as radio:
        until(radio, "OK")
        noise = np.random.default_rng(0).bytes(2000)
        os.write(radio.fd, b"\r\nraspberrypi login: $PLWC,1*\x00\xff\x06\x09AAAA" + noise)
        radio.say("PLWA,1,2,3,TR,6,10,4,85,3,OK")
        radio.say("PLWC,5")
        assert len(until(radio, lambda fields: fields[Field.CHANNEL] == "5")) < 50
        assert {fields[Field.CHANNEL] for fields in next_frames(radio, 30)} <= {"5", ""}


def test_a_full_disk_stops_the_recording_and_not_the_advice(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    arguments = (
        "sim:crowded",
        "--realtime",
        "--duration",
        3,
        "--json",
        "--record",
        tmp_path / "a.csv",
    )
    agent = start("agent", *arguments, preexec_fn=limit_files)
    output, log = agent.communicate(timeout=60)
    assert (agent.returncode, log.count("Advice goes on")) == (0, 1)
    assert re.search(r"The history .* can't be used", log)
    assert advice_in(output)[-1]["slot"] > 2900
    assert sum(len(block.cells) for block in TraceSource(tmp_path / "a.csv").blocks()) > 800


def test_a_recording_cut_off_without_warning_opens_up_to_its_last_two_seconds(tmp_path):
    agent = start("agent", "sim:crowded", "--realtime", "--json", "--record", tmp_path / "a.csv.gz")
    for line in agent.stdout:
        if any(one["slot"] >= 3500 for one in advice_in(line)):
            break
    agent.kill()
    agent.communicate()
    assert sum(len(block.cells) for block in TraceSource(tmp_path / "a.csv.gz").blocks()) >= 1500


def test_jumps_of_the_wall_clock_change_nothing(standin, pmr446, tmp_path, monkeypatch, program):
    library, offset, year_s = tmp_path / "date.so", tmp_path / "offset", 365 * 86_400
    source = Path(__file__).with_name("shifted_date.c")
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", library, source], check=True)
    offset.write_text(str(-year_s))
    monkeypatch.setenv("DATE_OFFSET", str(offset))
    monkeypatch.setenv("LD_PRELOAD", str(library))
    standin.play(pmr446)
    with advising(*DONGLE, *LONG_LEAD, "--record", tmp_path / "a.csv") as radio:
        lines = steady_frames(radio, 20)[0][-1:]
        started_s = time.monotonic()
        for seconds in (90 * 86_400, -3600):
            offset.write_text(str(seconds - year_s))
            lines += next_frames(radio, 50)
        took_s = time.monotonic() - started_s
    assert sum(fields[Field.STATUS] == "OK" for fields in lines) > 0.9 * 100
    assert seq(lines[-1]) - seq(lines[0]) == pytest.approx(100 * took_s, abs=15)
    # The agent did see the shifted date.
    start_time = re.search(r"\d{4}-\d\d-\d\dT[\d:+]+", (tmp_path / "a.csv").read_text())[0]
    age = datetime.now(UTC) - datetime.fromisoformat(start_time)
    assert abs(age - timedelta(seconds=year_s)) < timedelta(minutes=5)
    # The history believes the last date, for the whole run.
    history = report("history")
    age = datetime.now(UTC) - datetime.fromisoformat(history["start"])
    assert abs(age - timedelta(seconds=year_s + 3600)) < timedelta(minutes=5)
    assert history["gaps"] == []


def test_the_lead_grows_when_the_machine_keeps_stalling(standin, pmr446):
    def looks_far_ahead(fields):
        return int(fields[Field.START_MS] or 0) > 45

    standin.play(pmr446)
    with advising(*DONGLE) as radio:
        assert not looks_far_ahead(until(radio, "OK")[-1])
        give_up_s = time.monotonic() + PATIENCE_S
        while not any(map(looks_far_ahead, next_frames(radio, 15))):
            assert time.monotonic() < give_up_s
            radio.agent.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
            radio.agent.send_signal(signal.SIGCONT)
        status = report("status")
    assert 50 < status["lead_slots"] <= 100
    assert status["latency_99_ms"] > 50
