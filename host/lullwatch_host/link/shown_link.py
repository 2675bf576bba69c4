"""A link played against the clock beside a simulated agent, so that the live page shows packets."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from lullwatch_device.agent.assembly import AssembledAgent
from lullwatch_device.follower.steps import Role
from lullwatch_device.values.advice import Order, Outgoing
from lullwatch_device.values.stream import Block
from lullwatch_device.wire.advice_lines import wire_s
from lullwatch_device.wire.sentences import SentenceReader
from lullwatch_host.agent.options import AgentOptions
from lullwatch_host.cli.listening import SCHEMES, listen
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.cli.stopping import Stopped
from lullwatch_host.web.feed import feed_page
from lullwatch_host.web.server_process import ServerProcess
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.network import Network
from lullwatch_sim.link.radios import Radios
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.scoring.recording import hold

PLAYED_S = 1800.0
"""The radios need the band's truth beforehand. After this long, the agent goes on alone."""
LEAD_SLOTS = 32
KEPT_LINES = 200


class _Wire:
    """The agent's output on one side, and the radios' adviser on the other, in their own thread."""

    def __init__(self, runtime: AssembledAgent) -> None:
        self._runtime = runtime
        self._reader = SentenceReader()
        self._lines: deque[tuple[bytes, float]] = deque(maxlen=KEPT_LINES)
        self._origin_s = 0.0
        self._has_started = threading.Event()

    def hear(self, block: Block) -> None:
        if block.origin_s is not None:
            self._origin_s = block.origin_s
            self._has_started.set()

    def send(self, batch: Sequence[Outgoing]) -> None:
        lines, now_s = self._runtime.lines, time.monotonic()
        for line in filter(None, (lines.line(outgoing, now_s) for outgoing in batch)):
            self._lines.append((line, now_s + wire_s(len(line), lines.baud)))

    def tell(self, line: bytes, time_ms: float) -> None:
        for order in self._reader.feed(line):
            if isinstance(order, Order):
                self._runtime.agent.obey(order)

    def lines_by(self, time_ms: float) -> Iterator[tuple[bytes, float]]:
        self._has_started.wait()
        time_s = self._origin_s + time_ms / 1000
        time.sleep(max(time_s - time.monotonic(), 0))
        while self._lines and self._lines[0][1] <= time_s:
            line, ended_s = self._lines.popleft()
            yield line, 1000 * (ended_s - self._origin_s)


def show_link(scenario: str, link: LinkSettings, address: str) -> None:
    """Runs until it is stopped."""
    with suppress(Stopped), ExitStack() as stack:
        with listen(scenario, ListenOptions()) as listening:
            air = Air(hold(listening.band, listening.blocks(PLAYED_S)))
        state_dir = Path(stack.enter_context(TemporaryDirectory()))
        settings = ListenOptions(iq=True, realtime=True, lead_slots=LEAD_SLOTS).settings(state_dir)
        setup = AgentOptions(state_dir=state_dir).settings()
        runtime = AssembledAgent(scenario, settings, setup, stack, SCHEMES)
        feed_page(stack.enter_context(closing(ServerProcess(address))), runtime)
        wire = _Wire(runtime)
        runtime.agent.outputs.append(wire)
        runtime.agent.listeners.append(wire.hear)
        radios = Radios(Network(air, link, seed=0), wire, Role.MOVE, home=0)
        threading.Thread(target=radios.play, daemon=True).start()
        runtime.agent.run(runtime.listening.blocks(None))
