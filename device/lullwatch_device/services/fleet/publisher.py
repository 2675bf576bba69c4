"""An agent's voice in the fleet. The agent's thread only ever leaves messages for another."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.services.fleet.broker import Broker
from lullwatch_device.services.fleet.connection import Connection, Message
from lullwatch_device.services.fleet.digest import Digest
from lullwatch_device.services.fleet.messages import (
    MAX_SERVERS,
    PERIOD_S,
    Availability,
    Beacon,
    ForecastMessage,
    KeepOffMessage,
    Layout,
    decode,
    encode,
    new_run_id,
)
from lullwatch_device.services.fleet.topics import Leaf
from lullwatch_device.services.management.health import AgentStatus
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.advice import Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block

log = logging.getLogger(__name__)

HEALTH_PERIOD_S = 10.0
MAX_BACKLOG_S = 0.5
"""An agent that is further behind would vouch for old slots with a new beacon."""


@dataclass(frozen=True)
class Role:
    name: str
    live: bool
    obeys_keep_off: bool


class Publisher:
    """An `Output`. `hear` is its listener, and the management thread repeats `tell_health`."""

    def __init__(
        self, broker: Broker, role: Role, advisor: Advisor, health: Callable[[], AgentStatus]
    ) -> None:
        band = advisor.band
        self._topics = topics = broker.topics
        self._role = role
        self._advisor = advisor
        self._health = health
        self._layout = Layout(band.channels_hz, band.slot_ms, advisor.horizon.frame_slots)
        self._digest = Digest(self._layout, band.errors)
        self._run = new_run_id()
        self._seq = 0
        self._echo: dict[str, int] = {}
        self._keep_off_until_s: dict[int, float] = {}
        self._faults = FaultLog(log)
        self._forecast_due_s = self._health_due_s = -math.inf
        self._greeted = 0
        subscriptions = [topics.beacon, topics.keep_off] if role.obeys_keep_off else [topics.beacon]
        will = self._availability(online=False)
        self.connection = Connection(broker, self._run, subscriptions, self._receive, will)

    def send(self, batch: Sequence[Outgoing]) -> None:
        for outgoing in batch:
            self._digest.note(outgoing.advice)

    def hear(self, block: Block) -> None:
        now_s, slot_s = time.monotonic(), self._layout.slot_ms / 1000
        while self._keep_off_until_s:
            channel, until_s = self._keep_off_until_s.popitem()
            until_slot = block.end_slot + (until_s - now_s) / slot_s
            self._advisor.keep_off_for_fleet(channel, until_slot)

        self._digest.hear(block)
        if now_s >= self._forecast_due_s:
            self._forecast_due_s = now_s + PERIOD_S
            heard_s = (block.origin_s or -math.inf) + block.end_slot * slot_s
            behind = now_s - heard_s > MAX_BACKLOG_S + slot_s
            summary = self._digest.take(block.fault or (Status.LATE if behind else None))
            self._seq += 1
            live, layout = self._role.live, self._layout
            message = ForecastMessage(1, self._run, self._seq, live, self._echo, layout, summary)
            self.connection.publish(Message(self._topic(Leaf.FORECAST), encode(message)))

    def tell_health(self) -> None:
        now_s, connection = time.monotonic(), self.connection
        if connection.is_up and (
            now_s >= self._health_due_s or self._greeted != connection.connections
        ):
            self._health_due_s, self._greeted = now_s + HEALTH_PERIOD_S, connection.connections
            # Repeated, because the will of an earlier run may come after this run's greeting.
            connection.publish(self._availability(online=True))
            connection.publish(Message(self._topic(Leaf.HEALTH), encode(self._health())))

    def _receive(self, message: Message) -> None:
        if message.retained:  # It could be of any age.
            return
        if message.topic == self._topics.beacon:
            if beacon := decode(message.payload, Beacon):
                others = [pair for pair in self._echo.items() if pair[0] != beacon.server]
                self._echo = dict([*others, (beacon.server, beacon.clock_ms)][-MAX_SERVERS:])
        elif self._role.obeys_keep_off:
            self._heed(decode(message.payload, KeepOffMessage))

    def _heed(self, keep_off: KeepOffMessage | None) -> None:
        now_s = time.monotonic()
        if keep_off is None:
            problem = "A keep-off message is malformed, and was ignored."
            self._faults.warn(problem, "Give `channels_hz`, and `duration_ms` to 60000.", now_s)
        elif not (keep_off.rehearsal and self._role.live):
            for channel, hz in enumerate(self._layout.channels_hz):
                if hz in keep_off.channels_hz:
                    until_s = now_s + keep_off.duration_ms / 1000
                    waiting_s = self._keep_off_until_s.get(channel, until_s)
                    self._keep_off_until_s[channel] = max(until_s, waiting_s)

    def _availability(self, online: bool) -> Message:
        payload = encode(Availability(self._run, online))
        return Message(self._topic(Leaf.AVAILABILITY), payload, retained=True)

    def _topic(self, leaf: Leaf) -> str:
        return self._topics.of_sensor(self._role.name, leaf)
