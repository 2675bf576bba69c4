"""Prints the tables of docs/results.md. Contenders take turns, and each keeps its best round."""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from benchmarks.speed import peers, stages, web, whole
from benchmarks.speed.workload import Workload
from tests.support.standin import build

COUNTS = (16, 128)


def best_of(
    rounds: int, jobs: dict[object, Callable], key: Callable = lambda result: result
) -> dict:
    results = [{name: job() for name, job in jobs.items()} for _ in range(rounds)]
    return {
        name: None if results[0][name] is None else min((one[name] for one in results), key=key)
        for name in jobs
    }


def table(headings: list[str], rows: list[list[str]]) -> None:
    lines = [headings, ["---"] * len(headings), *rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def ratios(costs: dict[str, float | None], *peers: str) -> None:
    def row(name: str, cost: float | None) -> list[str]:
        shares = [f"{cost / costs[peer]:.2f}" if cost and costs[peer] else "–" for peer in peers]
        return [name, f"{cost:.1f}" if cost else "not installed", *shares]

    headings = ["contender", "CPU ms per million samples", *(f"÷ {peer}" for peer in peers)]
    table(headings, [row(*one) for one in costs.items()])


def live(workload: Workload, rounds: int) -> None:
    memory_mb = {}

    def agent(count: int) -> float:
        cost, memory_mb[count] = whole.from_dongle(workload, count)
        return cost

    jobs = {
        "rtl_power": partial(peers.live_rtl_power, workload),
        "rtl_433": partial(peers.live_rtl_433, workload),
        **{f"Agent, {count} channels": partial(agent, count) for count in (16, 128)},
    }
    ratios(best_of(rounds, jobs), "rtl_power", "rtl_433")
    agent(1024)
    table(
        ["channels", *map(str, memory_mb)],
        [["Memory (PSS), MB", *(f"{mb:.0f}" for mb in memory_mb.values())]],
    )


def flat_out(workload: Workload, rounds: int) -> None:
    jobs = {
        "FFTW": partial(peers.bare_fftw, workload),
        "GNU Radio": partial(peers.gnu_radio, workload),
        "rtl_power": partial(peers.rtl_power, workload),
        "pyrtlsdr and Welch": partial(peers.welch, workload),
    }
    for count in (16, 128):
        jobs[f"Energy stage, {count} channels"] = partial(stages.energy, workload, count)
        jobs[f"Agent, {count} channels"] = partial(whole.from_file, workload, count)
    ratios(best_of(rounds, jobs), "FFTW", "rtl_power")


def by_stage(workload: Workload, rounds: int) -> None:
    jobs = {count: partial(stages.live, workload, count) for count in COUNTS}
    costs = best_of(rounds, jobs, key=lambda result: result["all"])
    rows = [[name, *(f"{costs[count][name]:.1f}" for count in COUNTS)] for name in costs[COUNTS[0]]]
    table(["channels", *map(str, COUNTS)], rows)


def commands(workload: Workload, rounds: int) -> None:
    dongle = "agent", "rtlsdr:", "--plan", "pmr446", "--state-dir", workload.folder
    jobs = {
        "`lullwatch --help`": partial(whole.seconds_to_first_line, "--help"),
        "From start to the first line, on a dongle": partial(whole.seconds_to_first_line, *dongle),
    }
    rows = [[name, f"{waited_s:.2f} s"] for name, waited_s in best_of(rounds, jobs).items()]
    rates = {
        "`eval` on one channel": whole.eval_slots_per_s(workload),
        "`eval --closed-loop` on one channel": whole.closed_loop_slots_per_s(),
    }
    rows += [[name, f"{rate:,.0f} slots a second"] for name, rate in rates.items()]
    table(["command", "speed"], rows)


def page(workload: Workload, rounds: int) -> None:
    table(web.HEADINGS, web.rows(workload, rounds))


SECTIONS = {
    "live": live,
    "flat-out": flat_out,
    "stages": by_stage,
    "commands": commands,
    "web": page,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", default=list(SECTIONS), help=", ".join(SECTIONS))
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--folder", type=Path, help="Keeps the input there for the next run.")
given = parser.parse_args()
with tempfile.TemporaryDirectory() as folder:
    work = Workload(given.folder or Path(folder))
    if not work.iq.exists():
        work.create()
    os.environ |= {"LD_LIBRARY_PATH": str(build(work.folder)), "STANDIN_IQ": str(work.iq)}
    for section in given.sections:
        SECTIONS[section](work, given.rounds)
