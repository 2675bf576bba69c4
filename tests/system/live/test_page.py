"""The live page in a real browser, against a running agent."""

# ruff: noqa: F811

import csv
import json
import re
import subprocess
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect

from lullwatch_device.system import local_socket
from tests.support.browser import AWKWARD, PHONE, browser, count_pixels, visit  # noqa: F401
from tests.support.command import report, sentence, start, succeed
from tests.support.live import PMR446
from tests.support.mosquitto import Mosquitto, eventually
from tests.support.standin import free_port

pytestmark = pytest.mark.realtime

MARKUP = "<img src=x onerror=alert(1)>"
SCENARIO = f"""
[channels]
first_hz = 868_100_000
spacing_hz = 25_000
count = 2
names = ["{MARKUP}", "quiet"]

[[emitters]]
kind = "periodic"
channel = 0
period_ms = 100
busy_ms = 40
"""


@contextmanager
def running(port, folder, *arguments):
    # The long lead lets advice outlast the stalls of a shared machine.
    options = "--web", port, "--state-dir", folder, "--lead-slots", 100
    agent = start("agent", *arguments, *options, stdout=subprocess.DEVNULL)
    try:
        assert any(f"The page is at http://localhost:{port}/" in line for line in agent.stderr)
        yield agent
    finally:
        agent.terminate()
        log = agent.communicate()[1]  # It ends only once the page's server has ended too.
    assert not re.search("Traceback| missed a", log)


def test_it_shows_the_band_says_when_the_agent_is_gone_and_finds_the_next(visit, tmp_path):
    port = free_port()
    (tmp_path / "band.toml").write_text(SCENARIO)
    metrics = free_port()
    with running(port, tmp_path, f"sim:{tmp_path}/band.toml", "--iq", "--metrics", metrics):
        page = visit(f"http://127.0.0.1:{port}/", PHONE)
        rows, waterfall = page.locator("tbody tr"), page.locator("#waterfall")
        expect(page.locator("#verdict")).to_contain_text("Best: quiet, 868.125")
        expect(rows.first).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
        expect(rows.first.locator("td").first).to_have_text(re.compile(r"^(3[89]|4[0-4])\.\d%"))
        expect(rows.last.locator("td").nth(2)).to_have_text(re.compile(r"^\u2212\d\d\.\d$"))
        expect(page.locator("#key-levels")).to_contain_text("dBFS")
        assert page.evaluate(AWKWARD) == []

        page.locator("#waterfall").press("ArrowUp")
        expect(rows.first.locator("button")).to_have_attribute("aria-pressed", "true")
        eventually(lambda: count_pixels(waterfall, "--busy") > 500, "bursts")
        eventually(lambda: count_pixels(waterfall, "--forecast") > 200, "their forecast")
        page.keyboard.press("Space")
        expect(page.get_by_label("Pause")).to_be_checked()

        with local_socket.connect(tmp_path / "socket") as radio:
            radio.send(sentence("PLWT,20") + sentence("PLWR,1,0,A"))
            expect(page.locator("dl")).to_contain_text("20\u00a0ms on air; 1 of 1 lost")
            expect(page.locator("#key-ours")).to_be_visible()
            expect(page.locator("#link")).to_contain_text("too few tries to tell")
            radio.send(sentence("PLWR,1,1,C") * 4 + sentence("PLWS,3,1,200,0"))
            expect(page.locator("#link")).to_contain_text("the radio is using plain CSMA")
            expect(page.locator("#link b")).to_have_text(
                ["75.0%", "1.25", "50 ms", "100.0%", "0.0%"]
            )
        assert re.match(r"link +There is no gain here", succeed("status", "--state-dir", tmp_path))
        direct = build_opener(ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/day.csv") as file:
            *_, busy, quiet = csv.DictReader(file.read().decode().splitlines())
        assert (busy["name"], quiet["hz"]) == (MARKUP, "868125000")
        with direct.open(f"http://127.0.0.1:{metrics}/metrics") as file:
            values = dict(re.findall(r"^lullwatch_(\S+) (\S+)$", file.read().decode(), re.M))
        floor_dbfs = float(values['noise_floor_dbfs{hz="868125000"}'])
        assert floor_dbfs == pytest.approx(float(quiet["noise_dbfs"]), abs=1.5)
        counters = 'orders_total{order="PLWT"}', "on_air_seconds_total", "collisions_total"
        assert [values[name] for name in counters] == ["1.0", "0.02", "1.0"]
        counters = 'link_tries_total{kind="control"}', 'link_lost_tries_total{kind="advised"}'
        assert [values[name] for name in (*counters, "link_following")] == ["4.0", "1.0", "0.0"]

    expect(page.get_by_role("status")).to_contain_text("The agent is gone")
    with running(port, tmp_path, "sim:tdma"):
        expect(page.locator("#state")).to_have_text("OK")
        expect(page.locator("#notice")).to_be_hidden()
        expect(rows).to_have_count(1)
        expect(page.locator("#events")).to_contain_text("The agent was not running for")
        expect(page.locator("#past-link")).to_contain_text("3 of 4 packets")


def test_a_fault_shows_with_its_real_cause_and_becomes_an_event(
    visit, standin, pmr446, program, tmp_path, request
):
    port, heard = free_port(), tmp_path / "heard"
    standin.play(pmr446)
    standin.inject("denied")
    with (
        Mosquitto(program("mosquitto"), tmp_path) as broker,
        running(port, tmp_path, "rtlsdr:", *PMR446, "--mqtt", broker.url, "--name", "mast"),
    ):
        command = [program("mosquitto_sub"), *broker.address, "-t", "+/sensors/mast/event"]
        with heard.open("w") as file:
            listener = subprocess.Popen(command, stdout=file)
        request.addfinalizer(listener.terminate)
        page = visit(f"http://127.0.0.1:{port}/")
        notice = page.get_by_role("status")
        expect(notice).to_contain_text(re.compile("can't be opened.*permission", re.I))
        standin.heal()
        expect(page.locator("#state")).to_have_text("OK")
        waterfall = page.locator("#waterfall")
        eventually(lambda: count_pixels(waterfall, "--TR") > 1000, "advice")

        later = visit(page.url)
        safe = [one.locator("tbody td:nth-child(3)") for one in (page, later)]
        expect(safe[1].first).to_have_text("0%")
        eventually(lambda: safe[0].all_text_contents() == safe[1].all_text_contents(), "one figure")
        later.close()

        standin.inject("unplug")
        expect(page.locator("#state")).to_have_text("NO_SDR")
        standin.inject("claimed")
        expect(notice).to_contain_text(re.compile("Another process is using.*Stop it first"))
        expect(waterfall).to_have_css("filter", "grayscale(1)")
        expect(page.locator("#advice")).to_have_text("No advice is being given.")
        expect(page.locator("tr.advised")).to_have_count(0)
        assert count_pixels(waterfall, "--TR") == 0
        expect(page.locator("#events")).to_contain_text(re.compile(r"\d{4}, .* GMT\+9 .*NO_SDR"))
        history = report("history", "--state-dir", tmp_path)
        [began] = [event for event in history["events"] if event.get("status") == "NO_SDR"]
        eventually(lambda: began in map(json.loads, heard.read_text().splitlines()), "the message")
    assert (history["live"], began["kind"]) == (True, "fault_began")
