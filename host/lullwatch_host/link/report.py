"""What `lullwatch link` prints and writes."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from lullwatch_device.follower.steps import FURTHEST_MS
from lullwatch_host.display.terminal import NOTHING, facts, table
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import UNKNOWN
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import CONTROL
from lullwatch_sim.link.schemes import CSMA, MOVING, OURS, TITLES
from lullwatch_sim.link.scores import (
    COLLISIONS,
    DELAY,
    DELIVERED,
    FIGURES,
    FIRST_TRY,
    NEIGHBOUR_COLLISIONS,
    OWN_COLLISIONS,
    Estimate,
    Score,
)
from lullwatch_sim.link.study import Study
from lullwatch_sim.link.verdict import NO_LOSS_SHOWN, LinkFinding, LinkVerdict, verdict, weigh

COLUMNS = {
    DELIVERED: ("delivered\nin time, %", 100, 1),
    COLLISIONS: ("collisions\nper try, %", 100, 1),
    DELAY: ("mean\ndelay, ms", 1, 0),
    "air_ms_per_delivered": ("on air, ms\nper packet", 1, 1),
    "energy_mj_per_delivered": ("energy, mJ\nper packet", 1, 2),
    "spoilt_per_packet": ("bursts spoilt\nper 100", 100, 1),
    FIRST_TRY: ("at the first\ntry, %", 100, 1),
    NEIGHBOUR_COLLISIONS: ("tries that hit\na neighbour, %", 100, 1),
    OWN_COLLISIONS: ("or another\nnode, %", 100, 1),
    "tries_per_delivered": ("tries\nper packet", 1, 2),
}
"""For each figure: its heading, what it is multiplied by, and its decimals."""
LEGEND = "Under each figure is its 95% interval. Costs are per delivered packet."
NOTABLE_UNKNOWN = 0.005


@dataclass(frozen=True)
class StudyReport(ABC):
    """What the text, the page, the plot and the JSON are made from."""

    source: str
    air: Air
    study: Study
    shows_loss: bool = field(default=True, kw_only=True)
    """If the source can't, there are no figures."""

    columns: ClassVar[tuple[str, ...]]
    figures: ClassVar[Collection[str]] = FIGURES
    totals: ClassVar[tuple[str, ...]] = ("packets", "tries", "collisions", "control")
    glossary: ClassVar[str]
    """For the page: what the schemes are."""

    @property
    def scores(self) -> dict[str, Score]:
        return self.study.scores if self.shows_loss else {}

    @property
    def verdict(self) -> LinkVerdict:
        return verdict(self.scores) if self.shows_loss else NO_LOSS_SHOWN

    @property
    def unknown_share(self) -> float:
        return float(np.mean(self.air.recording.labels == UNKNOWN))

    @abstractmethod
    def title(self, scheme: str) -> str: ...

    @abstractmethod
    def circumstances(self) -> Iterator[tuple[str, str]]: ...

    @abstractmethod
    def comparisons(self) -> Iterator[str]: ...

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Its own keys of the JSON."""

    @property
    def assumptions(self) -> str:
        if self.air.reacts:
            return "Any overlap with a burst counts as a loss. Some of the neighbours react to us."
        return (
            "Any overlap with a burst counts as a loss, and recorded neighbours don't react to us."
        )

    def caveats(self) -> Iterator[str]:
        yield self.assumptions
        if (unknown_share := self.unknown_share) >= NOTABLE_UNKNOWN:
            yield (
                f"{unknown_share:.0%} of the source is unknown. That counts as clear for every "
                "scheme, so all would collide more."
            )


@dataclass(frozen=True)
class LinkReport(StudyReport):
    horizon: Horizon
    models: dict[str, str] = field(default_factory=dict)
    """If bundles are compared: the name of each one, by its scheme."""

    columns = (
        *(DELIVERED, COLLISIONS, DELAY),
        *("air_ms_per_delivered", "energy_mj_per_delivered", "spoilt_per_packet"),
    )
    glossary = "The clairvoyant knows the future, so no radio can do better."

    @property
    def scores(self) -> dict[str, Score]:
        """With one channel, the rivals that change channel have nothing of their own to show."""
        scores, alone = super().scores, self.air.channels == 1
        return {name: one for name, one in scores.items() if not (alone and name in MOVING)}

    def title(self, scheme: str) -> str:
        return f"{OURS}, {self.models[scheme]}" if scheme in self.models else TITLES[scheme]

    def settings(self) -> dict[str, Any]:
        return {"channels": self.air.channels, **asdict(self.horizon), "models": self.models}

    def circumstances(self) -> Iterator[tuple[str, str]]:
        air, horizon, link = self.air, self.horizon, self.study.link
        channels = f"{air.channels} channel{'s' * (air.channels > 1)}"
        yield "source", f"{self.source}: {channels}, {air.duration_ms / 1000:,.0f} s"
        timing = f"slots of {air.slot_ms:.3g} ms, frames of {horizon.frame_slots}"
        late = f", advice {link.advice_delay_ms:g} ms late" * bool(link.advice_delay_ms)
        yield "agent", f"{timing}, a lead of {horizon.lead_slots}{late}"
        traffic = f"exchanges of {link.packet_ms:.5g} ms, a load of {100 * link.load:g}%"
        duty = f", a duty limit of {link.duty_permille / 10:g}%" * bool(link.duty_permille)
        yield (
            "link",
            f"{traffic}, a deadline of {link.deadline_ms:.5g} ms, {link.retries} retries{duty}",
        )
        if link.stations > 1 or not link.followers:
            yield "stations", f"{link.stations}, of which lullwatch advises {link.followers}"

    def caveats(self) -> Iterator[str]:
        yield from super().caveats()
        horizon = self.horizon
        if (horizon.lead_slots + horizon.frame_slots) * self.air.slot_ms > FURTHEST_MS:
            yield (
                f"The follower passes over frames that end more than {FURTHEST_MS // 1000} s "
                "ahead, as these do, so here it is CSMA-CA."
            )

    def comparisons(self) -> Iterator[str]:
        """Each other bundle against the first, which the verdict is for."""
        scores, first = self.study.scores, self.models.get(OURS)
        for scheme, name in list(self.models.items())[1:]:
            finding, reason = weigh(scores[scheme], scores[OURS])
            if reason:
                better = "better" if finding is LinkFinding.GAIN else "worse"
                yield f"`{name}` does {better}: it {reason} than `{first}`."
            else:
                yield f"`{name}` shows no sure difference from `{first}`."
        if first:
            yield f"The verdict is for `{first}`."


def link_text(report: StudyReport) -> list[RenderableType]:
    if not report.shows_loss:
        return [facts(_circumstances(report)), "", Text(report.verdict.words, "bold")]
    return [
        facts(_circumstances(report)),
        "",
        scheme_table(report),
        "",
        LEGEND,
        *report.caveats(),
        "",
        *map(Text, report.comparisons()),
        Text(report.verdict.words, "bold"),
    ]


def _circumstances(report: StudyReport) -> Iterator[tuple[str, str]]:
    yield from report.circumstances()
    study = report.study
    packets, seeds = study.scores[OURS].totals["packets"], len(study.logs)
    runs = f"{seeds} seed{'s' * (seeds > 1)}"
    yield "scored", f"{packets:,.0f} packets from {study.from_s:.5g} s on, with {runs}"


def scheme_table(
    report: StudyReport, figures: tuple[str, ...] = (), intervals: bool = True
) -> Table:
    figures = figures or report.columns
    grid = table("", [COLUMNS[name][0] for name in figures], [])
    for scheme, score in report.scores.items():
        values, spans = zip(*(_cells(score, name) for name in figures), strict=True)
        style = "bold" if scheme.startswith(OURS) else None
        grid.add_row(Text(report.title(scheme)), *values, style=style)
        if intervals:
            grid.add_row("", *spans, style="dim")
    return grid


def _cells(score: Score, name: str) -> tuple[str, str]:
    estimate, (_, scale, decimals) = score.figure(name), COLUMNS[name]
    if estimate is None:
        return NOTHING, ""
    value, low, high = (f"{scale * one:.{decimals}f}" for one in estimate)
    return value, f"{low}–{high}"


def link_page(report: StudyReport) -> bytes:
    from lullwatch_host.display.page import render_page

    def bar(score: Score, name: str) -> Estimate | None:
        """In percent of the column's longest."""
        figures = [one.figure(name) for one in report.scores.values()]
        most, figure = max((one.high for one in figures if one), default=0), score.figure(name)
        return Estimate(*(round(100 * one / most) for one in figure)) if figure and most else None

    rows = [
        (
            report.title(scheme),
            scheme.startswith(OURS),
            [(*_cells(score, name), bar(score, name)) for name in report.columns],
        )
        for scheme, score in report.scores.items()
    ]
    return render_page(
        __package__,
        "link.html",
        f"A link on {Path(report.source).name}",
        verdict=report.verdict.words,
        comparisons=list(report.comparisons()),
        headings=[COLUMNS[name][0] for name in report.columns],
        rows=rows,
        glossary=report.glossary,
        notes=[LEGEND, *report.caveats()],
        facts=list(_circumstances(report)),
    )


def link_json(report: StudyReport) -> dict[str, Any]:
    study, (finding, words) = report.study, report.verdict
    schemes = {
        name: {total: round(score.totals[total]) for total in report.totals}
        | {figure: _estimate(score.figure(figure)) for figure in report.figures}
        | {"collisions_against_csma": _estimate(score.ratio(study.scores[CSMA], COLLISIONS))}
        for name, score in study.scores.items()
    }
    if not report.shows_loss:
        schemes = {name: dict.fromkeys(figures) for name, figures in schemes.items()}
    return {
        "source": report.source,
        "duration_s": report.air.duration_ms / 1000,
        "score_from_s": study.from_s,
        "unknown_share": report.unknown_share,
        "slot_ms": report.air.slot_ms,
        **report.settings(),
        **asdict(study.link),
        "advised": study.link.followers,
        "seeds": list(study.logs),
        "schemes": schemes,
        "assumptions": report.assumptions,
        "comparisons": list(report.comparisons()),
        "finding": finding,
        "verdict": words,
    }


def _estimate(estimate: Estimate | None) -> dict[str, float] | None:
    return None if estimate is None else estimate._asdict()


def link_dump(study: Study) -> bytes:
    text, length_ms = io.StringIO(), study.link.packet_ms
    text.write("scheme,seed,packet,kind,arrived_ms,start_ms,length_ms,channel,station\n")
    rows = csv.writer(text, lineterminator="\n")
    for seed, logs in study.logs.items():
        for scheme, log in logs.items():
            for one in log.transmissions:
                kind = "control" if one.packet == CONTROL else "data"
                arrived_ms = one.start_ms if one.packet == CONTROL else log.arrivals_ms[one.packet]
                times = (f"{ms:.6f}" for ms in (arrived_ms, one.start_ms, length_ms))
                rows.writerow((scheme, seed, one.packet, kind, *times, one.channel, one.station))
    return text.getvalue().encode()
