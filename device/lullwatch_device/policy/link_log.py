"""What the radio has told the agent, kept for `status`, the metrics and the live page."""

import math
from collections import deque
from dataclasses import dataclass

from lullwatch_device.values.advice import ORDER_NAMES, Result, Summary, TryKind

KEPT_TRANSMISSIONS = 512


@dataclass(slots=True)
class OwnTransmission:
    """One `$PLWT`, without its guards."""

    first_slot: int
    end_slot: int
    channel: int | None
    """The one that was advised then, until a `$PLWR` names it."""
    delivered: bool | None = None
    """None until a `$PLWR` says."""


@dataclass(slots=True)
class Tries:
    """Exchanges that `$PLWR` reported."""

    count: int = 0
    lost: int = 0


class LinkLog:
    """The counts are since the agent started."""

    def __init__(self, slot_ms: float) -> None:
        self.orders = dict.fromkeys(ORDER_NAMES.values(), 0)
        """The lines received, by name."""
        self.on_air_s = 0.0
        """With overlaps counted once."""
        self.advised, self.control, self.plain = Tries(), Tries(), Tries()
        """The plain ones had no advice to go by, or the radio didn't say."""
        self.in_time = self.missed = self.delay_ms = 0
        """The sums of `$PLWS`. On a link with no replies, a packet that went out counts."""
        self.following: bool | None = None
        """Whether the radio goes by the advice. None until it says."""
        self.transmissions: deque[OwnTransmission] = deque(maxlen=KEPT_TRANSMISSIONS)
        self.is_shared = False
        """Whether two of our radios overlapped. A loss then says nothing of the band."""
        self._slot_ms = slot_ms
        self._on_air_until = -math.inf

    @property
    def collisions(self) -> int:
        return self.advised.lost + self.control.lost + self.plain.lost

    @property
    def delivered(self) -> int:
        return self.advised.count + self.control.count + self.plain.count - self.collisions

    def counts(self) -> dict[str, float]:
        """All that adds up over time, by the names under which the history stores it."""
        counts: dict[str, float] = {"in_time": self.in_time, "missed": self.missed}
        counts |= {"delay_ms": self.delay_ms, "transmissions": self.orders["PLWT"]}
        kinds = {"advised": self.advised, "control": self.control, "plain": self.plain}
        for name, tries in kinds.items():
            counts |= {name: tries.count, f"{name}_lost": tries.lost}
        return counts

    def note_summary(self, summary: Summary) -> None:
        self.in_time += summary.in_time
        self.missed += summary.missed
        self.delay_ms += summary.delay_ms
        self.following = summary.following

    def note_on_air(self, first_slot: float, end_slot: float, channel: int | None) -> None:
        new_slots = max(end_slot - max(first_slot, self._on_air_until), 0)
        self.is_shared = 2 * new_slots < end_slot - first_slot
        self.on_air_s += new_slots * self._slot_ms / 1000
        self._on_air_until = max(end_slot, self._on_air_until)
        first = round(first_slot)
        self.transmissions.append(OwnTransmission(first, max(round(end_slot), first + 1), channel))

    def note_result(self, result: Result) -> OwnTransmission | None:
        """Gives the transmission that this is the result of, unless that already has one."""
        kinds = {TryKind.ADVISED: self.advised, TryKind.CONTROL: self.control, None: self.plain}
        kinds[result.kind].count += 1
        kinds[result.kind].lost += not result.delivered
        if not self.transmissions or (last := self.transmissions[-1]).delivered is not None:
            return None
        last.channel, last.delivered = result.channel, result.delivered
        return last
