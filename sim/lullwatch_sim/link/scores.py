"""Turns logs into figures with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np

from lullwatch_models.occupancy import Floats
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import CONTROL, Log
from lullwatch_sim.link.traffic import LinkSettings

SEND_W: Final = 3.3 * 0.033
LISTEN_W: Final = 3.3 * 0.015
"""A CC1101 at 3.3 V and +10 dBm. The whole exchange is charged as sending."""
STRETCHES: Final = 24
"""Packets that are close in time share their luck, so the intervals resample stretches of time."""
RESAMPLES: Final = 2000
FEW: Final = 10
"""Resampling can't show events that never happened, so counts under this get an exact bound."""
Z_95: Final = 1.96

_COUNTS: Final = (
    *("packets", "tries", "collisions", "delivered", "delay_ms"),
    *("control", "air_ms", "energy_mj", "spoilt"),
    *("first_tries", "neighbour_collisions", "own_collisions", "missed"),
)
COLLISIONS: Final = "collisions_per_try"
DELIVERED: Final = "delivered"
MISSED: Final = "missed"
DELAY: Final = "delay_ms"
FIGURES: Final = {
    COLLISIONS: ("collisions", "tries"),
    DELIVERED: ("delivered", "packets"),
    MISSED: ("missed", "packets"),
    DELAY: ("delay_ms", "delivered"),
    "air_ms_per_delivered": ("air_ms", "delivered"),
    "energy_mj_per_delivered": ("energy_mj", "delivered"),
    "spoilt_per_packet": ("spoilt", "packets"),
}
"""Each is one count divided by another."""
FIRST_TRY: Final = "first_try"
NEIGHBOUR_COLLISIONS: Final = "neighbour_collisions_per_try"
OWN_COLLISIONS: Final = "own_collisions_per_try"
SLEEPER_FIGURES: Final = FIGURES | {
    FIRST_TRY: ("first_tries", "packets"),
    NEIGHBOUR_COLLISIONS: ("neighbour_collisions", "tries"),
    OWN_COLLISIONS: ("own_collisions", "tries"),
    "tries_per_delivered": ("tries", "delivered"),
}
_SHARES: Final = (COLLISIONS, DELIVERED, MISSED, FIRST_TRY, NEIGHBOUR_COLLISIONS, OWN_COLLISIONS)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def tally(log: Log, air: Air, link: LinkSettings, from_ms: float) -> Floats:
    """`(STRETCHES, counts)`, of the packets that arrived from `from_ms` on."""
    events: list[tuple[float, str, float]] = [(at_ms, "packets", 1) for at_ms in log.arrivals_ms]
    events += [(at_ms, "energy_mj", LISTEN_W * ms) for at_ms, ms in log.listening]
    energy_mj = SEND_W * link.packet_ms + LISTEN_W * link.turnaround_ms
    tried = set()
    for one in log.transmissions:
        packet, start_ms, _, answered, collided, spoilt = one[:6]
        at_ms = start_ms if packet == CONTROL else log.arrivals_ms[packet]
        events += (at_ms, "air_ms", link.packet_ms), (at_ms, "energy_mj", energy_mj)
        events += (at_ms, "control" if packet == CONTROL else "tries", 1), (at_ms, "spoilt", spoilt)
        delay_ms = start_ms + link.packet_ms - at_ms
        if packet != CONTROL and collided:
            events += (at_ms, "collisions", 1), (at_ms, "own_collisions", one.met_station)
            events.append((at_ms, "neighbour_collisions", one.met_neighbour))
        elif packet != CONTROL and answered and delay_ms <= link.deadline_ms + 1e-6:
            events += (at_ms, "delivered", 1), (at_ms, "delay_ms", delay_ms)
            events.append((at_ms, "first_tries", packet not in tried))
        tried.add(packet)

    counts, stretch_ms = (
        np.zeros((STRETCHES, len(_COUNTS))),
        (air.duration_ms - from_ms) / STRETCHES,
    )
    for at_ms, name, amount in events:
        if from_ms <= at_ms < air.duration_ms:
            counts[int((at_ms - from_ms) / stretch_ms), _COUNTS.index(name)] += amount
    counts[:, -1] = counts[:, _COUNTS.index("packets")] - counts[:, _COUNTS.index("delivered")]
    return counts


@dataclass(frozen=True)
class Score:
    """One scheme's. Scores with as many stretches are resampled alike, so they can be compared."""

    totals: dict[str, float]
    resampled: dict[str, Floats]

    @classmethod
    def of(cls, tallies: Sequence[Floats], same_band: bool) -> "Score":
        """Runs over the same recording meet the same bursts, so their stretches are joined."""
        counts = np.sum(tallies, axis=0) if same_band else np.concatenate(tallies)
        chances = np.full(len(counts), 1 / len(counts))
        weights = np.random.default_rng(0).multinomial(len(counts), chances, RESAMPLES)
        return cls(
            dict(zip(_COUNTS, counts.sum(axis=0).tolist(), strict=True)),
            dict(zip(_COUNTS, (weights @ counts).T, strict=True)),
        )

    def figure(self, name: str) -> Estimate | None:
        """None if there is nothing to divide by."""
        part, whole = (self.totals[count] for count in SLEEPER_FIGURES[name])
        if not whole:
            return None
        estimate = _spanning(part / whole, self._draws(name))
        if name in _SHARES and min(part, whole - part) < FEW:
            low, high = _wilson(part, whole)
            return Estimate(estimate.value, min(low, estimate.low), max(high, estimate.high))
        return estimate

    def value(self, name: str) -> float:
        """0 if there is nothing to divide by."""
        part, whole = (self.totals[count] for count in SLEEPER_FIGURES[name])
        return part / whole if whole else 0.0

    def ratio(self, other: "Score", name: str) -> Estimate | None:
        ours, theirs = self.figure(name), other.figure(name)
        if ours is None or theirs is None or not theirs.value:
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = _spanning(ours.value / theirs.value, self._draws(name) / other._draws(name))
        (part, whole), counts = SLEEPER_FIGURES[name], (self.totals, other.totals)
        if name in _SHARES and min(one[part] for one in counts) < FEW:
            # Given the sum of two rare counts, the first is binomial.
            shares = _wilson(counts[0][part], counts[0][part] + counts[1][part])
            low, high = (
                one / max(1 - one, 1e-9) * counts[1][whole] / counts[0][whole] for one in shares
            )
            return Estimate(ratio.value, min(low, ratio.low), max(high, ratio.high))
        return ratio

    def _draws(self, name: str) -> Floats:
        part, whole = (self.resampled[count] for count in SLEEPER_FIGURES[name])
        draws: Floats = part / np.where(whole > 0, whole, np.nan)
        return draws


def _spanning(value: float, draws: Floats) -> Estimate:
    low, high = np.quantile(np.append(draws[np.isfinite(draws)], value), (0.025, 0.975)).tolist()
    return Estimate(value, min(low, value), max(high, value))


def _wilson(events: float, trials: float) -> tuple[float, float]:
    """Wilson's score interval for a share."""
    middle = events + Z_95**2 / 2
    spread = Z_95 * math.sqrt(events * (trials - events) / trials + Z_95**2 / 4)
    return max((middle - spread) / (trials + Z_95**2), 0), min(
        (middle + spread) / (trials + Z_95**2), 1
    )
