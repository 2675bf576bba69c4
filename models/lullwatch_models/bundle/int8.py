# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Quantises the nets' inputs, invokes the nets, and reads a forecast from their int8 outputs."""

from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy
from numpy.typing import NDArray

from lullwatch_models.forecast import Forecast
from lullwatch_models.occupancy import Floats

MOST_ROWS = 8192
"""In one invoke. The runtime keeps memory in proportion to its largest batch."""

Index = cython.typedef(cython.Py_ssize_t)
Steps = cython.typedef(cython.schar[:, ::1])
_MOST_ROWS = cython.declare(Index, MOST_ROWS)
_SPARE_ROWS = cython.declare(Index, 128)  # Running so many in vain costs less than a resize.
# Floats this large have no fractions, so adding it rounds half to even, and vectorises anywhere.
_ROUNDER = cython.declare(cython.float, 1.5 * 2**23)


@cython.final
@cython.cclass
class Runner:
    """One net in a TFLite interpreter.

    It reads and writes the two end tensors in place, as a C caller would. Their addresses hold
    until the batch is resized, and the runtime gives none for a net whose shapes can vary.
    """

    _interpreter: object
    _indices: tuple[int, int]
    _rows: Index
    _inputs: Index
    _outputs: Index
    _input: cython.p_schar
    _output: cython.p_schar
    _per_step: cython.float
    _zero: cython.float

    def __init__(self, interpreter: Any, first: dict[str, Any], last: dict[str, Any]) -> None:
        self._interpreter, self._indices = interpreter, (first["index"], last["index"])
        self._inputs, self._outputs = first["shape"][1], last["shape"][1]
        scale, self._zero = first["quantization"]
        if not scale > 0:
            raise ValueError("its input has no scale")
        self._per_step = 1 / scale
        self._resize(1)

    def quantise(self, inputs: Floats) -> NDArray[np.int8]:
        """For `(rows, inputs)`."""
        values = np.ascontiguousarray(inputs, np.float32).reshape(1, len(inputs), self._inputs)
        steps = np.empty(inputs.shape, np.int8)
        self._quantise(values, 1, 0, steps, 0)
        return steps

    def invoke(self, inputs: NDArray[np.int8]) -> NDArray[np.int8]:
        steps = np.array(inputs, np.int8, order="C").reshape(len(inputs), self._inputs)
        outputs = np.empty((len(inputs), self._outputs), np.int8)
        self._invoke(steps, len(inputs), outputs)
        return outputs

    @cython.cfunc
    def _quantise(
        self, values: cython.float[:, :, ::1], frames: Index, column: Index, out: Steps, row: Index
    ) -> cython.void:
        """Takes the inputs that begin at `column`, and writes from `row` on."""
        inputs, per_step, zero = self._inputs, self._per_step, self._zero
        for frame in range(frames):
            for channel in range(values.shape[1]):
                for k in range(inputs):
                    step: cython.float = values[frame, channel, column + k] * per_step + zero
                    step = min(127, max(-128, step))
                    out[row, k] = cython.cast(cython.int, step + _ROUNDER - _ROUNDER)
                row += 1

    @cython.cfunc
    def _invoke(self, steps: Steps, rows: Index, out: Steps) -> cython.void:
        done: Index = 0
        while done < rows:
            batch: Index = min(rows - done, _MOST_ROWS)
            if not batch <= self._rows <= batch + _SPARE_ROWS:
                self._resize(batch)
            memcpy(self._input, cython.address(steps[done, 0]), batch * self._inputs)
            self._interpreter.invoke()
            memcpy(cython.address(out[done, 0]), self._output, batch * self._outputs)
            done += batch

    @cython.cfunc
    def _resize(self, rows: Index) -> cython.void:
        self._rows = 0
        self._interpreter.resize_tensor_input(self._indices[0], (rows, self._inputs))
        self._interpreter.allocate_tensors()
        self._input = self._address(self._indices[0], (rows, self._inputs))
        self._output = self._address(self._indices[1], (rows, self._outputs))
        self._rows = rows

    @cython.cfunc
    def _address(self, index: int, shape: object) -> cython.p_schar:
        tensor = self._interpreter.tensor(index)()
        if tensor.shape != shape or not tensor.size:
            raise ValueError("it must give one row of outputs for each row of inputs")
        steps: Steps = tensor
        return cython.address(steps[0, 0])


@cython.final
@cython.cclass
class NetPair:
    """Collects the inputs of a block's frames, and then runs each net once on them all."""

    _mode: Runner
    _channel: Runner
    _mode_column: Index  # Where each net's inputs begin.
    _channel_column: Index
    _share_steps: cython.bint
    _read: object
    _tables: cython.float[:, ::1]  # If there is no `_read`: for each output, from -128 up.

    _source: object
    _values: cython.float[:, :, ::1]  # The same array.
    _channels: Index
    _frames: Index
    _mode_steps: Steps
    _channel_steps: Steps
    _mode_outputs: Steps
    _channel_outputs: Steps

    def __init__(
        self,
        nets: tuple[Runner, Runner],
        columns: tuple[int, int],
        channels: int,
        read: Callable[[NDArray[np.int8], NDArray[np.int8]], Forecast],
        reads_outputs_apart: bool,
    ) -> None:
        self._mode, self._channel = nets
        self._mode_column, self._channel_column = columns
        if (self._mode._outputs, self._channel._outputs) != (1, 2) or min(columns) < 0:
            raise ValueError("those are not a mode net and a channel net")
        self._share_steps = (
            self._mode_column == self._channel_column
            and self._mode._inputs == self._channel._inputs
            and self._mode._per_step == self._channel._per_step
            and self._mode._zero == self._channel._zero
        )
        if reads_outputs_apart:
            every = np.arange(-128, 128, dtype=np.int8).reshape(1, 256, 1)
            self._tables = read(every, every.repeat(2, axis=2)).stacked().reshape(3, 256)
        else:
            self._read = read
        self._channels = channels
        self._mode_steps = np.empty((0, self._mode._inputs), np.int8)
        self._channel_steps = np.empty((0, self._channel._inputs), np.int8)
        self._make_room(channels)

    def take(self, inputs: Floats, frames: Index) -> None:
        """The first `frames` of float32 `(frames, channels, inputs)`."""
        if inputs is not self._source:
            self._source = None
            self._values = inputs
            self._source = inputs
        width: Index = max(
            self._mode_column + self._mode._inputs, self._channel_column + self._channel._inputs
        )
        fits = 0 <= frames <= self._values.shape[0] and width <= self._values.shape[2]
        if not fits or self._values.shape[1] != self._channels:
            raise ValueError("those are not the inputs of these nets")
        row: Index = self._frames * self._channels
        if row + frames * self._channels > self._mode_steps.shape[0]:
            self._make_room(2 * row + frames * self._channels)
        self._mode._quantise(self._values, frames, self._mode_column, self._mode_steps, row)
        if not self._share_steps:
            column: Index = self._channel_column
            self._channel._quantise(self._values, frames, column, self._channel_steps, row)
        self._frames += frames

    def forecast(self) -> Forecast:
        """For the frames taken since the last call."""
        frames, self._frames = self._frames, 0
        rows: Index = frames * self._channels
        self._mode._invoke(self._mode_steps, rows, self._mode_outputs)
        self._channel._invoke(self._channel_steps, rows, self._channel_outputs)
        if self._read is not None:
            return self._read(
                np.asarray(self._mode_outputs)[:rows].reshape(frames, self._channels, 1),
                np.asarray(self._channel_outputs)[:rows].reshape(frames, self._channels, 2),
            )
        stacked = np.empty((3, frames, self._channels), np.float32)
        out: cython.float[:, :, ::1] = stacked
        row: Index = 0
        for frame in range(out.shape[1]):
            for channel in range(out.shape[2]):
                out[0, frame, channel] = self._tables[0, 128 + self._mode_outputs[row, 0]]
                out[1, frame, channel] = self._tables[1, 128 + self._channel_outputs[row, 0]]
                out[2, frame, channel] = self._tables[2, 128 + self._channel_outputs[row, 1]]
                row += 1
        return Forecast.of(stacked)

    @cython.cfunc
    def _make_room(self, rows: Index) -> cython.void:
        """Keeps the steps that have been taken."""
        more = (0, rows - self._mode_steps.shape[0]), (0, 0)
        self._mode_steps = np.pad(self._mode_steps, more)
        self._channel_steps = (
            self._mode_steps if self._share_steps else np.pad(self._channel_steps, more)
        )
        self._mode_outputs = np.empty((rows, 1), np.int8)
        self._channel_outputs = np.empty((rows, 2), np.int8)
