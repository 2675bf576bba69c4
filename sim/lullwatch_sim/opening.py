"""Opens a scenario."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from lullwatch_device.agent.sources.opener import Opened, Opener
from lullwatch_device.config.plan import Plan
from lullwatch_device.config.timing import SHORTEST_TICK_MS
from lullwatch_device.receivers.scanning.pace import retune_ms
from lullwatch_device.receivers.scanning.segments import Segment, split_plan
from lullwatch_device.sensing.tuning import (
    tune,
)
from lullwatch_models.errors import InputError
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.source import SimSource, Simulation, WithTruth
from lullwatch_sim.tuner import ScannedSim


@dataclass(frozen=True, kw_only=True)
class OpenedScenario(Opened):
    simulation: Simulation


def open_simulated(opener: Opener, name: str) -> OpenedScenario:
    scenario, settings, plan = load_scenario(name), opener.settings, opener.timing.plan
    table = plan.channels or scenario.channels
    if settings.channels:
        if table.hz:
            raise InputError("The scenario lists its own channels.", "Drop `--channels`.")
        table = msgspec.structs.replace(table, count=settings.channels, names=())
    if plan.slot_ms is None:
        plan = msgspec.structs.replace(plan, slot_ms=scenario.slot_ms)
    slot_ms = replace(opener.timing, plan=plan).slot_ms(None)
    channels = table.resolve(settings.center_hz)
    simulation = Simulation(scenario, settings.seed or 0, channels, slot_ms)
    if plan.retune_ms is None:
        plan = msgspec.structs.replace(plan, retune_ms=scenario.retune_ms)
    # A scenario has no opening to read ahead in, any more than the air has.
    opened = _open(replace(opener, read_ahead=False), simulation, plan)
    described = replace(opened, files=(Path(name),), usual_duration_s=scenario.duration_s)
    return OpenedScenario(**vars(described), simulation=simulation)


def _open(opener: Opener, simulation: Simulation, plan: Plan) -> Opened:
    settings, channels, slot_ms = opener.settings, simulation.channels, simulation.slot_ms
    if settings.iq or plan.retune_ms is not None:
        segments = split_plan(channels, plan.sample_rate_hz)
        if len(segments) > 1:
            return _scanning_simulation(opener, simulation, plan, segments)
    if not settings.iq:
        return Opened(SimSource(simulation), channels=channels)

    rate_hz = plan.sample_rate_hz
    iq = simulation.iq(tune(channels, rate_hz) if rate_hz else simulation.narrowest_capture())
    opened = opener.detected(iq, channels, slot_ms)
    return replace(opened, source=WithTruth(opened.source, simulation))


def _scanning_simulation(
    opener: Opener, simulation: Simulation, plan: Plan, segments: Sequence[Segment]
) -> Opened:
    channels, slot_ms = simulation.channels, simulation.slot_ms
    if not opener.settings.iq:
        schedule = opener.schedule(plan, segments, slot_ms)
        source = ScannedSim(SimSource(simulation), schedule)
        return Opened(source, channels=channels, schedule=schedule)
    tuner = simulation.tuner(segments, simulation.scenario.retune_ms or retune_ms(plan))
    schedule = opener.schedule(plan, segments, slot_ms, SHORTEST_TICK_MS)
    opened = opener.scanned(tuner, channels, schedule, slot_ms)
    return replace(opened, source=WithTruth(opened.source, simulation))
