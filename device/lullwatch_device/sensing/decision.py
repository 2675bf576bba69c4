"""Decides each slot's cells from its steps."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.sensing.grid import Grid
from lullwatch_device.sensing.noise import NoiseLaw
from lullwatch_device.sensing.steps import (
    BLANKED,
    CLIPPED,
    GOOD,
    LOST,
    UNCALIBRATED,
    Conditions,
    Steps,
)
from lullwatch_device.status import Status
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, UNKNOWN, Cells, Flags, Floats

FALSE_ALARM_RATES = (1e-9, 0.5)  # The range in which the threshold can be computed.
LEAST_MARGIN = 1.12  # 0.5 dB. Wide channels and long slots average finer than the floor is known.
STRONGEST = 0.25  # -6 dB. The worst product of clipping, the third harmonic, is at -9.5 dB.
SPLATTER_HZ = 30_000  # This close to a clipping signal, energy is taken to be its sidebands.

_STATUS = {
    GOOD: Status.OK,
    UNCALIBRATED: Status.WARMUP,
    CLIPPED: Status.OVERLOAD,
    LOST: Status.STALE,
    BLANKED: Status.OK,
}
_STATUS_BY_CONDITION = np.array([_STATUS[key] for key in sorted(_STATUS)], np.uint8)


@dataclass(frozen=True)
class Slots:
    cells: Cells
    """`(slots, channels)`"""
    status: NDArray[np.uint8]
    """`(slots,)` of `Status`"""


class Decider:
    def __init__(self, grid: Grid, false_alarm_rate: float, hang_ms: float) -> None:
        if not FALSE_ALARM_RATES[0] <= false_alarm_rate <= FALSE_ALARM_RATES[1]:
            raise InputError(
                f"The detector can't aim for a false-alarm rate of {false_alarm_rate:g}.",
                "Ask for a rate between {:g} and {:g}.".format(*FALSE_ALARM_RATES),
            )
        if not 0 <= hang_ms < math.inf:
            raise InputError(f"A hang of {hang_ms:g} ms is no duration.", "Set it to 0 or more.")
        self._steps = grid.steps_per_slot
        law = NoiseLaw.of(grid, grid.channel_bins, self._steps)
        self._threshold = self._steps * max(law.exceeded_with(false_alarm_rate), LEAST_MARGIN)
        self._pending: list[tuple[Conditions, Floats, Flags]] = []
        self._pending_steps = 0

        self._hang_slots = math.ceil(round(hang_ms / 1e3 / (grid.step_s * self._steps), 6))
        self._hang_left = np.zeros(len(grid.first_bins), np.int64)

        subbands = (np.arange(grid.subbands) + 0.5) * grid.subband_bins
        channels = np.array(grid.first_bins) + grid.channel_bins / 2
        gap_bins = np.abs(np.subtract.outer(subbands, channels)) - grid.channel_bins / 2
        self._near = gap_bins * grid.sample_rate_hz / grid.fft_size <= SPLATTER_HZ

    def decide(self, steps: Steps, ratios: Floats) -> Slots | None:
        """Returns the slots that these steps complete. `ratios` is energy over the floor."""
        gathered = self._gather(steps.conditions, ratios, self._culprits(steps))
        if gathered is None:
            return None
        conditions, ratios, culprits = gathered
        busy = ratios > self._threshold
        if not conditions.any():
            return Slots(self._hang(busy).view(np.int8), _STATUS_BY_CONDITION[conditions])
        good, clipped = (conditions == GOOD)[:, None], (conditions == CLIPPED)[:, None]
        busy = self._hang((busy & good) | (culprits & clipped)) & (good | clipped)
        cells = np.where(busy, BUSY, np.where(good, busy, UNKNOWN)).astype(np.int8)
        return Slots(cells, _STATUS_BY_CONDITION[conditions])

    def _culprits(self, steps: Steps) -> Flags:
        """The channels of each clipped step that surely hold a signal, not a product of one."""
        clipped = steps.conditions == CLIPPED
        if not clipped.any():
            return np.zeros(steps.channels.shape, np.bool_)
        strongest = steps.channels >= STRONGEST * steps.channels.max(axis=1, keepdims=True)
        # The signal that clips may lie outside the plan, and then its strongest channel is a ghost.
        real = steps.channels >= STRONGEST * steps.subbands.max(axis=1, keepdims=True)
        real |= self._near[steps.subbands.argmax(axis=1)]
        culprits: Flags = strongest & real & clipped[:, None]
        return culprits

    def _gather(
        self, conditions: Conditions, ratios: Floats, culprits: Flags
    ) -> tuple[Conditions, Floats, Flags] | None:
        """Merges steps into whole slots, and keeps the rest for the next call."""
        if self._steps == 1:
            return conditions, ratios, culprits
        self._pending.append((conditions, ratios, culprits))
        slots, self._pending_steps = divmod(self._pending_steps + len(conditions), self._steps)
        if not slots:
            return None
        conditions, ratios, culprits = map(np.concatenate, zip(*self._pending, strict=True))
        end = slots * self._steps
        self._pending = [(conditions[end:], ratios[end:], culprits[end:])]
        return (
            conditions[:end].reshape(slots, self._steps).max(axis=1),
            ratios[:end].reshape(slots, self._steps, -1).sum(axis=1),
            np.logical_or.reduce(culprits[:end].reshape(slots, self._steps, -1), axis=1),
        )

    def _hang(self, busy: Flags) -> Flags:
        if not self._hang_slots:
            return busy
        slots = np.arange(len(busy))[:, None]
        busy_until = np.where(busy, slots + 1 + self._hang_slots, self._hang_left)
        np.maximum.accumulate(busy_until, axis=0, out=busy_until)
        self._hang_left = np.maximum(busy_until[-1] - len(busy), 0)
        held: Flags = slots < busy_until
        return held
