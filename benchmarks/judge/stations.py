"""Our network in ns-3: C followers on its PHY, or else its own CSMA-CA."""

import math
import random
from collections import deque
from collections.abc import Callable

from benchmarks.judge.ns3 import Ns3, Result, Task
from lullwatch_device.follower import steps
from lullwatch_device.follower.binding import Follower
from lullwatch_sim.link.log import PlayedExchange
from lullwatch_sim.link.network import Network
from lullwatch_sim.link.radios import Adviser


class Stations:
    def __init__(self, ns3: Ns3, network: Network, after_try: Callable[[], None]) -> None:
        """`network` gives the packets that `link` would play, and takes the log."""
        self.ns3, self.network, self._after_try = ns3, network, after_try

    def note_try(self, station: int, packet: int, result: Result) -> None:
        """It has just ended. A try with no acknowledgement counts as a collision."""
        start_ms = self.ns3.now_ms - self.network.link.packet_ms
        answered = result is Result.ANSWERED
        exchange = PlayedExchange(packet, start_ms, 0, answered, not answered, 0, station)
        self.network.log.transmissions.append(exchange)
        self._after_try()

    def csma(self, station: int, radio: int) -> Task:
        """If the MAC gives up on a busy channel, it is asked again while there is time."""
        ns3, network = self.ns3, self.network
        for packet in network.packets[station]:
            yield ns3.sleep_until(network.log.arrivals_ms[packet])
            tries_left = network.link.retries + 1
            while tries_left and ns3.now_ms <= network.last_check_ms(packet):
                if (result := (yield ns3.send_by_mac(radio))) is not Result.BUSY:
                    self.note_try(station, packet, result)
                    tries_left = 0 if result is Result.ANSWERED else tries_left - 1


class SharedLine:
    """The agent's serial line, which every follower hears."""

    def __init__(self, agent: Adviser) -> None:
        self.agent = agent
        self.boards: list[FollowerBoard] = []

    def deliver(self, time_ms: float) -> None:
        for line, ended_ms in self.agent.lines_by(time_ms):
            for board in self.boards:
                board.follower.feed(line, board.clock(ended_ms))


class FollowerBoard:
    """Does what plw_follower.h asks of firmware, on a millisecond clock of its own."""

    def __init__(
        self, stations: Stations, station: int, radio: int, line: SharedLine, backoff_us: int
    ) -> None:
        self._stations, self._station, self._radio, self._line = stations, station, radio, line
        self._ns3, self._network = stations.ns3, stations.network
        link, luck = self._network.link, random.Random(f"{self._network.seed} {station}")
        settings = steps.Settings(
            packet_ms=link.whole_ms,
            seed=luck.getrandbits(16),
            retries=link.retries,
            backoff_us=backoff_us,
        )
        self.follower, self._phase_ms = Follower(settings, 0), luck.random()
        self._coming, self._queue = deque(self._network.packets[station]), deque[int]()
        line.boards.append(self)

    def clock(self, time_ms: float) -> int:
        return math.floor(time_ms + self._phase_ms)

    def run(self) -> Task:
        ns3, follower = self._ns3, self.follower
        while self._coming or self._queue:
            self._tend_queue()
            match follower.next(self._now()):
                case steps.Idle(ms):
                    yield ns3.sleep_until(self._wake_ms(ms))
                case steps.Tell(line):
                    self._line.agent.tell(line, ns3.now_ms)
                case steps.Check():
                    result = yield ns3.check(self._radio)
                    follower.checked(result is Result.CLEAR, self._now())
                case steps.Send():
                    result = yield ns3.send_by_phy(self._radio)
                    self._stations.note_try(self._station, self._queue[0], result)
                    lost = result is not Result.ANSWERED
                    outcome = steps.Outcome.LOST if lost else steps.Outcome.DELIVERED
                    follower.sent(outcome, self._now())
                case steps.Done():
                    self._queue.popleft()

    def _now(self) -> int:
        """The clock, once the followers have had the lines that have come."""
        self._line.deliver(self._ns3.now_ms)
        return self.clock(self._ns3.now_ms)

    def _tend_queue(self) -> None:
        """Offers the packets that have come, and drops those that can't be in time."""
        network, coming, queue = self._network, self._coming, self._queue
        now_ms, now = self._ns3.now_ms, self._now()
        while coming and (came_ms := network.log.arrivals_ms[coming[0]]) <= now_ms:
            left_ms = self.clock(came_ms + network.link.deadline_ms) - now
            if not self.follower.offer(network.link.whole_ms, max(left_ms, 1), now):
                break
            queue.append(coming.popleft())
        while queue and now_ms > network.last_check_ms(queue[0]) and self.follower.drop():
            queue.popleft()

    def _wake_ms(self, idle_ms: int) -> float:
        now_ms, arrivals_ms = self._ns3.now_ms, self._network.log.arrivals_ms
        wake_ms = self.clock(now_ms) + idle_ms - self._phase_ms
        if self._coming and arrivals_ms[self._coming[0]] > now_ms:
            return min(wake_ms, arrivals_ms[self._coming[0]])
        return wake_ms
