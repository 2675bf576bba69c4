"""What the link has to send, and the rules that every scheme sends it by."""

import math
from dataclasses import dataclass

import numpy as np

from lullwatch_device.follower.binding import DutyLimit, Follower
from lullwatch_device.follower.steps import Settings
from lullwatch_models.errors import InputError

TURNAROUND_MS = 0.2
"""Between a CC1101's 30 µs and an SX1262's 0.5 ms."""
RETRIES = 3
"""IEEE 802.15.4's default."""
MAX_PACKETS = 500_000


@dataclass(frozen=True)
class LinkSettings:
    packet_ms: float
    """One exchange, reply included."""
    load: float
    """The share of time that first tries would fill."""
    deadline_ms: float
    """From a packet's arrival to the end of its exchange."""
    turnaround_ms: float = TURNAROUND_MS
    """From the channel check until the packet is on the air."""
    duty_permille: int = 0
    retries: int = RETRIES
    stations: int = 1
    """They share the load and one peer. Each has a duty limit of its own."""
    advised: int | None = None
    """How many of them follow the advice in lullwatch's network. None is all."""
    advice_delay_ms: float = 0.0
    """On each line of advice, unknown to the agent."""

    @property
    def followers(self) -> int:
        return self.stations if self.advised is None else self.advised

    @property
    def whole_ms(self) -> int:
        """An exchange as a radio's millisecond clock counts it."""
        return max(math.ceil(self.packet_ms - 1e-6), 1)

    def check(self) -> None:
        """Raises if a follower would refuse such an exchange."""
        Follower(Settings(packet_ms=self.whole_ms, seed=0, duty_permille=self.duty_permille), 0)

    def duty_limit(self) -> DutyLimit:
        return DutyLimit(self.duty_permille, self.whole_ms)

    def arrivals_ms(self, duration_ms: float, seed: int) -> list[float]:
        """A Poisson process. It stops a deadline before the end, so that every packet has time."""
        gap_ms, end_ms = self.packet_ms / self.load, duration_ms - self.deadline_ms
        expected = max(end_ms / gap_ms, 0)
        if expected > MAX_PACKETS:
            raise InputError(
                f"That is {expected:,.0f} packets, and the limit is {MAX_PACKETS:,}.",
                f"Lower `--load`, or use `--duration {int(MAX_PACKETS * gap_ms / 1000)}`.",
            )
        enough = int(expected + 8 * math.sqrt(expected)) + 8
        times = np.random.default_rng([seed, 0]).exponential(gap_ms, enough).cumsum()
        arrivals: list[float] = times[times < end_ms].tolist()
        return arrivals

    def shares(self, packets: int, seed: int) -> list[list[int]]:
        """The numbers of each station's packets."""
        owners = np.random.default_rng([seed, 1]).integers(self.stations, size=packets)
        return [np.flatnonzero(owners == station).tolist() for station in range(self.stations)]
