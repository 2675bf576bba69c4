"""Boils a sensor's frames down to what is still true after a trip through a broker.

A forecast for one frame depends on where that frame falls between bursts, and no other machine
knows that. The average over many frames is the forecast for a frame that starts at any moment.
"""

import math

import numpy as np

from lullwatch_device.services.fleet.messages import BandSummary, Layout
from lullwatch_device.values.advice import Advice
from lullwatch_device.values.status import SIGNAL_STATUSES, Status
from lullwatch_device.values.stream import Block
from lullwatch_models.belief import HISTORY_SLOTS, Belief, frame_beliefs
from lullwatch_models.occupancy import BUSY, Floats, SensingErrors, unknown_cells
from lullwatch_models.ring import EVERY_CHANNEL

MEMORY_MS = 4000.0
LEAST_MEMORY_FRAMES = 10
"""Forecasts are averaged over several periods of most traffic, and never over just a few frames."""
LEAST_SEEN_MS = 500.0
"""An average over less says more about one gap or burst than about the channel."""
STEP_SLOTS = HISTORY_SLOTS // 2
"""Leaves room in the belief's history for a frame that began in the step before."""


class Digest:
    def __init__(self, layout: Layout, errors: SensingErrors) -> None:
        channels = len(layout.channels_hz)
        self._layout = layout
        self._memory_frames = max(MEMORY_MS / layout.frame_ms, LEAST_MEMORY_FRAMES)
        self._latest = Advice(0, Status.WARMUP)
        self._signal: Status | None = None  # If one has blinded us since the last summary.
        self._forecasts: list[Floats] = []
        # Frames seen, those expected to start idle, and the risk and idle time of those.
        self._sums = np.zeros((4, channels))
        self._belief = Belief(channels, errors)
        self._judged_slots = 0
        self._unjudged = [unknown_cells(1, channels)]  # From the last slot that was judged.

    def note(self, advice: Advice) -> None:
        self._latest = advice
        if advice.status in SIGNAL_STATUSES:
            self._signal = advice.status
        if advice.forecast is not None:
            self._forecasts.append(advice.forecast)

    def hear(self, block: Block) -> None:
        cells = block.cells
        if block.status is not None and block.status.any():
            # Which channel the signal is on can't be told, so it counts against them all.
            cells = np.where(np.isin(block.status, SIGNAL_STATUSES)[:, None], np.int8(BUSY), cells)
        self._unjudged.append(cells)

    def take(self, trouble: Status | None = None) -> BandSummary:
        """The forecast from now, and what was heard since the last call."""
        first_slot, forecast = self._judged_slots, self._forecast()
        busy, hit = self._heard()
        status, self._signal = self._signal or trouble or self._latest.status, None
        if status == Status.OK and np.isnan(forecast).all():
            status = Status.WARMUP
        if status != Status.OK:
            forecast[:] = np.nan
        risk, starts_idle, idle_slots = forecast
        return BandSummary(
            status.name,
            risk=_listed(risk, 5),
            starts_idle=_listed(starts_idle, 3),
            idle_ms=_listed(idle_slots * self._layout.slot_ms, 1),
            span_ms=round((self._judged_slots - first_slot) * self._layout.slot_ms),
            busy=_listed(busy, 3),
            hit=_listed(hit, 4),
        )

    def _forecast(self) -> Floats:
        """`(3, channels)`, with NaN for a channel that can't be seen now."""
        if self._forecasts:
            risk, idle, idle_slots = np.stack(self._forecasts, axis=1)
            self._sums *= math.exp(-len(risk) / self._memory_frames)
            self._sums += np.nansum([~np.isnan(risk), idle, idle * risk, idle * idle_slots], axis=1)
            self._forecasts = []
        seen, idle, risk, idle_slots = self._sums
        weight = np.maximum(idle, 1e-9)
        forecast = np.array([risk / weight, idle / np.maximum(seen, 1e-9), idle_slots / weight])
        latest = np.nan if self._latest.forecast is None else self._latest.forecast[0]
        unknown = np.isnan(latest) | (seen * self._layout.frame_ms < LEAST_SEEN_MS)
        return np.where(unknown, np.nan, forecast)

    def _heard(self) -> Floats:
        """`(2, channels)`: `BandSummary.busy` and `BandSummary.hit`."""
        cells, frame_slots = np.concatenate(self._unjudged), self._layout.frame_slots
        counts = np.zeros((2, 2, cells.shape[1]))
        while (slots := min(len(cells) - 2, STEP_SLOTS)) > 0:
            first, self._judged_slots = self._judged_slots, self._judged_slots + slots
            self._belief.learn(cells[: slots + 2].T, first, EVERY_CHANNEL)
            past = self._belief.span(first - frame_slots + 1, first + slots, EVERY_CHANNEL)
            # A server's frames don't line up with ours, so a frame starts at every slot.
            frames = frame_beliefs(past, frame_slots, stride=1)
            hits = [frames.scorable * frames.hit, frames.scorable + frames.starts_busy]
            counts += np.array([past[:, :, -slots:], hits]).sum(axis=3)
            cells = cells[slots:]
        self._unjudged = [cells]
        events, chances = counts.swapaxes(0, 1)
        return np.where(chances >= 1, events / np.maximum(chances, 1), np.nan).clip(0, 1)


def _listed(values: Floats, digits: int) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.round(digits).tolist()]
