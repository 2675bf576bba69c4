"""Measures of a risk forecast. Each takes one value per scorable frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.occupancy import Flags, Floats

CALIBRATION_EDGES = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95, np.inf])
KEPT_THROUGHPUT = 0.95


@dataclass(frozen=True)
class Rates:
    """What a frame carries, in bit/s/Hz, with the NN-AMS paper's radio."""

    frame_slots: int

    TR_SLOT = 4.653 / 9
    TS_SLOT = 3.113 / 9
    """The paper's rates for a clear frame of ten slots, of which nine carry data."""

    @property
    def ts_slot(self) -> float:
        return self.TS_SLOT * 10 / self.frame_slots

    @property
    def tr_clear(self) -> float:
        return self.TR_SLOT * 10 / self.frame_slots * (self.frame_slots - 1)

    @property
    def ts_clear(self) -> float:
        return self.ts_slot * (self.frame_slots - 1)

    @property
    def ts_hit(self) -> float:
        """With the burst equally likely to begin in any slot after the first."""
        return self.ts_slot * (self.frame_slots - 2) / 2


def mean(values: NDArray[Any]) -> float | None:
    return float(values.mean(dtype=np.float64)) if len(values) else None


def brier_skill(risk: Floats, reference: Floats, hit: Flags) -> float | None:
    ours, theirs = mean((risk - hit) ** 2), mean((reference - hit) ** 2)
    return 1 - ours / theirs if ours is not None and theirs and hit.any() else None


def _by_risk(risk: Floats, hit: Flags) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each distinct risk, in rising order: the frames that were hit, and those that weren't."""
    groups = np.unique(risk, return_inverse=True)[1]
    return np.bincount(groups, hit), np.bincount(groups, ~hit)


def auc(risk: Floats, hit: Flags) -> float | None:
    """The chance that a frame that was hit had the higher risk than one that wasn't."""
    if hit.all() or not hit.any():
        return None
    hits, clears = _by_risk(risk, hit)
    return float((hits * (clears.cumsum() - clears / 2)).sum() / (hits.sum() * clears.sum()))


def trade_off(risk: Floats, hit: Flags, rates: Rates) -> NDArray[np.float64] | None:
    """`(2, thresholds)`: collisions and throughput, as shares of always-TR's, as TR is allowed."""
    if hit.all() or not hit.any():
        return None
    hits, clears = (np.append(0, count.cumsum()) for count in _by_risk(risk, hit))
    carried = rates.tr_clear * clears + rates.ts_clear * (clears[-1] - clears)
    carried += rates.ts_hit * (hits[-1] - hits)
    return np.array([hits / hits[-1], carried / carried[-1]])


def collisions_cut(curve: NDArray[np.float64]) -> float:
    """In hindsight: by the best threshold that keeps `KEPT_THROUGHPUT` of always-TR's."""
    return float(1 - curve[0, curve[1] >= KEPT_THROUGHPUT].min())


def budget_for_half(risk: Floats, hit: Flags) -> float | None:
    """In hindsight: the least P(collision | TR) of any threshold that gives TR to half or more."""
    if not len(risk):
        return None
    hits, clears = (count.cumsum() for count in _by_risk(risk, hit))
    enough = hits + clears >= len(risk) / 2
    return float((hits / (hits + clears))[enough].min())


@dataclass(frozen=True)
class CalibrationBin:
    mean_risk: float
    hit_rate: float
    frames: int


def calibration(risk: Floats, hit: Flags) -> list[CalibrationBin]:
    bins = np.digitize(risk, CALIBRATION_EDGES)
    return [
        CalibrationBin(float(risk[rows].mean()), float(hit[rows].mean()), int(rows.sum()))
        for rows in (bins == number for number in np.unique(bins))
    ]
