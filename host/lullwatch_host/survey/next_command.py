"""The command to run after a survey."""

import os
import shlex
from dataclasses import replace

from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.agent.sources.opener import STANDARD_INPUT
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.survey.report import Report


def next_command(listening: Listening, options: ListenOptions, report: Report) -> str:
    command, duration_s = _choice(listening, options, report)
    name = listening.name
    name = f"./{name}" if name.startswith("-") and name != STANDARD_INPUT else name
    arguments = replace(options, duration_s=duration_s).arguments()
    return " ".join(map(_quoted, ["lullwatch", command, name, *arguments]))


def _choice(
    listening: Listening, options: ListenOptions, report: Report
) -> tuple[str, float | None]:
    """The command, and its `--duration`."""

    def part_s(seconds: float) -> float | None:
        """`link` and `eval` hold their source in memory, so they get only what was tried here."""
        return seconds if seconds < report.duration_s else options.duration_s

    if listening.is_live and report.needed_s:
        return "survey", report.needed_s
    # Where a silent channel is to be had, a link has nothing to gain.
    has_loss = report.recommendation and report.channels[0].lost
    if has_loss and any(one.lullwatch_gains for one in report.channels):
        return "link", None if listening.is_live else part_s(report.link_s)
    if listening.is_live:
        return "agent", None
    if report.verdict:
        return "eval", part_s(report.forecast_s)
    return "agent", listening.bounded_s(None)


def _quoted(word: str) -> str:
    """What a terminal can't show is spelt out in bytes, so that the command can still be pasted."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'{}'".format("".join(f"\\x{byte:02x}" for byte in os.fsencode(word)))
