"""The contract of every source.

An `IqSource` yields samples. A `Source` yields occupancy, which is all that commands see.
Constructing either one checks its input and raises a `LullwatchError` if it can't start.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.values.chirps import Chirps, Correction
from lullwatch_device.values.status import Status
from lullwatch_models.errors import LullwatchError
from lullwatch_models.occupancy import UNKNOWN, Band, Cells, Flags, Floats

HEARTBEAT_S = 0.1
"""A live source with nothing to deliver yields an empty block this often."""
LONG_GAP_SLOTS = 16_384
"""From this length on, a gap is skipped in one step, and not worked through slot by slot."""


class SampleFormat(Enum):
    """How I and Q are stored: their type, their value for 0 V, and the swing to full scale."""

    CU8 = ("u1", 127.5, 127.5)
    CS8 = ("i1", 0.0, 127.0)
    CS16 = ("<i2", 0.0, 32767.0)
    CF32 = ("<f4", 0.0, 1.0)

    def __init__(self, dtype: str, zero: float, full_scale: float) -> None:
        self.dtype = np.dtype(dtype)
        self.zero = zero
        self.full_scale = full_scale


@dataclass(frozen=True)
class Capture:
    """The stretch of spectrum that a stream of samples covers."""

    center_hz: int
    sample_rate_hz: int
    format: SampleFormat = SampleFormat.CU8
    full_scale: float | None = None
    """The swing from 0 V at which the receiver clips, if it is known and is not the format's."""

    @property
    def swing(self) -> float:
        """The full scale, which is the format's if no other is known."""
        return self.full_scale or self.format.full_scale

    @property
    def has_scale(self) -> bool:
        """Floats may have any size, unless the receiver says which."""
        return self.format.dtype.kind != "f" or bool(self.full_scale)


@dataclass(frozen=True)
class Crystal:
    """The error of a receiver's crystal that is left in its samples, after any correction."""

    error_ppm: float = 0.0
    """Positive if the crystal runs fast. The tuner then sits high, and signals appear low."""
    doubt_ppm: float = 0.0
    """The true error may lie this far to either side."""


@dataclass(frozen=True)
class Visit:
    """Where a scanning receiver was during a run of samples."""

    segment: int
    ends: bool = False
    """A retune follows this run."""


@dataclass(slots=True)
class Samples:
    """A run of IQ samples. A jump in `first_sample` from the run before is a gap."""

    first_sample: int
    iq: NDArray[Any]
    """`(samples, 2)`, in the capture's format. Empty in a heartbeat."""
    origin_s: float | None = None
    """Live only: the `time.monotonic()` at which sample 0 was on the air, as now estimated."""
    fault: Status | None = None
    """In a heartbeat: why no samples come."""
    visit: Visit | None = None
    """Scanning only, and never in a heartbeat."""
    crystal: Crystal = Crystal()
    """As now estimated. Recordings and simulations are taken to be exact."""


class IqSource(Protocol):
    @property
    def capture(self) -> Capture: ...

    @property
    def delay_s(self) -> float | None:
        """How old a sample can be when it is delivered. None unless the source is live."""

    @property
    def duration_s(self) -> float | None:
        """None if the source is endless, or if its length isn't known."""

    def samples(self) -> Iterator[Samples]: ...

    def close(self) -> None: ...


@runtime_checkable
class LiveSource(IqSource, Protocol):
    @property
    def identity(self) -> str:
        """The receiver, and whatever besides gain and tuning sets its noise floor."""

    @property
    def gains_db(self) -> tuple[float, float]:
        """The least and the most that `--gain` can give."""

    @property
    def trouble(self) -> LullwatchError | None:
        """Why no samples come, until they are back."""


@dataclass(frozen=True)
class RecordedVisit:
    """What a recording holds of one visit. Its samples count from its own start."""

    first_sample: int
    iq: IqSource


SampleTap: TypeAlias = Callable[[Capture, Samples], None]
"""Sees each run of samples just before the detector does, and may keep no view of it."""


@dataclass(slots=True)  # Freezing it would make each one four times as slow to build.
class Block:
    """A run of slots. Blocks follow on without a break: what was lost arrives as unknown."""

    first_slot: int
    cells: Cells
    """`(slots, channels)`. Empty in a heartbeat."""
    status: NDArray[np.uint8] | None = None
    """`(slots,)` of `Status`: why a slot holds unknown cells. None is all `OK`."""
    truth: Flags | None = None
    """`(slots, channels)`: what was really on the air. Simulation only."""
    origin_s: float | None = None
    """Live or paced only: the `time.monotonic()` at which slot 0 began, as now estimated."""
    fault: Status | None = None
    """In a heartbeat: why no slots come."""
    floor_dbfs: Floats | None = None
    """`(channels,)`: the noise in each channel, NaN where unknown. None if the source has none.

    Blocks share one array until it is renewed, about once a second. Nobody may write to it.
    """
    levels_dbfs: Floats | None = None
    """`(slots, channels)`: the power in each cell, NaN where unheard. Only while it is wanted."""
    floor_moved_db: float = 0.0
    """The sum of the lasting steps that the noise floor has taken since listening began.

    Jamming and a lost antenna leave it alone. Each change is one step, up if positive.
    """
    own_signal: Flags | None = None
    """`(slots, channels)`: where our own transmission showed. None if it blanked no slot."""
    chirps: tuple[Chirps, ...] | None = None
    """What has newly been found, mostly in earlier blocks. None if nothing listens for chirps."""
    corrections: tuple[Correction, ...] = ()
    """Of cells in this block or earlier ones, in the order in which they became known."""
    end_slot: int = field(init=False)
    is_long_gap: bool = field(init=False)
    """Such a block may hold weeks. Its cells take no memory, so long as nobody copies them."""

    def __post_init__(self) -> None:
        slots = len(self.cells)
        self.end_slot = self.first_slot + slots
        repeats_one_row = slots >= LONG_GAP_SLOTS and not self.cells.strides[0]
        self.is_long_gap = repeats_one_row and bool((self.cells[0] == UNKNOWN).all())


class Evidence(StrEnum):
    """The most that a source's cells can show of a channel."""

    LOSS = "loss"
    """When each burst began and ended, and so which packets it would have hit."""
    DUTY = "duty"
    """It looks too seldom for that, but its looks are a fair sample."""
    BURSTS = "bursts"
    """Only when they began. Their lengths are a guess."""


class Source(Protocol):
    @property
    def band(self) -> Band: ...

    @property
    def duration_s(self) -> float | None:
        """None if the source is endless, or if its length isn't known."""

    def blocks(self) -> Iterator[Block]: ...

    def close(self) -> None: ...


def unknown_blocks(first_slot: int, end_slot: int, channels: int) -> Iterator[Block]:
    """Stands for time in which nothing was heard."""
    most = sys.maxsize // channels  # On 32-bit ARM, even a view holds only 2**31 cells.
    for slot in range(first_slot, end_slot, most):
        cells = np.broadcast_to(np.int8(UNKNOWN), (min(end_slot - slot, most), channels))
        yield Block(slot, cells if len(cells) >= LONG_GAP_SLOTS else cells.copy())
