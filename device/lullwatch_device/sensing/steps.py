"""What is measured in each step, and whether it can be believed."""

from dataclasses import dataclass
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.occupancy import Floats

# A slot takes the highest condition among its steps.
GOOD: Final = 0
UNCALIBRATED: Final = 1  # The noise floor is not known yet.
CLIPPED: Final = 2
LOST: Final = 3  # The samples are missing, constant or not numbers.
BLANKED: Final = 4  # Our own radio is on the air.

Conditions: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True)
class Steps:
    """A run of steps. Energies are sums of squared bins, and mean nothing in a `LOST` step."""

    conditions: Conditions
    """`(steps,)`"""
    channels: Floats
    """`(steps, channels)`"""
    subbands: Floats
    """`(steps, subbands)`, across the whole capture."""
