"""Plays the same packets over the same recording with every scheme."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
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
from lullwatch_sim.link.network import Network
from lullwatch_sim.link.radios import Radios
from lullwatch_sim.link.study import LEARNING_SHARE
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.link.wire import WiredAgent

OURS: Final = "lullwatch"
CSMA: Final = "csma"
SELECTING: Final = "csma_select"
CLAIRVOYANT: Final = "clairvoyant"
TITLES: Final = {
    OURS: "lullwatch",
    "aloha": "ALOHA",
    CSMA: "CSMA-CA",
    SELECTING: "CSMA-CA, selecting",
    "after_burst": "after a burst",
    "hopping": "hop when busy",
    CLAIRVOYANT: "clairvoyant",
}
MOVING: Final = (SELECTING, "hopping")


@dataclass(frozen=True)
class AgentSetup:
    make_forecaster: Callable[[Band, Horizon], Forecaster]
    horizon: Horizon
    rules: Rules = field(default_factory=Rules)
    baud: int = DEFAULT_BAUD

    @property
    def hops(self) -> bool:
        return self.rules.hold_ms == 0


def play(air: Air, link: LinkSettings, agent: AgentSetup, seed: int) -> dict[str, Log]:
    quietest = air.quietest()
    return {
        OURS: play_followers(air, link, agent, seed),
        "aloha": rivals.Aloha.play(air, link, quietest, seed),
        CSMA: rivals.Csma.play(air, link, quietest, seed),
        SELECTING: rivals.SelectingCsma.play(air, link, _home(air), seed),
        "after_burst": rivals.AfterBurst.play(air, link, quietest, seed),
        **({"hopping": rivals.Hopping.play(air, link, quietest, seed)} if agent.hops else {}),
        # No future can be known of neighbours that react, so its own go on as if it weren't there.
        CLAIRVOYANT: rivals.Clairvoyant.play(Air(air.recording), link, quietest, seed),
    }


def play_followers(air: Air, link: LinkSettings, agent: AgentSetup, seed: int) -> Log:
    """A network with stations that have no advice can't move, so it stays with CSMA-CA's."""
    band, network = air.recording.band, Network(air, link, seed)
    rules = replace(agent.rules, tie_seed=seed)
    advisor = Advisor(band, agent.horizon, agent.make_forecaster(band, agent.horizon), rules)
    phase = random.Random(f"dongle {seed}").random()
    wired = WiredAgent(advisor, network.air, agent.baud, phase, link.advice_delay_ms)
    is_mixed = link.followers < link.stations
    if air.channels > 1 and agent.hops:
        role = Role.HOP
    else:
        role = Role.STAY if air.channels == 1 or is_mixed else Role.MOVE
    return Radios(network, wired, role, air.quietest() if is_mixed else _home(air)).play()


def _home(air: Air) -> int:
    """Where a link that moves starts: the channel that a survey of the opening would choose."""
    return air.quietest(LEARNING_SHARE * air.duration_ms)
