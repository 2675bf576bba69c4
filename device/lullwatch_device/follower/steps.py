"""What a follower is told, and what it asks for. These mirror plw_follower.h."""

from enum import IntEnum
from typing import Final, TypeAlias

import msgspec

from lullwatch_models.errors import InputError

LONGEST_PACKET_MS: Final = 30_000
LONGEST_TURNAROUND_MS: Final = 500
FURTHEST_MS: Final = 29_000
"""Advice for a frame that ends later than this is passed over."""
_MOST: Final = {
    "channel": 65_534,
    "turnaround_ms": LONGEST_TURNAROUND_MS,
    "duty_permille": 1000,
    "retries": 255,
    "keep_alive_s": 21_000,
    "backoff_us": 65_535,
}


class Role(IntEnum):
    STAY = 0  # The link stays on one channel.
    MOVE = 1  # This end has the agent, and takes a PEER along to better channels.
    PEER = 2  # The other end of such a link. It has no agent.
    HOP = 3  # Each exchange is on a channel advised. The peer hears them all.
    ALONG = 4  # Another radio on the same agent is a MOVE, and this one goes along.


class Outcome(IntEnum):
    DELIVERED = 0  # The peer answered.
    LOST = 1  # It did not.
    UNCONFIRMED = 2  # It went out, on a link that has no answers.
    REFUSED = 3  # The peer answered an announcement with no.


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    packet_ms: int
    """A typical exchange, reply included. An announcement takes as long."""
    seed: int
    """For backoffs. Different on each radio."""
    role: Role = Role.STAY
    channel: int = 0
    """Its index in the agent's plan. A link that moves calls it home."""
    turnaround_ms: int = 0
    """From `Check` until the packet is on the air, rounded down."""
    duty_permille: int = 0
    """The most of any hour to spend in exchanges. 0 for no limit."""
    retries: int = 0
    modem_checks: bool = False
    """The modem checks the channel and backs off, so the follower does neither."""
    keep_alive_s: int = 0
    """The same at both ends. 0 works it out from `packet_ms` and the duty limit."""
    backoff_us: int = 0
    """The unit of CSMA-CA's backoffs. 0 is an eighth of `packet_ms`."""

    def __post_init__(self) -> None:
        for name, most in _MOST.items():
            if not 0 <= getattr(self, name) <= most:
                raise InputError(
                    f"The follower's `{name}` is {getattr(self, name)}.",
                    f"Give a whole number from 0 to {most}.",
                )


class Idle(msgspec.Struct, frozen=True, gc=False):
    """Nothing to do for so long, unless the follower is called meanwhile."""

    ms: int


class Tell(msgspec.Struct, frozen=True, gc=False):
    """Write this to the agent."""

    line: bytes


class Tune(msgspec.Struct, frozen=True, gc=False):
    channel: int


class Check(msgspec.Struct, frozen=True, gc=False):
    """Check the channel, then call `checked`."""


class Send(msgspec.Struct, frozen=True, gc=False):
    """Send the oldest packet. When its exchange is over, call `sent`."""

    length_ms: int


class Announce(msgspec.Struct, frozen=True, gc=False):
    """Like `Send`, but send the peer this channel, for its `announced`."""

    channel: int
    length_ms: int


class Done(msgspec.Struct, frozen=True, gc=False):
    """The oldest packet is finished with."""

    outcome: Outcome


Step: TypeAlias = Idle | Tell | Tune | Check | Send | Announce | Done
