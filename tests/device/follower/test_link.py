"""`lullwatch_device.api`, against a scripted agent on a pty, and its example against a real one."""

import os
import select
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from lullwatch_device.api import Link, LullwatchError, Outcome, Radio, Role
from lullwatch_device.system import state_dir
from tests.support import command

EXAMPLE = Path(__file__).parents[3] / "device/examples/send_packets.py"


class ScriptedAgent:
    """Advises frames of 20 ms. Of each ten, the one at the start of a fifth of a second is safe."""

    def __init__(self, link):
        self.orders, self.best, self._link = b"", 0, link

    def __enter__(self):
        self._end, self._stop = command.Radio(), threading.Event()
        self._link.symlink_to(self._end.port)
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._link.unlink()
        self._end.__exit__()

    def _run(self):
        frame = int(time.monotonic() * 50) + 3
        while not self._stop.wait((frame - 3) / 50 - time.monotonic()):
            start_ms, risk = round(20 * frame - 1000 * time.monotonic()), 800 * bool(frame % 10)
            if start_ms > 0:
                self._end.say(f"PLWA,0,0,1000,TS,{start_ms},20,{risk},50,{self.best},OK,100")
            while select.select([self._end.fd], [], [], 0)[0]:
                self.orders += os.read(self._end.fd, 4096)
            frame += 1


@pytest.fixture
def quiet_port():
    with command.Radio() as agent:
        yield agent.port


def wait_until(link, condition):
    give_up_s = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < give_up_s
        link.wait(0.01)


@pytest.mark.realtime
def test_the_example_runs_against_a_simulated_agent():
    agent = command.start("agent", "sim:three", "--realtime", "--packet-ms", 10)
    try:
        assert any(",OK" in line for line in iter(agent.stdout.readline, ""))
        done = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, timeout=60)
        status = command.report("status")
    finally:
        agent.terminate()
        agent.communicate(timeout=20)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("with advice") >= 8
    assert status["orders"]["PLWT"] == 10


@pytest.mark.realtime
def test_packets_go_in_safe_frames_and_still_go_while_the_agent_is_away(tmp_path):
    times_s, port = [], tmp_path / "cable"
    radio = Radio(send=lambda packet: times_s.append(time.monotonic()), is_clear=lambda: True)
    with ExitStack() as stack:
        with ScriptedAgent(port) as agent:
            link = stack.enter_context(Link(radio, packet_ms=20, port=port))
            link.wait(0.45)
            for _ in range(4):
                assert link.send(b"x", deadline_ms=2000) == Outcome.UNCONFIRMED
                link.wait(0.07)
        assert sum((time_s + 0.002) % 0.2 < 0.02 for time_s in times_s) >= 3
        assert agent.orders.count(b"$PLWT,20*") == 4

        wait_until(link, lambda: not link.has_advice)
        assert link.send(b"x", timeout_s=10) == Outcome.UNCONFIRMED
        with ScriptedAgent(port):
            wait_until(link, lambda: link.has_advice)


@pytest.mark.realtime
def test_a_link_takes_its_peer_to_a_better_channel(tmp_path):
    ours, theirs = [], []
    peer = Link(Radio(send=print, tune=theirs.append), packet_ms=5, role=Role.PEER)

    def announce(channel):
        return Outcome.DELIVERED if peer.announced(channel) else Outcome.REFUSED

    radio = Radio(send=print, tune=ours.append, announce=announce)
    with (
        peer,
        ScriptedAgent(tmp_path / "cable") as agent,
        Link(radio, packet_ms=5, role=Role.MOVE, port=tmp_path / "cable") as link,
    ):
        agent.best = 3
        wait_until(link, lambda: b"$PLWC,3*" in agent.orders)
        peer.wait(0)
    assert ours == theirs == [0, 3]


def test_a_packet_is_retried_until_the_peer_answers(quiet_port):
    answers, checks, sent = iter([False, True, False, False]), iter([False] + [True] * 4), []

    def send(packet):
        sent.append(packet)
        return next(answers)

    with Link(
        Radio(send=send, is_clear=checks.__next__), packet_ms=1, retries=1, port=quiet_port
    ) as link:
        assert (link.send(b"a"), link.send(b"b")) == (Outcome.DELIVERED, Outcome.LOST)
    assert sent == [b"a", b"a", b"b", b"b"]
    assert list(checks) == []


def test_an_agent_that_has_stopped_reading_makes_no_packet_wait_after_its_check():
    sent, (near, far) = [], os.openpty()
    with Link(Radio(send=sent.append), packet_ms=1, port=os.ttyname(far)) as link:
        os.set_blocking(far, False)
        with pytest.raises(BlockingIOError):  # noqa: PT012
            while True:
                os.write(far, bytes(1))
        waits = []
        sys.setprofile(
            lambda frame, event, called: event == "c_call" and waits.append(called.__name__)
        )
        try:
            link.send(b"x")
        finally:
            sys.setprofile(None)
    os.close(near)
    os.close(far)
    assert (sent, "write" in waits, {"select", "poll", "sleep"} & set(waits)) == (
        [b"x"],
        True,
        set(),
    )


@pytest.mark.realtime
def test_an_announcement_that_raises_is_not_repeated_on_the_same_check(tmp_path):
    calls = []

    def announce(channel):
        calls.append("announce")
        raise OSError("SPI")

    radio = Radio(
        send=print, tune=print, announce=announce, is_clear=lambda: not calls.append("check")
    )
    with (
        ScriptedAgent(tmp_path / "cable") as agent,
        Link(radio, packet_ms=5, role=Role.MOVE, port=tmp_path / "cable") as link,
    ):
        agent.best = 3
        for _ in range(2):
            with pytest.raises(OSError, match="SPI"):
                link.wait(20)
    assert calls == ["check", "announce"] * 2


@pytest.mark.parametrize("idle_ms", [2**31, 2**32 - 2000, 2**32])
def test_after_an_idle_spell_across_any_wrap_a_keep_off_is_over(quiet_port, monkeypatch, idle_ms):
    with Link(Radio(send=print), packet_ms=1, port=quiet_port) as link:
        link.keep_off(0, 60)
        monotonic = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + idle_ms / 1000)
        assert link.send(b"x", timeout_s=1) == Outcome.UNCONFIRMED


@pytest.mark.parametrize("broken", ["send", "is_clear"])
def test_a_callback_that_raises_loses_only_its_own_packet(quiet_port, broken):
    sent, faults = [], [OSError("SPI")]

    def call(name, result):
        if name == broken and faults:
            raise faults.pop()
        return result

    radio = Radio(
        send=lambda one: sent.append(call("send", one)), is_clear=lambda: call("is_clear", True)
    )
    with Link(radio, packet_ms=1, port=quiet_port) as link:
        with pytest.raises(OSError, match="SPI"):
            link.send(b"first")
        link.send(b"second")
    assert sent == [b"second"]


def test_a_packet_that_is_kept_off_times_out_and_is_never_sent(quiet_port):
    sent = []
    with Link(Radio(send=sent.append), packet_ms=1, port=quiet_port) as link:
        link.keep_off(0, 60)
        with pytest.raises(TimeoutError):
            link.send(b"first", timeout_s=0.03)
        link.keep_off(0, 0)
        link.send(b"second")
    assert sent == [b"second"]
    with pytest.raises(LullwatchError, match="closed"):
        link.send(b"third")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "No agent is running"),
        ({"port": "."}, "No agent is running with the state directory"),
        ({"port": "missing"}, "There is no port"),
        ({"role": Role.MOVE}, "`tune`"),
        ({"duty_limit": 10}, "0.01 for 1%"),
        ({"channel": -1}, "`channel`"),
    ],
)
def test_mistakes_are_explained(tmp_path, monkeypatch, settings, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(state_dir, "SERVICE_STATE_DIR", tmp_path)
    with pytest.raises(LullwatchError, match=words):
        Link(Radio(send=print), packet_ms=10, **settings)
