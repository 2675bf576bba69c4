"""The default recipe's inputs, in each version that a stored bundle may ask for."""

import math

import numpy as np

from lullwatch_models.estimators import ensemble, tracked_senders
from lullwatch_models.estimators.curves import AHEAD_SLOTS
from lullwatch_models.estimators.feeder import Feeder
from lullwatch_models.estimators.slow_senders import SlowSenders
from lullwatch_models.forecast import Forecaster
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, Floats, SensingErrors
from lullwatch_models.periods.tracker import PeriodTracker, Sender

VERSION = 2
"""Bundles name the version that they were trained on. Any change to an input needs a new one.

Version 2 has the period tracker and its three numbers, and a comb filter that settles.
"""

_SETTING = ("frame", "lead", "false_alarms")
INPUTS = (*ensemble.INPUTS, *_SETTING, *tracked_senders.INPUTS)
"""Those of the newest version. An older one has the first `input_count` of them."""
_SETTING_COLUMNS = slice(len(ensemble.INPUTS), len(ensemble.INPUTS) + len(_SETTING))


def input_count(version: int) -> int:
    return len(INPUTS) if version >= 2 else _SETTING_COLUMNS.stop


class DefaultFeatures(Feeder):
    def __init__(self, band: Band, horizon: Horizon, version: int = VERSION) -> None:
        channels, errors = len(band.channels_hz), band.errors
        self.periods = PeriodTracker(band, finds_hoppers=False) if version >= 2 else None
        # Room for the frames between two jobs.
        frames = AHEAD_SLOTS // horizon.frame_slots + 1
        rows = np.zeros((frames, channels, input_count(version)), np.float32)
        rows[..., _SETTING_COLUMNS] = _setting(horizon, errors)
        senders: ensemble.Senders = (
            tracked_senders.TrackedSenders(self.periods, rows[..., _SETTING_COLUMNS.stop :])
            if self.periods
            else SlowSenders(channels)
        )
        learnt = rows[..., : len(ensemble.INPUTS)]
        estimators = ensemble.Ensemble(horizon, errors, senders, learnt, comb_settles=version >= 2)
        super().__init__(estimators, horizon, rows)


def default_features(forecaster: Forecaster) -> DefaultFeatures | None:
    """Those that a forecaster runs on, unless it is of another recipe."""
    features = getattr(forecaster, "features", None)
    return features if isinstance(features, DefaultFeatures) else None


def senders_found(forecaster: Forecaster) -> list[Sender]:
    """Each once, shortest period first. Other recipes, and version 1 of this one, list none."""
    features = default_features(forecaster)
    return features.periods.all_senders() if features and features.periods else []


def _setting(horizon: Horizon, errors: SensingErrors) -> Floats:
    """The inputs that never change."""
    frame = math.log(horizon.frame_slots / 10) / 3
    lead = math.log1p(horizon.lead_slots) / 3 - 1
    false_alarms = math.log1p(errors.false_alarm_rate * 1e4) / 7
    return np.array([frame, lead, false_alarms], dtype=np.float32).clip(-1, 1)
