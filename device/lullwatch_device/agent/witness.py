"""Tells the history what the agent knows. It is asked in the core's thread."""

from lullwatch_device.agent.core import Agent
from lullwatch_device.history.journal import Observation
from lullwatch_device.history.senders import SenderSighting
from lullwatch_device.services.health import Health
from lullwatch_models.recipes.default_inputs import default_features, senders_found


class AgentWitness:
    def __init__(self, agent: Agent, health: Health) -> None:
        self._agent = agent
        self._health = health

    def observe(self) -> Observation:
        advisor, trouble = self._agent.advisor, self._health.trouble()
        return Observation(
            link=advisor.link.counts(),
            link_channel=self._agent.latest.channel,
            has_radio=any(advisor.link.orders.values()),
            tracker=default_features(advisor.forecaster),
            model=self._health.model,
            trouble=trouble and trouble.cause,
        )

    def senders(self, now_s: float) -> list[SenderSighting]:
        advisor = self._agent.advisor
        features, slot_s = default_features(advisor.forecaster), advisor.band.slot_ms / 1000
        origin_s = now_s - slot_s * (features.slots_heard if features else 0)
        return [
            SenderSighting(
                one.channels,
                period_s=one.period_slots * slot_s,
                length_s=one.length_slots * slot_s,
                first_s=origin_s + one.first_slot * slot_s,
                last_s=origin_s + one.last_slot * slot_s,
                # The first falls once it has stopped, and the second when we could not listen.
                sent_share=max(one.sent_share, one.intervals / max(one.turns, 1)),
            )
            for one in senders_found(advisor.forecaster)
        ]
