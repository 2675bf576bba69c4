# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""An online logistic regression for each channel, which takes one Newton step for each batch."""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.libc.math import exp, expf, fabs

MAX_TERMS = 12
"""The size of the fixed arrays below: three vectors of four."""

Index = cython.typedef(cython.Py_ssize_t)
_MEMORY_SLOTS = cython.declare(cython.double, 16_384)
# The pull on the weights toward their starting values.
_PRIOR = cython.declare(cython.double, 12.0)
# A Newton step overshoots when a rare event surprises it.
_MAX_CHANGE_PER_SLOT = cython.declare(cython.double, 0.4 / 512)
_NEGLIGIBLE = cython.declare(cython.double, 1e-20)  # Left to fade, it would turn denormal and slow.


@cython.final
@cython.cclass
class Regression:
    """The caller puts a batch into the first rows of `terms` and `outcomes`, and calls `learn`."""

    terms = cython.declare(object, visibility="readonly")  # `(examples, MAX_TERMS)`
    outcomes = cython.declare(object, visibility="readonly")  # Each one's target, and its worth.
    weights = cython.declare(object, visibility="readonly")  # `(channels, terms)`
    _terms: cython.float[:, ::1]
    _outcomes: cython.float[:, ::1]
    _slopes: cython.float[::1]  # Of each example's guess, times its worth.
    _weights: cython.double[:, ::1]
    _first_weights: cython.double[::1]
    _curvature: cython.double[:, :, ::1]  # Of the loss, over the batches so far.

    def __init__(self, channels: int, first_weights: Sequence[float], most_examples: int) -> None:
        if (size := len(first_weights)) > MAX_TERMS:
            raise ValueError(f"it takes up to {MAX_TERMS} terms")
        self._terms = self.terms = np.zeros((most_examples, MAX_TERMS), np.float32)
        self._outcomes = self.outcomes = np.zeros((most_examples, 2), np.float32)
        self._slopes = np.zeros(most_examples, np.float32)
        self._first_weights = np.array(first_weights, np.float64)
        self._weights = self.weights = np.array([first_weights] * channels, np.float64)
        self._curvature = np.zeros((channels, size, size))

    def forget(self, channel: int) -> None:
        self.weights[channel] = self._first_weights
        np.asarray(self._curvature)[channel] = 0

    def learn(
        self, channel: Index, examples: Index, offset: cython.float, slots: cython.double
    ) -> float:
        """Gives the squared error that the weights had on these examples, before they moved.

        `offset` is added to the log-odds of each, and `slots` have passed since the last batch.
        """
        if not (0 <= channel < self._weights.shape[0] and examples <= self._terms.shape[0]):
            raise IndexError("there is no such channel, or no room for so many examples")
        size: Index = self._weights.shape[1]
        gradient = cython.declare(cython.float[12], [0] * 12)
        curvature = cython.declare(cython.float[144], [0] * 144)
        error: cython.double = 0
        for row in range(examples):
            target, worth = self._outcomes[row, 0], self._outcomes[row, 1]
            log_odds: cython.double = offset
            for j in range(size):
                log_odds += self._weights[channel, j] * self._terms[row, j]
            guess: cython.float = 1 / (1 + expf(-log_odds))
            error += worth * (guess - target) * (guess - target)
            pull: cython.float = worth * (target - guess)
            for j in range(12):
                gradient[j] += pull * self._terms[row, j]
            self._slopes[row] = worth * guess * (1 - guess)
        for i in range(size):
            self._add_up(i, examples, curvature + 12 * i)
        self._step(channel, gradient, curvature, slots)
        return error

    @cython.cfunc
    def _add_up(self, term: Index, examples: Index, curvature: cython.p_float) -> cython.void:
        """One row of the batch's curvature. On its own, it stays in three vector registers."""
        sums = cython.declare(cython.float[12], [0] * 12)
        for row in range(examples):
            scaled: cython.float = self._slopes[row] * self._terms[row, term]
            for j in range(12):
                sums[j] += scaled * self._terms[row, j]
        for j in range(12):
            curvature[j] = sums[j]

    @cython.cfunc
    def _step(
        self,
        channel: Index,
        gradient: cython.float[12],
        curvature: cython.float[144],
        slots: cython.double,
    ) -> cython.void:
        system = cython.declare(cython.double[13][13])
        size: Index = self._weights.shape[1]
        keep = exp(-slots / _MEMORY_SLOTS)
        for i in range(size):
            for j in range(size):
                value = keep * self._curvature[channel, i, j] + curvature[12 * i + j]
                self._curvature[channel, i, j] = value if fabs(value) > _NEGLIGIBLE else 0
                system[i][j] = value
            system[i][i] += _PRIOR
            strayed = self._weights[channel, i] - self._first_weights[i]
            system[i][size] = gradient[i] - (1 - keep) * _PRIOR * strayed

        # Gaussian elimination. The system is positive definite, so it needs no pivoting.
        for i in range(size):
            for row in range(i + 1, size):
                factor = system[row][i] / system[i][i]
                for j in range(i + 1, size + 1):
                    system[row][j] -= factor * system[i][j]
        excess: cython.double = 1
        for i in range(size - 1, -1, -1):
            for j in range(i + 1, size):
                system[i][size] -= system[i][j] * system[j][size]
            system[i][size] /= system[i][i]
            excess = max(excess, fabs(system[i][size]) / (_MAX_CHANGE_PER_SLOT * slots))
        for i in range(size):
            self._weights[channel, i] += system[i][size] / excess
