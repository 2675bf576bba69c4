"""Dates a run, although a Pi has no clock of its own, and its date is wrong until it is set.

A run's times are counted from its start, and only the start has a date.
"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from lullwatch_device.history.entries import DAY_S
from lullwatch_device.values.stream import Block

LONGEST_PAUSE_S = 2 * DAY_S
"""A date that was restored at boot lies no further than this from the record."""
STEP_S = 1.0
"""NTP slews both of our clocks alike, so a larger difference means that the date was set."""

_WITH_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # On macOS the second is.

Stretches = Sequence[tuple[float, float]]


class RunClock(Protocol):
    def elapsed_s(self, block: Block) -> float:
        """Since the run began. The block has just been heard."""

    def start_s(self) -> float:
        """When the run began, as best we now know."""


class WallClock:
    """For a source that keeps time. It believes the date as it was last set."""

    def __init__(self, recorded: Stretches) -> None:
        self._recorded = recorded
        self._origin_s = time.clock_gettime(_WITH_SLEEP)
        self._by_date_s = time.time()
        self._start_s = after_the_record(self._by_date_s, recorded)

    def elapsed_s(self, block: Block | None = None) -> float:
        return time.clock_gettime(_WITH_SLEEP) - self._origin_s

    def start_s(self) -> float:
        by_date_s = time.time() - self.elapsed_s()
        if abs(by_date_s - self._by_date_s) > STEP_S:
            self._by_date_s, self._start_s = by_date_s, after_the_record(by_date_s, self._recorded)
        return self._start_s


class SlotClock:
    """For a replay that runs as fast as it can."""

    def __init__(self, start_s: float, slot_ms: float) -> None:
        self._start_s = start_s
        self._slot_s = slot_ms / 1000

    def elapsed_s(self, block: Block) -> float:
        return block.end_slot * self._slot_s

    def start_s(self) -> float:
        return self._start_s


def after_the_record(date_s: float, recorded: Stretches) -> float:
    """The start of a run whose clock says `date_s`, moved so that it follows the runs before.

    A clock that is behind was restored from some moment of the record, or is older than this
    software. Any other is believed, so that one run with a date in the future misdates no more.
    """
    if recorded and date_s < Path(__file__).stat().st_mtime:
        return max(date_s, recorded[-1][1])
    ends_s = (end_s for start_s, end_s in recorded if start_s - LONGEST_PAUSE_S < date_s < end_s)
    return next(ends_s, date_s)
