"""A radio around one follower, with scripted advice, stepped a millisecond at a time."""

from dataclasses import dataclass

from lullwatch_device.follower import steps
from lullwatch_device.follower.binding import Follower
from lullwatch_device.follower.steps import Outcome, Settings
from tests.support.command import sentence

FRAME_MS = 10
AHEAD_MS = 20


def advice(risk=5, channel=0, best=None, idle=100, keep_off_s="", mode="TS", go=""):
    best = channel if best is None else best
    frame = f"{channel},1,{mode},{AHEAD_MS},{FRAME_MS},{risk},50,{best}"
    return f"{frame},OK,{idle},{keep_off_s},{go}"


def fault(status="NO_SDR", keep_off_s=""):
    return f",,WAIT,,,,,,{status},,{keep_off_s}"


@dataclass
class Exchange:
    start_ms: int
    length_ms: int
    channel: int
    announces: int | None


class Rig:
    def __init__(self, agent=lambda start_ms: None, boot_ms=0, **settings):
        """`agent` gives the fields of the line for the frame that starts then, or None."""
        self.follower = Follower(Settings(**{"packet_ms": 10, "seed": 1} | settings), boot_ms)
        self.agent, self.boot_ms = agent, boot_ms
        self.is_clear = lambda time_ms: True
        self.answer = lambda exchange: Outcome.DELIVERED
        self.time_ms, self.channel = 0, None
        self.exchanges, self.checks, self.told, self.done = [], [], [], []
        self.eager = False
        """Whether to ask for a step every millisecond, instead of when the follower says."""
        self._wake_ms, self._on_air = 0, None

    @property
    def now(self):
        return self.boot_ms + self.time_ms

    @property
    def starts(self):
        return [one.start_ms for one in self.exchanges]

    def wake(self):
        self._wake_ms = 0

    def offer(self, deadline_ms=200, length_ms=10):
        self.wake()
        return self.follower.offer(length_ms, deadline_ms, self.now)

    def run(self, ms, every_ms=None, **packet):
        for _ in range(ms):
            if every_ms and self.time_ms % every_ms == 0:
                self.offer(**packet)
            self.tick()
        return self

    def tick(self):
        if self.time_ms % FRAME_MS == 0 and (fields := self.agent(self.time_ms + AHEAD_MS)):
            self.follower.feed(sentence(f"PLWA,0,{fields}"), self.now)
            self.wake()
        if (last := self._on_air) and self.time_ms == last.start_ms + last.length_ms:
            self.follower.sent(self.answer(last), self.now)
            self._wake_ms, self._on_air = 0, None
        while self.eager or self.time_ms >= self._wake_ms:
            if isinstance(step := self.follower.next(self.now), steps.Idle):
                self._wake_ms = self.time_ms + step.ms
                break
            self._take(step)
        self.time_ms += 1

    def _take(self, step):
        match step:
            case steps.Tell(line):
                assert line == sentence(line[1:-5].decode())
                self.told.append((self.time_ms, line[1:-5].decode()))
            case steps.Tune(channel):
                self.channel = channel
            case steps.Check():
                self.checks.append(self.time_ms)
                self.follower.checked(self.is_clear(self.time_ms), self.now)
            case steps.Send(length_ms=length_ms) | steps.Announce(length_ms=length_ms):
                announces = getattr(step, "channel", None)
                self._on_air = Exchange(self.time_ms, length_ms, self.channel, announces)
                self.exchanges.append(self._on_air)
            case steps.Done(outcome):
                self.done.append(outcome)
