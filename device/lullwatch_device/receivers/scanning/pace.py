"""How long a scan's retunes and visits take, and how soon it must be back."""

import math
from dataclasses import dataclass

from lullwatch_device.config.plan import Plan
from lullwatch_device.values.status import STALE_MS
from lullwatch_models.errors import InputError

DEFAULT_RETUNE_MS = 25.0
"""Sweep tools log 10 to 17 ms for the tuner's own part, and then its samples must settle."""
DWELL_FRAMES = 2
"""The least that always holds one whole frame, which is what the estimators learn from."""
DWELL_RANGE_MS = (30.0, 800.0)
"""Shorter is mostly retuning. Longer, and the advised channel would go unheard for too long."""
DEFAULT_ROUNDS = 2
"""The default revisit time is at least this many of the quickest rounds, so that half is spare."""


@dataclass(frozen=True)
class Pace:
    """All in slots."""

    retune_slots: int
    """From leaving one segment to the first sample that is kept of the next."""
    dwell_slots: int
    """The shortest visit."""
    revisit_slots: int
    """The longest that the tuner stays away from any segment."""
    trip_visits: int
    """How many other segments are visited in a row, before the advised one is heard again."""
    lag_slots: int = 0
    """How far a visit may overrun, because a live receiver's samples come in blocks."""


def set_pace(
    plan: Plan, segments: int, slot_ms: float, frame_slots: int, block_ms: float = 0.0
) -> Pace:
    def slots(ms: float) -> int:
        return math.ceil(ms / slot_ms - 1e-6)

    shortest_ms, longest_ms = DWELL_RANGE_MS
    dwell_ms = min(max(DWELL_FRAMES * frame_slots * slot_ms, shortest_ms), longest_ms)
    retune = slots(retune_ms(plan))
    dwell, lag = max(slots(plan.dwell_ms or dwell_ms), 2), slots(block_ms)
    # A live receiver also finishes the block that it is on before it takes an order.
    visit = retune + dwell + 2 * lag
    trip_visits = max((slots(STALE_MS) - retune - 2 * lag - 1) // visit, 1)
    round_slots = visit * (segments - 1 + math.ceil((segments - 1) / trip_visits))

    revisit = max(slots(STALE_MS) - 1, DEFAULT_ROUNDS * round_slots)
    if plan.revisit_ms is not None:
        revisit = math.floor(plan.revisit_ms / slot_ms + 1e-6)
    if revisit < round_slots:
        raise InputError(
            f"The plan's {segments} segments can't each be revisited within "
            f"{plan.revisit_ms:g} ms: one round takes {round_slots * slot_ms:g} ms.",
            "Raise the plan's revisit_ms, lower its dwell_ms, or list fewer channels.",
        )
    return Pace(retune, dwell, revisit, trip_visits, lag)


def retune_ms(plan: Plan) -> float:
    return DEFAULT_RETUNE_MS if plan.retune_ms is None else plan.retune_ms
