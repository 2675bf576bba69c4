"""Keeps each frame's forecasts until the frame has been heard, and then says how it turned out."""

import math
from collections import deque
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple

from lullwatch_device.policy.budget import FrameResults
from lullwatch_device.policy.policy import WAIT_BELOW
from lullwatch_device.policy.unreviewed import OVERLAP_SLOTS
from lullwatch_models.belief import Belief, FrameBeliefs, frame_beliefs
from lullwatch_models.horizon import MAX_LEAD_SLOTS
from lullwatch_models.occupancy import BUSY, IDLE, Band, Cells, Floats
from lullwatch_models.ring import EVERY_CHANNEL

RESULT_FRAMES = 64
"""A result can be matched with its forecasts for this long after they fell due."""


class OpenFrame(msgspec.Struct, frozen=True, gc=False):
    """One in which the radio was told that it could send."""

    channel: int
    risk: float
    """Without the loss at the far end."""
    starts_idle: float
    deserved_tr: bool
    """Even if the gate withheld it: under a busy radio, only such frames show how TR does."""


class Settled(NamedTuple):
    nets: Floats
    """`(frames, 3, channels)`"""
    seen: FrameBeliefs
    results: FrameResults
    """Of those that were open."""


class _LoggedFrame(msgspec.Struct, frozen=True, gc=False):
    slot: int
    nets: Floats
    forecast: Floats
    opened: OpenFrame | None


class FrameLog:
    def __init__(self, band: Band, frame_slots: int) -> None:
        self._misses_slots, self._frame_slots = band.errors.miss_rate > 0, frame_slots
        self._belief = Belief(len(band.channels_hz), band.errors)
        self._unsettled: list[_LoggedFrame] = []
        self._recent: deque[_LoggedFrame] = deque(
            maxlen=MAX_LEAD_SLOTS // frame_slots + RESULT_FRAMES
        )

    def clear(self) -> None:
        self._unsettled.clear()
        self._recent.clear()

    def note(self, slot: int, nets: Floats, forecast: Floats, opened: OpenFrame | None) -> None:
        """Both are `(3, channels)`: what the nets said, and what was made of it."""
        entry = _LoggedFrame(slot, nets, forecast, opened)
        self._unsettled.append(entry)
        self._recent.append(entry)

    def risk_of(self, first_slot: int, end_slot: int, channel: int) -> float | None:
        """What was forecast for an exchange in these slots, if anything."""
        risks, summed = [], 0.0
        for frame in reversed(self._recent):
            slot = frame.slot
            overlap = min(end_slot, slot + self._frame_slots) - max(first_slot, slot)
            risk, starts_idle, _ = frame.forecast[:, channel].tolist()
            if overlap > 0 and not math.isnan(risk):
                # The radio's check covers the start of the exchange, and not that of later frames.
                if slot > first_slot or starts_idle < WAIT_BELOW:
                    risk = 1 - starts_idle * (1 - risk)
                risks.append(risk)
                summed += risk * overlap / self._frame_slots
            if slot <= first_slot:
                break
        return min(max(summed, sum(risks) / len(risks)), 1) if risks else None

    def settle(self, cells: Cells, now: int) -> Settled | None:
        """Gives up the frames that `cells`, the `UnreviewedSlots` up to `now`, have settled."""
        # A slot is judged by both its neighbours, so the last one has to wait.
        count = len(cells) - OVERLAP_SLOTS
        if self._misses_slots:
            cells = _without_dropouts(cells)
        self._belief.learn(cells[OVERLAP_SLOTS - 2 :].T, now - count - 1, EVERY_CHANNEL)
        ripe = sum(frame.slot + self._frame_slots < now for frame in self._unsettled)
        if not ripe:
            return None
        frames, self._unsettled = self._unsettled[:ripe], self._unsettled[ripe:]
        past = self._belief.span(frames[0].slot, frames[-1].slot + self._frame_slots, EVERY_CHANNEL)
        seen = frame_beliefs(past, self._frame_slots, stride=self._frame_slots)

        opened = [(row, *astuple(one.opened)) for row, one in enumerate(frames) if one.opened]
        rows, channel, risk, starts_idle, deserved_tr = np.array(opened).reshape(-1, 5).T
        chosen = channel.astype(np.intp), rows.astype(np.intp)
        unjudged, hit = seen.scorable[chosen] <= 0.5, seen.hit[chosen]
        busy = np.where(seen.start_heard[chosen], seen.starts_busy[chosen] >= 0.5, 1 - starts_idle)
        results = FrameResults(risk, deserved_tr > 0, unjudged, hit, busy)
        return Settled(np.array([one.nets for one in frames]), seen, results)


def _without_dropouts(cells: Cells) -> Cells:
    """A slot missed near a burst's edge cuts off a lone busy one.

    Those would be taken for real one-slot bursts, and so would a share of all false alarms.
    """
    mended = cells.copy()
    mended[1:-1][(cells[:-2] == BUSY) & (cells[1:-1] == IDLE) & (cells[2:] == BUSY)] = BUSY
    return mended
