"""lullwatch(1), made from the commands' own help."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from string import Template

from cyclopts import App

from lullwatch_host.cli.main import COMMANDS


def manual_page(app: App, version: str) -> str:
    page = Template(Path(__file__).with_name("files").joinpath("lullwatch.1").read_text())
    return page.substitute(version=version, date=date.today(), commands="\n".join(_commands(app)))


def _commands(app: App) -> Iterator[str]:
    """An option that several commands share is described under the first."""
    described = set()
    for name, (_, summary) in COMMANDS.items():
        yield from (f".SS lullwatch {_roff(name)}", _roff(summary))
        shared = []
        for argument in app[name].assemble_argument_collection(
            default_parameter=app.default_parameter, parse_docstring=True
        ):
            if not argument.show:
                continue
            flags, text = ", ".join(argument.names), argument.parameter.help or ""
            if (flags, text) in described:
                shared.append(flags)
                continue
            described.add((flags, text))
            value = "" if argument.is_flag() or not flags.startswith("-") else r" \fIVALUE\fR"
            yield from (".TP", rf"\fB{_roff(flags)}\fR{value}", _roff(text))
        if shared:
            yield from (".PP", _roff(f"As above: {', '.join(shared)}."))


def _roff(text: str) -> str:
    plain = " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-")
    return r"\&" + re.sub("`(.*?)`", r"\\fB\1\\fR", plain)
