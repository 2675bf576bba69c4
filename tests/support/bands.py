"""Bands and forecasters for tests."""

import math
from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lullwatch_device.agent.sources.paced import ended
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.values.stream import Block
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.forecast import Forecast
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, SensingErrors
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.scoring.recording import hold
from lullwatch_sim.source import SimSource, Simulation

HORIZON = Horizon(10, 20)


def band(channels, slot_ms=1, **errors):
    centers_hz = tuple(433_100_000 + 25_000 * n for n in range(channels))
    return Band(centers_hz, slot_ms, SensingErrors(**errors))


def fixed_model():
    """For tests of the plumbing, which a refit of the shipped bundle must not disturb."""
    return LoadedBundle(read_bundle(Path(__file__).with_name("fixed.lull")))


def default_model():
    return LoadedBundle(read_bundle(DEFAULT_BUNDLE))


@cache
def simulated(name, duration_s, seed=0):
    source = SimSource(Simulation(load_scenario(name), seed))
    return hold(source.band, ended(source.blocks(), source.band.slot_ms, duration_s))


def blocks_of(cells, sizes):
    """`sizes` repeats until the cells run out."""
    first = 0
    while first < len(cells):
        for size in sizes:
            if first < len(cells):
                yield Block(first, cells[first : first + size])
                first += size


def comparable(advice):
    forecast = None if advice.forecast is None else advice.forecast.tobytes()
    return replace(advice, forecast=None), forecast


class Scripted:
    """A forecaster whose `risk` and `starts_idle` are functions of the frames' first slots."""

    def __init__(self, horizon, risk, starts_idle=lambda starts: 1.0):
        self.horizon, self.risk, self.starts_idle, self.now = horizon, risk, starts_idle, 0

    def advance(self, cells):
        starts = self.horizon.due(self.now, self.now + len(cells)) + self.horizon.lead_slots
        self.now += len(cells)
        shape = len(starts), cells.shape[1]
        columns = self.risk(starts[:, None]), self.starts_idle(starts[:, None]), 100.0
        return Forecast(*(np.broadcast_to(one, shape).astype(np.float32) for one in columns))

    def skip(self, slots):
        self.now += slots


class Bench:
    """An advisor with a scripted forecaster, fed a stretch at a time."""

    def __init__(
        self,
        channels,
        risk,
        starts_idle=lambda starts: 1.0,
        errors=None,
        horizon=HORIZON,
        slot_ms=1,
        **rules,
    ):
        forecaster = Scripted(horizon, risk, starts_idle)
        self.advisor = Advisor(
            band(channels, slot_ms, **errors or {}), horizon, forecaster, Rules(**rules)
        )
        self.channels, self.now = channels, 0

    def order(self, order):
        self.advisor.obey(order, self.now)

    def feed(self, cells, status=None):
        cells = np.zeros((cells, self.channels), np.int8) if isinstance(cells, int) else cells
        status = status and np.full(len(cells), status, np.uint8)
        self.now += len(cells)
        return self.advisor.advise(Block(self.now - len(cells), cells, status))


def assert_within_budget(modes):
    """The default 1% and three standard errors: the policy spends its budget, on average."""
    frames, rate = modes["tr_frames"], modes["collision_rate"]
    assert frames >= 100, "a budget that is never drawn on can't be broken"
    assert rate <= 0.01 + 3 * math.sqrt(0.01 * 0.99 / frames)
