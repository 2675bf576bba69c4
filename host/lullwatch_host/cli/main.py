"""The `lullwatch` command: finds the subcommand, and turns its errors into an exit status."""

import io
import logging
import os
import sys

from cyclopts import App, CycloptsError, Parameter

from lullwatch_host.cli import stopping
from lullwatch_host.cli.config import apply_config
from lullwatch_models.errors import InputError, LullwatchError

COMMANDS = {
    "demo": ("demo", "Watch the whole chain work on a simulated band."),
    "agent": ("agent.command", "Listen to a source, and advise a radio frame by frame."),
    "survey": ("survey.command", "Rank a band's channels, and say how predictable they are."),
    "record": ("record", "Save what a source hears: as a trace, or as SigMF."),
    "link": (
        "link.command",
        "Count the packets that a link would lose, with lullwatch and without.",
    ),
    "eval": ("eval.command", "Score the forecasts on a source, beside the baselines."),
    "train": ("bundles.train", "Fit both nets to your recordings, and write a bundle."),
    "reproduce": (
        "papers.command",
        "Redo the experiments of the NN-AMS and CSIT papers, and test their claims.",
    ),
    "flash": ("remote.flash", "Send a bundle to a running agent."),
    "rollback": ("remote.rollback", "Go back to the bundle that ran before."),
    "status": ("remote.status", "Ask a running agent how it is doing."),
    "monitor": ("remote.monitor", "Watch an agent's advice."),
    "history": ("history.command", "Say what the band and the link did, and what changed."),
    "book": ("remote.book", "Book a time to send, up to an hour ahead."),
    "pull": ("remote.pull", "Fetch the last ten minutes that an agent heard."),
    "fuse": ("fuse.command", "Combine several sensors' forecasts into one advice."),
    "doctor": ("doctor.command", "Check this machine and its dongle."),
    "install-service": ("service.command", "Run the agent at boot, under systemd."),
    "inspect": ("bundles.inspect", "Describe a bundle."),
    "plan": ("plan", "Print a preset plan to edit."),
    "arduino": ("arduino", "Write the library for Arduino and PlatformIO."),
}
"""The module whose `run` each command is, imported only when it is called, and its summary."""


def build_app() -> App:
    app = App(
        name="lullwatch",
        help="Tells a radio which channel will be quiet, and for how long.",
        version=_version,
        default_parameter=Parameter(negative=()),
        config=apply_config,
        result_action="return_value",
    )
    for place, (name, (module, summary)) in enumerate(COMMANDS.items()):
        app.command(f"lullwatch_host.{module}:run", name=name, help=summary, sort_key=place)
    return app


def run(arguments: list[str]) -> int:
    try:
        build_app()(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        command = f"{arguments[0]} " if arguments[0] in COMMANDS else ""
        return _fail(str(error), f"See `lullwatch {command}--help`.", status=2)
    except LullwatchError as error:
        return _fail(error.problem, error.fix, status=2 if isinstance(error, InputError) else 1)
    except (stopping.Stopped, KeyboardInterrupt):
        return _fail("Stopped before the end.", "Run it again for a result.", status=1)
    except BrokenPipeError:
        _discard_output()
    except OSError as error:
        _discard_output()
        return _fail(f"Input or output failed: {error}.", "Check the disk or device.", status=1)
    return 0


def main() -> None:
    # Our matrices are tiny, so BLAS threads would only cost memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="lullwatch: %(message)s", handlers=[_StderrHandler()])
    for part in ("lullwatch_host", "lullwatch_device"):
        logging.getLogger(part).setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal shows what it can. Files and pipes get UTF-8, as JSON and plans must be.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    stopping.catch_signals()
    sys.exit(run(sys.argv[1:]))


class _StderrHandler(logging.Handler):
    """Looks `sys.stderr` up each time, because a live view swaps it to keep its screen tidy."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def _version() -> str:
    from importlib.metadata import version  # It takes 2 MB.

    return version("lullwatch")


def _fail(problem: str, fix: str, status: int) -> int:
    print(f"lullwatch: {problem}\n  {fix}", file=sys.stderr)
    return status


def _discard_output() -> None:
    """Otherwise Python tries again to flush it on the way out, and complains."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
