"""What the supervisor needs of a live receiver."""

from threading import Event
from typing import Protocol

from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.timing.arrivals import Arrival
from lullwatch_device.values.stream import Capture, Crystal


class Receiver(Protocol):
    """Used by one thread at a time. It can be opened again after a failure or a `close`."""

    @property
    def name(self) -> str:
        """How a sentence about it starts."""

    @property
    def device(self) -> str:
        """Tells it from other receivers, across reboots. Known once `open` has found it."""

    @property
    def capture(self) -> Capture: ...

    @property
    def front_end(self) -> FrontEnd: ...

    @property
    def given_crystal(self) -> Crystal | None:
        """What is left of the error that the user gave, or None if there was none."""

    @property
    def gains_db(self) -> tuple[float, float]:
        """The least and the most gain that it has. Known once it is open."""

    @property
    def block_s(self) -> float:
        """How long its usual block lasts. Known once it is open."""

    @property
    def transit_s(self) -> float:
        """How long a finished block may take to get here."""

    @property
    def is_remote(self) -> bool:
        """If so, nothing confirms its settings, and samples may queue before they are timed."""

    def open(self, stop: Event) -> None:
        """Tunes, or raises a `LullwatchError`. It gives up soon after `stop` is set."""

    def read(self) -> Arrival | None:
        """The next block, or None after `HEARTBEAT_S` of silence. Raises a `LullwatchError`.

        Blocks begin with the first call. At least `MAX_BACKLOG_S` of them can wait to be read.
        """

    def close(self) -> None: ...


MAX_BACKLOG_S = 5.0  # Rides out a slow disk, in 24 MB at 2.4 MS/s.
QUEUE_S = MAX_BACKLOG_S + 0.5  # So a queue that has overflowed is always skipped as a whole.
