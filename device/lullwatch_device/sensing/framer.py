"""Cuts a stream of samples, which may have gaps, into batches of steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.sensing.grid import Grid

BATCH_STEPS = 32  # A batch never crosses a multiple of this, and its FFTs stay in the cache.
GAP_STEPS = 1024  # A long gap goes out in pieces of this size, so that memory stays bounded.


@dataclass(frozen=True)
class Batch:
    first_step: int
    end_step: int
    values: NDArray[Any] | None
    """I and Q in turn, from the first window's start to the last one's end. None in a gap."""

    def __len__(self) -> int:
        return self.end_step - self.first_step


class Framer:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._next_step = 0
        self._next_sample = 0
        self._tail: NDArray[Any] | None = None

    def cut(self, first_sample: int, iq: NDArray[Any]) -> Iterator[Batch]:
        """Yields the steps that `iq`, `(samples, 2)`, completes. It keeps no view of `iq`."""
        grid = self._grid
        if first_sample < self._next_sample:
            raise ValueError(f"Sample {first_sample} came after sample {self._next_sample - 1}.")
        values = np.ascontiguousarray(iq).reshape(-1)
        if first_sample == self._next_sample and self._tail is not None:
            values = np.concatenate([self._tail, values])
        self._next_sample = first_sample + len(iq)
        origin = self._next_sample - len(values) // 2

        end_step = grid.steps_before(self._next_sample)
        first_whole = grid.first_step_from(origin)
        while (first := self._next_step) < end_step:
            if first < first_whole:
                self._next_step = min(first + GAP_STEPS, first_whole, end_step)
                yield Batch(first, self._next_step, None)
            else:
                self._next_step = min(first - first % BATCH_STEPS + BATCH_STEPS, end_step)
                start = grid.window_start(first) - origin
                end = grid.window_start(self._next_step - 1) + grid.fft_size - origin
                yield Batch(first, self._next_step, values[2 * start : 2 * end])
        self._tail = values[2 * max(0, grid.window_start(self._next_step) - origin) :].copy()
