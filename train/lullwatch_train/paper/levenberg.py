"""Levenberg-Marquardt, NN-AMS's training rule.

The paper names the rule and no settings. It stops on a validation part here, because 1,481
weights would otherwise learn 1,000 sets by heart.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from lullwatch_models.occupancy import Floats
from lullwatch_train.mlp import Mlp
from lullwatch_train.paper.gradients import jacobian, moved

FIRST_DAMPING = 1e3
"""From the usual 0.001, the first steps can drive the output onto tansig's flat ends for good."""
DAMPING_FACTOR = 10.0
MOST_DAMPING = 1e10
VALIDATION_SHARE = 0.15
PATIENCE_STEPS = 6
MOST_STEPS = 200


def fit_levenberg(start: Mlp, inputs: Floats, targets: Floats) -> Mlp:
    """Takes sets in random order, and gives the step that did best on the first few of them."""
    held = round(VALIDATION_SHARE * len(inputs))
    best, least_error, best_step = start, np.inf, 0
    for step, mlp in enumerate(islice(descent(start, inputs[held:], targets[held:]), MOST_STEPS)):
        if (error := _squared_error(mlp, inputs[:held], targets[:held])) < least_error:
            best, least_error, best_step = mlp, error, step
        elif step - best_step >= PATIENCE_STEPS:
            break
    return best


def descent(mlp: Mlp, inputs: Floats, targets: Floats) -> Iterator[Mlp]:
    """Each step is (JᵀJ + μI)⁻¹ Jᵀe. It ends when no μ lowers the error."""
    damping = FIRST_DAMPING
    while True:
        slopes, errors = jacobian(mlp, inputs), (targets - mlp(inputs))[:, 0]
        # With fewer sets than weights, Jᵀ(JJᵀ + μI)⁻¹e is the same step from a smaller system.
        wide = len(slopes) < slopes.shape[1]
        gram, right = (slopes @ slopes.T, errors) if wide else (slopes.T @ slopes, errors @ slopes)
        while True:
            solved = np.linalg.solve(gram + damping * np.eye(len(gram)), right)
            trial = moved(mlp, solved @ slopes if wide else solved)
            if _squared_error(trial, inputs, targets) < float(np.mean(errors**2)):
                break
            damping *= DAMPING_FACTOR
            if damping > MOST_DAMPING:
                return
        mlp, damping = trial, damping / DAMPING_FACTOR
        yield mlp


def _squared_error(mlp: Mlp, inputs: Floats, targets: Floats) -> float:
    return float(np.mean((targets - mlp(inputs)) ** 2))
