"""Pools the evaluations of several seeds, and says in words what they show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lullwatch_device.policy.budget import MAX_TR_RISK
from lullwatch_sim.scoring.evaluation import BASELINES, Evaluation
from lullwatch_sim.scoring.predictability import LEAST_HITS, Predictability
from lullwatch_sim.scoring.scorecard import Scores

STUDENT_T_95 = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23)
"""By degrees of freedom, from 1. The last is a little wide for more."""
WEIGHTS = {"collision_rate": "tr_frames"}
SHARE_ENDINGS = ("_rate", "_share", "_risk", "_cut", "auc", "_for_half_tr")
BUDGET_MARGIN = 2
"""The agent must be sure beforehand, which takes about this many times the budget of hindsight."""


@dataclass(frozen=True)
class Pooled:
    mean: float
    margin: float | None
    """Half the width of the mean's 95% interval. None if the seeds are too few to give one."""
    values: list[float]
    """Each seed's, in rising order."""


@dataclass(frozen=True)
class ScoreTables:
    forecasts: dict[str, Scores]
    modes: dict[str, Scores]
    channels: dict[str, Scores]
    overall: Scores


@dataclass(frozen=True)
class ScoreSummary:
    means: ScoreTables
    margins: ScoreTables | None
    """Half the width of each mean's 95% interval over seeds. None for a single run."""


def summarise(evaluations: Sequence[Evaluation]) -> ScoreSummary:
    def tables(margins: bool) -> ScoreTables:
        table = partial(pool_table, margins=margins)
        return ScoreTables(
            table([one.forecasts for one in evaluations]),
            table([one.modes for one in evaluations]),
            table([one.channels for one in evaluations]),
            _pool([one.overall for one in evaluations], margins),
        )

    return ScoreSummary(
        tables(margins=False), tables(margins=True) if len(evaluations) > 1 else None
    )


def pool_table(each: Sequence[dict[str, Scores]], margins: bool) -> dict[str, Scores]:
    return {name: _pool([one[name] for one in each], margins) for name in each[0]}


def _pool(runs: Sequence[Scores], margins: bool) -> Scores:
    each = {key: pool(runs, key) for key in runs[0]}
    return {
        key: (one.margin if margins else one.mean) if one else None for key, one in each.items()
    }


def pool(runs: Sequence[Scores], key: str) -> Pooled | None:
    """A rate is weighted by the frames behind it, so a seed with few of them counts little."""
    weight_key = WEIGHTS.get(key)
    known = [
        (one[key], one[weight_key] if weight_key else 1) for one in runs if one[key] is not None
    ]
    if not known:
        return None
    values, weights = np.array(known, dtype=np.float64).T
    mean, count = float(np.average(values, weights=weights)), len(values)
    margin = None
    if count > 1:
        deviation = ((values - mean) * weights / weights.mean()).std(ddof=1)
        margin = float(STUDENT_T_95[min(count - 2, len(STUDENT_T_95) - 1)] * deviation / count**0.5)
        if key.endswith(SHARE_ENDINGS) and margin > max(mean, 1 - mean):
            margin = None  # It would take in every share that there is.
    return Pooled(mean, margin, sorted(values.tolist()))


def verdict(tables: ScoreTables, budget: float | None, unbudgeted: Collection[str] = ()) -> str:
    """The band is judged by the best contender. Those in `unbudgeted` pick their own modes."""
    skills = {
        name: scores["brier_skill"] or 0
        for name, scores in tables.forecasts.items()
        if name not in BASELINES
    }
    ranked = sorted(skills, key=lambda name: -skills[name])
    name, first = ranked[0], next(iter(skills))
    who = f"`{name}`" if len(skills) > 1 else f"the {name}"
    ours, duty = tables.forecasts[name], tables.forecasts["duty"]
    frames = ours["scored_frames"] or 0
    hits = round(frames * (ours["true_rate"] or 0))
    if min(hits, frames - hits) < LEAST_HITS:
        return (
            f"There is too little to judge by: of {frames:.0f} frames that began idle and were "
            f"heard whole, {hits} were hit. Listen for longer."
        )
    scores = ours["brier_skill"] or 0, ours["auc"] or 0, duty["auc"] or 0
    sentences = [Predictability(*scores).sentence(who)]
    if len(skills) > 1:
        listed = ", ".join(f"`{one}` {skills[one]:+.2f}" for one in ranked)
        sentences.append(f"By Brier skill: {listed}.")
    if budget is not None and first not in unbudgeted:
        sentences.append(_about_budget(tables, first, budget, named=len(skills) > 1))
    sentences += [f"`{one}` picks TR by its own rule, not by the budget." for one in unbudgeted]
    return " ".join(sentences)


def _about_budget(tables: ScoreTables, name: str, budget: float, named: bool) -> str:
    tr_frames, needed = tables.modes[name]["tr_frames"] or 0, tables.overall["budget_for_half_tr"]
    share = tr_frames / (tables.overall["idle_frames"] or 1)
    amount = f"{share:.0%}" if share >= 0.01 else "under 1%" if share else "none"
    gave = (
        f"The budget of {100 * budget:g}% gave {f'`{name}` ' if named else ''}TR in {amount} of "
        "the frames that began idle."
    )
    if share >= 0.5 or needed is None:
        return gave
    if needed >= MAX_TR_RISK / BUDGET_MARGIN:
        return f"{gave} Even the safer half of them was hit {needed:.0%} of the time."
    if BUDGET_MARGIN * needed <= budget:
        return (
            f"{gave} The safer half of them would have fitted it, but the agent gives TR only "
            "once it has heard enough to be sure. Try a longer source."
        )
    longer = "" if needed > budget else ", or a longer source"
    why = "over the budget" if needed > budget else "too near the budget for the agent to be sure"
    return (
        f"{gave} The safer half of them was hit {_percent(needed)} of the time, which is {why}. "
        f"For more TR, try `--collision-budget {_percent(BUDGET_MARGIN * needed)}`{longer}."
    )


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"
