"""Collisions against delay, for each scheme, over the verdict."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from lullwatch_host.display import plotting
from lullwatch_host.link.report import StudyReport
from lullwatch_sim.link.schemes import OURS, TITLES
from lullwatch_sim.link.scores import COLLISIONS, DELAY, DELIVERED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARKERS = dict(zip(TITLES, "oXsD^v*", strict=True))


def link_figure(report: StudyReport) -> "Figure":
    from matplotlib.ticker import PercentFormatter

    figure = plotting.new_figure(8, 5.4)
    axes, link = figure.subplots(), report.study.link
    for place, (name, score) in enumerate(report.scores.items()):
        delay, collisions, delivered = map(score.figure, (DELAY, COLLISIONS, DELIVERED))
        if delay and collisions and delivered:
            axes.errorbar(
                delay.value,
                collisions.value,
                xerr=[[delay.value - delay.low], [delay.high - delay.value]],
                yerr=[[collisions.value - collisions.low], [collisions.high - collisions.value]],
                fmt=MARKERS.get(name, "P"),
                color=f"C{place}",
                markersize=11 if name == OURS else 8,
                clip_on=False,
                label=f"{plotting.plain(report.title(name))}: {delivered.value:.1%}",
            )
    axes.set_xlim(0, 1.1 * axes.get_xlim()[1])
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="mean delay of a delivered packet, ms", ylabel="collisions per try")
    name = plotting.plain(Path(report.source).name)
    about = f"exchanges of {link.packet_ms:.5g} ms at a load of {100 * link.load:.3g}%"
    axes.set_title(f"{name}\n{about}, with 95% intervals", loc="left")
    figure.supxlabel(textwrap.fill(report.verdict.words, 105), x=0.01, ha="left", size="medium")
    if axes.containers:
        figure.legend(loc="outside right center", title=f"delivered in {link.deadline_ms:.5g} ms")
    return figure
