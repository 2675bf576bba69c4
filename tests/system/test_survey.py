"""`survey`, through the installed command."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from datetime import datetime

import numpy as np
import pytest

from tests.support.command import LULLWATCH, assert_refused, report, run, start, succeed
from tests.support.recordings import bursty_iq, events_text, sweep_text

HOSTILE = "<script>alert(1)<img src=x>"
SENSORS = [(4, 0.0, 57.1), (9, 11.3, 72.9)]  # The id, the first report and the period, in s.


@pytest.fixture
def sweep_log(tmp_path):
    levels_db = np.random.default_rng(0).normal(-30, 0.3, (180, 64))
    levels_db[:, 5] += 20
    levels_db[::6, 40] += 20
    path = tmp_path / "my log's.csv"
    path.write_text(sweep_text(levels_db, 100_000_000, 25_000, hops=2))
    return path


def test_an_iq_file_is_ranked(iq_file):
    found = report("survey", iq_file)
    worst = found["channels"][-1]
    assert (worst["channel"], worst["hz"], worst["observed_s"]) == (6, 433_982_500, 3)
    assert worst["duty"] == pytest.approx(0.3, abs=0.02)
    assert (worst["burst_ms"], worst["idle_ms"]) == pytest.approx((30, 70), abs=1.5)
    assert [period["period_ms"] for period in worst["periods"]] == [pytest.approx(100, abs=0.1)]
    assert found["recommendation"]["channel"] == found["channels"][0]["channel"] != 6
    # Noise of 4 in I and in Q, over a tenth of the capture, and a tone of 15, out of 127.5.
    floor_db, tone_db = 10 * np.log10(np.array([3.2, 15**2]) / 127.5**2)
    assert [one["floor_db"] for one in found["channels"]] == pytest.approx([floor_db] * 8, abs=1)
    assert worst["signal_db"] == pytest.approx(tone_db, abs=1)
    assert (found["level_unit"], found["loud_noise_dbfs"]) == ("dBFS", None)


def test_a_loud_capture_shows_its_level_and_a_jammed_one_gets_no_recommendation(tmp_path):
    noise, path = np.random.default_rng(0).normal(0, 2, (2_500_000, 2)), tmp_path / "a_250k.cu8"
    np.rint(127.5 + 10 * noise[:250_000]).astype(np.uint8).tofile(path)
    assert "The noise is -13 dBFS over the whole capture" in succeed("survey", path)
    noise[1_250_000:] *= 10
    np.rint(127.5 + noise).astype(np.uint8).tofile(path)
    found = report("survey", path)
    assert (found["recommendation"], "JAMMED" in found["why_none"]) == (None, True)


def test_a_log_whose_floor_cannot_be_told_gets_no_recommendation(tmp_path):
    path = tmp_path / "flat.csv"
    levels_db = np.random.default_rng(0).normal(-10, 0.3, (30, 64))
    path.write_text(sweep_text(levels_db, 100_000_000, 25_000))
    assert "No channel is recommended, because the noise floor" in succeed("survey", path)


def test_the_loss_is_that_of_link_and_the_answer_is_a_name(tmp_path):
    scenario, plan = tmp_path / "two.toml", tmp_path / "plan.toml"
    scenario.write_text(
        """duration_s = 60
        emitters = [
            { kind = "periodic", channel = 0, period_ms = 120, busy_ms = 8 },
            { kind = "periodic", channel = 1, period_ms = 500, busy_ms = 60 },
        ]
        channels = { first_hz = 433.1e6, spacing_hz = 25e3, count = 2 }"""
    )
    succeed("record", f"sim:{scenario}", "-o", trace := tmp_path / "two.csv")
    plan.write_text('[channels]\nhz = [433.1e6, 433.125e6]\nwidth_hz = 25e3\nnames = ["A", "B"]')
    found = report("survey", trace, "--plan", plan, "--packet-ms", 30)
    assert (found["recommendation"]["name"], found["packet_ms"]) == ("B", 30)
    assert found["next_command"].startswith(f"lullwatch link {trace}")
    best = found["channels"][0]
    assert best["lullwatch_gains"]

    plan.write_text("[channels]\nhz = [433.125e6]\nwidth_hz = 25e3")
    schemes = report(*shlex.split(found["next_command"])[1:])["schemes"]
    for ours, theirs in (("lbt_loss", "csma"), ("lullwatch_loss", "lullwatch")):
        played = schemes[theirs]["collisions_per_try"]
        assert played["low"] <= best[ours]["share"] <= played["high"]


def test_the_text_gives_the_numbers_of_the_json(sweep_log):
    text = succeed("survey", sweep_log, "--channels", 4, "--packet-ms", 30)
    found = report("survey", sweep_log, "--channels", 4, "--packet-ms", 30)
    assert [one["duty"] for one in found["channels"]] == [0, 0, 1 / 6, 1]
    keyed = found["channels"][2]
    # A look every 10 s says nothing of 30 ms packets.
    assert found["ranked_by"] == "duty"
    assert {(one["lbt_loss"], one["lullwatch_loss"]) for one in found["channels"]} == {(None, None)}
    assert (keyed["floor_db"], keyed["signal_db"]) == pytest.approx((-30, -10), abs=0.5)
    assert (found["level_unit"], found["start_time"]) == ("dB", "2024-02-01T12:00:00")
    assert re.search(r"3 +2 +100\.98750 +16\.67% +30 min +-30\.\d", text)
    assert re.search(r"2 +50 s +10 s +60 s .* -10 ", text)
    assert "30 min from 2024-02-01 12:00:00" in text
    assert "Use channel 3, at 101.38750 MHz. It was never busy in the 30 min observed." in text
    assert text.splitlines()[-1].strip() == found["next_command"]


def test_a_short_sweep_log_asks_for_ten_sweeps(sweep_log):
    found = report("survey", sweep_log, "--packet-ms", 50, "--duration", 30)
    assert (found["recommendation"], found["needed_s"]) == (None, 100)


def test_regular_traffic_is_predictable_and_memoryless_traffic_is_not():
    [tdma], [memoryless] = (
        report("survey", f"sim:{n}", "--duration", 60)["channels"] for n in ("tdma", "memoryless")
    )
    assert (tdma["predictability"], memoryless["predictability"]) == ("high", "low")
    assert memoryless["periods"] == []


def test_the_next_command_works(sweep_log):
    commands = []
    for source in (
        [sweep_log, "--floor-db=-31"],
        ["sim:tdma", "--duration", 10, "--seed", 3],
        ["sim:memoryless", "--duration", 10],
    ):
        words = shlex.split(report("survey", *source)["next_command"])
        assert succeed(*words[1:])
        commands.append(words[1:])
    assert commands == [
        ["agent", str(sweep_log), "--floor-db=-31"],
        ["link", "sim:tdma", "--duration", "10", "--seed", "3"],
        ["eval", "sim:memoryless", "--duration", "10"],
    ]


def test_the_next_command_survives_any_name(sweep_log, program):
    name = "-$(odd)\n\N{NARROW NO-BREAK SPACE}'.csv"
    sweep_log.rename(sweep_log.with_name(name))
    command = succeed("survey", "--", name, cwd=sweep_log.parent).splitlines()[-1]
    path = f"{LULLWATCH.parent}{os.pathsep}{os.environ['PATH']}"
    shell = [program("bash"), "-c", command]
    assert b"$PLWA" in subprocess.check_output(shell, cwd=sweep_log.parent, env={"PATH": path})


def test_ctrl_c_reports_on_what_was_heard():
    samples = np.rint(bursty_iq(250_000, np.zeros(4000), 0) + 127.5).astype(np.uint8)
    with start("survey", "-", "--rate", "250k", "--json", stdin=subprocess.PIPE) as process:
        process.stdin.buffer.write(samples.tobytes())  # It returns once nearly all has been read.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        found = json.loads(process.stdout.read())
    assert (process.returncode, found["stopped_early"]) == (0, True)
    assert 3 < found["duration_s"] <= 4
    assert found["next_command"] == "lullwatch agent - --rate 250000"


@pytest.mark.realtime
def test_a_dongle_is_surveyed_and_then_gets_the_agent(standin, iq_file):
    standin.play(iq_file)
    tuning = ["--ppm", "0", "--rate", "250000", "--center", "433920000"]
    found = report("survey", "rtlsdr:", "--duration", 2, *tuning)
    assert (found["duration_s"], found["channels"][-1]["channel"]) == (2, 6)
    assert shlex.split(found["next_command"]) == ["lullwatch", "agent", "rtlsdr:", *tuning]
    assert 2 <= time.time() - datetime.fromisoformat(found["start_time"]).timestamp() < 120


def test_the_page_replaces_nothing_without_force(sweep_log, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("mine")
    assert_refused(run("survey", sweep_log, "--html", page), 2, "--force")
    assert_refused(run("survey", sweep_log, "--html", sweep_log, "--force"), 2, "also the input")
    assert page.read_text() == "mine"


def test_the_page_needs_only_the_base_install(iq_file, tmp_path):
    blocked = (
        "sys.modules.update(scipy=None, matplotlib=None, tensorflow=None, PIL=None, sigmf=None)"
    )
    command = [sys.executable, "-c", f"import sys; {blocked}; import lullwatch_host.__main__"]
    subprocess.run([*command, "survey", iq_file, "--html", tmp_path / "p.html"], check=True)
    addresses = re.findall(r'(?:href|src)="(.{5})', (tmp_path / "p.html").read_text())
    assert set(addresses) == {"data:"}


# Counts the page's scripts, then finds the brightest column of the waterfall's first row.
PROBE = """<script>
const picture = new Image(), scripts = document.scripts.length - 1;
picture.onload = () => {
  const pen = new OffscreenCanvas(picture.width, 1).getContext("2d");
  pen.drawImage(picture, 0, 0);
  const greens = pen.getImageData(0, 0, picture.width, 1).data.filter((_, n) => n % 4 == 1);
  document.body.textContent = JSON.stringify({
    scripts, images: document.images.length, text: document.body.innerText,
    size: [picture.width, picture.height], brightest: greens.indexOf(Math.max(...greens)),
    curves: document.querySelectorAll("#idle-times polyline").length,
    labels: [...document.querySelectorAll(".heat-map text")].map(one => one.getBoundingClientRect())
      .map(box => [box.height, box.left, document.documentElement.clientWidth - box.right]),
    timeline: document.querySelector("#timeline").getBoundingClientRect().height,
  }).replaceAll("<", "\\\\u003c").replaceAll(">", "\\\\u003e");
};
picture.src = document.querySelector("#waterfall image").href.baseVal;
</script>"""


def test_the_page_renders_in_chromium_and_shows_names_as_text(sweep_log, tmp_path, program):
    log, plan = sweep_log.rename(tmp_path / f"{HOSTILE}.csv"), tmp_path / f"{HOSTILE}.toml"
    plan.write_text("[channels]\nfirst_hz = 100.2e6\nspacing_hz = 4e5\ncount = 4\n")
    page = tmp_path / "page.html"
    succeed("survey", log, "--plan", plan, "--html", page)
    page.write_text(page.read_text().replace("</body>", f"{PROBE}</body>"))

    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom virtual-time-budget=5000"
    flags += " window-size=360,700"
    flags += " no-sandbox" * (os.geteuid() == 0)
    command = [program("chromium"), *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(re.search("<body>(.*)</body>", dom, re.DOTALL)[1])

    assert (seen["scripts"], seen["images"], seen["curves"]) == (0, 0, 1)
    assert (seen["size"], seen["timeline"] > 50) == ([64, 180], True)
    assert seen["brightest"] in (5, 40)
    assert (np.min([one for one in seen["labels"] if one[0]], axis=0) >= (12, 0, 0)).all()
    for words in (f"{HOSTILE}.csv", f"{HOSTILE}.toml", "Use channel 3", "16.67%", "60 s", "12:10"):
        assert words in seen["text"]


def test_the_periods_of_the_lab_s_interferers(recordings):
    [channel] = report("survey", recordings / "traces" / "periodic_interferers.csv.gz")["channels"]
    assert [one["period_ms"] for one in channel["periods"]] == pytest.approx([94.4, 102.4], abs=0.2)


def test_an_event_log_s_periods_are_named_and_its_caveat_is_kept(tmp_path):
    events = [(start + n * s, id_, 433.92) for id_, start, s in SENSORS for n in range(4)]
    log, page = tmp_path / "rtl_433.json", tmp_path / "page.html"
    log.write_text(events_text(sorted(events)))
    found = report("survey", log, "--html", page)
    named = [(one["sender"], one["period_ms"]) for one in found["channels"][0]["periods"]]
    assert named == [(f"Nexus-TH id {n}", pytest.approx(1000 * s, abs=50)) for n, _, s in SENSORS]
    for words in (found["caveat"], "Nexus-TH id 9", "72.9 s"):
        assert words in page.read_text()
    assert "Undecoded traffic is missing" in found["caveat"]
    assert (found["ranked_by"], found["channels"][0]["lbt_loss"]) == ("bursts", None)
    assert "%" not in succeed("survey", log).partition("Use channel")[0]


def test_survey_and_eval_give_one_verdict():
    source = "sim:sensor", "--duration", 20
    verdict = report("survey", *source)["verdict"].replace("the forecast", "the model")
    assert "is predictable" in verdict
    assert report("eval", *source, "--seeds", 1)["verdict"].startswith(verdict)


def test_a_sender_that_changes_channel_is_listed_once_as_a_hopper(tmp_path):
    scenario = tmp_path / "hopper.toml"
    scenario.write_text(
        'description = "A hopper"\nduration_s = 40\n'
        "channels = { first_hz = 868100000, spacing_hz = 200000, count = 4 }\n"
        '[[emitters]]\nkind = "periodic"\nperiod_ms = 430\nbusy_ms = 20\nhops = [0, 1, 3]\n'
    )
    found = report("survey", f"sim:{scenario}")
    (hopper,) = found["hoppers"]
    assert (hopper["period_ms"], hopper["channels"]) == (pytest.approx(430, abs=0.1), [0, 1, 3])
    assert not any(one["periods"] for one in found["channels"])
