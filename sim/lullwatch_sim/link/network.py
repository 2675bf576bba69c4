"""Stations that share the air. Each is a generator, which yields the time that it waits for."""

import heapq
from collections.abc import Generator, Iterable, Iterator
from typing import TypeAlias, TypeVar

from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import CHECK_MS, Log, PlayedExchange
from lullwatch_sim.link.traffic import LinkSettings

_Result = TypeVar("_Result")
Waits: TypeAlias = Generator[float, None, _Result]


class Network:
    """One scheme's run."""

    def __init__(self, air: Air, link: LinkSettings, seed: int) -> None:
        self.air, self.link, self.seed = air.fresh(), link, seed
        self.log = Log(link.arrivals_ms(air.duration_ms, seed))
        self.packets = link.shares(len(self.log.arrivals_ms), seed)
        """Each station's."""
        self.now_ms = 0.0

    def run(self, stations: Iterable[Iterator[float]]) -> Log:
        waiting = [(0.0, number, station) for number, station in enumerate(stations)]
        while waiting:
            self.now_ms, number, station = waiting[0]
            self.air.advance(self.now_ms)
            if (wake_ms := next(station, None)) is None:
                heapq.heappop(waiting)
            else:
                heapq.heapreplace(waiting, (max(wake_ms, self.now_ms), number, station))
        return self.log

    def last_check_ms(self, packet: int) -> float:
        """After this the packet could not be delivered in time, and is given up."""
        link = self.link
        return self.log.arrivals_ms[packet] + link.deadline_ms - link.packet_ms - link.turnaround_ms

    def check(self, channel: int) -> bool:
        self.log.listening.append((self.now_ms, CHECK_MS))
        return self.air.is_clear(channel, self.now_ms)

    def transmit(self, channel: int, heard: bool = False) -> Waits[float]:
        """Waits until the exchange is over, and gives its start."""
        start_ms = self.now_ms + self.link.turnaround_ms
        self.air.send(channel, start_ms, self.link.packet_ms, heard)
        yield start_ms + self.link.packet_ms
        return start_ms

    def settle(
        self, station: int, packet: int, channel: int, start_ms: float, peer_is_there: bool = True
    ) -> bool:
        """Logs an exchange that is over, and says whether it was answered."""
        collided = not self.air.is_clear(channel, start_ms, self.link.packet_ms, own=1)
        spoilt = self.air.spoil(channel, start_ms, self.link.packet_ms) if collided else 0
        answered = peer_is_there and not collided
        self.log.transmissions.append(
            PlayedExchange(packet, start_ms, channel, answered, collided, spoilt, station)
        )
        return answered
