"""What is measured in each step, and whether it can be believed."""

from enum import IntEnum

import numpy as np

from lullwatch_device.sensing.filter_bank import FilterBank
from lullwatch_device.sensing.grid import Grid

BATCH_STEPS = 32  # A batch never crosses a multiple of this, which is when the clean-up learns.


class Condition(IntEnum):
    """A slot takes the highest condition among its steps."""

    GOOD = 0
    JAMMED = 1  # Most of the capture stays far over the quiet floor.
    UNCALIBRATED = 2  # The noise floor is not known yet.
    DEAF = 3  # The noise is far under the quiet floor, or too faint to measure.
    CLIPPED = 4
    LOST = 5  # The samples are missing, constant or not numbers.
    BLANKED = 6  # Our own radio is on the air.


class Steps:
    """The batch in hand, a row for each step. Each stage reads what the one before has written.

    Energies are sums of squared bins, scaled so that white noise leaves its power per sample in
    each bin. They mean nothing in a `LOST` step.
    """

    def __init__(self, grid: Grid, bank: FilterBank) -> None:
        self.conditions = np.zeros(BATCH_STEPS, np.uint8)
        self.energies = np.zeros((BATCH_STEPS, len(bank.first_bins)), np.float32)
        """In each filter."""
        self.subbands = np.zeros((BATCH_STEPS, grid.subbands), np.float32)
        """The energy in each sub-band, across the whole capture."""
        self.offset = np.zeros(1, np.complex64)
        """The DC offset that was taken out of the samples."""
        self.ratios = np.zeros_like(self.energies)
        """Each filter's energy over its floor, once that is known."""
