"""Whether the agent can see the band, and if not, why."""

from enum import IntEnum
from typing import NamedTuple

STALE_MS = 1000
"""A channel that has not been heard for this long gets no advice."""


class Status(IntEnum):
    """The name goes on the wire; the number only lets a status sit in an array."""

    OK = 0
    WARMUP = 1
    OVERLOAD = 2
    STALE = 3
    NO_SDR = 4
    STUCK = 5
    LAGGING = 6
    NO_LOCK = 7
    OLD_DRIVER = 8
    LATE = 9
    JAMMED = 10
    NO_ANTENNA = 11
    NO_TUNER = 12
    WRONG_RATE = 13


SIGNAL_STATUSES = (Status.OVERLOAD, Status.JAMMED)
"""The receiver is blind because something is on the air."""


class Explanation(NamedTuple):
    cause: str
    cure: str = ""


_RECURS = "It is being reopened. If this recurs, check its cable and the power supply."
EXPLANATIONS = {
    Status.OK: Explanation("The agent hears the band, and gives advice."),
    Status.WARMUP: Explanation("The noise floor is not known yet.", "Wait half a second."),
    Status.OVERLOAD: Explanation(
        "A strong signal clips the receiver.",
        "Lower `--gain`. If it is your own radio, have it send `$PLWT`.",
    ),
    Status.STALE: Explanation(
        "Too little has been heard lately.",
        "Leave pauses between your own transmissions, and check the USB cable.",
    ),
    Status.NO_SDR: Explanation("The receiver delivers no samples.", _RECURS),
    Status.STUCK: Explanation("The receiver's samples are constant, or repeat.", _RECURS),
    Status.LAGGING: Explanation("Samples come so late that their time is in doubt.", _RECURS),
    Status.NO_LOCK: Explanation(
        "The tuner does not lock on to the frequency.",
        "Check that the plan is in its range, and that it is not hot.",
    ),
    Status.OLD_DRIVER: Explanation(
        "The driver library is too old for this dongle.", "Install librtlsdr 2.0.3 or later."
    ),
    Status.LATE: Explanation(
        "The agent has fallen behind, so its advice would come after the frame began.",
        "Use a longer `--slot-ms` or fewer channels, or stop other work.",
    ),
    Status.JAMMED: Explanation(
        "Most of the band is well over its quiet noise floor.",
        "Advice returns when that ends. If the site has changed for good, run `lullwatch doctor`.",
    ),
    Status.NO_ANTENNA: Explanation(
        "The noise is far under its usual floor, or too faint to measure.",
        "Check the antenna, its cable and `--gain`. After a change, run `lullwatch doctor`.",
    ),
    Status.NO_TUNER: Explanation(
        "The dongle's tuner was not found, or is bypassed.",
        "It is being reopened. If this lasts, unplug it, and check the power supply.",
    ),
    Status.WRONG_RATE: Explanation(
        "Samples come at another rate than was asked for.",
        "Set `--rate` to the rate that the receiver or server delivers.",
    ),
}
