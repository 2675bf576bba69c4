# mypy: disable-error-code="valid-type"
"""Sees to it that there is never a go into a channel that is busy or unheard.

The nets know what usually happens, and anyone can flash others. So whatever they say, what was just
heard has a veto.
"""

from enum import IntEnum

import cython
import numpy as np

from lullwatch_device.policy.policy import WAIT_BELOW
from lullwatch_device.values.status import STALE_MS, Status
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import BUSY, UNKNOWN

UNHEARD_MS = 250.0
"""No TR frame ends later than this after the last slot heard, unless frames are longer."""
LEAST_HEARD_SHARE = cython.declare(cython.float, 0.33)
"""Of the slots in about the last `UNHEARD_MS`."""
UNHEARD_RISK = cython.declare(cython.float, 0.3)
UNHEARD_STARTS_IDLE = cython.declare(cython.float, 0.45)
"""The best that is said of a channel that is hardly heard. Both rule out TR, and allow TS."""
GOING_ON_STARTS_IDLE = cython.declare(cython.float, 0.01)
LEAST_GAP_SLOTS = 4
"""Fewer may be slots that the detector missed."""
KEPT_BURSTS = cython.declare(cython.int, 64)
NEVER = cython.declare(cython.longlong, -(2**40))


class Veto(IntEnum):
    NONE = 0
    STALE = 1  # Not heard for `STALE_MS`. There is no forecast.
    HARDLY_HEARD = 2
    BURST_GOES_ON = 3


_BUSY = cython.declare(cython.schar, BUSY)
_UNKNOWN = cython.declare(cython.schar, UNKNOWN)
_WAIT_BELOW = cython.declare(cython.float, WAIT_BELOW)
_NAN = cython.declare(cython.float, float("nan"))
_STATUSES = {int(status): status for status in Status}
_VETOES = tuple(Veto)


@cython.final
@cython.cclass
class Safeguard:
    now = cython.declare(cython.longlong, visibility="readonly")
    """How many slots have been taken."""
    sent_in_last_frame = cython.declare(cython.bint, visibility="readonly")
    """Whether our own radio hid any of the last whole frame."""
    # These have a row for each channel.
    _heard_until: cython.longlong[::1]  # The end of the last slot that was heard.
    _missed: cython.longlong[::1]  # Slots since then that neither our radio nor scanning explains.
    _heard_share: cython.float[::1]  # Of the recent slots that were not ours.
    _ever_idle: cython.uchar[::1]
    # A burst lasts until a whole frame has been heard idle: no frame fits in a shorter gap.
    _burst_slots: cython.longlong[::1]  # Heard from its first busy slot to its last, or 0.
    _gap_slots: cython.longlong[::1]  # Heard idle since its last busy slot.
    _bursts: cython.longlong[:, ::1]  # The lengths of the last `KEPT_BURSTS`.
    _burst_count: cython.longlong[::1]
    _busy_slots: cython.int[:, ::1]  # In this frame so far, and in the last whole one.
    _vetoes: cython.uchar[::1]

    _channels: cython.Py_ssize_t
    _frame_slots: cython.int
    _usable_slots: cython.int  # The shortest gap that ends a burst.
    _lead_slots: cython.int
    _slot_ms: cython.double
    _stale_slots: cython.longlong
    _unheard_slots: cython.longlong
    _scanning: cython.bint
    _own_until: cython.longlong
    _trouble: cython.int
    _trouble_until: cython.longlong

    def __init__(self, channels: int, slot_ms: float, horizon: Horizon, scanning: bool) -> None:
        self._channels = channels
        self._heard_until = np.full(channels, NEVER, dtype=np.longlong)
        self._heard_share = np.ones(channels, dtype=np.float32)
        self._ever_idle, self._vetoes = np.zeros((2, channels), dtype=np.uint8)
        counts = np.zeros((4, channels), dtype=np.longlong)
        self._missed, self._burst_slots, self._gap_slots, self._burst_count = counts
        self._bursts = np.zeros((channels, KEPT_BURSTS), dtype=np.longlong)
        self._busy_slots = np.zeros((channels, 2), dtype=np.intc)
        self._slot_ms, self._scanning = slot_ms, scanning
        self._stale_slots = max(round(STALE_MS / slot_ms), 1)
        self._own_until = self._trouble_until = NEVER
        self.set_horizon(horizon)

    def set_horizon(self, horizon: Horizon) -> None:
        if horizon.frame_slots < 1:
            raise ValueError("a frame needs a slot")
        self._frame_slots, self._lead_slots = horizon.frame_slots, horizon.lead_slots
        self._usable_slots = self._frame_slots
        in_time = int(UNHEARD_MS / self._slot_ms) - self._lead_slots - self._frame_slots
        self._unheard_slots = max(in_time, 2 * self._frame_slots)

    def set_exchange(self, slots: int) -> None:
        """A radio whose exchanges are shorter than a frame can use shorter gaps."""
        self._usable_slots = min(max(slots + 1, LEAST_GAP_SLOTS), self._frame_slots)

    def hear(
        self,
        cells: cython.const[cython.schar][:, :],
        status: cython.const[cython.uchar][:] | None,
        ours: cython.const[cython.uchar][:] | None,
        first: cython.Py_ssize_t,
        end: cython.Py_ssize_t,
    ) -> None:
        """Takes rows `first` to `end` of a block. `ours` marks our own transmissions."""
        channels = self._channels
        if (
            not 0 <= first <= end <= cells.shape[0]
            or cells.shape[1] != channels
            or (status is not None and status.shape[0] < end)
            or (ours is not None and ours.shape[0] < end)
        ):
            raise ValueError("the block has the wrong shape")
        for row in range(first, end):
            self.now += 1
            if status is not None and status[row]:
                self._trouble, self._trouble_until = status[row], self.now
            if ours is not None and ours[row]:
                self._own_until = self.now
                for channel in range(channels):
                    if self._gap_slots[channel]:  # Or a busy radio would join all bursts into one.
                        self._widen_gap(channel)
            else:
                elsewhere: cython.bint = False  # A scanning tuner is hearing some channel.
                for channel in range(channels if self._scanning else 0):
                    elsewhere |= cells[row, channel] != _UNKNOWN
                for channel in range(channels):
                    self._hear_cell(channel, cells[row, channel], elsewhere)
            if self.now % self._frame_slots == 0:
                self.sent_in_last_frame = self.now - self._own_until < self._frame_slots
                for channel in range(channels):
                    self._busy_slots[channel, 1] = self._busy_slots[channel, 0]
                    self._busy_slots[channel, 0] = 0

    def skip(self, slots: cython.longlong) -> None:
        """The same as hearing nothing for a long time."""
        self.now += slots
        for channel in range(self._channels):
            self._missed[channel] += slots
            self._heard_share[channel] = self._scanning

    @cython.cfunc
    @cython.inline
    def _hear_cell(
        self, channel: cython.Py_ssize_t, cell: cython.schar, elsewhere: cython.bint
    ) -> cython.void:
        heard: cython.bint = cell != _UNKNOWN
        self._missed[channel] = 0 if heard or elsewhere else self._missed[channel] + 1
        if not self._scanning:
            self._heard_share[channel] += (heard - self._heard_share[channel]) / self._unheard_slots
        if not heard:
            return
        self._heard_until[channel] = self.now
        if cell == _BUSY:
            self._busy_slots[channel, 0] += 1
            self._burst_slots[channel] += self._gap_slots[channel] + 1
            self._gap_slots[channel] = 0
            return
        self._ever_idle[channel] = True
        if self._burst_slots[channel]:
            self._widen_gap(channel)

    @cython.cfunc
    def _widen_gap(self, channel: cython.Py_ssize_t) -> cython.void:
        self._gap_slots[channel] += 1
        if self._gap_slots[channel] >= self._usable_slots:
            if (
                2 * self._burst_slots[channel] > self._frame_slots
            ):  # Blips would crowd out the rest.
                self._bursts[channel, self._burst_count[channel] % KEPT_BURSTS] = self._burst_slots[
                    channel
                ]
                self._burst_count[channel] += 1
            self._burst_slots[channel] = self._gap_slots[channel] = 0

    def check(self, forecast: cython.float[:, ::1]) -> Status:
        """Corrects `forecast`, `(3, channels)`, which is for the frame that is due now."""
        if forecast.shape[0] != 3 or forecast.shape[1] != self._channels:
            raise ValueError("the forecast has the wrong shape")
        sees: cython.bint = False
        for channel in range(self._channels):
            self._vetoes[channel] = 0
            if self.now - self._heard_until[channel] >= self._stale_slots:
                self._vetoes[channel] = Veto.STALE
                forecast[0, channel] = forecast[1, channel] = forecast[2, channel] = _NAN
                continue
            sees = True
            if (
                self._missed[channel] >= self._unheard_slots
                or self._heard_share[channel] < LEAST_HEARD_SHARE
            ):
                self._vetoes[channel] = Veto.HARDLY_HEARD
                forecast[0, channel] = max(forecast[0, channel], UNHEARD_RISK)
                forecast[1, channel] = min(forecast[1, channel], UNHEARD_STARTS_IDLE)
            if self._burst_slots[channel] > self._frame_slots or not self._ever_idle[channel]:
                self._check_burst(channel, forecast)

        # A signal that clips one slot in a frame is still on the air: on-off keying has gaps.
        if self.now - self._trouble_until < self._frame_slots:
            return _STATUSES[self._trouble]
        if sees:
            return _STATUSES[0]
        return Status.WARMUP if self.now < self._stale_slots else Status.STALE

    @cython.cfunc
    def _check_burst(
        self, channel: cython.Py_ssize_t, forecast: cython.float[:, ::1]
    ) -> cython.void:
        """A burst goes on, unless a recent one ended between this age and the age at the frame."""
        age, ever_idle = self._burst_slots[channel], self._ever_idle[channel]
        ahead = self._gap_slots[channel] + self.now - self._heard_until[channel] + self._lead_slots
        longest: cython.longlong = 0
        for place in range(KEPT_BURSTS):
            length = self._bursts[channel, place]
            if ever_idle and age - self._frame_slots <= length <= age + ahead:
                return
            longest = max(longest, length)
        expected: cython.float = longest + self._frame_slots if ever_idle else 0
        if age <= expected and forecast[1, channel] < _WAIT_BELOW:
            return  # The nets know this burst.
        if age > expected and self._heard_until[channel] == self.now:
            # The risk is for a frame that starts idle, so it rises only as the burst overruns.
            forecast[0, channel] = max(forecast[0, channel], 1 - expected / age)
        if not self._vetoes[channel]:
            self._vetoes[channel] = Veto.BURST_GOES_ON
        forecast[1, channel] = min(forecast[1, channel], GOING_ON_STARTS_IDLE)

    def busy_in_last_frame(self, channel: cython.Py_ssize_t) -> int:
        if not 0 <= channel < self._channels:
            raise IndexError(channel)
        slots: int = self._busy_slots[channel, 1]
        return slots

    def veto(self, channel: cython.Py_ssize_t) -> Veto:
        """That of the last `check`."""
        if not 0 <= channel < self._channels:
            raise IndexError(channel)
        veto: Veto = _VETOES[self._vetoes[channel]]
        return veto
