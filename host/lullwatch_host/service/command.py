"""`lullwatch install-service`."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from cyclopts import App

from lullwatch_device.config import toml_file
from lullwatch_device.system.state_dir import KISS_NAME, SERVICE_STATE_DIR, default_state_dir
from lullwatch_host.agent.fleet import SensorOptions
from lullwatch_host.agent.kiss import KissOptions
from lullwatch_host.agent.options import AgentOptions
from lullwatch_host.cli import config
from lullwatch_host.cli.config import SERVICE_CONFIG
from lullwatch_host.cli.options import Flag, Force, Json, ListenOptions, SourceName
from lullwatch_host.doctor.finding import Machine
from lullwatch_host.doctor.pi import check_not_debug_header
from lullwatch_host.service import system_files
from lullwatch_host.service.checking import check, check_file
from lullwatch_host.service.configuration import FOLDER, PORTS, SECRETS, Configuration
from lullwatch_host.service.measurements import copy_measurements
from lullwatch_host.service.target import TargetSystem
from lullwatch_models.errors import InputError, RunError

USUAL_SOURCE = "rtlsdr:"


def run(
    source: SourceName = USUAL_SOURCE,
    /,
    *,
    dry_run: Flag = False,
    uninstall: Flag = False,
    force: Force = False,
    root: Path | None = None,
    json: Json = False,
    per_channel: Flag = False,
    setup: AgentOptions = AgentOptions(),
    options: ListenOptions = ListenOptions(),
    fleet: SensorOptions = SensorOptions(),
    kiss: KissOptions = KissOptions(),
) -> None:
    """Run the agent at boot, as a hardened systemd service.

    It takes every option of `lullwatch agent`, checks them, and writes them to
    /etc/lullwatch/agent.toml. With none, it checks that file and restarts the service.

    Parameters
    ----------
    dry_run
        Print the files and commands, and change nothing.
    uninstall
        Stop and remove the service. Its configuration, user and state stay.
    root
        Write the files under this folder, such as a mounted image, and run no command.
    per_channel
        With `--json`, add every channel's risk.
    """
    system = TargetSystem(root, dry_run)
    if uninstall:
        _uninstall(system)
        return
    given: dict[str, Any] = {"json": json, "per_channel": per_channel, "setup": setup}
    given |= {"options": options, "fleet": fleet, "kiss": kiss}
    typed, exists = dict(_typed(given)), system.path(SERVICE_CONFIG).exists()
    if exists and not typed and source == USUAL_SOURCE:
        configuration, files = _checked_present(system), {}
    else:
        if exists and not force:
            raise InputError(
                f"{SERVICE_CONFIG} exists.",
                f"Add `--force` to replace it, and `--config {SERVICE_CONFIG}` to keep the rest.",
            )
        configuration = Configuration.from_typed({"source": source, **typed})
        try:
            check(source, **given)
        except InputError as error:
            if typed:
                raise
            system.insist(error)  # A bare dry run still shows the unit.
        files = configuration.files()
    for key in PORTS:
        port = str(configuration.settings.get(key, ""))
        for finding in check_not_debug_header(Machine(root or Path("/")), port):
            system.insist(InputError(finding.text, finding.fix or ""))
    _install(system, configuration, files)
    _say_what_is_next(system, configuration)


def _typed(given: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The agent's options that differ from their defaults, by their keys in a configuration."""
    for name, value in given.items():
        if not is_dataclass(value):
            yield from [(name, value)] if value else []
            continue
        for argument in App(default_command=type(value)).assemble_argument_collection():
            field = argument.field_info
            if field.name != "config" and getattr(value, field.name) != field.default:
                yield argument.name[2:].replace("-", "_"), getattr(value, field.name)


def _checked_present(system: TargetSystem) -> Configuration:
    path = system.path(SERVICE_CONFIG)
    configuration = Configuration(toml_file.load(path, config.Settings, "configuration"))
    inputs = {key: system.path(FOLDER / one) for key, one in configuration.inputs().items()}
    check_file(path, inputs)
    return configuration


def _install(system: TargetSystem, configuration: Configuration, files: dict[Path, bytes]) -> None:
    system.check_access()
    os.umask(0o022)  # The service's user has to read what is written.
    if not system.path(system_files.PACKAGE_UNIT).exists():
        if not system.root and (folder := system_files.closed_folder()):
            problem = f"lullwatch is installed under {folder}, which the service can't enter."
            fix = "Install the Debian package, or into a virtual environment under /opt."
            system.insist(RunError(problem, fix))
        for path, text in system_files.system_files().items():
            system.write(path, text.encode())
        system.call(system_files.PREPARE)
    if system.is_this_one:
        for folder in configuration.other_written_folders():
            _open_to_service(system, folder)

    for path, content in files.items():
        system.write(path, content, is_secret=path in SECRETS)
    if drop_in := system_files.drop_in(configuration):
        system.write(system_files.DROP_IN, drop_in.encode())
    else:
        system.remove(system_files.DROP_IN)
    system.call(("chown", "lullwatch", str(one)) for one in SECRETS if system.path(one).exists())
    if system.is_this_one:
        for path in copy_measurements(default_state_dir(), SERVICE_STATE_DIR):
            print(f"Copied {path} to {SERVICE_STATE_DIR}")
    system.call(system_files.START)


def _open_to_service(system: TargetSystem, folder: Path) -> None:
    """A new folder is given to its user. One that exists is never taken from its owner."""
    if not folder.exists():
        system.call(
            [("install", "-d", "-m", "0750", "-o", "lullwatch", "-g", "lullwatch", str(folder))]
        )
    if subprocess.run(["runuser", "-u", "lullwatch", "--", "test", "-w", folder]).returncode:
        raise InputError(
            f"The service's user, lullwatch, may not write to {folder}.",
            f"Let it write there, or name a place under {SERVICE_STATE_DIR}.",
        )


def _say_what_is_next(system: TargetSystem, configuration: Configuration) -> None:
    if system.is_this_one:
        print("The agent is starting. See `journalctl -u lullwatch` and `sudo lullwatch status`.")
    if record := configuration.settings.get("record"):
        print(f"It records to {record}.")
    if modem := configuration.settings.get("kiss"):
        link = configuration.state_dir() / KISS_NAME
        print(f"Point your KISS application at {link}, and add its user to the group lullwatch.")
        if Path(modem) in configuration.temporary_paths():
            print(
                f"Only its owner can open {modem}. Run Dire Wolf as the user lullwatch, or use "
                "`--kiss socket://localhost:8001`."
            )


def _uninstall(system: TargetSystem) -> None:
    system.check_access()
    if any(system.path(one).exists() for one in (system_files.UNIT, system_files.PACKAGE_UNIT)):
        system.call(system_files.STOP)
    for path in (*system_files.system_files(), system_files.DROP_IN):
        system.remove(path)
    system.call(system_files.FORGET)
    print(f"{FOLDER}, {SERVICE_STATE_DIR} and the user lullwatch are left in place.")
