# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Learns one target from several contexts: a table for each, and how far to trust them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cython
import numpy as np
from cython.cimports.libc.math import exp, expf, log, log1p
from cython.cimports.libc.string import memcpy
from numpy.typing import NDArray

from lullwatch_models.estimators.regression import Regression
from lullwatch_models.occupancy import Floats
from lullwatch_models.scales import MAX_LOGIT

BATCH_SLOTS = 512
"""The tables learn this often. Half as often costs much on changeable bands."""
FIRST_WEIGHT = 0.15
SUMMARY = ("mean_fast", "mean", "mean_slow", "mean_ever", "skill_fast", "skill", "examples")

Index = cython.typedef(cython.Py_ssize_t)
_MEANS_MEMORY_SLOTS = cython.declare(cython.int[4], [512, 4096, 32_768, 524_288])
_SKILL_MEMORY_SLOTS = cython.declare(cython.int[2], [2048, 16_384])
# Examples' worth of pull on each mean toward the next slower one, and on each bin toward the mean.
_MEAN_PRIOR = cython.declare(cython.double, 4.0)
_TABLE_PRIOR = cython.declare(cython.float, 3.0)
# The blend has few weights, and neighbouring examples are much alike.
_BLEND_STRIDE = cython.declare(Index, 3)

_MAX_LOGIT = cython.declare(cython.float, MAX_LOGIT)
_LEAST_ODDS = cython.declare(cython.float, exp(-MAX_LOGIT))
_MOST_ODDS = cython.declare(cython.float, exp(MAX_LOGIT))
_LN_2 = cython.declare(cython.float, log(2))
_SERIES = cython.declare(cython.float[4], [2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7])
_NEGLIGIBLE = cython.declare(cython.float, 1e-20)  # Left to fade, it would turn denormal and slow.

# What an estimate needs of one channel, apart from the bins. It changes once a batch.
Fit = cython.struct(
    # The target's mean at each memory, in log-odds. The bins are judged against `slow`.
    fast=cython.float,
    mean=cython.float,
    slow=cython.float,
    prior=cython.float,  # What the pull toward `slow` adds to a bin's total.
    intercept=cython.float,
    weights=cython.float[9],  # The regression's limit leaves room for no more tables.
    summary=cython.float[7],
)


@dataclass(frozen=True)
class TableLayout:
    column: int
    """Which of the contexts it goes by."""
    bins: int
    memory_slots: int


@dataclass(frozen=True)
class TableOutputs:
    """Where `Tables.read` writes, between -1 and 1. Each is `(frames, channels, ...)`."""

    blend: Floats
    shifts: Floats
    """Those of as many tables as it has room for."""
    summary: Floats
    blend_gain: float = 1.0


@cython.final
@cython.cclass
class Tables:
    """Estimates a target between 0 and 1 for every channel.

    Each table holds the target's mean by the value of one context, as a shift in log-odds from the
    overall mean. An online logistic regression blends the shifts. It sees each batch of examples
    before the tables do, so its weights and its skill are out of sample.
    """

    _contexts: cython.short[:, :, :]
    _blend_out: cython.float[:, :]
    _shifts_out: cython.float[:, :, :]
    _summary_out: cython.float[:, :, :]
    _blend_gain: cython.float
    _first_guess: cython.double

    _tables: Index
    _columns: Index[::1]
    _edges: Index[::1]  # Where each table begins and ends among a channel's bins.
    _memory_slots: Index[::1]
    _bins: cython.float[::1]  # For each channel in turn, each bin's total and then its examples.
    _sums: cython.double[:, :, ::1]  # The same two over all bins, at each memory.
    _errors: cython.double[:, :, ::1]  # Squared, of the blend and of the mean, at each memory.
    # The blend's terms are the shifts, the fast and the slow mean's shifts, and a constant.
    _regression: object
    _terms: cython.float[:, ::1]  # These three are its arrays.
    _outcomes: cython.float[:, ::1]
    _weights: cython.double[:, ::1]
    _fits: Fit[::1]

    _slots: cython.double  # Those that the batch in hand covers.
    _batch: cython.float[::1]  # Room for one channel's new examples, laid out like its bins.
    _wanted: Index[::1]  # Room for the bins to look up, and for what they hold.
    _found: cython.float[:, ::1]

    def __init__(
        self,
        tables: Sequence[TableLayout],
        first_guess: float,
        contexts: NDArray[np.int16],
        outputs: TableOutputs,
    ) -> None:
        frames, channels, width = contexts.shape
        count = len(tables)
        if not (
            all(0 <= table.column < width and table.bins > 0 for table in tables)
            and outputs.blend.shape == outputs.shifts.shape[:2] == (frames, channels)
            and outputs.shifts.shape[2] <= count
            and outputs.summary.shape == (frames, channels, len(SUMMARY))
        ):
            raise ValueError("the tables, contexts and outputs don't fit each other")
        self._contexts, self._blend_out, self._shifts_out = contexts, outputs.blend, outputs.shifts
        self._summary_out, self._blend_gain = outputs.summary, outputs.blend_gain
        self._first_guess, self._tables = first_guess, count
        self._columns = np.array([table.column for table in tables], np.intp)
        self._edges = np.cumsum([0] + [table.bins for table in tables], dtype=np.intp)
        self._memory_slots = np.array([table.memory_slots for table in tables], np.intp)
        self._bins = np.zeros(channels * 2 * self._edges[count], np.float32)
        self._sums = np.zeros((channels, 4, 2))
        self._errors = np.zeros((channels, 2, 2))
        blend = Regression(channels, [FIRST_WEIGHT] * count + [0, 0, 0], BATCH_SLOTS)
        self._regression, self._weights = blend, blend.weights
        self._terms, self._outcomes = blend.terms, blend.outcomes
        self._fits = np.zeros(channels, "f4,f4,f4,f4,f4,9f4,7f4")
        self._batch = np.zeros(2 * self._edges[count], np.float32)
        self._wanted = np.zeros(count * max(channels, BATCH_SLOTS), np.intp)
        self._found = np.zeros((2, len(self._wanted)), np.float32)
        for channel in range(channels):
            self._refit(channel)

    def read(self, first_now: int, step: int, frames: Index) -> None:
        """Fills in the outputs of some frames. Their contexts say all that it needs."""
        if frames > self._contexts.shape[0]:
            raise ValueError("there is no room for so many frames")
        contexts: cython.short[:, :, :] = self._contexts
        channels: Index = contexts.shape[1]
        scale: cython.float = 1 / _MAX_LOGIT
        for frame in range(frames):
            for channel in range(channels):
                self._want(channel, contexts, frame, channel, channel)
            self._look_up(channels)
            for channel in range(channels):
                blend: cython.float = self._fits[channel].intercept
                slow: cython.float = self._fits[channel].slow
                for table in range(self._tables):
                    shift: cython.float = self._found[0, channel * self._tables + table] - slow
                    blend += shift * self._fits[channel].weights[table]
                    if table < self._shifts_out.shape[2]:
                        self._shifts_out[frame, channel, table] = _within_one(scale * shift)
                self._blend_out[frame, channel] = _within_one(self._blend_gain * scale * blend)
                for k in range(7):
                    self._summary_out[frame, channel, k] = self._fits[channel].summary[k]

    def learn(
        self,
        contexts: NDArray[np.int16],
        targets: Floats,
        weights: Floats,
        first_channel: Index,
        slots: int = BATCH_SLOTS,
    ) -> None:
        """Takes the examples of the last `slots`. Targets and weights are `(channels, examples)`,
        and the contexts `(examples, channels, contexts)`.
        """
        past: cython.short[:, :, :] = contexts
        wanted: cython.float[:, ::1] = targets
        worth: cython.float[:, ::1] = weights
        if not (
            targets.shape == weights.shape == (past.shape[1], past.shape[0])
            and past.shape[0] <= BATCH_SLOTS
            and past.shape[2] == self._contexts.shape[2]
            and 0 <= first_channel <= self._fits.shape[0] - past.shape[1]
        ):
            raise ValueError("those are not a batch of examples for these channels")
        self._slots = slots
        for column in range(past.shape[1]):
            self._learn_blend(first_channel + column, past, column, wanted[column], worth[column])
            self._learn_bins(first_channel + column, past, column, wanted[column], worth[column])
            self._refit(first_channel + column)

    def forget(self, channel: int) -> None:
        np.asarray(self._bins).reshape(len(self._fits), -1)[channel] = 0
        np.asarray(self._sums)[channel] = np.asarray(self._errors)[channel] = 0
        self._regression.forget(channel)
        self._refit(channel)

    def fade(self, slots: int) -> None:
        """Forgets as much as it would in so many unknown slots."""
        channels, width = self._contexts.shape[1], self._contexts.shape[2]
        nothing = np.empty((channels, 0), np.float32)
        self.learn(np.empty((0, channels, width), np.int16), nothing, nothing, 0, slots)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _place(self, table: Index, context: cython.ushort) -> Index:
        """Of a bin's total among a channel's bins."""
        return 2 * min(self._edges[table] + context, self._edges[table + 1] - 1)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _want(
        self, channel: Index, contexts: cython.short[:, :, :], row: Index, column: Index, to: Index
    ) -> cython.void:
        """Notes each table's bin in row `to` of the next `_look_up`."""
        for table in range(self._tables):
            place = self._place(table, contexts[row, column, self._columns[table]])
            self._wanted[to * self._tables + table] = channel * self._batch.shape[0] + place
            self._found[0, to * self._tables + table] = self._fits[channel].prior

    @cython.cfunc
    def _look_up(self, rows: Index) -> cython.void:
        """Leaves the target's log-odds by each wanted bin in the first row of `_found`."""
        # The bins are seldom in the cache. In a loop of their own, many are fetched at once.
        for k in range(rows * self._tables):
            self._found[0, k] += self._bins[self._wanted[k]]
            self._found[1, k] = self._bins[self._wanted[k] + 1]
        for k in range(rows * self._tables):
            total = self._found[0, k]
            odds = total / max(self._found[1, k] + _TABLE_PRIOR - total, _NEGLIGIBLE)
            self._found[0, k] = _log(min(max(odds, _LEAST_ODDS), _MOST_ODDS))

    @cython.cfunc
    def _learn_blend(
        self,
        channel: Index,
        contexts: cython.short[:, :, :],
        column: Index,
        targets: cython.float[::1],
        weights: cython.float[::1],
    ) -> cython.void:
        fit: Fit = self._fits[channel]
        plain: cython.float = _sigmoid(fit.mean)
        plain_error: cython.double = 0
        examples: Index = 0
        row: Index = 0
        while row < targets.shape[0]:
            weight: cython.float = _BLEND_STRIDE * weights[row]
            if weight:
                self._want(channel, contexts, row, column, examples)
                self._outcomes[examples, 0], self._outcomes[examples, 1] = targets[row], weight
                plain_error += weight * (plain - targets[row]) * (plain - targets[row])
                examples += 1
            row += _BLEND_STRIDE
        self._look_up(examples)
        for row in range(examples):
            for table in range(self._tables):
                self._terms[row, table] = self._found[0, row * self._tables + table] - fit.slow
            self._terms[row, self._tables] = fit.fast - fit.mean
            self._terms[row, self._tables + 1] = fit.slow - fit.mean
            self._terms[row, self._tables + 2] = 1
        error: cython.double = self._regression.learn(channel, examples, fit.mean, self._slots)
        for k in range(2):
            keep = exp(-self._slots / _SKILL_MEMORY_SLOTS[k])
            self._errors[channel, k, 0] = keep * self._errors[channel, k, 0] + error
            self._errors[channel, k, 1] = keep * self._errors[channel, k, 1] + plain_error

    @cython.cfunc
    def _learn_bins(
        self,
        channel: Index,
        contexts: cython.short[:, :, :],
        column: Index,
        targets: cython.float[::1],
        weights: cython.float[::1],
    ) -> cython.void:
        # One example added straight to an old bin could be lost in rounding, so they go in batches.
        total: cython.double = 0
        examples: cython.double = 0
        for row in range(targets.shape[0]):
            weight, amount = weights[row], weights[row] * targets[row]
            if weight == 0:
                continue
            total, examples = total + amount, examples + weight
            for table in range(self._tables):
                place = self._place(table, contexts[row, column, self._columns[table]])
                self._batch[place] += amount
                self._batch[place + 1] += weight

        bins: cython.float[::1] = self._bins[channel * self._batch.shape[0] :]
        for table in range(self._tables):
            keep: cython.float = exp(-self._slots / self._memory_slots[table])
            for place in range(2 * self._edges[table], 2 * self._edges[table + 1]):
                value = keep * bins[place] + self._batch[place]
                bins[place] = value if value > _NEGLIGIBLE else 0
                self._batch[place] = 0
        for k in range(4):
            kept = exp(-self._slots / _MEANS_MEMORY_SLOTS[k])
            self._sums[channel, k, 0] = kept * self._sums[channel, k, 0] + total
            self._sums[channel, k, 1] = kept * self._sums[channel, k, 1] + examples

    @cython.cfunc
    def _refit(self, channel: Index) -> cython.void:
        fit = cython.declare(Fit)
        means = cython.declare(cython.float[4])
        mean: cython.double = self._first_guess
        for k in range(3, -1, -1):
            total, examples = self._sums[channel, k, 0], self._sums[channel, k, 1]
            mean = (total + _MEAN_PRIOR * mean) / (examples + _MEAN_PRIOR)
            means[k] = log(min(max(mean / max(1 - mean, _NEGLIGIBLE), _LEAST_ODDS), _MOST_ODDS))
            fit.summary[k] = means[k] / _MAX_LOGIT
        for k in range(2):
            ours, plain = self._errors[channel, k, 0], self._errors[channel, k, 1]
            fit.summary[4 + k] = max((plain - ours) / (plain + 1), -1)
        fit.summary[6] = log1p(self._sums[channel, 2, 1]) / 5 - 1

        fit.fast, fit.mean, fit.slow = means[0], means[1], means[2]
        fit.prior = _TABLE_PRIOR * _sigmoid(fit.slow)
        for k in range(self._tables):
            fit.weights[k] = self._weights[channel, k]
        fit.intercept = (
            fit.mean
            + self._weights[channel, self._tables] * (fit.fast - fit.mean)
            + self._weights[channel, self._tables + 1] * (fit.slow - fit.mean)
            + self._weights[channel, self._tables + 2]
        )
        self._fits[channel] = fit


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _within_one(value: cython.float) -> cython.float:
    return min(max(value, -1), 1)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _sigmoid(log_odds: cython.float) -> cython.float:
    return 1 / (1 + expf(-log_odds))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _log(value: cython.float) -> cython.float:
    """Like `logf`, which can't be vectorised: the exponent, and a series for the mantissa."""
    bits = cython.declare(cython.int)
    memcpy(cython.address(bits), cython.address(value), 4)
    exponent: cython.int = (bits - 0x3F3504F3) >> 23  # Leaves a mantissa between √½ and √2.
    bits -= exponent * 0x800000
    memcpy(cython.address(value), cython.address(bits), 4)
    one: cython.float = 1  # A bare number would make the whole sum a double.
    ratio: cython.float = (value - one) / (value + one)
    square: cython.float = ratio * ratio
    series: cython.float = _SERIES[1] + square * (_SERIES[2] + square * _SERIES[3])
    return _LN_2 * exponent + ratio * (_SERIES[0] + square * series)
