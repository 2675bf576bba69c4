"""The contract between whatever forecasts and whatever acts on it."""

from collections.abc import Callable
from typing import Protocol, Self

import numpy as np

from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, Cells, Flags, Floats, unknown_cells

SETTLING_SLOTS = 8192
"""After this many unknown slots, more of them only make what has been learnt fade."""
JUMP_SLOTS = 2048
"""Every forecaster's round of learning divides this."""


class Forecast:
    """For some frames in a row. Each array is `(frames, channels)`."""

    __slots__ = ("_stacked", "wants_tr")

    def __init__(
        self, risk: Floats, starts_idle: Floats, idle_slots: Floats, wants_tr: Flags | None = None
    ) -> None:
        self._stacked: Floats = np.array([risk, starts_idle, idle_slots], dtype=np.float32)
        self.wants_tr = wants_tr
        """From a recipe with its own rule for TR or TS, which the policy then follows."""

    @classmethod
    def of(cls, stacked: Floats) -> Self:
        """The way back from `stacked`, with no copy."""
        forecast = cls.__new__(cls)
        forecast._stacked, forecast.wants_tr = stacked, None
        return forecast

    def stacked(self) -> Floats:
        """All three, as float32 `(3, frames, channels)`. It is no copy."""
        return self._stacked

    @property
    def risk(self) -> Floats:
        """P(the frame is hit, given that its first slot is idle)."""
        return self._stacked[0, ...]

    @property
    def starts_idle(self) -> Floats:
        """P(the first slot is idle)."""
        return self._stacked[1, ...]

    @property
    def idle_slots(self) -> Floats:
        """The median idle time from the first slot, given that it is idle."""
        return self._stacked[2, ...]


class Forecaster(Protocol):
    def advance(self, cells: Cells) -> Forecast:
        """Takes the next slots, and forecasts each frame that `Horizon.due` puts among them.

        A forecast may use no slot after the one at which it fell due.
        """

    def skip(self, slots: int) -> None:
        """Like `advance` on so many unknown slots, but gives nothing and takes a bounded time."""


class Features(Protocol):
    def advance(self, cells: Cells) -> Floats:
        """Like `Forecaster.advance`, but gives the nets' inputs: `(frames, channels, inputs)`."""

    def feed(self, cells: Cells, take: Callable[[Floats, int], None] | None) -> None:
        """The same with no copies. It calls `take` with an array and how many of its frames are
        filled in, as often as it needs to.
        """

    def skip(self, slots: int) -> None:
        """As for a `Forecaster`."""


class Recipe(Protocol):
    """One way to feed the two nets and to read them."""

    @property
    def feature_version(self) -> int: ...

    @property
    def mode_inputs(self) -> slice:
        """The columns of the features that the mode net takes."""

    @property
    def channel_inputs(self) -> slice: ...

    @property
    def reads_outputs_apart(self) -> bool:
        """Whether `read` makes each of a forecast's three numbers from one output alone."""

    def features(self, band: Band, horizon: Horizon, most_seats: int = ...) -> Features: ...

    def read(self, mode: Floats, channel: Floats) -> Forecast:
        """Takes the nets' outputs, `(frames, channels, 1)` and `(frames, channels, 2)`."""


def skip_in_three_steps(
    slots: int, channels: int, hear: Callable[[Cells], object], jump: Callable[[int], None]
) -> None:
    """Hears unknown slots until all has settled, jumps whole rounds, and hears the last round."""
    jumped = max((slots - SETTLING_SLOTS) // JUMP_SLOTS - 1, 0) * JUMP_SLOTS
    unknown = unknown_cells(JUMP_SLOTS, channels)
    for heard in range(0, slots - jumped, JUMP_SLOTS):
        if jumped and heard == SETTLING_SLOTS:
            jump(jumped)
        hear(unknown[: slots - jumped - heard])
