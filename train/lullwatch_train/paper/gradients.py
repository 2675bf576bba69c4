"""Backpropagation through an `Mlp`, which both papers' training rules start from."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lullwatch_models.occupancy import Floats
from lullwatch_train.mlp import Activation, Mlp

_SLOPES: dict[Activation, Callable[[Floats], Floats]] = {
    "tanh": lambda output: 1 - output**2,
    "sigmoid": lambda output: output * (1 - output),
    "linear": np.ones_like,
}
"""φ', from the activation's own output."""


def local_gradients(mlp: Mlp, signals: Sequence[Floats], at_output: Floats) -> list[Floats]:
    """CSIT (11): for each layer, the slope at its neurons' sums, `(sets, neurons)`.

    `signals` are `Mlp.signals`, and `at_output` is the slope at the net's outputs.
    """
    gradients: list[Floats] = []
    for (weights, _), activation, output in reversed(
        list(zip(mlp.layers, mlp.activations, signals[1:], strict=True))
    ):
        gradients.insert(0, at_output * _SLOPES[activation](output))
        at_output = gradients[0] @ weights.T
    return gradients


def gradient(mlp: Mlp, signals: Sequence[Floats], at_output: Floats) -> Floats:
    """CSIT (10), summed over the sets: one value for each weight and bias."""
    pairs = zip(signals, local_gradients(mlp, signals, at_output), strict=False)
    return np.concatenate(
        [part for fed, local in pairs for part in ((fed.T @ local).ravel(), local.sum(0))]
    )


def jacobian(mlp: Mlp, inputs: Floats) -> Floats:
    """`(sets, weights and biases)`: the slopes of a net's single output."""
    signals = mlp.signals(inputs)
    columns = []
    for fed, local in zip(
        signals, local_gradients(mlp, signals, np.ones_like(signals[-1])), strict=False
    ):
        columns += [(fed[:, :, None] * local[:, None, :]).reshape(len(inputs), -1), local]
    return np.concatenate(columns, axis=1, dtype=np.float64)


def moved(mlp: Mlp, step: Floats) -> Mlp:
    """`step` is in the order of `gradient` and `jacobian`."""
    layers = []
    for weights, biases in mlp.layers:
        middle = weights.size
        end = middle + len(biases)
        change, step = step[:end].astype(weights.dtype), step[end:]
        layers.append((weights + change[:middle].reshape(weights.shape), biases + change[middle:]))
    return replace(mlp, layers=tuple(layers))
