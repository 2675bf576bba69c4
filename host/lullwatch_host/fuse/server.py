"""The server's loop: where the pure core meets the clock, the broker and the outputs."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from itertools import count

import msgspec

from lullwatch_device.agent.core import MAX_SILENCE_S, Output
from lullwatch_device.policy.advisor import Rules
from lullwatch_device.services.fleet.broker import Broker
from lullwatch_device.services.fleet.connection import Connection, MqttMessage
from lullwatch_device.services.fleet.messages import PERIOD_S, Layout, encode, new_run_id
from lullwatch_device.services.fleet.topics import MAX_NAME_CHARACTERS, Leaf
from lullwatch_device.services.loop import IoLoop
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.advice import Advice, Order, Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.wire.sentences import SEQ_MODULUS
from lullwatch_host.fuse.fusion import Fuser
from lullwatch_host.fuse.roster import STALE_S, Entry, Refusal, Roster, State

log = logging.getLogger(__name__)

BALLOT_S = 1.0
"""From the first sensor's answer until the plan is chosen, so that the rest can answer too."""
ROLL_CALL_S = 1.0
MAX_HELD_ORDERS = 64
"""From a radio that starts before the plan is known."""

_COMPLAINTS = {
    State.BLIND: ("can't see the band", "Run `lullwatch status` on it."),
    State.STALE: ("has no recent forecast", "Check its network, and that it may read the beacon."),
    State.OFFLINE: ("is offline", "Check that its agent is running."),
    State.OTHER_PLAN: ("has another plan", "Give every sensor the same one, and restart `fuse`."),
    State.NOT_LIVE: ("plays a scenario or a recording", "To fuse it anyway, add `--rehearsal`."),
}


class Fleet(msgspec.Struct, frozen=True):
    connected: bool
    plan: Layout | None
    sensors: list[Entry]
    refused: dict[str, int]
    """Since the start: the messages that were not used, by reason."""


class FusionServer:
    def __init__(
        self,
        loop: IoLoop,
        broker: Broker,
        rehearsal: bool,
        suits: Callable[[Layout], bool],
        quiet: bool = False,
    ) -> None:
        self.outputs: list[Output] = []
        self.watchers: list[Callable[[Fleet], None]] = []
        """Each is shown the fleet every `ROLL_CALL_S`."""
        run = new_run_id()
        self._topics = broker.topics
        self._roster = Roster(run, rehearsal, suits)
        self._fuser: Fuser | None = None
        self._held_orders: list[tuple[Order, float]] = []
        self._lock = threading.Lock()  # Over the three above, which other threads feed.
        self._faults = None if quiet else FaultLog(log)
        self._origin_s = time.monotonic()
        self._seqs = count()
        self._beacon_due_s = self._roll_call_due_s = self._sent_s = -math.inf
        self._connected_s = math.inf
        topics = [self._topics.of_every_sensor(leaf) for leaf in (Leaf.FORECAST, Leaf.AVAILABILITY)]
        self.connection = Connection(loop, broker, topics, self._receive, quiet=quiet)

    def call_roll(self, patience_s: float) -> Fleet | None:
        """Listens until every sensor has had time to answer. None if the broker stays shut."""
        for now_s in self._ticks(patience_s + STALE_S):
            if not self.connection.is_up and (self.connection.trouble or now_s > patience_s):
                return None
            if now_s > self._connected_s + STALE_S:
                break
        with self._lock:
            self._roster.layout = self._roster.commonest_layout(self._now_s())
        return self._fleet()

    def await_layout(self, end_s: float) -> Layout | None:
        """Advises WAIT until the fleet shows what its plan is."""
        decide_s = math.inf
        for now_s in self._ticks(end_s):
            with self._lock:
                layout = self._roster.commonest_layout(now_s)
            decide_s = min(decide_s, now_s + BALLOT_S) if layout else math.inf
            if now_s >= decide_s:
                return layout
            self._notice(0, Status.WARMUP if layout or now_s < STALE_S else Status.STALE, now_s)
        return None

    def adopt(self, layout: Layout, rules: Rules, quorum: int) -> Fuser:
        with self._lock:
            self._fuser = Fuser(self._roster, layout, rules, quorum)
            for order, at_s in self._held_orders:
                self._fuser.obey(order, at_s)
            return self._fuser

    def advise(self, fuser: Fuser, end_s: float) -> None:
        """Each frame, until `end_s` after the server's start."""
        horizon, slot_s = fuser.horizon, fuser.layout.slot_ms / 1000
        frame_s, lead_s = horizon.frame_slots * slot_s, horizon.lead_slots * slot_s
        frame = math.ceil((self._now_s() + lead_s) / frame_s)
        while (now_s := self._now_s()) < end_s:
            self._do_what_is_due(now_s)
            start_s, slot = frame * frame_s, frame * horizon.frame_slots
            if now_s < start_s - lead_s:
                time.sleep(min(start_s - lead_s - now_s, PERIOD_S / 2))
            elif now_s < start_s:
                with self._lock:
                    advice = fuser.advise(slot, now_s)
                self._send(advice, start_s)
                frame += 1
            else:
                missed = math.floor((now_s - start_s) / frame_s) + 1
                self._seqs = count(next(self._seqs) + missed)
                frame += missed
                self._notice(slot, Status.LATE, now_s)

    def obey(self, order: Order) -> None:
        """Takes an order that arrived just now, from any thread."""
        with self._lock:
            if self._fuser:
                self._fuser.obey(order, self._now_s())
            else:
                self._held_orders = [*self._held_orders, (order, self._now_s())][-MAX_HELD_ORDERS:]

    def _now_s(self) -> float:
        return time.monotonic() - self._origin_s

    def _ticks(self, end_s: float) -> Iterator[float]:
        while (now_s := self._now_s()) < end_s:
            self._do_what_is_due(now_s)
            yield now_s
            time.sleep(PERIOD_S / 4)

    def _receive(self, message: MqttMessage) -> None:
        name, leaf = self._topics.sender(message.topic)
        if leaf == Leaf.AVAILABILITY and not message.payload:  # Someone cleared a retired sensor.
            return
        with self._lock:
            now_s = self._now_s()
            outcome = self._roster.receive(name, leaf, message.payload, message.retained, now_s)
            if not isinstance(outcome, Refusal) and leaf == Leaf.FORECAST and self._fuser:
                self._fuser.hear(outcome, now_s)
        if isinstance(outcome, Refusal):
            sender = name[:MAX_NAME_CHARACTERS]
            self._warn(f"A message from {sender!r} {outcome.problem}.", outcome.fix)

    def _do_what_is_due(self, now_s: float) -> None:
        self._connected_s = min(self._connected_s, now_s) if self.connection.is_up else math.inf
        if now_s >= self._beacon_due_s:
            self._beacon_due_s = now_s + PERIOD_S
            with self._lock:
                beacon, keep_off = (
                    self._roster.beacon(now_s),
                    self._fuser and self._fuser.keep_off(now_s),
                )
            self.connection.publish(MqttMessage(self._topics.beacon, encode(beacon)))
            if keep_off:
                self.connection.publish(MqttMessage(self._topics.keep_off, encode(keep_off)))
        if now_s >= self._roll_call_due_s:
            self._roll_call_due_s = now_s + ROLL_CALL_S
            fleet = self._fleet()
            for watcher in self.watchers:
                watcher(fleet)
            if now_s > self._connected_s + STALE_S:  # Until then, the fault is not the sensors'.
                self._complain(fleet)

    def _fleet(self) -> Fleet:
        with self._lock:
            roster = self._roster
            refused = {why.name: number for why, number in roster.refused.items()}
            sensors = roster.entries(self._now_s())
            return Fleet(self.connection.is_up, roster.layout, sensors, refused)

    def _complain(self, fleet: Fleet) -> None:
        if not fleet.sensors:
            self._warn("No sensor has reported.", "Start `lullwatch agent` with the same `--mqtt`.")
        for entry in fleet.sensors:
            joining = entry.status == Status.WARMUP.name or (
                entry.state == State.STALE and entry.joined_ms < 1000 * STALE_S
            )
            if entry.state in _COMPLAINTS and not joining:
                problem, fix = _COMPLAINTS[entry.state]
                self._warn(f"The sensor {entry.name!r} {problem}.", fix)
            if entry.shares_name:
                self._warn(f"Two sensors are named {entry.name!r}.", "Give each its own `--name`.")

    def _warn(self, problem: str, fix: str) -> None:
        if self._faults:
            self._faults.warn(problem, fix, self._now_s())

    def _notice(self, slot: int, status: Status, now_s: float) -> None:
        if now_s - self._sent_s > MAX_SILENCE_S:
            self._send(Advice(slot, status), now_s)

    def _send(self, advice: Advice, start_s: float) -> None:
        self._sent_s = self._now_s()
        batch = [Outgoing(next(self._seqs) % SEQ_MODULUS, advice, self._origin_s + start_s)]
        for output in self.outputs:
            output.send(batch)
