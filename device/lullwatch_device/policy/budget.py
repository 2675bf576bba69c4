"""Sets the risk up to which TR is advised, so that P(collision | TR) stays within the budget."""

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.occupancy import Flags, Floats
from lullwatch_models.scales import MAX_LOGIT, sigmoid

MAX_TR_RISK = 0.5
"""Past this, TS carries more than TR does, whatever the budget."""
MAX_BUDGETS_PER_FRAME = 30
"""A quiet band leaves budget to spare. That is no reason to call a doubtful frame clear."""
MEMORY_COLLISIONS = 60
"""Outcomes are remembered for as many frames as the budget takes to allow this many collisions."""
MIX_MEMORY_FRAMES = 256
"""The mix of forecasts is followed closely: when the band fills up, it is the first to change."""
TRUST_COLLISIONS = 2.0
MOST_TRUST_FRAMES = 400.0
"""A forecast counts for as many frames as would show `TRUST_COLLISIONS`, up to this many."""
UNSEEN_COLLISIONS = 1.5
"""Assumed on top of those seen, which makes the first advice cautious."""
SAFETY_SIGMAS = 1.0
MOST_DEBT_COLLISIONS = 10.0
"""This many collisions over the budget stop TR altogether, until they fade."""

_EDGES = sigmoid(np.linspace(-MAX_LOGIT, 0, 37, dtype=np.float32)).astype(np.float64)
_RISKS = _EDGES / 1.13  # The middle of each bin.


class Budget:
    """Learns how often frames of each forecast risk are really hit, TR or not.

    The limit is the highest at which today's mix of frames would fit the budget. Frames sent as TS
    are scored too, which is the way back from all-TS.
    """

    def __init__(self, budget: float, false_alarm_share: float) -> None:
        self.limit = 0.0
        """Advise TR when the risk is under this."""
        self._budget = budget
        self._false_alarm_share = false_alarm_share
        self._allowed = _EDGES.clip(max=1) <= min(MAX_BUDGETS_PER_FRAME * budget, MAX_TR_RISK)
        self._memory_frames = MEMORY_COLLISIONS / max(budget, 1e-4)
        self._trust = np.minimum(TRUST_COLLISIONS / _RISKS, MOST_TRUST_FRAMES)
        self._mix = np.zeros(len(_EDGES))
        self._tallies = np.zeros((2, 2, len(_EDGES)))  # (heard or blind, frames or hits, bins)
        self._debt = 0.0

    def learn(self, risk: Floats, hit: Floats, blind: Flags, was_tr: Flags, frames: int) -> None:
        """Takes the frames, out of the last `frames`, on which the radio could have sent.

        `hit` is unbiased, so it can be a little under 0. For a `blind` frame it is a stand-in.
        """
        bins = np.searchsorted(_EDGES, risk, side="right")
        keep = np.exp(-frames / self._memory_frames)
        self._mix = np.exp(-frames / MIX_MEMORY_FRAMES) * self._mix + _tally(bins, None)
        self._tallies *= keep
        for tally, rows in zip(self._tallies, (~blind, blind), strict=True):
            tally += _tally(bins[rows], None), _tally(bins[rows], hit[rows])
        self._debt = max(keep * self._debt + float((hit[was_tr] - self._budget).sum()), 0)
        self.limit = self._highest_limit()

    def _highest_limit(self) -> float:
        frames, hits = self._tallies.swapaxes(0, 1)
        # A stand-in misses short bursts, so it can raise an estimate but never lower it.
        rates = ((hits + self._trust * _RISKS) / (frames + self._trust)).max(axis=0)
        frames = frames.sum(axis=0)
        variances = (rates.clip(min=0) + self._false_alarm_share) / (frames + self._trust)

        weight = self._mix.cumsum() + 1e-9
        spread = np.sqrt((self._mix**2 * variances).cumsum())
        bound = ((self._mix * rates).cumsum() + SAFETY_SIGMAS * spread) / weight
        bound += UNSEEN_COLLISIONS / (frames.cumsum() + 1e-9)
        fits = self._allowed & (bound <= self._budget * (1 - self._debt / MOST_DEBT_COLLISIONS))
        return float(_EDGES[fits].max(initial=0))


def _tally(bins: NDArray[np.intp], weights: Floats | None) -> NDArray[np.intp]:
    return np.bincount(bins, weights, len(_EDGES) + 1)[:-1]
