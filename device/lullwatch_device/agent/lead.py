"""Decides when the lead should follow the measured delay from sample to serial line."""

import logging
import math
from collections import deque

from lullwatch_device.config.timing import MARGIN_MS

log = logging.getLogger(__name__)

PERIOD_S = 3.0
PERIODS_TO_RAISE = 2
"""One bad spell is a hiccup. Two in a row are how things are."""
PERIODS_TO_LOWER = 40
LOWER_BELOW = 0.75
"""A change restarts the estimators and the budget, so it has to be worth this much."""


class LeadKeeper:
    def __init__(self, slot_ms: float) -> None:
        self._slot_ms = slot_ms
        self._delays_ms: deque[float] = deque(maxlen=PERIODS_TO_LOWER)
        self._has_warned = False

    def review(self, delay_ms: float, lead_slots: int, allowed: tuple[int, int]) -> int:
        """Takes the last period's worst usual delay, and gives the lead to use from now on."""
        self._delays_ms.append(delay_ms)
        lasting_ms = min(list(self._delays_ms)[-PERIODS_TO_RAISE:])
        lead_ms, wanted = lead_slots * self._slot_ms, lead_slots
        if len(self._delays_ms) >= PERIODS_TO_RAISE and lasting_ms > lead_ms:
            wanted = self._covering(lasting_ms)
            if wanted > allowed[1] == lead_slots and not self._has_warned:
                self._has_warned = True
                log.warning(
                    "Advice takes %.0f ms, but the bundle allows a lead of only %g ms, so much is "
                    "dropped. Use a longer `--slot-ms`, or fewer channels.",
                    lasting_ms,
                    lead_ms,
                )
        elif len(self._delays_ms) == PERIODS_TO_LOWER:
            enough = self._covering(max(self._delays_ms))
            wanted = enough if enough < LOWER_BELOW * lead_slots else lead_slots

        wanted = min(max(wanted, allowed[0]), allowed[1])
        if wanted != lead_slots:
            self._delays_ms.clear()
        return wanted

    def _covering(self, delay_ms: float) -> int:
        return math.ceil((delay_ms + MARGIN_MS) / self._slot_ms)
