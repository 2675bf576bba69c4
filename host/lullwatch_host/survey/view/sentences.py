"""The report's sentences, for the terminal and the page alike."""

import math
from collections.abc import Iterator, Sequence

from lullwatch_device.agent.sources.opener import MAX_SEEKING_RATE_HZ
from lullwatch_device.values.stream import Evidence
from lullwatch_host.display.terminal import mhz
from lullwatch_host.survey.findings import FULL, LEAST_SLOTS, RAISED_DB, ChannelFindings
from lullwatch_host.survey.report import AMPLE_PACKETS, Report
from lullwatch_host.survey.view.units import count, label, share, timespan

SLOW_SENSOR_S = 600.0  # Ten reports of a sensor that reports once a minute.
NOTABLE_SHARE = 0.01
UNHEARD_BURSTS = 3  # If none was heard, fewer were to be expected, with 95% confidence.

NO_FLOOR = "No channel is recommended, because the noise floor can't be told from a wide signal."


def extent(report: Report) -> str:
    width, start = report.channel_width_hz, report.start_time
    return (
        f"{timespan(report.duration_s * 1000)}"
        f"{f' from {start:%Y-%m-%d %H:%M:%S %Z}'.rstrip() if start else ''}"
        f" in {count(report.slots, 'slot')} of {timespan(report.slot_ms)}, "
        f"{count(len(report.channels), 'channel')}{f' of {width / 1e3:g} kHz' if width else ''}"
    )


def legend(report: Report) -> str:
    if report.ranked_by is Evidence.DUTY:
        return (
            f"One look every {timespan(report.slot_ms)} can't show which packets would be lost, so "
            "channels are ranked by duty. To measure the loss, survey a receiver or an IQ file."
        )
    if report.ranked_by is Evidence.BURSTS:
        return (
            "This source does not show how long bursts last, so it gives no duty and no loss. "
            "Channels are ranked by their bursts. To measure both, survey a receiver or an IQ file."
        )
    words = (
        f"Lost is the share of {timespan(report.packet_ms)} packets that would collide or find no "
        "gap, with plain listen-before-talk (LBT) and with lullwatch."
    )
    if 0 < report.link_s < report.duration_s:
        return f"{words} lullwatch was tried on the first {timespan(report.link_s * 1000)}."
    return words


def time_needed(channels: int, needed_s: float, duration_s: float) -> str:
    return (
        f"These {channels} channels are heard in turns, so a sure ranking takes "
        f"{timespan(needed_s * 1000)} (`--duration {needed_s:g}`). "
        f"This is a first look, of {timespan(duration_s * 1000)}."
    )


def reason(channels: Sequence[ChannelFindings], packet_ms: float, evidence: Evidence) -> str:
    """Why the first of the ranked channels is the one to use."""
    best, *rivals = (one for one in channels if one.well_observed and not one.floor_raised)
    fact = f"It was never busy in the {timespan(best.observed_s * 1000)} observed"
    if evidence is not Evidence.LOSS:
        return _reason_with_no_loss(best, rivals, fact, evidence)
    if best.duty:
        fact = f"Listen-before-talk loses {share(best.lost)} of {timespan(packet_ms)} packets there"
    if best.lbt_loss and best.lbt_loss.unsent >= NOTABLE_SHARE:
        fact = f"{fact} ({best.lbt_loss.unsent:.0%} find no gap in time)"
    if not rivals:
        return f"{fact}, and there is no other to compare it with."
    freest = min(rivals, key=lambda one: (one.lost, one.noise_cost))
    if freest.lost <= best.lost and freest.noise_cost > best.noise_cost:
        extra_db = freest.extra_noise_db - best.extra_noise_db
        return (
            f"{fact}. There is {extra_db:.1f} dB more noise on {label(freest)}, which is as free."
        )
    if ties := sum(_merit(one) == _merit(best) for one in rivals):
        return f"{fact}. Of the {ties + 1} channels that tie, it has the quietest neighbours."
    rival = rivals[0]
    against = ", against" if best.duty else ". Listen-before-talk loses"
    fact = f"{fact}{against} {share(rival.lost)} on {label(rival)}, the next best."
    luck = math.hypot(*(one.lost / math.sqrt(max(one.bursts, 1)) for one in (best, rival)))
    if best.lost and rival.lost - best.lost < luck:
        return f"{fact} The two are too close to tell apart."
    return fact


def _merit(one: ChannelFindings) -> tuple[float | None, ...]:
    return one.lost, one.duty, one.noise_cost


def _reason_with_no_loss(
    best: ChannelFindings, rivals: Sequence[ChannelFindings], if_silent: str, evidence: Evidence
) -> str:
    def traffic(one: ChannelFindings) -> str:
        if evidence is Evidence.DUTY:
            return f"a duty of {share(one.duty)}"
        return f"{one.bursts_per_minute:.3g} bursts a minute"

    fact = f"It has {traffic(best)}" if best.duty else if_silent
    if not rivals:
        return f"{fact}, and there is no other to compare it with."
    return f"{fact}. The next best, {label(rivals[0])}, has {traffic(rivals[0])}."


def jammed(jammed_share: float) -> str:
    return (
        f"No channel is recommended, because the band was JAMMED for {jammed_share:.0%} of the "
        "time: most of it stood well over its quiet noise floor. Survey it again when that has "
        "ended or, if the site has changed for good, after `lullwatch doctor`."
    )


def none_usable(channels: Sequence[ChannelFindings], packet_ms: float) -> str:
    judged = [one for one in channels if one.well_observed and not one.floor_raised]
    if not judged:
        return "No channel was observed for long enough to recommend it."
    if all((one.duty or 0) >= FULL for one in judged):
        return (
            f"No channel is quiet: each one ranked is busy at least {FULL:.0%} of the time. "
            "Try narrower channels, with --channels or --plan."
        )
    return (
        f"No channel has room for packets of {timespan(packet_ms)}: at least {FULL:.0%} of them "
        "would be lost. If yours are shorter, say so with --packet-ms."
    )


def verdict(report: Report) -> str:
    if not report.recommendation:
        return report.why_none or ""
    best = report.channels[0]
    return f"Use {label(best)}, at {mhz(best.hz)} MHz. {report.recommendation.reason}"


def outlook(report: Report) -> Iterator[str]:
    """What lullwatch would add."""
    if report.recommendation and report.channels[0].lost:
        yield from _gain(report.channels)
    if report.link_verdict and report.ranked_by is Evidence.LOSS:
        yield report.link_verdict
    if not report.verdict:
        yield "Too few frames were hit, or too few were clear, to say how predictable the band is."
        return
    scored = [one for one in report.channels if one.predictability]
    helped = sum(one.predictability != "low" for one in scored)
    yield report.verdict + (len(scored) > 1) * (
        f" Taken one by one, {helped or 'none'} of the {len(scored)} "
        "channels that could be scored are predictable."
    )


def _gain(channels: Sequence[ChannelFindings]) -> Iterator[str]:
    best = channels[0]
    if best.lullwatch_loss is None:
        yield "Too little of it was heard to say what a link with lullwatch would lose."
        return
    least = best.lullwatch_loss.share if best.lullwatch_gains else best.lost
    if best.lullwatch_gains:
        yield f"With lullwatch, a link loses {least:.1%} there."
    gainers = [
        (one.lullwatch_loss.share, label(one))
        for one in channels
        if one.lullwatch_gains and one.lullwatch_loss and one.is_usable
    ]
    # A few hundred packets were played, so a smaller difference may be luck.
    if gainers and (other := min(gainers))[0] < min(least / 2, least - NOTABLE_SHARE):
        yield f"A link with lullwatch does better on {other[1]}, where it loses {other[0]:.1%}."


def _chirp_caveats(report: Report) -> Iterator[str]:
    if heard := sum(bool(one.chirps) for one in report.channels):
        yield (
            f"LoRa chirps were heard on {count(heard, 'channel')}. They count as busy, to be safe, "
            "but packets at another spreading factor, or far weaker than yours, often do no harm."
        ) + report.chirps_anywhere * (
            " With no plan, their kind is a guess and weak ones are missed: use a LoRa preset such "
            "as `--plan eu868`, or `lora = true` in your own."
        )
    if report.chirps_unsought:
        yield (
            f"Samples that are retuned, or faster than {MAX_SEEKING_RATE_HZ / 1e6:g} MS/s, are not "
            "searched for LoRa, so packets under the noise read as idle. To hear them, use a LoRa "
            "preset such as `--plan eu868`, or `lora = true` in your own plan."
        )


def caveats(report: Report) -> Iterator[str]:
    if report.stopped_early:
        yield "The survey was stopped early."
    yield from _chirp_caveats(report)
    if report.loud_noise_dbfs is not None:
        yield (
            f"The noise is {report.loud_noise_dbfs:.0f} dBFS over the whole capture, which is "
            "loud. Unless the gain is high, a signal fills the capture and is read as idle."
        )
    elif report.level_unit == "dBFS" and report.recommendation:
        yield "What fills the capture throughout passes for noise. To check, take the antenna off."
    if report.crystal_doubt_ppm and any(one.duty for one in report.channels):
        yield (
            f"The receiver's crystal was only known to ±{report.crystal_doubt_ppm:.0f} ppm, so a "
            "busy channel's neighbours read busy too. Run `lullwatch doctor` first, or give --ppm."
        )
    if report.recommendation and report.jammed_share >= NOTABLE_SHARE:
        yield f"The band, or a segment of it, was JAMMED for {report.jammed_share:.0%} of the time."
    if report.overload_share >= NOTABLE_SHARE:
        yield (
            f"The receiver clipped in {share(report.overload_share)} of the slots, "
            "which hides the weaker channels. Use less gain."
        )
    if raised := sum(one.floor_raised for one in report.channels):
        yield (
            f"Passed over, because the noise floor is {RAISED_DB:g} dB or more above the band's "
            f"median: {count(raised, 'channel')}."
        )
    if thin := sum(not one.well_observed for one in report.channels):
        yield f"Not ranked, because hardly observed: {thin} of {len(report.channels)} channels."
    if report.needed_s:
        yield _too_short(report, report.needed_s)
    elif report.duration_s < SLOW_SENSOR_S:
        yield f"To find sensors that report once a minute, survey {timespan(SLOW_SENSOR_S * 1000)}."


def _too_short(report: Report, needed_s: float) -> str:
    cure = f"survey {timespan(needed_s * 1000)}."
    is_coarse = AMPLE_PACKETS * report.packet_ms < LEAST_SLOTS * report.slot_ms
    if is_coarse or report.ranked_by is not Evidence.LOSS:
        return f"A channel is ranked once it has been heard for {LEAST_SLOTS} slots, so {cure}"
    packets = report.channels[0].observed_s * 1000 / report.packet_ms
    if packets <= UNHEARD_BURSTS:
        return f"To judge a channel for packets of {timespan(report.packet_ms)}, {cure}"
    return (
        f"A channel that is silent for {timespan(packets * report.packet_ms)} could still lose "
        f"{-math.expm1(-UNHEARD_BURSTS / packets):.0%} of its packets. "
        f"To bring that under {UNHEARD_BURSTS / AMPLE_PACKETS:.0%}, {cure}"
    )
