"""What `lullwatch link --sleepers` prints and dumps."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from lullwatch_device.system.output_file import write_output
from lullwatch_host.display.terminal import console, facts, number, print_json, table
from lullwatch_host.link.sleepers import SleeperStudy
from lullwatch_sim.sleepers.network import Access, Sleepers
from lullwatch_sim.sleepers.scores import (
    CARRIED_SHARE,
    FIGURES,
    SleeperScore,
)

Z_95 = 1.96
TITLES = {
    Access.BOOKED: "lullwatch",
    Access.TDMA: "booking, no forecast",
    Access.CSMA: "CSMA-CA",
    Access.ALOHA: "ALOHA",
}
COLUMNS = {
    "first_try": ("through at\nfirst try", ".1%"),
    "delivered": ("delivered", ".1%"),
    "neighbour_collisions_per_try": ("tries that hit\na neighbour", ".1%"),
    "own_collisions_per_try": ("or another\nnode", ".1%"),
    "tries_per_delivered": ("tries per\nreport", ".2f"),
    "energy_mj_per_delivered": ("mJ per\nreport", ".1f"),
}
TOTALS = ("packets", "tries", "collisions", "neighbour_collisions", "own_collisions")


def show_sleepers(study: SleeperStudy, dump: Path | None, json: bool) -> None:
    if dump:
        write_output(dump, _dump(study))
    if json:
        print_json(sleepers_json(study))
    else:
        console().print(*_text(study), sep="\n")


def _text(study: SleeperStudy) -> list[RenderableType]:
    return [
        facts(_circumstances(study)),
        "",
        sleepers_table(study),
        "",
        "Tries and energy are per delivered report. Any overlap is a loss. No neighbour reacts.",
        f"Nodes carried is the most of which {CARRIED_SHARE:.0%} get through at the first try, "
        "with half of them hidden from the rest.",
        *_calibration(study.scores[Access.BOOKED]),
        "",
        Text(sleepers_verdict(study), "bold"),
    ]


def _circumstances(study: SleeperStudy) -> Iterator[tuple[str, str]]:
    one, seeds = study.sleepers, len(study.runs)
    yield "source", f"{study.source}: {study.duration_s:,.0f} s, on its quietest channel"
    yield "network", describe(one) + one.hidden * ", half of them hidden from the rest"
    yield "faults", f"clocks out by up to {one.clock_ppm} ppm, {one.reply_loss:.1%} of replies lost"
    reports = study.scores[Access.BOOKED].counts["packets"]
    yield (
        "scored",
        f"{reports:,} reports from {study.from_s:.5g} s on, with {seeds} seed{'s' * (seeds > 1)}",
    )


def describe(one: Sleepers) -> str:
    return (
        f"{one.nodes} node{'s' * (one.nodes > 1)}, each with {one.packet_ms:g} ms to send every "
        f"{one.report_ms / 1000:g} s, within {one.window_ms / 1000:g} s"
    )


def sleepers_table(study: SleeperStudy, figures: tuple[str, ...] = tuple(COLUMNS)) -> Table:
    grid = table("", [*(COLUMNS[name][0] for name in figures), "nodes\ncarried"], [])
    for access, score in study.scores.items():
        cells = (number(score.figure(name), COLUMNS[name][1]) for name in figures)
        style = "bold" if access is Access.BOOKED else None
        grid.add_row(TITLES[access], *cells, str(study.carried[access]), style=style)
    return grid


def _calibration(score: SleeperScore) -> Iterator[str]:
    if (given := score.figure("risk_given")) is not None:
        met = score.figure("risk_met")
        yield f"The bookings were given a mean risk of {given:.1%}, and {met:.1%} met a neighbour."


def sleepers_verdict(study: SleeperStudy) -> str:
    """From delivery first, and then from first tries, as far as luck doesn't explain them."""
    ours, csma, tdma = (study.scores[one] for one in (Access.BOOKED, Access.CSMA, Access.TDMA))
    if _lead(ours, csma, "delivered") < 0 or _lead(ours, csma, "first_try") < 0:
        return "Booking does worse than CSMA-CA here."
    if not _lead(ours, csma, "first_try"):
        return "Booking shows no sure gain over CSMA-CA here."
    lost, rival, plain = (1 - (one.figure("first_try") or 0) for one in (ours, csma, tdma))
    words = f"Booking gains here: {lost:.1%} of first tries fail, against {rival:.1%} with CSMA-CA."
    if _lead(ours, tdma, "first_try") > 0:
        return f"{words} Without the forecast it would be {plain:.1%}."
    return f"{words} That comes from keeping the nodes apart, and not from the forecast."


def _lead(ours: SleeperScore, theirs: SleeperScore, name: str) -> float:
    """The difference between two shares of the reports, or 0 if it may be luck."""
    mine, other = ours.figure(name) or 0, theirs.figure(name) or 0
    variance = (mine * (1 - mine) + other * (1 - other)) / max(ours.counts["packets"], 1)
    return mine - other if abs(mine - other) > Z_95 * math.sqrt(variance) else 0


def sleepers_json(study: SleeperStudy) -> dict[str, Any]:
    schemes = {
        access.value: {total: score.counts[total] for total in TOTALS}
        | {figure: score.figure(figure) for figure in FIGURES}
        | {"nodes_carried": study.carried[access]}
        for access, score in study.scores.items()
    }
    return {
        "source": study.source,
        "duration_s": study.duration_s,
        "score_from_s": study.from_s,
        **asdict(study.sleepers),
        "seeds": list(study.runs),
        "schemes": schemes,
        "verdict": sleepers_verdict(study),
    }


def _dump(study: SleeperStudy) -> bytes:
    rows = ["scheme,seed,packet,kind,arrived_ms,start_ms,length_ms,channel,station\n"]
    for seed, (channel, played) in study.runs.items():
        for access, reports in played.items():
            rows += (
                f"{access},{seed},{packet},data,{report.opens_ms:.6f},{one.start_ms:.6f},"
                f"{study.sleepers.packet_ms:.6f},{channel},{report.station}\n"
                for packet, report in enumerate(reports)
                for one in report.tries
            )
    return "".join(rows).encode()
