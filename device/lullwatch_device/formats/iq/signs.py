"""Notices signed bytes that are read as unsigned, and the reverse.

Either mistake moves zero to the two ends of the range. Small values then crowd both ends, and
leave the middle empty. A signal that truly clips passes through the middle, and piles up on the
very last value.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.values.stream import SampleFormat

OTHER_FORMAT = {SampleFormat.CU8: SampleFormat.CS8, SampleFormat.CS8: SampleFormat.CU8}
PIECE_SAMPLES = 512  # Short enough to fit between bursts.
MAX_PIECES = 128
MIDDLE_SHARE = (
    0.1  # A clipped tone spends more than this in the middle half, or none near the ends.
)
NEAR_END = (2, 8)  # In steps from the last value.
NEAR_END_SHARE = 0.02
PILED_SHARE = 0.3  # Noise that is this close to zero never strays as far as the middle.
WRONG_PIECES_SHARE = 0.1


def has_wrong_sign(iq: NDArray[Any], format: SampleFormat) -> bool:
    """From `(samples, 2)`."""
    count = min(len(iq) // PIECE_SAMPLES, MAX_PIECES)
    if format not in OTHER_FORMAT or not count:
        return False
    pieces = iq[: count * PIECE_SAMPLES].reshape(count, PIECE_SAMPLES, 2).astype(np.int16)
    pieces -= np.iinfo(format.dtype).min
    from_end = np.minimum(pieces, 255 - pieces)
    middle = (from_end >= 64).mean(axis=(1, 2))
    near_end = ((from_end >= NEAR_END[0]) & (from_end <= NEAR_END[1])).mean(axis=(1, 2))
    at_both_ends = (np.ptp(pieces, axis=1) > 240).all(axis=1)
    wrong = (middle < MIDDLE_SHARE) & (near_end > np.maximum(NEAR_END_SHARE, middle)) & at_both_ends
    is_clipped = ((from_end < NEAR_END[0]).mean(axis=(1, 2)) > PILED_SHARE) & (middle > 0)
    return bool((wrong & ~is_clipped).mean() > WRONG_PIECES_SHARE)
