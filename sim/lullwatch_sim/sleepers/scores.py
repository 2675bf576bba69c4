"""What each way of sending achieves for a network of sleepers, and how many nodes it carries."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import CHECK_MS
from lullwatch_sim.link.scores import LISTEN_W, SEND_W
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.sleepers.base import Base
from lullwatch_sim.sleepers.network import Access, NodeReport, Sleepers, StarNetwork

MAX_NODES = 4096
CARRIED_SHARE = 0.95
"""A network is carried if this share of its reports gets through at the first try."""
# The search for that size plays so many reports at each step, after the nodes have settled.
TRIAL_REPORTS = 1500
SETTLING_PERIODS = 4
SIZE_STEP = 1.1

FIGURES = {
    "first_try": ("first_tries_delivered", "packets"),
    "delivered": ("delivered", "packets"),
    "neighbour_collisions_per_try": ("neighbour_collisions", "tries"),
    "own_collisions_per_try": ("own_collisions", "tries"),
    "tries_per_delivered": ("tries", "delivered"),
    "energy_mj_per_delivered": ("energy_mj", "delivered"),
    "risk_given": ("risk", "bookings"),
    "risk_met": ("bookings_met", "bookings"),
}
"""Each is one count divided by another."""


@dataclass
class SleeperScore:
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, reports: Iterable[NodeReport], sleepers: Sleepers) -> None:
        try_mj = SEND_W * sleepers.packet_ms + LISTEN_W * sleepers.turnaround_ms
        for report in reports:
            tries = report.tries
            amounts = {
                "packets": 1,
                "tries": len(tries),
                "delivered": any(one.got_through for one in tries),
                "first_tries_delivered": bool(tries) and tries[0].got_through,
                "collisions": sum(not one.got_through for one in tries),
                "neighbour_collisions": sum(one.met_neighbour for one in tries),
                "own_collisions": sum(one.met_node for one in tries),
                "energy_mj": len(tries) * try_mj + report.checks * LISTEN_W * CHECK_MS,
            }
            if report.risk is not None:
                amounts |= {"bookings": 1, "risk": report.risk, "bookings_met": report.booking_met}
            self.counts.update(amounts)

    def figure(self, name: str) -> float | None:
        part, whole = (self.counts[count] for count in FIGURES[name])
        return part / whole if whole else None


class SleeperTrials:
    """Plays networks on a recording's quietest channel."""

    def __init__(self, recording: Recording, seed: int) -> None:
        self._recording, self._seed = recording, seed
        self._air = Air(recording)
        self.channel = self._air.quietest()

    def play(
        self, access: Access, sleepers: Sleepers, from_ms: float = 0, end_ms: float = math.inf
    ) -> list[NodeReport]:
        base = None
        if access in (Access.BOOKED, Access.TDMA):
            base = Base(self._recording, self.channel, access is Access.BOOKED, self._seed)
        checks = access is not Access.ALOHA
        network = StarNetwork(self._air, self.channel, sleepers, base, checks, self._seed)
        return network.play(from_ms, min(end_ms, self._air.duration_ms))

    def nodes_carried(self, access: Access, sleepers: Sleepers, from_ms: float) -> int:
        """With half of the nodes hidden from the rest, to within `SIZE_STEP`."""
        low, high = 0, min(math.ceil(sleepers.report_ms / sleepers.packet_ms), MAX_NODES) + 1
        while high > max(low + 1, low * SIZE_STEP):
            nodes = min(max(round(math.sqrt(max(low, 1) * high)), low + 1), high - 1)
            if self._carries(access, replace(sleepers, nodes=nodes, hidden=True), from_ms):
                low = nodes
            else:
                high = nodes
        return low

    def _carries(self, access: Access, sleepers: Sleepers, from_ms: float) -> bool:
        """The trial comes as late in the recording as it can, when the agent knows the most."""
        period_ms, end_ms = sleepers.report_ms, self._air.duration_ms
        periods = math.ceil(TRIAL_REPORTS / sleepers.nodes)
        from_ms = max(from_ms, end_ms - periods * period_ms - sleepers.window_ms)
        reports = self.play(access, sleepers, max(from_ms - SETTLING_PERIODS * period_ms, 0))
        score = SleeperScore()
        score.add((one for one in reports if one.opens_ms >= from_ms), sleepers)
        return (score.figure("first_try") or 0) >= CARRIED_SHARE
