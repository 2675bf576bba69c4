"""What the agent tells the radio, and what the radio tells the agent."""

from enum import StrEnum
from typing import TypeAlias

import msgspec

from lullwatch_device.values.status import Status
from lullwatch_models.occupancy import Floats


class Mode(StrEnum):
    TR = "TR"  # Transmit and receive for the whole frame, without sensing.
    TS = "TS"  # Transmit while sensing, and stop on a busy slot.
    WAIT = "WAIT"  # Don't transmit.


# Structs, because a frozen dataclass is several times slower to make, and these are per frame.
class Moment(msgspec.Struct, frozen=True, gc=False):
    """The best time in a frame to start an exchange, which may end after the frame does."""

    at_ms: int
    """From the frame's start."""
    for_ms: int
    """Any start within this long of it is as good."""
    risk: float
    """The chance that the exchange is hit, given that it starts idle."""
    starts_idle: float
    other_risk: float | None
    """Of a start at another time in the frame. None if there is no other."""
    also: tuple[int, ...] = ()
    """For a link that hops: other channels that are as good, among which its radios can part."""


class Advice(msgspec.Struct, frozen=True, gc=False):
    """For the frame that begins at `slot`. Unless the status is OK, it says no more than WAIT."""

    slot: int
    status: Status
    mode: Mode = Mode.WAIT
    channel: int | None = None
    best: int | None = None
    risk: float | None = None
    idle_ms: float | None = None
    fallback: bool = False
    """The nets have been doing worse than the duty average on this channel, so that is in use."""
    forecast: Floats | None = None
    """`(3, channels)`: every channel's `Forecast`. NaN for a channel that can't be seen."""
    starts_idle: float | None = None
    keep_off_ms: float = 0.0
    """From the frame's start, how long our channel stays forbidden. Given whatever the status."""
    moment: Moment | None = None


class Outgoing(msgspec.Struct, frozen=True, gc=False):
    """Advice on its way out."""

    seq: int
    """Counts advice, also what is dropped for being late, and wraps."""
    advice: Advice
    start_s: float | None = None
    """The `time.monotonic()` at which the frame begins. None unless the source is live or paced."""
    heard_s: float | None = None
    """Likewise, when the last slot that the advice used ended."""


class OnAir(msgspec.Struct, frozen=True):
    """`$PLWT`: our link is on the air from now."""

    duration_ms: float
    packet_ms: float | None = None
    """If a modem takes the rest of that time to start."""


class Pin(msgspec.Struct, frozen=True):
    """`$PLWC`: our link is on this channel. None lets go."""

    channel: int | None


class KeepOff(msgspec.Struct, frozen=True):
    """`$PLWV`: keep off this channel from now."""

    channel: int
    duration_ms: int


class TryKind(StrEnum):
    ADVISED = "A"
    CONTROL = "C"  # Plain CSMA-CA, chosen at random although there was advice.


class Result(msgspec.Struct, frozen=True):
    """`$PLWR`: whether the exchange that the last `$PLWT` announced got through."""

    channel: int
    delivered: bool
    kind: TryKind | None = None
    """None if the radio had no advice to go by, or doesn't say."""


class Summary(msgspec.Struct, frozen=True):
    """`$PLWS`: the packets that the radio has finished with since its last summary."""

    in_time: int
    missed: int
    """Late, lost or dropped."""
    delay_ms: int
    """The time that they waited and were on the air, summed."""
    following: bool
    """False while advised tries do no better than the control."""


Order: TypeAlias = OnAir | Pin | KeepOff | Result | Summary

ORDER_NAMES = {OnAir: "PLWT", Pin: "PLWC", KeepOff: "PLWV", Result: "PLWR", Summary: "PLWS"}
