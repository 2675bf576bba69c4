"""The errors that reach users, split by what the user can do next."""

import shlex
import sys


class LullwatchError(Exception):
    """Says what failed and why (`problem`), then what to do about it (`fix`)."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem} {self.fix}"


class InputError(LullwatchError):
    """A file or option is wrong, and the same command would fail again. Exit status 2."""


class RunError(LullwatchError):
    """A device, peer or disk failed, and the same command may work later. Exit status 1."""


def missing_extra(need: str, extra: str) -> RunError:
    """pip finds the copy of lullwatch that is running, wherever that came from, and adds to it."""
    problem = f"{need}, which is not installed."
    if sys.prefix.endswith("/usr/lib/lullwatch"):
        fix = f'On a PC, run `pip install ".[{extra}]"` in a clone of lullwatch.'
        return RunError(f"{problem} The Debian package leaves it out.", fix)
    command = f'{shlex.quote(sys.executable)} -m pip install "lullwatch[{extra}]"'
    return RunError(problem, f"Run `{command}`.")
