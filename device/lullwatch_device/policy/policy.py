# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return, type-arg"
"""Risk in, advice out: picks the channel, and labels its frame TR, TS or WAIT.

An agent feeds it one receiver's forecast, and `fuse` a fleet's.
"""

import math

import cython
from cython.cimports.libc.math import isnan

from lullwatch_device.policy.budget import Budget
from lullwatch_device.policy.chooser import Chooser
from lullwatch_device.policy.keep_offs import KeepOffs
from lullwatch_device.values.advice import Advice, KeepOff, Mode, Order, Pin
from lullwatch_device.values.status import Status
from lullwatch_models.occupancy import Band, Flags, Floats

WAIT_BELOW = 0.2
TR_FROM = cython.declare(cython.double, 0.5)
"""In P(the frame starts idle). Between the two it is worth the radio's own check, so it gets TS."""
WAIT_FROM_RISK = 0.5
"""A packet radio can't stop halfway, so it is not sent into a frame that will probably be hit."""

_WAIT_BELOW = cython.declare(cython.double, WAIT_BELOW)
_WAIT_FROM_RISK = cython.declare(cython.double, WAIT_FROM_RISK)
_OK, _TR, _TS, _WAIT = (
    Status.OK,
    Mode.TR,
    Mode.TS,
    Mode.WAIT,
)  # Looking up an enum's member is slow.


@cython.final
@cython.cclass
class Policy:
    chooser = cython.declare(object, visibility="readonly")
    budget = cython.declare(object, visibility="readonly")
    keep_offs = cython.declare(object, visibility="readonly")
    _channels: object
    _slot_ms: cython.double
    _full_duplex: cython.bint

    def __init__(self, band: Band, chooser: Chooser, budget: Budget, full_duplex: bool) -> None:
        self.chooser, self.budget = chooser, budget
        self.keep_offs = KeepOffs(len(band.channels_hz))
        self._channels = range(len(band.channels_hz))
        self._slot_ms, self._full_duplex = band.slot_ms, full_duplex

    def obey(self, order: Order, slot: float) -> None:
        """Takes a pin or a keep-off that arrived at time `slot`, and ignores any other order."""
        if isinstance(order, Pin) and (order.channel is None or order.channel in self._channels):
            self.chooser.pinned = order.channel
        elif isinstance(order, KeepOff) and order.channel in self._channels:
            self.keep_offs.set(order.channel, math.ceil(slot + order.duration_ms / self._slot_ms))

    def advise(self, slot: int, forecast: Floats, usable: Flags | None = None) -> Advice:
        """`forecast` is a float32 `(3, channels)`, with NaN for a channel that can't be seen.

        The link leaves a channel that is not `usable` at once, whatever the hold.
        """
        allowed = self.keep_offs.allowed(slot)
        is_kept_off = allowed is not None
        if usable is not None:
            allowed = usable & allowed if is_kept_off else usable
        channel, best = self.chooser.choose(forecast, allowed)
        values: cython.const[cython.float][:, :] = forecast
        column: cython.Py_ssize_t = channel
        risk: cython.double = values[0, column]
        starts_idle: cython.double = values[1, column]
        if isnan(risk):
            return self._no_forecast(slot, Status.STALE, channel)

        keep_off_ms = (
            self.keep_offs.slots_left(channel, slot) * self._slot_ms if is_kept_off else 0.0
        )
        is_worth_a_try = starts_idle >= _WAIT_BELOW and (
            risk < _WAIT_FROM_RISK or self._full_duplex
        )
        if keep_off_ms or not is_worth_a_try:
            mode = _WAIT
        else:
            mode = _TR if starts_idle >= TR_FROM and risk < self.budget.limit else _TS
        idle_ms = values[2, column] * self._slot_ms
        return Advice(
            slot, _OK, mode, channel, best, risk, idle_ms, False, forecast, starts_idle, keep_off_ms
        )

    def blind(self, slot: int, status: Status) -> Advice:
        return self._no_forecast(slot, status, self.chooser.pinned)

    def _no_forecast(self, slot: int, status: Status, channel: int | None) -> Advice:
        left = 0 if channel is None else self.keep_offs.slots_left(channel, slot)
        return Advice(slot, status, keep_off_ms=left * self._slot_ms)
