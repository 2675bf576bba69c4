"""The stretches of slots in which our own radio is on the air."""

from collections import deque
from typing import Any

import cython
import numpy as np

from lullwatch_models.occupancy import Flags


@cython.cclass
class Spans:
    """Any thread may add one. Those that overlap are merged, so a flood of them stays small."""

    _new: Any
    _spans: list[tuple[int, int]]
    _has_any: cython.bint

    def __init__(self) -> None:
        self._new, self._spans = deque(), []

    @cython.annotation_typing(False)
    def add(self, first: int, end: int) -> None:
        if first < end:
            self._new.append((first, end))
            self._has_any = True

    @cython.annotation_typing(False)
    def forget(self, before: int) -> None:
        if self._spans:
            self._spans = [span for span in self._spans if span[1] > before]

    @cython.annotation_typing(False)
    def covered(self, first: int, end: int, parts: int = 1) -> Flags | None:
        """`(end - first,)`, counted in slots cut into `parts`. None if no span is left."""
        if not self._has_any:
            return None
        spans = self._spans
        while self._new:
            start, stop = self._new.popleft()
            last = spans[len(spans) - 1] if spans else None
            if last and last[0] <= start <= last[1]:
                start, stop = last[0], max(stop, spans.pop()[1])
            spans.append((start, stop))
        if not spans:
            self._has_any = bool(self._new)
            return None
        covered = np.zeros(end - first, dtype=np.bool_)
        for start, stop in spans:
            covered[max(start * parts - first, 0) : max(stop * parts - first, 0)] = True
        return covered
