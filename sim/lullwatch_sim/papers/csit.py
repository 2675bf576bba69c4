"""CSIT in closed form, (13)-(21), for channels that are alike and independent."""

import math
from dataclasses import dataclass
from typing import Final, Self

from lullwatch_models.occupancy import Flags

TRIES: Final = 3
"""C in (19) and (20): a packet is lost after this many busy channels. The paper gives no value."""
TRY_COST: Final = 0.1
"""Δs in (21): the share of a slot that one try takes. Nor does it give this."""
SENSING_JOULES: Final = 100.0
"""X in (16) and (17)."""
GAP_MS: Final = 6
GAP_PERIOD_MS: Final = 40
"""LTE's measurement gap, in which a user may sense and is sent nothing."""


@dataclass(frozen=True)
class Measures:
    """One user, per slot."""

    utilisation: float
    """(13): idle channels found at the first try, over all idle channels."""
    energy_joules: float
    """(16), (17)."""
    switches: float | None
    """The paper has no closed form for it."""
    packet_loss: float
    """(19), (20)."""
    throughput: float
    """(21) with C0 = 1, and 0 for a lost packet."""

    @property
    def gap_throughput(self) -> float:
        """If a slot is one gap period: all tries fit in the gap, and no data is sent in it."""
        return (1 - self.packet_loss) * (1 - GAP_MS / GAP_PERIOD_MS)

    def utilisation_gain(self, sensing: Self) -> float:
        """(15), against the user that doesn't predict."""
        return self.utilisation / sensing.utilisation - 1

    def energy_saved(self, sensing: Self) -> float:
        """(18)."""
        return 1 - self.energy_joules / sensing.energy_joules


@dataclass(frozen=True)
class Confusion:
    """All that the closed forms know of a predictor."""

    idle: float
    """p: the chance that a channel is idle."""
    said_idle: float
    both: float

    @classmethod
    def counted(cls, said_idle: Flags, idle: Flags) -> Self:
        return cls(*(float(flags.mean()) for flags in (idle, said_idle, said_idle & idle)))

    @classmethod
    def blind(cls, idle: float) -> Self:
        """CUsense, which takes every channel to be worth sensing."""
        return cls(idle, 1.0, idle)

    @property
    def error(self) -> float:
        """Pe."""
        return self.idle + self.said_idle - 2 * self.both


def measures(channels: int, confusion: Confusion) -> Measures:
    """For a user who tries the channels that are predicted idle, in no particular order.

    This is (19) with p the chance that such a channel is idle, averaged over their number Y.
    """
    said = confusion.said_idle
    success = confusion.both / said
    # The chance that there is a channel left for each try.
    offered = [
        1 - sum(math.comb(channels, y) * said**y * (1 - said) ** (channels - y) for y in range(n))
        for n in range(1, min(TRIES, channels) + 1)
    ]
    found = [chance * (1 - success) ** failed * success for failed, chance in enumerate(offered)]
    return Measures(
        utilisation=found[0] / (channels * confusion.idle),
        energy_joules=SENSING_JOULES * channels * said,
        switches=None,
        packet_loss=1 - sum(found),
        throughput=sum(chance * (1 - TRY_COST * n) for n, chance in enumerate(found, start=1)),
    )


def printed_packet_loss(channels: int, confusion: Confusion) -> float:
    """(20) with p the plain chance of an idle channel, signed so that Pe lowers the loss.

    That is what the prose says of it, and it makes the worse predictor the better one.
    """
    return max(1 - confusion.idle * (1 + confusion.error), 0) ** min(TRIES, channels)
