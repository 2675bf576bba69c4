"""The agent's CPU time by stage, in this process. Timing a stage adds a little to its cost."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np

from benchmarks.processes import cpu_s, family
from benchmarks.speed.whole import read_port
from benchmarks.speed.workload import CAPTURE, LIVE_S, SETTLE_S, Workload
from lullwatch_device.agent.assembly import AgentSettings, AssembledAgent
from lullwatch_device.config.plan import load_plan
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.receivers.reader.parent import LocalReceiver
from lullwatch_device.services.advice_port import AdvicePort
from lullwatch_models.bundle.loaded import NetForecaster
from lullwatch_models.recipes.default_inputs import DefaultFeatures

METHODS = {
    "waking, and taking the block": (LocalReceiver, "read"),
    "estimators": (DefaultFeatures, "feed"),
    "nets": (NetForecaster, "advance"),
    "policy": (Advisor, "advise"),
    "making the lines": (AdvicePort, "send"),
}


class _Stopwatch:
    """A stage's time leaves out that of the stages that it calls."""

    def __init__(self) -> None:
        self.spent_s: Counter[str] = Counter()
        self._inner_s = 0.0

    def around(self, stage: str, function: Callable) -> Callable:
        def timed(*arguments: object) -> object:
            outer_s, self._inner_s, started_s = self._inner_s, 0.0, time.thread_time()
            result = function(*arguments)
            whole_s = time.thread_time() - started_s
            self.spent_s[stage] += whole_s - self._inner_s
            self._inner_s = outer_s + whole_s
            return result

        return timed


@contextmanager
def _timing() -> Iterator[_Stopwatch]:
    watch = _Stopwatch()
    with ExitStack() as stack:
        for stage, (owner, name) in METHODS.items():
            stack.enter_context(
                patch.object(owner, name, watch.around(stage, getattr(owner, name)))
            )
        yield watch


def live(workload: Workload, count: int) -> dict[str, float]:
    """CPU ms per million samples for each stage, in real time over the stand-in."""
    plan = load_plan(str(workload.plan(count)))
    source = SourceSettings(plan, center_hz=CAPTURE.center_hz, state_dir=workload.folder)
    with _timing() as watch, read_port() as port, ExitStack() as stack:
        settings = AgentSettings(serial=port, state_dir=workload.folder)
        runtime = AssembledAgent("rtlsdr:", source, settings, stack)
        blocks = runtime.listening.blocks(None)
        detect = watch.around("timing, and the detector", next)
        run = watch.around("the tick, and its listeners", runtime.agent.run)
        totals_s: list[float] = []

        def until(end_s: float) -> Iterator:
            end_slot = 0
            while end_slot < 1000 * end_s:
                yield (block := detect(blocks))
                end_slot = block.end_slot
                totals_s.append(time.thread_time())

        def others_s() -> np.ndarray:
            ours = (one for one in threading.enumerate()[1:] if one.name != "radio")
            clocks = (time.pthread_getcpuclockid(one.ident) for one in ours)
            return np.array([sum(map(time.clock_gettime, clocks)), cpu_s(family(os.getpid())[1:])])

        run(until(SETTLE_S))
        watch.spent_s.clear()
        totals_s.clear()
        before_s = others_s()
        run(until(SETTLE_S + LIVE_S))
        threads_s, reader_s = others_s() - before_s
    spent_s = {
        "the reading process and its driver": reader_s,
        **watch.spent_s,
        "the I/O loop, and the workers": threads_s,
    }
    costs = {
        name: 1e9 * one_s / (LIVE_S * CAPTURE.sample_rate_hz) for name, one_s in spent_s.items()
    }
    return costs | {
        "all": sum(costs.values()),
        "a block's 99th percentile, ms": 1e3 * float(np.quantile(np.diff(totals_s), 0.99)),
    }
