"""What a survey found: the channels in order of merit, and which one to use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lullwatch_device.policy.chooser import noise_cost
from lullwatch_device.sensing.floor.edges import MIDDLE
from lullwatch_device.values.stream import Capture, Evidence
from lullwatch_host.survey.advised import Advised
from lullwatch_host.survey.measure.chirps import LoraTraffic
from lullwatch_host.survey.measure.loss import Loss
from lullwatch_host.survey.measure.tally import Tally
from lullwatch_models.occupancy import Floats
from lullwatch_sim.scoring.predictability import Predictability

# A channel heard for less than any of these, or than one packet, may only have been lucky.
LEAST_SLOTS = 10
LEAST_S = 0.03
LEAST_SHARE_OF_BEST = 0.25  # Of the time for which the best-heard channel was heard.
LEAST_SHARE_OF_SOURCE = 0.05  # Waived after `AMPLE_S`, for short captures far apart.
AMPLE_S = 5.0

FULL = 0.9  # No channel with such a duty, or such a loss, is worth recommending.
RAISED_DB = 10.0  # A floor so far over the band's median is a steady signal, taken for noise.


@dataclass(frozen=True)
class Period:
    period_ms: float
    spread_ms: float
    intervals: int
    sender: str | None
    """Its name, if the source is an event log."""


@dataclass(frozen=True)
class HoppingSender:
    """A periodic sender that changes channel. No channel's `periods` has it."""

    period_ms: float
    spread_ms: float
    intervals: int
    burst_ms: float
    channels: list[int]


@dataclass(frozen=True)
class ChannelFindings:
    channel: int
    name: str | None
    hz: int
    lbt_loss: Loss | None
    lullwatch_loss: Loss | None
    lullwatch_gains: bool | None
    duty: float | None
    bursts: int
    """Those that were heard to begin."""
    observed_s: float
    well_observed: bool
    floor_db: float | None
    signal_db: float | None
    peak_db: float | None
    floor_raised: bool
    extra_noise_db: float
    """Its floor over the quietest channel's. 0 if that is not known."""
    idle_ms: float | None
    """The median. None if too few idle times were heard from start to end."""
    longest_idle_ms: float
    burst_ms: float | None
    longest_burst_ms: float
    periods: list[Period]
    brier_skill: float | None
    predictability: str | None
    chirps: list[LoraTraffic] | None = None
    """None if nothing listened for them."""

    @property
    def lost(self) -> float:
        """With listen-before-talk. All if it went unheard, and none if the source can't show it."""
        return self.lbt_loss.share if self.lbt_loss else float(not self.well_observed)

    @property
    def noise_cost(self) -> float:
        """The further share of packets that its extra noise would cost a link that fades."""
        return noise_cost(self.extra_noise_db)

    @property
    def bursts_per_minute(self) -> float | None:
        return 60 * self.bursts / self.observed_s if self.observed_s else None

    @property
    def is_usable(self) -> bool:
        is_full = max(self.lost, self.duty or 0) >= FULL
        return self.well_observed and not is_full and not self.floor_raised

    def with_advice(self, advised: Advised) -> "ChannelFindings":
        gains = advised.gains and self.predictability != "low"  # Or else it was luck.
        return replace(self, lullwatch_loss=advised.loss, lullwatch_gains=gains)


def ranked(
    tally: Tally,
    verdicts: Sequence[Predictability | None],
    names: Sequence[str] = (),
    evidence: Evidence = Evidence.LOSS,
    captures: Sequence[Capture] = (),
) -> list[ChannelFindings]:
    """The least lost to traffic and noise first, and those hardly observed last.

    Duty, and then neighbours, settle a tie.
    """
    channels = [
        _findings(tally, channel, names[channel] if names else None, one, evidence)
        for channel, one in enumerate(verdicts)
    ]
    floors_db = [one.floor_db for one in channels if one.floor_db is not None]
    if floors_db:
        raised_db = np.median(floors_db).item() + RAISED_DB
        quietest_db = _quietest_db(channels, captures, default=min(floors_db))
        channels = [
            one
            if one.floor_db is None
            else replace(
                one,
                floor_raised=one.floor_db >= raised_db,
                extra_noise_db=round(max(one.floor_db - quietest_db, 0.0), 1),
            )
            for one in channels
        ]
    duties = np.array([1 if one.duty is None or one.floor_raised else one.duty for one in channels])
    crowding = _crowding(np.array(tally.band.channels_hz, np.float64), duties)
    return sorted(
        channels,
        key=lambda one: (
            not one.well_observed,
            one.duty is None,
            not one.is_usable,
            one.bursts_per_minute or 0
            if evidence is Evidence.BURSTS
            else one.lost + one.noise_cost * (evidence is Evidence.LOSS),
            duties[one.channel] + one.noise_cost,
            crowding[one.channel],
        ),
    )


def recommended(channels: Sequence[ChannelFindings]) -> ChannelFindings | None:
    return channels[0] if channels[0].is_usable else None


def hopping_senders(tally: Tally) -> list[HoppingSender]:
    ms = partial(_ms, slot_ms=tally.band.slot_ms)
    return [
        HoppingSender(
            ms(one.period_slots),
            ms(one.spread_slots),
            one.intervals,
            ms(one.length_slots),
            list(one.channels),
        )
        for one in tally.hoppers
    ]


def _ms(slots: float, slot_ms: float) -> float:
    return float(f"{slots * slot_ms:.7g}")


def _findings(
    tally: Tally, channel: int, name: str | None, verdict: Predictability | None, evidence: Evidence
) -> ChannelFindings:
    slot_ms, heard = tally.band.slot_ms, int(tally.heard_slots[channel])
    ms = partial(_ms, slot_ms=slot_ms)
    idle, burst = (one.survival(channel).median_slots for one in (tally.idle, tally.bursts))
    loss, level = tally.lbt_losses[channel], tally.levels.of(channel)
    is_judged = loss is not None or evidence is not Evidence.LOSS
    loss = loss if evidence is Evidence.LOSS else None
    is_silent = loss is not None and not loss.share
    return ChannelFindings(
        channel=channel,
        name=name,
        hz=tally.band.channels_hz[channel],
        lbt_loss=loss,
        lullwatch_loss=loss if is_silent else None,
        lullwatch_gains=False if is_silent else None,
        duty=int(tally.busy_slots[channel]) / heard if heard else None,
        bursts=int(tally.losses.onsets[channel]),
        observed_s=round(heard * slot_ms / 1000, 6),
        well_observed=is_judged and heard >= _least_heard_slots(tally),
        floor_db=level.floor_db,
        signal_db=level.signal_db,
        peak_db=level.peak_db,
        floor_raised=False,
        extra_noise_db=0.0,
        idle_ms=None if idle is None else ms(idle),
        longest_idle_ms=ms(tally.idle.longest_slots[channel]),
        burst_ms=None if burst is None else ms(burst),
        longest_burst_ms=ms(tally.bursts.longest_slots[channel]),
        periods=[
            Period(ms(one.period_slots), ms(one.spread_slots), one.intervals, one.name)
            for one in tally.found[channel]
        ],
        brier_skill=verdict.brier_skill if verdict else None,
        predictability=verdict.word if verdict else None,
    )


def _quietest_db(
    channels: Sequence[ChannelFindings], captures: Sequence[Capture], default: float
) -> float:
    """Near a capture's edges the receiver's filter lowers the floor, which helps no radio."""
    floors_db = (
        one.floor_db
        for one in channels
        if one.floor_db is not None
        and any(2 * abs(one.hz - its.center_hz) < MIDDLE * its.sample_rate_hz for its in captures)
    )
    return min(floors_db, default=default)


def _least_heard_slots(tally: Tally) -> float:
    slots_per_s, best = 1000 / tally.band.slot_ms, int(tally.heard_slots.max())
    # A scan shares its time among the segments.
    source_slots = tally.slots / tally.segments
    return max(
        LEAST_SLOTS,
        LEAST_S * slots_per_s,
        round(tally.link.packet_ms / tally.band.slot_ms),
        LEAST_SHARE_OF_BEST * best,
        min(LEAST_SHARE_OF_SOURCE * source_slots, AMPLE_S * slots_per_s),
    )


def _crowding(centers_hz: Floats, duties: Floats) -> Floats:
    """The other channels' duties, weighted as their leakage falls off."""
    distances_hz = np.abs(centers_hz[:, None] - centers_hz)
    return np.asarray((duties / np.where(distances_hz > 0, distances_hz, np.inf) ** 2).sum(axis=1))
