"""Finds the values at which a receiver clips, which need not be those of its sample format."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.values.stream import Capture

RAIL = 0.996  # Of full scale: the last code of 8 bits, and of 12 bits stored in 16.
MIN_PILE = 6  # Fewer values than this meet on the highest code of noise now and then.
PILE_RATIO = 3  # Over the levels next to it. The crest of an unclipped sine gives 2.4 at most.
NEIGHBOURS = 4
MIN_LEVELS = 12  # Noise that spans only a few codes also ends abruptly.
ROUND_TOLERANCE = 0.015  # Conversions divide by 127, 127.5 or 128, and put zero on either side.
MIN_CODES = 120  # From zero to a rail, in a converter of 8 bits or more.


def stated_rails(capture: Capture) -> tuple[float, float]:
    """Values at or beyond these are clipped for certain. Floats may have any size."""
    zero = capture.format.zero
    if capture.full_scale:
        # Eight bits end at 127 of a full scale of 128.
        swing = RAIL * 127 / 128 * capture.full_scale
        return zero - swing, zero + swing
    if capture.format.dtype.kind == "f":
        return -math.inf, math.inf
    swing = RAIL * capture.format.full_scale
    return zero - swing, zero + swing


def is_rail(values: NDArray[Any], extreme: float, zero: float) -> bool:
    """Whether `extreme`, the lowest or highest of `values`, is where they were cut off.

    Several values lie on it, and no such pile has been seen further out. That settles it at a
    converter's last code. Elsewhere the pile must stand out, since signals thin out gradually.
    """
    levels, counts = np.unique(values.astype(np.float64), return_counts=True)
    if len(levels) < MIN_LEVELS:
        return False
    swing = abs(extreme - zero)
    if swing >= MIN_CODES * np.diff(levels).min():
        power_of_two = 2.0 ** round(math.log2(swing))
        if abs(swing / power_of_two - 1) <= ROUND_TOLERANCE:
            return True
    pile, *inside = (counts if extreme == levels[0] else counts[::-1])[: NEIGHBOURS + 1].tolist()
    return bool(pile >= max(MIN_PILE, PILE_RATIO * max(inside)))
