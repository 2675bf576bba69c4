"""What a clock does: it gives each block that arrives the number of its first sample."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from lullwatch_device.receivers.timing.gate import Timeline
from lullwatch_device.values.stream import Visit


@dataclass(slots=True)
class Arrival:
    """A block. The receiver may reuse it, samples and all, for its next one."""

    at_s: float
    """When the driver or the network handed it over, by `time.monotonic()`."""
    iq: NDArray[Any]
    """`(samples, 2)`, in the capture's format."""
    visit: Visit | None = None
    late_s: float = 0.0
    """In a visit: how long before `at_s` its last sample was on the air."""

    def kept(self) -> "Arrival":
        """A copy that outlasts the next read."""
        return Arrival(self.at_s, self.iq.copy(), self.visit, self.late_s)


Placed: TypeAlias = tuple[int, Arrival]
"""A block, after the number of its first sample."""


class Clock(Protocol):
    pause_s: float
    """The longest break between blocks that is no fault."""

    @property
    def origin_s(self) -> float:
        """When sample 0 was on the air, as now estimated."""

    @property
    def slip_s(self) -> float:
        """How far this stream has fallen behind (or run ahead), beyond what drift explains."""

    @property
    def timeline(self) -> Timeline | None:
        """While no block is held, a prompt one may be counted on this instead of being placed."""

    @property
    def held_s(self) -> float:
        """How much signal waits to be placed."""

    def place(self, arrival: Arrival) -> list[Placed]:
        """The blocks whose place is now known, in order."""

    def restart(self) -> None:
        """The stream has broken. The time that is missing will show as a loss."""
