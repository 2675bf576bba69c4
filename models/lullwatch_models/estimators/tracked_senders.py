"""Gives the estimators the period tracker's curve, from version 2 of the default inputs."""

import numpy as np

from lullwatch_models.belief import Belief
from lullwatch_models.estimators.curves import CURVE_SLOTS
from lullwatch_models.occupancy import Cells, Floats
from lullwatch_models.periods.tracker import PeriodTracker

INPUTS = ("strays_fast", "strays", "explained")
"""The risk that the curve leaves out. Unlike the tables, it holds when we hear only the bursts."""


class TrackedSenders:
    def __init__(self, tracker: PeriodTracker, inputs: Floats) -> None:
        """`look_ahead` fills in `inputs`, which is `(frames, channels, INPUTS)`."""
        self._tracker, self._inputs = tracker, inputs

    def look_ahead(self, cells: Cells, belief: Belief, now: int, channels: slice) -> Floats:
        # The first cells are from before slot 0, and the tracker counts those that it is given.
        self._tracker.learn(cells[:, max(cells.shape[1] - now, 0) :], channels)
        curves = np.empty((len(cells), CURVE_SLOTS), np.float32)
        some = range(channels.start, channels.stop)
        self._tracker.predict(curves, some)
        numbers = self._tracker.strays(some)
        numbers[:, :2] = np.log(np.minimum(numbers[:, :2], 1)) / 6 + 1  # -1 is six in a million.
        self._inputs[:, channels] = numbers
        return curves

    def jump(self, slots: int) -> None:
        self._tracker.skip(slots)
