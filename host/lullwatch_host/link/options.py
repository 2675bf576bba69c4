"""The options that describe a link."""

import math
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter, validators

from lullwatch_device.follower.steps import FURTHEST_MS, LONGEST_TURNAROUND_MS
from lullwatch_host.cli.options import Share, positive
from lullwatch_models.errors import InputError
from lullwatch_sim.link.traffic import RETRIES, TURNAROUND_MS, LinkSettings

LOAD = 0.05
DEADLINE_PACKETS = 20
LEAST_PACKET_MS = 0.1
MOST_LOAD = 10
MOST_STATIONS = 200


def _load(kind: type, value: float | None) -> None:
    positive(kind, value)
    if value and value > MOST_LOAD:
        raise ValueError(f"It must be at most {MOST_LOAD:.0%}.")


def _duty_limit(_: type, value: float | None) -> None:
    if value is not None and not 0.001 <= value < 1:
        raise ValueError("It must be from 0.1% to under 100%, written like 1%.")


def _turnaround(_: type, value: float) -> None:
    if not 0 <= value <= LONGEST_TURNAROUND_MS:
        raise ValueError(f"It must be a number from 0 to {LONGEST_TURNAROUND_MS}.")


def _advice_delay(_: type, value: float) -> None:
    if not 0 <= value <= FURTHEST_MS:
        raise ValueError(f"It must be a number from 0 to {FURTHEST_MS}.")


@Parameter(name="*", group=Group("The link", sort_key=1))
@dataclass(frozen=True)
class LinkOptions:
    load: Annotated[Share, Parameter(validator=_load)] = None
    """The share of time that first tries would fill. By default 5%."""
    deadline_ms: Annotated[float | None, Parameter(validator=positive)] = None
    """From a packet's arrival to the end of its exchange. By default, 20 exchanges."""
    turnaround_ms: Annotated[float, Parameter(validator=_turnaround)] = TURNAROUND_MS
    """From the radio's channel check until its packet is on the air."""
    duty_limit: Annotated[Share, Parameter(validator=_duty_limit)] = None
    """The most of any hour that may go on exchanges, such as 1%."""
    retries: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=255))] = RETRIES
    """How often a packet is sent again after a loss."""
    stations: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=MOST_STATIONS))] = 1
    """Senders that share the load and one receiver. They hear each other, and can collide."""
    advised: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None
    """How many of the stations follow the advice. The rest use CSMA-CA. By default, all follow."""
    advice_delay_ms: Annotated[float, Parameter(validator=_advice_delay)] = 0.0
    """A delay on the advice that the agent doesn't know of, such as a USB adapter's."""

    def link(self, packet_ms: float) -> LinkSettings:
        deadline_ms = self.deadline_ms or DEADLINE_PACKETS * packet_ms
        if packet_ms < LEAST_PACKET_MS:
            raise InputError(
                f"An exchange of {packet_ms:g} ms is too short to play.",
                f"Use a `--packet-ms` of {LEAST_PACKET_MS} or more.",
            )
        if deadline_ms <= packet_ms + self.turnaround_ms:
            raise InputError(
                f"A deadline of {deadline_ms:g} ms leaves no time for the turnaround and an "
                f"exchange of {packet_ms:g} ms.",
                "Use a longer `--deadline-ms`.",
            )
        if (self.advised or 0) > self.stations:
            raise InputError(
                f"`--advised {self.advised}` is more than there are stations ({self.stations}).",
                "Lower it, or raise `--stations`.",
            )
        permille = math.floor(1000 * (self.duty_limit or 0) + 1e-6)
        load = self.load or LOAD
        return LinkSettings(
            packet_ms,
            load,
            deadline_ms,
            self.turnaround_ms,
            permille,
            self.retries,
            self.stations,
            self.advised,
            self.advice_delay_ms,
        )
