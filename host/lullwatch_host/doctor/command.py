"""`lullwatch doctor`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rich.table import Table
from rich.text import Text

from lullwatch_device.agent.sources.table import RECEIVERS
from lullwatch_host.cli.options import Json, ListenOptions, SourceName
from lullwatch_host.display.terminal import console, print_json, printable
from lullwatch_host.doctor.crystal import check_crystal
from lullwatch_host.doctor.finding import Finding, Level, Machine
from lullwatch_host.doctor.pi import check_pi, header_uart
from lullwatch_host.doctor.port import check_modem, check_port
from lullwatch_host.doctor.reception import check_reception, state_folders
from lullwatch_host.doctor.soapy import check_soapy
from lullwatch_host.doctor.software import check_driver, check_runtime
from lullwatch_host.doctor.usb import check_usb
from lullwatch_models.errors import RunError

DEFAULT_PLAN = "pmr446"
_STYLES = {Level.OK: "green", Level.WARNING: "yellow", Level.PROBLEM: "bold red"}


def run(
    source: SourceName = "rtlsdr:",
    /,
    *,
    serial: str | None = None,
    kiss: str | None = None,
    state_dir: Path | None = None,
    json: Json = False,
    options: ListenOptions = ListenOptions(),
) -> None:
    """Check this machine and its receiver, and say how to mend what is wrong.

    Give your `--plan` and `--gain`, so that it listens as the agent will. What it hears becomes
    the quiet floor that the agent compares with, so run it while the band is not jammed.
    It also measures the error of the crystal, which takes 10 to 20 seconds.

    Parameters
    ----------
    serial
        The port that the agent will use. On a Pi, by default, the one on pins 8 and 10.
    kiss
        The port of the KISS modem. By default, the one that the service is set to use.
    state_dir
        The agent's state directory. By default, yours and the service's.
    """
    options.merged_plan()
    findings = [*_findings(source, serial, state_dir, options), *check_modem(Machine(), kiss)]
    if json:
        print_json({"findings": findings})
    else:
        grid = Table.grid(padding=(0, 2))
        for one in findings:
            text = printable(one.text) + (f"\n→ {one.fix}" if one.fix else "")
            grid.add_row(Text(one.level, _STYLES[one.level]), one.check, text)
        console().print(grid)
    if problems := sum(one.level == Level.PROBLEM for one in findings):
        raise RunError(
            f"The agent can't work with {problems} of these.", "Each has its fix beside it."
        )


def _findings(
    source: str, port: str | None, state_dir: Path | None, options: ListenOptions
) -> Iterator[Finding]:
    machine = Machine()
    yield from check_runtime()
    scheme, colon, address = source.partition(":")
    scheme = scheme.lower() if colon else ""
    if scheme == "rtlsdr":
        yield from check_driver()
        yield from check_usb(machine)
    if scheme in ("rtlsdr", "soapy"):
        yield from check_soapy(machine, address if scheme == "soapy" else None)
    yield from check_pi(machine)
    header = header_uart(machine)
    port = port or (header if header and machine.path(header).exists() else None)
    if port and "://" not in port:
        yield from check_port(machine, port)

    is_live = scheme in RECEIVERS
    if is_live and not (options.plan or options.center_hz):
        options = replace(options, plan=DEFAULT_PLAN)
    reception = list(check_reception(source, replace(options, iq=True), state_dir))
    yield from reception
    if is_live and not any(one.level == Level.PROBLEM for one in reception):
        yield from check_crystal(source, options.settings(), state_folders(state_dir))
