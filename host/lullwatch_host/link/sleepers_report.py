"""What `lullwatch link --sleepers` adds to the report of a link."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from lullwatch_host.link.report import StudyReport
from lullwatch_sim.link.schemes import OURS, TITLES
from lullwatch_sim.link.scores import (
    DELIVERED,
    FIRST_TRY,
    NEIGHBOUR_COLLISIONS,
    OWN_COLLISIONS,
    SLEEPER_FIGURES,
)
from lullwatch_sim.link.verdict import LinkFinding, weigh
from lullwatch_sim.sleepers.network import Access, Sleepers
from lullwatch_sim.sleepers.study import CARRIED_SHARE, SleeperStudy


@dataclass(frozen=True)
class SleeperReport(StudyReport):
    study: SleeperStudy

    columns = (
        *(DELIVERED, FIRST_TRY, NEIGHBOUR_COLLISIONS, OWN_COLLISIONS),
        *("tries_per_delivered", "energy_mj_per_delivered"),
    )
    figures = SLEEPER_FIGURES
    totals = ("packets", "tries", "collisions", "neighbour_collisions", "own_collisions")
    glossary = "Booking with no forecast is plain TDMA: it only keeps the nodes apart."

    def title(self, scheme: str) -> str:
        return "booking, no forecast" if scheme == Access.TDMA else TITLES[scheme]

    def circumstances(self) -> Iterator[tuple[str, str]]:
        one, duration_s = self.study.sleepers, self.air.duration_ms / 1000
        yield "source", f"{self.source}: {duration_s:,.0f} s, on its quietest channel"
        yield "network", describe(one) + one.hidden * ", half of them hidden from the rest"
        lost = f"{one.reply_loss:.1%} of replies lost"
        yield "faults", f"clocks out by up to {one.clock_ppm} ppm, {lost}"

    def caveats(self) -> Iterator[str]:
        yield from super().caveats()
        given, met = self._risks()
        if given is not None:
            yield f"The bookings' mean risk was {given:.1%}, and {met:.1%} met a neighbour."

    def comparisons(self) -> Iterator[str]:
        if not self.shows_loss:
            return
        sizes = "; ".join(f"{self.title(name)}: {n}" for name, n in self.study.carried.items())
        yield (
            f"How many nodes get {CARRIED_SHARE:.0%} through at the first try, with half of them "
            "hidden from the rest?"
        )
        yield f"{sizes}."
        finding, reason = weigh(self.scores[OURS], self.scores[Access.TDMA])
        if reason:
            effect = "helps" if finding is LinkFinding.GAIN else "does harm"
            yield f"The forecast {effect}: lullwatch {reason} than booking with no forecast."
        else:
            yield "The forecast makes no sure difference to booking."

    def settings(self) -> dict[str, Any]:
        given, met = self._risks()
        carried = self.study.carried if self.shows_loss else None
        results = {"nodes_carried": carried, "risk_given": given, "risk_met": met}
        return asdict(self.study.sleepers) | results

    def _risks(self) -> list[float] | list[None]:
        bookings = self.study.bookings * self.shows_loss
        return list(map(float, np.mean(bookings, axis=0))) if bookings else [None, None]


def describe(one: Sleepers) -> str:
    return (
        f"{one.nodes} node{'s' * (one.nodes > 1)}, each with {one.packet_ms:g} ms to send every "
        f"{one.report_ms / 1000:g} s, within {one.window_ms / 1000:g} s"
    )
