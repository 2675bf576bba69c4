"""A bridge and a mock modem in simulated time."""

import math

import numpy as np

from lullwatch_device.follower.kiss.air_time import Fixed
from lullwatch_device.follower.kiss.bridge import Bridge, BridgeOutputs
from lullwatch_device.follower.kiss.counts import FrameCounts
from lullwatch_device.follower.kiss.settings import BridgeSettings
from lullwatch_device.policy.link_log import LinkLog
from lullwatch_device.values.advice import OnAir, Summary
from lullwatch_device.wire.sentences import encode
from tests.device.follower.kiss.modems import Channel, Deframer, Modem, framed
from tests.support.command import sentence

PACKET_MS = 20
LEAD_MS = 35


class Script:
    """An agent whose advice is `fields(start_ms)`: those of a `$PLWA` line after its `seq`."""

    def __init__(self, fields, first_ms=0):
        self._fields, self._next_ms = fields, first_ms

    def tell(self, line, time_ms):
        pass

    def lines_by(self, time_ms):
        while self._next_ms <= time_ms:
            came_ms, self._next_ms = self._next_ms, self._next_ms + PACKET_MS
            yield sentence(f"PLWA,0,{self._fields(came_ms + LEAD_MS)}"), came_ms


def advice(risk, keep_off_s=""):
    return f"0,1000,TS,{LEAD_MS},{PACKET_MS},{risk},50,0,OK,100,{keep_off_s}"


def blind(start_ms):
    return ",,WAIT,,,,,,NO_SDR"


def safe_every_200_ms(start_ms):
    """Only a start in the first 2 ms of one frame in ten is safe."""
    return advice(800) + (",0,2,0,100,800" if start_ms % 200 == LEAD_MS else "")


class Rig:
    def __init__(self, agent=None, modem=None, **settings):
        self.agent = agent or Script(blind)
        self.modem = modem or Modem(Channel(), lambda size: PACKET_MS)
        self.now_ms, self.blanked, self.read = 0.0, [], b""
        self.is_plugged = self.is_flushed = True
        self.hears_itself, self._heard_ms = False, 0
        self.frame_counts, self.link = FrameCounts(), LinkLog(1)
        usual = {"air_time": Fixed(PACKET_MS), "packet_ms": PACKET_MS, "baud": 115_200}
        outputs = BridgeOutputs(
            self._to_agent, self._to_modem, lambda: self.is_flushed, self._to_application
        )
        self.bridge = Bridge(BridgeSettings(**usual | settings), outputs, self.frame_counts, 0)
        self.bridge.modem_changed(True, 0)

    @property
    def received(self):
        return Deframer().feed(self.read)

    @property
    def sent(self):
        return self.modem.channel.log

    @property
    def counts(self):
        return {name: count for name, count in self.frame_counts.by_outcome.items() if count}

    def write(self, *bodies):
        self.bridge.from_application(framed(*bodies), self.now_ms)

    def plug(self, is_plugged):
        self.is_plugged = is_plugged
        self.modem.restart()
        self.bridge.modem_changed(is_plugged, self.now_ms)

    def close(self):
        self.bridge.close(self.now_ms)
        self.frame_counts.report(math.inf)
        self.modem.run(self.now_ms + 100)

    def wait(self, ms):
        end_ms = self.now_ms + ms
        while self.now_ms < end_ms:
            self.modem.run(self.now_ms)
            output, self.modem.output = self.modem.output, b""
            if self.hears_itself:
                self._hear()
            if self.is_plugged and output:
                self.bridge.from_modem(output, self.now_ms)
            self.bridge.advise(list(self.agent.lines_by(self.now_ms)))
            wake_ms = self.bridge.run(self.now_ms)
            assert self.now_ms < wake_ms < math.inf
            wake_ms = min(wake_ms, self.modem.run(self.now_ms), end_ms)
            self.now_ms = self.now_ms if self.modem.output else wake_ms

    def is_blanked(self, sent):
        """Whether the agent was told of every millisecond of it."""
        times_ms = (sent.start_ms + ms for ms in range(int(sent.end_ms - sent.start_ms)))
        return all(any(a <= ms <= b for a, b in self.blanked) for ms in times_ms)

    def _hear(self):
        times_ms = np.arange(self._heard_ms, int(self.now_ms)) + 0.5
        is_loud = np.zeros(len(times_ms), bool)
        for one in self.sent[-3:]:
            is_loud |= (one.start_ms <= times_ms) & (times_ms < one.end_ms)
        self.bridge.hear(is_loud.astype(np.int8), self._heard_ms, 1, self.now_ms)
        self._heard_ms = int(self.now_ms)

    def _to_agent(self, order):
        if isinstance(order, OnAir):
            order = OnAir(math.ceil(order.duration_ms), order.packet_ms)
            self.blanked.append((self.now_ms, self.now_ms + order.duration_ms))
        elif isinstance(order, Summary):
            self.link.note_summary(order)
        self.agent.tell(encode(order), self.now_ms)

    def _to_modem(self, data):
        if self.is_plugged:
            self.modem.feed(data, self.now_ms)

    def _to_application(self, data, is_packet):
        self.read += data
        self.frame_counts.received(is_packet)
