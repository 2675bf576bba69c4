"""Standard output and the log, for commands whose advice must never wait for either."""

import io
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stderr
from typing import TypeAlias

from lullwatch_device.agent.outlet import Outlet
from lullwatch_device.system.fault_log import FaultLog

log = logging.getLogger(__name__)

WAITING_LINES = 256
"""Rides out a reader that pauses for a few seconds. Older advice is of no use to anyone."""

Print: TypeAlias = Callable[[Callable[[], bytes | None]], None]
"""Takes what makes a line, and not the line, because a line's times hold only as it is written."""


def print_now(make_line: Callable[[], bytes | None]) -> None:
    """One write for each line, so that a stop never leaves half of one."""
    line = make_line() or b""
    while line:
        line = line[os.write(sys.stdout.fileno(), line) :]


@contextmanager
def printing_aside(is_only_output: bool) -> Iterator[Print]:
    """A closed pipe ends the command. So does a failed write, if nothing else gets the advice."""
    outlet, faults = Outlet(print_now, WAITING_LINES), FaultLog(log)

    def put(make_line: Callable[[], bytes | None]) -> None:
        if error := outlet.error:
            if is_only_output or isinstance(error, BrokenPipeError):
                raise error
            problem = f"Standard output can't be written: {error.strerror}."
            faults.warn(problem, "Advice goes on through the other outputs.", time.monotonic())
        dropped = outlet.dropped
        outlet.put(make_line)
        if outlet.dropped > dropped:
            problem = "Nothing is reading standard output."
            faults.warn(problem, "Its advice is being dropped.", time.monotonic())

    with closing(outlet):
        yield put


class _OutletHandler(logging.Handler):
    def __init__(self, outlet: Outlet[logging.LogRecord]) -> None:
        super().__init__()
        self._outlet = outlet

    def emit(self, record: logging.LogRecord) -> None:
        self._outlet.put(record)


@contextmanager
def logging_aside() -> Iterator[None]:
    root = logging.getLogger()
    handlers = root.handlers

    def write(record: logging.LogRecord) -> None:
        for handler in handlers:
            handler.emit(record)  # Not `handle`, whose lock Python takes on its way out.

    outlet = Outlet(write, WAITING_LINES)
    root.handlers = [_OutletHandler(outlet)]
    # Python can't exit while a thread is stuck inside a buffered file, so this has no buffer.
    raw = io.FileIO(sys.stderr.fileno(), "w", closefd=False)
    unbuffered = io.TextIOWrapper(raw, errors="backslashreplace", write_through=True)
    try:
        with redirect_stderr(unbuffered), closing(outlet):
            yield
    finally:
        root.handlers = handlers
