"""Sets the risk up to which TR is advised, so that P(collision | TR) stays within the budget."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.occupancy import Flags, Floats
from lullwatch_models.scales import MAX_LOGIT, sigmoid

MAX_TR_RISK = 0.5
"""Past this, TS carries more than TR does, whatever the budget."""
MAX_BUDGETS_PER_FRAME = 30
"""A quiet band leaves budget to spare. That is no reason to call a doubtful frame clear."""
MISS_MARGIN = 0.9
"""Of the budget, for a source that is known to miss busy slots: its hits are counted short."""
MEMORY_COLLISIONS = 60
"""Outcomes are remembered for as many frames as the budget takes to allow this many collisions."""
MIX_MEMORY_FRAMES = 512
"""The mix of forecasts is followed closely: when the band fills up, it is the first to change."""
TRUST_COLLISIONS = 0.25
MOST_TRUST_FRAMES = 20.0
"""A forecast counts for as many frames as would show `TRUST_COLLISIONS`, up to this many."""
LEAST_BELIEVED = 0.5
"""However long a run of luck, this share of the forecast risk must itself fit the budget."""
UNSEEN_COLLISIONS = 1.5
"""Assumed on top of those seen, which makes the first advice cautious."""
SAFETY_SIGMAS = 0.5
DEBT_COLLISIONS = (-8.0, 0.0, 3.0, 12.0)
DEBT_SCALES = (1.3, 1.0, 1.0, 0.0)
"""Collisions over the budget so far, and how each scales it. This holds the long-run rate."""

_EDGES = sigmoid(np.linspace(-MAX_LOGIT, 0, 73))
_RISKS = _EDGES / 1.06  # The middle of each bin.
_LEAST_RATES = LEAST_BELIEVED * _RISKS


@dataclass(frozen=True)
class FrameResults:
    """What became of some advice. Each is `(frames,)`."""

    risk: Floats
    deserved_tr: Flags
    unjudged: Flags
    """The frame began busy, or was not heard whole, so its `hit` means nothing."""
    hit: Floats
    starts_busy: Floats
    """As heard, or else as forecast."""

    @property
    def tr_hits(self) -> int:
        """Frames that were heard only in part count too."""
        return round(float((self.deserved_tr * (1 - self.starts_busy) * self.hit).sum()))


class Budget:
    """Learns how often frames of each forecast risk are really hit, TR or not.

    The limit is the highest at which today's mix of frames would fit the budget. Frames sent as TS
    are scored too, which is the way back from all-TS.
    """

    def __init__(self, budget: float, misses_slots: bool = False) -> None:
        self._budget = budget = budget * (MISS_MARGIN if misses_slots else 1)
        self._allowed = min(MAX_BUDGETS_PER_FRAME * budget, MAX_TR_RISK) >= _EDGES
        self._memory_frames = MEMORY_COLLISIONS / max(budget, 1e-4)
        self._trust = np.minimum(TRUST_COLLISIONS / _RISKS, MOST_TRUST_FRAMES)
        self.start_over()

    def start_over(self) -> None:
        self.limit = 0.0
        """Advise TR when the risk is under this."""
        self._mix = np.zeros(len(_EDGES))
        self._tallies = np.zeros((2, len(_EDGES)))  # The frames heard in each bin, and their hits.
        self._tr = np.zeros(2)  # The TR frames heard, and their hits.
        self._debt = 0.0

    @property
    def hit_share(self) -> float | None:
        """Of the recent TR frames that were heard."""
        frames, hits = self._tr.tolist()
        return hits / frames if frames >= 1 else None

    def learn(self, results: FrameResults, frames: int) -> None:
        """Takes those of the last `frames` on which the radio could have sent."""
        bins = np.searchsorted(_EDGES, results.risk, side="right")
        self._mix = math.exp(-frames / MIX_MEMORY_FRAMES) * self._mix
        self._mix += _tally(bins, 1 - results.starts_busy)

        heard = ~results.unjudged
        bins, hit, deserved_tr = bins[heard], results.hit[heard], results.deserved_tr[heard]
        keep = math.exp(-frames / self._memory_frames)
        self._tallies = keep * self._tallies + (_tally(bins, None), _tally(bins, hit))
        tr_frames, tr_hits = int(deserved_tr.sum()), float(hit[deserved_tr].sum())
        self._tr = keep * self._tr + (tr_frames, tr_hits)
        overspent = tr_hits - self._budget * tr_frames
        self._debt = max(keep * self._debt + overspent, DEBT_COLLISIONS[0])
        self.limit = self._highest_limit()

    def _highest_limit(self) -> float:
        frames, hits = self._tallies
        rates = (hits + self._trust * _RISKS) / (frames + self._trust)
        variances = rates / (frames + self._trust)
        expected = np.maximum((self._mix * rates).cumsum(), (self._mix * _LEAST_RATES).cumsum())
        spread = np.sqrt((self._mix**2 * variances).cumsum())
        bound = (expected + SAFETY_SIGMAS * spread) / (self._mix.cumsum() + 1e-9)
        bound += UNSEEN_COLLISIONS / (frames.cumsum() + 1e-9)
        fits = self._allowed & (
            bound <= self._budget * np.interp(self._debt, DEBT_COLLISIONS, DEBT_SCALES)
        )
        return float(_EDGES[fits].max(initial=0))


def _tally(bins: NDArray[np.intp], weights: Floats | None) -> NDArray[np.intp]:
    return np.bincount(bins, weights, len(_EDGES) + 1)[:-1]
