"""Writes what the nets add to the estimators that feed them, and what the shortlist costs.

python -m benchmarks.nets [--traces FOLDER]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.results import publish, table
from lullwatch_device.policy.advisor import Rules
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import SHORTLIST_SEATS, LoadedBundle
from lullwatch_models.estimators.ensemble import IDLE_GAIN
from lullwatch_models.forecast import Forecast
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, Cells
from lullwatch_models.recipes.default_inputs import INPUTS, DefaultFeatures
from lullwatch_models.scales import MAX_LOGIT, sigmoid, slots_from_log_time
from lullwatch_sim.api import read_trace, simulate
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.scoring.evaluation import Setting, evaluate
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.scoring.summary import pool
from lullwatch_sim.traffic import Traffic

NETS = LoadedBundle(read_bundle(DEFAULT_BUNDLE)).forecaster
HORIZON = Horizon(10, 20)
SEEDS = range(5)
TRACES = ("ble_connection", "heating_868", "lorawan", "tsch_network", "wifi_library")
WIDE_CHANNELS = 64


class Blend:
    """The tables' own regressions, with no net after them."""

    def __init__(self, band: Band, horizon: Horizon) -> None:
        self.features = DefaultFeatures(band, horizon)
        self.skip = self.features.skip

    def advance(self, cells: Cells) -> Forecast:
        inputs = MAX_LOGIT * self.features.advance(cells)
        hit, start, idle = (
            inputs[..., INPUTS.index(f"{k}_blend")] for k in ("hit", "start", "idle")
        )
        return Forecast(
            sigmoid(hit), sigmoid(-start), slots_from_log_time(sigmoid(idle / IDLE_GAIN))
        )


def row(name: str, recordings: list[Recording], setting: Setting, contenders: dict) -> list[str]:
    results = [evaluate(one, contenders, setting) for one in recordings]

    def cell(which: str, key: str, spec: str) -> str:
        pooled = (pool([getattr(one, which)[who] for one in results], key) for who in contenders)
        return " → ".join(format(one.mean, spec) if one else "–" for one in pooled)

    return [
        name,
        cell("forecasts", "auc", ".3f"),
        cell("forecasts", "brier_skill", "+.2f"),
        cell("modes", "clear_tr_share", ".0%"),
        cell("modes", "collision_rate", ".2%"),
    ]


def nets(traces: Path | None) -> None:
    compared = partial(row, contenders={"without": Blend, "with": NETS})
    rows = []
    for name in TRACES if traces else ():
        recording = read_trace(traces / f"{name}.csv.gz")
        horizon = Horizon(10, 1) if recording.band.slot_ms >= 50 else HORIZON
        rows.append(compared(f"`{name}`", [recording], Setting(horizon)))
    rows.append(compared("`weather`", [simulate("weather")], Setting(HORIZON)))
    for name, seconds, setting, how in (
        ("three", 120, Setting(HORIZON), ""),
        ("three", 8, Setting(HORIZON), ", its first 8 s"),
        ("three", 120, Setting(HORIZON, closed_loop=True), ", in closed loop"),
        ("multirate", 120, Setting(HORIZON, closed_loop=True), ", in closed loop"),
    ):
        recordings = [simulate(name, seconds, seed) for seed in SEEDS]
        rows.append(compared(f"`{name}`{how}", recordings, setting))
    publish(
        "nets", table(["source", "AUC", "Brier skill", "TR and clear", "collisions in TR"], rows)
    )


def wide(name: str, seed: int) -> Recording:
    """The first channels of a scenario, somewhere among many that are like `memoryless`."""
    scenario, order = load_scenario(name), np.random.default_rng(seed).permutation(WIDE_CHANNELS)
    own = simulate(scenario, 60, seed)
    count, random = len(own.band.channels_hz), load_scenario("memoryless").emitters
    others = Traffic(random, WIDE_CHANNELS - count, 1, seed).read(len(own.cells))
    cells = np.hstack([own.labels, others])[:, order].astype(np.int8)
    return Recording(Band(tuple(range(WIDE_CHANNELS)), 1), cells, own.status, None)


def shortlist() -> None:
    contenders = {"all": NETS, "shortlist": partial(NETS, most_seats=SHORTLIST_SEATS)}
    rows = []
    for name, hold_ms in (("uneven", 1000), ("three", 1000), ("tdma", 1000), ("crowded", 0)):
        setting = Setting(HORIZON, Rules(hold_ms=hold_ms), keeps_frames=False)
        cells = row(
            f"`{name}`, hold {hold_ms} ms", [wide(name, n) for n in SEEDS], setting, contenders
        )
        rows.append([cells[0], *cells[3:]])
    publish("shortlist", table(["among random channels", "TR and clear", "collisions in TR"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["nets", "shortlist"])
    parser.add_argument("--traces", type=Path, help="a folder with the real traces")
    given = parser.parse_args()
    if "nets" in given.sections:
        nets(given.traces)
    if "shortlist" in given.sections:
        shortlist()
