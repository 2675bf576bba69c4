"""The page in a real browser, through the real server, with the test in the agent's place."""

# ruff: noqa: F811

import csv
import re
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from lullwatch_device.history.database import HistoryFile
from lullwatch_device.history.entries import HistoryEvent, ListeningSetup
from lullwatch_device.services.health import AgentStatus
from lullwatch_device.values.booking import BookedExchange, BookingSummary
from lullwatch_device.values.link_proof import link_proof
from lullwatch_host.cli import main
from lullwatch_host.history import command
from lullwatch_host.web.messages import (
    AboutAgent,
    ForecastColumns,
    HeardColumns,
    LinkWords,
    PageSummary,
    UnsavedHistory,
    WaterfallUpdate,
)
from lullwatch_host.web.server_process import ServerProcess
from tests.device.history.support import MIDNIGHT_S, batch, minute
from tests.support.browser import AWKWARD, PHONE, browser, picture, visit  # noqa: F401
from tests.support.mosquitto import eventually
from tests.support.standin import free_port

CHANNELS, ADVISED = 128, 100
LONG_NAME = "Küstenfunk Süd, the harbour's relay 日本語"
NAMES = tuple(LONG_NAME if n == 5 else f"slot {n + 1}" for n in range(CHANNELS))
SETUP = ListeningSetup("rtlsdr:", tuple(902_125_000 + 125_000 * n for n in range(CHANNELS)), NAMES)
COUNTS = {"advised": 900, "advised_lost": 9, "control": 100, "control_lost": 20}
COUNTS |= {"in_time": 960, "missed": 11, "delay_ms": 31_000}
STATUS = AgentStatus(
    *("mast", {"lullwatch": "1.2.3"}, 60.0, "rtlsdr:", CHANNELS, 1.0, 10, 62, "ab" * 32, "default"),
    *(None, None, True, None, "OK", ADVISED, {"TR": 9, "late": 0}, {}, 5.0, 9.0, 0.42, 0, 0.01),
    best=ADVISED,
    collision_budget=0.01,
)
SUMMARY = PageSummary(
    STATUS,
    LinkWords.of(link_proof(COUNTS)),
    duties=[(37 * n + 5) % 128 / 127 for n in range(CHANNELS)],
    safe=[0.5] * CHANNELS,
    noise_dbfs=[-60.0] * CHANNELS,
    senders=[[(102.4, 3.0, 1)] * (n % 3) for n in range(CHANNELS)],
    lora=[[(12, 0.24, -19.0)] * (n == 1) for n in range(CHANNELS)],
    bookings=BookingSummary(3, (BookedExchange(1, 12_000, 100, 2, 5, 0.004),), 40, 2, 1.3, 0, 0),
)
PEAK_MINUTE, PEAK_CHANNEL = 200, 64


class Agent:
    def __init__(self, server, url, history):
        self.server, self.url, self.history = server, url, history
        self._unsaved = UnsavedHistory(str(history))
        self._runs = map(str, count())

    def restart(self):
        explanations = {"OK": ("All is well.", "")}
        about = AboutAgent(
            next(self._runs), "rtlsdr:", "", SETUP.channels_hz, NAMES, 1, 10, explanations
        )
        self.server.tell(self._unsaved)
        self.server.greet(about)
        self._column = 0

    def play(self, page, columns):
        """Returns once the page has had them."""
        for _ in range(columns // 100):
            cells = np.random.default_rng(self._column).random((100, CHANNELS)) < 0.2
            heard, hit = HeardColumns(self._column, cells.tobytes(), None), bytes(100 * CHANNELS)
            numbers = [self._column + n for n in range(100)]
            self._column += 100
            foreseen = ForecastColumns(numbers, ["TR"] * 100, [ADVISED] * 100, hit, hit)
            self.server.tell(WaterfallUpdate(62, heard, foreseen, []))
        mark = f"mast {self._column}"
        self.server.tell(replace(SUMMARY, status=replace(STATUS, name=mark)))

        def has_come():
            self.server.tell(self._unsaved)  # Each message pushes on what is left of those before.
            return mark in page.locator("#whose").text_content()

        eventually(has_come, "the page")


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """A day, with one busy minute on one channel, an hour's gap and a fault."""
    file, port = HistoryFile(tmp_path_factory.mktemp("web") / "history.sqlite"), free_port()
    usual = np.arange(CHANNELS) / 1000
    peak = np.where(np.arange(CHANNELS) == PEAK_CHANNEL, 0.48, usual)
    minutes = [
        minute(n, peak if n == PEAK_MINUTE else usual, setup=SETUP, link=COUNTS)
        for n in (*range(600), *range(660, 1440))
    ]
    jammed = HistoryEvent(MIDNIGHT_S + 3600, "fault_began", "Jamming began. <b>Really</b>.")
    file.save(batch(minutes, [jammed]))
    with closing(ServerProcess(str(port))) as server:
        yield Agent(server, f"http://127.0.0.1:{port}/", file.path)


@pytest.fixture
def watch(agent, visit):
    def watch(*device):
        agent.restart()
        page = visit(agent.url, *device)
        expect(page.locator("#channels tbody tr")).to_have_count(CHANNELS)
        agent.play(page, 400)
        return page

    return watch


def chosen(page):
    return page.locator("tbody tr:has([aria-pressed=true]) b")


def test_keys_work_anywhere_and_a_paused_picture_stays(agent, watch):
    page = watch()
    waterfall = page.locator("#waterfall")
    page.get_by_text("slot 2", exact=True).click()
    page.keyboard.press("ArrowDown")
    expect(chosen(page)).to_have_text("slot 3")
    page.keyboard.press("Escape")
    expect(chosen(page)).to_have_count(0)
    page.get_by_role("searchbox").press("Space")
    expect(page.get_by_label("Live")).to_be_checked()
    page.get_by_role("button", name="Next channel", exact=True).click()
    page.keyboard.press("Space")
    expect(page.get_by_label("Pause")).to_be_checked()
    expect(chosen(page)).to_have_text(NAMES[ADVISED + 1])

    paused = picture(waterfall)
    for _ in range(12):  # A minute.
        agent.play(page, 500)
    agent.restart()
    agent.play(page, 100)
    page.keyboard.press("ArrowLeft")
    assert picture(waterfall) != paused
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    stepped = picture(waterfall)
    assert len(stepped) == pytest.approx(len(paused), rel=0.1)  # An empty one packs far smaller.
    page.keyboard.press("Space")
    assert picture(waterfall) != stepped


def test_a_channel_can_be_found_and_the_order_and_theme_are_kept(agent, watch):
    page = watch()
    names = page.locator("#channels tbody tr:visible b")
    scroller, advised = (page.locator(one).bounding_box() for one in (".scroller", "tr.advised"))
    assert 0 < advised["y"] - scroller["y"] < scroller["height"]
    for typed, found in {
        "Slot 2": ["slot 2"],
        "kusten": [LONG_NAME],
        "channel 17": ["slot 18"],
        "17": ["slot 17", "slot 18"],
        "906,875 MHz": ["slot 39"],
        "906875000": ["slot 39"],
        "(": [],
    }.items():
        page.get_by_role("searchbox").fill(typed)
        expect(names).to_have_text(found)
    page.get_by_role("searchbox").fill("")

    page.get_by_role("button", name="Duty").click()
    quietest = NAMES[np.argmin(SUMMARY.duties)]
    expect(names.first).to_have_text(quietest)
    agent.restart()
    agent.play(page, 100)
    expect(page.locator("[aria-sort=ascending]")).to_have_text("Duty")
    expect(names.first).to_have_text(quietest)

    for words in (
        "send (TR)",
        "with care (TS)",
        "42% less error",
        "SF12 24.0%",
        "missed in 2",
        "1.2.3",
    ):
        expect(page.locator("main")).to_contain_text(words)
    expect(page.locator("#link")).to_contain_text("The advice helps: 1.0% of 900 advised")
    expect(page.locator("#bookings li")).to_have_text(re.compile(r"Küsten.*in 12\ss0\.4% risk"))
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def find_peak(chart):
    """The brightest pixel of the lanes, which only the top of the colours' ramp comes near."""
    return chart.evaluate("""(canvas) => {
      const { width, height } = canvas;
      const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
      const isPale = (n) => data[n] > 230 && data[n + 1] > 230 && data[n + 2] < 200;
      const at = data.findIndex((_, n) => n % 4 === 0 && isPale(n));
      return { x: (at / 4) % width + 0.5, y: Math.floor(at / 4 / width) + 0.5 };
    }""")


def test_the_history_shows_a_peak_a_gap_and_dates_and_its_csv_opens_in_excel(watch):
    page = watch()
    chart, reading = page.locator("#history canvas"), page.locator("#reading")
    expect(page.locator("#events li")).to_have_text(
        [
            "16 Jan 2027, 19:00:00 GMT+9 The agent was not running for 60 min.",
            "16 Jan 2027, 10:00:00 GMT+9 Jamming began. <b>Really</b>.",
        ]
    )
    chart.hover(position=find_peak(chart))
    expect(reading).to_contain_text(re.compile(r"12:20:00 GMT\+9.* slot 65, .*minute 48\.0%"))

    page.get_by_label("Dates").check()
    page.get_by_label("From").fill("2027-01-16T12:19")
    page.get_by_label("Until").fill("2027-01-16T12:22")
    expect(page.locator("#extent")).to_contain_text(re.compile("12:19:00.*12:22:00"))
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    data = Path(download.value.path()).read_bytes()
    rows = list(csv.DictReader(data.decode("utf-8-sig").splitlines()))
    assert (data[:3], len(rows), rows[5]["name"]) == (b"\xef\xbb\xbf", 3 * CHANNELS, LONG_NAME)
    assert rows[CHANNELS + PEAK_CHANNEL]["duty"] == "0.48"


def test_on_a_phone_every_control_works_by_touch_and_nothing_is_cut_off(watch):
    page = watch(PHONE)
    chart, reading = page.locator("#history canvas"), page.locator("#reading")
    page.get_by_label("Step back a frame").tap()
    expect(page.get_by_label("Pause")).to_be_checked()
    page.get_by_label("Previous channel", exact=True).tap()
    expect(chosen(page)).to_have_text(NAMES[ADVISED - 1])
    page.get_by_role("button", name="Follow the advice").tap()
    expect(chosen(page)).to_have_count(0)

    expect(reading).to_contain_text("17 Jan")
    chart.tap(position=find_peak(chart))
    expect(reading).to_contain_text(re.compile("12:20:00.*slot 65"))
    page.get_by_label("Read later").tap()
    expect(reading).to_contain_text(re.compile(r"12:22:00.*slot 65.*duty 6\.4%"))
    page.get_by_label("Dates").tap()
    assert page.evaluate(AWKWARD) == []


def test_the_report_fits_a_phone_and_keeps_text_as_text(agent, visit, tmp_path):
    command.run(state_dir=agent.history.parent, output=tmp_path / "week.html")
    page = visit((tmp_path / "week.html").as_uri(), PHONE)
    expect(page.locator("#events")).to_contain_text(re.compile(r"2027-01-1.*<b>Really</b>"))
    expect(page.locator("#channels")).to_contain_text(LONG_NAME)
    assert page.evaluate(AWKWARD) == []
    peak = page.locator("#duty image").evaluate("""async ({ href }) => {
      const image = Object.assign(new Image(), { src: href.baseVal });
      await image.decode();
      const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
      context.drawImage(image, 0, 0);
      const { data } = context.getImageData(0, 0, image.width, image.height);
      const at = data.findIndex((red, n) => n % 4 === 0 && red === 90) / 4;  // The ramp's end.
      return [Math.floor(at / image.width), (1440 * (at % image.width)) / image.width];
    }""")
    assert peak == [PEAK_CHANNEL, PEAK_MINUTE]


def test_a_surveys_report_fits_a_phone_and_explains_its_terms(visit, tmp_path):
    assert main.run(["survey", "sim:crowded", "--duration=5", f"--html={tmp_path}/a.html"]) == 0
    page = visit((tmp_path / "a.html").as_uri(), PHONE)
    expect(page.locator("body")).to_contain_text("than a guess from the duty (its Brier skill)")
    assert page.evaluate(AWKWARD) == []
