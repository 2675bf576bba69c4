"""What booking gains for sleeping nodes, and what it costs a live agent.

python -m benchmarks.booking heating_868.csv.gz
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.processes import cpu_share
from benchmarks.results import machine, publish, table
from benchmarks.speed.whole import LULLWATCH
from benchmarks.speed.workload import CAPTURE, SETTLE_S, Workload
from lullwatch_device.system import local_socket
from lullwatch_device.system.state_dir import SOCKET_NAME
from lullwatch_device.values.booking import BookingRequest
from lullwatch_device.wire.sentences import encode
from lullwatch_host.link.sleepers import SleeperOptions
from lullwatch_sim.api import read_trace, simulate
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.traffic import RETRIES, TURNAROUND_MS
from lullwatch_sim.scenario import Scenario
from lullwatch_sim.sleepers.network import Access
from lullwatch_sim.sleepers.study import SleeperStudy
from tests.support.standin import build

SEEDS = 3
NODES, PERIOD_S = 1000, 200  # With exchanges of 100 ms, they fill half of the time.
TIMED_S, TIMED_RUNS = 20, 3


def row(name, recordings, packet_ms, nodes=20):
    sleepers = SleeperOptions(nodes).network(packet_ms, RETRIES, TURNAROUND_MS)
    study = SleeperStudy(sleepers, same_band=recordings[0] is recordings[-1])
    for seed, recording in enumerate(recordings):
        study.play(Air(recording), seed)
    given, met = np.mean(study.bookings, axis=0)
    ours, plain, csma = (study.scores[one] for one in (Access.BOOKED, Access.TDMA, Access.CSMA))
    hits = [one.value("neighbour_collisions_per_try") for one in (ours, plain)]
    return [
        f"{name}, {nodes} × {packet_ms} ms",
        f"{hits[0]:.1%} / {hits[1]:.1%} = {hits[0] / hits[1]:.2f}" if hits[1] else "–",
        f"{ours.value('own_collisions_per_try'):.2%}",
        f"{ours.value('first_try'):.1%} / {csma.value('first_try'):.1%}",
        f"{given:.1%} / {met:.1%}",
        f"{study.carried[Access.BOOKED]} / {study.carried[Access.CSMA]}",
    ]


def cost():
    """The answers' delays in ms, and the CPU with the nodes over that of a twin agent without."""
    with tempfile.TemporaryDirectory() as name:
        work = Workload(Path(name))
        work.create()
        os.environ |= {"LD_LIBRARY_PATH": str(build(work.folder)), "STANDIN_IQ": str(work.iq)}
        tuning = "--plan", str(work.plan(16)), "--center", str(CAPTURE.center_hz)
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Two cores are not equally fast.
        folders = [work.folder / one for one in ("booked", "plain")]
        agents = [
            subprocess.Popen(
                [LULLWATCH, "agent", "rtlsdr:", *tuning, "--state-dir", folder],
                stdout=subprocess.DEVNULL,
            )
            for folder in folders
        ]
        try:
            time.sleep(SETTLE_S)
            booked, plain = (local_socket.connect(folder / SOCKET_NAME) for folder in folders)
            booked.setblocking(True)
            plain.setblocking(True)
            with closing(booked), closing(plain):
                return _measure(booked.makefile("rwb"), plain.makefile("rb"), agents)
        finally:
            for agent in agents:
                agent.terminate()
                agent.wait()


def _measure(booked, plain, agents):
    def ask(number, opens_s):
        request = BookingRequest(number, round(1000 * opens_s), 10_000, 100, 20, 0, heard_ms=50)
        asked_s = time.monotonic()
        booked.write(encode(request))
        booked.flush()
        while not booked.readline().startswith(b"$PLWK"):
            pass
        return 1000 * (time.monotonic() - asked_s)

    threading.Thread(target=lambda: all(plain), daemon=True).start()
    for number in range(NODES):
        ask(number, number * PERIOD_S / NODES)
    shares, delays_ms = {}, []
    meters = [
        threading.Thread(target=lambda pid=one.pid: shares.update({pid: cpu_share(pid, TIMED_S)}))
        for one in agents
    ]
    for meter in meters:
        meter.start()
    for number in range(TIMED_S * NODES // PERIOD_S):
        time.sleep(PERIOD_S / NODES)
        delays_ms.append(ask(NODES + number, PERIOD_S))
    for meter in meters:
        meter.join()
    return delays_ms, shares[agents[0].pid] / shares[agents[1].pid]


if __name__ == "__main__":
    heating, empty = read_trace(sys.argv[1]), Scenario(slot_ms=10, duration_s=1800)
    rows = [row("`heating_868`", [heating] * SEEDS, 500, nodes) for nodes in (5, 20)]
    for name in ("suburb", "weather", "memoryless"):
        rows.append(
            row(f"`sim:{name}`", [simulate(name, 3600, seed) for seed in range(SEEDS)], 100)
        )
    rows.append(row("No neighbours", [simulate(empty)] * SEEDS, 100, 300))
    headings = [
        "band, nodes × exchange",
        "tries that hit a neighbour / with no forecast",
        "another node",
        "first try / CSMA-CA",
        "risk given / met",
        "nodes carried / CSMA-CA",
    ]
    delays_ms, ratios = zip(*(cost() for _ in range(TIMED_RUNS)), strict=True)
    usual_ms, slow_ms = np.quantile(delays_ms, [0.5, 0.99])
    publish(
        "booking",
        table(headings, rows),
        f"With {NODES:,} nodes, a live agent on 16 channels answers in {usual_ms:.1f} ms (99%: "
        f"{slow_ms:.1f} ms), and takes {np.median(ratios):.2f} times the CPU "
        f"({min(ratios):.2f} to {max(ratios):.2f} in {TIMED_RUNS} runs). {machine()}",
    )
