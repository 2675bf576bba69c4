"""What the history is made of. Times are seconds since 1970."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Final

import msgspec

MINUTE_S, HOUR_S, DAY_S = 60, 3600, 86_400
OVERRUN_S = 0.5
"""A minute ends with a tick, and so may reach this far into the next."""

NO_WORD: Final = -32_768
"""Stands for an unknown value."""
PER_SHARE: Final = 10_000
PER_NOISE_DB: Final = 10
"""Steps of a 16-bit word, which is little-endian."""


class ListeningSetup(msgspec.Struct, frozen=True, cache_hash=True):
    """What an agent listened to."""

    source: str
    channels_hz: tuple[int, ...]
    names: tuple[str, ...] = ()
    """One for each channel, or none."""


class HistoryEntry(msgspec.Struct, frozen=True):
    """A minute of the clock, or as much of it as the agent ran, or several merged."""

    run: int
    """Drawn at random when an agent starts."""
    number: int
    """With `run`, it identifies the entry. A minute that is still going on is saved again."""
    setup: ListeningSetup
    start_s: float
    end_s: float
    seconds: float
    """For how long the agent ran between the two."""
    words: bytes
    """Each of `ChannelFigures` in turn, with a word for each channel."""
    faults_s: dict[str, float]
    """How long each status but OK lasted."""
    link: dict[str, float]
    """By how much each of the link's counts grew, if it did."""

    def moved(self, by_s: float) -> "HistoryEntry":
        return msgspec.structs.replace(self, start_s=self.start_s + by_s, end_s=self.end_s + by_s)


class Change(StrEnum):
    SENDER_APPEARED = "sender_appeared"
    SENDER_SILENT = "sender_silent"
    FLOOR_MOVED = "floor_moved"
    FAULT_BEGAN = "fault_began"
    FAULT_ENDED = "fault_ended"
    LINK_MOVED = "link_moved"
    BUNDLE_FLASHED = "bundle_flashed"


class HistoryEvent(msgspec.Struct, frozen=True):
    at_s: float
    """When it happened, which is before the agent could be sure of it."""
    kind: str
    """A `Change`, or one that a later version adds."""
    text: str
    details: dict[str, str | int | float | list[int]] = {}
    run: int = 0
    number: int = 0

    def moved(self, by_s: float) -> "HistoryEvent":
        return msgspec.structs.replace(self, at_s=self.at_s + by_s)

    def public(self) -> dict[str, object]:
        """As `history --json` and MQTT give it."""
        return {"time": iso_time(self.at_s), "kind": self.kind, "text": self.text, **self.details}


class HistoryBatch(msgspec.Struct, frozen=True):
    """What a running agent has yet to save."""

    run: int = 0
    start_s: float = 0.0
    """When the run began. If the clock is set, this moves, and all the run's dates with it."""
    entries: list[HistoryEntry] = []
    events: list[HistoryEvent] = []


def local_time(at_s: float) -> datetime:
    return datetime.fromtimestamp(round(at_s), UTC).astimezone()


def iso_time(at_s: float) -> str:
    return local_time(at_s).isoformat()
