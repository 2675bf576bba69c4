"""Chooses the slot, frame, lead and tick for a run.

The *tick* is how much signal a live receiver hands over at a time, and so how often the agent
wakes. A lead has to cover one tick, and then the way from the driver to the radio.
"""

import math
from dataclasses import dataclass

from lullwatch_device.config.plan import Plan
from lullwatch_models.bundle.manifest import Validity
from lullwatch_models.errors import InputError
from lullwatch_models.horizon import MAX_FRAME_SLOTS, MAX_LEAD_SLOTS, Horizon

DEFAULT_FRAME_SLOTS = 10
REPLAY_LEAD_MS = 20.0
SHORTEST_TICK_MS = 10
"""Shorter ones gain little lead, and each costs a wake-up. A scan always takes these."""
LONGEST_TICK_MS = 40
"""Longer ones save little CPU. A lead beyond what this needs is time to spare."""
MOST_LEAD_FRAMES = 10
"""A radio holds 12 frames of advice: these, the one on the air, and one for rounding."""
TRANSIT_MS = 2.0
"""From a local driver's callback to the agent."""
PROCESSING_MS = 5.0
MARGIN_MS = 10.0
"""For USB and the scheduler. Advice that comes later than this is dropped."""
MAX_PACKET_SLOTS = 50
"""The longest frame that the shipped bundle knows."""
ROUND_SLOTS_MS = (1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1000.0)
_ROUNDING = 1e-6

ANY_TIMING = Validity(
    slot_ms=None, frame_slots=(2, MAX_FRAME_SLOTS), lead_slots=(0, MAX_LEAD_SLOTS)
)


def tick_ms(lead_ms: float, line_ms: float, transit_ms: float = TRANSIT_MS) -> int:
    """The longest tick whose oldest advice still reaches the radio within the lead.

    A tick's other lines queue behind that one, but each is due a frame later, and takes less.
    """
    spare_ms = math.floor(lead_ms - _lead_ms(transit_ms, line_ms) + _ROUNDING)
    return _nearest(spare_ms, (SHORTEST_TICK_MS, LONGEST_TICK_MS))


@dataclass(frozen=True)
class Timing:
    """What a run asks for, before its source has said how long a slot is."""

    plan: Plan
    valid_for: Validity = ANY_TIMING
    packet_ms: float | None = None
    line_ms: float = 0.0
    """How long one line of advice takes on the wire."""
    usual_frame_slots: int = DEFAULT_FRAME_SLOTS
    """If neither the packet nor the plan sets the frame. A trace brings its own."""

    def slot_ms(self, delay_s: float | None) -> float:
        """The plan's slot, or the shortest round one at which the packet and the lead both fit."""
        packet_ms = None if self.plan.frame_slots else self.packet_ms
        if self.plan.slot_ms and not packet_ms:
            return self.plan.slot_ms
        least_ms = max(self.plan.slot_ms or 0, (packet_ms or 0) / MAX_PACKET_SLOTS)
        if delay_s is not None and self.valid_for.lead_slots[1]:
            least_ms = max(least_ms, self.live_lead_ms(delay_s) / self.valid_for.lead_slots[1])
        if least_ms == self.plan.slot_ms:
            return least_ms
        return next((ms for ms in ROUND_SLOTS_MS if ms >= least_ms - _ROUNDING), ROUND_SLOTS_MS[-1])

    def live_lead_ms(self, delay_s: float) -> float:
        return _lead_ms(delay_s * 1000, self.line_ms)

    def tick_ms(self, slot_ms: float | None = None, transit_ms: float = TRANSIT_MS) -> int:
        """What to ask of a receiver that stays on one tuning.

        Unless the plan gives a lead, it is the longest that the bundle and a radio have room for.
        """
        slot_ms = slot_ms or self.slot_ms((SHORTEST_TICK_MS + transit_ms) / 1000)
        lead_slots = self.plan.lead_slots
        if lead_slots is None:
            usual = round(_lead_ms(LONGEST_TICK_MS + transit_ms, self.line_ms) / slot_ms)
            room = MOST_LEAD_FRAMES * self._frame_slots(slot_ms)
            lead_slots = _nearest(max(min(usual, room), 1), self.valid_for.lead_slots)
        return tick_ms(lead_slots * slot_ms, self.line_ms, transit_ms)

    def horizon(self, slot_ms: float, delay_s: float | None) -> Horizon:
        """`delay_s` is the source's, and None unless it is live."""
        return Horizon(self._frame_slots(slot_ms), self._lead_slots(slot_ms, delay_s))

    def _frame_slots(self, slot_ms: float) -> int:
        """A packet may outlast the longest frame. The advice's moment still covers all of it."""
        if self.plan.frame_slots:
            return self.plan.frame_slots
        wanted = self.usual_frame_slots
        if self.packet_ms:
            wanted = max(math.ceil(self.packet_ms / slot_ms - _ROUNDING), DEFAULT_FRAME_SLOTS)
        return _nearest(wanted, self.valid_for.frame_slots)

    def _lead_slots(self, slot_ms: float, delay_s: float | None) -> int:
        lead_slots, allowed = self.plan.lead_slots, self.valid_for.lead_slots
        if delay_s is None:
            default = _nearest(round(REPLAY_LEAD_MS / slot_ms), allowed)
            return default if lead_slots is None else lead_slots

        wanted = math.ceil(self.live_lead_ms(delay_s) / slot_ms - _ROUNDING)
        if lead_slots is None:
            lead_slots = _nearest(wanted, allowed)
        if lead_slots * slot_ms < delay_s * 1000 + self.line_ms:
            raise InputError(
                f"A lead of {lead_slots} slots of {slot_ms:g} ms is too short for this source: "
                "each frame would begin before its advice arrived.",
                f"Use `--lead-slots {wanted}` if the bundle allows it, or a longer `--slot-ms`.",
            )
        return lead_slots


def _lead_ms(delay_ms: float, line_ms: float) -> float:
    return delay_ms + PROCESSING_MS + line_ms + MARGIN_MS


def _nearest(value: int, allowed: tuple[int, int]) -> int:
    return min(max(value, allowed[0]), allowed[1])
