"""Stretches of time still to come, such as those in which our own radio is on the air."""

from collections import deque

import numpy as np

from lullwatch_models.occupancy import Flags


class Spans:
    """Any thread may add one. Those that overlap are merged, so a flood of them stays small."""

    def __init__(self) -> None:
        self._new: deque[tuple[int, int]] = deque()
        self._spans: list[tuple[int, int]] = []

    def add(self, first: int, end: int) -> None:
        if first < end:
            self._new.append((first, end))

    def covered(self, first: int, end: int) -> Flags | None:
        """`(end - first,)`, or None if no span is left. Those before `first` are forgotten."""
        spans = self._spans = [span for span in self._spans if span[1] > first]
        while self._new:
            start, stop = self._new.popleft()
            if spans and spans[-1][0] <= start <= spans[-1][1]:
                start, stop = spans[-1][0], max(stop, spans.pop()[1])
            spans.append((start, stop))
        if not spans:
            return None
        covered = np.zeros(end - first, dtype=np.bool_)
        for start, stop in spans:
            covered[max(start - first, 0) : max(stop - first, 0)] = True
        return covered
