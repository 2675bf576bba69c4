"""Turns the agent's options into files that the service can use, with its own user and folder."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lullwatch_device.config.plan import preset_names
from lullwatch_device.services.fleet.broker import PASSWORD_VARIABLE, USERNAME_VARIABLE
from lullwatch_device.system.state_dir import SERVICE_STATE_DIR
from lullwatch_host.cli.config import SERVICE_CONFIG
from lullwatch_host.cli.listening import SCHEMES
from lullwatch_models.errors import InputError

Settings = Mapping[str, Any]
"""Options by their keys in a configuration file."""

FOLDER = SERVICE_CONFIG.parent
COPIES = {
    "plan": FOLDER / "plan.toml",
    "model": FOLDER / "model.lull",
    "mqtt_ca": FOLDER / "mqtt-ca.pem",
    "mqtt_cert": FOLDER / "mqtt-cert.pem",
    "mqtt_key": FOLDER / "mqtt-key.pem",
    "mqtt_credentials": FOLDER / "mqtt-credentials",
}
"""Where each option's file is copied, since the service's user can't read it in a home folder."""
SECRETS = (COPIES["mqtt_cert"], COPIES["mqtt_key"], COPIES["mqtt_credentials"])
"""A certificate's file may hold its key too."""
PORTS = ("serial", "radio", "kiss")
TEMPORARY = (Path("/tmp"), Path("/var/tmp"))


@dataclass(frozen=True)
class Configuration:
    settings: Settings

    @classmethod
    def from_typed(cls, typed: Settings) -> "Configuration":
        """A relative name is in this folder, except a recording's, which is in the state's."""
        settings = {"state_dir": SERVICE_STATE_DIR, **typed}
        settings["state_dir"] = Path(settings["state_dir"]).absolute()
        settings["source"] = _absolute_source(typed["source"])
        for key in PORTS:
            if key in typed and "://" not in typed[key]:
                settings[key] = str(Path(typed[key]).absolute())
        if "record" in typed:
            settings["record"] = settings["state_dir"] / typed["record"]
        return cls({"source": settings["source"]} | settings)

    def inputs(self) -> dict[str, Path]:
        """The files that the options name."""
        names = {key: str(self.settings[key]) for key in COPIES if self.settings.get(key)}
        if names.get("plan", "").lower() in preset_names():
            del names["plan"]
        return {key: Path(name) for key, name in names.items()}

    def text(self) -> str:
        """With the names of the copies."""
        settings = {**self.settings, **{key: COPIES[key] for key in self.inputs()}}
        if self._login_from_environment():
            settings["mqtt_credentials"] = COPIES["mqtt_credentials"]
        lines = [
            "# Any option of `lullwatch agent` can go here, as `name = value`.",
            "# After a change, `sudo lullwatch install-service` checks it and restarts the agent.",
            # A JSON string, number, truth value or list is also a TOML one.
            *(
                f"{key} = {json.dumps(value, ensure_ascii=False, default=str)}"
                for key, value in settings.items()
            ),
        ]
        return "\n".join(lines) + "\n"

    def files(self) -> dict[Path, bytes]:
        """The configuration comes last, so that it never names a file that isn't there yet."""
        files = {COPIES[key]: path.read_bytes() for key, path in self.inputs().items()}
        if login := self._login_from_environment():
            files[COPIES["mqtt_credentials"]] = login.encode()
        return files | {SERVICE_CONFIG: self.text().encode()}

    def state_dir(self) -> Path:
        return Path(self.settings.get("state_dir") or SERVICE_STATE_DIR)

    def other_written_folders(self) -> list[Path]:
        """Those that the unit would otherwise keep read-only."""
        record = self.settings.get("record")
        folders = {self.state_dir(), *([(FOLDER / record).parent] if record else [])}
        return sorted(one for one in folders if not one.is_relative_to(SERVICE_STATE_DIR))

    def temporary_paths(self) -> Iterator[Path]:
        """Those that the unit's private /tmp would hide, such as Dire Wolf's pty."""
        names = (str(self.settings.get(key, "")) for key in (*PORTS, "source"))
        for path in (*map(Path, names), *self.other_written_folders()):
            if any(map(path.is_relative_to, TEMPORARY)):
                yield path

    def _login_from_environment(self) -> str | None:
        """The service has an environment of its own."""
        username = os.environ.get(USERNAME_VARIABLE)
        if not username or "mqtt" not in self.settings or "mqtt_credentials" in self.settings:
            return None
        if not os.environ.get(PASSWORD_VARIABLE):
            raise InputError(f"{USERNAME_VARIABLE} is set alone.", f"Set {PASSWORD_VARIABLE} too.")
        return f"{username}\n{os.environ[PASSWORD_VARIABLE]}\n"


def _absolute_source(source: str) -> str:
    scheme, colon, address = source.partition(":")
    if source == "-":
        raise InputError("A service has no standard input.", "Name a receiver, such as `rtlsdr:`.")
    if not colon or scheme.lower() not in SCHEMES:
        return str(Path(source).absolute())
    is_file = scheme.lower() == "sim" and ".toml" in address.lower()
    return f"sim:{Path(address).absolute()}" if is_file else source
