# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
# distutils: include_dirs = device/lullwatch_device/sensing/energy
# distutils: depends = device/lullwatch_device/sensing/energy/vectors.h
"""Turns runs of raw samples, which may have gaps between them, into batches of measured steps."""

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.buffer import PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.lullwatch_device.sensing.energy import vectors

from lullwatch_device.sensing.energy.cleanup import CleanUp
from lullwatch_device.sensing.energy.screening import Screen
from lullwatch_device.sensing.filter_bank import FilterBank
from lullwatch_device.sensing.grid import Grid
from lullwatch_device.sensing.steps import Condition, Steps
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.stream import Capture, SampleFormat
from lullwatch_models.fft import Transform

# No receiver gives energies outside this range, and the floor's sums would leave that of float32.
MIN_ENERGY = cython.declare(cython.float, 1e-25)
MAX_ENERGY = cython.declare(cython.float, 1e25)

GOOD = cython.declare(cython.int, Condition.GOOD)
DEAF = cython.declare(cython.int, Condition.DEAF)
CLIPPED = cython.declare(cython.int, Condition.CLIPPED)
LOST = cython.declare(cython.int, Condition.LOST)
BLANKED = cython.declare(cython.int, Condition.BLANKED)

Index = cython.typedef(cython.Py_ssize_t)
FORMATS = {
    SampleFormat.CU8: vectors.CU8,
    SampleFormat.CS8: vectors.CS8,
    SampleFormat.CS16: vectors.CS16,
    SampleFormat.CF32: vectors.CF32,
}


@cython.final
@cython.cclass
class Spectrometer:
    """Gathers samples into windows, and writes each step's row of `steps`."""

    _grid: Any
    _dtype: Any
    _covered: Any
    _slot_steps: Any

    # The run in hand.
    _run: Py_buffer  # type: ignore[name-defined]  # noqa: F821
    _has_run: cython.bint
    _first_sample: cython.longlong
    _next_sample: cython.longlong

    _step: cython.longlong
    """The step whose window is being filled."""
    # The window ends where its step does: at sample `_end + _remainder / _divisor`.
    _end: cython.longlong
    _remainder: cython.longlong
    _step_samples: cython.longlong
    _step_remainder: cython.longlong
    _divisor: cython.longlong
    _size: Index
    _filled: Index
    _sample_bytes: Index

    _bytes: cython.uchar[::1]
    """The window's raw samples."""
    _format: vectors.Format
    _screen: Any

    _learn: Any
    _correction: vectors.Correction
    _energy_scale: cython.float
    _offset: cython.floatcomplex
    _taper: cython.float[::1]
    _transform: Any
    _input: cython.float[::1]
    _spectrum: cython.float[::1]

    # Sums over the centre bin of good steps, from which the DC offset is learnt.
    _dc_steps: Index
    _dc_real: cython.double
    _dc_imag: cython.double
    _dc_squares: cython.double

    _channel_bins: Index
    _first_bins: cython.int[::1]
    _subband_first_bins: cython.int[::1]
    _conditions: cython.uchar[::1]
    _energies: cython.float[:, ::1]
    _subbands: cython.float[:, ::1]
    _batch_offset: cython.floatcomplex[::1]

    def __init__(
        self, grid: Grid, capture: Capture, bank: FilterBank, steps: Steps, on_air: Spans
    ) -> None:
        self._grid, self._size, self._dtype = grid, grid.fft_size, capture.format.dtype
        self._covered, self._slot_steps = on_air.covered, grid.steps_per_slot
        samples, self._divisor = grid.samples_per_steps
        self._step_samples, self._step_remainder = divmod(samples, int(self._divisor))

        window = np.zeros(2 * grid.fft_size, capture.format.dtype)
        self._bytes, self._sample_bytes = window.view(np.uint8), 2 * window.itemsize
        self._format = FORMATS[capture.format]
        self._screen = Screen(capture, window).condition

        taper = grid.window() / np.linalg.norm(grid.window())
        transform = Transform(grid.fft_size, np.complex64)
        clean_up = CleanUp(capture, grid, float(taper.sum()), transform.output)
        self._learn = clean_up.learn
        self._correct(clean_up.correction())
        taper[1::2] *= -1  # Moves DC to the middle, so that each column is one run of bins.
        self._taper, self._transform = taper, transform.run
        self._input = transform.input.view(np.float32)
        self._spectrum = transform.output.view(np.float32)

        self._channel_bins, self._first_bins = grid.channel_bins, bank.first_bins
        self._subband_first_bins = np.arange(0, grid.fft_size, grid.subband_bins, dtype=np.int32)
        self._conditions, self._batch_offset = steps.conditions, steps.offset
        self._energies, self._subbands = steps.energies, steps.subbands
        self.rewind()

    def __dealloc__(self) -> None:
        self._release()

    def rewind(self) -> None:
        """Starts again from sample 0, keeping what was learnt about the receiver."""
        self._next_sample = 0
        self._seek(0)

    def load(self, first_sample: cython.longlong, iq: Any) -> int:
        """Takes the next run, `(samples, 2)`. Returns how many steps were lost before it."""
        if first_sample < self._next_sample:
            raise ValueError(f"Sample {first_sample} came after sample {self._next_sample - 1}.")
        lost: cython.longlong = 0
        if first_sample > self._next_sample:
            lost = self._grid.first_step_from(first_sample) - self._step
            if lost:
                self._seek(self._step + lost)
        self._release()
        try:
            fitting = iq if iq.dtype is self._dtype else iq.astype(self._dtype, copy=False)
            PyObject_GetBuffer(fitting, cython.address(self._run), PyBUF_SIMPLE)
        except ValueError:  # It is not in one piece.
            whole = np.ascontiguousarray(iq, self._dtype)
            PyObject_GetBuffer(whole, cython.address(self._run), PyBUF_SIMPLE)
        self._has_run, self._first_sample = True, first_sample
        self._next_sample = first_sample + self._run.len // self._sample_bytes
        return lost

    def measure(self, filters: Index) -> int:
        """Fills `steps` with the run's next batch, and returns its rows: 0 after the last."""
        if not 0 < filters <= len(self._first_bins):
            raise ValueError(f"There is no room for {filters} filters.")
        if not self._has_run:
            return 0
        rows: Index = len(self._conditions) - self._step % len(self._conditions)
        self._batch_offset[0] = self._offset
        # Our own transmissions, starting with the step before.
        ours: cython.uchar[::1] = self._covered(self._step - 1, self._step + rows, self._slot_steps)
        for row in range(rows):
            if not self._fill():
                self._release()
                return row
            condition: cython.int = self._screen() if self._analyse(row, filters) else LOST
            # A window reaches back into the step before, and our own signal may clip it there.
            if ours is not None and (ours[row + 1] or (ours[row] and condition == CLIPPED)):
                condition = BLANKED
            if condition in (GOOD, DEAF):
                self._note_dc()
            self._conditions[row] = condition
            self._advance()
        ends_well: cython.bint = self._conditions[rows - 1] == GOOD
        self._correct(
            self._learn(self._dc_steps, self._dc_real, self._dc_imag, self._dc_squares, ends_well)
        )
        return rows

    @cython.cfunc
    def _seek(self, step: Any) -> cython.void:
        """Drops what was gathered, and waits for this step's window."""
        samples, steps = self._grid.samples_per_steps
        self._end, self._remainder = divmod((step + 1) * samples, steps)
        self._step, self._filled = step, 0
        self._dc_steps, self._dc_real, self._dc_imag, self._dc_squares = 0, 0, 0, 0

    @cython.cfunc
    def _correct(self, correction: tuple[Any, ...]) -> cython.void:
        i_zero, q_zero, q_into_i, q_gain, self._energy_scale, self._offset = correction
        self._correction = vectors.Correction(i_zero, q_zero, q_into_i, q_gain)
        self._dc_steps, self._dc_real, self._dc_imag, self._dc_squares = 0, 0, 0, 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _release(self) -> cython.void:
        if self._has_run:
            self._has_run = False
            PyBuffer_Release(cython.address(self._run))

    @cython.cfunc
    def _fill(self) -> cython.bint:
        """Copies what the run has of the window, and says whether that is now whole."""
        width: Index = self._sample_bytes
        first: cython.longlong = max(self._end - self._size, 0) + self._filled
        count: cython.longlong = min(self._size - self._filled, self._next_sample - first)
        if first >= self._first_sample and count > 0:
            source = (
                cython.cast(cython.p_char, self._run.buf) + (first - self._first_sample) * width
            )
            memcpy(cython.address(self._bytes[self._filled * width]), source, count * width)
            self._filled += count
        return self._filled == self._size

    @cython.cfunc
    def _advance(self) -> cython.void:
        """Moves on a step, keeping the samples that the two windows share."""
        end_before: cython.longlong = max(self._end, self._size)
        self._step += 1
        self._remainder += self._step_remainder
        self._end += self._step_samples + self._remainder // self._divisor
        self._remainder %= self._divisor
        hop: Index = max(self._end, self._size) - end_before
        self._filled = max(self._size - hop, 0)
        if self._filled:
            shared = cython.address(self._bytes[hop * self._sample_bytes])
            memmove(cython.address(self._bytes[0]), shared, self._filled * self._sample_bytes)

    @cython.cfunc
    def _analyse(self, row: Index, filters: Index) -> cython.bint:
        """Writes the window's energies, and says whether they are numbers of a sane size."""
        vectors.prepare(
            self._format,
            cython.address(self._bytes[0]),
            self._correction,
            cython.address(self._taper[0]),
            self._size,
            cython.address(self._input[0]),
        )
        self._transform()
        self._add_up(self._first_bins, self._channel_bins, self._energies[row, :filters])
        subbands: cython.float[::1] = self._subbands[row]
        self._add_up(self._subband_first_bins, self._size // len(subbands), subbands)
        sane: cython.int = 0
        least, most = MIN_ENERGY, MAX_ENERGY
        for subband in range(len(subbands)):
            sane += (subbands[subband] > least) & (subbands[subband] < most)
        return sane == len(subbands)

    @cython.cfunc
    def _add_up(
        self, first_bins: cython.int[::1], bins: Index, out: cython.float[::1]
    ) -> cython.void:
        spectrum, first = cython.address(self._spectrum[0]), cython.address(first_bins[0])
        vectors.add_up(spectrum, first, len(out), bins, self._energy_scale, cython.address(out[0]))

    @cython.cfunc
    def _note_dc(self) -> cython.void:
        real: cython.double = self._spectrum[self._size]
        imag: cython.double = self._spectrum[self._size + 1]
        self._dc_steps += 1
        self._dc_real += real
        self._dc_imag += imag
        self._dc_squares += real * real + imag * imag
