"""Is delivery in time ever below CSMA-CA's? Draws scenes at random, and plays both on each.

python -m benchmarks.scenes [SCENES] [FIRST]

With `LULLWATCH_RECORDINGS` set, some scenes are stretches of real bands.
"""

import math
import os
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import NormalDist

import numpy as np

from benchmarks.results import publish, table
from lullwatch_device.config.channels import ChannelTable
from lullwatch_device.config.plan import Plan
from lullwatch_device.config.timing import Timing
from lullwatch_device.policy.advisor import Rules
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_sim.api import read_trace, simulate
from lullwatch_sim.durations import Exponential, Uniform
from lullwatch_sim.emitters import Emitter, Periodic, Renewal, Reply
from lullwatch_sim.link import rivals
from lullwatch_sim.link.air import Air, part_of
from lullwatch_sim.link.schemes import CSMA, OURS, AgentSetup, play_followers
from lullwatch_sim.link.scores import COLLISIONS, DELIVERED, Score
from lullwatch_sim.link.study import Study
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.link.wire import dongle_horizon
from lullwatch_sim.scenario import Scenario
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.source import Simulation

SCENES = 300
PACKETS = 1500
"""In a scene, if that takes between these numbers of slots."""
LEAST_SLOTS, MOST_SLOTS = 20_000, 150_000
REAL_SHARE = 0.2
FALSE_ALARM = 0.05
"""The chance that some scene of a fair draw counts as worse."""


@dataclass(frozen=True)
class Result:
    number: int
    band: str
    link: LinkSettings
    ours: Score
    csma: Score

    @property
    def sigmas(self) -> float:
        """By which our delivery is over CSMA-CA's."""
        packets, ours, csma = self.ours.totals["packets"], self.ours, self.csma
        spread = np.std(ours.resampled["delivered"] - csma.resampled["delivered"]).item()
        # Resampling can't show the luck in a handful of misses.
        rare = min(2 * packets - ours.totals["delivered"] - csma.totals["delivered"], 9)
        excess = ours.totals["delivered"] - csma.totals["delivered"]
        return excess / max(spread, math.sqrt(rare), 1)

    def row(self) -> list[str]:
        link = self.link
        return [
            f"{self.number}: {self.band}",
            f"{link.packet_ms:g} ms in {link.deadline_ms:.0f}, {link.load:.0%} load, "
            f"{link.followers} of {link.stations} advised"
            + f", {link.advice_delay_ms:g} ms late"
            * bool(link.advice_delay_ms),
            *(
                f"{100 * self.csma.value(name):.1f} → {100 * self.ours.value(name):.1f}"
                for name in (DELIVERED, COLLISIONS)
            ),
            f"{self.sigmas:+.1f}",
        ]


def least_sigmas(scenes: int) -> float:
    """Chance alone puts the worst of so many fair scenes under this once in twenty draws."""
    return NormalDist().inv_cdf(FALSE_ALARM / scenes)


def between(luck: random.Random, low: float, high: float) -> float:
    return low * (high / low) ** luck.random()


def draw_link(luck: random.Random) -> LinkSettings:
    packet_ms = round(between(luck, 1, 200), luck.choice([0, 0, 1]))
    stations = luck.choice([1, round(between(luck, 1.5, 20))])
    return LinkSettings(
        packet_ms,
        load=between(luck, 0.01, 0.8) if luck.random() < 0.7 else luck.uniform(0.3, 0.8),
        deadline_ms=packet_ms * between(luck, 2, 50),
        stations=stations,
        advised=luck.randint(1, stations) if luck.random() < 0.2 else None,
        advice_delay_ms=round(luck.uniform(2, 30)) if luck.random() < 0.2 else 0,
    )


def draw_emitter(luck: random.Random, packet_ms: float, channels: int) -> Emitter:
    period_ms = max(packet_ms * between(luck, 1.5, 60), 4)
    busy_ms = max(round(period_ms * between(luck, 0.02, 0.45)), 1)
    kind, place = luck.random(), luck.choice([None, luck.randrange(channels)])
    how = {"hops": True} if channels > 1 and luck.random() < 0.4 else {"channel": place}
    listens = luck.random() < 0.2
    if kind < 0.3:  # A round period, whose phase never moves against the frames.
        period_ms = math.ceil(period_ms / 10) * 10
        return Periodic(period_ms, busy_ms, listens=listens, **how)
    if kind < 0.55:
        jitter_ms, skip = luck.choice([0, 0.005, 0.03]) * period_ms, luck.choice([0, 0, 0.2])
        return Periodic(period_ms, busy_ms, jitter_ms, skip=skip, listens=listens, **how)
    if kind < 0.65:
        return Renewal(Uniform(0.9 * period_ms, 1.1 * period_ms), busy_ms, listens=listens, **how)
    if kind < 0.88:
        busy = luck.choice([busy_ms, Exponential(busy_ms)])
        return Renewal(Exponential(period_ms), busy, listens=listens, **how)
    delay_ms, reply_ms = (max(packet_ms * between(luck, 0.1, most), 1) for most in (4, 2))
    return Reply(delay_ms, reply_ms, luck.choice([0.5, 1]), channel=place, listens=listens)


@cache
def traces() -> dict[str, Recording]:
    folder = os.environ.get("LULLWATCH_RECORDINGS")
    paths = sorted(Path(folder, "traces").glob("*.csv.gz")) if folder else []
    return {path.name.removesuffix(".csv.gz"): read_trace(path) for path in paths}


def draw_air(luck: random.Random, link: LinkSettings, timing: Timing) -> tuple[str, Air]:
    def slots(slot_ms: float) -> int:
        wanted = PACKETS * link.packet_ms / link.load / slot_ms
        return round(min(max(wanted, LEAST_SLOTS), MOST_SLOTS, 20 * wanted))

    if luck.random() < REAL_SHARE and traces():
        name, whole = luck.choice(list(traces().items()))
        first = luck.randint(0, max(len(whole.cells) - slots(whole.band.slot_ms), 0))
        rows = slice(first, first + slots(whole.band.slot_ms))
        return f"`{name}`", Air(part_of(whole, rows))
    channels, slot_ms = luck.choice([1, 1, 1, 2, 4, 8]), timing.slot_ms(None)
    count = luck.randint(1, 3 + channels // 2)
    emitters = tuple(draw_emitter(luck, link.packet_ms, channels) for _ in range(count))
    table = ChannelTable(first_hz=433_100_000, spacing_hz=25_000, count=channels)
    scenario, seed = Scenario(emitters, channels=table, slot_ms=slot_ms), luck.getrandbits(16)
    recording = simulate(scenario, slots(slot_ms) * slot_ms / 1000, seed)
    kinds = {
        "polite " * one.listens
        + "hopping " * bool(getattr(one, "hops", False))
        + type(one).__name__.lower()
        for one in emitters
    }
    name = ", ".join(sorted(kinds)) + f" on {channels} channels" * (channels > 1)
    return name, Air(recording, Simulation(scenario, seed))


@cache
def bundle() -> LoadedBundle:
    return LoadedBundle(read_bundle(DEFAULT_BUNDLE))


def play_scene(number: int) -> Result:
    luck = random.Random(number)
    link = draw_link(luck)
    timing = Timing(Plan(), bundle().bundle.manifest.valid_for, link.packet_ms)
    name, air = draw_air(luck, link, timing)
    hops = air.channels > 1 and luck.random() < 0.3
    horizon = dongle_horizon(timing, air.slot_ms, DEFAULT_BAUD)
    agent = AgentSetup(bundle().forecaster, horizon, Rules(hold_ms=0) if hops else Rules())
    ours = play_followers(air, link, agent, number)
    study = Study(link, same_band=True)
    study.add(air, number, {OURS: ours, CSMA: rivals.Csma.play(air, link, air.quietest(), number)})
    return Result(number, name + ", no hold" * hops, link, *study.scores.values())


def main(scenes: int = SCENES, first: int = 0) -> None:
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(play_scene, range(first, first + scenes)))
    results.sort(key=lambda one: one.sigmas)
    limit = least_sigmas(scenes)
    worse, better = (sum(sign * one.sigmas < limit for one in results) for sign in (1, -1))
    publish(
        "scenes",
        f"Of {scenes} scenes, {worse} deliver fewer packets in time than CSMA-CA by more than "
        f"chance allows among so many ({-limit:.1f} σ), and {better} deliver more. The worst five:",
        table(
            ["scene", "link", "delivered in time, %", "collisions per try, %", "σ"],
            [one.row() for one in results[:5]],
        ),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
