"""Cuts a stream of samples, which may have gaps, into batches of steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lullwatch_device.sensing.grid import Grid

BATCH_STEPS = 32  # A batch never crosses a multiple of this, which is when the clean-up learns.
GAP_STEPS = 1024  # A long gap goes out in pieces of this size, so that memory stays bounded.


@dataclass(slots=True)
class Batch:
    grid: Grid
    first_step: int
    end_step: int
    values: NDArray[Any]
    """I and Q in turn, from the first window's start to the last one's end. Empty in a gap."""

    def __len__(self) -> int:
        return self.end_step - self.first_step

    def parts(self, steps: int) -> list["Batch"]:
        if len(self) <= steps:
            return [self]
        origin = self.grid.window_start(self.first_step)
        return [
            _batch(self.grid, first, min(first + steps, self.end_step), self.values, origin)
            for first in range(self.first_step, self.end_step, steps)
        ]

    def windows(self, values: NDArray[Any]) -> NDArray[Any]:
        """Cuts `values`, laid out like ours, into `(steps, 2 × fft_size)`: if it can, as a view."""
        grid, size = self.grid, values.itemsize
        samples, steps = grid.samples_per_steps
        if steps == 1 and self.first_step > 0:
            strides = (2 * samples * size, size)
            return np.ndarray((len(self), 2 * grid.fft_size), values.dtype, values, 0, strides)
        starts = grid.window_starts(self.first_step, self.end_step)
        return np.asarray(sliding_window_view(values, 2 * grid.fft_size)[2 * (starts - starts[0])])


def _batch(grid: Grid, first_step: int, end_step: int, values: NDArray[Any], origin: int) -> Batch:
    """From `values` that begin at the sample `origin`."""
    start = grid.window_start(first_step) - origin
    end = grid.window_start(end_step - 1) + grid.fft_size - origin
    return Batch(grid, first_step, end_step, values[2 * start : 2 * end])


class Framer:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._next_step = 0
        self._next_sample = 0
        self._tail: NDArray[Any] | None = None
        self._buffer: NDArray[Any] = np.empty(0)

    def cut(self, first_sample: int, iq: NDArray[Any]) -> Iterator[Batch]:
        """Yields the steps that `iq`, `(samples, 2)`, completes. It keeps no view of `iq`."""
        grid = self._grid
        if first_sample < self._next_sample:
            raise ValueError(f"Sample {first_sample} came after sample {self._next_sample - 1}.")
        values = np.ascontiguousarray(iq).reshape(-1)
        if first_sample == self._next_sample and self._tail is not None:
            values = self._joined(self._tail, values)
        self._next_sample = first_sample + len(iq)
        origin = self._next_sample - len(values) // 2

        end_step = grid.steps_before(self._next_sample)
        first_whole = grid.first_step_from(origin)
        while (first := self._next_step) < end_step:
            if first < first_whole:
                self._next_step = min(first + GAP_STEPS, first_whole, end_step)
                yield Batch(grid, first, self._next_step, values[:0])
            else:
                self._next_step = min(first - first % BATCH_STEPS + BATCH_STEPS, end_step)
                yield _batch(grid, first, self._next_step, values, origin)
        self._tail = values[2 * max(0, grid.window_start(self._next_step) - origin) :].copy()

    def _joined(self, tail: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
        """In memory that is kept: the kernel would have to clear a fresh megabyte each time."""
        size = len(tail) + len(values)
        if len(self._buffer) < size:
            self._buffer = np.empty(size + 2 * self._grid.fft_size, values.dtype)
        return np.concatenate([tail, values], out=self._buffer[:size])
