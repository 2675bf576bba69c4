"""Measures what the agent costs, and writes the tables under Speed in docs/results.md."""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from benchmarks.results import machine, publish, table
from benchmarks.speed import peers, stages, web, whole
from benchmarks.speed.workload import CAPTURE, Workload
from tests.support.standin import build

COUNTS = (16, 128)
SHORTER_LEADS_MS = (32, 42)
ROUNDS = 2
"""Flat out, contenders take turns, and each keeps its best round."""

live_row = cache(whole.from_dongle)


def best_of(jobs: dict[str, Callable[[], float | None]]) -> dict[str, float]:
    """Without those that are not installed."""
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(ROUNDS)]
    return {name: min(one[name] for one in rounds) for name in jobs if rounds[0][name]}


def core_share(cost: float) -> str:
    return f"{cost * CAPTURE.sample_rate_hz / 1e9:.1%}"


def live(workload: Workload) -> None:
    rows = []
    for count in COUNTS:
        one = live_row(workload, count, None)
        costs = f"{one.cost:.1f}", f"{one.rtl_power:.1f}", f"{one.ratio:.2f}"
        rows.append([count, *costs, core_share(one.cost), f"{one.memory_mb:.0f} MB"])
    headings = "channels", "agent", "`rtl_power`", "ratio", "share of a core", "memory (PSS)"
    publish("live", table(headings, rows), machine())


def lead(workload: Workload) -> None:
    rows = []
    for lead_ms in (*SHORTER_LEADS_MS, None):
        one = live_row(workload, COUNTS[0], lead_ms)
        gains = [whole.link_cell(scenario, one.lead_ms) for scenario in whole.LINK_SCENARIOS]
        name = f"{one.lead_ms:g} ms{'' if lead_ms else ', the default'}"
        rows.append([name, f"{one.ratio:.2f}", *gains])
    plain = [whole.link_cell(scenario, one.lead_ms, "csma") for scenario in whole.LINK_SCENARIOS]
    rows.append(["Listen before talk", "", *plain])
    headings = "lead", "CPU ÷ `rtl_power`", *(f"`{name}`" for name in whole.LINK_SCENARIOS)
    publish("lead", table(headings, rows))


def by_stage(workload: Workload) -> None:
    costs = [stages.live(workload, count) for count in COUNTS]
    rows = [
        [name[0].upper() + name[1:], *(f"{one[name]:.1f}" for one in costs)] for name in costs[0]
    ]
    publish("stages", table(["stage", *(f"{count} channels" for count in COUNTS)], rows))


def flat_out(workload: Workload) -> None:
    jobs = {
        "Bare FFTW transforms": partial(peers.bare_fftw, workload),
        "GNU Radio, FFT and magnitude only": partial(peers.gnu_radio, workload),
        "`rtl_power`": partial(peers.rtl_power, workload),
        "pyrtlsdr's conversion, and Welch": partial(peers.welch, workload),
        **{f"Agent, {n} channels": partial(whole.from_file, workload, n) for n in COUNTS},
    }
    costs = best_of(jobs)
    rows = [
        [name, f"{one:.1f}", f"{one / costs['`rtl_power`']:.2f}"] for name, one in costs.items()
    ]
    publish("flat-out", table(["contender", "cost", "÷ `rtl_power`"], rows))


def commands(workload: Workload) -> None:
    dongle = "agent", "rtlsdr:", "--plan", "pmr446", "--state-dir", workload.folder / "start"
    jobs = {
        "`lullwatch --help`": partial(whole.seconds_to_first_line, "--help"),
        "From start to the first line, on a dongle": partial(whole.seconds_to_first_line, *dongle),
    }
    rows = [[name, f"{waited_s:.2f} s"] for name, waited_s in best_of(jobs).items()]
    rates = {
        "`eval` on one channel": whole.eval_slots_per_s(workload),
        "`eval --closed-loop`, a frame at a time": whole.closed_loop_slots_per_s(),
    }
    rows += [[name, f"{round(rate, -3):,.0f} slots a second"] for name, rate in rates.items()]
    publish("commands", table(["command", "speed"], rows))


def page(workload: Workload) -> None:
    publish("web", table(web.HEADINGS, web.rows(workload)))


def one_row(workload: Workload, row: str, count: int, lead_ms: int | None) -> None:
    if row == "live":
        one = whole.from_dongle(workload, count, lead_ms)
        print(f"{one.ratio:.2f} of rtl_power: {one}")
    elif row == "file":
        cost, peer = whole.from_file(workload, count), peers.rtl_power(workload)
        print(f"{cost / peer:.2f} of rtl_power: {cost:.1f} against {peer:.1f}")
    else:
        for name, cost in stages.live(workload, count).items():
            print(f"{cost:5.1f}  {name}")


SECTIONS = {
    "live": live,
    "lead": lead,
    "stages": by_stage,
    "flat-out": flat_out,
    "commands": commands,
    "web": page,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", default=list(SECTIONS), help=", ".join(SECTIONS))
parser.add_argument("--row", choices=["live", "file", "stages"], help="Only prints this one.")
parser.add_argument("--channels", type=int, default=COUNTS[0], help="For --row.")
parser.add_argument("--lead-ms", type=int, help="For --row live.")
parser.add_argument("--folder", type=Path, help="Keeps the input there for the next run.")
given = parser.parse_args()
if unknown := set(given.sections) - set(SECTIONS):
    parser.error(f"there is no section {min(unknown)}")
with tempfile.TemporaryDirectory() as folder:
    work = Workload(given.folder or Path(folder))
    if not work.iq.exists():
        work.create()
    os.environ |= {"LD_LIBRARY_PATH": str(build(work.folder)), "STANDIN_IQ": str(work.iq)}
    if given.row:
        one_row(work, given.row, given.channels, given.lead_ms)
    else:
        for section in given.sections:
            SECTIONS[section](work)
