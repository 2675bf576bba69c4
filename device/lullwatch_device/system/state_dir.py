"""The folder where one agent keeps its bundles and offers its local ports."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lullwatch_models.errors import RunError

SERVICE_STATE_DIR = Path("/var/lib/lullwatch")
PORT_NAME = "port"
SOCKET_NAME = "socket"
KISS_NAME = "kiss"
LOCK_TRIES = 5
"""A client that looks for the agent holds the lock for an instant."""


def default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "lullwatch").expanduser()


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Holds the folder for this agent. The claim ends with the process, however that ends."""
    try:
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        problem = f"The state directory {folder} can't be used: {error.strerror}."
        raise RunError(problem, "Name another with `--state-dir`.") from error
    try:
        for _ in range(LOCK_TRIES):
            if _lock(fd, fcntl.LOCK_EX):
                break
            time.sleep(0.02)
        else:
            problem = f"Another agent is using the state directory {folder}."
            raise RunError(problem, "Give each agent its own with `--state-dir`.")
        yield
    finally:
        os.close(fd)


def claimed_folders() -> list[Path]:
    """Of the agents running here. A dead agent's link may now lead to somebody's terminal."""
    folders = dict.fromkeys((default_state_dir(), SERVICE_STATE_DIR))
    return [folder for folder in folders if is_claimed(folder)]


def is_claimed(folder: Path) -> bool:
    try:
        fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except PermissionError:
        return True  # It may well be, and opening its port will say what is wrong.
    except OSError:
        return False
    try:
        return not _lock(fd, fcntl.LOCK_SH)
    finally:
        os.close(fd)


def _lock(fd: int, kind: int) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
