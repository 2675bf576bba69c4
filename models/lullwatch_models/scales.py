"""The scales on which the nets read and write chances and lengths of time."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.horizon import MAX_IDLE_SLOTS
from lullwatch_models.occupancy import Floats

MAX_LOGIT: Final = 9.0
"""About one in 8000. Wider would cost int8 resolution where decisions are made."""

_LEAST_CHANCE = float(1 / (1 + np.exp(MAX_LOGIT)))
_LOG_MAX_IDLE = float(np.log1p(MAX_IDLE_SLOTS))


def logit(chance: Floats) -> Floats:
    chance = np.minimum(np.maximum(chance, _LEAST_CHANCE), 1 - _LEAST_CHANCE)
    log_odds: Floats = np.log(chance / (1 - chance))
    return log_odds


def sigmoid(log_odds: Floats) -> Floats:
    chance: Floats = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
    return chance


def log_time(slots: NDArray[Any]) -> Floats:
    """0 for no slots and 1 for the longest idle time, on a log scale."""
    return np.log1p(slots.astype(np.float32)) / _LOG_MAX_IDLE


def slots_from_log_time(value: Floats) -> Floats:
    return np.expm1(np.minimum(np.maximum(value, 0), 1) * _LOG_MAX_IDLE)
