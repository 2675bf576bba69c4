"""Whether the agent can see the band, and if not, why."""

from enum import IntEnum


class Status(IntEnum):
    """The name goes on the wire; the number only lets a status sit in an array."""

    OK = 0
    WARMUP = 1  # The noise floor is not known yet.
    OVERLOAD = 2  # A strong signal clips the receiver.
    STALE = 3  # No slot has been known for a second.
    NO_SDR = 4  # The receiver delivers no samples.
    STUCK = 5  # The receiver's samples are constant, or repeat.
    LAGGING = 6  # Samples come, but so late that their time is in doubt.
    NO_LOCK = 7  # The tuner does not lock on to the frequency.
    OLD_DRIVER = 8  # The driver library is too old for this dongle.
    LATE = 9  # The agent has fallen behind, and its advice would come after the frame began.
