# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
# distutils: extra_compile_args = -ffinite-math-only -fno-signed-zeros
"""Finds the steps whose raw samples are clipped, frozen or too faint.

The flags above let the search for extremes vectorise. No step that holds a NaN gets this far.
"""

from typing import Any

import cython
import numpy as np
from numpy.typing import NDArray

from lullwatch_device.sensing.energy.rails import is_rail, stated_rails
from lullwatch_device.sensing.steps import Condition
from lullwatch_device.values.stream import Capture

CLIPPED_FRACTION = 0.002  # Below this, distortion stays under the noise of an 8-bit receiver.
MIN_CLIPPED_VALUES = 3  # Loud noise touches a rail now and then.
MIN_TIES = cython.declare(cython.int, 2)  # A lone extreme may be a glitch, and says nothing.
FROZEN_SAMPLES = 32  # Even half an LSB of noise never holds still for this long.
NO_RAIL = 1e38  # Stands for infinity, which those flags rule out.

GOOD = cython.declare(cython.int, Condition.GOOD)
DEAF = cython.declare(cython.int, Condition.DEAF)
CLIPPED = cython.declare(cython.int, Condition.CLIPPED)
LOST = cython.declare(cython.int, Condition.LOST)

Value = cython.fused_type(cython.uchar, cython.schar, cython.short, cython.float)


@cython.final
@cython.cclass
class _Side:
    """What is known of the rail on one side. Levels are multiplied by `sign`, to point outwards."""

    sign: cython.double
    stated: cython.double
    pile: cython.double
    """The furthest level on which several values of one step have lain."""
    pile_is_rail: cython.bint
    doubted_ties: cython.Py_ssize_t
    """The most values that lay there without proving it a rail."""

    def __init__(self, sign: float, stated: float) -> None:
        self.sign, self.stated, self.pile = sign, min(sign * stated, NO_RAIL), -NO_RAIL


@cython.final
@cython.cclass
class Screen:
    """Judges `window`, which holds I and Q in turn, and is filled anew for each step."""

    _window: Any
    _zero: cython.double
    _cu8: cython.uchar[::1]
    _cs8: cython.schar[::1]
    _cs16: cython.short[::1]
    _cf32: cython.float[::1]
    _low: _Side
    _high: _Side
    _clipped_values: cython.double
    _frozen_values: cython.Py_ssize_t

    def __init__(self, capture: Capture, window: NDArray[Any]) -> None:
        self._window, self._zero = window, capture.format.zero
        self._cu8 = window if window.dtype == np.uint8 else None
        self._cs8 = window if window.dtype == np.int8 else None
        self._cs16 = window if window.dtype == np.int16 else None
        self._cf32 = window if window.dtype == np.float32 else None
        low, high = stated_rails(capture)
        self._low, self._high = _Side(-1.0, max(low, -NO_RAIL)), _Side(1.0, min(high, NO_RAIL))
        self._clipped_values = max(MIN_CLIPPED_VALUES, CLIPPED_FRACTION * len(window))
        self._frozen_values = min(2 * FROZEN_SAMPLES, len(window))

    def condition(self) -> int:
        if self._cu8 is not None:
            return _condition(self, self._cu8)
        if self._cs8 is not None:
            return _condition(self, self._cs8)
        if self._cs16 is not None:
            return _condition(self, self._cs16)
        return _condition(self, self._cf32)


@cython.cfunc
def _condition(screen: Screen, values: Value[::1]) -> cython.int:
    size: cython.Py_ssize_t = len(values)
    run: cython.Py_ssize_t = screen._frozen_values
    frozen: cython.bint = _is_still(values, 0, run, 0) or _is_still(values, size - run, size, 0)
    if frozen and _is_still(values, 0, size, 0):
        return LOST

    low: Value = values[0]
    high: Value = values[0]
    for i in range(size):
        low, high = min(low, values[i]), max(high, values[i])
    clipped = _on_rail(screen, screen._low, values, low)
    clipped += _on_rail(screen, screen._high, values, high)
    # A strong carrier near DC also holds still, at a rail. That is a signal, not silence.
    if clipped >= screen._clipped_values:
        return CLIPPED
    # Noise far under one LSB toggles between two codes, or rests on one with rare excursions.
    if screen._cf32 is None and _is_still(values, 0, size, 2 if frozen else 1):
        return DEAF
    return LOST if frozen else GOOD


@cython.cfunc
def _on_rail(screen: Screen, side: _Side, values: Value[::1], extreme: Value) -> cython.Py_ssize_t:
    """How many values are clipped on this side."""
    level: cython.double = side.sign * extreme
    count: cython.int = 0
    if level >= side.stated:
        sign: cython.float = side.sign
        stated: cython.float = side.stated
        for i in range(len(values)):
            count += sign * values[i] >= stated
        return count
    if level < side.pile:
        return 0

    for i in range(len(values)):
        count += values[i] == extreme
    if count >= MIN_TIES and level > side.pile:
        side.pile, side.pile_is_rail, side.doubted_ties = level, False, 0
    if level == side.pile and not side.pile_is_rail and count > side.doubted_ties:
        side.pile_is_rail = count >= MIN_TIES and is_rail(screen._window, extreme, screen._zero)
        side.doubted_ties = count
    return count if level == side.pile and side.pile_is_rail else 0


@cython.cfunc
@cython.exceptval(check=False)
def _is_still(
    values: Value[::1], first: cython.Py_ssize_t, end: cython.Py_ssize_t, codes: cython.float
) -> cython.bint:
    """Whether I and Q each range over no more than so many codes."""
    for part in range(2):
        low: cython.float = values[first + part]
        high: cython.float = low
        for sample in range(first // 2, end // 2):
            low, high = min(low, values[2 * sample + part]), max(high, values[2 * sample + part])
            if high - low > codes:
                return False
    return True
