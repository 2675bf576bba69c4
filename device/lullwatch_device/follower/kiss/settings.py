"""What a bridge is told."""

from dataclasses import dataclass

from lullwatch_device.follower.kiss.air_time import AirTime


@dataclass(frozen=True)
class BridgeSettings:
    """`lullwatch agent --help` describes each."""

    air_time: AirTime
    packet_ms: float
    """A typical packet's air time."""
    deadline_ms: float
    baud: int
    channel: int = 0
    is_meshcore: bool = False
    duty_permille: int = 0
    seed: int = 0
