import csv
from collections import Counter

import pytest

from lullwatch_sim.api import simulate
from tests.support.command import assert_refused, report, run

STAR = "--sleepers", 10, "--report-s", 20, "--window-s", 5, "--packet-ms", 100
LISTENING_NEIGHBOUR = """
duration_s = 300
emitters = [{ kind = "periodic", period_ms = 370, busy_ms = 20, listens = true }]
"""


def test_the_figures_can_be_worked_out_again_from_the_dump(tmp_path):
    dump = tmp_path / "tries.csv"
    scoring = "--duration", 300, "--seeds", 1, "--score-from", 100
    schemes = report("link", "sim:suburb", *STAR, *scoring, "--dump", dump)["schemes"]
    busy, tries, hits = simulate("suburb", 300).truth[:, 0], Counter(), Counter()
    for row in csv.DictReader(dump.read_text().splitlines()):
        opens_ms, start_ms = float(row["arrived_ms"]), float(row["start_ms"])
        assert opens_ms <= start_ms <= opens_ms + 5000
        assert 0 <= int(row["station"]) < 10
        if opens_ms >= 100_000:
            tries[row["scheme"]] += 1
            hits[row["scheme"]] += bool(busy[int(start_ms) : int(start_ms + 100) + 1].any())
    assert tries == {name: one["tries"] for name, one in schemes.items()}
    assert hits == Counter({name: one["neighbour_collisions"] for name, one in schemes.items()})
    assert hits["lullwatch"] < hits["tdma"] / 2 < hits["aloha"]


def test_neighbours_that_listen_keep_clear_of_the_nodes_and_there_is_a_page_and_a_plot(tmp_path):
    page, plot, band = tmp_path / "star.html", tmp_path / "star.svg", tmp_path / "band.toml"
    band.write_text(LISTENING_NEIGHBOUR)
    result = report("link", f"sim:{band}", *STAR, "--seeds", 1, "-o", page, "--plot", plot)
    hits = result["schemes"]["csma"]["neighbour_collisions_per_try"]
    assert hits["low"] <= hits["value"] < 0.05  # A deaf one would hit a quarter.
    assert "booking, no forecast" in page.read_text()
    assert "ALOHA" in plot.read_text()


def test_senders_that_hop_are_followed_over_the_channels_that_the_nodes_do_not_use(recordings):
    star = "--sleepers", 10, "--packet-ms", 400, "--seeds", 1
    schemes = report("link", recordings / "traces/lorawan.csv.gz", *star)["schemes"]
    assert (
        schemes["lullwatch"]["neighbour_collisions"] < schemes["tdma"]["neighbour_collisions"] / 2
    )


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (("link", "sim:weather", "--report-s", 30), "--sleepers"),
        (("link", "sim:weather", "--sleepers", 5), "--packet-ms"),
        (("link", "sim:weather", *STAR, "--stations", 3), "--retries"),
        (("link", "sim:weather", *STAR, "--duration", 25), "period"),
        (("link", "sim:weather", *STAR[:4], "--window-s", 30, "--packet-ms", 100), "window"),
        (("book", "--in", "2h", "--packet-ms", 100), "3,600"),
        (("book", "--in", "soon", "--packet-ms", 100), "60s"),
        (("book", "--within", "50ms", "--packet-ms", 100), "window"),
    ],
)
def test_what_cannot_be_booked_is_refused(arguments, word):
    assert_refused(run(*arguments), 2, word)
