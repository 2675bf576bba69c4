"""Lists the receivers that SoapySDR can reach, and names the module that one of them lacks."""

from collections.abc import Iterator

from lullwatch_device.receivers.reader.parent import ask_driver
from lullwatch_device.receivers.rtl import SOAPY_DRIVER
from lullwatch_device.receivers.soapy.address import EVERYTHING
from lullwatch_device.receivers.soapy.modules import MODULES
from lullwatch_device.receivers.soapy.source import READER, SoapyDevice
from lullwatch_host.doctor.finding import Finding, Level, Machine
from lullwatch_host.doctor.usb import usb_devices
from lullwatch_models.errors import LullwatchError

CHECK = "SoapySDR"


def check_soapy(machine: Machine, address: str | None) -> Iterator[Finding]:
    """With no `address`, the source is another kind, and this speaks only of other receivers."""
    usb_ids = [usb_id for usb_id, _ in usb_devices(machine)]
    plugged_in = [
        driver
        for driver, module in MODULES.items()
        if any(usb_id.startswith(module.usb_ids) for usb_id in usb_ids)
        and (address is not None or driver != SOAPY_DRIVER)
    ]
    if address is None and not plugged_in:
        return
    try:
        found = ask_driver(READER, EVERYTHING)
    except LullwatchError as error:
        found = {"drivers": [], "devices": []}
        yield Finding(CHECK, Level.WARNING, error.problem, error.fix)
    else:
        drivers = ", ".join(sorted(found["drivers"])) or "no receiver"
        yield Finding(CHECK, Level.OK, f"It has modules for {drivers}.")
    for device in found["devices"]:
        yield Finding("receiver", Level.OK, f"{device} is plugged in.")
    for driver in plugged_in:
        if driver not in found["drivers"]:
            text = f"This machine's {MODULES[driver].receiver} needs a module that is missing."
            yield Finding(CHECK, Level.WARNING, text, MODULES[driver].install)
    if address is not None:
        yield from _describe(address)


def _describe(address: str) -> Iterator[Finding]:
    try:
        capabilities = SoapyDevice(address).capabilities
    except LullwatchError:
        return  # The check that listens will say the same.
    yield Finding("settings", Level.OK, f"It offers {capabilities}.")
