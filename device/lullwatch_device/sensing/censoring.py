"""Estimates the mean of noise from energies of which most may hold signals."""

from functools import lru_cache

import numpy as np

from lullwatch_device.sensing.noise import NoiseLaw
from lullwatch_models.occupancy import Floats

CENSORED_NOISE = 0.05  # Cutting more rejects weaker signals, but makes the estimate noisier.
MIN_SEED = 4  # Fewer of the lowest energies can lie far below the rest by chance.
PLENTY = 1024  # A third of this many still places the cut to about 1%.


class CensoredMean:
    def __init__(self, law: NoiseLaw) -> None:
        self._cut = law.exceeded_with(CENSORED_NOISE)
        self._kept_mean = law.mean_below(self._cut)

    def of(self, energies: Floats, seed_fraction: float) -> Floats:
        """The noise in each row of `(rows, energies)`, if the lowest `seed_fraction` is noise.

        Energies are admitted from the lowest up, until the next is too high to be noise with the
        mean of those before it (forward consecutive mean excision).
        """
        rows, count = energies.shape
        seed = min(max(MIN_SEED, round(seed_fraction * count)), count)
        ordered = np.sort(energies, axis=1)
        cuts = ordered.cumsum(axis=1)[:, seed - 1 :]
        cuts *= _reciprocals(self._cut / self._kept_mean, count)[seed - 1 :]
        stop = np.empty(cuts.shape, np.bool_)
        stop[:, :-1], stop[:, -1] = ordered[:, seed:] > cuts[:, :-1], True
        noise: Floats = cuts[np.arange(rows), stop.argmax(axis=1)] / self._cut
        return noise

    def over_time(self, energies: Floats, seed_fraction: float) -> Floats:
        """The same for rows in time order, leaving out the neighbours of what is censored.

        A weak burst dips under the cut now and then, but seldom three times running.
        """
        # Every third energy still takes in each quiet run of three, and sorting is the main cost.
        some = energies[:, ::3] if energies.shape[1] >= PLENTY else energies
        rough = self.of(some, seed_fraction)
        low = energies <= self._cut * rough[:, None]
        quiet = low[:, :-2] & low[:, 1:-1] & low[:, 2:]
        total = np.einsum("ij,ij->i", energies[:, 1:-1], quiet.astype(np.float32))
        # The rough mean counts as one more energy, and so stands in where none is left.
        noise = (total / self._kept_mean + rough) / (np.count_nonzero(quiet, axis=1) + 1)
        return np.asarray(noise, np.float32)


@lru_cache(maxsize=8)
def _reciprocals(scale: float, count: int) -> Floats:
    return (scale / np.arange(1, count + 1)).astype(np.float32)
