"""Gives the estimators the period tracker's curve, from version 2 of the default inputs."""

import numpy as np

from lullwatch_models.belief import Belief
from lullwatch_models.estimators.curves import CURVE_SLOTS
from lullwatch_models.estimators.ensemble import end_row
from lullwatch_models.occupancy import Cells, Floats, Ints
from lullwatch_models.periods.tracker import PeriodTracker

INPUTS = ("strays_fast", "strays", "explained", "hopped")
"""The risk that the curve leaves out. Unlike the tables, it holds when we hear only the bursts.

The last is the share of the band's strays that hoppers explain. Version 2 has no room for it.
"""


class TrackedSenders:
    def __init__(self, tracker: PeriodTracker, cells: Cells, seats: Ints, inputs: Floats) -> None:
        """The tracker hears all of `cells`, which are laid out like an `Ensemble`'s.

        `seats` says which channel each of the ensemble's is. `look_ahead` fills in `inputs`, which
        is `(frames, seats, INPUTS)`.
        """
        self._tracker, self._cells, self._seats, self._inputs = tracker, cells, seats, inputs
        self._now = 0

    def look_ahead(self, belief: Belief, now: int, channels: slice) -> Floats:
        self._tracker.learn(self._cells[end_row(now) - (now - self._now) : end_row(now)].T)
        self._now, seated = now, self._seats[channels].tolist()
        curves = np.empty((len(seated), CURVE_SLOTS), np.float32)
        self._tracker.predict(curves, seated)
        numbers = self._tracker.strays(seated)
        numbers[:, :2] = np.log(np.minimum(numbers[:, :2], 1)) / 6 + 1  # -1 is six in a million.
        self._inputs[:, channels, :3] = numbers
        self._inputs[:, channels, 3:] = self._tracker.hopped_share
        return curves

    def jump(self, slots: int) -> None:
        self._tracker.skip(slots)
