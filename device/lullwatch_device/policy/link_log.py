"""What the radio has told the agent, kept for `status`, the metrics and the live page."""

import math
from collections import deque
from dataclasses import dataclass

from lullwatch_device.values.advice import ORDER_NAMES

KEPT_TRANSMISSIONS = 512


@dataclass(slots=True)
class Transmission:
    """One `$PLWT`, without its guards."""

    first_slot: int
    end_slot: int
    channel: int | None
    """The one that was advised then, until a `$PLWR` names it."""
    delivered: bool | None = None
    """None until a `$PLWR` says."""


class LinkLog:
    """The counts are since the agent started."""

    def __init__(self, slot_ms: float) -> None:
        self.orders = dict.fromkeys(ORDER_NAMES.values(), 0)
        """The lines received, by name."""
        self.on_air_s = 0.0
        """With overlaps counted once."""
        self.delivered = 0
        self.collisions = 0
        """Exchanges that `$PLWR` reported as having got through, and as lost."""
        self.transmissions: deque[Transmission] = deque(maxlen=KEPT_TRANSMISSIONS)
        self._slot_ms = slot_ms
        self._on_air_until = -math.inf

    def note_on_air(self, first_slot: float, end_slot: float, channel: int | None) -> None:
        new_slots = max(end_slot - max(first_slot, self._on_air_until), 0)
        self.on_air_s += new_slots * self._slot_ms / 1000
        self._on_air_until = max(end_slot, self._on_air_until)
        first = round(first_slot)
        self.transmissions.append(Transmission(first, max(round(end_slot), first + 1), channel))

    def note_result(self, channel: int, delivered: bool) -> Transmission | None:
        """Gives the transmission that this is the result of, unless that already has one."""
        self.delivered += delivered
        self.collisions += not delivered
        if not self.transmissions or (last := self.transmissions[-1]).delivered is not None:
            return None
        last.channel, last.delivered = channel, delivered
        return last
