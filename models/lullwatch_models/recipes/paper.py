"""The paper recipe: NN-AMS's mode net and CSIT's channel net, both fed raw recent slots."""

from collections.abc import Callable, Mapping
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.forecast import Features, Forecast
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import (
    IDLE,
    UNKNOWN,
    Band,
    Cells,
    Flags,
    Floats,
    Ints,
    unknown_cells,
)
from lullwatch_models.scales import log_time, slots_from_log_time

HISTORY_SLOTS: Final = 75
"""NN-AMS's N."""
TAU_SLOTS: Final = 8
MAX_WINDOW_SLOTS: Final = 300
"""For N and τ. A Levenberg-Marquardt step costs the square of the number of weights."""
FEED_SLOTS: Final = 512
"""At a time, since the inputs take far more memory than the cells."""
IDLE_SPAN: Final = 3.0
"""Idle times share an int8 scale with the ±1 states, so log-time is stretched to a like range."""
LEAST_CHANCE: Final = 1 / 256
"""One int8 step of a tansig output, read as a chance."""
LEAST_DIVISOR: Final = 0.5
"""Dividing by a smaller P(starts idle) would only magnify the nets' errors."""


def bipolar(busy: Flags) -> Floats:
    """Both papers write 1 for busy and -1 for idle."""
    return np.where(busy, np.float32(1), np.float32(-1))


def encode_idle(slots: NDArray[Any]) -> Floats:
    return IDLE_SPAN * log_time(slots)


def decode_idle(values: Floats) -> Floats:
    """In whole slots, by CSIT (12b)."""
    slots: Floats = np.rint(slots_from_log_time(values / IDLE_SPAN))
    return slots


def ages(events: Flags, before: Ints | int = 0) -> Ints:
    """`(slots, channels)`: slots since the last event. `before` is that age ahead of the first."""
    slots = np.arange(1, len(events) + 1)[:, None]
    since: Ints = slots - np.maximum.accumulate(np.where(events, slots, -before), axis=0)
    return since


def windows(values: Floats, ends: Ints, length: int) -> Floats:
    """`(ends, channels, length)`: the rows of `values` just before each of `ends`, oldest first."""
    rows: Floats = values[ends[:, None] + np.arange(-length, 0)]
    return rows.swapaxes(1, 2)


def csit_inputs(busy: Flags, idle_slots: Ints, ends: Ints, tau_slots: int) -> Floats:
    """`(ends, channels, 2τ)`: CSIT's state history, and then its idle-time history."""
    streams = bipolar(busy), encode_idle(idle_slots)
    return np.concatenate([windows(stream, ends, tau_slots) for stream in streams], axis=2)


class PaperFeatures:
    """The last N states, the last τ states, and how old the idle run was in each of those τ.

    A reading stands for the unknown slots that follow it, for up to a frame. A TR frame is one
    idle reading and then silence, so it enters the history as idle throughout, which is step 4 of
    NN-AMS's Algorithm 1. Any other unknown slot counts as busy.
    """

    def __init__(self, channels: int, horizon: Horizon, history_slots: int, tau_slots: int) -> None:
        self._horizon = horizon
        self._history_slots = history_slots
        self._tau_slots = tau_slots
        self._now = 0
        kept = max(history_slots, tau_slots), channels
        self._busy = np.ones(kept, dtype=np.bool_)
        self._idle_ages = np.zeros(kept, dtype=np.int64)
        self._unheard_slots = np.zeros(channels, dtype=np.int64)

    def advance(self, cells: Cells) -> Floats:
        kept = len(self._busy)
        busy = np.concatenate([self._busy, self._filled(cells)])
        idle_ages = np.concatenate([self._idle_ages, ages(busy[kept:], self._idle_ages[-1])])
        ends = self._horizon.due(self._now, self._now + len(cells)) - self._now + kept
        self._now += len(cells)
        self._busy, self._idle_ages = busy[-kept:], idle_ages[-kept:]
        history = windows(bipolar(busy), ends, self._history_slots)
        both = history, csit_inputs(busy, idle_ages, ends, self._tau_slots)
        return np.ascontiguousarray(np.concatenate(both, axis=2))

    def feed(self, cells: Cells, take: Callable[[Floats, int], None] | None) -> None:
        for first in range(0, len(cells), FEED_SLOTS):
            inputs = self.advance(cells[first : first + FEED_SLOTS])
            if take:
                take(inputs, len(inputs))

    def skip(self, slots: int) -> None:
        heard = min(slots, self._horizon.frame_slots + len(self._busy))  # Then all counts as busy.
        self.advance(unknown_cells(heard, len(self._unheard_slots)))
        self._now += slots - heard

    def _filled(self, cells: Cells) -> Flags:
        unheard = ages(cells != UNKNOWN, self._unheard_slots)
        if len(cells):
            self._unheard_slots = unheard[-1]
        readings = np.concatenate([self._busy[-1:], cells != IDLE])
        latest = np.maximum(np.arange(1, len(readings))[:, None] - unheard, 0)
        return np.take_along_axis(readings, latest, axis=0) | (unheard >= self._horizon.frame_slots)


class PaperRecipe:
    newest_version = 1
    reads_outputs_apart = False

    def __init__(self, options: Mapping[str, int], feature_version: int = newest_version) -> None:
        self.feature_version = feature_version
        lengths = range(1, MAX_WINDOW_SLOTS + 1)
        if set(options) != {"history_slots", "tau_slots"} or any(
            slots not in lengths for slots in options.values()
        ):
            raise ValueError(
                f"the paper recipe needs history_slots and tau_slots of 1 to {MAX_WINDOW_SLOTS}"
            )
        self._history_slots, self._tau_slots = options["history_slots"], options["tau_slots"]
        self.mode_inputs = slice(0, self._history_slots)
        self.channel_inputs = slice(self._history_slots, self._history_slots + 2 * self._tau_slots)

    def features(self, band: Band, horizon: Horizon, most_seats: int = 0) -> Features:
        return PaperFeatures(len(band.channels_hz), horizon, self._history_slots, self._tau_slots)

    def read(self, mode: Floats, channel: Floats) -> Forecast:
        """Least squares on ±1 targets estimates a chance. Neither paper's is given an idle start,
        as a `Forecast`'s risk and idle time are, so both are divided by the chance of one.
        """
        clear = (1 - mode[..., 0]) / 2
        starts_idle = np.clip((1 - channel[..., 0]) / 2, LEAST_CHANCE, 1 - LEAST_CHANCE)
        given = np.maximum(starts_idle, LEAST_DIVISOR)
        return Forecast(
            risk=np.clip(1 - clear / given, LEAST_CHANCE, 1 - LEAST_CHANCE),
            starts_idle=starts_idle,
            idle_slots=np.maximum(decode_idle(channel[..., 1] / given), 1),
            wants_tr=mode[..., 0] < 0,  # NN-AMS (5)
        )
