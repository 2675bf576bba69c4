"""The files and commands that make the agent a systemd service."""

import json
import stat
import sys
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from lullwatch_device.system.state_dir import SERVICE_STATE_DIR

UNIT = Path("/etc/systemd/system/lullwatch.service")
PACKAGE_UNIT = Path("/usr/lib/systemd/system/lullwatch.service")
UDEV_RULE = Path("/etc/udev/rules.d/60-lullwatch.rules")
USER = Path("/etc/sysusers.d/lullwatch.conf")
PLAN = Path("/etc/lullwatch/plan.toml")

START = (
    ("systemd-sysusers", USER.name),
    ("udevadm", "control", "--reload"),
    ("udevadm", "trigger", "--subsystem-match=usb", "--attr-match=idVendor=0bda"),
    ("systemctl", "daemon-reload"),
    ("systemctl", "enable", UNIT.name),
    ("systemctl", "restart", "--no-block", UNIT.name),
)
STOP = (("systemctl", "disable", "--now", UNIT.name),)
FORGET = (("systemctl", "daemon-reload"), ("udevadm", "control", "--reload"))


def system_files() -> dict[Path, str]:
    """Ours to replace and to remove, unlike the configuration."""
    deploy = files("lullwatch_device") / "deploy"
    # In a unit, % begins a specifier even inside quotes.
    python = json.dumps(sys.executable, ensure_ascii=False).replace("%", "%%")
    command = f"{python} -P -m lullwatch_host"
    return {
        UNIT: (deploy / UNIT.name).read_text().replace("/usr/bin/lullwatch", command),
        UDEV_RULE: (deploy / UDEV_RULE.name).read_text(),
        USER: (deploy / "sysusers.conf").read_text(),
    }


def config_text(settings: Mapping[str, str | float | None]) -> str:
    given = {**settings, "state_dir": str(SERVICE_STATE_DIR)}
    lines = [
        "# Any option of `lullwatch agent` can go here, as `name = value`.",
        "# After a change, run `sudo systemctl restart lullwatch`.",
        # A JSON string or number is also a TOML one.
        *(
            f"{key} = {json.dumps(value, ensure_ascii=False)}"
            for key, value in given.items()
            if value is not None
        ),
        f'# record = "{SERVICE_STATE_DIR}/heard.csv.gz"',
    ]
    return "\n".join(lines) + "\n"


def closed_folder() -> Path | None:
    """A folder on the way to this installation that the service's user could not enter."""
    places = (Path(sys.executable), Path(sys.executable).resolve(), Path(__file__).resolve())
    folders = (folder for place in places for folder in place.parents)
    return next((folder for folder in folders if not folder.stat().st_mode & stat.S_IXOTH), None)
