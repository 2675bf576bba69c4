"""The server's pure core: makes one forecast of the fleet's, and gives it to an agent's policy.

The worst sensor decides. Sensors mostly hear the same emitters, so their risks are not independent,
and multiplying them would make a large fleet call every channel busy.
"""

import math
from dataclasses import dataclass

import numpy as np

from lullwatch_device.policy.advisor import Rules
from lullwatch_device.policy.budget import Budget
from lullwatch_device.policy.chooser import Chooser
from lullwatch_device.policy.policy import WAIT_BELOW, Policy
from lullwatch_device.services.fleet.messages import PERIOD_S, KeepOffMessage, Layout
from lullwatch_device.values.advice import Advice, Mode, Order
from lullwatch_device.values.status import Status
from lullwatch_host.fuse.last_known import faded
from lullwatch_host.fuse.outcomes import FusedOutcomes
from lullwatch_host.fuse.roster import STALE_S, Member, Roster, State
from lullwatch_models.horizon import MAX_IDLE_SLOTS, Horizon
from lullwatch_models.occupancy import Flags, Floats

LEAD_MS = 50.0
"""Fused advice is no worse for being early, so it leaves ample time for the line."""
REFRESH_S = 0.05
"""The fleet is combined this often, and not for every frame."""
HIDDEN_MARGIN = 0.1
"""In P(the frame is clear). Sensors that hear the same traffic differ by less."""
KEEP_OFF_MS = round(1000 * STALE_S)
"""A keep-off is repeated while it is needed, and so can lapse soon."""


@dataclass(frozen=True)
class Combined:
    forecast: Floats
    """`(3, channels)`: a `Forecast`. NaN for a channel that too few sensors can see."""
    hidden: Flags
    """`(channels,)`: one sensor hears traffic there that another does not."""
    status: Status = Status.OK
    """Otherwise a signal has just blinded a sensor."""


def combine(roster: Roster, layout: Layout, quorum: int, now_s: float) -> Combined:
    """Only sensors that can see make a channel usable, but any sensor's last word can spoil it."""
    channels, sensors = len(layout.channels_hz), roster.last_known(now_s)
    if not sensors:
        return Combined(
            np.full((3, channels), np.nan, np.float32), np.zeros(channels, dtype=np.bool_)
        )
    risk, starts_idle, idle_ms = faded(sensors, now_s)
    idle_slots = np.minimum(np.fmin.reduce(idle_ms) / layout.slot_ms, MAX_IDLE_SLOTS)
    forecast = np.array([np.fmax.reduce(risk), np.fmin.reduce(starts_idle), idle_slots], "f4")

    # A name counts once, or a sensor that restarts would make a quorum with its former self.
    seeing = {one.name: one.values[:3] for one in roster.fused(now_s) if one.values is not None}
    values = np.array(list(seeing.values())).reshape(-1, 3, channels)
    forecast[:, (~np.isnan(values).any(axis=1)).sum(axis=0) < quorum] = np.nan

    clear = starts_idle * (1 - risk)
    hidden = np.fmax.reduce(clear) - np.fmin.reduce(clear) > HIDDEN_MARGIN
    signal_s, status = max(one.signal for one in sensors)
    return Combined(forecast, hidden, status if now_s - signal_s < STALE_S else Status.OK)


class Fuser:
    """Times are the roster's, and slot 0 begins at time 0."""

    def __init__(self, roster: Roster, layout: Layout, rules: Rules, quorum: int) -> None:
        roster.layout = self.layout = layout
        self.horizon = Horizon(layout.frame_slots, math.ceil(LEAD_MS / layout.slot_ms))
        self.combined = combine(roster, layout, quorum, 0)
        self._roster = roster
        self._quorum = quorum
        chooser = Chooser(len(layout.channels_hz), rules.hold_ms / layout.frame_ms, rules.tie_seed)
        self._policy = Policy(
            layout.band, chooser, Budget(rules.collision_budget), rules.full_duplex
        )
        self._outcomes = FusedOutcomes(self._policy.budget)
        self._in_use: int | None = None
        self._refresh_s = self._settle_s = -math.inf

    def hear(self, member: Member, now_s: float) -> None:
        """Takes a member whose message has just arrived."""
        counts = self._roster.state(member, now_s) in (State.FUSED, State.BLIND)
        if counts and member.message and member.values is not None:
            span_s = member.message.channels.span_ms / 1000
            self._outcomes.charge(member.values[-1], now_s - span_s, now_s)

    def obey(self, order: Order, now_s: float) -> None:
        """`OnAir` is for a receiver beside the radio, and a server has none."""
        self._policy.obey(order, self._slot(now_s))

    def keep_off(self, now_s: float) -> KeepOffMessage | None:
        """Traffic that every sensor hears needs none: each agent's own forecast knows its gaps.

        The channel in use is spared, or a fleet that differs on every channel would silence itself.
        """
        self._keep_up(now_s)
        hidden = self.combined.hidden.copy()
        if self._in_use is not None:
            hidden[self._in_use] = False
        allowed = self._policy.keep_offs.allowed(math.floor(self._slot(now_s)))
        forbidden = np.flatnonzero(hidden if allowed is None else hidden | ~allowed)
        channels_hz = frozenset(self.layout.channels_hz[channel] for channel in forbidden)
        return (
            KeepOffMessage(channels_hz, KEEP_OFF_MS, self._roster.rehearsal)
            if channels_hz
            else None
        )

    def advise(self, slot: int, now_s: float) -> Advice:
        """For the frame that begins at `slot`."""
        self._keep_up(now_s)
        forecast, status = self.combined.forecast, self.combined.status
        if status or np.isnan(forecast[0]).all():
            advice = self._policy.blind(slot, status or Status.STALE)
        else:
            # A fused forecast is of seconds, so a channel that is busy now is no use to wait on.
            advice = self._policy.advise(slot, forecast, usable=forecast[1] >= WAIT_BELOW)
        self._in_use = None if advice.mode is Mode.WAIT else advice.channel
        self._outcomes.note((slot * self.layout.slot_ms + self.layout.frame_ms) / 1000, advice)
        return advice

    def _slot(self, time_s: float) -> float:
        return 1000 * time_s / self.layout.slot_ms

    def _keep_up(self, now_s: float) -> None:
        if now_s >= self._refresh_s:
            self._refresh_s = now_s + REFRESH_S
            # Only sensors that will still be fresh at the next refresh.
            self.combined = combine(self._roster, self.layout, self._quorum, self._refresh_s)
        if now_s >= self._settle_s:
            self._settle_s = now_s + PERIOD_S
            self._outcomes.settle(now_s)
