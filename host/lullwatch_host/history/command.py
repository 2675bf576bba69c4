"""`lullwatch history`."""

import logging
import math
import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lullwatch_device.history.database import RECEIVER_FILE, REPLAY_FILE, HistoryFile
from lullwatch_device.history.entries import DAY_S, local_time
from lullwatch_device.history.overview import HistoryReader, overview
from lullwatch_device.system.output_file import check_output, write_output, write_pieces
from lullwatch_device.system.state_dir import SERVICE_STATE_DIR, default_state_dir, is_claimed
from lullwatch_host.cli.options import Flag, Force, Json
from lullwatch_host.display.terminal import console, print_json
from lullwatch_host.history.dates import moment_s
from lullwatch_host.history.rows import csv_pieces
from lullwatch_host.history.summary import HistorySummary, summarise
from lullwatch_host.history.views import report, terminal_view
from lullwatch_models.errors import InputError, LullwatchError

log = logging.getLogger(__name__)

USUAL_SPAN_S = 7 * DAY_S


def run(
    *,
    since: str | None = None,
    until: str | None = None,
    state_dir: Path | None = None,
    replays: Flag = False,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Say what the band and the link did, and what changed. The agent need not be running.

    Parameters
    ----------
    since
        A time ago, such as 12h or 7d, or a date, such as 2027-01-31 or 2027-01-31T14:30. By
        default, 7 days before the end.
    until
        Likewise. A date with no time includes that day. By default, the end of the record.
    state_dir
        The agent's. By default, yours or the service's, whichever has a receiver's record.
    replays
        Show the record of replays and scenarios, even if there is a receiver's.
    output
        Also write each minute to a `.csv` file, or a report to a `.html` file.
    """
    if output:
        if output.suffix.lower() not in (".csv", ".html", ".htm"):
            raise InputError(f"{output} names no known format.", "End it in .csv or .html.")
        check_output(output, force)
    until_s = math.inf if until is None else moment_s("--until", until, whole_day=True)
    since_s = None if since is None else moment_s("--since", since, whole_day=False)
    if since_s is not None and since_s >= until_s:
        problem = f"`--since` is {_day(since_s)}, which is not before `--until`, {_day(until_s)}."
        raise InputError(problem, "Swap them, or give `--since` as a date.")
    file = _find(state_dir, replays)
    history, is_live = HistoryReader(file), file.path.name == RECEIVER_FILE
    extent = history.extent()
    if since_s is None:
        since_s = min([until_s, *extent[1:]]) - USUAL_SPAN_S

    found = overview(history, since_s, until_s)
    summary = summarise(found, is_live) if found else HistorySummary(is_live)
    if output and output.suffix.lower() == ".csv":
        write_pieces(output, csv_pieces(history, since_s, until_s))
    elif output:
        write_output(output, report(summary, found))
    if json:
        print_json(summary)
    elif found:
        console().print(*terminal_view(summary), sep="\n")
    else:
        record = f" The record runs from {' to '.join(map(_day, extent))}." if extent else ""
        console().print(f"Nothing is recorded in that range.{record}")


def _find(state_dir: Path | None, replays: bool) -> HistoryFile:
    """A receiver's record comes before any other, and then the one that was written last."""
    folders = [state_dir] if state_dir else [default_state_dir(), SERVICE_STATE_DIR]
    for folder in folders:
        if os.access(folder, os.R_OK) and is_claimed(folder):
            _have_it_saved(folder)
    readable = [one for one in folders if os.access(one, os.X_OK)]
    for name in (REPLAY_FILE,) if replays else (RECEIVER_FILE, REPLAY_FILE):
        if paths := [folder / name for folder in readable if (folder / name).exists()]:
            return HistoryFile(max(paths, key=lambda path: path.stat().st_mtime))
        for folder in folders:
            if folder not in readable and folder.is_dir():
                fix = "Use `sudo`, join the group that owns it, or name another `--state-dir`."
                raise InputError(f"You may not read the state directory {folder}.", fix)
    kind = " of replays" * replays
    raise InputError(
        f"There is no history{kind} in {' or '.join(map(str, folders))}.",
        "An agent keeps one in its state directory. Name that with `--state-dir`.",
    )


def _have_it_saved(folder: Path) -> None:
    """A running agent holds its last minutes in memory, to spare the card."""
    from lullwatch_host.remote.client import connected
    from lullwatch_host.remote.ports import PortOptions

    try:
        with connected(PortOptions(state_dir=folder)) as remote:
            remote.save_history()
    except LullwatchError as error:
        log.warning("The last minutes may be missing. %s", error.problem)


def _day(at_s: float) -> str:
    return f"{local_time(at_s):%Y-%m-%d %H:%M %Z}"
