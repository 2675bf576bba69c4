"""Picks the one SoapySDR device that was asked for, and opens it."""

from lullwatch_device.receivers import rtl
from lullwatch_device.receivers.errors import UnavailableError
from lullwatch_device.receivers.reader.driver import DriverOutput
from lullwatch_device.receivers.soapy.address import format_address
from lullwatch_device.receivers.soapy.library import (
    Args,
    DeviceHandle,
    SoapyError,
    find_devices,
    load_modules,
)
from lullwatch_device.receivers.soapy.modules import MODULES
from lullwatch_models.errors import InputError, RunError


def short_args(device: Args) -> Args:
    """Those that find it again."""
    return {key: device[key] for key in ("driver", "serial") if device.get(key)}


def title(device: Args) -> str:
    return f"soapy:{format_address(short_args(device))} ({device.get('label', 'no label')})"


def choose(args: Args, output: DriverOutput) -> Args:
    """All that its module says of the device."""
    if driver := args.get("driver"):
        _check_module(driver)
    output.read()
    devices = find_devices(args)
    if len(devices) == 1:
        return devices[0]
    if devices:
        raise InputError(
            f"{len(devices)} receivers match: {', '.join(map(title, devices))}.",
            "Choose one by its driver and its serial number, which must be its own.",
        )
    if "rtlsdr_get_device_usb_strings" in output.read():
        raise rtl.no_permission()
    drivers = ", ".join(sorted(load_modules(driver))) or "none"
    raise UnavailableError(
        f"No receiver matches soapy:{format_address(args)}. The modules tried were: {drivers}.",
        "Plug it in, and stop any other program that uses it. `lullwatch doctor soapy:` lists "
        "what there is, and names a module that is missing.",
    )


def open_device(args: Args, found: Args, output: DriverOutput) -> DeviceHandle:
    try:
        return DeviceHandle(args | short_args(found))
    except SoapyError as error:
        if found["driver"] == rtl.SOAPY_DRIVER:
            raise rtl.held_error(title(found), output.read()) from error
        raise RunError(
            f"{title(found)} can't be opened: {error}.",
            "Stop any other program that uses it, and check that its udev rules are installed.",
        ) from error


def _check_module(driver: str) -> None:
    if driver in ("remote", "audio"):
        raise InputError(
            f"SoapySDR's {driver} module is not used: its samples can't be placed in time.",
            "Run lullwatch on the receiver's own machine.",
        )
    drivers = load_modules(driver)
    if drivers.get(driver):
        problem = f"SoapySDR's module for driver={driver} can't be used: {drivers[driver]}."
        raise RunError(problem, "Reinstall it, or build it again for SoapySDR 0.8.")
    if driver in drivers:
        return
    problem = f"SoapySDR has no module for driver={driver}."
    if driver in MODULES:
        raise RunError(problem, MODULES[driver].install)
    raise InputError(problem, f"Install it, or use one of: {', '.join(sorted(MODULES | drivers))}.")
