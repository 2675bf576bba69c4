"""`lullwatch history`, on what an agent has left in its state directory."""

import csv
import shutil
from datetime import datetime

import pytest

from lullwatch_device.history.database import RECEIVER_FILE, HistoryFile
from tests.device.history.support import batch, minute
from tests.support.command import assert_refused, report, run, succeed

SCENARIO = """
duration_s = 240
false_alarm_rate = 0
miss_rate = 0
emitters = [
    { kind = "periodic", channel = 0, period_ms = 250, busy_ms = 50 },
    { kind = "periodic", channel = 1, period_ms = 700, busy_ms = 350, start_s = 60, stop_s = 150 },
    { kind = "renewal", channel = 2, idle_ms = { kind = "exponential", mean = 90 }, busy_ms = 60 },
]
[channels]
first_hz = 868_100_000
spacing_hz = 200_000
count = 3
names = ["Süd", "=1+1", "<i>"]
"""


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    (folder / "band.toml").write_text(SCENARIO)
    done = run("agent", f"sim:{folder}/band.toml", "--duration", 240, "--state-dir", folder)
    assert "A periodic sender appeared on channel 1" in done.stderr
    return folder


def test_it_gives_the_bands_figures_and_only_what_changed(state, tmp_path):
    history = report("history", "--state-dir", state, "-o", tmp_path / "a.csv")
    assert (history["live"], history["seconds"], history["gaps"]) == (False, 240, [])
    duties = [one["duty"] for one in history["channels"]]
    assert duties == pytest.approx([0.2, 0.5 * 90 / 240, 0.4], abs=0.02)
    start = datetime.fromisoformat(history["start"])
    events = [event for event in history["events"] if event["kind"] != "link_moved"]
    assert [event["kind"] for event in events] == ["sender_appeared", "sender_silent"]
    times_s = [(datetime.fromisoformat(event["time"]) - start).seconds for event in events]
    assert times_s == pytest.approx([60, 150], abs=4)

    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert ",".join(rows[0]) == "time,seconds,channel,name,hz,duty,heard,noise_dbfs,faults"
    assert [row["name"] for row in rows[:3]] == ["Süd", "'=1+1", "<i>"]
    assert sum(float(row["seconds"]) for row in rows[::3]) == pytest.approx(240, abs=0.3)


def test_a_receivers_record_comes_first_and_never_mixes_with_a_scenarios(state, tmp_path):
    folder = shutil.copytree(state, tmp_path / "both")
    HistoryFile(folder / RECEIVER_FILE).save(batch([minute(n) for n in range(3 * 1440)]))
    days = "--since", "2027-01-17T00:00Z", "--until", "2027-01-18T00:00Z"
    history = report("history", "--state-dir", folder, *days)
    assert (history["sources"], history["seconds"]) == (["rtlsdr:"], 86_400)
    assert "not a receiver's record" in succeed("history", "--state-dir", folder, "--replays")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "There is no history in"),
        (("--since", "1d", "--until", "2d"), "not before"),
        (("-o", "a.txt"), ".csv or .html"),
    ],
)
def test_bad_input_is_refused(arguments, words, tmp_path):
    assert_refused(run("history", "--state-dir", tmp_path, *arguments), 2, words)
