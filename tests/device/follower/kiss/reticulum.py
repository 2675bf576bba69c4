"""Two Reticulum instances that talk through mock modems on a simulated band, in real time."""

import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from lullwatch_device.agent.core import Agent
from lullwatch_device.follower.kiss.air_time import BitRate
from lullwatch_device.follower.kiss.settings import BridgeSettings
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.services.kiss import BridgeService
from lullwatch_device.services.local_ports import BAUD
from lullwatch_device.services.loop import IoLoop
from lullwatch_device.system.store import Store
from lullwatch_device.values.stream import Block
from lullwatch_device.wire.advice_lines import AdviceLines
from lullwatch_models.horizon import Horizon
from lullwatch_sim.link.air import Air
from tests.device.follower.kiss.modems import Bench, Channel, MeshCore, Modem
from tests.support.bands import fixed_model

NODE = Path(__file__).with_name("reticulum_node.py")
AIR_TIME = BitRate(50_000, overhead_bytes=12)
PACKET_MS = 21
HORIZON = Horizon(PACKET_MS, 50)
"""A dongle's lead, with the allowance for the modem's cable."""
LATENCY_S = 0.015
"""From a slot's end until the agent has it, as with a dongle."""
LEARNT_SLOTS = 500 * PACKET_MS - HORIZON.lead_slots
"""The agents have heard this much when the clock starts. Each block then ends as advice is due."""


@dataclass
class Result:
    channel: Channel
    received: list[int]
    proved: list[int]
    counts: list[dict[str, int]]
    """Each bridge's."""


def _blocks(band, channel, zero_s, stop):
    """The band as an agent senses it, with both modems' packets on it."""
    yield Block(0, band.cells[:LEARNT_SLOTS])
    for first in range(LEARNT_SLOTS, len(band.cells), PACKET_MS):
        if stop.wait(zero_s + (first + PACKET_MS) / 1000 + LATENCY_S - time.monotonic()):
            return
        cells = band.cells[first : first + PACKET_MS].copy()
        for sent in channel.log[-4:]:
            cells[max(int(sent.start_ms) - first, 0) : max(int(sent.end_ms) + 1 - first, 0)] = 1
        yield Block(first, cells, origin_s=zero_s)


def _bridge(stack, band, channel, zero_s, port, is_meshcore):
    forecaster = fixed_model().forecaster(band.band, HORIZON)
    agent, stop = Agent(Advisor(band.band, HORIZON, forecaster, Rules())), threading.Event()
    settings = BridgeSettings(
        AIR_TIME, PACKET_MS, 115_200, is_meshcore=is_meshcore, seed=hash(port.name)
    )
    (folder := port.with_suffix(".state")).mkdir()
    lines, loop = AdviceLines(band.band, HORIZON, BAUD), stack.enter_context(closing(IoLoop()))
    bridge = BridgeService(loop, agent.obey, lines, Store(folder), str(port), settings)
    stack.enter_context(closing(bridge))
    agent.outputs.append(bridge)
    agent.raw_listeners.append(lambda block: bridge.hear(block, band.band.slot_ms))
    thread = threading.Thread(target=agent.run, args=[_blocks(band, channel, zero_s, stop)])
    thread.start()
    stack.callback(thread.join)
    stack.callback(stop.set)
    return folder / "kiss", bridge.counts.by_outcome


def _node(stack, *arguments):
    command = [sys.executable, "-P", NODE, *map(str, arguments)]
    node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    stack.enter_context(node)
    stack.callback(node.kill)
    return node


def exchange(folder, band, count, gap_s, *, bridged, meshcore):
    """`meshcore` says for each of the two modems whether it is MeshCore's."""
    air, zero_s = Air(band), time.monotonic() - LEARNT_SLOTS / 1000
    channel = Channel(lambda start_ms, length_ms: air.is_clear(0, start_ms, length_ms))
    modems = [(MeshCore if one else Modem)(channel, AIR_TIME.ms) for one in meshcore]
    with ExitStack() as stack:
        ports, counts = stack.enter_context(Bench(folder, modems, zero_s)).ports, []
        if bridged:
            ends = zip(ports, meshcore, strict=True)
            ports, counts = zip(
                *(_bridge(stack, band, channel, zero_s, *end) for end in ends), strict=True
            )
        sender = _node(stack, folder / "sender", ports[0], count, gap_s)
        receiver = _node(stack, folder / "receiver", ports[1])
        assert sender.stdout.readline() == receiver.stdout.readline() == "ready\n"
        proved, received = (node.communicate("\n")[0].split() for node in (sender, receiver))
    return Result(channel, list(map(int, received)), list(map(int, proved)), list(counts))
