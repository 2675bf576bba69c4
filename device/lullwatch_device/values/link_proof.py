"""Whether lullwatch helps a link in service, from what the radio itself has reported.

The follower sends a random share of its tries by plain CSMA-CA, so the two kinds meet the same
band, and the difference in their losses is the advice's doing.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from enum import StrEnum

import msgspec

Z = 1.96
"""For intervals of 95%."""
MANY_TRIES = 100
"""Of each kind. With fewer, the interval of their difference is too hopeful by itself."""
FEW_TRIES_CHANCE, FEW_TRIES_LOST = 0.01, 2
"""Luck must then be this unlikely, over at least so many losses: an operator looks again
and again, and a handful would sooner or later mislead."""
NO_DIFFERENCE = 0.02
"""Loss rates that are surely this close are the same for any practical purpose."""


class LinkEvidence(StrEnum):
    NO_RADIO = "no_radio"
    NO_REPLIES = "no_replies"
    TOO_FEW = "too_few"
    GAIN = "gain"
    NO_GAIN = "no_gain"
    WORSE = "worse"


class Proportion(msgspec.Struct, frozen=True):
    count: int
    of: int
    share: float
    low: float
    high: float
    """Wilson's score interval, which holds for few tries and for shares near 0."""


class LinkProof(msgspec.Struct, frozen=True):
    """A figure is None if nothing has been reported that it could come from."""

    finding: str
    sentence: str
    following: bool | None = None
    """Whether the radio goes by the advice."""
    transmissions: int = 0
    delivered_in_time: Proportion | None = None
    sent_in_time: Proportion | None = None
    """In its place on a link with no replies, where nobody knows what arrived."""
    tries_per_packet: float | None = None
    delay_ms: float | None = None
    """A packet's mean time from being queued to being finished with."""
    advised_lost: Proportion | None = None
    control_lost: Proportion | None = None
    plain_lost: Proportion | None = None
    """Of the tries that had no advice to go by, or whose kind the radio didn't say."""


SHARES = ("delivered_in_time", "advised_lost", "control_lost")
"""The fields that a dashboard plots."""


def link_proof(counts: Mapping[str, float], following: bool | None = None) -> LinkProof:
    """`counts` are those of `LinkLog.counts`, over any stretch of time. One left out is 0."""
    n = defaultdict[str, float](float, counts)
    kinds = ("advised", "control", "plain")
    advised, control, plain = (_proportion(n[f"{kind}_lost"], n[kind]) for kind in kinds)
    tries, packets = sum(n[kind] for kind in kinds), n["in_time"] + n["missed"]
    in_time = _proportion(n["in_time"], packets)
    if tries:
        finding, sentence = _compared(advised, control, following)
    elif packets or n["transmissions"]:
        finding = LinkEvidence.NO_REPLIES
        sentence = (
            "The radio reports no replies, so it can't be known which packets arrived, "
            "or whether the advice helps."
        )
    else:
        finding = LinkEvidence.NO_RADIO
        sentence = "No radio has reported a packet, so there are too few tries to tell."
    return LinkProof(
        finding.value,
        sentence,
        following,
        transmissions=round(n["transmissions"]),
        delivered_in_time=in_time if tries else None,
        sent_in_time=None if tries else in_time,
        tries_per_packet=round(tries / packets, 3) if tries and packets else None,
        delay_ms=round(n["delay_ms"] / packets, 1) if packets else None,
        advised_lost=advised,
        control_lost=control,
        plain_lost=plain,
    )


def _compared(
    advised: Proportion | None, control: Proportion | None, following: bool | None
) -> tuple[LinkEvidence, str]:
    if following is False:
        return LinkEvidence.NO_GAIN, "There is no gain here, so the radio is using plain CSMA."
    too_few = "There are too few tries to tell whether the advice helps"
    if not (advised and control):
        some, kind = (advised, "control") if advised else (control, "advised")
        counts = f"{some.count:,} of {some.of:,} were lost, with" if some else "there is"
        return LinkEvidence.TOO_FEW, f"{too_few}: {counts} no {kind} try yet."
    # Newcombe's interval for a difference, from the two Wilson intervals.
    saved = control.share - advised.share
    least = saved - math.hypot(control.share - control.low, advised.high - advised.share)
    most = saved + math.hypot(control.high - control.share, advised.share - advised.low)
    has_enough = min(advised.of, control.of) >= MANY_TRIES
    losses = (
        f"{_in_words(advised)} advised tries were lost, "
        f"against {_in_words(control)} sent by plain CSMA."
    )
    if least > 0 and (has_enough or _is_beyond_luck(control, advised)):
        return LinkEvidence.GAIN, f"The advice helps: {losses}"
    if most < 0 and (has_enough or _is_beyond_luck(advised, control)):
        return LinkEvidence.WORSE, f"The advice has done harm: {losses}"
    if most < NO_DIFFERENCE and has_enough:
        return LinkEvidence.NO_GAIN, f"There is no gain here: {losses}"
    return LinkEvidence.TOO_FEW, f"{too_few}: so far {losses}"


def _in_words(lost: Proportion) -> str:
    """A share of a few tries would look more exact than it is."""
    return (
        f"{lost.share:.1%} of {lost.of:,}"
        if lost.of >= MANY_TRIES
        else f"{lost.count} of {lost.of}"
    )


def _is_beyond_luck(worse: Proportion, better: Proportion) -> bool:
    """Fisher's exact test, one-sided. It is quick while either kind has few tries."""
    tries, lost, few = worse.of + better.of, worse.count + better.count, min(worse.of, better.of)
    # How many of the smaller kind's tries could have been lost, for a difference as large.
    as_far = range(worse.count, few + 1) if worse.of == few else range(better.count + 1)
    ways = sum(math.comb(lost, n) * math.comb(max(tries - lost, 0), few - n) for n in as_far)
    return worse.count >= FEW_TRIES_LOST and ways < FEW_TRIES_CHANCE * math.comb(tries, few)


def _proportion(some: float, of: float) -> Proportion | None:
    if not of:
        return None
    middle, scale = some + Z * Z / 2, of + Z * Z
    half = Z * math.sqrt(some * (of - some) / of + Z * Z / 4)
    shares = some / of, (middle - half) / scale, (middle + half) / scale
    return Proportion(round(some), round(of), *(abs(round(share, 6)) for share in shares))
