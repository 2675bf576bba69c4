"""What is played: the scenes, and the experiments that explain where the simulators differ."""

from dataclasses import dataclass

from benchmarks.judge.ns3 import EXCHANGE_MS, TURNAROUND_MS
from lullwatch_sim.durations import Exponential
from lullwatch_sim.emitters import Emitter, Periodic, Renewal, Reply
from lullwatch_sim.link.traffic import LinkSettings

DURATION_S = 60
OUR_DBM = -70.0
DEADLINE_MS = 40
"""Short enough that some packets miss it, so that the schemes can differ."""
LOADS = {1: 0.1, 10: 0.25}
"""By the number of stations."""
BURST_MS = 5
"""It must outlast a frame: ns-3.44 overlooks a burst that begins and ends within one."""
NEIGHBOURS: dict[str, tuple[Emitter, ...]] = {
    "Periodic": (Periodic(20, BURST_MS),),
    "Polite": (Periodic(20, BURST_MS, listens=True),),
    "Answering": (Periodic(47.3, BURST_MS), Reply(3, BURST_MS, chance=0.5)),
    "Random": (Renewal(Exponential(20), BURST_MS),),
}


@dataclass(frozen=True)
class Scene:
    neighbours: str
    stations: int

    def __str__(self) -> str:
        return f"{self.neighbours}, {self.stations}"

    @property
    def emitters(self) -> tuple[Emitter, ...]:
        return NEIGHBOURS[self.neighbours]

    @property
    def link(self) -> LinkSettings:
        return LinkSettings(EXCHANGE_MS, LOADS[self.stations], DEADLINE_MS, stations=self.stations)


@dataclass(frozen=True)
class Setup:
    """What can be set in ns-3, but not in `link`."""

    neighbours_db: float = 10.0
    """Over our stations' level."""
    neighbour_checks: int = 1
    """A neighbour that listens needs so many clear ones in a row."""
    neighbour_turnaround_ms: float = TURNAROUND_MS
    backoff_exponents: tuple[int, int] = (3, 5)
    """CSMA-CA's first and last. These are the standard's, and ns-3's defaults."""
    backoff_us: int = 320
    """The follower's unit: the standard's, which ns-3's MAC uses too. `link` leaves it at 0."""


SCENES = [Scene(neighbours, stations) for neighbours in NEIGHBOURS for stations in LOADS]
LONGER_BACKOFFS = {"longer backoffs": Setup(backoff_exponents=(4, 6), backoff_us=0)}
EXPERIMENTS = {
    Scene("Periodic", 1): {"neighbour at our level": Setup(neighbours_db=0)},
    Scene("Periodic", 10): LONGER_BACKOFFS,
    Scene("Polite", 1): {
        "neighbour checks three times": Setup(neighbour_checks=3),
        "that, and no turnaround": Setup(neighbour_checks=3, neighbour_turnaround_ms=0),
    },
    Scene("Answering", 1): LONGER_BACKOFFS,
    Scene("Random", 10): LONGER_BACKOFFS,
}
