"""Finds senders that repeat too slowly for the comb filter, for version 1 of the default inputs.

Stored bundles were trained on exactly what this predicts, so it must not change.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from lullwatch_models.belief import Belief
from lullwatch_models.estimators.curves import AHEAD_SLOTS, CURVE_SLOTS
from lullwatch_models.occupancy import Flags, Floats
from lullwatch_models.scales import sigmoid

QUIET_SLOTS = 128
"""Busy slots closer together than this belong to one transmission."""
MIN_PERIOD_SLOTS = 2048
MAX_PERIOD_SLOTS = 200_000
REMEMBERED = 160
"""Transmissions: four periods of forty sensors."""
PERIODS_BACK = np.arange(2, 6)
SLACK_SLOTS = 4
SLACK_SHARE = 2e-4
"""With `SLACK_SLOTS`, how far a sensor's clock may slip in one period."""

_QUIET = bytes(QUIET_SLOTS)


@dataclass(frozen=True)
class _Expected:
    start: int
    end: int
    blur_slots: float
    chance: float


class SlowSenders:
    def __init__(self, channels: int) -> None:
        self._channels = [ChannelSenders() for _ in range(channels)]
        self._jumped_slots = 0

    def jump(self, slots: int) -> None:
        self._jumped_slots += slots

    def look_ahead(self, belief: Belief, now: int, channels: slice) -> Floats:
        first = now - 1 - AHEAD_SLOTS
        fresh = belief.span(first, now - 1, channels)[0] > 0.5
        curves = np.zeros((len(fresh), CURVE_SLOTS), np.float32)
        for senders, busy, curve in zip(self._channels[channels], fresh, curves, strict=True):
            senders.learn(busy, first + self._jumped_slots)
            senders.predict(now + self._jumped_slots, curve)
        return curves


class ChannelSenders:
    """One channel's transmissions, and when those that keep a steady period are due again.

    Three evenly spaced starts make a period, so a sensor is predicted from its fourth report on.
    """

    def __init__(self) -> None:
        self._starts: deque[int] = deque(maxlen=REMEMBERED)
        self._on_air: tuple[int, int] | None = None
        self._expected: list[_Expected] = []

    def learn(self, busy: Flags, first: int) -> None:
        """Takes the `(slots,)` from slot `first`."""
        slots, end = busy.tobytes(), 0  # Searching bytes is quicker than any numpy call.
        while (start := slots.find(1, end)) >= 0:
            if (end := slots.find(_QUIET, start)) < 0:
                end = slots.rfind(1) + 1
            self._close(first + start)
            self._on_air = self._on_air[0] if self._on_air else first + start, first + end
        self._close(first + len(slots))

    def predict(self, first: int, score: Floats) -> None:
        """Raises `score`, for the slots from `first`, where a transmission is due."""
        self._expected = [due for due in self._expected if due.end + QUIET_SLOTS > first]
        slots = len(score)
        for due in self._expected:
            if due.start - QUIET_SLOTS < first + slots:
                times = np.arange(slots, dtype=np.float32) + 0.5
                inside = np.minimum(times - (due.start - first), (due.end - first) - times)
                np.maximum(score, due.chance * sigmoid(inside / due.blur_slots), out=score)

    def _close(self, now: int) -> None:
        if self._on_air and now - self._on_air[1] >= QUIET_SLOTS:
            self._expect_again(*self._on_air)
            self._starts.append(self._on_air[0])
            self._on_air = None

    def _expect_again(self, start: int, end: int) -> None:
        ages = start - np.array(self._starts, dtype=np.int64)[::-1]
        periods = ages[(ages >= MIN_PERIOD_SLOTS) & (ages <= MAX_PERIOD_SLOTS)]
        if not len(periods):
            return
        slack = (SLACK_SLOTS + SLACK_SHARE * periods)[:, None] * (PERIODS_BACK - 1)
        wanted = periods[:, None] * PERIODS_BACK
        nearest = ages[np.minimum(np.searchsorted(ages, wanted - slack), len(ages) - 1)]
        found = np.abs(nearest - wanted) <= slack

        # Among many transmissions some line up by luck. Weigh each period against that.
        luck = np.minimum(2 * slack * len(ages) / ages[-1], 1)
        evidence = -(found * np.log(2 * luck)).sum(axis=1) - np.log(len(periods))
        best = int(np.argmax(evidence))
        if evidence[best] <= 0:
            return
        last = np.flatnonzero(found[best])[-1]
        period = nearest[best, last] / PERIODS_BACK[last]
        blur_slots = 0.5 + 0.5 * abs(period - periods[best])
        chance = float(1 - 0.7 * np.exp(-evidence[best] / 2))
        # The report after next stands in if the next is lost or goes unheard.
        for ahead, trust in ((1, 1.0), (2, 0.6)):
            shift = round(ahead * period)
            self._expected.append(
                _Expected(start + shift, end + shift, float(ahead * blur_slots), chance * trust)
            )
