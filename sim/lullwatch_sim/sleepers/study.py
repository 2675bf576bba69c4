"""What each way of sending achieves for a network of sleepers, and how many nodes it carries."""

import math
from collections.abc import Sequence
from dataclasses import replace

from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import CHECK_MS, Log, PlayedExchange
from lullwatch_sim.link.study import Study
from lullwatch_sim.sleepers.network import Access, NodeReport, Sleepers, StarNetwork

MAX_NODES = 4096
CARRIED_SHARE = 0.95
"""A network is carried if this share of its reports gets through at the first try."""
# The search for that size plays so many reports at each step, after the nodes have settled.
TRIAL_REPORTS = 1500
SETTLING_PERIODS = 4
SIZE_STEP = 1.1


class SleeperStudy(Study):
    def __init__(self, sleepers: Sleepers, same_band: bool, from_s: float | None = None) -> None:
        super().__init__(sleepers.link, same_band, from_s)
        self.sleepers = sleepers
        self.carried: dict[str, int] = {}
        """By scheme, on the first seed."""
        self.bookings: list[tuple[float, bool]] = []
        """Those that are scored: the risk given, and whether a neighbour was on the air."""

    def play(self, air: Air, seed: int, channel: int = 0) -> None:
        """On the first channel of `air`, whose number in the source is `channel`."""
        played = {one: StarNetwork(air, self.sleepers, one, seed).play() for one in Access}
        self.add(air, seed, {one.value: log_of(each, channel) for one, each in played.items()})
        from_ms = 1000 * (self.from_s or 0)
        self.bookings += (
            (one.risk, one.booking_met)
            for one in played[Access.BOOKED]
            if one.risk is not None and one.opens_ms >= from_ms
        )
        self.carried = self.carried or {
            one.value: nodes_carried(air, self.sleepers, one, from_ms, seed) for one in Access
        }


def log_of(reports: Sequence[NodeReport], channel: int) -> Log:
    tries = [
        PlayedExchange(
            packet,
            one.start_ms,
            channel,
            one.got_through and all(not each.got_through for each in report.tries[:place]),
            not one.got_through,
            one.spoilt,
            one.station,
            one.met_neighbour,
            one.met_node,
        )
        for packet, report in enumerate(reports)
        for place, one in enumerate(report.tries)  # A repeat after a lost reply delivers nothing.
    ]
    listening = [(one.opens_ms, one.checks * CHECK_MS) for one in reports]
    tries.sort(key=lambda one: one.start_ms)
    return Log([one.opens_ms for one in reports], tries, listening)


def nodes_carried(air: Air, sleepers: Sleepers, access: Access, from_ms: float, seed: int) -> int:
    """With half of the nodes hidden from the rest, to within `SIZE_STEP`."""

    def carries(nodes: int) -> bool:
        """The trial comes as late in the recording as it can, when the agent knows the most."""
        span_ms = math.ceil(TRIAL_REPORTS / nodes) * sleepers.report_ms + sleepers.window_ms
        first_ms = max(from_ms, air.duration_ms - span_ms)
        network = StarNetwork(air, replace(sleepers, nodes=nodes, hidden=True), access, seed)
        reports = network.play(max(first_ms - SETTLING_PERIODS * sleepers.report_ms, 0))
        scored = [one.tries for one in reports if one.opens_ms >= first_ms]
        through = sum(tries[0].got_through for tries in scored if tries)
        return through >= CARRIED_SHARE * len(scored) > 0

    low, high = 0, min(math.ceil(sleepers.report_ms / sleepers.packet_ms), MAX_NODES) + 1
    while high > max(low + 1, low * SIZE_STEP):
        nodes = min(max(round(math.sqrt(max(low, 1) * high)), low + 1), high - 1)
        low, high = (nodes, high) if carries(nodes) else (low, nodes)
    return low
