"""An agent that needs no source or bundle, for the services that read one."""

import numpy as np
from msgspec import structs

from lullwatch_device.agent.core import Agent
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_models.horizon import Horizon
from tests.support.bands import Scripted, band


def scripted_agent():
    """Of its three channels, the first is the best and the last the worst."""
    horizon = Horizon(10, 20)
    forecaster = Scripted(horizon, lambda starts: np.array([0.001, 0.1, 0.3]))
    return Agent(Advisor(band(3), horizon, forecaster, Rules(hold_ms=0)))


def snapshot(**changes):
    return structs.replace(scripted_agent().snapshot, **changes)
