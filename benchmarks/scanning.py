"""Prints how predictive scanning's gain depends on the band, and how its risk ages.

python -m benchmarks.scanning
"""

from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np

from benchmarks.results import publish, table
from lullwatch_device.config.plan import Plan
from lullwatch_device.policy.advisor import Rules
from lullwatch_device.receivers.scanning.pace import set_pace
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.receivers.scanning.segments import split_plan
from lullwatch_models.bundle.archive import read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.horizon import Horizon, outcomes
from lullwatch_sim.api import DEFAULT_BUNDLE, simulate
from lullwatch_sim.emitters import Periodic
from lullwatch_sim.scenario import Scenario, load_scenario
from lullwatch_sim.scoring.evaluation import Setting, scored_starts
from lullwatch_sim.scoring.scanning import compare_scans, replay_scan

WIDE = load_scenario("wide")
SETTING = Setting(Horizon(10, 20), Rules(scanning=True))
FORECASTER = LoadedBundle(read_bundle(DEFAULT_BUNDLE)).forecaster
AGES_MS = (0, 1, 30, 100, 300, 1000)


def reloaded(new_load) -> Scenario:
    """`wide`, with each emitter's cycle as it is and its load changed."""
    emitters, change = [], msgspec.structs.replace
    for one in WIDE.emitters:
        cycle_ms = one.period_ms if isinstance(one, Periodic) else one.idle_ms.mean + one.busy_ms
        busy_ms = cycle_ms * new_load(one.busy_ms / cycle_ms)
        if isinstance(one, Periodic):
            emitters.append(change(one, busy_ms=busy_ms))
        else:
            idle_ms = change(one.idle_ms, mean=cycle_ms - busy_ms)
            emitters.append(change(one, busy_ms=busy_ms, idle_ms=idle_ms))
    return change(WIDE, emitters=tuple(emitters))


def schedule(**keys: float) -> Schedule:
    segments, plan = split_plan(WIDE.channels.resolve()), Plan(**{"retune_ms": 15} | keys)
    return Schedule(segments, set_pace(plan, len(segments), 1, SETTING.horizon.frame_slots))


def gains() -> None:
    rows = []
    for name, scenario, plan, rules in (
        ("None", WIDE, {}, {}),
        ("`--hold-ms 0`", WIDE, {}, {"hold_ms": 0}),
        ("Every load halved", reloaded(lambda load: load / 2), {}, {}),
        ("Every load 50%", reloaded(lambda _: 0.5), {}, {}),
        ("`retune_ms = 40`", WIDE, {"retune_ms": 40}, {}),
        ("`revisit_ms = 3000`", WIDE, {"revisit_ms": 3000}, {}),
    ):
        setting = replace(SETTING, rules=replace(SETTING.rules, **rules))
        both = compare_scans(simulate(scenario), schedule(**plan), FORECASTER, setting)
        cells = [
            " / ".join("–" if one[key] is None else f"{one[key]:.1%}" for one in both.values())
            for key in ("hit_rate", "tr_share", "collision_rate")
        ]
        ratio = both["predictive"]["idle_frames_ratio"]
        rows.append([name, f"{ratio:.2f}", *cells])
    shares = "advised frames hit", "frames in TR", "collisions in TR"
    publish("scanning", table(["change", "idle frames, ratio", *shares], rows))


def ageing() -> None:
    whole, rows = simulate(WIDE), {}
    starts = scored_starts(whole, SETTING)
    seen = outcomes(whole.labels, starts, SETTING.horizon.frame_slots)
    scanned = replay_scan(whole, schedule(), FORECASTER, SETTING, steer=True)
    said = scanned.run.where(np.isin(scanned.run.starts, starts)).forecast
    now = np.arange(1, len(whole.cells) + 1)[:, None]
    ages = now - np.maximum.accumulate(np.where(scanned.heard.cells >= 0, now, 0))
    ages = ages[starts - SETTING.horizon.lead_slots - 1]
    for low, high in pairwise(AGES_MS):
        aged = (ages >= low) & (ages < high) & ~np.isnan(said.risk)
        safe = aged & seen.scorable & (said.risk < 0.02)
        for what, values, truth, chosen in (
            ("Risk", said.risk, seen.hit, aged & seen.scorable),
            ("Risks under 2%", said.risk, seen.hit, safe),
            ("P(starts idle)", said.starts_idle, seen.starts_idle, aged),
        ):
            cell = "–"
            if chosen.sum() >= 100:
                cell = f"{values[chosen].mean():.1%} / {truth[chosen].mean():.1%}"
            rows.setdefault(what, []).append(cell)
    headings = [f"{low} to {high - 1}" if low else "0" for low, high in pairwise(AGES_MS)]
    named = ([name, *cells] for name, cells in rows.items())
    publish("fading", table(["forecast / true, by age in ms", *headings], named))


if __name__ == "__main__":
    gains()
    ageing()
