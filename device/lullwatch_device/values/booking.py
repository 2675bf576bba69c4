"""Asking the agent for a time to send, well ahead, and what it answers."""

from enum import StrEnum

import msgspec

MAX_AHEAD_MS = 3_600_000
MAX_WITHIN_MS = 3_600_000
MAX_LENGTH_MS = 60_000
MAX_CLOCK_PPM = 50_000
MAX_ID = 2**31 - 1
MAX_BOOKINGS = 4096
CLOCK_MODULUS = 65_536


class BookingRequest(msgspec.Struct, frozen=True):
    """`$PLWB`. It replaces any booking with the same id."""

    id: int
    opens_ms: int
    within_ms: int
    """The window's length. The exchange ends inside it, if it is long enough for that."""
    length_ms: int
    clock_ppm: int
    first_channel: int | None = None
    """None allows every channel."""
    more_channels: int | None = None
    """Bit n also allows channel `first_channel + 1 + n`."""
    heard_ms: int | None = None
    """A node's report began this long ago. The times here and in the answer count from then."""

    def channels(self, count: int) -> list[int]:
        """Those that it allows, of a plan with so many. Empty if one of them is not there."""
        if self.first_channel is None:
            return list(range(count))
        bits = (self.more_channels or 0) << 1 | 1
        named = [self.first_channel + n for n in range(bits.bit_length()) if bits >> n & 1]
        return named if named[-1] < count else []


class Cancellation(msgspec.Struct, frozen=True):
    """`$PLWX`"""

    id: int


class BookingStatus(StrEnum):
    OK = "OK"
    NO_ROOM = "NO_ROOM"  # Other bookings fill the window.
    TOO_MANY = "TOO_MANY"
    NO_CHANNEL = "NO_CHANNEL"  # Those named are not in the plan, or are kept off.
    INVALID = "INVALID"
    NO_CLOCK = "NO_CLOCK"  # No samples have come yet, or they don't come in real time.
    CANCELLED = "CANCELLED"
    NOT_FOUND = "NOT_FOUND"


class BookingAnswer(msgspec.Struct, frozen=True):
    """`$PLWK`. Only an `OK` has a start, a channel and a frequency."""

    id: int
    status: BookingStatus
    start_ms: int | None = None
    channel: int | None = None
    risk_permille: int | None = None
    """None if the channel has hardly been heard."""
    clock_ms: int | None = None
    """The agent's clock, which wraps, at the moment from which the times count."""
    hz: int | None = None


class BookedExchange(msgspec.Struct, frozen=True):
    id: int
    start_ms: float
    """On the source's clock, from slot 0. In a summary, from now."""
    length_ms: float
    guard_ms: float
    """Kept free on either side, for the node's clock."""
    channel: int
    risk: float | None
    is_report: bool = False
    """A base asked for it, and will ask again if it hears the node."""

    @property
    def first_ms(self) -> float:
        return self.start_ms - self.guard_ms

    @property
    def end_ms(self) -> float:
        return self.start_ms + self.length_ms + self.guard_ms


class BookingSummary(msgspec.Struct, frozen=True):
    """Counts are since the agent started."""

    ahead: int
    soonest: tuple[BookedExchange, ...]
    on_time: int
    """Nodes that the base heard at their booked time."""
    missed: int
    expected_missed: float
    """The sum of the risks of both kinds."""
    untold: int
    """Bookings that have passed, and of which nobody tells the result."""
    refused: int
