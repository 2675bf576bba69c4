"""Spreads the estimators' learning over time, so that no frame waits for all of it."""

import heapq
from collections.abc import Callable, Iterator

from lullwatch_models.estimators.curves import AHEAD_SLOTS

GROUP_CHANNELS = 16
"""Each job is done for this many channels at a time, and the groups take turns."""
MAX_GROUPS = 8
MAX_PAUSE_SLOTS = 24
"""Between a group's jobs: enough to put each into a live block of its own."""
FEW_CHANNELS = 4
"""For up to this many the jobs are quick, and doing them together lets a replay batch more."""


def groups(channels: int) -> list[slice]:
    count = min(-(-channels // GROUP_CHANNELS), MAX_GROUPS)
    return [slice(channels * n // count, channels * (n + 1) // count) for n in range(count)]


class JobQueue:
    def __init__(self, channels: int, jobs: Callable[[slice, int, int], Iterator[int]]) -> None:
        """`jobs` takes a group, the `now` of its first job, and the pause to leave between jobs.

        Each step of it does one job, and yields the `now` of the next.
        """
        spacing = AHEAD_SLOTS // len(groups(channels))
        pause = 0 if channels <= FEW_CHANNELS else min(spacing // 4, MAX_PAUSE_SLOTS)
        self._heap = [
            (n * spacing, n, jobs(group, n * spacing, pause))
            for n, group in enumerate(groups(channels))
        ]

    def run(self) -> int:
        """Does the jobs that are due first, and gives the `now` of the next."""
        now = self._heap[0][0]
        while self._heap[0][0] == now:
            _, number, jobs = self._heap[0]
            heapq.heapreplace(self._heap, (next(jobs), number, jobs))
        return self._heap[0][0]
