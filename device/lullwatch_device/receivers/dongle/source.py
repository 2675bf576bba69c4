"""Makes the receiver for `rtlsdr:`."""

from collections.abc import Sequence

from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.reader.parent import LocalReceiver
from lullwatch_device.receivers.rtl import check_settings
from lullwatch_device.values.stream import Capture

READER = f"{__package__}.reader"


def dongle(
    selector: str,
    captures: Sequence[Capture],
    front_end: FrontEnd,
    block_s: float,
    retune_s: float = 0.0,
) -> LocalReceiver:
    """`selector` is a serial number, `#INDEX`, or empty for the only dongle."""
    for capture in captures:
        check_settings(capture.center_hz, capture.sample_rate_hz, front_end)
    return LocalReceiver("The dongle", READER, selector, captures, front_end, block_s, retune_s)
