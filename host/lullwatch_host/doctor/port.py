"""Checks that a serial port is there, ours to open, and not shared with a login console."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lullwatch_device.system.state_dir import KISS_NAME, SERVICE_STATE_DIR
from lullwatch_host.doctor.finding import Finding, Level, Machine
from lullwatch_host.doctor.pi import check_not_debug_header, service_settings

NO_CONSOLE = (
    "In `sudo raspi-config`, under Interface Options and Serial Port, say no to the login shell "
    "and yes to the hardware. Then reboot."
)
STOP_IT = "Stop that program, or use another port."


def check_modem(machine: Machine, name: str | None) -> Iterator[Finding]:
    """Sends the modem nothing, because KISS has no question that is safe for every modem."""
    is_service = name is None
    name = name or str(service_settings(machine).get("kiss") or "")
    if not name or "://" in name:
        return
    redirect = (
        f"Only the agent may. Point a KISS application at `{KISS_NAME}` in its state directory."
    )
    for finding in check_port(machine, name, "--kiss"):
        fix = redirect if finding.fix == STOP_IT else finding.fix
        yield replace(finding, check="KISS modem", fix=fix)
    if re.fullmatch(r"/dev/tty(USB|ACM)\d+", name):
        device = machine.path(name).resolve()
        for link in machine.path("/dev/serial/by-id").glob("*"):
            if link.resolve() == device:
                text = f"{name} may get another number when the modem is plugged in again."
                fix = f"Use `--kiss /dev/serial/by-id/{link.name}`."
                yield Finding("KISS modem", Level.WARNING, text, fix)
    folder = machine.path(str(SERVICE_STATE_DIR))
    if is_service and folder.exists() and not os.access(folder, os.X_OK):
        text = f"Your applications may not open {SERVICE_STATE_DIR / KISS_NAME}."
        fix = "Run `sudo usermod -aG lullwatch $USER`, and log in again."
        yield Finding("KISS bridge", Level.WARNING, text, fix)


def check_port(machine: Machine, name: str, option: str = "--serial") -> Iterator[Finding]:
    if wrong := list(check_not_debug_header(machine, name)):
        yield from wrong
        return
    path = machine.path(name)
    if not path.exists():
        fix = f"Check the cable or the UART set-up, or name another with `{option}`."
        yield Finding("port", Level.PROBLEM, f"There is no {name}.", fix)
        return
    findings = list(_sharers(machine, name, path.resolve()))
    if not os.access(path, os.R_OK | os.W_OK):
        fix = "Run `sudo usermod -aG dialout $USER`, and log in again."
        findings.append(Finding("port", Level.PROBLEM, f"You may not open {name}.", fix))
    yield from findings or [Finding("port", Level.OK, f"Nothing that you can see holds {name}.")]


def _sharers(machine: Machine, name: str, device: Path) -> Iterator[Finding]:
    for console in re.findall(r"console=(\w+)", machine.read("/proc/cmdline")):
        if machine.path(f"/dev/{console}").resolve() == device:
            text = f"{name} is the kernel's console, so a login prompt shares it."
            yield Finding("serial console", Level.PROBLEM, text, NO_CONSOLE)

    for process in machine.path("/proc").glob("[0-9]*"):
        command = machine.read(process / "cmdline").split("\0")
        # Only root can see another user's open files, but a getty names its port for all to see.
        is_getty = "getty" in command[0] or command[0].endswith("login")
        if not _holds(process, device) and not (is_getty and device.name in command):
            continue
        holder = f"{machine.read(process / 'comm')} (process {process.name})"
        if any("lullwatch" in word for word in command) and "agent" in command:
            yield Finding("port", Level.OK, f"A lullwatch agent holds {name}: {holder}.")
        else:
            fix = NO_CONSOLE if is_getty else STOP_IT
            yield Finding("port", Level.PROBLEM, f"{holder} holds {name}.", fix)


def _holds(process: Path, device: Path) -> bool:
    with suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with suppress(OSError):
                if descriptor.readlink() == device:
                    return True
    return False
