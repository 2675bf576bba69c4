"""Withholds TR from frames whose risk would allow it, while the forecast can't be relied on.

The budget learns over minutes, from what is heard. Two things can't wait for that.

The agent is deaf while our radio sends. If the radio filled every TR frame, a new signal inside
those frames would never be heard. So TR runs on credit: a frame that deserved TR and was heard
pays for several that are not. With no credit left, such frames get TS until more have been heard.

And when a new signal keeps hitting frames that were called safe, TR stops at once.
"""

from collections import deque
from random import Random

from lullwatch_device.policy.hearing import Hearing
from lullwatch_device.values.status import STALE_MS
from lullwatch_models.occupancy import Band

FRAMES_PER_HEARD = 10.0
"""On average. Each is drawn from half to one and a half times this, so that no signal can hide
by keeping step with the pauses."""
LEAST_CREDIT_FRAMES = 4.0
PAUSE_COLLISIONS = 0.5
MOST_PAUSE_FRAMES = 100.0
"""After a hit, a deaf agent listens for as many frames as the budget takes to allow
`PAUSE_COLLISIONS`. So it listens on for as long as hits come much faster than the budget."""
DEAF_MEMORY_FRAMES = 64
ALARM_BURSTS = 3
ALARM_COLLISIONS = 0.25
MOST_ALARM_FRAMES = 50.0
"""So many bursts, in the frames for which the budget allows so many collisions, are no bad luck."""
BURST_FRAMES = 4
"""Busy frames in a row count as one burst, up to this many."""
BUSY_MEMORY_FRAMES = 6


class TrGate:
    """It counts only the frames that deserve TR."""

    def __init__(self, band: Band, frame_slots: int, collision_budget: float) -> None:
        self.alarm_risk = 0.0
        """While bursts keep hitting such frames: the recent share that were hit. Otherwise 0."""
        budget = max(collision_budget, 1e-9)
        self._coming: deque[tuple[int, int, bool]] = deque()  # Slot, channel, and whether granted.

        self._most_credit = max(STALE_MS / (band.slot_ms * frame_slots), LEAST_CREDIT_FRAMES)
        self._credit = self._most_credit
        self._hit_cost = FRAMES_PER_HEARD * min(PAUSE_COLLISIONS / budget, MOST_PAUSE_FRAMES)
        self._deaf_share = 0.0  # Of the frames that were granted TR.
        self._random = Random(0)

        self._least_busy_slots = 2 if band.errors.false_alarm_rate else 1
        self._alarm_frames = min(ALARM_COLLISIONS / budget, MOST_ALARM_FRAMES)
        self._frames = self._busy_run = 0
        self._busy_share = 0.0
        self._burst_frames: deque[int] = deque(maxlen=ALARM_BURSTS)

    def grant(self, slot: int, channel: int) -> bool:
        """Whether the frame at `slot`, which deserves TR, may have it."""
        granted = self._credit > 0 and not self.alarm_risk
        self._coming.append((slot, channel, granted))
        return granted

    def settle(self, slot: int, hearing: Hearing) -> None:
        """The frame at `slot` is the last whole one that `hearing` has taken."""
        while self._coming and self._coming[0][0] <= slot:
            _, channel, granted = self._coming.popleft()
            self._count_credit(granted, hearing.sent_in_last_frame)
            self._count_bursts(hearing.busy_in_last_frame(channel) >= self._least_busy_slots)

    def note_hit(self) -> None:
        """A frame that deserved TR was hit, and so the unheard ones may be too."""
        self._credit = max(self._credit - self._deaf_share * self._hit_cost, -self._hit_cost)

    def _count_credit(self, granted: bool, sent: bool) -> None:
        if granted:
            self._deaf_share += (sent - self._deaf_share) / DEAF_MEMORY_FRAMES
            self._credit -= sent
        if not sent and self._credit < self._most_credit:
            self._credit += FRAMES_PER_HEARD * (0.5 + self._random.random())

    def _count_bursts(self, busy: bool) -> None:
        self._frames += 1
        self._busy_share += (busy - self._busy_share) / BUSY_MEMORY_FRAMES
        self._busy_run = self._busy_run + 1 if busy else 0
        bursts = self._burst_frames
        if self._busy_run % BURST_FRAMES == 1:
            bursts.append(self._frames)
        alarm = len(bursts) == ALARM_BURSTS and self._frames - bursts[0] < self._alarm_frames
        self.alarm_risk = self._busy_share if alarm else 0
