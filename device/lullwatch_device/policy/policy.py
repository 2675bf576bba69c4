"""Risk in, advice out: picks the channel, and labels its frame TR, TS or WAIT.

An agent feeds it one receiver's forecast, and `fuse` a fleet's.
"""

import math

from lullwatch_device.policy.budget import Budget
from lullwatch_device.policy.chooser import Chooser
from lullwatch_device.policy.keep_offs import KeepOffs
from lullwatch_device.values.advice import Advice, KeepOff, Mode, Order, Pin
from lullwatch_device.values.status import Status
from lullwatch_models.occupancy import Band, Flags, Floats

WAIT_BELOW = 0.2
TR_FROM = 0.5
"""In P(the frame starts idle). Between the two it is worth the radio's own check, so it gets TS."""
WAIT_FROM_RISK = 0.5
"""A packet radio can't stop halfway, so it is not sent into a frame that will probably be hit."""


class Policy:
    def __init__(self, band: Band, chooser: Chooser, budget: Budget, full_duplex: bool) -> None:
        self.chooser, self.budget = chooser, budget
        self.keep_offs = KeepOffs(len(band.channels_hz))
        self._channels = range(len(band.channels_hz))
        self._slot_ms, self._full_duplex = band.slot_ms, full_duplex

    def obey(self, order: Order, slot: float) -> None:
        """Takes a pin or a keep-off that arrived at time `slot`, and ignores any other order."""
        match order:
            case Pin(pinned) if pinned is None or pinned in self._channels:
                self.chooser.pinned = pinned
            case KeepOff(channel, duration_ms) if channel in self._channels:
                self.keep_offs.set(channel, math.ceil(slot + duration_ms / self._slot_ms))

    def advise(self, slot: int, forecast: Floats, usable: Flags | None = None) -> Advice:
        """`forecast` is a float32 `(3, channels)`, with NaN for a channel that can't be seen.

        The link leaves a channel that is not `usable` at once, whatever the hold.
        """
        allowed = self.keep_offs.allowed(slot)
        if usable is not None:
            allowed = usable if allowed is None else usable & allowed
        channel, best = self.chooser.choose(forecast, allowed)
        risk, starts_idle, idle_slots = forecast[:, channel].tolist()
        if math.isnan(risk):
            return self._no_forecast(slot, Status.STALE, channel)

        keep_off_ms = self.keep_offs.slots_left(channel, slot) * self._slot_ms
        is_worth_a_try = starts_idle >= WAIT_BELOW and (risk < WAIT_FROM_RISK or self._full_duplex)
        if keep_off_ms or not is_worth_a_try:
            mode = Mode.WAIT
        else:
            mode = Mode.TR if starts_idle >= TR_FROM and risk < self.budget.limit else Mode.TS
        details = idle_slots * self._slot_ms, False, forecast, starts_idle, keep_off_ms
        return Advice(slot, Status.OK, mode, channel, best, risk, *details)

    def blind(self, slot: int, status: Status) -> Advice:
        return self._no_forecast(slot, status, self.chooser.pinned)

    def _no_forecast(self, slot: int, status: Status, channel: int | None) -> Advice:
        left = 0 if channel is None else self.keep_offs.slots_left(channel, slot)
        return Advice(slot, status, keep_off_ms=left * self._slot_ms)
