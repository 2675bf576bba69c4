"""Carries the time on the air over a restart, so that a burst is safe under a duty limit.

The file always allows for more than has been sent, so neither a kill nor a power cut loses any.
It counts time since the machine started, because a Pi's date can't be trusted.
"""

import logging
import time
from functools import partial
from pathlib import Path

import msgspec

from lullwatch_device.follower.binding import Follower
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.system.store import FileKind, Store, card
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)

HOUR_S = 3600
RESERVE_PARTS = 32
"""This part of an hour's allowance is written down ahead. It is what a kill costs."""


class _Spent(msgspec.Struct, kw_only=True):
    version: int = 1
    boot: str
    saved_s: float
    minutes: list[tuple[float, int]]
    """For each with an exchange: when the last one ended, and the time on the air in ms."""
    reserved_ms: int
    """So much more may have been sent since."""


_FILE = FileKind(
    _Spent, "the time on the air", "Until the next start, packets are spread over the hour."
)


def _uptime_s() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class DutyLedger:
    """Opening and closing wait for the disk. Use it from one thread at a time."""

    def __init__(self, store: Store, name: str, permille: int, follower: Follower) -> None:
        self._store, self._name = store, name
        self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._least_reserve_ms = HOUR_S * permille // RESERVE_PARTS
        self._minutes: list[tuple[float, int]] = []
        self._spent_ms = 0
        """In this run, as are the next two: what the file will allow for, and what it does."""
        self._asked_ms = self._allowed_ms = self._least_reserve_ms
        self._faults = FaultLog(log)
        try:
            if found := store.load(name, _FILE):
                self._minutes = self._carried(found)
            store.write(name, _FILE, self._record(self._least_reserve_ms))
        except RunError as error:
            log.warning("%s %s", error.problem, _FILE.without)
            return
        follower.resume(0, 0)
        for end_s, spent_ms in self._minutes:
            follower.resume(spent_ms, int(_uptime_s() - end_s))

    def allows(self, length_ms: int) -> bool:
        """Whether the file allows for such an exchange. If not, it will in a moment."""
        if self._asked_ms - self._spent_ms < max(self._least_reserve_ms // 2, length_ms):
            reserve_ms = max(self._least_reserve_ms, length_ms)
            self._asked_ms = self._spent_ms + reserve_ms
            card.submit(partial(self._save, self._record(reserve_ms), self._asked_ms))
        return self._spent_ms + length_ms <= self._allowed_ms

    def secure(self, length_ms: int) -> None:
        """Waits until it does."""
        if not self.allows(length_ms):
            self._store.flush()

    def spend(self, length_ms: int) -> None:
        """An exchange begins."""
        self._spent_ms += length_ms
        end_s = _uptime_s() + length_ms / 1000
        if self._minutes and self._minutes[-1][0] // 60 == end_s // 60:
            length_ms += self._minutes.pop()[1]
        self._minutes.append((end_s, length_ms))

    def close(self) -> None:
        card.submit(partial(self._save, self._record(0), self._spent_ms))
        self._store.flush()

    def _carried(self, found: _Spent) -> list[tuple[float, int]]:
        """Each as late as it may have been. The machine may have been off for no time at all."""
        if found.boot == self._boot:
            return [*found.minutes, (_uptime_s(), found.reserved_ms)]
        earlier = [(min(end_s - found.saved_s, 0), spent_ms) for end_s, spent_ms in found.minutes]
        return [*earlier, (0, found.reserved_ms)]

    def _record(self, reserved_ms: int) -> _Spent:
        now_s = _uptime_s()
        self._minutes = [one for one in self._minutes if one[1] and now_s - one[0] < HOUR_S]
        minutes = list(self._minutes)
        return _Spent(boot=self._boot, saved_s=now_s, minutes=minutes, reserved_ms=reserved_ms)

    def _save(self, record: _Spent, allowed_ms: int) -> None:
        try:
            self._store.write(self._name, _FILE, record)
        except RunError as error:  # The follower still keeps the limit, for as long as it runs.
            fix = f"A restart could now break the duty limit. {error.fix}"
            self._faults.warn(error.problem, fix, time.monotonic())
        self._allowed_ms = allowed_ms
