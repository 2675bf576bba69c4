"""What sensors and servers say to each other, as JSON. Later versions may add fields."""

import secrets
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta

from lullwatch_device.config.plan import SlotMs
from lullwatch_models.bundle.manifest import FrameSlots
from lullwatch_models.occupancy import MAX_CHANNELS, Band

PERIOD_S = 0.25
"""Between a sensor's forecasts, and between a server's beacons."""
MAX_MESSAGE_BYTES = 65_536
"""Holds a forecast for `MAX_CHANNELS`."""
MAX_SERVERS = 8
MAX_KEEP_OFF_MS = 60_000
"""An order that was sent by mistake soon lapses. One that is meant is repeated."""

RunId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{12}\Z")]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Hertz = Annotated[int, Meta(ge=-(2**40), le=2**40)]
Chances = list[Annotated[float, Meta(ge=0, le=1)] | None]


class Layout(msgspec.Struct, frozen=True):
    """The part of a plan on which sensors must agree for their risks to mean the same."""

    channels_hz: Annotated[tuple[Hertz, ...], Meta(min_length=1, max_length=MAX_CHANNELS)]
    slot_ms: SlotMs
    frame_slots: FrameSlots

    @property
    def band(self) -> Band:
        return Band(self.channels_hz, self.slot_ms)

    @property
    def frame_ms(self) -> float:
        return self.slot_ms * self.frame_slots


class BandSummary(msgspec.Struct, frozen=True):
    """Each list has a value for each channel, or None for unknown."""

    status: Annotated[str, Meta(pattern=r"\A[A-Z_]{1,16}\Z")]
    risk: Chances
    starts_idle: Chances
    idle_ms: list[Annotated[float, Meta(ge=0, le=1e10)] | None]
    """These three forecast a frame that starts at any moment in the next few seconds."""
    span_ms: Count
    busy: Chances
    hit: Chances
    """Shares in the last `span_ms`: of slots, busy; of frames, idle at first and then hit."""

    @property
    def columns(self) -> list[list[float | None]]:
        return [self.risk, self.starts_idle, self.idle_ms, self.busy, self.hit]


class ForecastMessage(msgspec.Struct, frozen=True):
    """What a sensor publishes as its forecast."""

    version: Literal[1]
    run: RunId
    """New at each start, which tells apart two sensors with one name."""
    seq: Count
    live: bool
    """False for a scenario or a recording."""
    echo: Annotated[dict[RunId, Count], Meta(max_length=MAX_SERVERS)]
    """Each server's latest `Beacon`. The message can't be older than that, by any clock."""
    plan: Layout
    channels: BandSummary

    def __post_init__(self) -> None:
        if any(len(column) != len(self.plan.channels_hz) for column in self.channels.columns):
            raise ValueError("a list does not have one value for each channel")


class Availability(msgspec.Struct, frozen=True):
    run: RunId
    online: bool
    machine: Annotated[str, Meta(max_length=64)] = ""
    started_s: float = 0.0
    """Unix time. With `machine`, it settles which of two sensors keeps a name."""


class Beacon(msgspec.Struct, frozen=True):
    server: RunId = msgspec.field(name="station")
    clock_ms: Count


class KeepOffMessage(msgspec.Struct, frozen=True):
    """Keep off these channels: CSIT's alert from the base station (section 3.1)."""

    channels_hz: Annotated[frozenset[Hertz], Meta(max_length=MAX_CHANNELS)]
    duration_ms: Annotated[int, Meta(ge=0, le=MAX_KEEP_OFF_MS)]
    rehearsal: bool = False
    """It may rest on a scenario or a recording, so a live agent ignores it."""


M = TypeVar("M", bound=msgspec.Struct)


def new_run_id() -> str:
    return secrets.token_hex(6)


def encode(message: msgspec.Struct) -> bytes:
    return msgspec.json.encode(message)


def decode(payload: bytes, kind: type[M]) -> M | None:
    """None unless the payload is such a message, within the limits."""
    if len(payload) > MAX_MESSAGE_BYTES:
        return None
    try:
        return msgspec.json.decode(payload, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
