"""What `--web` adds to a live agent's CPU time, the page's server included."""

import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPException

from benchmarks.processes import cpu_s, family, pss_mb
from benchmarks.speed.whole import LULLWATCH, read_port
from benchmarks.speed.workload import CAPTURE, SETTLE_S, Workload
from tests.support.standin import free_port

HEADINGS = ["channels", "`--web`, no viewer", "one viewer", "added memory (PSS)"]
WINDOW_S = 10
"""Two of the updates that go on with no viewer."""
LEAD_SLOTS = 62
"""Fixed, since one change of lead would cost more than the difference that is measured."""


def rows(workload: Workload) -> list[list[str]]:
    return [[str(count), *_compare(workload, count)] for count in (16, 128)]


def _compare(workload: Workload, count: int) -> list[str]:
    """The three agents run at once, since a machine's speed drifts by more than the difference."""
    with ExitStack() as stack:
        ports = None, free_port(), free_port()
        agents = [_start(workload, count, port, stack) for port in ports]
        _watch(ports[2])
        time.sleep(SETTLE_S)
        families = [family(agent.pid) for agent in agents]
        before_s = list(map(cpu_s, families))
        time.sleep(WINDOW_S)
        plain_s, *web_s = (cpu_s(one) - s for one, s in zip(families, before_s, strict=True))
        if any(agent.poll() is not None for agent in agents):
            raise SystemExit("An agent stopped.")
        plain_mb, _, web_mb = (pss_mb(one, without=workload.iq) for one in families)
    shares = [f"{spent_s / plain_s - 1:+.0%}" for spent_s in web_s]
    return [*shares, f"{web_mb - plain_mb:.0f} MB"]


def _start(workload: Workload, count: int, port: int | None, stack: ExitStack) -> subprocess.Popen:
    folder = workload.folder / f"web-{count}-{port}"
    arguments = [
        *("agent", "rtlsdr:", "--plan", workload.plan(count), "--center", CAPTURE.center_hz),
        *("--serial", stack.enter_context(read_port()), "--state-dir", folder),
        *("--lead-slots", LEAD_SLOTS),
        *(("--web", port) if port else ()),
    ]
    agent = stack.enter_context(
        subprocess.Popen([LULLWATCH, *map(str, arguments)], stderr=subprocess.DEVNULL)
    )
    stack.callback(agent.terminate)
    while not (folder / "socket").exists():
        if agent.poll() is not None:
            raise SystemExit(f"lullwatch {arguments} failed")
        time.sleep(0.1)
    return agent


def _watch(port: int) -> None:
    """Reads what a browser would, until the agent stops."""
    time.sleep(1)
    link = HTTPConnection("127.0.0.1", port)
    link.request("GET", "/events")
    events = link.getresponse()

    def drain() -> None:
        with suppress(OSError, HTTPException):
            while events.read1():
                pass

    threading.Thread(target=drain, daemon=True).start()
