"""What a bridge is told."""

from dataclasses import dataclass

from lullwatch_device.follower.kiss.air_time import AirTime
from lullwatch_device.follower.kiss.frames import KissType

DEADLINE_PACKETS = 20
LONGEST_DEADLINE_MS = 60_000
UNIT_MS = 10
"""Of KISS's parameters."""
VOICE_KEYING = {KissType.TX_DELAY: 30, KissType.TX_TAIL: 10}
"""Dire Wolf's defaults."""
VOICE_KEYING_MS = UNIT_MS * sum(VOICE_KEYING.values())


@dataclass(frozen=True)
class BridgeSettings:
    """`lullwatch agent --help` describes each."""

    air_time: AirTime
    packet_ms: float
    """A typical packet's air time."""
    baud: int
    deadline_ms: float | None = None
    channel: int = 0
    channel_hz: int | None = None
    tnc_port: int = 0
    is_meshcore: bool = False
    has_uart: bool = False
    """It is certain that bytes take their time at `baud`. Over native USB or TCP they take none."""
    has_voice_radio: bool = False
    """The modem keys a voice radio, so it has a TXDELAY whether or not the application sets one."""
    duty_permille: int = 0
    seed: int = 0

    def deadline_within(self, longest_ms: float) -> float:
        """The one that was given, or else the default, cut to `longest_ms`."""
        if self.deadline_ms is not None:
            return self.deadline_ms
        return max(min(DEADLINE_PACKETS * self.packet_ms, LONGEST_DEADLINE_MS, longest_ms), 0)
