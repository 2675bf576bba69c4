"""Who is in the fleet, and whose word can be relied on right now."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum

import msgspec
import numpy as np

from lullwatch_device.services.fleet.messages import (
    Availability,
    Beacon,
    ForecastMessage,
    Layout,
    decode,
)
from lullwatch_device.services.fleet.topics import Leaf, is_name
from lullwatch_device.values.status import Status
from lullwatch_host.fuse.last_known import LastKnown
from lullwatch_models.occupancy import Floats

STALE_S = 2.0
"""From the beacon that a message echoes. Two periods, and the rest for the round trip."""
MAX_SENSORS = 256
MAX_MESSAGES_PER_S = 40
"""Under one name: ten times what a sensor sends, so that a backlog gets through."""
MAX_STRANGERS_PER_S = 1024
"""Messages under names not on the roster. A whole fleet can still join in a second."""


class State(StrEnum):
    FUSED = "FUSED"
    BLIND = "BLIND"  # It reports, but can't see the band.
    STALE = "STALE"  # Nothing from it is provably recent.
    OFFLINE = "OFFLINE"  # It said goodbye, or the broker sent its last will.
    OTHER_PLAN = "OTHER_PLAN"
    NOT_LIVE = "NOT_LIVE"  # It plays a scenario or a recording.


class Refusal(Enum):
    """Why a message was not used, and what to do about it."""

    MALFORMED = ("is malformed or too large", "Run the same version of lullwatch everywhere.")
    RETAINED = ("is a retained forecast", "Clear it from the broker.")
    REPLAYED = ("repeats an earlier one", "Look for a loop between bridged brokers.")
    TOO_FAST = ("is over the rate limit", "Find what is flooding the broker.")
    FLEET_FULL = (f"would make over {MAX_SENSORS} sensors", "Split the fleet by topic prefix.")

    def __init__(self, problem: str, fix: str) -> None:
        self.problem = problem
        self.fix = fix


@dataclass(eq=False)
class Member:
    """One run of one sensor."""

    name: str
    run: str
    joined_s: float
    heard_s: float
    online: bool = True
    message: ForecastMessage | None = None
    values: Floats | None = None
    """`(5, channels)`: the message's `Summary.columns`, with NaN for unknown."""
    made_after_s: float = -math.inf
    last_known: LastKnown | None = None


class Entry(msgspec.Struct, frozen=True):
    """A row in the list of the fleet."""

    name: str
    run: str
    state: State
    shares_name: bool
    joined_ms: int
    """How long ago this run was first heard of."""
    status: str | None
    age_ms: int | None
    """The most that its forecast can have aged."""
    channels_seen: int
    channel_count: int


class Roster:
    """Times are in seconds since the server started."""

    def __init__(
        self, server: str, rehearsal: bool, suits: Callable[[Layout], bool] = lambda _: True
    ) -> None:
        self.rehearsal = rehearsal
        self.layout: Layout | None = None
        """Once it is set, no other is fused."""
        self.refused: Counter[Refusal] = Counter()
        self._server = server
        self._suits = suits
        self._members: dict[tuple[str, str], Member] = {}
        self._second = -1
        self._names: set[str] = set()
        self._messages: Counter[str | None] = Counter()

    def beacon(self, now_s: float) -> Beacon:
        return Beacon(self._server, math.floor(1000 * now_s))

    def receive(
        self, name: str, leaf: Leaf, payload: bytes, retained: bool, now_s: float
    ) -> Member | Refusal:
        outcome: Member | Refusal
        if not self._within_rate(name, now_s):
            outcome = Refusal.TOO_FAST
        elif not is_name(name):
            outcome = Refusal.MALFORMED
        elif leaf == Leaf.AVAILABILITY:
            outcome = self._take_availability(name, decode(payload, Availability), now_s)
        elif retained:
            outcome = Refusal.RETAINED
        else:
            outcome = self._take_forecast(name, decode(payload, ForecastMessage), now_s)
        if isinstance(outcome, Refusal):
            self.refused[outcome] += 1
        return outcome

    def state(self, member: Member, now_s: float) -> State:
        message = member.message
        if not member.online:
            return State.OFFLINE
        if message is None or now_s - member.made_after_s > STALE_S:
            return State.STALE
        if not (message.plan == self.layout if self.layout else self._suits(message.plan)):
            return State.OTHER_PLAN
        if not (message.live or self.rehearsal):
            return State.NOT_LIVE
        return State.FUSED if message.channels.status == Status.OK.name else State.BLIND

    def fused(self, now_s: float) -> list[Member]:
        return [one for one in self._members.values() if self.state(one, now_s) == State.FUSED]

    def last_known(self, now_s: float) -> list[LastKnown]:
        """What every sensor of the plan last heard, but for a run that another has replaced."""
        joined_s = {one.name: one.joined_s for one in self.fused(now_s)}
        return [
            one.last_known
            for one in self._members.values()
            if one.last_known
            and one.message
            and one.message.plan == self.layout
            and (one.message.live or self.rehearsal)
            and one.heard_s >= joined_s.get(one.name, -math.inf)
        ]

    def commonest_layout(self, now_s: float) -> Layout | None:
        votes = Counter(
            one.message.plan
            for one in self._members.values()
            if one.message and self.state(one, now_s) in (State.FUSED, State.BLIND)
        )
        return max(votes, key=votes.__getitem__, default=None)

    def entries(self, now_s: float) -> list[Entry]:
        """By name. A run that has ended is left out once another of its name has taken over."""
        namesakes: dict[str, list[Member]] = {}
        for _, member in sorted(self._members.items()):
            namesakes.setdefault(member.name, []).append(member)
        entries = []
        for members in namesakes.values():
            present = [one for one in members if one.online and now_s - one.heard_s <= STALE_S]
            # After a restart the old run is present for a moment, but it has stopped talking.
            newest_s = max(one.joined_s for one in members)
            shared = len(present) > 1 and sum(one.heard_s >= newest_s for one in present) > 1
            shown = present or [max(members, key=lambda one: (one.heard_s, one.joined_s))]
            entries += [self._entry(one, shared, now_s) for one in shown]
        return entries

    def _entry(self, member: Member, shares_name: bool, now_s: float) -> Entry:
        summary, age_s = member.message and member.message.channels, now_s - member.made_after_s
        risks = summary.risk if summary else []
        return Entry(
            member.name,
            member.run,
            self.state(member, now_s),
            shares_name,
            joined_ms=round(1000 * (now_s - member.joined_s)),
            status=summary.status if summary else None,
            age_ms=round(1000 * age_s) if math.isfinite(age_s) else None,
            channels_seen=len(risks) - risks.count(None),
            channel_count=len(risks),
        )

    def _within_rate(self, name: str, now_s: float) -> bool:
        if int(now_s) != self._second:
            self._second, self._messages = int(now_s), Counter()
            self._names = {known for known, _ in self._members}
        known = name in self._names
        key, most = (name, MAX_MESSAGES_PER_S) if known else (None, MAX_STRANGERS_PER_S)
        self._messages[key] += 1
        return self._messages[key] <= most

    def _take_availability(
        self, name: str, message: Availability | None, now_s: float
    ) -> Member | Refusal:
        if message is None:
            return Refusal.MALFORMED
        member = self._enrol(name, message.run, now_s)
        if member is None:
            return Refusal.FLEET_FULL
        # Only a new message brings a sensor back, or its last one would count again.
        member.online &= message.online
        return member

    def _take_forecast(
        self, name: str, message: ForecastMessage | None, now_s: float
    ) -> Member | Refusal:
        if message is None:
            return Refusal.MALFORMED
        echo_s = message.echo.get(self._server, -math.inf) / 1000
        if echo_s > now_s:
            return Refusal.MALFORMED
        member = self._enrol(name, message.run, now_s)
        if member is None:
            return Refusal.FLEET_FULL
        if member.message and message.seq <= member.message.seq:
            return Refusal.REPLAYED
        if member.message is None or member.message.plan != message.plan:
            member.last_known = LastKnown(len(message.plan.channels_hz))
        member.message, member.made_after_s = message, echo_s
        member.values = np.array(message.channels.columns, dtype=np.float32)
        if member.last_known and now_s - echo_s <= STALE_S:
            member.last_known.update(message.channels.status, member.values, now_s)
        member.online, member.heard_s = True, now_s
        return member

    def _enrol(self, name: str, run: str, now_s: float) -> Member | None:
        """None if there is no room. A sensor that is being fused never loses its place."""
        if member := self._members.get((name, run)):
            return member
        if len(self._members) >= MAX_SENSORS:
            spare = [one for one in self._members.values() if self.state(one, now_s) != State.FUSED]
            if not spare:
                return None
            oldest = min(spare, key=lambda one: one.heard_s)
            del self._members[oldest.name, oldest.run]
        self._names.add(name)
        member = self._members[name, run] = Member(name, run, now_s, heard_s=-math.inf)
        return member
