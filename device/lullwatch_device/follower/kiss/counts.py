"""Counts KISS frames, and sees that every one that is dropped is in a line of the log."""

import logging
import math
from dataclasses import dataclass
from enum import Enum

log = logging.getLogger(__name__)

FIRST_QUIET_MS = 1000.0
LONGEST_QUIET_MS = 3_600_000.0
"""While drops go on, the time between two lines doubles up to this, so that they fill no disk."""


class Drop(Enum):
    """The name goes into the status, and the value into the log."""

    QUEUE_FULL = "the queue was full. Send less, or check the modem and the air time."
    MALFORMED = "malformed, cut short or over 4,096 bytes. Check `--kiss-baud` and the KISS mode."
    UNSENDABLE = "too long for the modem or the duty limit, or empty, or for a port that it lacks."
    FAILED = "the modem refused, went away, or was not seen to send. Check its cable and power."
    UNREAD = "received, but no application read them. Point yours at the bridge's pty."
    STOPPED = "still waiting when the agent stopped."
    KILLED = "still waiting when the last agent was killed, or lost power."


@dataclass
class _Reports:
    count: int = 0
    next_ms: float = -math.inf
    quiet_ms: float = FIRST_QUIET_MS


class FrameCounts:
    def __init__(self) -> None:
        self.by_outcome = dict.fromkeys(
            ("sent", "received", *(one.name.lower() for one in Drop)), 0
        )
        self._reports = {one: _Reports() for one in Drop}

    def sent(self, count: int = 1) -> None:
        self.by_outcome["sent"] += count

    def received(self, count: int) -> None:
        self.by_outcome["received"] += count

    def drop(self, cause: Drop, count: int = 1) -> None:
        self.by_outcome[cause.name.lower()] += count

    def report(self, now_ms: float) -> None:
        """Logs the drops that are due. All are, at an infinite time."""
        for cause, reports in self._reports.items():
            total = self.by_outcome[cause.name.lower()]
            if total == reports.count or now_ms < reports.next_ms:
                continue
            new = total - reports.count
            log.warning("Dropped %d KISS frame(s), %d in all: %s", new, total, cause.value)
            goes_on = now_ms < reports.next_ms + LONGEST_QUIET_MS
            quiet_ms = min(2 * reports.quiet_ms, LONGEST_QUIET_MS) if goes_on else FIRST_QUIET_MS
            self._reports[cause] = _Reports(total, now_ms + quiet_ms, quiet_ms)
