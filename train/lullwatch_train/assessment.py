"""Scores nets on held-out examples, and refuses an int8 pair that has strayed from its floats."""

from collections.abc import Callable

import numpy as np

from lullwatch_models.errors import RunError
from lullwatch_models.forecast import Forecast, Recipe
from lullwatch_models.occupancy import Floats
from lullwatch_sim.papers.nn_ams import Errors
from lullwatch_sim.scoring.measures import auc, brier_skill, mean
from lullwatch_sim.scoring.scorecard import Scores
from lullwatch_train.examples import Examples

MAX_INT8_DRIFT = 0.02
"""The mean change in a probability that quantising may cause. About 0.002 is usual."""
BATCH_ROWS = 16_384

AnyNet = Callable[[Floats], Floats]


def forecast(recipe: Recipe, mode: AnyNet, channel: AnyNet, examples: Examples) -> Forecast:
    """`(examples, 1)`."""
    parts = []
    for first in range(0, len(examples), BATCH_ROWS):
        inputs = examples.inputs[first : first + BATCH_ROWS].astype(np.float32)
        outputs = mode(inputs[:, recipe.mode_inputs]), channel(inputs[:, recipe.channel_inputs])
        parts.append(recipe.read(outputs[0][:, None], outputs[1][:, None]))
    risk, starts_idle, idle_slots = np.concatenate([part.stacked() for part in parts], axis=1)
    rulings = [part.wants_tr for part in parts if part.wants_tr is not None]
    return Forecast(risk, starts_idle, idle_slots, np.concatenate(rulings) if rulings else None)


def scores(forecast: Forecast, examples: Examples) -> Scores:
    rows = examples.scorable
    risk, hit = forecast.risk[rows, 0], examples.hit[rows]
    idle = np.minimum(forecast.idle_slots[:, 0], examples.heard_slots)
    found = {
        "brier_skill": brier_skill(risk, examples.duty_risk[rows], hit),
        "auc": auc(risk, hit),
        "mean_risk": mean(risk),
        "true_rate": mean(hit),
        "idle_error_slots": mean(np.abs(idle - examples.idle_slots)[rows]),
    }
    if forecast.wants_tr is not None:
        known = examples.hit | examples.scorable
        found |= Errors.counted(~forecast.wants_tr[known, 0], examples.hit[known])._asdict()
        found["state_error"] = mean((forecast.starts_idle[:, 0] > 0.5) != examples.starts_idle)
    return {name: value and round(value, 4) for name, value in found.items()}


def duty_scores(like: Forecast, examples: Examples) -> Scores:
    duty = Forecast(examples.duty_risk[:, None], like.starts_idle, like.idle_slots)
    return scores(duty, examples) | {"idle_error_slots": None}


def check_int8(quantised: Forecast, exact: Forecast) -> None:
    drift = float(np.abs(quantised.stacked() - exact.stacked())[:2].mean(axis=1).max())
    if not drift <= MAX_INT8_DRIFT:
        raise RunError(
            f"In int8 the nets' probabilities are {drift:.3f} off on average, "
            f"and the limit is {MAX_INT8_DRIFT}. No bundle was written.",
            "Try another `--seed`, or more data.",
        )
