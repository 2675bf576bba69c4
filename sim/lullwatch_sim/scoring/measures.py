"""Measures of a risk forecast. Each takes one value per scorable frame."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.occupancy import Flags, Floats

CALIBRATION_EDGES = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95, np.inf])
KEPT_THROUGHPUT = 0.95
RISK_BITS = 12
"""When rankings are added, risks are rounded to so many binary digits, which bounds their size."""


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


@dataclass(frozen=True)
class Mean:
    """One that can be taken a part at a time."""

    total: float
    count: int

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self:
        return cls(float(values.sum(dtype=np.float64)), values.size)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.total + other.total, self.count + other.count)

    @property
    def value(self) -> float | None:
        return self.total / self.count if self.count else None


def brier_skill(risk: Floats, reference: Floats, hit: Flags) -> float | None:
    return skill(mean((risk - hit) ** 2), mean((reference - hit) ** 2)) if hit.any() else None


def skill(error: float | None, reference_error: float | None) -> float | None:
    return 1 - error / reference_error if error is not None and reference_error else None


def auc(risk: Floats, hit: Flags) -> float | None:
    return Ranking.of(risk, hit).auc()


@dataclass(frozen=True)
class CalibrationBin:
    mean_risk: float
    hit_rate: float
    frames: int


@dataclass(frozen=True)
class Ranking:
    """For each distinct risk, in rising order: the frames that were hit, and those that weren't."""

    risks: Floats
    hits: NDArray[Any]
    clears: NDArray[Any]

    @classmethod
    def of(cls, risk: Floats, hit: Flags) -> Self:
        return cls._grouped(risk, hit, ~hit)

    @classmethod
    def _grouped(cls, risk: Floats, hits: NDArray[Any], clears: NDArray[Any]) -> Self:
        risks, groups = np.unique(risk, return_inverse=True)
        return cls(risks, np.bincount(groups, hits), np.bincount(groups, clears))

    def __add__(self, other: Self) -> Self:
        digits, powers = np.frexp(np.append(self.risks, other.risks))
        rounded = np.ldexp(np.round(np.ldexp(digits, RISK_BITS)), powers - RISK_BITS)
        return self._grouped(
            rounded, np.append(self.hits, other.hits), np.append(self.clears, other.clears)
        )

    def auc(self) -> float | None:
        """The chance that a frame that was hit had the higher risk than one that wasn't."""
        if not (pairs := self.hits.sum() * self.clears.sum()):
            return None
        return float((self.hits * (self.clears.cumsum() - self.clears / 2)).sum() / pairs)

    def trade_off(self, rates: Rates) -> NDArray[np.float64] | None:
        """`(2, thresholds)`: collisions and throughput against always-TR's, as TR is allowed."""
        if not (self.hits.any() and self.clears.any()):
            return None
        hits, clears = (np.append(0, count.cumsum()) for count in (self.hits, self.clears))
        carried = rates.tr_clear * clears + rates.ts_clear * (clears[-1] - clears)
        carried += rates.ts_hit * (hits[-1] - hits)
        return np.array([hits / hits[-1], carried / carried[-1]])

    def collisions_cut(self, rates: Rates) -> float | None:
        """In hindsight: by the best threshold that keeps `KEPT_THROUGHPUT` of always-TR's."""
        curve = self.trade_off(rates)
        return None if curve is None else float(1 - curve[0, curve[1] >= KEPT_THROUGHPUT].min())

    def budget_for_half(self) -> float | None:
        """In hindsight: the least P(collision | TR) of a threshold that gives half or more TR."""
        if not len(self.risks):
            return None
        hits, frames = self.hits.cumsum(), (self.hits + self.clears).cumsum()
        return float((hits / frames)[frames >= frames[-1] / 2].min())

    def calibration(self) -> list[CalibrationBin]:
        bins, counts = np.digitize(self.risks, CALIBRATION_EDGES), self.hits + self.clears
        sums = (np.bincount(bins, one).tolist() for one in (counts * self.risks, self.hits, counts))
        return [
            CalibrationBin(risk / frames, hits / frames, round(frames))
            for risk, hits, frames in zip(*sums, strict=True)
            if frames
        ]
