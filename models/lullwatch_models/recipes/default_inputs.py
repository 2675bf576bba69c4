"""The default recipe's inputs, in each version that a stored bundle may ask for."""

import math

import numpy as np

from lullwatch_models.estimators import ensemble, onsets, tracked_senders
from lullwatch_models.estimators.curves import AHEAD_SLOTS
from lullwatch_models.estimators.feeder import Feeder
from lullwatch_models.estimators.slow_senders import SlowSenders
from lullwatch_models.forecast import Forecaster
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import MAX_CHANNELS, Band, Floats, SensingErrors
from lullwatch_models.periods.tracker import PeriodTracker, Sender

VERSION = 3
"""Bundles name the version that they were trained on. Any change to an input needs a new one.

Version 2 has the period tracker and its three numbers, and a comb filter that settles.
Version 3 adds hoppers, slot grids and replies, and allows a shortlist.
"""

_SETTING = ("frame", "lead", "false_alarms")
INPUTS = (*ensemble.INPUTS, *_SETTING, *tracked_senders.INPUTS, *onsets.INPUTS)
"""Those of the newest version. An older one has the first `input_count` of them."""
_SETTING_COLUMNS = slice(len(ensemble.INPUTS), len(ensemble.INPUTS) + len(_SETTING))
_SENDER_COLUMNS = slice(_SETTING_COLUMNS.stop, len(INPUTS) - len(onsets.INPUTS))


def input_count(version: int) -> int:
    return (INPUTS.index("strays_fast"), INPUTS.index("hopped"), len(INPUTS))[version - 1]


class DefaultFeatures(Feeder):
    def __init__(
        self, band: Band, horizon: Horizon, version: int = VERSION, most_seats: int = MAX_CHANNELS
    ) -> None:
        """Before version 3, every channel has a seat."""
        channels, errors = len(band.channels_hz), band.errors
        seats = np.arange(min(channels, most_seats) if version >= 3 else channels, dtype=np.int64)
        cells = ensemble.kept_cells(channels)
        # Room for the frames between two jobs.
        frames = AHEAD_SLOTS // horizon.frame_slots + 1
        rows = np.zeros((frames, len(seats), input_count(version)), np.float32)
        rows[..., _SETTING_COLUMNS] = _setting(horizon, errors)
        self.periods = PeriodTracker(band, finds_hoppers=version >= 3) if version >= 2 else None
        senders: ensemble.SenderCurves = (
            tracked_senders.TrackedSenders(self.periods, cells, seats, rows[..., _SENDER_COLUMNS])
            if self.periods
            else SlowSenders(channels)
        )
        estimators = ensemble.Ensemble(
            ensemble.kept_cells(len(seats)),
            horizon,
            errors,
            senders,
            rows[..., : len(ensemble.INPUTS)],
            comb_settles=version >= 2,
            onset_inputs=rows[..., _SENDER_COLUMNS.stop :] if version >= 3 else None,
        )
        super().__init__(estimators, horizon, rows, cells, seats)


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
