"""The quiet floor: the least that each sub-band has lately held, which is what a run remembers.

With the gain fixed, whatever stands well over it is a signal.
"""

from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from lullwatch_device.sensing.tuning import USABLE_FRACTION
from lullwatch_models.occupancy import Floats

JAM_RISE = 10**0.5  # 5 dB: clear of drift, and yet a rise of 6 dB can't be mistaken.
HARMLESS_RISE = 10**0.97  # Just under 10 dB. A steady rise that is smaller becomes the floor.
MOST_RISE = 10**1.1  # Over the baseline, with room for drift on top of a harmless rise.
STRONG_RISE = 10.0  # A signal this far over the quiet floor may make the gain sag.
SURE_FALL = 1.4  # 1.5 dB. A sub-band's mean never strays so far by chance.


@dataclass(frozen=True)
class QuietFloor:
    """Each sub-band's noise, as the power per sample that it would have if it filled the capture.

    A full-scale tone has a power of 1. Carriers that never stop are part of it.
    """

    current: Floats
    baseline: Floats
    """The lowest that `current` has been, until that is settled."""
    settled: bool = False
    """Whether `doctor` took the baseline, or it has held for an hour and is not loud."""

    @property
    def reference(self) -> Floats:
        """What a jammer stands `JAM_RISE` over. Small rises can't add up to a large one."""
        return np.asarray(np.minimum(self.current, MOST_RISE / JAM_RISE * self.baseline))

    def lowered(self, heard: Floats) -> "QuietFloor":
        return self._at(np.where(SURE_FALL * heard < self.current, heard, self.current))

    def renewed(self, least: Floats) -> "QuietFloor":
        """Takes the least that was heard over minutes, unless that is a jammer."""
        lowest = np.minimum(self.current, self.baseline)
        if median((least / lowest).tolist()) > HARMLESS_RISE:
            return self
        return self._at(np.where(least < MOST_RISE * lowest, least, self.current))

    def restored(self) -> "QuietFloor":
        """Takes back any fall under the baseline."""
        return replace(self, current=np.maximum(self.current, self.baseline))

    def scaled(self, ratio: float) -> "QuietFloor":
        return QuietFloor(ratio * self.current, ratio * self.baseline, self.settled)

    def retuned(self, middle: float, width: float, subbands: int) -> "QuietFloor":
        """The same noise in another capture, whose middle and width are in widths of this one.

        Each sub-band takes the highest that it overlaps, since too low a floor would read busy.
        """
        count, is_same = len(self.current), (middle, width) == (0, 1)
        edges = (0.5 + middle + width * np.linspace(-0.5, 0.5, subbands + 1)) * count
        firsts, ends = np.floor(edges[:-1] + 1e-6), np.ceil(edges[1:] - 1e-6)
        runs = [slice(max(int(a), 0), max(int(b), 0)) for a, b in zip(firsts, ends, strict=True)]

        def moved(powers: Floats) -> Floats:
            # The roll-off and the notch belong to the old tuning, and not to the frequency.
            margin = round(count * (1 - USABLE_FRACTION) / 2)
            least = 0 if is_same else np.quantile(powers[margin : count - margin], 0.25)
            return np.array([width * powers[run].max(initial=least) for run in runs])

        return QuietFloor(moved(self.current), moved(self.baseline), self.settled)

    def _at(self, current: Floats) -> "QuietFloor":
        baseline = self.baseline if self.settled else np.minimum(self.baseline, current)
        return replace(self, current=current, baseline=baseline)


def rise_db(new: Floats, old: Floats) -> float:
    """Of the typical sub-band."""
    return float(10 * np.log10(median((new / old).tolist())))
