"""The installed command, measured from outside."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import cpu_s, family, pss_mb
from benchmarks.speed.peers import live_rtl_power
from benchmarks.speed.workload import CAPTURE, DURATION_S, LIVE_S, MILLIONS, SETTLE_S, Workload

LULLWATCH = Path(sys.executable).with_name("lullwatch")
EVAL_SLOTS = 600_000
CLOSED_LOOP_S = 200
LINK_SCENARIOS = ("three", "crowded")
LINK_OPTIONS = "--packet-ms", 10, "--load", 0.2, "--duration", 150, "--seeds", 2


@dataclass(frozen=True)
class LiveCost:
    """In CPU ms per million samples."""

    cost: float
    rtl_power: float
    memory_mb: float
    lead_ms: int
    late_share: float

    @property
    def ratio(self) -> float:
        return self.cost / self.rtl_power


@contextmanager
def read_port() -> Iterator[str]:
    near, far = os.openpty()

    def drain() -> None:
        try:
            while os.read(near, 65_536):
                pass
        except OSError:
            os.close(near)

    threading.Thread(target=drain, name="radio", daemon=True).start()
    yield os.ttyname(far)
    os.close(far)


def _cpu_of(*arguments: object) -> float:
    child = subprocess.Popen([LULLWATCH, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"lullwatch {arguments} failed")
    return usage.ru_utime + usage.ru_stime


def from_file(workload: Workload, count: int) -> float:
    """IQ to serial line, in CPU ms per million samples. A run of one second is the start-up."""
    with read_port() as port:
        command = "agent", workload.iq, "--plan", workload.plan(count), "--serial", port
        spent_s = _cpu_of(*command) - _cpu_of(*command, "--duration", 1)
    return 1e3 * spent_s / (MILLIONS * (1 - 1 / DURATION_S))


def from_dongle(workload: Workload, count: int, lead_ms: int | None) -> LiveCost:
    """In real time over the stand-in, with the reader process.

    rtl_power runs at the same time, since a machine's speed drifts from one minute to the next.
    """
    with read_port() as port, TemporaryDirectory() as state:
        arguments = [
            *("agent", "rtlsdr:", "--plan", workload.plan(count), "--center", CAPTURE.center_hz),
            *("--serial", port, "--state-dir", state),
            *(("--lead-slots", lead_ms) if lead_ms else ()),
        ]
        with subprocess.Popen([LULLWATCH, *map(str, arguments)]) as agent:
            try:
                time.sleep(SETTLE_S - 1)
                if agent.poll() is not None:
                    raise SystemExit(f"lullwatch {arguments} failed")
                with live_rtl_power(workload) as peer:
                    time.sleep(1)
                    costs = live_costs(agent.pid, peer)
                memory_mb = pss_mb(family(agent.pid), without=workload.iq)  # The stand-in maps it.
                status = _json_of("status", "--state-dir", state)
            finally:
                agent.terminate()
    if status["status"] != "OK":
        raise SystemExit(f"The agent is {status['status']}, so its cost means nothing.")
    late_share = status["frames"]["late"] / sum(status["frames"].values())
    return LiveCost(*costs, memory_mb, round(status["lead_slots"] * status["slot_ms"]), late_share)


def live_costs(*pids: int) -> list[float]:
    families, started_s = [family(pid) for pid in pids], time.monotonic()
    before_s = [cpu_s(one) for one in families]
    time.sleep(LIVE_S)
    millions = (time.monotonic() - started_s) * CAPTURE.sample_rate_hz / 1e6
    return [1e3 * (cpu_s(one) - s) / millions for one, s in zip(families, before_s, strict=True)]


@cache
def _json_of(*arguments: object) -> dict:
    return json.loads(subprocess.check_output([LULLWATCH, *map(str, arguments), "--json"]))


def link_cell(scenario: str, lead_ms: int, scheme: str = "lullwatch") -> str:
    """The share of tries that collide, and of packets that are delivered in time."""
    played = _json_of("link", f"sim:{scenario}", *LINK_OPTIONS, "--lead-slots", lead_ms)
    scores = played["schemes"][scheme]
    collided, delivered = scores["collisions_per_try"], scores["delivered"]["value"]
    interval = f"{100 * collided['low']:.1f} to {100 * collided['high']:.1f}"
    return f"{collided['value']:.1%} ({interval}), {delivered:.1%}"


def seconds_to_first_line(*arguments: object) -> float:
    started_s = time.monotonic()
    with subprocess.Popen([LULLWATCH, *map(str, arguments)], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        waited_s = time.monotonic() - started_s
        child.stdout.close()
    return waited_s


def eval_slots_per_s(workload: Workload) -> float:
    """Start-up included."""
    trace = workload.folder / "three.csv"
    if not trace.exists():
        _cpu_of("record", "sim:three", "--duration", EVAL_SLOTS / 1000, "-o", trace)
    return EVAL_SLOTS / _cpu_of("eval", trace)


def closed_loop_slots_per_s() -> float:
    """One channel, a frame at a time. A run of a tenth of the length is the start-up."""
    command = "eval", "sim:three", "--closed-loop", "--seeds", 1, "--duration"
    return (
        0.9
        * CLOSED_LOOP_S
        * 1000
        / (_cpu_of(*command, CLOSED_LOOP_S) - _cpu_of(*command, CLOSED_LOOP_S / 10))
    )
