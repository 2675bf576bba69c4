import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.command import Radio, advice_in, report, sentence, start, succeed


def test_an_iq_file_gets_advice_from_both_nets_for_every_frame(iq_file):
    advice = advice_in(succeed("agent", iq_file, "--json", "--per-channel"))
    assert [one["slot"] for one in advice] == list(range(30, 30 + 10 * len(advice), 10))
    assert len(advice) >= 299
    assert [advice[0][key] for key in ("status", "mode", "risk")] == ["WARMUP", "WAIT", None]
    for one in advice[150:]:
        assert (one["status"], one["hz"]) == ("OK", 433_832_500 + 25_000 * one["channel"])
        assert one["channel"] != 6
        assert one["risks"][one["channel"]] == one["risk"] < 0.05
        assert one["idle_ms"] > 100


def test_a_real_recording_gets_advice(recordings):
    path = recordings / "iq" / "f007th_five_sensors_433.92M_250k.cu8"
    given = [one for one in advice_in(succeed("agent", path, "--json")) if one["status"] == "OK"]
    assert len(given) > 100
    assert len({one["risk"] for one in given}) > 5
    assert len({one["idle_ms"] for one in given}) > 5


def test_cutting_a_file_short_changes_no_earlier_advice(iq_file, tmp_path):
    short = tmp_path / iq_file.name
    short.write_bytes(iq_file.read_bytes()[:777_777])
    early, whole = (succeed("agent", path, "--json", "--per-channel") for path in (short, iq_file))
    assert len(advice_in(early)) > 150
    assert whole.startswith(early)


def test_the_serial_lines_and_the_json_say_the_same():
    with Radio() as radio:
        agent = start("agent", "sim:crowded", "--duration", 3, "--radio", radio.port, "--json")
        lines = [fields for _, fields in zip(range(300), radio.lines(), strict=False)]
        advice = advice_in(agent.communicate(timeout=20)[0])
    for fields, one in zip(lines, advice, strict=True):
        assert fields[:4] == [str(one[key]) for key in ("seq", "channel", "hz", "mode")]
        line_ms = len(sentence(",".join(["PLWA", *fields]))) * 10 / 115.2
        assert fields[4:6] == [str(round(20 - line_ms)), "10"]
        assert int(fields[6]) == pytest.approx(1000 * one["risk"], abs=0.51)


def test_into_a_pipe_it_writes_what_a_radio_would_get():
    lines = succeed("agent", "sim:tdma", "--duration", 1).splitlines()
    assert [f"{line}\r\n".encode() for line in lines] == [sentence(line[1:-3]) for line in lines]
    assert len(lines) == 100


def imported_by_agent(*arguments):
    script = (
        "import sys; from lullwatch_host.cli.main import run; "
        "run(sys.argv[1:]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, "agent", *map(str, arguments)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "$PLWA" in output
    return set(output.splitlines()[-1].split())


def test_it_imports_neither_tensorflow_nor_scipy(iq_file):
    imported = imported_by_agent(iq_file)
    assert "lullwatch_device.formats.iq.raw" in imported
    assert not imported & {
        "tensorflow",
        "scipy._lib",
        "matplotlib",
        "lullwatch_device.receivers.reader",
    }


@pytest.mark.realtime
def test_a_live_agent_imports_only_what_it_uses(standin):
    imported = imported_by_agent("rtlsdr:", "--plan", "pmr446", "--duration", 1)
    assert "lullwatch_device.receivers" in imported
    unused = ["formats.iq", "formats.sigmf", "formats.sweep", "kiss.bridge", "fleet"]
    assert not imported & {"lullwatch_sim", "lullwatch_train", "aiohttp", "paho"}
    assert not imported & {f"lullwatch_device.{name}" for name in unused}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly(stop):
    agent = start("agent", "sim:crowded", "--json")
    output = agent.stdout.readline() + agent.stdout.readline()
    agent.send_signal(stop)
    output += agent.stdout.read()
    assert (agent.wait(timeout=20), agent.stderr.read()) == (0, "")
    assert advice_in(output)[-1]["status"] == "OK"


def test_a_closed_pipe_stops_it_cleanly():
    agent = start("agent", "sim:crowded", "--json")
    assert json.loads(agent.stdout.readline())["type"] == "start"
    agent.stdout.close()
    assert (agent.wait(timeout=20), agent.stderr.read()) == (0, "")


def test_on_a_terminal_it_shows_the_band():
    with Radio() as terminal, open(terminal.port, "w") as screen:  # noqa: PTH123
        options = {"stdout": screen, "env": os.environ | {"TERM": "xterm", "LINES": "30"}}
        agent = start("agent", "sim:crowded", "--duration", 5, **options)
        shown = b""
        while b"5.0 s" not in shown or b"WAIT" not in shown.split(b"5.0 s")[-1]:
            shown += os.read(terminal.fd, 65_536)
        assert agent.wait(timeout=20) == 0
    assert all(word in shown.decode() for word in ("433.27500", "▶", "█", "TR"))


def test_the_demo_beats_the_baselines_on_lines_it_read_back():
    result = report("demo")
    ours, always_tr = result["modes"]["lullwatch"], result["modes"]["always TR"]
    assert result["lines"] >= 2990
    assert ours["collision_rate"] < min(0.015, always_tr["collision_rate"] / 3)
    assert ours["throughput"] > 1.3 * result["modes"]["always TS"]["throughput"]
