"""`lullwatch link --sleepers`: its options and its runs."""

from dataclasses import dataclass, field, replace
from typing import Annotated

from cyclopts import Group, Parameter

from lullwatch_device.values.booking import MAX_AHEAD_MS, MAX_CLOCK_PPM, MAX_LENGTH_MS
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import ListenOptions, Share
from lullwatch_host.display.progress import bars
from lullwatch_host.display.terminal import printable
from lullwatch_host.link.options import LinkOptions
from lullwatch_models.errors import InputError
from lullwatch_sim.link.study import LEARNING_SHARE
from lullwatch_sim.scoring.recording import Recording, hold
from lullwatch_sim.sleepers.network import Access, NodeReport, Sleepers
from lullwatch_sim.sleepers.scores import (
    MAX_NODES,
    SleeperScore,
    SleeperTrials,
)

LIVE_S = 1200.0  # Twenty reports of a sensor that reports once a minute.
REPLY_LOSS = 0.01
MAX_REPORTS = 500_000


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


def play_sleepers(
    source: str,
    options: ListenOptions,
    link: LinkOptions,
    star: SleeperOptions,
    seeds: int,
    from_s: float | None,
) -> SleeperStudy:
    if not star.sleepers:
        raise InputError("Those options describe sleeping nodes.", "Add `--sleepers N`.")
    if link != LinkOptions(turnaround_ms=link.turnaround_ms, retries=link.retries):
        raise InputError(
            "`--sleepers` sets the traffic, so only `--retries` and `--turnaround-ms` apply.",
            "Drop the link's other options, and use `--report-s` and `--window-s`.",
        )
    if not options.packet_ms:
        raise InputError("`--sleepers` needs the exchange's length.", "Add `--packet-ms`.")
    sleepers = star.network(options.packet_ms, link.retries, link.turnaround_ms)
    first_seed, is_scenario = options.seed or 0, source.lower().startswith("sim:")

    def read(options: ListenOptions) -> Recording:
        with listen(source, options) as listening:
            return hold(listening.band, bar.over(listening, "Reading", listening.bounded_s(LIVE_S)))

    with bars() as bar:
        recording = read(options)
        from_s = LEARNING_SHARE * recording.duration_s if from_s is None else from_s
        study = SleeperStudy(printable(source), sleepers, recording.duration_s, from_s)
        advance = bar("Playing", seeds)
        for seed in range(first_seed, first_seed + seeds):
            if is_scenario and seed != first_seed:
                recording = read(replace(options, seed=seed))
            study.add(recording, seed)
            advance(1)
    return study
