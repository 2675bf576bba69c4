"""Plays every scene in ns-3 and in `link`'s simulator, and writes `judge` in docs/results.md."""

import argparse

from benchmarks.judge.ns3 import LIBRARY
from benchmarks.judge.play import in_link, in_ns3
from benchmarks.judge.scenes import DURATION_S, EXPERIMENTS, SCENES, Scene, Setup
from benchmarks.results import publish, table
from lullwatch_sim.link.schemes import CSMA, OURS
from lullwatch_sim.link.scores import COLLISIONS, DELAY, DELIVERED, Estimate, Score

SEEDS = 10
HEADINGS = (
    *("neighbours, stations", "simulator", "collisions per try, %"),
    *("delivered in time, %", "ratio delivered", "mean delay, ms"),
)


def with_margin(estimate: Estimate, scale: float, digits: int) -> str:
    """The margin is the longer side of the interval."""
    value, low, high = (scale * one for one in estimate)
    return f"{value:.{digits}f} ±{max(value - low, high - value):.{digits}f}"


def delivered_ratio(scores: dict[str, Score]) -> Estimate:
    return scores[OURS].ratio(scores[CSMA], DELIVERED)


def cells(scores: dict[str, Score]) -> list[str]:
    def pair(figure: str, scale: float) -> str:
        return " → ".join(with_margin(scores[one].figure(figure), scale, 1) for one in (CSMA, OURS))

    ratio = with_margin(delivered_ratio(scores), 1, 3)
    return [pair(COLLISIONS, 100), pair(DELIVERED, 100), ratio, pair(DELAY, 1)]


def summary(judged: dict[Scene, dict[str, Score]]) -> str:
    ratios = {scene: delivered_ratio(scores) for scene, scores in judged.items()}
    more = sum(ratio.low > 1 for ratio in ratios.values())
    fewer = [str(scene).lower() for scene, ratio in ratios.items() if ratio.high < 1]
    return (
        f"In ns-3, lullwatch delivers more in time than CSMA-CA in {more} of {len(ratios)} scenes, "
        f"and fewer in {len(fewer)}{': ' * bool(fewer)}{'; '.join(fewer)}."
    )


def main(seeds: int) -> None:
    rows, judged = [], {}
    for scene in SCENES:
        judged[scene] = in_ns3(scene, Setup(), seeds)
        rows += (
            [scene, "`link`", *cells(in_link(scene, seeds))],
            ["", "**ns-3**", *cells(judged[scene])],
        )
        for change, setup in EXPERIMENTS.get(scene, {}).items():
            rows.append(["", f"ns-3, {change}", *cells(in_ns3(scene, setup, seeds))])
    method = f"Pairs are CSMA-CA → lullwatch, over {seeds} runs of {DURATION_S} s. ± is for 95%."
    publish("judge", method, table(HEADINGS, rows), summary(judged))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.judge", description=__doc__)
    parser.add_argument("--seeds", type=int, default=SEEDS, help="How many runs of each scene.")
    seeds = parser.parse_args().seeds
    if seeds < 1:
        parser.error("--seeds must be 1 or more")
    if not LIBRARY.exists():
        parser.error(f"{LIBRARY} is not built. Run `make judge`, which installs ns-3.")
    main(seeds)
