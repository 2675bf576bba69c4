# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
# distutils: include_dirs = device/lullwatch_device/sensing/energy
# distutils: depends = device/lullwatch_device/sensing/energy/vectors.h
"""Estimates the mean of noise from energies of which most may hold signals."""

import math
from typing import Any

import cython
import numpy as np
from cython.cimports.lullwatch_device.sensing.energy import vectors
from numpy.typing import NDArray

from lullwatch_device.sensing.noise import NoiseLaw

CENSORED_NOISE = 0.05  # Cutting more rejects weaker signals, but makes the estimate noisier.
LEVEL_SEED = 0.05  # The share of the band that must be free; more than any one sub-band.
SUBBAND_SEED = 0.02  # The share of the time that a sub-band must be free.
LEVEL_ENERGIES = 2048  # Give the level to 1%. Looking at more would be wasted.

Index = cython.typedef(cython.Py_ssize_t)


@cython.final
@cython.cclass
class CensoredMean:
    """`shape` and `free`, `(subbands,)`, are read anew at each call."""

    _cut: cython.double
    _kept_mean: cython.double
    _shape: cython.float[::1]
    _free: cython.uchar[::1]
    _energies: cython.float[::1]

    def __init__(self, law: NoiseLaw, shape: Any, free: Any) -> None:
        self._cut = law.exceeded_with(CENSORED_NOISE)
        self._kept_mean = law.mean_below(self._cut)
        self._shape, self._free = shape, free
        self._energies = np.zeros(2 * (LEVEL_ENERGIES + len(shape)), np.float32)

    def level(self, steps: cython.float[:, ::1]) -> float:
        """The noise in the free sub-bands of `(steps, subbands)`, over its shape."""
        shape: cython.float[::1] = self._shape
        if steps.shape[1] != len(shape):
            raise ValueError("These steps have other sub-bands.")
        count: Index = 0
        every: Index = max(steps.shape[0] * len(shape) // LEVEL_ENERGIES, 1)
        for step in range((steps.shape[0] + every - 1) // every):
            for subband in range(len(shape)):
                self._energies[count] = steps[every * step, subband] / shape[subband]
                count += self._free[subband] != 0
        return self._among(self._energies[:count], LEVEL_SEED)

    def subbands(self, steps: cython.float[:, ::1]) -> NDArray[Any]:
        """The noise in each column of `(steps, subbands)`, less the neighbours of any signal.

        A weak burst dips under the cut now and then, but seldom three times running.
        """
        count: Index = steps.shape[0]
        # In a long run, every third energy places the cut to 1%, and takes in each quiet three.
        columns: cython.float[:, ::1] = np.asarray(steps)[:: 3 if count >= 1024 else 1].T.copy()
        sums = np.zeros((3, steps.shape[1]), np.float32)
        cuts: cython.float[::1] = sums[0]
        totals: cython.float[::1] = sums[1]
        kept: cython.float[::1] = sums[2]
        for column in range(len(cuts)):
            cuts[column] = self._cut * self._among(columns[column], SUBBAND_SEED)
        for step in range(1, count - 1):
            before: cython.float[::1] = steps[step - 1]
            now: cython.float[::1] = steps[step]
            after: cython.float[::1] = steps[step + 1]
            for column in range(len(cuts)):
                quiet: cython.bint = max(before[column], now[column], after[column]) <= cuts[column]
                totals[column] += now[column] if quiet else 0
                kept[column] += 1 if quiet else 0
        # The first mean counts as one more energy, and so stands in where none is left.
        return (sums[1] / self._kept_mean + sums[0] / self._cut) / (sums[2] + 1)

    @cython.cfunc
    def _among(self, energies: cython.float[::1], seed_share: cython.double) -> cython.double:
        """The noise, if the lowest `seed_share` of the energies, and at least four, are noise.

        Energies are admitted from the lowest up, until the next is too high to be noise with the
        mean of those before it (forward consecutive mean excision).
        """
        seed: cython.double = min(max(4, seed_share * len(energies)), len(energies))
        # The search for the seed starts from a low energy, and goes down or up from there.
        stride: cython.double = min(self._cut, 1.25)
        cut: cython.float = math.inf
        for i in range(min(len(energies), 32)):
            cut = min(cut, energies[i])
        first: cython.p_float = cython.address(energies[0]) if len(energies) else cython.NULL
        total: cython.float = 0
        count: Index = vectors.sum_under(first, len(energies), cut, cython.address(total))
        while count > seed and 1e-30 < cut < 1e38:
            cut /= stride
            count = vectors.sum_under(first, len(energies), cut, cython.address(total))
        admitted: Index = 0
        while (count < seed or count > admitted) and cut < 1e38:
            if count < seed:
                cut = max(cut * stride, 1e-30)
            else:
                admitted, cut = count, max(cut, self._cut * total / count / self._kept_mean)
            count = vectors.sum_under(first, len(energies), cut, cython.address(total))
        return total / max(count, 1) / self._kept_mean
