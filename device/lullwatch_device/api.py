"""For a radio that the Pi itself drives: give a `Link` your radio's callbacks, and send.

docs/radios.md has an example. These names are stable. Other modules of the package are not.
"""

from lullwatch_device.follower.booking import Booking
from lullwatch_device.follower.link import Link
from lullwatch_device.follower.radio import Radio
from lullwatch_device.follower.steps import Outcome, Role
from lullwatch_models.errors import LullwatchError

__all__ = ["Booking", "Link", "LullwatchError", "Outcome", "Radio", "Role"]
