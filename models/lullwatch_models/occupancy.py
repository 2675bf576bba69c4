"""Occupancy: for each slot and channel, busy, idle or unknown."""

from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

IDLE: Final = 0
BUSY: Final = 1
UNKNOWN: Final = -1

MAX_CHANNELS: Final = 1024

Cells: TypeAlias = NDArray[np.int8]
"""`IDLE`, `BUSY` or `UNKNOWN`, shaped `(slots, channels)`."""

Flags: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.int64]


def unknown_cells(slots: int, channels: int) -> Cells:
    return np.full((slots, channels), UNKNOWN, dtype=np.int8)


@dataclass(frozen=True)
class SensingErrors:
    """How often a source is known to misread a slot. Zero means "take it at its word"."""

    false_alarm_rate: float = 0.0
    miss_rate: float = 0.0


@dataclass(frozen=True)
class Band:
    """What the rows and columns of a source's cells stand for."""

    channels_hz: tuple[int, ...]
    slot_ms: float
    errors: SensingErrors = SensingErrors()
