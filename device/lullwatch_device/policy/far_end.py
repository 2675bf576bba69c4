"""Learns from the radio's results how much each channel loses that the agent can't hear.

The usual cause is an interferer that only the far end of the link hears.
"""

import math

import numpy as np

from lullwatch_models.occupancy import Floats

MEMORY_EXCHANGES = 256
MEMORY_S = 180.0
"""A channel that the link has left is trusted again after a few times this."""
FORECAST_SLACK = 1.25
LUCK_SIGMAS = 2.0
"""Losses count only beyond this many times the forecast ones, and beyond what luck explains."""
PRIOR_EXCHANGES = 4.0
MAX_LOSS = 0.45
"""This alone never causes WAIT, which would end the results that could lift it."""


class FarEndLoss:
    def __init__(self, channels: int) -> None:
        self.loss = np.zeros(channels, dtype=np.float32)
        """The share of exchanges that is lost over and above the forecast risk."""
        self.any = False
        self._counts = np.zeros((3, channels))  # Exchanges, those lost, and those forecast lost.

    def learn(self, channel: int, risk: float, delivered: bool) -> None:
        tries, lost, forecast = (self._counts[:, channel] * (1 - 1 / MEMORY_EXCHANGES)).tolist()
        self._counts[:, channel] = tries + 1, lost + (not delivered), forecast + risk
        if not delivered or self.any:
            self._estimate()

    def forget(self, seconds: float) -> None:
        self._counts *= math.exp(-seconds / MEMORY_S)
        if self.any:
            self._estimate()

    def added_to(self, forecast: Floats) -> Floats:
        """Takes a `(3, channels)`, and gives another if there is any loss."""
        if not self.any:
            return forecast
        whole = forecast.copy()
        whole[0] += (1 - whole[0]) * self.loss
        return whole

    def _estimate(self) -> None:
        tries, lost, forecast = self._counts
        explained = FORECAST_SLACK * forecast + LUCK_SIGMAS * np.sqrt(forecast + 1)
        loss = np.maximum(lost - explained, 0) / (tries - forecast + PRIOR_EXCHANGES)
        self.loss[:] = np.minimum(loss, MAX_LOSS)
        self.any = bool(loss.any())
