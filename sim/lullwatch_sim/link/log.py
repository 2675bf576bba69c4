"""What one scheme did with one run's packets."""

from dataclasses import dataclass, field
from typing import Final, NamedTuple

CONTROL: Final = -1
"""The packet number of an announcement or a keep-alive."""
CHECK_MS: Final = 0.16
"""A channel check, in IEEE 802.15.4's SUN FSK and in ETSI's polite access."""


class PlayedExchange(NamedTuple):
    packet: int
    start_ms: float
    channel: int
    answered: bool
    """It did not collide, and the peer was on its channel."""
    collided: bool
    """With a neighbour, or with another station."""
    spoilt: int
    """The neighbours' bursts that it was the first to overlap."""
    station: int
    met_neighbour: bool = False
    met_station: bool = False
    """These two say what it collided with. Only sleeping nodes' logs have them."""


@dataclass
class Log:
    arrivals_ms: list[float]
    transmissions: list[PlayedExchange] = field(default_factory=list)
    listening: list[tuple[float, float]] = field(default_factory=list)
    """When a radio listened to the channel, and for how many milliseconds."""
