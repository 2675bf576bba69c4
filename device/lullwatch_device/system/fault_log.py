"""Logs a fault that keeps coming back ever more rarely, so that a year of it fills no disk."""

import logging
from dataclasses import dataclass

FIRST_QUIET_S = 60.0  # Longer than most outages, which then take one line.
MAX_QUIET_S = 3600.0  # A lasting fault still shows in any hour of the log.


@dataclass
class _History:
    logged_at_s: float
    quiet_s: float = FIRST_QUIET_S
    skipped: int = 0


class FaultLog:
    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._history_by_fix: dict[str, _History] = {}

    def warn(self, problem: str, fix: str, now_s: float) -> bool:
        """Returns whether it logged. Faults with the same fix count as one, whatever the values."""
        history = self._history_by_fix.get(fix)
        if history is None:
            self._history_by_fix[fix] = _History(now_s)
            self._log.warning("%s %s", problem, fix)
            return True
        if now_s - history.logged_at_s < history.quiet_s:
            history.skipped += 1
            return False
        repeats = f" ({history.skipped} more since the last report.)" if history.skipped else ""
        self._log.warning("%s %s%s", problem, fix, repeats)
        quiet_s = min(2 * history.quiet_s, MAX_QUIET_S) if history.skipped else FIRST_QUIET_S
        self._history_by_fix[fix] = _History(now_s, quiet_s)
        return True
