"""Advises one frame: corrects its forecast, picks the channel, and then the mode."""

from dataclasses import dataclass

import numpy as np

from lullwatch_device.policy.ageing import Ageing
from lullwatch_device.policy.chooser import Chooser
from lullwatch_device.policy.hearing import Finding, Hearing
from lullwatch_device.policy.keep_offs import KeepOffs
from lullwatch_device.policy.modes import mode_for
from lullwatch_device.policy.outcomes import Offer, OutcomeScorer
from lullwatch_device.values.advice import Advice, Mode
from lullwatch_device.values.status import Status
from lullwatch_models.occupancy import Flags, Floats


@dataclass(frozen=True, slots=True)
class Decider:
    slot_ms: float
    collision_budget: float
    full_duplex: bool
    fall_back: bool
    hearing: Hearing
    ageing: Ageing | None
    chooser: Chooser
    keep_offs: KeepOffs
    outcomes: OutcomeScorer

    def decide(self, slot: int, own: Floats, wants_tr: Flags | None) -> Advice:
        """`own` is the forecaster's `(3, channels)`. The frame is noted, to be scored later."""
        outcomes = self.outcomes
        forecast = own.copy()
        falls_back = outcomes.self_score.any_losing and self.fall_back and wants_tr is None
        if falls_back:
            # The self-score's average rests on too few frames of a channel that is seldom heard.
            average = self.ageing.average if self.ageing else outcomes.self_score.baseline
            np.copyto(forecast, average, where=outcomes.self_score.replaced)
        status = self.hearing.check(forecast)
        if status is not Status.OK:
            outcomes.note(slot, own, forecast, None)
            return self.blind(slot, status, self.chooser.pinned)
        local = forecast
        if outcomes.far_end.any:
            forecast = outcomes.far_end.added_to(local)

        allowed = self.keep_offs.allowed(slot)
        channel, best = self.chooser.choose(forecast, allowed)
        finding = self.hearing.finding(channel)
        risk, starts_idle, idle_slots = forecast[:, channel].tolist()
        keep_off_slots = 0 if allowed is None else self.keep_offs.slots_left(channel, slot)
        if finding is Finding.BURST_GOES_ON and wants_tr is None:
            risk = 1 - starts_idle * (1 - risk)  # An idle start is no longer worth supposing.
        if keep_off_slots or finding is Finding.STALE:
            mode = Mode.WAIT
        elif wants_tr is not None:
            mode = Mode.TR if wants_tr[channel] and finding is not Finding.HARDLY_HEARD else Mode.TS
        else:
            mode = mode_for(risk, starts_idle, self._tr_limit(channel), self.full_duplex)
        deserved_tr, offer = mode is Mode.TR, None
        if deserved_tr and wants_tr is None and not outcomes.tr_gate.grant(slot, channel):
            risk = max(risk, outcomes.tr_gate.alarm_risk)
            mode = mode_for(risk, starts_idle, 0, self.full_duplex)
        if (deserved_tr or mode is not Mode.WAIT) and finding is Finding.NOTHING:
            offer = Offer(channel, local.item(0, channel), starts_idle, deserved_tr)
        outcomes.note(slot, own, local, offer)

        if finding is Finding.STALE:
            return self.blind(slot, Status.STALE, channel)
        fell_back = falls_back and bool(outcomes.self_score.losing[channel])
        idle_ms, keep_off_ms = idle_slots * self.slot_ms, keep_off_slots * self.slot_ms
        details = idle_ms, fell_back, forecast, starts_idle, keep_off_ms
        return Advice(slot, status, mode, channel, best, risk, *details)

    def blind(self, slot: int, status: Status, channel: int | None) -> Advice:
        left = 0 if channel is None else self.keep_offs.slots_left(channel, slot)
        return Advice(slot, status, keep_off_ms=left * self.slot_ms)

    def _tr_limit(self, channel: int) -> float:
        far_end = self.outcomes.far_end
        spent_there = far_end.any and far_end.loss[channel] > self.collision_budget
        return 0 if spent_there else self.outcomes.budget.limit
