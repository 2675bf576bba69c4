"""The channels that the agent listens to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Channels:
    centers_hz: tuple[int, ...]
    width_hz: float

    def __len__(self) -> int:
        return len(self.centers_hz)
