"""Makes the receiver for `soapy:ARGS`."""

from collections.abc import Sequence
from dataclasses import replace

from lullwatch_device.receivers import rtl
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.reader.parent import LocalReceiver, ask_driver
from lullwatch_device.receivers.soapy.address import format_address, parse_address
from lullwatch_device.receivers.soapy.capabilities import Capabilities
from lullwatch_device.values.stream import Capture, Crystal, SampleFormat

READER = f"{__package__}.reader"


class SoapyDevice:
    """Found and asked what it offers, but not held open."""

    def __init__(self, address: str) -> None:
        args, self._stages_db = parse_address(address)
        self.capabilities = Capabilities(**ask_driver(READER, format_address(args)))

    def capture(self, wanted: Capture) -> Capture:
        """In the device's own format."""
        capabilities = self.capabilities
        capabilities.check_rate(wanted.sample_rate_hz)
        capabilities.check_center(wanted.center_hz)
        sample_format = SampleFormat[capabilities.sample_format]
        return replace(wanted, format=sample_format, full_scale=capabilities.full_scale)

    def receiver(
        self,
        captures: Sequence[Capture],
        front_end: FrontEnd,
        block_s: float,
        retune_s: float = 0.0,
    ) -> LocalReceiver:
        """Each of `captures` must have come from `capture`."""
        front_end = replace(front_end, stages_db=tuple(self._stages_db.items()))
        self.capabilities.check_front_end(front_end)
        receiver = LocalReceiver(
            "The receiver",
            READER,
            self.capabilities.selector,
            captures,
            front_end,
            block_s,
            retune_s,
        )
        if self.capabilities.driver == rtl.SOAPY_DRIVER:
            rtl.check_ppm(front_end.ppm)
        elif front_end.ppm is not None:
            # Few modules can correct a crystal, and they differ in how. The detector always can.
            receiver.given_crystal = Crystal(front_end.ppm)
        return receiver
