"""The tables of `eval` and `demo`."""

from collections.abc import Mapping, Sequence

from rich.table import Table

from lullwatch_host.display.terminal import number, table
from lullwatch_sim.scoring.scorecard import Scores
from lullwatch_sim.scoring.summary import SHARE_ENDINGS, pool

Columns = Mapping[str, tuple[str, str]]
"""For each score: its heading and its format."""

FORECASTS: Columns = {
    "brier_skill": ("error saved\n(Brier skill)", "+.3f"),
    "auc": ("ranking\n(AUC)", ".3f"),
    "mean_risk": ("mean\nrisk", ".2%"),
    "true_rate": ("true\nrate", ".2%"),
    "collisions_cut": ("cut, in\nhindsight", ".0%"),
    "idle_error_ms": ("idle time\nerror, ms", ".1f"),
}
MODES: Columns = {
    "collision_rate": ("collisions on\nsend (TR)", ".2%"),
    "tr_share": ("frames with\nsend (TR)", ".1%"),
    "clear_tr_share": ("send, and\nclear", ".1%"),
    "throughput": ("throughput,\nbit/s/Hz", ".3f"),
    "throughput_ratio": ("against\nalways send", ".3f"),
}
CHANNELS: Columns = {
    "clear_share": ("clear frames", ".1%"),
    "switches_per_s": ("switches a second", ".2f"),
}
SCANS: Columns = {
    "listening_share": ("time\nlistening", ".1%"),
    "idle_frames_per_s": ("idle frames\nfound, per s", ".0f"),
    "idle_frames_ratio": ("ratio", ".2f"),
    "hit_rate": ("advised\nframes hit", ".2%"),
    "collision_rate": MODES["collision_rate"],
    "tr_share": MODES["tr_share"],
}


def score_table(
    title: str,
    columns: Columns,
    means: Mapping[str, Scores],
    seeds: Mapping[str, Sequence[Scores]] | None = None,
) -> Table:
    """A row that has several `seeds` gets another under it, with their spread."""
    grid = table(title, [heading for heading, _ in columns.values()], [])
    for name, scores in means.items():
        grid.add_row(name, *(number(scores[key], spec) for key, (_, spec) in columns.items()))
        if seeds and len(runs := seeds.get(name, ())) > 1:
            cells = (_spread(runs, key, spec) for key, (_, spec) in columns.items())
            grid.add_row("", *cells, style="dim")
    return grid


def _spread(runs: Sequence[Scores], key: str, spec: str) -> str:
    """The interval, unless it rests on two seeds or reaches values that can't occur."""
    pooled = pool(runs, key)
    if not pooled or len(pooled.values) < 2:
        return ""
    signed, at_most_one = key == "brier_skill", key.endswith((*SHARE_ENDINGS, "_skill"))
    if pooled.margin is not None and len(pooled.values) > 2:
        low, high = pooled.mean - pooled.margin, pooled.mean + pooled.margin
        if (signed or low >= 0) and not (at_most_one and high > 1):
            return f"±{pooled.margin:{spec.lstrip('+')}}"
    return f"{pooled.values[0]:{spec}} to\n{pooled.values[-1]:{spec}}"
