"""The packets that a link would lose with lullwatch on one channel, as `link` plays them."""

from dataclasses import dataclass

import numpy as np

from lullwatch_host.survey.measure.loss import Loss
from lullwatch_models.occupancy import UNKNOWN, Flags
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import CONTROL, Log
from lullwatch_sim.link.schemes import OURS, AgentSetup
from lullwatch_sim.link.study import LEARNING_SHARE, SEEDS
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.link.verdict import LinkFinding, quick_study, verdict
from lullwatch_sim.scoring.recording import Recording

LEAST_HEARD = 0.8  # An agent that heard less would do worse than the one that the link will have.
LEAST_PACKETS = 30
SEEDED_SLOTS = 125_000  # A channel is played again with other arrivals, up to this many in all.


@dataclass(frozen=True)
class Advised:
    loss: Loss
    packets: int
    gains: bool
    """By the verdict of `link`."""


def is_playable(recording: Recording, channel: int, link: LinkSettings) -> bool:
    scored_ms = (1 - LEARNING_SHARE) * 1000 * recording.duration_s - link.deadline_ms
    scored = recording.cells[int(LEARNING_SHARE * len(recording.cells)) :, channel]
    return (
        SEEDS * scored_ms * link.load / link.packet_ms >= LEAST_PACKETS
        and np.mean(scored != UNKNOWN).item() >= LEAST_HEARD
    )


def play(air: Air, link: LinkSettings, agent: AgentSetup) -> Advised | None:
    """`air` has one channel."""
    heard, from_ms = air.recording.cells[:, 0] != UNKNOWN, LEARNING_SHARE * air.duration_ms
    study = quick_study(air, link, agent, min(max(SEEDED_SLOTS // len(heard), 1), SEEDS))
    counts = [_counts(logs[OURS], heard, air.slot_ms, from_ms) for logs in study.logs.values()]
    packets, unsent, tries, collisions = np.sum(counts, axis=0).tolist()
    if not packets or not tries + unsent:
        return None
    gains = verdict(study.scores).finding is LinkFinding.GAIN
    return Advised(Loss.of(packets, unsent, tries, collisions), packets, gains)


def _counts(log: Log, heard: Flags, slot_ms: float, from_ms: float) -> list[int]:
    """`Loss.of`'s counts. A try in an unknown slot would pass for clear, so it is left out."""
    scored = {packet for packet, at_ms in enumerate(log.arrivals_ms) if at_ms >= from_ms}
    sent = [one for one in log.transmissions if one.packet != CONTROL and one.packet in scored]
    judged = [one for one in sent if heard[min(int(one.start_ms / slot_ms), len(heard) - 1)]]
    unsent = scored - {one.packet for one in sent}
    return [len(scored), len(unsent), len(judged), sum(not one.answered for one in judged)]
