"""Whether a band is predictable. `eval` and `survey` both give this verdict."""

from dataclasses import dataclass
from typing import Self

from lullwatch_models.occupancy import Flags, Floats
from lullwatch_sim.scoring.measures import auc, brier_skill

LEAST_HITS = 20
"""And as many clear frames. A skill from fewer is mostly luck."""
LEAST_SKILL = 0.05
LEAST_AUC = 0.6
LEAST_AUC_GAIN = 0.05
"""The duty average is noisy, so a flat forecast has some skill too. Only a better one can rank."""
CLEAR_SKILL = 0.2
"""More than a flat forecast gets. It counts by itself, since the duty's AUC may be near 1."""
HIGH_SKILL = 0.4
LOSING_SKILL = -0.05


@dataclass(frozen=True)
class Predictability:
    """A forecast beside the duty average, on the same frames."""

    brier_skill: float
    auc: float
    duty_auc: float

    @classmethod
    def of(cls, risk: Floats, duty_risk: Floats, hit: Flags) -> Self | None:
        """Each has one value per scorable frame. None if those are too few."""
        if min(hit.sum(), (~hit).sum()) < LEAST_HITS:
            return None
        skill = brier_skill(risk, duty_risk, hit)
        return cls(skill or 0, auc(risk, hit) or 0, auc(duty_risk, hit) or 0)

    @property
    def word(self) -> str:
        if self.brier_skill >= HIGH_SKILL:
            return "high"
        ranks = self.auc >= max(LEAST_AUC, self.duty_auc + LEAST_AUC_GAIN)
        return "some" if self.brier_skill >= (LEAST_SKILL if ranks else CLEAR_SKILL) else "low"

    def sentence(self, who: str) -> str:
        skill = self.brier_skill
        if skill < LOSING_SKILL:
            return f"Here {who} does worse than the duty average (Brier skill {skill:+.2f})."
        if self.word == "low":
            return "This band isn't predictable; the duty average does as well."
        return (
            f"This band is predictable: {who} errs {skill:.0%} less than a guess from the duty "
            f"(Brier skill {skill:+.2f}). It ranks a frame that is hit over a clear one "
            f"{self.auc:.0%} of the time (AUC), against the duty average's {self.duty_auc:.0%}."
        )
