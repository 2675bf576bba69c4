"""Turns a tally into the report: tries the forecasts and the link, and picks the channel."""

import math
from dataclasses import replace
from datetime import datetime

import numpy as np

from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.config.channels import Channels, ChirpSearch
from lullwatch_device.formats.sweep.reader import SweepLog
from lullwatch_device.sensing.floor.noise_floor import LOUD_DBFS
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Evidence
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.display.progress import bars
from lullwatch_host.display.terminal import printable
from lullwatch_host.link.setting import QUICK_CHANNELS, agent_for, air_of, quick_verdict
from lullwatch_host.survey import advised
from lullwatch_host.survey.findings import (
    LEAST_SLOTS,
    ChannelFindings,
    hopping_senders,
    ranked,
    recommended,
)
from lullwatch_host.survey.measure.chirps import lora_traffic
from lullwatch_host.survey.measure.crystal import CrystalGate
from lullwatch_host.survey.measure.tally import ADVISED_CHANNELS, Tally
from lullwatch_host.survey.next_command import next_command
from lullwatch_host.survey.predictability import judge
from lullwatch_host.survey.report import AMPLE_PACKETS, Recommendation, Report
from lullwatch_host.survey.view import sentences
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.errors import LullwatchError
from lullwatch_sim.link.verdict import LinkFinding

JAMMED_SHARE = 0.1  # Of the time. With more, what was heard in between says little of the band.
JAMMED_SEGMENTS = 0.5  # A scan has other segments to offer, so it takes this share of them.
RETUNING = 1.1  # A scan loses up to a tenth of its time to retunes and warm-ups.


def needed_s(tally: Tally, evidence: Evidence = Evidence.LOSS) -> float:
    """Before anything is heard: how long it takes to hear enough of each channel."""
    turns = tally.segments * RETUNING if tally.segments > 1 else 1
    return _rounded_up(_ample_s(tally, evidence) * turns)


def conclude(
    listening: Listening,
    options: ListenOptions,
    gate: CrystalGate,
    bundle: LoadedBundle,
    start_time: datetime | None,
    stopped: bool,
) -> Report:
    tally = gate.tally
    band, opened, opening = listening.band, listening.opened, tally.opening()
    with bars() as bar:
        bar("Trying forecasts", None)
        tally.finish()
        verdicts = judge(opening, bundle.forecaster, listening.horizon)
        on_link = quick_verdict(
            listening, tally.opening(min(len(band.channels_hz), QUICK_CHANNELS)), bundle
        )
    names = opened.channels.names if opened.channels else ()
    channels = ranked(tally, verdicts.channels, names, opened.evidence, opened.captures)
    channels = [_with_chirps(one, tally, opened.channels) for one in channels]
    channels, link_s = _with_lullwatch(channels, listening, tally, bundle)
    if on_link and len(channels) == 1 and channels[0].lullwatch_loss:  # That is the same link.
        channels = [replace(channels[0], lullwatch_gains=on_link.finding is LinkFinding.GAIN)]
    why_none = _why_none(listening, tally, channels)
    best, reason = (
        channels[0],
        "" if why_none else sentences.reason(channels, tally.link.packet_ms, opened.evidence),
    )
    has_levels = any(one.floor_db is not None or one.peak_db is not None for one in channels)
    is_anywhere = bool(opened.channels and opened.channels.chirps is ChirpSearch.ANYWHERE)
    report = Report(
        source=printable(listening.name),
        start_time=start_time,
        duration_s=round(tally.slots * band.slot_ms / 1000, 6),
        needed_s=_still_needed_s(tally, best, opened.evidence),
        slots=tally.slots,
        slot_ms=band.slot_ms,
        packet_ms=round(tally.link.packet_ms, 6),
        channel_width_hz=opened.channels.width_hz if opened.channels else None,
        level_unit=tally.levels.unit if has_levels else None,
        stopped_early=stopped,
        overload_share=tally.status_share(Status.OVERLOAD),
        jammed_share=tally.status_share(Status.JAMMED),
        loud_noise_dbfs=_loud_noise_dbfs(listening, channels),
        crystal_doubt_ppm=gate.doubt_ppm,
        forecast_s=round(opening.duration_s, 6),
        link_s=round(link_s, 6),
        verdict=verdicts.band.sentence("the forecast") if verdicts.band else None,
        finding=on_link.finding if on_link else None,
        link_verdict=on_link.words if on_link else None,
        caveat=opened.caveat,
        ranked_by=opened.evidence,
        chirps_anywhere=is_anywhere,
        chirps_unsought=bool(opened.iq and not listening.plan.channels and not is_anywhere),
        channels=channels,
        hoppers=hopping_senders(tally),
        recommendation=None
        if why_none
        else Recommendation(best.channel, best.name, best.hz, reason),
        why_none=why_none,
        next_command="",
    )
    return replace(report, next_command=next_command(listening, options, report))


def _with_chirps(one: ChannelFindings, tally: Tally, channels: Channels | None) -> ChannelFindings:
    if not (tally.chirps and channels):
        return one
    kinds, heard = tally.chirps.of(one.channel), int(tally.heard_slots[one.channel])
    is_guess = channels.chirps is ChirpSearch.ANYWHERE
    return replace(one, chirps=lora_traffic(kinds, heard, tally.band.slot_ms, is_guess))


def _with_lullwatch(
    channels: list[ChannelFindings], listening: Listening, tally: Tally, bundle: LoadedBundle
) -> tuple[list[ChannelFindings], float]:
    """Adds the loss with lullwatch to the best of them. Also gives the time that was played."""
    link = tally.link
    try:
        link.check()
        agent = agent_for(listening, bundle)
    except LullwatchError:  # No such link can be built, but the rest of the survey holds.
        return channels, 0.0
    places = [n for n, one in enumerate(channels) if one.well_observed and one.lost and one.bursts]
    opening = tally.opening(min(max(len(places), 1), ADVISED_CHANNELS))
    places = [n for n in places if advised.is_playable(opening, channels[n].channel, link)]
    places, channels = places[:ADVISED_CHANNELS], channels.copy()
    with bars() as bar:
        advance = bar("Playing a link", len(places))
        for place in places:
            air = air_of(listening, opening, [channels[place].channel])
            if played := advised.play(air, link, agent):
                channels[place] = channels[place].with_advice(played)
            advance(1)
    return channels, opening.duration_s if places else 0.0


def _why_none(listening: Listening, tally: Tally, channels: list[ChannelFindings]) -> str | None:
    source, jammed = listening.opened.source, tally.status_share(Status.JAMMED)
    if isinstance(source, SweepLog) and source.caveat:
        return sentences.NO_FLOOR
    if jammed >= (JAMMED_SEGMENTS if listening.is_scanning else JAMMED_SHARE):
        return sentences.jammed(jammed)
    return None if recommended(channels) else sentences.none_usable(channels, tally.link.packet_ms)


def _ample_s(tally: Tally, evidence: Evidence) -> float:
    packets = AMPLE_PACKETS if evidence is Evidence.LOSS else 0
    return max(packets * tally.link.packet_ms, LEAST_SLOTS * tally.band.slot_ms) / 1000


def _still_needed_s(tally: Tally, best: ChannelFindings, evidence: Evidence) -> float | None:
    ample_s = _ample_s(tally, evidence)
    if best.observed_s >= round(ample_s, 6):
        return None
    duration_s = tally.slots * tally.band.slot_ms / 1000
    if duration_s < needed_s(tally, evidence) and (tally.segments > 1 or not best.observed_s):
        return needed_s(tally, evidence)
    return _rounded_up(duration_s * ample_s / best.observed_s) if best.observed_s else None


def _rounded_up(seconds: float) -> float:
    step_s = 60 if seconds > 300 else 10 if seconds > 30 else 1
    return float(math.ceil(seconds / step_s - 1e-9) * step_s)


def _loud_noise_dbfs(listening: Listening, channels: list[ChannelFindings]) -> float | None:
    opened = listening.opened
    floors_db = [one.floor_db for one in channels if one.floor_db is not None]
    if not (opened.captures and opened.channels and floors_db):
        return None
    capture = opened.captures[0]
    if not capture.has_scale:
        return None
    widths_db = 10 * math.log10(capture.sample_rate_hz / opened.channels.width_hz)
    noise_dbfs = np.median(floors_db).item() + widths_db
    return round(noise_dbfs, 1) if noise_dbfs > LOUD_DBFS else None
