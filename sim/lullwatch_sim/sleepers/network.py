"""Plays the nodes, each the C library's own, on clocks that drift."""

import heapq
import math
import random
from collections import deque
from dataclasses import dataclass, field
from enum import StrEnum

from lullwatch_device.follower.node import SleepingNode, base_reply
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.sleepers.base import Base


class Access(StrEnum):
    BOOKED = "lullwatch"
    TDMA = "tdma"  # Booking with no forecast.
    CSMA = "csma"  # The same node, under a base that has no agent.
    ALOHA = "aloha"  # And with no channel check.


@dataclass(frozen=True)
class Sleepers:
    nodes: int
    report_ms: int
    window_ms: int
    packet_ms: float
    """One exchange, reply included."""
    clock_ppm: int
    reply_loss: float
    retries: int
    turnaround_ms: float
    hidden: bool = False
    """Half of the nodes can't hear the other half."""

    @property
    def link(self) -> LinkSettings:
        """The same traffic, as `link` scores it."""
        return LinkSettings(
            self.packet_ms,
            self.nodes * self.packet_ms / self.report_ms,
            self.window_ms,
            self.turnaround_ms,
            retries=self.retries,
            stations=self.nodes,
        )

    def node(self, number: int) -> SleepingNode:
        """Its clock starts at 0."""
        return SleepingNode(
            0,
            id=number,
            period_ms=self.report_ms,
            window_ms=self.window_ms,
            exchange_ms=math.ceil(self.packet_ms + self.turnaround_ms),
            clock_ppm=self.clock_ppm,
            retries=self.retries,
        )


@dataclass(slots=True)
class Try:
    station: int
    start_ms: float
    spoilt: int = 0
    met_neighbour: bool = False
    met_node: bool = False

    @property
    def got_through(self) -> bool:
        return not (self.met_neighbour or self.met_node)


@dataclass(slots=True)
class NodeReport:
    station: int
    opens_ms: float
    risk: float | None
    """What the agent gave for its booking, if it had one."""
    tries: list[Try] = field(default_factory=list)
    checks: int = 0
    booked_ms: float | None = None
    booking_met: bool = False
    """Whether a neighbour was on the air in its booked time."""


class _Station:
    def __init__(self, number: int, sleepers: Sleepers, from_ms: float, seed: int) -> None:
        draws = random.Random(f"sleeper {seed} {number}")
        self.number, self.node = number, sleepers.node(draws.getrandbits(4) << 12 | number)
        self._origin_ms = from_ms + draws.uniform(0, sleepers.report_ms)
        self._pace = 1 + draws.uniform(-1, 1) * sleepers.clock_ppm / 1e6
        self.clock_ms = 0
        """Its own, at its next event."""
        self.due_ms: int | None = None
        self.report: NodeReport
        self.header: bytes | None = None
        """Of the try that is on the air."""
        self.risk: float | None = None

    def true_ms(self, own_ms: int) -> float:
        return self._origin_ms + own_ms / self._pace

    def own_ms(self, true_ms: float) -> int:
        return math.ceil((true_ms - self._origin_ms) * self._pace)


class StarNetwork:
    """Nodes start in the period after `from_ms`. They use the first channel of `air`."""

    def __init__(self, air: Air, sleepers: Sleepers, access: Access, seed: int) -> None:
        self._air, self._sleepers, self._seed = air.fresh(), sleepers, seed
        books = access in (Access.BOOKED, Access.TDMA)
        self._base = Base(self._air, access is Access.BOOKED, seed) if books else None
        self._checks = access is not Access.ALOHA
        self._luck = random.Random(f"replies {seed}")
        self._on_air: deque[Try] = deque()
        self._reports: list[NodeReport] = []

    def play(self, from_ms: float = 0) -> list[NodeReport]:
        """The reports whose windows close in the recording, in the order in which those open."""
        sleepers, end_ms = self._sleepers, self._air.duration_ms
        stations = [_Station(n, sleepers, from_ms, self._seed) for n in range(sleepers.nodes)]
        events = [(self._sleep(one), one.number) for one in stations]
        heapq.heapify(events)
        while events[0][0] < end_ms:
            now_ms, number = events[0]
            self._air.advance(now_ms)
            step = self._wake if stations[number].header is None else self._finish
            heapq.heapreplace(events, (step(stations[number], now_ms), number))
        last_ms = end_ms - sleepers.window_ms * (1 + sleepers.clock_ppm / 1e6) - sleepers.packet_ms
        whole = [one for one in self._reports if one.opens_ms < last_ms - 1]
        for one in whole:
            if one.booked_ms is not None:
                one.booking_met = self._air.meets_neighbour(0, one.booked_ms, sleepers.packet_ms)
        return sorted(whole, key=lambda one: one.opens_ms)

    def _sleep(self, station: _Station) -> float:
        """Returns when it wakes."""
        node, now_ms = station.node, station.clock_ms
        station.clock_ms += node.sleep_ms(now_ms)
        wake_ms, due_ms = station.true_ms(station.clock_ms), node.due_ms(now_ms)
        if due_ms != station.due_ms:
            risk = station.risk if node.is_booked else None
            station.due_ms = due_ms
            station.report = NodeReport(station.number, station.true_ms(due_ms), risk)
            if node.is_booked:
                station.report.booked_ms = wake_ms + self._sleepers.turnaround_ms
            self._reports.append(station.report)
        return wake_ms

    def _wake(self, station: _Station, now_ms: float) -> float:
        sleepers, on_air = self._sleepers, self._on_air
        while on_air and on_air[0].start_ms + sleepers.packet_ms <= now_ms:
            on_air.popleft()
        station.report.checks += self._checks
        if self._checks and not self._sounds_clear(station, now_ms):
            station.node.busy(station.clock_ms)
            return self._sleep(station)
        start_ms = now_ms + sleepers.turnaround_ms
        ours = Try(station.number, start_ms)
        for other in on_air:
            if other.start_ms + sleepers.packet_ms > start_ms:
                other.met_node = ours.met_node = True
        on_air.append(ours)
        station.report.tries.append(ours)
        station.header = station.node.send(station.clock_ms)
        # Unless its time was booked, the agent takes it for a neighbour.
        self._air.send(0, start_ms, sleepers.packet_ms, heard=self._base is not None)
        return start_ms + sleepers.packet_ms

    def _finish(self, station: _Station, now_ms: float) -> float:
        sleepers, ours, header = self._sleepers, station.report.tries[-1], station.header or b""
        station.header, station.clock_ms, reply = None, station.own_ms(now_ms), b""
        ours.met_neighbour = self._air.meets_neighbour(0, ours.start_ms, sleepers.packet_ms)
        ours.spoilt = ours.met_neighbour and self._air.spoil(0, ours.start_ms, sleepers.packet_ms)
        if ours.got_through and self._base:
            reply, answer = self._base.answer(header, ours.start_ms, math.ceil(sleepers.packet_ms))
            station.risk = None if answer.risk_permille is None else answer.risk_permille / 1000
        elif ours.got_through:
            reply = base_reply(int.from_bytes(header[:2], "little"), None)
        if self._luck.random() < sleepers.reply_loss or not station.node.reply(reply):
            station.node.no_reply(station.clock_ms)
        return self._sleep(station)

    def _sounds_clear(self, station: _Station, now_ms: float) -> bool:
        return not self._air.meets_neighbour(0, now_ms) and not any(
            other.start_ms <= now_ms
            and not (self._sleepers.hidden and (other.station + station.number) % 2)
            for other in self._on_air
        )
