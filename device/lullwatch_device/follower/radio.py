"""What a radio must be able to do."""

from collections.abc import Callable
from dataclasses import dataclass

from lullwatch_device.follower.steps import Outcome


@dataclass(frozen=True, kw_only=True)
class Radio:
    """Your radio's callbacks. They run in the thread that calls `Link.send` or `Link.wait`."""

    send: Callable[[bytes], bool | None]
    """Sends a packet now, and returns when the exchange is over: whether the peer answered, or
    None on a link that has no answers."""
    is_clear: Callable[[], bool] | None = None
    """Checks the channel. Leave it out if the radio checks and backs off by itself."""
    tune: Callable[[int], object] | None = None
    """Tunes to the plan's channel of this index. A link that stays put can leave it out."""
    announce: Callable[[int], Outcome] | None = None
    """For `Role.MOVE`: sends the peer a channel's index, for its `Link.announced`. Returns
    `DELIVERED` if the answer is yes, `REFUSED` if it is no, and `LOST` if none comes."""
