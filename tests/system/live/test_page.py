"""The live page in a real browser, against a running agent."""

import csv
import re
import subprocess
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

from lullwatch_device.system import local_socket
from tests.support.command import sentence, start
from tests.support.mosquitto import eventually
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
COUNT_PIXELS = """(name) => {
  const canvas = document.querySelector("#waterfall");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const hex = getComputedStyle(canvas).getPropertyValue(name).trim();
  const wanted = parseInt("ff" + hex.slice(5) + hex.slice(3, 5) + hex.slice(1, 3), 16);
  return new Uint32Array(data.buffer).filter((pixel) => pixel === wanted).length;
}"""


@contextmanager
def running(port, folder, *arguments):
    # The long lead lets advice outlast the stalls of a shared machine.
    options = "--web", port, "--state-dir", folder, "--lead-slots", 100
    agent = start("agent", *arguments, *options, stdout=subprocess.DEVNULL)
    try:
        assert f"The page is at http://localhost:{port}/" in agent.stderr.readline()
        yield agent
    finally:
        agent.kill()
        log = agent.communicate()[1]  # It ends only once the page's server has ended too.
    assert not re.search("Traceback|page missed", log)


@pytest.fixture
def page(program):
    expect.set_options(timeout=40_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu"]
        )
        page, errors, urls = browser.new_page(viewport={"width": 360, "height": 700}), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert not errors
    assert all(url.startswith("http://127.0.0.1:") for url in urls)


def test_it_shows_the_band_says_when_the_agent_is_gone_and_finds_the_next(page, tmp_path):
    port, rows = free_port(), page.locator("tbody tr")
    (tmp_path / "band.toml").write_text(SCENARIO)
    metrics = free_port()
    with running(port, tmp_path, f"sim:{tmp_path}/band.toml", "--iq", "--metrics", metrics):
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.locator("#verdict")).to_contain_text("Best: quiet, 868.125")
        expect(rows.first).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
        expect(rows.first.locator("td").first).to_have_text(re.compile(r"^(3[89]|4[0-4])\.\d%"))
        expect(rows.last.locator("td").nth(2)).to_have_text(re.compile(r"^\u2212\d\d\.\d$"))
        expect(page.locator("#key-levels")).to_contain_text("dBFS")
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.locator("#waterfall").press("ArrowUp")
        expect(rows.first.locator("button")).to_have_attribute("aria-pressed", "true")
        eventually(lambda: page.evaluate(COUNT_PIXELS, "--busy") > 500, "bursts")
        eventually(lambda: page.evaluate(COUNT_PIXELS, "--forecast") > 200, "their forecast")
        page.keyboard.press("Space")
        expect(page.get_by_label("Pause")).to_be_checked()

        with local_socket.connect(tmp_path / "socket") as radio:
            radio.send(sentence("PLWT,20") + sentence("PLWR,1,0"))
            expect(page.locator("dl")).to_contain_text("20\u00a0ms on air; 1 of 1 lost")
            expect(page.locator("#key-ours")).to_be_visible()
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

    expect(page.get_by_role("status")).to_contain_text("The agent is gone")
    with running(port, tmp_path, "sim:tdma"):
        expect(page.locator("#state")).to_have_text("OK")
        expect(page.locator("#notice")).to_be_hidden()
        expect(rows).to_have_count(1)
