"""A network whose stations run the C follower on one agent's advice, and their one peer."""

import math
import random
from collections import deque
from collections.abc import Iterable
from typing import Protocol

from lullwatch_device.follower import steps
from lullwatch_device.follower.binding import Follower
from lullwatch_device.follower.steps import Outcome, Role, Settings
from lullwatch_sim.link.log import CONTROL, Log
from lullwatch_sim.link.network import Network, Waits
from lullwatch_sim.link.rivals import Csma, Tuning

PACKET_SHARE = 0.75
"""Of an exchange. The rest is the reply, so a late burst leaves the two ends disagreeing."""
CLOCK_ERRORS = (2e-4, 1e-3)
"""As of a ceramic resonator. Exact clocks would hold each run at one lucky phase or another.
They are all slow, so that an hour's duty limit holds in true time too."""


class Adviser(Protocol):
    def tell(self, line: bytes, time_ms: float) -> None: ...

    def lines_by(self, time_ms: float) -> Iterable[tuple[bytes, float]]: ...


class _Board:
    """A follower with a clock of its own, which doesn't tick with the slots or with any other."""

    def __init__(self, network: Network, role: Role, home: int, number: int) -> None:
        link, luck = network.link, random.Random(f"board {network.seed} {number}")
        settings = Settings(
            packet_ms=max(round(link.packet_ms), 1),
            seed=luck.getrandbits(16),
            role=role,
            channel=home,
            turnaround_ms=int(link.turnaround_ms),
            duty_permille=link.duty_permille,
            retries=link.retries,
        )
        self.follower, self.channel = Follower(settings, 0), home
        self.follower.resume(0, 0)
        self._phase_ms, self._pace = luck.random(), 1 - luck.uniform(*CLOCK_ERRORS)

    def clock(self, time_ms: float) -> int:
        return math.floor(time_ms * self._pace + self._phase_ms + 1e-6)

    def ticks_on_ms(self, time_ms: float, ticks: int) -> float:
        """The time at which its clock has gone on by so many."""
        return (self.clock(time_ms) + ticks - self._phase_ms) / self._pace


class Radios:
    def __init__(self, network: Network, agent: Adviser, role: Role, home: int) -> None:
        """`role` is station 0's. If that moves the link, the other followers go along."""
        self._network, self._agent = network, agent
        others = Role.ALONG if role == Role.MOVE else role
        roles = [role if number == 0 else others for number in range(network.link.followers)]
        self._boards = [_Board(network, own, home, number) for number, own in enumerate(roles)]
        self._peer = _Board(network, Role.PEER, home, -1) if role == Role.MOVE else None
        self._home = home

    def play(self) -> Log:
        """The stations that have no advice use CSMA-CA on the home channel."""
        network, tuning = self._network, Tuning(self._home)
        followers = range(len(self._boards))
        plain = range(len(self._boards), network.link.stations)
        return network.run(
            [*map(self._serve, followers), *(Csma(network, n, tuning, True).serve() for n in plain)]
        )

    def _serve(self, station: int) -> Waits[None]:
        network, board = self._network, self._boards[station]
        follower, coming, queue = board.follower, deque(network.packets[station]), deque[int]()
        # A station that moves the link stays awake for as long as any may send.
        last_ms = network.log.arrivals_ms[-1] if station == 0 and network.log.arrivals_ms else 0
        while coming or queue or network.now_ms < last_ms:
            now = self._catch_up(board, coming, queue)
            if queue and network.now_ms > network.last_check_ms(queue[0]) and follower.drop():
                queue.popleft()
                continue
            match follower.next(now):
                case steps.Idle(ms):
                    yield self._wake_ms(board, ms, coming, queue)
                case steps.Tell(line):
                    self._agent.tell(line, network.now_ms)
                case steps.Tune(channel):
                    board.channel = channel
                case steps.Check():
                    follower.checked(network.check(board.channel), now)
                case steps.Send():
                    yield from self._exchange(station, queue[0], None)
                case steps.Announce(channel):
                    yield from self._exchange(station, CONTROL, channel)
                case steps.Done():
                    queue.popleft()

    def _hear_agent(self) -> None:
        for line, ended_ms in self._agent.lines_by(self._network.now_ms):
            for board in self._boards:
                board.follower.feed(line, board.clock(ended_ms))

    def _catch_up(self, board: _Board, coming: deque[int], queue: deque[int]) -> int:
        """Hands a follower the lines and packets that have come by now. Gives its clock."""
        self._hear_agent()
        network, arrivals_ms = self._network, self._network.log.arrivals_ms
        now = board.clock(network.now_ms)
        while coming and arrivals_ms[coming[0]] <= network.now_ms:
            due = board.clock(arrivals_ms[coming[0]] + network.link.deadline_ms)
            if not board.follower.offer(network.link.whole_ms, max(due - now, 1), now):
                break
            queue.append(coming.popleft())
        return now

    def _wake_ms(self, board: _Board, ms: int, coming: deque[int], queue: deque[int]) -> float:
        network = self._network
        wake_ms = board.ticks_on_ms(network.now_ms, ms)
        if queue:
            last_ms = max(network.last_check_ms(queue[0]), network.now_ms)
            wake_ms = min(wake_ms, board.ticks_on_ms(last_ms, 1))
        if coming and network.now_ms < network.log.arrivals_ms[coming[0]]:
            wake_ms = min(wake_ms, network.log.arrivals_ms[coming[0]])
        return wake_ms

    def _exchange(self, station: int, packet: int, announced: int | None) -> Waits[None]:
        network, board = self._network, self._boards[station]
        start_ms = yield from network.transmit(board.channel)
        is_there = self._reach_peer(board.channel, start_ms, announced)
        answered = network.settle(station, packet, board.channel, start_ms, is_there)
        self._hear_agent()
        outcome = Outcome.DELIVERED if answered else Outcome.LOST
        board.follower.sent(outcome, board.clock(network.now_ms))

    def _reach_peer(self, channel: int, start_ms: float, announced: int | None) -> bool:
        """Whether the peer was on this channel. Only that of a link that moves may not be."""
        if not (peer := self._peer):
            return True
        network, now = self._network, peer.clock(self._network.now_ms)
        while not isinstance(step := peer.follower.next(now), steps.Idle):
            if isinstance(step, steps.Tune):
                peer.channel = step.channel
        if peer.channel != channel:
            return False
        if network.air.is_clear(channel, start_ms, PACKET_SHARE * network.link.packet_ms, own=1):
            if announced is None:
                peer.follower.heard(now)
            else:
                peer.follower.announced(announced, now)
        return True
