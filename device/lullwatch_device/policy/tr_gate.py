# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return, type-arg"
"""Withholds TR from frames whose risk would allow it, so that the agent goes on hearing some.

The agent is deaf while our radio sends. If the radio filled every TR frame, a new signal inside
those frames would never be heard. So TR runs on credit: a frame that deserved TR and was heard
pays for several that are not. With no credit left, such frames get TS until more have been heard.
"""

from collections import deque
from random import Random

import cython

from lullwatch_device.values.status import STALE_MS
from lullwatch_models.occupancy import Band

FRAMES_PER_HEARD = cython.declare(cython.double, 10.0)
"""On average. Each is drawn from half to one and a half times this, so that no signal can hide
by keeping step with the pauses."""
LEAST_CREDIT_FRAMES = 4.0
PAUSE_COLLISIONS = 0.5
MOST_PAUSE_FRAMES = 100.0
"""After a hit, a deaf agent listens for as many frames as the budget takes to allow
`PAUSE_COLLISIONS`. So it listens on for as long as hits come much faster than the budget."""
DEAF_MEMORY_FRAMES = cython.declare(cython.double, 64)


@cython.final
@cython.cclass
class TrGate:
    """It counts only the frames that deserve TR."""

    _coming: deque  # Each slot, and whether TR was granted.
    _most_credit: cython.double
    _credit: cython.double
    _hit_cost: cython.double
    _deaf_share: cython.double  # Of the frames that were granted TR.
    _random: object

    def __init__(self, band: Band, frame_slots: int, collision_budget: float) -> None:
        budget = max(collision_budget, 1e-9)
        self._coming = deque()
        self._most_credit = max(STALE_MS / (band.slot_ms * frame_slots), LEAST_CREDIT_FRAMES)
        self._credit = self._most_credit
        self._hit_cost = FRAMES_PER_HEARD * min(PAUSE_COLLISIONS / budget, MOST_PAUSE_FRAMES)
        self._random = Random(0)

    def grant(self, slot: int) -> bool:
        """Whether the frame at `slot`, which deserves TR, may have it."""
        granted = self._credit > 0
        self._coming.append((slot, granted))
        return granted

    def settle(self, slot: int, sent: bool) -> None:
        """The frame at `slot` is the last whole one, and `sent` says whether our radio hid it."""
        while self._coming and self._coming[0][0] <= slot:
            self._count_credit(self._coming.popleft()[1], sent)

    def note_hit(self) -> None:
        """A frame that deserved TR was hit, and so the unheard ones may be too."""
        self._credit = max(self._credit - self._deaf_share * self._hit_cost, -self._hit_cost)

    @cython.cfunc
    def _count_credit(self, granted: cython.bint, sent: cython.bint) -> cython.void:
        if granted:
            self._deaf_share += (sent - self._deaf_share) / DEAF_MEMORY_FRAMES
            self._credit -= sent
        if not sent and self._credit < self._most_credit:
            self._credit += FRAMES_PER_HEARD * (0.5 + self._random.random())
