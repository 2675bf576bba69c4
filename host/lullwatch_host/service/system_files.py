"""The files and commands that make the agent a systemd service."""

import json
import stat
import sys
from importlib.resources import files
from pathlib import Path

from lullwatch_host.service.configuration import Configuration

UNIT = Path("/etc/systemd/system/lullwatch.service")
PACKAGE_UNIT = Path("/usr/lib/systemd/system/lullwatch.service")
UDEV_RULE = Path("/etc/udev/rules.d/60-lullwatch.rules")
USER = Path("/etc/sysusers.d/lullwatch.conf")
DROP_IN = Path("/etc/systemd/system/lullwatch.service.d/paths.conf")

PREPARE = (
    ("systemd-sysusers", USER.name),
    ("udevadm", "control", "--reload"),
    ("udevadm", "trigger", "--subsystem-match=usb", "--attr-match=idVendor=0bda"),
)
START = (
    ("systemctl", "daemon-reload"),
    ("systemctl", "enable", UNIT.name),
    ("systemctl", "restart", "--no-block", UNIT.name),
)
STOP = (("systemctl", "disable", "--now", UNIT.name),)
FORGET = (("systemctl", "daemon-reload"), ("udevadm", "control", "--reload"))


def system_files() -> dict[Path, str]:
    """Those that the Debian package has, for an install without it."""
    deploy = files("lullwatch_device") / "deploy"
    command = f"{_quoted(sys.executable)} -P -m lullwatch_host"
    return {
        UNIT: (deploy / UNIT.name).read_text().replace("/usr/bin/lullwatch", command),
        UDEV_RULE: (deploy / UDEV_RULE.name).read_text(),
        USER: (deploy / "sysusers.conf").read_text(),
    }


def drop_in(configuration: Configuration) -> str | None:
    """Loosens the unit just as far as the configuration needs."""
    lines = [f"ReadWritePaths={_quoted(one)}" for one in configuration.other_written_folders()]
    if any(configuration.temporary_paths()):
        lines.append("PrivateTmp=no")
    head = "# Written by `lullwatch install-service`, from the configuration.\n[Service]\n"
    return head + "\n".join(lines) + "\n" if lines else None


def _quoted(path: Path | str) -> str:
    """In a unit, % begins a specifier even inside quotes."""
    return json.dumps(str(path), ensure_ascii=False).replace("%", "%%")


def closed_folder() -> Path | None:
    """A folder on the way to this installation that the service's user could not enter."""
    places = (Path(sys.executable), Path(sys.executable).resolve(), Path(__file__).resolve())
    folders = (folder for place in places for folder in place.parents)
    return next((folder for folder in folders if not folder.stat().st_mode & stat.S_IXOTH), None)
