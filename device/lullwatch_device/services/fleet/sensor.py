"""An agent's place in a fleet: its name, its connections, and when each message is due."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from lullwatch_device.history.entries import HistoryEvent
from lullwatch_device.services.fleet.broker import Broker
from lullwatch_device.services.fleet.connection import Connection, MqttMessage
from lullwatch_device.services.fleet.digest import Digest
from lullwatch_device.services.fleet.home_assistant import HomeAssistant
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
)
from lullwatch_device.services.fleet.naming import SensorName
from lullwatch_device.services.fleet.topics import Leaf
from lullwatch_device.services.health import Health
from lullwatch_device.services.loop import IoLoop
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.system.worker import Worker
from lullwatch_device.values.advice import Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block

log = logging.getLogger(__name__)

HEALTH_PERIOD_S = 10.0
REVIEW_S = 0.5
"""How often it looks for what is due. It is also how long a name's holder gets to speak up."""
WAITING_EVENTS = 200
"""While the broker is away. Then the oldest are only in the history."""
MAX_BACKLOG_S = 0.5
"""An agent that is further behind would vouch for old slots with a new beacon."""


@dataclass(frozen=True)
class SensorRole:
    is_live: bool
    keep_off: Callable[[int, float], None] | None
    """Takes a channel and the milliseconds from now. None for a sensor that obeys no such order."""
    home_assistant: Callable[[str], HomeAssistant] | None
    """Makes it for a name."""


class FleetSensor:
    """An `Output`, and `hear` is its listener. Neither does more than leave a message."""

    def __init__(
        self, loop: IoLoop, broker: Broker, name: SensorName, role: SensorRole, health: Health
    ) -> None:
        band, horizon = health.snapshot().band, health.snapshot().horizon
        self._loop, self._broker, self._topics = loop, broker, broker.topics
        self._name, self._role, self._health = name, role, health
        self._layout = Layout(band.channels_hz, band.slot_ms, horizon.frame_slots)
        self._digest = Digest(self._layout, band.errors)
        self._seq = 0
        self._events: deque[HistoryEvent] = deque(maxlen=WAITING_EVENTS)
        self._echo: dict[str, int] = {}
        self._faults = FaultLog(log)
        self._forecast_due_s = self._health_due_s = -math.inf
        self._home: HomeAssistant | None = None
        self._reports = Worker(capacity=1)  # They take milliseconds, which the loop can't spare.
        loop.run(self._connect)
        self._reviews = loop.every(REVIEW_S, self._review)

    def send(self, batch: Sequence[Outgoing]) -> None:
        for outgoing in batch:
            self._digest.note(outgoing.advice)

    def hear(self, block: Block) -> None:
        now_s, slot_s = time.monotonic(), self._layout.slot_ms / 1000
        self._digest.hear(block)
        if now_s >= self._forecast_due_s:
            self._forecast_due_s = now_s + PERIOD_S
            heard_s = (block.origin_s or -math.inf) + block.end_slot * slot_s
            behind = now_s - heard_s > MAX_BACKLOG_S + slot_s
            summary = self._digest.take(block.fault or (Status.LATE if behind else None))
            self._seq += 1
            run, live, layout = self._name.run, self._role.is_live, self._layout
            message = ForecastMessage(1, run, self._seq, live, self._echo, layout, summary)
            self.connection.publish(MqttMessage(self._topic(Leaf.FORECAST), encode(message)))

    def tell_event(self, event: HistoryEvent) -> None:
        self._events.append(event)

    def close(self) -> None:
        self._reviews.cancel()
        self.connection.close()
        if self._home:
            self._home.connection.close()

    def _connect(self) -> None:
        topics = [self._topics.beacon, *([self._topics.keep_off] if self._role.keep_off else [])]
        self.connection = Connection(
            self._loop,
            self._broker,
            topics,
            self._receive,
            self._availability(online=False),
            optional=[self._topic(Leaf.AVAILABILITY)],
        )
        self._greeted = 0  # Which of its connections has had the greeting.
        self._greeted_s = math.inf
        self.connection.open()

    def _review(self) -> None:
        now_s, connection = time.monotonic(), self.connection
        patience_s = 0 if self._name.is_chosen else REVIEW_S
        is_new = self._greeted != connection.connections
        is_due = is_new or now_s >= self._health_due_s
        if connection.is_up and is_due and now_s >= connection.up_since_s + patience_s:
            self._health_due_s, self._greeted = now_s + HEALTH_PERIOD_S, connection.connections
            self._greeted_s = min(self._greeted_s, now_s)
            # Repeated, because the will of an earlier run may come after this run's greeting.
            connection.publish(self._availability(online=True))
        else:
            is_due = False
        if self._events and connection.is_up and self._greeted == connection.connections:
            # One at a time, as a message replaces one that waits on its topic.
            payload = msgspec.json.encode(self._events.popleft().public())
            connection.publish(MqttMessage(self._topic(Leaf.EVENT), payload))
        # Not before the name is ours, or its holder's device would be overwritten.
        make_home = self._role.home_assistant
        if make_home and not self._home and now_s >= self._greeted_s + patience_s:
            self._home = make_home(self._name.text)
            self._home.connection.open()
        home = self._home if self._home and self._home.is_due else None
        if is_due or home:
            self._reports.submit(lambda: self._report(connection if is_due else None, home))

    def _report(self, connection: Connection | None, home: HomeAssistant | None) -> None:
        if connection:
            connection.publish(MqttMessage(self._topic(Leaf.HEALTH), encode(self._health.status())))
        if home:
            home.tell()

    def _receive(self, message: MqttMessage) -> None:
        if message.topic == self._topic(Leaf.AVAILABILITY):
            other = decode(message.payload, Availability)
            if other and other.run != self._name.run:
                self._meet_namesake(other, message.retained)
        elif message.retained:  # It could be of any age.
            return
        elif message.topic == self._topics.beacon:
            if beacon := decode(message.payload, Beacon):
                others = [pair for pair in self._echo.items() if pair[0] != beacon.server]
                self._echo = dict([*others, (beacon.server, beacon.clock_ms)][-MAX_SERVERS:])
        elif self._role.keep_off:
            self._heed(decode(message.payload, KeepOffMessage), self._role.keep_off)

    def _meet_namesake(self, other: Availability, retained: bool) -> None:
        name = self._name
        if name.is_chosen:
            if other.online and not retained:
                problem = f"Another sensor is also named {name.text!r}."
                self._faults.warn(problem, "Give each its own `--name`.", time.monotonic())
        elif name.is_held_by(other, retained):
            self._loop.call_soon(partial(self._give_way, self.connection))
        elif not retained and self._greeted:
            self.connection.publish(self._availability(online=True))

    def _give_way(self, held: Connection) -> None:
        if held is not self.connection:
            return
        held.abandon()
        if self._home:
            self._home.connection.abandon()
        self._home = None
        self._name.change()
        self._connect()

    def _heed(self, order: KeepOffMessage | None, keep_off: Callable[[int, float], None]) -> None:
        if order is None:
            problem = "A keep-off message is malformed, and was ignored."
            fix = "Give `channels_hz`, and `duration_ms` to 60000."
            self._faults.warn(problem, fix, time.monotonic())
        elif not (order.rehearsal and self._role.is_live):
            for channel, hz in enumerate(self._layout.channels_hz):
                if hz in order.channels_hz:
                    keep_off(channel, order.duration_ms)

    def _availability(self, online: bool) -> MqttMessage:
        payload = encode(self._name.availability(online))
        return MqttMessage(self._topic(Leaf.AVAILABILITY), payload, retained=True)

    def _topic(self, leaf: Leaf) -> str:
        return self._topics.of_sensor(self._name.text, leaf)
