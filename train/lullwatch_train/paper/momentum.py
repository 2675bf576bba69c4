"""Backpropagation with momentum on noisy inputs, CSIT's training rule. It gives no settings."""

import numpy as np

from lullwatch_models.occupancy import Floats
from lullwatch_train.mlp import Mlp
from lullwatch_train.paper.gradients import gradient, moved

LEARNING_RATE = 0.1
"""η in (8), at the start. It falls to 0, so that the last few sets don't decide the net."""
MOMENTUM = 0.9
"""Gamma in (8)."""
BATCH_SETS = 32
STEPS = 8000
"""The paper stops at an error that it doesn't state. By this step the error has stopped falling."""
INPUT_NOISE = 0.3
"""σ of section 6.1.1's "erroneous data": with less, 1,000 sets of fast traffic are overfitted."""


def fit_momentum(
    mlp: Mlp, inputs: Floats, targets: Floats, rng: np.random.Generator, noise: float = INPUT_NOISE
) -> Mlp:
    """Minimises (6), with an error for each output: the paper's sum of the two lets them cancel."""
    step: Floats = np.zeros(1, dtype=np.float32)
    for rate in np.linspace(LEARNING_RATE, 0, STEPS, endpoint=False).tolist():
        rows = rng.integers(len(inputs), size=BATCH_SETS)
        wobble = rng.standard_normal((BATCH_SETS, inputs.shape[1]), dtype=np.float32)
        signals = mlp.signals(inputs[rows] + noise * wobble)
        errors = (targets[rows] - signals[-1]) / BATCH_SETS  # (4), (5)
        step = rate * gradient(mlp, signals, errors) + MOMENTUM * step  # (8)
        mlp = moved(mlp, step)  # (7)
    return mlp
