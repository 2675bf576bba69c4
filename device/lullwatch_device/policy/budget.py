"""Sets the risk up to which TR is advised, so that P(collision | TR) stays within the budget."""

from dataclasses import dataclass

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
MIX_MEMORY_FRAMES = 512
"""The mix of forecasts is followed closely: when the band fills up, it is the first to change."""
TRUST_COLLISIONS = 0.25
MOST_TRUST_FRAMES = 20.0
"""A forecast counts for as many frames as would show `TRUST_COLLISIONS`, up to this many."""
UNSEEN_COLLISIONS = 1.5
"""Assumed on top of those seen, which makes the first advice cautious."""
SAFETY_SIGMAS = 0.5
DOUBT_HITS = 5.0
"""Taken to have ended within their frame, until more have been heard."""
DEBT_COLLISIONS = (-8.0, 0.0, 3.0, 12.0)
DEBT_SCALES = (1.3, 1.0, 1.0, 0.0)
"""Collisions over the budget so far, and how each scales it. This holds the long-run rate."""

_EDGES = sigmoid(np.linspace(-MAX_LOGIT, 0, 73))
_RISKS = _EDGES / 1.06  # The middle of each bin.


@dataclass(frozen=True)
class Results:
    """What became of some advice. Each is `(frames,)`."""

    risk: Floats
    was_tr: Flags
    blind: Flags
    hit: Floats
    """For a blind frame, a stand-in that is right only on average."""
    next_busy: Floats
    """Of the slot after the frame."""


class Budget:
    """Learns how often frames of each forecast risk are really hit, TR or not.

    The limit is the highest at which today's mix of frames would fit the budget. Frames sent as TS
    are scored too, which is the way back from all-TS.
    """

    def __init__(self, budget: float) -> None:
        self.limit = 0.0
        """Advise TR when the risk is under this."""
        self._budget = budget
        self._allowed = min(MAX_BUDGETS_PER_FRAME * budget, MAX_TR_RISK) >= _EDGES
        self._memory_frames = MEMORY_COLLISIONS / max(budget, 1e-4)
        self._trust = np.minimum(TRUST_COLLISIONS / _RISKS, MOST_TRUST_FRAMES)
        self._mix = np.zeros(len(_EDGES))
        self._tallies = np.zeros((2, 2, len(_EDGES)))  # (heard or blind, frames or hits, bins)
        self._lingering = np.zeros(2)  # Heard hits that lasted into the next slot, and all of them.
        self._debt = 0.0

    def learn(self, results: Results, frames: int) -> None:
        """Takes those of the last `frames` on which the radio could have sent."""
        bins = np.searchsorted(_EDGES, results.risk, side="right")
        hit, heard = results.hit, ~results.blind
        keep = np.exp(-frames / self._memory_frames)
        self._mix = np.exp(-frames / MIX_MEMORY_FRAMES) * self._mix + _tally(bins, None)
        self._tallies *= keep
        for tally, rows in zip(self._tallies, (heard, results.blind), strict=True):
            tally += _tally(bins[rows], None), _tally(bins[rows], hit[rows])
        self._lingering = keep * self._lingering + (
            (hit * results.next_busy)[heard].sum(),
            hit[heard].sum(),
        )
        overspent = float((hit[results.was_tr] - self._budget).sum())
        self._debt = max(keep * self._debt + overspent, DEBT_COLLISIONS[0])
        self.limit = self._highest_limit()

    def _highest_limit(self) -> float:
        # A stand-in misses a burst that has ended by the next slot. So it may always raise an
        # estimate, but may lower one only as far as the bursts that we hear do linger.
        heard, blind = self._tallies
        lingering = self._lingering[0] / (self._lingering[1] + DOUBT_HITS)
        frames, hits = np.array([heard + lingering**4 * blind, blind]).swapaxes(0, 1)
        rates = (hits + self._trust * _RISKS) / (frames + self._trust)
        frames = heard[0] + blind[0]
        variances = rates[0].clip(min=0) / (frames + self._trust)

        expected = (self._mix * rates).cumsum(axis=1).max(axis=0)
        spread = np.sqrt((self._mix**2 * variances).cumsum())
        bound = (expected + SAFETY_SIGMAS * spread) / (self._mix.cumsum() + 1e-9)
        bound += UNSEEN_COLLISIONS / (frames.cumsum() + 1e-9)
        fits = self._allowed & (
            bound <= self._budget * np.interp(self._debt, DEBT_COLLISIONS, DEBT_SCALES)
        )
        return float(_EDGES[fits].max(initial=0))


def _tally(bins: NDArray[np.intp], weights: Floats | None) -> NDArray[np.intp]:
    return np.bincount(bins, weights, len(_EDGES) + 1)[:-1]
