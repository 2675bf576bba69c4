"""`lullwatch link --sleepers`: its options and its runs."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from cyclopts import Group, Parameter

from lullwatch_device.values.booking import MAX_AHEAD_MS, MAX_CLOCK_PPM, MAX_LENGTH_MS
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import ListenOptions, Share
from lullwatch_host.display.progress import bars
from lullwatch_host.display.terminal import printable
from lullwatch_host.link.options import LinkOptions
from lullwatch_host.link.setting import QUICK_CHANNELS, air_of, shows_loss
from lullwatch_host.link.sleepers_report import SleeperReport
from lullwatch_models.errors import InputError
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.study import LEARNING_SHARE
from lullwatch_sim.link.traffic import MAX_PACKETS
from lullwatch_sim.scoring.recording import hold
from lullwatch_sim.sleepers.network import Sleepers
from lullwatch_sim.sleepers.study import MAX_NODES, SleeperStudy

LIVE_S = 1200.0  # Twenty reports of a sensor that reports once a minute.
REPLY_LOSS = 0.01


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


def play_sleepers(
    source: str,
    options: ListenOptions,
    link: LinkOptions,
    star: SleeperOptions,
    seeds: int,
    from_s: float | None,
) -> SleeperReport:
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

    def read(seed: int | None) -> tuple[Air, int, bool]:
        """The air, with the quietest channel first; that one's number; and whether losses show.

        The agent needs the other channels to follow senders that hop.
        """
        with listen(source, replace(options, seed=seed)) as listening:
            blocks = bar.over(listening, "Reading", listening.bounded_s(LIVE_S))
            recording = hold(listening.band, blocks)
        channels = np.argsort(Air(recording).duties(), kind="stable")[:QUICK_CHANNELS].tolist()
        return air_of(listening, recording, channels), channels[0], shows_loss(listening)

    with bars() as bar:
        air, channel, has_figures = read(options.seed)
        _check_length(sleepers, air.duration_ms / 1000, from_s)
        study, advance = SleeperStudy(sleepers, not is_scenario, from_s), bar("Playing", seeds)
        for seed in range(first_seed, first_seed + seeds):
            if is_scenario and seed != first_seed:
                air, channel, _ = read(seed)
            study.play(air, seed, channel)
            advance(1)
    return SleeperReport(printable(source), air, study, shows_loss=has_figures)


def _check_length(one: Sleepers, duration_s: float, from_s: float | None) -> None:
    from_s = LEARNING_SHARE * duration_s if from_s is None else from_s
    if from_s + (one.report_ms + one.window_ms + one.packet_ms) / 1000 > duration_s:
        raise InputError(
            f"The source lasts {duration_s:g} s. That leaves no whole period of "
            f"{one.report_ms / 1000:g} s, with its window, after {from_s:g} s, when "
            "scoring starts.",
            "Use a longer source or `--duration`, or a lower `--report-s` or `--score-from`.",
        )
    if (reports := one.nodes * duration_s * 1000 / one.report_ms) > MAX_PACKETS:
        raise InputError(
            f"That is {reports:,.0f} reports, and the limit is {MAX_PACKETS:,}.",
            f"Use `--duration {int(duration_s * MAX_PACKETS / reports)}`.",
        )
