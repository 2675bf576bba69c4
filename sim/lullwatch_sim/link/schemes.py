"""Plays the same packets over the same recording with every scheme."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final

from lullwatch_device.follower.steps import Role
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD
from lullwatch_models.forecast import Forecaster
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band
from lullwatch_sim.link import rivals
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import Log
from lullwatch_sim.link.radios import Radios
from lullwatch_sim.link.traffic import Link
from lullwatch_sim.link.wire import WiredAgent
from lullwatch_sim.scoring.recording import Recording

OURS: Final = "lullwatch"
CSMA: Final = "csma"
SELECTING: Final = "csma_select"
CLAIRVOYANT: Final = "clairvoyant"
HOME_PACKETS = 500
"""A link that moves starts on the channel that was quietest for this many exchanges' time."""


@dataclass(frozen=True)
class AgentSetup:
    make_forecaster: Callable[[Band, Horizon], Forecaster]
    horizon: Horizon
    rules: Rules = field(default_factory=Rules)
    baud: int = DEFAULT_BAUD

    @property
    def hops(self) -> bool:
        return self.rules.hold_ms == 0


def play(recording: Recording, link: Link, agent: AgentSetup, seed: int) -> dict[str, Log]:
    air = Air(recording)
    quietest = air.quietest()
    plays = {
        "aloha": rivals.Aloha(air, link, quietest, seed),
        CSMA: rivals.Csma(air, link, quietest, seed),
        SELECTING: rivals.SelectingCsma(air, link, _home(air, link), seed),
        "after_burst": rivals.AfterBurst(air, link, quietest, seed),
        **({"hopping": rivals.Hopping(air, link, quietest, seed)} if agent.hops else {}),
        CLAIRVOYANT: rivals.Clairvoyant(air, link, quietest, seed),
    }
    ours = play_follower(recording, link, agent, seed)
    return {OURS: ours} | {name: rival.play() for name, rival in plays.items()}


def play_follower(recording: Recording, link: Link, agent: AgentSetup, seed: int) -> Log:
    band, air = recording.band, Air(recording)
    advisor = Advisor(band, agent.horizon, agent.make_forecaster(band, agent.horizon), agent.rules)
    wired = WiredAgent(advisor, recording, agent.baud, random.Random(f"dongle {seed}").random())
    role = Role.STAY if air.channels == 1 else Role.HOP if agent.hops else Role.MOVE
    return Radios(air, link, wired, role, _home(air, link), seed).play()


def play_channel(
    recording: Recording, channel: int, link: Link, agent: AgentSetup, seed: int
) -> tuple[Air, dict[str, Log]]:
    """The follower and CSMA-CA on a link that stays on one channel, which the `Air` calls 0."""
    band, only = recording.band, slice(channel, channel + 1)
    truth = None if recording.truth is None else recording.truth[:, only]
    one = Band(band.channels_hz[only], band.slot_ms, band.errors)
    alone = Recording(one, recording.cells[:, only].copy(), recording.status, truth)
    air = Air(alone)
    ours = play_follower(alone, link, agent, seed)
    return air, {OURS: ours, CSMA: rivals.Csma(air, link, 0, seed).play()}


def _home(air: Air, link: Link) -> int:
    return air.quietest(min(HOME_PACKETS * link.packet_ms, air.duration_ms / 5))
