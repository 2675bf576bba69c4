"""Opens a scenario."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from lullwatch_device.plan import Plan
from lullwatch_device.policy.pace import retune_ms
from lullwatch_device.sensing.segments import Segment, split_plan
from lullwatch_device.sensing.tuning import (
    tune,
)
from lullwatch_device.sources.dongle import BLOCK_S
from lullwatch_host.sources.opener import Opened, Opener
from lullwatch_models.errors import InputError
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.source import SimSource, Simulation, WithTruth
from lullwatch_sim.tuner import ScannedSim


def open_simulated(opener: Opener, name: str) -> Opened:
    scenario, options, plan = load_scenario(name), opener.options, opener.timing.plan
    table = plan.channels or scenario.channels
    if options.channels:
        if table.hz:
            raise InputError("The scenario lists its own channels.", "Drop `--channels`.")
        table = msgspec.structs.replace(table, count=options.channels)
    if plan.slot_ms is None:
        plan = msgspec.structs.replace(plan, slot_ms=scenario.slot_ms)
    slot_ms = replace(opener.timing, plan=plan).slot_ms(None)
    channels = table.resolve(options.center_hz)
    simulation = Simulation(scenario, options.seed or 0, channels, slot_ms)
    if plan.retune_ms is None:
        plan = msgspec.structs.replace(plan, retune_ms=scenario.retune_ms)
    if options.iq or plan.retune_ms is not None:
        segments = split_plan(channels, plan.sample_rate_hz)
        if len(segments) > 1:
            return _scanning_simulation(opener, simulation, plan, segments)
    if not options.iq:
        return Opened(SimSource(simulation), simulation=simulation, channels=channels)

    rate_hz = plan.sample_rate_hz
    iq = simulation.iq(tune(channels, rate_hz) if rate_hz else simulation.narrowest_capture())
    opened = opener.detected(iq, channels, slot_ms)
    return replace(opened, source=WithTruth(opened.source, simulation), simulation=simulation)


def _scanning_simulation(
    opener: Opener, simulation: Simulation, plan: Plan, segments: Sequence[Segment]
) -> Opened:
    channels, slot_ms = simulation.channels, simulation.slot_ms
    if not opener.options.iq:
        schedule = opener.schedule(plan, segments, slot_ms)
        source = ScannedSim(SimSource(simulation), schedule)
        return Opened(source, simulation=simulation, channels=channels, schedule=schedule)
    tuner = simulation.tuner(segments, simulation.scenario.retune_ms or retune_ms(plan))
    schedule = opener.schedule(plan, segments, slot_ms, 1000 * BLOCK_S)
    opened = opener.scanned(tuner, channels, schedule, slot_ms)
    return replace(opened, source=WithTruth(opened.source, simulation), simulation=simulation)
