"""`lullwatch link` as a user runs it. The dump is scored here with none of lullwatch's code."""

import csv
import html
import json
import math

import numpy as np
import pytest

from lullwatch_host.cli.main import run
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE
from tests.sim.link.bands import markov, periodic

SCHEMES = {"lullwatch", "aloha", "csma", "csma_select", "after_burst", "clairvoyant"}
HEADER = [
    "scheme",
    "seed",
    "packet",
    "kind",
    "arrived_ms",
    "start_ms",
    "length_ms",
    "channel",
    "station",
]


def trace(folder, cells, slot_ms=1.0):
    rows = (f"{slot * slot_ms / 1000:.6f},{cell}\n" for slot, cell in enumerate(cells))
    path = folder / "heard.csv"
    path.write_text(f"# slot_ms: {slot_ms}\ntime_s,868300000\n{''.join(rows)}")
    return path


@pytest.fixture
def link(capsys):
    def link(*arguments, status=0):
        done = run(["link", *map(str, arguments)])
        printed = capsys.readouterr()
        assert done == status, printed.err
        return " ".join((printed.err if status else printed.out).split())

    return link


def test_the_report_agrees_with_the_dump(link, tmp_path):
    busy = (periodic(20_000, 73, 6) | markov(20_000, 0.004, 0.3)).astype(int)
    source, dump, plot = trace(tmp_path, busy, 0.9), tmp_path / "sent.csv", tmp_path / "link.svg"
    options = "--packet-ms", 9, "--load", "10%", "--deadline-ms", 90, "--seeds", 2, "--json"
    report = json.loads(link(source, *options, "--dump", dump, "--plot", plot))
    with dump.open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == HEADER
    assert set(report["schemes"]) == {row["scheme"] for row in rows} == SCHEMES
    assert min(float(row["start_ms"]) for row in rows) < 500
    assert (report["lead_slots"], report["finding"]) == (math.ceil(61.9 / 0.9), "gain")

    for scheme, figures in report["schemes"].items():
        ours = [r for r in rows if r["scheme"] == scheme and float(r["arrived_ms"]) >= 3600]
        arrived, start = (np.array([float(r[key]) for r in ours]) for key in HEADER[4:6])
        hit = np.array([busy[int(ms / 0.9) : math.ceil((ms + 9) / 0.9)].any() for ms in start])
        delay = (start + 9 - arrived)[~hit]
        assert delay.max() <= 90
        assert figures["collisions_per_try"]["value"] == pytest.approx(hit.mean())
        assert figures["delivered"]["value"] == pytest.approx(len(delay) / figures["packets"])
        assert figures["delay_ms"]["value"] == pytest.approx(delay.mean())
        assert figures["air_ms_per_delivered"]["value"] == pytest.approx(9 * len(hit) / len(delay))
    assert all(word in plot.read_text() for word in ("collisions per try", "CSMA-CA", "delay"))


def test_a_networks_dump_names_each_packets_station_and_shows_its_collisions(link, tmp_path):
    busy, dump = periodic(20_000, 73, 6).astype(int), tmp_path / "sent.csv"
    options = "--stations", 5, "--advised", 2, "--load", "40%", "--seeds", 1, "--score-from", 0
    report = json.loads(link(trace(tmp_path, busy), *options, "--dump", dump, "--json"))
    with dump.open() as file:
        rows = list(csv.DictReader(file))
    stations = {(row["packet"], row["station"]) for row in rows}
    assert len(stations) == len(dict(stations))
    assert set(dict(stations).values()) == set("01234")
    for scheme, figures in report["schemes"].items():
        start = np.array([float(row["start_ms"]) for row in rows if row["scheme"] == scheme])
        hit = np.array([busy[int(ms) : math.ceil(ms + 10 - 1e-5)].any() for ms in start])
        hit |= (abs(start - start[:, None]) < 10 - 1e-5).sum(axis=1) > 1
        assert figures["collisions"] == hit.sum()


def test_bundles_are_compared_and_the_page_and_the_plot_carry_the_verdict(link, tmp_path):
    site, page, plot = (tmp_path / name for name in ("<b>&.lull", "link.html", "link.svg"))
    site.write_bytes(DEFAULT_BUNDLE.read_bytes())
    options = "--model", "default", "--model", site, "--seeds", 1, "--load", "15%", "--json"
    report = json.loads(link("sim:three", "--duration", 30, *options, "-o", page, "--plot", plot))
    assert report["schemes"]["lullwatch"] == report["schemes"]["lullwatch:<b>&"]
    assert "`<b>&` shows no sure difference from `default`." in report["comparisons"]
    assert "<b>" not in page.read_text()
    assert report["verdict"] in html.unescape(page.read_text())
    assert report["verdict"][:40] in plot.read_text()


@pytest.mark.parametrize(
    ("cells", "options", "finding"),
    [
        (np.roll(periodic(40_000, 20, 5), 6), ["--packet-ms", "10"], "gain"),
        (markov(100_000, 0.02, 0.1), ["--packet-ms", "10", "--frame-slots", "20"], "no gain"),
        (periodic(100_000, 200, 30), ["--packet-ms", "60"], "gain"),
    ],
    ids=["on the grid", "memoryless", "longer than any frame"],
)
def test_survey_eval_and_link_agree(capsys, tmp_path, cells, options, finding):
    source = trace(tmp_path, cells.astype(int))
    for command in ("survey", "eval", "link"):
        assert run([command, str(source), *options, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["finding"] == finding


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (markov(40_000, 0.02, 0.1), "No gain here: lullwatch does about as well as CSMA-CA."),
        ([0] * 40_000, "which leaves nothing to avoid"),
        ([1] * 4000, "CSMA-CA never finds the channel clear"),
        ([0, 0, 0, ""] * 500, "25% of the source is unknown"),
        ([0] * 2000, "too little to judge by"),
    ],
    ids=["memoryless", "empty", "full", "gaps", "short"],
)
def test_it_says_when_there_is_no_gain_and_what_it_assumes(link, tmp_path, cells, words):
    printed = link(trace(tmp_path, cells), "--load", "15%", "--seeds", 1)
    assert all(one in printed for one in (words, "counts as a loss", "don't react"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--load 5", "5%"),
        ("--load 0%", "above 0"),
        ("--load nan", "above 0"),
        ("--duty-limit 0.01%", "from 0.1%"),
        ("--turnaround-ms=-1", "from 0 to 500"),
        ("--packet-ms 10 --deadline-ms 10", "longer `--deadline-ms`"),
        ("--packet-ms 2000 --duty-limit 0.1%", "2000 ms can't be sent"),
        ("--packet-ms 0.1 --load 900% --duration 10", "limit is 500,000"),
        ("--duration 1 --deadline-ms 900", "no time for a packet"),
        ("--lead-slots 2", "before its advice arrived"),
        ("--plot link.txt", ".png"),
        ("-o link.csv", ".html"),
        ("--stations 2 --advised 3", "more than there are stations"),
        ("--advice-delay-ms nan", "from 0 to"),
    ],
)
def test_a_link_that_cannot_be_played_is_refused(link, options, words):
    assert words in link("sim:three", *options.split(), status=2)
