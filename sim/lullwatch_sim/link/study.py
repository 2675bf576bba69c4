"""Several runs of one link over one source, and their scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lullwatch_models.occupancy import Floats
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import Log
from lullwatch_sim.link.scores import Score, tally
from lullwatch_sim.link.traffic import LinkSettings

SEEDS = 3
"""Unless the user asks for more."""
LEARNING_SHARE = 0.2
"""Of a source. Packets that arrive sooner are played, but not scored."""


@dataclass
class Study:
    link: LinkSettings
    same_band: bool
    """Whether every seed is played over one recording."""
    from_s: float | None = None
    """When scoring starts, if not after the `LEARNING_SHARE`."""
    logs: dict[int, Mapping[str, Log]] = field(default_factory=dict)
    """By seed, then by scheme."""
    scores: dict[str, Score] = field(default_factory=dict)
    _tallies: dict[str, list[Floats]] = field(default_factory=dict)

    def add(self, air: Air, seed: int, logs: Mapping[str, Log]) -> None:
        if self.from_s is None:
            self.from_s = LEARNING_SHARE * air.duration_ms / 1000
        self.logs[seed] = logs
        for name, log in logs.items():
            each = self._tallies.setdefault(name, [])
            each.append(tally(log, air, self.link, 1000 * self.from_s))
            self.scores[name] = Score.of(each, self.same_band)
