"""CSIT's primary users: Poisson busy times and Pareto idle times, at a given activity.

The paper names the two distributions and gives no parameters, so these are ours.
"""

from typing import Final

import numpy as np

from lullwatch_models.occupancy import Flags
from lullwatch_sim.durations import Pareto, Poisson
from lullwatch_sim.emitters import Renewal
from lullwatch_sim.traffic import Traffic

IDLE_TIMES: Final = {
    "long": Pareto(shape=1.5, least=4, most=200, whole=True),
    "short": Pareto(shape=1.2, least=1, most=5, whole=True),
}
"""`short` keeps to the paper's 1 to 5 slots. `long` is slow enough for its error of 0.09."""
SETTLING_SLOTS = 1000
"""Every channel starts idle. Five of the longest idle times later, that is forgotten."""


def mean_idle_slots(idle: Pareto) -> float:
    """The sum of P(idle time ≥ k)."""
    lengths = np.arange(1, int(idle.most) + 1)
    return float(np.minimum((idle.least / lengths) ** idle.shape, 1).sum())


def primary_user(idle: Pareto, activity: float) -> Renewal:
    """`activity` is the share of slots that are busy."""
    idle_slots = mean_idle_slots(idle)
    if not 1 / (1 + idle_slots) <= activity < 1:
        raise ValueError(f"the activity must be from {1 / (1 + idle_slots):.3f} to under 1")
    return Renewal(idle, Poisson(idle_slots * activity / (1 - activity)))


def csit_traffic(idle: Pareto, activity: float, slots: int, channels: int, seed: int) -> Flags:
    """`(slots, channels)`; each channel is one resource block, independent of the others."""
    traffic = Traffic([primary_user(idle, activity)], channels, 1.0, seed)
    traffic.read(SETTLING_SLOTS)
    return traffic.read(slots)
