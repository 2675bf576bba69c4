# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
# distutils: include_dirs = device/lullwatch_device/sensing/energy
# distutils: depends = device/lullwatch_device/sensing/chirps/dechirp.h
"""Filters each lane out of the capture, at exactly one sample a chip, by overlap-save.

At that rate the two parts of a LoRa symbol, before and after it wraps, dechirp to the same tone.
The energy stage's transforms can't serve, as their length follows the slot and not the chip.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.lullwatch_device.sensing.chirps import dechirp
from cython.cimports.lullwatch_device.sensing.energy import vectors

from lullwatch_device.sensing.chirps.lanes import Lane
from lullwatch_device.sensing.energy.spectrometer import FORMATS
from lullwatch_device.sensing.grid import taper
from lullwatch_device.values.stream import Capture
from lullwatch_models.fft import Transform

KEPT_CHIPS = 8 * 4096  # Eight of the longest symbols, in which to look back for a packet's start.
OVERLAP_CHIPS = (16, 512)  # Room for the filter to settle; and the most spent on an exact rate.
WINDOW_CHIPS = 320  # About 2.5 ms: a short wait, and a transform that stays in the cache.
LEAST_OVERLAPS = 4  # In a window.
DC_GAIN = cython.declare(cython.float, 0.1)  # Per window. The notch is a few hertz wide.

Index = cython.typedef(cython.Py_ssize_t)


@cython.final
@cython.cclass
class _Filter:
    """One lane's bins, and its way back to time."""

    first_bin: Index
    size: Index
    hop: Index
    transform: Any
    input: cython.float[::1]
    output: cython.float[::1]

    def __init__(self, transform: Transform, overlaps: int) -> None:
        self.size = len(transform.input)
        self.hop = self.size - self.size // overlaps
        self.transform = transform.run
        self.input = transform.input.view(np.float32)
        self.output = transform.output.view(np.float32)


@cython.final
@cython.cclass
class Channelizer:
    """Chip `n` of a lane, counted from the last `restart`, is at `chips[lane, n % KEPT_CHIPS]`.

    Full scale is 1. Each lane is mirrored and shifted by half its width, which no search minds.
    """

    chips = cython.declare(object, visibility="readonly")
    hop_chips = cython.declare(object, visibility="readonly")
    """For each lane, how many a window adds."""
    hop_samples = cython.declare(Index, visibility="readonly")
    delay_samples = cython.declare(Index, visibility="readonly")
    """From a restart to chip 0."""
    _capture: Any
    _lanes: Any
    _filters: list[_Filter]
    _rings: cython.float[:, ::1]
    _overlaps: Index
    _turns: cython.float[:, ::1]
    _windows: cython.longlong

    _size: Index
    _sample_bytes: Index
    _bytes: cython.uchar[::1]
    _filled_bytes: Index
    _format: vectors.Format
    _correction: vectors.Correction
    _taper: cython.float[::1]
    _dc_gain: cython.float
    _transform: Any
    _input: cython.float[::1]
    _spectrum: cython.float[::1]

    def __init__(self, capture: Capture, lanes: Sequence[Lane]) -> None:
        narrowest_hz = min([lane.width_hz for lane in lanes])
        ratio = Fraction(capture.sample_rate_hz, narrowest_hz).limit_denominator(OVERLAP_CHIPS[1])
        times = 2 ** max(math.ceil(math.log2(OVERLAP_CHIPS[0] / ratio.denominator)), 0)
        overlap, overlap_chips = times * ratio.numerator, times * ratio.denominator
        overlaps = max(2 ** round(math.log2(WINDOW_CHIPS / overlap_chips)), LEAST_OVERLAPS)
        self._capture, self._lanes, self._overlaps = capture, lanes, overlaps
        self._size = size = overlaps * overlap
        self.hop_samples, self.delay_samples = size - overlap, overlap // 2

        self._sample_bytes = 2 * capture.format.dtype.itemsize
        self._bytes = np.zeros(size * self._sample_bytes, np.uint8)
        self._format = FORMATS[capture.format]
        self._correction = vectors.Correction(capture.format.zero, capture.format.zero, 0, 1)
        # The ramps lie in what is thrown away, and keep a strong neighbour out of the lane.
        ramps = taper(size, overlap // 2) ** 2
        ramps /= size * (capture.full_scale or capture.format.full_scale)
        self._taper, self._dc_gain = ramps, DC_GAIN / ramps.sum()
        forward = Transform(size, np.complex64)
        self._transform = forward.run
        self._input, self._spectrum = forward.input.view("f4"), forward.output.view("f4")

        sizes = [overlaps * overlap_chips * lane.width_hz // narrowest_hz for lane in lanes]
        transforms = {chips: Transform(chips, np.complex64) for chips in set(sizes)}
        self._filters = [_Filter(transforms[chips], overlaps) for chips in sizes]
        self.hop_chips = [chips - chips // overlaps for chips in sizes]
        turns = np.exp(2j * np.pi * np.arange(overlaps) / overlaps)
        self._turns = turns.astype(np.complex64).view(np.float32).reshape(-1, 2)
        self.chips = np.zeros((len(lanes), KEPT_CHIPS), np.complex64)
        self._rings = self.chips.view(np.float32)
        self.allow_for(0.0)

    def allow_for(self, error_ppm: float) -> None:
        """Moves the lanes to where a receiver's crystal with this error puts them."""
        one: _Filter
        for one, lane in zip(self._filters, self._lanes, strict=True):
            offset_hz = lane.center_hz / (1 + error_ppm / 1e6) - self._capture.center_hz
            first = round(offset_hz / self._capture.sample_rate_hz * self._size - one.size / 2.0)
            one.first_bin = first % int(self._size)

    def restart(self) -> None:
        self._filled_bytes = self._windows = 0

    def fill(self, raw: cython.const[cython.uchar][::1], first: Index) -> int:
        """Takes bytes from `first` until a window is whole, and returns where it stopped.

        That is -1 if they ran out before. Otherwise each lane has gained its `hop_chips`.
        """
        count: Index = min(len(self._bytes) - self._filled_bytes, len(raw) - first)
        window = cython.address(self._bytes[0])
        if first < 0 or count <= 0:
            return -1
        memcpy(window + self._filled_bytes, cython.address(raw[first]), count)
        self._filled_bytes += count
        if self._filled_bytes < len(self._bytes):
            return -1
        self._analyse()
        for lane in range(len(self._filters)):
            self._filter(self._filters[lane], self._rings[lane])
        self._windows += 1
        self._filled_bytes -= self.hop_samples * self._sample_bytes
        memmove(window, window + self.hop_samples * self._sample_bytes, self._filled_bytes)
        return first + count

    @cython.cfunc
    def _analyse(self) -> cython.void:
        vectors.prepare(
            self._format,
            cython.address(self._bytes[0]),
            self._correction,
            cython.address(self._taper[0]),
            self._size,
            cython.address(self._input[0]),
        )
        self._transform()
        # A DC offset would count as noise in its lane. A float file may hold anything.
        if abs(self._spectrum[0]) + abs(self._spectrum[1]) < 1e6:
            self._correction.i_zero += self._dc_gain * self._spectrum[0]
            self._correction.q_zero += self._dc_gain * self._spectrum[1]

    @cython.cfunc
    def _filter(self, one: _Filter, ring: cython.float[::1]) -> cython.void:
        # Shifting bins restarts the mixer's phase in each window, and this turn undoes that.
        turn: Index = one.first_bin * (self._windows % self._overlaps) % self._overlaps
        i, q = self._turns[turn, 0], self._turns[turn, 1]
        bins, mirrored = cython.address(self._spectrum[0]), cython.address(one.input[0])
        low: Index = min(one.size, self._size - one.first_bin)
        dechirp.turn_and_mirror(bins + 2 * one.first_bin, i, q, low, mirrored)
        dechirp.turn_and_mirror(bins, i, q, one.size - low, mirrored + 2 * low)
        one.transform()

        kept = cython.address(one.output[(one.size - one.hop) // 2 * 2])
        at: Index = 2 * self._windows * one.hop % len(ring)
        before_end: Index = min(2 * one.hop, len(ring) - at)
        value_bytes: Index = cython.sizeof(cython.float)
        memcpy(cython.address(ring[at]), kept, before_end * value_bytes)
        memcpy(cython.address(ring[0]), kept + before_end, (2 * one.hop - before_end) * value_bytes)
