"""The contract between whatever forecasts and whatever acts on it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Cells, Flags, Floats, SensingErrors


@dataclass(frozen=True)
class Forecast:
    """For some frames in a row. Each array is `(frames, channels)`."""

    risk: Floats
    """P(the frame is hit, given that its first slot is idle)."""
    starts_idle: Floats
    """P(the first slot is idle)."""
    idle_slots: Floats
    """The median idle time from the first slot, given that it is idle."""
    wants_tr: Flags | None = None
    """From a recipe with its own rule for TR or TS, which the policy then follows as it stands."""

    def stacked(self) -> Floats:
        """`(3, frames, channels)`; `Forecast(*stacked)` is the way back."""
        return np.array([self.risk, self.starts_idle, self.idle_slots], dtype=np.float32)


class Forecaster(Protocol):
    def advance(self, cells: Cells) -> Forecast:
        """Takes the next slots, and forecasts each frame that `Horizon.due` puts among them.

        A forecast may use no slot after the one at which it fell due.
        """


class Features(Protocol):
    def advance(self, cells: Cells) -> Floats:
        """Like `Forecaster.advance`, but gives the nets' inputs: `(frames, channels, inputs)`."""


class Recipe(Protocol):
    """One way to feed the two nets and to read them."""

    @property
    def feature_version(self) -> int: ...

    @property
    def mode_inputs(self) -> slice:
        """The columns of the features that the mode net takes."""

    @property
    def channel_inputs(self) -> slice: ...

    def features(self, channels: int, horizon: Horizon, errors: SensingErrors) -> Features: ...

    def read(self, mode: Floats, channel: Floats) -> Forecast:
        """Takes the nets' outputs, `(frames, channels, 1)` and `(frames, channels, 2)`."""
