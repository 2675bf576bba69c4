"""Managing a running agent over one serial cable at 115200 baud."""

import io
import json
import os
import signal
import stat
import subprocess
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_host.cli import main
from lullwatch_host.remote import client
from lullwatch_host.remote.ports import PortOptions
from lullwatch_models.bundle.archive import sha256
from tests.support import command
from tests.support.bands import simulated
from tests.support.bundles import BAD, GOOD, edited, replace, with_seed
from tests.support.cable import Cable
from tests.support.command import advice_in, assert_refused, sentence, start
from tests.support.mosquitto import eventually

pytestmark = pytest.mark.realtime

NEW = with_seed(1)
NEW_ID = sha256(NEW)


def run(*arguments):
    """In this process: starting another would cost more than any of these commands does."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main.run(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())


def succeed(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def report(*arguments):
    return json.loads(succeed(*arguments, "--json"))


@contextmanager
def monitoring(*options):
    with start("monitor", *options) as monitor:
        try:
            yield monitor.stdout
        finally:
            monitor.terminate()


@pytest.fixture
def new(tmp_path):
    (tmp_path / "new.lull").write_bytes(NEW)
    return tmp_path / "new.lull"


@pytest.fixture
def cable():
    with Cable() as cable:
        yield cable


@contextmanager
def running(cable, *options, port="--serial"):
    # The long lead lets advice outlast the stalls of a shared machine.
    options = "sim:crowded", "--realtime", "--lead-slots", 100, port, cable.agent_port, *options
    agent = start("agent", *options)
    try:
        cable.await_advice()
        yield agent
    finally:
        agent.terminate()
        agent.log = agent.communicate(timeout=20)[1]
    assert "Traceback" not in agent.log


def test_pull_train_flash_status_and_rollback_with_no_break_in_advice(cable, tmp_path):
    port, trace, site = ("--port", cable.host_port), tmp_path / "heard.csv", tmp_path / "site.lull"
    with running(cable, "--state-dir", tmp_path / "state"):
        cable.await_advice(600)
        succeed("pull", "-o", trace, *port)
        pulled = np.concatenate([block.cells for block in TraceSource(trace).blocks()])
        np.testing.assert_array_equal(pulled[:6000], simulated("crowded", 6).cells)

        site_id = command.report("train", trace, "-o", site)["id"]
        assert report("flash", site, *port) == {
            "model": site_id,
            "changed": True,
            "confirmed": True,
        }
        sent = len(cable.to_agent)
        assert not report("flash", site, *port)["changed"]
        assert len(cable.to_agent) - sent < 300

        status = report("status", *port)
        assert (status["model"], status["rollback_model"]) == (site_id, GOOD.id)
        assert (status["status"], status["trial_left_s"]) == ("OK", None)
        assert 0 < status["latency_ms"] < 100

        assert GOOD.id[:12] in succeed("rollback", *port)
        assert f"{GOOD.id[:12]}, default recipe" in succeed("status", *port)
    assert cable.seqs() == list(range(len(cable.seqs())))


def test_a_confirmed_bundle_outlasts_a_restart_and_one_on_trial_does_not(cable, new):
    port = "--port", cable.host_port
    for flash_options in (["--trial"], []):
        with running(cable) as agent:
            assert report("status", *port)["model"] == GOOD.id
            succeed("flash", new, *port, *flash_options)
            assert report("status", *port)["model"] == NEW_ID
            [*_, event] = eventually(lambda: report("history")["events"], "the event")
            assert (event["kind"], event["model"]) == ("bundle_flashed", NEW_ID)
            agent.kill()
    with running(cable):
        assert report("status", *port)["model"] == NEW_ID


def test_noise_slows_a_flash_and_a_pull_but_spoils_neither(cable, new, tmp_path):
    cable.error_rate = 1 / 2000
    with running(cable):
        succeed("flash", new, "--port", cable.host_port)
        assert report("status", "--port", cable.host_port)["model"] == NEW_ID
        eventually(lambda: cable.seqs()[-1] > 210, "2000 slots")
        succeed("pull", "-o", tmp_path / "a.csv", "--port", cable.host_port)
    pulled = np.concatenate([block.cells for block in TraceSource(tmp_path / "a.csv").blocks()])
    np.testing.assert_array_equal(pulled[:2000], simulated("crowded", 6).cells[:2000])


def test_the_agents_reason_for_a_refusal_reaches_the_user(cable, new):
    other_slot = edited(valid_for=replace(GOOD.manifest.valid_for, slot_ms=15))
    with running(cable):
        for data, words in (
            (BAD["unknown operator"][0](), "Hunch"),
            (other_slot, "slots of 15 ms"),
        ):
            new.write_bytes(data)
            assert_refused(run("flash", new, "--port", cable.host_port), 2, "agent refused", words)
        assert report("status", "--port", cable.host_port)["model"] == GOOD.id
        assert_refused(run("rollback", "--port", cable.host_port), 1, "no earlier bundle")


def test_the_radio_port_ignores_management(cable, new, monkeypatch):
    monkeypatch.setattr(client, "FIRST_PATIENCE_S", 1.5)
    with running(cable, port="--radio"):
        assert_refused(run("flash", new, "--port", cable.host_port), 1, "`--radio`")
        with monitoring("--port", cable.host_port, "--json") as lines:
            seqs = [advice["seq"] for advice in advice_in("".join(islice(lines, 81)))]
        assert len(seqs) == 81
        assert seqs[-1] - seqs[0] < 100
    assert b"\x06\x09" in cable.to_agent
    assert b"\x06\x09" not in cable.from_agent


def test_with_no_port_the_local_agent_is_found_while_it_lives(cable, new):
    link = Path(os.environ["XDG_STATE_HOME"], "lullwatch", "port")
    with running(cable, port="--radio") as agent:
        assert stat.S_IMODE(link.stat().st_mode) == 0o660
        succeed("flash", new)
        assert report("status")["model"] == NEW_ID
        assert command.succeed("monitor", "--duration", 1).startswith("$PLWA,")
        second = command.run("agent", "sim:tdma", "--state-dir", link.parent)
        assert_refused(second, 1, "Another agent")
        agent.send_signal(signal.SIGKILL)
    assert_refused(run("status", "--port", link), 1, "has stopped")
    assert_refused(run("status", "--state-dir", link.parent), 1, "No agent is running with")


def test_local_commands_work_at_once_beside_a_program_on_the_pty(cable, new, tmp_path):
    local = "--state-dir", tmp_path
    with (
        running(cable, *local),
        monitoring(*local) as lines,
        os.fdopen(os.open(tmp_path / "port", os.O_RDWR | os.O_NOCTTY), "r+b", buffering=0) as pty,
        client.connected(PortOptions(state_dir=tmp_path)) as remote,
    ):
        assert pty.readline().startswith(b"$PLWA,")
        assert next(lines).startswith("$PLWA,")
        pty.write(b"".join(map(sentence, ["PLWT,300", "PLWR,0,0", "PLWC,2"])))
        eventually(lambda: remote.status().channel == 2, "the orders")
        text = succeed("status", *local)
        for words in ("1 $PLWT, 1 $PLWC, 1 $PLWR", "0.3 s", "1 of 1 reported exchanges"):
            assert words in text

        def interrupt(*_):
            succeed("pull", "-o", tmp_path / "a.csv", "--force", "--port", tmp_path / "port")

        remote._chunk_bytes = 200  # So that another pull begins between two chunks of this one.
        assert remote.history(interrupt).end_slot > 0
        succeed("flash", new, *local)
        assert GOOD.id[:12] in succeed("rollback", *local)
        assert_refused(run("status", *local, "--port", "x"), 2, "only one")


def test_stock_smpmgr_lists_uploads_tests_and_confirms(cable, new, program):
    def smpmgr(*arguments):
        line = [program("smpmgr"), "--port", cable.host_port, "--timeout", "10", *arguments]
        options = {"env": os.environ | {"COLUMNS": "200"}, "capture_output": True, "text": True}
        done = subprocess.run(line, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    with running(cable):
        assert GOOD.id.upper() in smpmgr("image", "state-read")
        smpmgr("image", "upload", "--format", "any", new)
        assert NEW_ID.upper() in smpmgr("image", "state-read")
        smpmgr("image", "state-write", NEW_ID)
        smpmgr("os", "reset")
        assert report("status", "--port", cable.host_port)["trial_left_s"] > 0
        smpmgr("image", "state-write", "--confirm")
    with running(cable):
        assert report("status", "--port", cable.host_port)["model"] == NEW_ID
