"""`lullwatch install-service`."""

import logging
import os
import shlex
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lullwatch_device.config.plan import plan_path, preset_names
from lullwatch_device.services.listener import split_address
from lullwatch_device.system.output_file import write_output
from lullwatch_device.system.state_dir import KISS_NAME, SERVICE_STATE_DIR, default_state_dir
from lullwatch_host.agent.kiss import KissOptions
from lullwatch_host.cli.config import SERVICE_CONFIG
from lullwatch_host.cli.options import Flag, Force, ListenOptions, SourceName, positive
from lullwatch_host.doctor.finding import Machine
from lullwatch_host.doctor.pi import check_not_debug_header, check_service_ports
from lullwatch_host.service import system_files
from lullwatch_host.service.measurements import copy_measurements
from lullwatch_models.errors import InputError, RunError

log = logging.getLogger(__name__)


def run(
    source: SourceName = "rtlsdr:",
    /,
    *,
    plan: str | None = None,
    serial: str | None = None,
    radio: str | None = None,
    baud: int | None = None,
    packet_ms: Annotated[float | None, Parameter(validator=positive)] = None,
    gain: float | None = None,
    ppm: int | None = None,
    metrics: str | None = None,
    web: str | None = None,
    dry_run: Flag = False,
    uninstall: Flag = False,
    force: Force = False,
    root: Path | None = None,
    kiss: KissOptions = KissOptions(),
) -> None:
    """Run the agent at boot, as a hardened systemd service.

    The agent's options go into /etc/lullwatch/agent.toml, where you can add any others.

    Parameters
    ----------
    plan
        A preset's name, or a TOML file to copy beside the configuration.
    serial
        The port for advice and management.
    radio
        A port for advice only.
    baud
        The ports' speed.
    packet_ms
        The length of your radio's packets, which sets the slot and the frame.
    gain
        The tuner's gain in dB.
    ppm
        The tuner's frequency error.
    metrics
        Serve Prometheus metrics on this PORT or HOST:PORT.
    web
        Serve the live page on this PORT of loopback, or on HOST:PORT, such as 0.0.0.0:8080.
    dry_run
        Print the files and commands, and change nothing.
    uninstall
        Stop and remove the service. Its configuration, user and stored bundles stay.
    root
        Write the files under this folder, such as a mounted image, and run no command.
    """
    system = _System(root, dry_run)
    if uninstall:
        _uninstall(system)
        return
    listening = ListenOptions(plan=plan, packet_ms=packet_ms, gain_db=gain, ppm=ppm)
    _check_listening(listening, kiss)
    kiss.check_apart_from(serial, radio)
    options = {"serial": serial, "radio": radio, "baud": baud, "gain": gain, "ppm": ppm}
    for option, address in (("--metrics", metrics), ("--web", web)):
        if address:
            split_address(option, address)
    options |= {"packet_ms": packet_ms, "metrics": metrics, "web": web, **kiss.given()}
    own = _configuration(source, plan, options)
    if system.path(SERVICE_CONFIG).exists() and not force:
        if plan or source != "rtlsdr:" or any(one is not None for one in options.values()):
            raise InputError(f"{SERVICE_CONFIG} exists.", "Edit it, or replace it with `--force`.")
        own = {}
    elif not plan and not source.startswith("sim:"):
        problem = "The service needs to be told what to listen to."
        fix = f"Add `--plan` with a TOML file, or one of: {', '.join(preset_names())}."
        system.insist(InputError(problem, fix))
    machine = Machine(root or Path("/"))
    ports = (serial, radio, kiss.kiss)
    given = (one for port in ports for one in check_not_debug_header(machine, port or ""))
    for finding in given if own else check_service_ports(machine):
        system.insist(InputError(finding.text, finding.fix or ""))
    packaged = system.path(system_files.PACKAGE_UNIT).exists()
    _install(system, own if packaged else system_files.system_files() | own)
    if kiss.kiss:
        link = SERVICE_STATE_DIR / KISS_NAME
        print(f"Point your KISS application at {link}, and add its user to the group lullwatch.")


def _check_listening(listening: ListenOptions, kiss: KissOptions) -> None:
    """A mistake is easier to see now than in the journal."""
    table = kiss.fit(listening).merged_plan().channels
    if kiss.kiss and table and not table.around_center:
        channels = table.resolve()
        kiss.channel(channels.centers_hz, channels.names)


def _configuration(
    source: str, plan: str | None, options: Mapping[str, str | float | None]
) -> dict[Path, str]:
    own = {}
    if plan and plan.lower() not in preset_names():
        own[system_files.PLAN], plan = (
            plan_path(plan).read_text("utf-8-sig"),
            str(system_files.PLAN),
        )
    return own | {
        SERVICE_CONFIG: system_files.config_text({"source": source, "plan": plan, **options})
    }


@dataclass(frozen=True)
class _System:
    root: Path | None
    dry_run: bool

    def path(self, path: Path) -> Path:
        return self.root / path.relative_to("/") if self.root else path

    def insist(self, error: Exception) -> None:
        """A dry run goes on, to show the rest."""
        if not self.dry_run:
            raise error
        log.warning("%s", error)

    def check_access(self) -> None:
        if self.root or self.dry_run:
            return
        if not Path("/run/systemd/system").is_dir():
            raise RunError("systemd is not running here.", "`--dry-run` shows what would be done.")
        if os.geteuid():
            raise RunError("Only root may change services.", "Run it again with `sudo`.")

    def write(self, path: Path, text: str) -> None:
        print(f"{'Would write' if self.dry_run else 'Writing'} {self.path(path)}")
        if self.dry_run:
            print(text)
            return
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        write_output(self.path(path), text.encode())

    def remove(self, path: Path) -> None:
        print(f"{'Would remove' if self.dry_run else 'Removing'} {self.path(path)}")
        if not self.dry_run:
            self.path(path).unlink(missing_ok=True)

    def call(self, commands: Iterable[Sequence[str]]) -> None:
        for command in () if self.root else commands:
            print(f"{'Would run' if self.dry_run else 'Running'} {shlex.join(command)}", flush=True)
            if not self.dry_run and subprocess.run(command).returncode:
                raise RunError(f"`{shlex.join(command)}` failed.", "Mend that, and run this again.")


def _install(system: _System, files: Mapping[Path, str]) -> None:
    system.check_access()
    if not system.root and (folder := system_files.closed_folder()):
        problem = f"lullwatch is installed under {folder}, which the service's user can't enter."
        system.insist(RunError(problem, "Install it into a virtual environment under /opt."))
    os.umask(0o022)  # The service's user has to read these.
    for path, text in files.items():
        system.write(path, text)
    if not system.dry_run and not system.root:
        for path in copy_measurements(default_state_dir(), SERVICE_STATE_DIR):
            print(f"Copied {path} to {SERVICE_STATE_DIR}")
    system.call(system_files.START)
    if not system.dry_run and not system.root:
        print("The agent is starting. See `journalctl -u lullwatch` and `sudo lullwatch status`.")


def _uninstall(system: _System) -> None:
    system.check_access()
    if system.path(system_files.UNIT).exists():
        system.call(system_files.STOP)
    for path in system_files.system_files():
        system.remove(path)
    system.call(system_files.FORGET)
    print(f"{SERVICE_CONFIG.parent}, {SERVICE_STATE_DIR} and the user lullwatch are left in place.")
