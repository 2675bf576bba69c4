"""How much work the experiments do."""

from dataclasses import dataclass
from typing import Final


@dataclass(frozen=True)
class Effort:
    frame_lengths: tuple[int, ...]
    """Values of M. They include the paper's 10."""
    trainings: int
    """Nets for each point, since 1,000 sets leave a net's quality partly to luck."""
    periodic_trainings: int
    """On periodic traffic, luck counts for more."""
    links: int
    """Simulated for each net."""
    iq_slots: int
    agent_s: float
    channel_counts: tuple[int, ...]
    """They include 10."""
    csit_slots: int


FULL: Final = Effort(
    frame_lengths=(2, 4, 6, 8, 10, 12, 15, 20, 25, 30),
    trainings=5,
    periodic_trainings=9,
    links=100,
    iq_slots=20_000,
    agent_s=120,
    channel_counts=(2, 4, 6, 8, 10, 15, 20),
    csit_slots=200_000,
)
QUICK: Final = Effort(
    frame_lengths=(3, 10, 25),
    trainings=1,
    periodic_trainings=3,
    links=60,
    iq_slots=2000,
    agent_s=20,
    channel_counts=(2, 5, 10, 20),
    csit_slots=12_000,
)
