"""Standard output and the log, for commands whose advice must never wait for either."""

import io
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TypeAlias

from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.system.worker import Worker

log = logging.getLogger(__name__)

WAITING_LINES = 256
"""Rides out a reader that pauses for a few seconds. Older advice is of no use to anyone."""
PATIENCE_S = 1.0
"""At the end, a reader who takes nothing for this long is not waited for."""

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
    worker, faults = Worker(WAITING_LINES), FaultLog(log)
    error: OSError | None = None

    def write(make_line: Callable[[], bytes | None]) -> None:
        nonlocal error
        try:
            print_now(make_line)
            error = None
        except OSError as raised:
            error = raised

    def put(make_line: Callable[[], bytes | None]) -> None:
        if failure := error:
            if is_only_output or isinstance(failure, BrokenPipeError):
                raise failure
            problem = f"Standard output can't be written: {failure.strerror}."
            faults.warn(problem, "Advice goes on through the other outputs.", time.monotonic())
        dropped = worker.dropped
        worker.submit(lambda: write(make_line))
        if worker.dropped > dropped:
            problem = "Nothing is reading standard output."
            faults.warn(problem, "Its advice is being dropped.", time.monotonic())

    try:
        yield put
    finally:
        worker.finish(PATIENCE_S)


class _HandlerAside(logging.Handler):
    def __init__(self, handlers: list[logging.Handler]) -> None:
        super().__init__()
        self.worker = Worker(WAITING_LINES)
        self._handlers = handlers

    def emit(self, record: logging.LogRecord) -> None:
        self.worker.submit(lambda: self._write(record))

    def _write(self, record: logging.LogRecord) -> None:
        for handler in self._handlers:
            handler.emit(record)  # Not `handle`, whose lock Python takes on its way out.


@contextmanager
def logging_aside() -> Iterator[None]:
    root = logging.getLogger()
    handlers = root.handlers
    aside = _HandlerAside(handlers)
    root.handlers = [aside]
    # Python can't exit while a thread is stuck inside a buffered file, so this has no buffer.
    raw = io.FileIO(sys.stderr.fileno(), "w", closefd=False)
    unbuffered = io.TextIOWrapper(raw, errors="backslashreplace", write_through=True)
    with redirect_stderr(unbuffered):
        try:
            yield
        finally:
            aside.worker.finish(PATIENCE_S)
            root.handlers = handlers
