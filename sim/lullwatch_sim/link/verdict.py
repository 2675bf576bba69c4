"""Whether a link gains, for `link`, `survey` and `eval` alike.

It goes by the packets delivered in time, then by the tries that collide, and then by delay.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from lullwatch_sim.link import rivals
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.schemes import CLAIRVOYANT, CSMA, OURS, TITLES, AgentSetup, play_followers
from lullwatch_sim.link.scores import COLLISIONS, DELAY, DELIVERED, FEW, MISSED, Score
from lullwatch_sim.link.study import SEEDS, Study
from lullwatch_sim.link.traffic import LinkSettings

WORTHWHILE = 0.85
"""Collisions must fall to this share of a rival's, or an agent is not worth its trouble."""
WORTHWHILE_MISSED = 0.7
WORTHWHILE_DELAY = 0.7
"""These must fall further, since a follower makes a little better use of its time with no agent."""
RARE = 0.01
"""Collisions per try, or packets missed, that no link would mind."""
AMPLE_COLLISIONS = 200
"""With so many of CSMA-CA's, a quick verdict needs no more seeds."""


class LinkFinding(StrEnum):
    GAIN = "gain"
    NO_GAIN = "no gain"
    WORSE = "worse"
    TOO_FEW = "too few"


class LinkVerdict(NamedTuple):
    finding: LinkFinding
    words: str


NO_LOSS_SHOWN = LinkVerdict(
    LinkFinding.TOO_FEW,
    "This source can't show when bursts end, or which packets they would hit. `lullwatch survey` "
    "ranks its channels. For losses, use a receiver or an IQ file.",
)


def verdict(scores: Mapping[str, Score]) -> LinkVerdict:
    ours, csma = scores[OURS], scores[CSMA]
    finding, reason = weigh(ours, csma)
    figures = _figures(ours, csma)
    match finding:
        case LinkFinding.GAIN:
            words = f"lullwatch gains here. It {reason} than CSMA-CA. {figures}{_equals(scores)}"
        case LinkFinding.WORSE:
            words = f"No gain here: lullwatch does worse, as it {reason} than CSMA-CA. {figures}"
        case _ if max(ours.totals["collisions"], csma.totals["collisions"]) < FEW:
            return _too_few(csma)
        case LinkFinding.TOO_FEW:
            words = f"There may be a gain, but it takes a longer source to tell. {figures}"
        case _:
            words = f"No gain here: lullwatch does about as well as CSMA-CA. {figures}"
    return LinkVerdict(finding, words)


def weigh(one: Score, other: Score) -> tuple[LinkFinding, str]:
    """How one scheme stands to another. A gain or a loss comes with what the first one does."""
    delivered, missed, collisions, delay = (
        one.ratio(other, name) for name in (DELIVERED, MISSED, COLLISIONS, DELAY)
    )
    if delivered and delivered.high < 1:
        return LinkFinding.WORSE, "delivers fewer packets in time"
    if max(one.totals["collisions"], other.totals["collisions"]) < FEW:
        collisions = None
    gains = []
    if missed and missed.high < 1 and missed.value <= WORTHWHILE_MISSED:
        gains += ["delivers more packets in time"] * (other.value(MISSED) >= RARE)
    if collisions and collisions.high < 1 and collisions.value <= WORTHWHILE:
        fewer = min(1 - collisions.value, 0.99 if collisions.value else 1)
        gains.append(f"has {fewer:.0%} fewer collisions")
    if not gains and not (delivered and delivered.low > 1):
        if collisions and collisions.low > 1 and collisions.value * WORTHWHILE > 1:
            return LinkFinding.WORSE, "has more collisions"
        if collisions and collisions.value <= WORTHWHILE and collisions.low < WORTHWHILE / 2:
            return LinkFinding.TOO_FEW, ""
        if collisions and delay and delay.low * WORTHWHILE_DELAY > 1:
            return LinkFinding.WORSE, "takes longer"
        gains += ["takes less time"] * bool(delay and delay.high < WORTHWHILE_DELAY)
    if gains and one.totals["delivered"] < other.totals["delivered"]:
        return LinkFinding.TOO_FEW, ""  # It may be luck, but fewer did arrive.
    return (LinkFinding.GAIN, " and ".join(gains)) if gains else (LinkFinding.NO_GAIN, "")


def quick_study(air: Air, link: LinkSettings, agent: AgentSetup, seeds: int = SEEDS) -> Study:
    """What `lullwatch link` plays by default, with no rival but CSMA-CA, until it is clear."""
    study = Study(link, same_band=True)
    for seed in range(seeds):
        csma = rivals.Csma.play(air, link, air.quietest(), seed)
        study.add(air, seed, {OURS: play_followers(air, link, agent, seed), CSMA: csma})
        if study.scores[CSMA].totals["collisions"] >= AMPLE_COLLISIONS:
            break
    return study


def _too_few(csma: Score) -> LinkVerdict:
    theirs, totals = csma.figure(COLLISIONS), csma.totals
    counts = f"CSMA-CA collides in {totals['collisions']:.0f} of {totals['tries']:.0f} tries"
    if theirs and theirs.high < RARE:
        words = f"No gain here: {counts}, which leaves nothing to avoid."
    elif totals["packets"] >= FEW and not theirs:
        words = "No gain here: CSMA-CA never finds the channel clear."
    else:
        more = "Use a longer source, or run `lullwatch link` with more traffic or `--seeds`."
        return LinkVerdict(
            LinkFinding.TOO_FEW, f"There is too little to judge by: {counts}. {more}"
        )
    return LinkVerdict(LinkFinding.NO_GAIN, words)


def _figures(ours: Score, csma: Score) -> str:
    ratio = ours.ratio(csma, COLLISIONS)
    return (
        f"It delivers {ours.value(DELIVERED):.1%} by the deadline against "
        f"{csma.value(DELIVERED):.1%}, after a mean of {ours.value(DELAY):,.0f} ms "
        f"against {csma.value(DELAY):,.0f}. {ours.value(COLLISIONS):.1%} of its tries collide, "
        f"and {csma.value(COLLISIONS):.1%} of CSMA-CA's"
    ) + (f": a ratio of {ratio.value:.2f} ({ratio.low:.2f} to {ratio.high:.2f})." if ratio else ".")


def _equals(scores: Mapping[str, Score]) -> str:
    """Names a rival that gets the same gain with no agent."""
    ours = scores[OURS]
    for name, rival in scores.items():
        if name not in TITLES or name in (OURS, CSMA, CLAIRVOYANT) or not rival.totals["tries"]:
            continue
        delivery = rival.ratio(ours, DELIVERED)
        as_safe = ours.value(COLLISIONS) >= WORTHWHILE * rival.value(COLLISIONS)
        if as_safe and not (delivery and delivery.high < 1):
            return (
                f' But "{TITLES[name]}" needs no agent, and does as well: '
                f"{rival.value(COLLISIONS):.1%} of its tries collide."
            )
    return ""
