"""A duty limit over restarts, through the Python API."""

import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from lullwatch_device.api import Link, Radio
from lullwatch_device.follower import duty_ledger
from lullwatch_device.system.state_dir import default_state_dir
from tests.support import command

SETTINGS = {"packet_ms": 100, "duty_limit": 0.001}
ALLOWED = 36
"""Exchanges in an hour."""
KILLED = f"""
import os, sys
from lullwatch_device.api import Link, Radio

link = Link(Radio(send=lambda packet: None), port=sys.argv[1], **{SETTINGS})
for _ in range(20):
    link.send(b"x")
os.kill(os.getpid(), {signal.SIGKILL})
"""


@pytest.fixture
def port():
    with command.Radio() as agent:
        yield agent.port


def burst(port, most=100):
    """How many packets a new link sends at once."""
    sent = []
    with Link(Radio(send=sent.append), port=port, **SETTINGS) as link, suppress(TimeoutError):
        for _ in range(most):
            link.send(b"x", timeout_s=0)
    return len(sent)


def test_an_hours_allowance_goes_at_once_and_a_restart_gains_nothing(port):
    assert [burst(port, 20), burst(port), burst(port)] == [20, ALLOWED - 20, 0]


def test_a_kill_gains_nothing_and_costs_little(port):
    assert subprocess.run([sys.executable, "-c", KILLED, port]).returncode == -signal.SIGKILL
    assert ALLOWED - 22 <= burst(port) <= ALLOWED - 20


@pytest.mark.parametrize(
    ("has_rebooted", "uptime_s", "sent"),
    [(False, 13_700, ALLOWED), (False, 13_500, 0), (True, 3500, 0), (True, 3700, ALLOWED)],
)
def test_the_allowance_returns_once_an_hour_has_surely_passed(
    port, monkeypatch, has_rebooted, uptime_s, sent
):
    monkeypatch.setattr(duty_ledger, "_uptime_s", lambda: 10_000)
    burst(port)
    if has_rebooted:
        (path,) = default_state_dir().rglob("duty.json")
        path.write_text(path.read_text().replace('"boot":"', '"boot":"earlier'))
    monkeypatch.setattr(duty_ledger, "_uptime_s", lambda: uptime_s)
    assert burst(port) == sent


def test_with_a_damaged_record_packets_are_spread_over_the_hour(port, caplog):
    burst(port)
    (path,) = default_state_dir().rglob("duty.json")
    path.write_text("{")
    assert burst(port) <= 1
    assert "damaged" in caplog.text
