"""A base and its agent, which hears a recording except while the network is on the air."""

import math
from dataclasses import replace

import numpy as np

from lullwatch_device.follower.node import base_reply, base_request
from lullwatch_device.policy.booking.booker import NOTICE_MS, Booker
from lullwatch_device.policy.booking.neighbours import Neighbours
from lullwatch_device.policy.own_signal import guarded
from lullwatch_device.values.booking import BookingAnswer
from lullwatch_models.occupancy import BUSY, UNKNOWN
from lullwatch_models.periods.tracker import STEP_SLOTS, PeriodTracker
from lullwatch_sim.scoring.recording import Recording


class Base:
    """It uses one channel of the recording. Without `forecasts`, its bookings are plain TDMA."""

    def __init__(self, recording: Recording, channel: int, forecasts: bool, seed: int) -> None:
        band = replace(
            recording.band, channels_hz=recording.band.channels_hz[channel : channel + 1]
        )
        self._cells = recording.cells[:, channel : channel + 1].copy()
        self._slot_ms = band.slot_ms
        self._tracker = PeriodTracker(band) if forecasts else None
        self._booker = Booker(Neighbours(band, self._tracker), seed)
        self._heard_slots = 0

    def note_try(self, start_ms: float, length_ms: float) -> None:
        """Unless its time was booked, the agent takes it for a neighbour."""
        first, end = (
            int(start_ms / self._slot_ms),
            math.ceil((start_ms + length_ms) / self._slot_ms),
        )
        np.copyto(self._cells[first:end], BUSY, where=self._cells[first:end] != UNKNOWN)

    def answer(self, report: bytes, start_ms: float, length_ms: int) -> tuple[bytes, BookingAnswer]:
        """The reply to a report that began at `start_ms`, from what was heard before that."""
        self._hear(start_ms)
        heard_ms = length_ms // 2
        request = base_request(report, length_ms, heard_ms)
        assert request
        answer = self._booker.book(request, start_ms + heard_ms)
        return base_reply(request.id, answer), answer

    def _hear(self, now_ms: float) -> None:
        slot_ms = self._slot_ms
        for booked in self._booker.take_due(now_ms + NOTICE_MS):
            first, end = guarded(
                booked.first_ms / slot_ms, booked.end_ms - booked.first_ms, slot_ms
            )
            self._cells[max(first, 0) : end] = UNKNOWN
        end = int(now_ms / slot_ms) // STEP_SLOTS * STEP_SLOTS  # As in a live agent.
        if end > self._heard_slots:
            cells, self._heard_slots = self._cells[self._heard_slots : end], end
            self._booker.neighbours.hear(cells, end)
            if self._tracker:
                self._tracker.learn(cells.T)
