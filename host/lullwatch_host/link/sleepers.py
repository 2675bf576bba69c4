"""`lullwatch link --sleepers`: its options, its runs, and what it prints and dumps."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

from cyclopts import Group, Parameter
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from lullwatch_device.values.booking import MAX_AHEAD_MS, MAX_CLOCK_PPM, MAX_LENGTH_MS
from lullwatch_host.cli.options import Share
from lullwatch_host.display.terminal import facts, number, table
from lullwatch_models.errors import InputError
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.sleepers.network import Access, NodeReport, Sleepers
from lullwatch_sim.sleepers.scores import (
    CARRIED_SHARE,
    FIGURES,
    MAX_NODES,
    SleeperScore,
    SleeperTrials,
)

REPLY_LOSS = 0.01
MAX_REPORTS = 500_000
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


def _from(least: float, most: float) -> Parameter:
    def check(_: type, value: float | None) -> None:
        if value is not None and not least <= value <= most:
            raise ValueError(f"It must be from {least:g} to {most:g}.")

    return Parameter(validator=check)


@Parameter(name="*", group=Group("A network of sleeping nodes", sort_key=2))
@dataclass(frozen=True)
class SleeperOptions:
    sleepers: Annotated[int | None, _from(1, MAX_NODES)] = None
    """Instead of one link, play so many nodes, whose base books their reports."""
    report_s: Annotated[float, _from(0.1, MAX_AHEAD_MS / 1000)] = 60
    """Each node has one report in this time."""
    window_s: Annotated[float | None, _from(0.001, 600)] = None
    """A report may go this long after it falls due. By default 10 s, or the period if shorter."""
    clock_ppm: Annotated[int, _from(0, MAX_CLOCK_PPM)] = 20
    """The most that a node's clock is out."""
    reply_loss: Annotated[Share, _from(0, 1)] = None
    """The share of the base's replies that are lost, besides collisions. By default 1%."""
    hidden: bool = False
    """Half of the nodes can't hear the other half."""

    def network(self, packet_ms: float, retries: int, turnaround_ms: float) -> Sleepers:
        if packet_ms > MAX_LENGTH_MS:
            problem = f"An exchange of {packet_ms:g} ms is too long to book."
            raise InputError(problem, f"Use a `--packet-ms` of {MAX_LENGTH_MS} or less.")
        sleepers = Sleepers(
            self.sleepers or 0,
            round(1000 * self.report_s),
            round(1000 * (self.window_s or min(10, self.report_s))),
            packet_ms,
            self.clock_ppm,
            REPLY_LOSS if self.reply_loss is None else self.reply_loss,
            retries,
            turnaround_ms,
            self.hidden,
        )
        sleepers.node(0)  # Refuses what the node would.
        return sleepers


@dataclass
class SleeperStudy:
    source: str
    sleepers: Sleepers
    duration_s: float
    from_s: float
    """Reports that fall due sooner are played, but not scored."""
    scores: dict[Access, SleeperScore] = field(default_factory=dict)
    carried: dict[Access, int] = field(default_factory=dict)
    runs: dict[int, tuple[int, dict[Access, list[NodeReport]]]] = field(default_factory=dict)
    """By seed: the channel, and each scheme's reports."""

    def __post_init__(self) -> None:
        one = self.sleepers
        if self.from_s + (one.report_ms + one.window_ms + one.packet_ms) / 1000 > self.duration_s:
            raise InputError(
                f"The source lasts {self.duration_s:g} s. That leaves no whole period of "
                f"{one.report_ms / 1000:g} s, with its window, after {self.from_s:g} s, when "
                "scoring starts.",
                "Use a longer source or `--duration`, or a lower `--report-s` or `--score-from`.",
            )
        if (reports := one.nodes * self.duration_s * 1000 / one.report_ms) > MAX_REPORTS:
            raise InputError(
                f"That is {reports:,.0f} reports, and the limit is {MAX_REPORTS:,}.",
                f"Use `--duration {int(self.duration_s * MAX_REPORTS / reports)}`.",
            )

    def add(self, recording: Recording, seed: int) -> None:
        trials, from_ms = SleeperTrials(recording, seed), 1000 * self.from_s
        played = {access: trials.play(access, self.sleepers) for access in Access}
        for access, reports in played.items():
            scored = (one for one in reports if one.opens_ms >= from_ms)
            self.scores.setdefault(access, SleeperScore()).add(scored, self.sleepers)
            if not self.runs:
                self.carried[access] = trials.nodes_carried(access, self.sleepers, from_ms)
        self.runs[seed] = trials.channel, played


def sleepers_text(study: SleeperStudy) -> list[RenderableType]:
    return [
        facts(_circumstances(study)),
        "",
        sleepers_table(study),
        "",
        "Tries and energy are per delivered report. Any overlap counts as a loss.",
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


def sleepers_dump(study: SleeperStudy) -> bytes:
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
