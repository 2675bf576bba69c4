"""Decides when the lead should follow the measured delay from sample to serial line."""

import logging
import math
import time
from collections import deque

from lullwatch_device.config.timing import MARGIN_MS
from lullwatch_device.system.fault_log import FaultLog

log = logging.getLogger(__name__)

PERIOD_S = 3.0
PERIODS_TO_RAISE = 2
"""One bad spell is a hiccup. Two in a row are how things are."""
PERIODS_TO_LOWER = 40
LOWER_BELOW = 0.75
"""A change restarts the estimators and the budget, so it has to be worth this much."""


class LeadKeeper:
    def __init__(self, slot_ms: float, is_fixed: bool = False) -> None:
        """A lead that the user fixed is never changed, but is named when it is too short."""
        self._slot_ms, self._is_fixed = slot_ms, is_fixed
        self._delays_ms: deque[float] = deque(maxlen=PERIODS_TO_LOWER)
        self._faults = FaultLog(log)

    def review(self, delay_ms: float, lead_slots: int, allowed: tuple[int, int]) -> int:
        """Takes the last period's worst usual delay, and gives the lead to use from now on."""
        self._delays_ms.append(delay_ms)
        lasting_ms = min(list(self._delays_ms)[-PERIODS_TO_RAISE:])
        lead_ms, wanted = lead_slots * self._slot_ms, lead_slots
        if len(self._delays_ms) >= PERIODS_TO_RAISE and lasting_ms > lead_ms:
            wanted = self._covering(lasting_ms)
            if self._is_fixed or lead_slots == allowed[1]:
                self._warn(lasting_ms, lead_ms, wanted if wanted <= allowed[1] else None)
        elif len(self._delays_ms) == PERIODS_TO_LOWER:
            enough = self._covering(max(self._delays_ms))
            wanted = enough if enough < LOWER_BELOW * lead_slots else lead_slots

        wanted = lead_slots if self._is_fixed else min(max(wanted, allowed[0]), allowed[1])
        if wanted != lead_slots:
            self._delays_ms.clear()
        return wanted

    def _warn(self, delay_ms: float, lead_ms: float, enough_slots: int | None) -> None:
        fix = "The bundle allows no lead that long, so use a longer `--slot-ms`, or fewer channels."
        self._faults.warn(
            f"Advice takes {delay_ms:.0f} ms, and the lead is {lead_ms:g} ms, so much is dropped.",
            f"Use `--lead-slots {enough_slots}`, or drop that option." if enough_slots else fix,
            time.monotonic(),
        )

    def _covering(self, delay_ms: float) -> int:
        return math.ceil((delay_ms + MARGIN_MS) / self._slot_ms)
