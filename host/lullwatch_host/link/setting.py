"""The link that `link`, `survey` and `eval` all play on a source, so that their verdicts agree."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.policy.advisor import Rules
from lullwatch_device.values.stream import Evidence
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD
from lullwatch_host.link.options import LEAST_PACKET_MS, LinkOptions
from lullwatch_models.bundle.loaded import SHORTLIST_SEATS, LoadedBundle, check_fit
from lullwatch_models.errors import LullwatchError
from lullwatch_sim.link.air import Air, part_of
from lullwatch_sim.link.schemes import AgentSetup
from lullwatch_sim.link.study import LEARNING_SHARE
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.link.verdict import NO_LOSS_SHOWN, LinkVerdict, quick_study, verdict
from lullwatch_sim.link.wire import dongle_horizon
from lullwatch_sim.opening import OpenedScenario
from lullwatch_sim.scoring.recording import Recording

LIVE_S = 120.0
"""A live source is recorded for so long."""
USUAL_LONGEST_MS = 2000.0
"""The default exchange is a frame, but no packet is as long as a sweep log's frames."""
QUICK_CHANNELS = 16
QUICK_CELLS = 2_000_000
QUICK_SLOTS = 1_000_000
QUICK_PACKETS = 10_000
"""A verdict that comes with another report is for the quietest channels, and for only so much."""


def exchange_ms(listening: Listening) -> float:
    frame_ms = listening.horizon.frame_slots * listening.band.slot_ms
    return listening.timing.packet_ms or min(frame_ms, USUAL_LONGEST_MS)


def shows_loss(listening: Listening) -> bool:
    return listening.opened.evidence is Evidence.LOSS


def usual_link(listening: Listening) -> LinkSettings:
    return LinkOptions().link(max(exchange_ms(listening), LEAST_PACKET_MS))


def agent_for(listening: Listening, bundle: LoadedBundle, baud: int = DEFAULT_BAUD) -> AgentSetup:
    slot_ms, plan = listening.band.slot_ms, listening.plan
    horizon = dongle_horizon(listening.timing, slot_ms, baud)
    check_fit(bundle.bundle, slot_ms, horizon)
    rules = Rules(plan.collision_budget, plan.hold_ms, scanning=listening.is_scanning)
    forecaster = partial(bundle.forecaster, most_seats=SHORTLIST_SEATS)
    return AgentSetup(forecaster, horizon, rules, baud)


def air_of(listening: Listening, recording: Recording, channels: Sequence[int] = ()) -> Air:
    """Of some channels, or else of all."""
    opened = listening.opened
    return Air(
        recording, opened.simulation if isinstance(opened, OpenedScenario) else None, channels
    )


def quick_verdict(
    listening: Listening, recording: Recording, bundle: LoadedBundle
) -> LinkVerdict | None:
    """None if no such link can be built, or has time to send."""
    if not shows_loss(listening):
        return NO_LOSS_SHOWN
    link = usual_link(listening)
    try:
        link.check()
        agent = agent_for(listening, bundle)
    except LullwatchError:
        return None
    count = min(len(recording.band.channels_hz), QUICK_CHANNELS)
    packet_slots = link.packet_ms / link.load / recording.band.slot_ms
    rows = slice(min(QUICK_CELLS // count, QUICK_SLOTS, int(QUICK_PACKETS * packet_slots)))
    start = part_of(recording, rows)
    if len(start.cells) * (1 - LEARNING_SHARE) * start.band.slot_ms <= link.deadline_ms:
        return None
    duties = Air(start).duties()
    # No link would leave a channel that is silent.
    channels = sorted(np.argsort(duties, kind="stable")[: count if min(duties) else 1].tolist())
    return verdict(quick_study(air_of(listening, start, channels), link, agent).scores)
