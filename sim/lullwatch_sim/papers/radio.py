"""NN-AMS's full-duplex radio: its data rates, and its energy detector, (1) and (2)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lullwatch_models.occupancy import Floats, SensingErrors

SAMPLES_PER_SLOT = 6000
"""The paper's 6 MHz for 1 ms."""
THRESHOLD = 5.0
"""ε/σ². The paper gives none; at its SNRs anything from 1.2 to 8.5 senses perfectly."""
BATCH_SAMPLES = 500_000


@dataclass(frozen=True)
class Radio:
    own_snr_db: float = 10.0
    """SNRss."""
    primary_snr_db: float = 9.0
    """SNRsp."""
    chi: float = 0.1
    """Self-interference: 0 is none left, 1 is none suppressed."""

    @property
    def own_snr(self) -> float:
        return math.pow(10, self.own_snr_db / 10)

    @property
    def primary_snr(self) -> float:
        return math.pow(10, self.primary_snr_db / 10)

    def rate(self, *, tr: bool, busy: bool) -> float:
        """Bit/s/Hz in a slot: 2 D0,TR, 2 D1,TR, D0,TS or D1,TS, from (11), (15), (13) and (19)."""
        noise = 1 + busy * self.primary_snr + tr * self.chi * self.own_snr
        return (1 + tr) * math.log2(1 + self.own_snr / noise)


@dataclass(frozen=True)
class Sensing:
    """The chances of reading a slot as busy. The defaults are perfect sensing."""

    pf: float = 0.0
    pd: float = 1.0
    pf_si: float = 0.0
    """With self-interference, as in every slot of a TS frame but its first."""
    pd_si: float = 1.0

    @property
    def listening(self) -> SensingErrors:
        return SensingErrors(self.pf, 1 - self.pd)

    @property
    def sending(self) -> SensingErrors:
        return SensingErrors(self.pf_si, 1 - self.pd_si)


@dataclass(frozen=True)
class EnergyDetector:
    radio: Radio = Radio()
    threshold: float = THRESHOLD
    samples: int = SAMPLES_PER_SLOT

    def alarm_chance(self, *, busy: bool) -> float:
        """(1) if the primary user is on the air, and (2) if not."""
        own, primary = self._powers(busy)
        variance = (2 * own + 2 * own * primary + 2 * primary + 1) / self.samples
        return math.erfc((self.threshold - own - primary - 1) / math.sqrt(2 * variance)) / 2

    def sensing(self) -> Sensing:
        quiet = replace(self, radio=replace(self.radio, chi=0))
        return Sensing(
            *(one.alarm_chance(busy=busy) for one in (quiet, self) for busy in (False, True))
        )

    def energies(self, slots: int, rng: np.random.Generator, *, busy: bool) -> Floats:
        """`(slots,)`: the mean power of simulated IQ, over the noise's.

        Both signals have a constant modulus, as (1) assumes.
        """
        parts, step = [], max(BATCH_SAMPLES // self.samples, 1)
        for first in range(0, slots, step):
            shape = min(step, slots - first), self.samples
            iq = rng.standard_normal((2, *shape), dtype=np.float32) * math.sqrt(0.5)
            for power in filter(None, self._powers(busy)):
                phase = 2 * math.pi * rng.random(shape, dtype=np.float32)
                iq += math.sqrt(power) * np.array([np.cos(phase), np.sin(phase)])
            parts.append((iq**2).sum(axis=0).mean(axis=1))
        return np.concatenate(parts)

    def _powers(self, busy: bool) -> tuple[float, float]:
        # The paper has χ² here and χ in the rates.
        return self.radio.chi**2 * self.radio.own_snr, busy * self.radio.primary_snr
