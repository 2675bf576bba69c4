"""A base and its agent, which hears a recording except while the network is on the air."""

import numpy as np
from msgspec.structs import replace

from lullwatch_device.follower.node import base_reply, base_request
from lullwatch_device.policy.booking.booker import NOTICE_MS, Booker
from lullwatch_device.policy.booking.neighbours import Neighbours
from lullwatch_device.policy.own_signal import guarded
from lullwatch_device.values.booking import BookingAnswer
from lullwatch_models.occupancy import UNKNOWN
from lullwatch_models.periods.tracker import STEP_SLOTS, PeriodTracker
from lullwatch_sim.link.air import Air


class Base:
    """It books the first channel of `air`, and hears all. Without `forecasts`, it is plain TDMA."""

    def __init__(self, air: Air, forecasts: bool, seed: int) -> None:
        band = air.recording.band
        self._air = air
        self._is_deaf = np.zeros((len(air.recording.cells), 1), bool)
        self._tracker = PeriodTracker(band) if forecasts else None
        self._booker = Booker(Neighbours(band, self._tracker), seed)
        self._heard_slots = 0

    def answer(self, report: bytes, start_ms: float, length_ms: int) -> tuple[bytes, BookingAnswer]:
        """The reply to a report that began at `start_ms`, from what was heard before that."""
        self._hear(start_ms)
        heard_ms = length_ms // 2
        request = base_request(report, length_ms, heard_ms)
        assert request
        answer = self._booker.book(replace(request, first_channel=0), start_ms + heard_ms)
        return base_reply(request.id, answer), answer

    def _hear(self, now_ms: float) -> None:
        slot_ms = self._air.slot_ms
        for booked in self._booker.take_due(now_ms + NOTICE_MS):
            first, end = guarded(
                booked.first_ms / slot_ms, booked.end_ms - booked.first_ms, slot_ms
            )
            self._is_deaf[max(first, 0) : end] = True
        end = int(now_ms / slot_ms) // STEP_SLOTS * STEP_SLOTS  # As in a live agent.
        if end > self._heard_slots:
            rows, self._heard_slots = slice(self._heard_slots, end), end
            cells = np.where(self._is_deaf[rows], np.int8(UNKNOWN), self._air.cells(rows))
            self._booker.neighbours.hear(cells, end)
            if self._tracker:
                self._tracker.learn(cells.T)
