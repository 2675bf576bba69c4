# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return, type-arg"
"""Takes an agent's frame from the nets' output to its advice, and learns from how it turned out.

    nets -> calibration -> what the nets can't know yet -> the risk -> channel and label -> TR gate

What they can't know is what was just heard, which the safeguard and the alarm bring in, and the
loss at the far end. Nothing before the risk knows of TR or TS.
"""

import cython
from msgspec.structs import replace

from lullwatch_device.policy.alarm import Alarm
from lullwatch_device.policy.calibration import Calibration
from lullwatch_device.policy.far_end import FarEndLoss
from lullwatch_device.policy.frame_log import FrameLog, OpenFrame
from lullwatch_device.policy.policy import WAIT_FROM_RISK, Policy
from lullwatch_device.policy.safeguard import Safeguard, Veto
from lullwatch_device.policy.tr_gate import TrGate
from lullwatch_device.values.advice import Advice, Mode
from lullwatch_device.values.status import Status
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, Cells, Flags, Floats

_OK, _TR, _TS, _WAIT = Status.OK, Mode.TR, Mode.TS, Mode.WAIT  # Looking up a member is slow.


@cython.final
@cython.cclass
class FrameAdvisor:
    _slot_s: cython.double
    _frame_slots: cython.longlong
    _collision_budget: cython.double
    _has_own_rule: cython.bint
    _calibration: Calibration
    _safeguard: Safeguard
    _policy: Policy
    _far_end: FarEndLoss
    _alarm: Alarm
    _gate: TrGate
    _log: FrameLog

    def __init__(
        self,
        band: Band,
        horizon: Horizon,
        collision_budget: float,
        calibration: Calibration,
        safeguard: Safeguard,
        policy: Policy,
    ) -> None:
        self._slot_s, self._frame_slots = band.slot_ms / 1000, horizon.frame_slots
        self._collision_budget = collision_budget
        self._calibration, self._safeguard, self._policy = calibration, safeguard, policy
        self._far_end = FarEndLoss(len(band.channels_hz))
        self._has_own_rule = False
        self._alarm = Alarm(band, collision_budget)
        self._gate = TrGate(band, horizon.frame_slots, collision_budget)
        self._log = FrameLog(band, horizon.frame_slots)

    def decide(
        self, now: cython.longlong, slot: int, nets: Floats, wants_tr: Flags | None
    ) -> Advice:
        """For the frame from `slot`. A recipe with its own rule for TR says what it `wants_tr`."""
        last_over: int = now - now % self._frame_slots - self._frame_slots
        self._gate.settle(last_over, self._safeguard.sent_in_last_frame)
        self._alarm.settle(last_over, self._safeguard)
        self._has_own_rule = wants_tr is not None
        forecast = self._calibration.apply(now, nets)
        status = self._safeguard.check(forecast)
        if status is not _OK:
            self._log.note(slot, nets, forecast, None)
            return self._policy.blind(slot, status)

        heard = self._alarm.added_to(forecast) if wants_tr is None else forecast
        advice = self._policy.advise(slot, self._far_end.added_to(heard))
        opened = None
        if (channel := advice.channel) is not None:
            risk, starts_idle = forecast.item(0, channel), forecast.item(1, channel)
            veto, mode = self._safeguard.veto(channel), self._mode(advice, channel, wants_tr)
            self._alarm.watch(slot, channel, risk, starts_idle)
            if mode is not _WAIT and not veto:
                opened = OpenFrame(channel, heard.item(0, channel), starts_idle, mode is _TR)
            if mode is _TR and wants_tr is None and not self._gate.grant(slot):
                mode = _TS
            if veto and veto is Veto.BURST_GOES_ON and wants_tr is None:
                # An idle start is no longer worth supposing.
                advice = replace(advice, risk=1 - starts_idle * (1 - (advice.risk or 0)))
            fallback = self._calibration.falls_back(channel)
            if fallback or mode is not advice.mode:
                advice = replace(advice, mode=mode, fallback=fallback)
        self._log.note(slot, nets, heard, opened)
        return advice

    @cython.cfunc
    def _mode(self, advice: Advice, channel: int, wants_tr: Flags | None) -> Mode:
        """The policy's, unless the recipe has its own rule or the far end has spent the budget."""
        if wants_tr is not None and not advice.keep_off_ms:
            # Its paper's rule stands, unless the channel is hardly heard or a burst far overruns.
            veto = self._safeguard.veto(channel)
            is_vetoed = veto is Veto.HARDLY_HEARD or (veto and (advice.risk or 0) >= WAIT_FROM_RISK)
            return _TR if wants_tr[channel] and not is_vetoed else _TS
        is_spent = self._far_end.any and self._far_end.loss[channel] > self._collision_budget
        return _TS if is_spent and advice.mode is _TR else advice.mode

    def review(self, cells: Cells, now: int) -> None:
        """Learns from the frames that are settled by `cells`: the `UnreviewedSlots` up to `now`."""
        if settled := self._log.settle(cells, now):
            self._calibration.learn(settled.nets, settled.seen, only_score=self._has_own_rule)
            self._policy.budget.learn(settled.results, len(settled.nets))
            for _ in range(settled.results.tr_hits):
                self._gate.note_hit()
        self._calibration.duty.review(cells)
        self._far_end.forget(len(cells) * self._slot_s)

    def note_result(self, first_slot: int, end_slot: int, channel: int, delivered: bool) -> None:
        if (risk := self._log.risk_of(first_slot, end_slot, channel)) is not None:
            self._far_end.learn(channel, risk, delivered)

    def skip(self, slots: int) -> None:
        self._log.clear()
        self._calibration.duty.skip(slots)

    def start_over(self) -> None:
        """What the old forecasts earned is no guide to new ones."""
        self._log.clear()
        self._calibration.start_over()
        self._policy.budget.start_over()
