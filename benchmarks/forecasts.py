"""Writes the tables of forecasts and advice in the docs, by running `lullwatch eval` as users do.

python -m benchmarks.forecasts [--traces FOLDER] [--model BUNDLE] [SECTION ...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.results import publish, table
from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_models.horizon import Horizon, outcomes
from lullwatch_models.occupancy import BUSY
from lullwatch_sim.scenario import load_scenario, scenario_names
from lullwatch_sim.scoring.measures import auc
from lullwatch_sim.scoring.recording import hold

LIKE_OTHERS = ("beacon", "csit", "hidden", "lora", "shift", "weather")
"""Scenarios whose rows would say nothing new."""
TREE_SLOTS = 1024
TREE_EXAMPLES = 60_000


def lullwatch(*arguments: object) -> dict:
    command = [sys.executable, "-m", "lullwatch_host", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def cell(value: float | None, spec: str) -> str:
    return "–" if value is None else format(value, spec)


def name_of(source: object) -> str:
    return Path(str(source).removeprefix("sim:")).name.split(".")[0]


def lead_slots(source: object) -> int:
    """About a dongle's delay in slots of 1 ms. An event log's slots are far longer than that."""
    is_coarse = isinstance(source, Path) and TraceSource(source).band.slot_ms >= 50
    return 1 if is_coarse else 20


def open_loop(traces: list[Path], model: list[str]) -> None:
    def row(source: object) -> list[str]:
        is_long = isinstance(source, str) and load_scenario(name_of(source)).duration_s > 120
        seeds = ["--seeds", 1] * is_long
        report = lullwatch("eval", source, "--lead-slots", lead_slots(source), *seeds, *model)
        ours, duty = report["forecasts"]["model"], report["forecasts"]["duty"]
        mode, overall = report["modes"]["model"], report["overall"]
        few = f" of {mode['tr_frames']:.0f} frames" if 0 < mode["tr_frames"] < 500 else ""
        return [
            f"`{name_of(source)}`",
            f"{duty['auc']:.2f} → {ours['auc']:.2f}",
            f"{ours['brier_skill']:+.2f}",
            f"{duty['collisions_cut']:.2f} → {ours['collisions_cut']:.2f}",
            f"{ours['mean_risk'] / ours['true_rate']:.2f}",
            f"{overall['median_idle_error_ms']:.0f} → {ours['idle_error_ms']:.0f}",
            f"{mode['clear_tr_share']:.0%}",
            cell(mode["collision_rate"], ".2%") + few,
        ]

    headings = ["source", "AUC", "Brier skill", "collisions cut", "risk ÷ true rate"]
    headings += ["idle error, ms", "TR and clear", "collisions in TR"]
    heard_whole = [name for name in scenario_names() if load_scenario(name).retune_ms is None]
    sources = [*traces, *(f"sim:{name}" for name in heard_whole if name not in LIKE_OTHERS)]
    publish("forecasts", table(headings, map(row, sources)))


def trees(traces: list[Path], model: list[str]) -> None:
    """Both are scored on each trace's second half. The trees learn from its first."""

    def row(trace: Path) -> list[str]:
        source = TraceSource(trace)
        recording, horizon = hold(source.band, source.blocks()), Horizon(10, lead_slots(trace))
        half = ["--score-from", recording.duration_s / 2, "--lead-slots", horizon.lead_slots]
        ours = lullwatch("eval", trace, *half, *model)["forecasts"]
        aucs = (
            ours["duty"]["auc"],
            boosted_trees_auc(recording.cells, horizon),
            ours["model"]["auc"],
        )
        return [f"`{name_of(trace)}`", *(f"{one:.2f}" for one in aucs)]

    publish("trees", table(["trace", "duty", "boosted trees", "lullwatch"], map(row, traces)))


def boosted_trees_auc(cells: np.ndarray, horizon: Horizon) -> float:
    import lightgbm

    frame, lead, half = horizon.frame_slots, horizon.lead_slots, len(cells) // 2
    past = sliding_window_view(np.pad(cells, ((TREE_SLOTS, 0), (0, 0))), TREE_SLOTS, axis=0)

    def examples(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last slots, with the load and the silence that trees can't add up for themselves."""
        seen = outcomes(cells, starts, frame)
        slots = past[starts - lead][seen.scorable]
        busy = slots[:, ::-1] == BUSY
        loads = [busy[:, : 2**n].sum(axis=1) for n in range(2, 11)]
        silence = np.where(busy.any(axis=1), busy.argmax(axis=1), TREE_SLOTS)
        return np.column_stack([slots, *loads, silence]).astype(np.float32), seen.hit[seen.scorable]

    # It learns from frames at any offset, since a short trace has few.
    stride = -(-half * cells.shape[1] // TREE_EXAMPLES)
    training = lightgbm.Dataset(*examples(np.arange(lead, half - frame, stride)))
    settings = {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.3}
    settings |= {"min_data_in_leaf": 50, "num_threads": 1, "seed": 0, "verbose": -1}
    booster = lightgbm.train(settings, training, num_boost_round=150)
    inputs, hit = examples(np.arange(-(-half // frame) * frame, len(cells) - frame + 1, frame))
    return auc(booster.predict(inputs), hit)


def channels(_: list[Path], model: list[str]) -> None:
    names = ["model", "least duty", "least duty, with hold", "least duty, last idle", "random"]

    def row(case: tuple[str, int]) -> list[str]:
        report = lullwatch("eval", f"sim:{case[0]}", "--hold-ms", case[1], *model)
        found = [report["channels"].get(name) for name in names]
        return [
            f"`{case[0]}`, hold {case[1]} ms",
            *(f"{s['clear_share']:.1%}, {s['switches_per_s']:.2f}/s" if s else "–" for s in found),
            f"{report['modes']['model']['clear_tr_share']:.0%}",
        ]

    cases = [("crowded", 0), ("crowded", 1000), ("uneven", 1000)]
    publish(
        "channels", table(["scenario", "lullwatch", *names[1:], "TR and clear"], map(row, cases))
    )


def closed_loop(_: list[Path], model: list[str]) -> None:
    def outcome(name: str, *bundle: object) -> tuple[dict, str]:
        arguments = ["--closed-loop", "--full-duplex", "--lead-slots", 0, "--seed", 1, *bundle]
        modes = lullwatch("eval", f"sim:{name}", *arguments)["modes"]
        ours = modes["model"]
        return modes, f"{ours['throughput_ratio']:.3f}, {cell(ours['collision_rate'], '.2%')}"

    def row(name: str) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            site = Path(folder, "site.lull")
            lullwatch("train", f"sim:{name}", "--lead-slots", 0, "-o", site)
            modes, trained = outcome(name, "--model", site)
        plain = f"{modes['always TS']['throughput_ratio']:.3f}"
        return [f"`{name}`", plain, outcome(name, *model)[1], trained]

    cases = ["tdma", "beacon", "multirate", "sensor", "pareto", "memoryless"]
    headings = ["scenario", "always TS", "default bundle", "trained at the site"]
    publish("closed-loop", table(headings, map(row, cases)))


SECTIONS = {
    "open-loop": open_loop,
    "trees": trees,
    "channels": channels,
    "closed-loop": closed_loop,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS), help=", ".join(SECTIONS))
    parser.add_argument("--traces", type=Path, help="a folder of .csv.gz traces to add")
    parser.add_argument("--model", help="a bundle to use instead of the default")
    given = parser.parse_args()
    for section in given.sections:
        SECTIONS[section](
            sorted(given.traces.glob("*.csv.gz")) if given.traces else [],
            ["--model", given.model] if given.model else [],
        )
