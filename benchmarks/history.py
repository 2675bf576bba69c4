"""The size of a full history, and how soon the page draws a month of it."""

import shutil
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.results import machine, publish, table
from lullwatch_device.history.database import KEPT_EVENTS, THINNINGS, HistoryFile
from lullwatch_device.history.entries import (
    HistoryBatch,
    HistoryEntry,
    HistoryEvent,
    ListeningSetup,
)
from lullwatch_device.history.figures import ChannelFigures, pack
from lullwatch_host.web.messages import UnopenedSource, UnsavedHistory
from lullwatch_host.web.server_process import ServerProcess
from tests.support.standin import free_port

HEADINGS = ["channels", "400 days, with a link and 10,000 events", "a month on the page"]
LINK = {"in_time": 600, "missed": 3, "delay_ms": 19_000, "transmissions": 640}
LINK |= {"advised": 600, "advised_lost": 9, "control": 40, "control_lost": 8}
DRAW_MONTH = """async () => {
  const extent = document.querySelector("#extent");
  const changed = new Promise((done) => new MutationObserver(done).observe(extent, { subtree: true, childList: true }));
  const start = performance.now();
  document.querySelector("[name=range][value='2678400']").click();
  await changed;
  await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}"""  # noqa: E501


def fill(file: HistoryFile, channels: int) -> None:
    """All but the last days come an hour at a time, which thinning would make of them anyway."""
    setup = ListeningSetup("rtlsdr:", tuple(902_125_000 + 125_000 * n for n in range(channels)))
    lengths_s = [one.step_s for one in reversed(THINNINGS) for _ in range(one.kept)]
    ends_s = time.time() // 3600 * 3600 - sum(lengths_s) + np.cumsum(lengths_s)
    random, entries = np.random.default_rng(0), []
    for number, (end_s, length_s) in enumerate(zip(ends_s.tolist(), lengths_s, strict=True)):
        words = pack(ChannelFigures(*random.random((len(ChannelFigures._fields), channels))))
        entries.append(
            HistoryEntry(1, number, setup, end_s - length_s, end_s, length_s, words, {}, LINK)
        )
    text = "A periodic sender appeared on channel 12 (903.625 MHz): 20 ms every 100 ms."
    details = {"channels_hz": [903_625_000], "period_s": 0.1, "length_s": 0.02}
    times_s = np.linspace(ends_s[0], ends_s[-1], KEPT_EVENTS).tolist()
    events = [
        HistoryEvent(s, "sender_appeared", text, details, 1, n) for n, s in enumerate(times_s)
    ]
    for first in range(0, len(entries), 240):
        file.save(HistoryBatch(1, 0, entries[first : first + 240], [] if first else events))


def row(channels: int, page: Page) -> list[object]:
    with TemporaryDirectory() as folder, closing(ServerProcess(str(free_port()))) as server:
        file = HistoryFile(Path(folder, "history.sqlite"))
        fill(file, channels)
        server.tell(UnsavedHistory(str(file.path)))
        server.greet(UnopenedSource("rtlsdr:", "", ""))
        page.goto(server.url)
        page.wait_for_selector("#recorded")
        return [
            channels,
            f"{file.path.stat().st_size / 1e6:.0f} MB",
            f"{page.evaluate(DRAW_MONTH):.2f} s",
        ]


if __name__ == "__main__":
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        rows = [row(channels, page) for channels in (16, 128)]
    publish("history", table(HEADINGS, rows), machine())
