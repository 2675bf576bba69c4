"""Picks the channels that get a full forecast, where there are too many for all to have one.

The rest have the duty average, and their periodic senders are still followed. That is enough to
tell which could be worth a move.
"""

from collections.abc import Collection
from typing import Self

import numpy as np

from lullwatch_device.policy.duty_average import DutyAverage
from lullwatch_models.forecast import Forecaster
from lullwatch_models.occupancy import Floats
from lullwatch_models.recipes.default_inputs import DefaultFeatures, default_features

FIRST_REVIEW_SLOTS = 1024
LEAST_STAY_SLOTS = 8192
"""Enough for the estimators to learn a channel, and for the chooser to notice a good one."""
TRIAL_SLOTS = 4096
"""Once the list is in order, the channel that has waited longest gets a seat, and the list rests
for this long. Only the full forecast can tell that loosely timed traffic is predictable."""
LEAST_GAIN = 0.2
"""In promise, which runs from 0 to 4. Without it, equal channels would keep changing places."""
HALF_SAFE_RISK = 0.02
SAFE_WEIGHT = 2.0
"""As in the chooser's score."""


class Shortlist:
    def __init__(self, features: DefaultFeatures, channels: int, frame_slots: int) -> None:
        self._features, self._frame_slots = features, frame_slots
        self._moved_at = np.full(channels, -LEAST_STAY_SLOTS)  # On to the list, or off it.
        self._review_due = FIRST_REVIEW_SLOTS

    @classmethod
    def of(cls, forecaster: Forecaster, channels: int, frame_slots: int) -> Self | None:
        """None if it forecasts every channel."""
        features = default_features(forecaster)
        is_short = features is not None and len(features.seats) < channels
        return cls(features, channels, frame_slots) if features and is_short else None

    def review(self, now: int, duty: DutyAverage, needed: Collection[int | None]) -> None:
        """Changes at most one seat. The `needed` channels always get one, in their order."""
        seats = self._features.seats.tolist()
        missing = [one for one in needed if one is not None and one not in seats]
        if not missing and now < self._review_due:
            return
        promise = self._promise(duty)
        free = sorted((one for one in seats if one not in needed), key=promise.__getitem__)
        stayed = [one for one in free if now - self._moved_at[one] >= LEAST_STAY_SLOTS]
        outside = np.delete(np.arange(len(promise)), seats)
        best = int(outside[promise[outside].argmax()])
        if missing:
            self._swap(missing[0], (stayed or free)[0], now)
        elif stayed and promise[best] > promise[stayed[0]] + LEAST_GAIN:
            self._swap(best, stayed[0], now)
        else:
            self._review_due = now + TRIAL_SLOTS
            if stayed and stayed[0] in free[: len(seats) // 2]:  # The better half keep their seats.
                order = np.lexsort((-promise[outside], self._moved_at[outside]))
                self._swap(int(outside[order[0]]), stayed[0], now)

    def _promise(self, duty: DutyAverage) -> Floats:
        """What a channel would score if its periodic senders were all foreseen, if it is heard."""
        assert self._features.periods
        risk, starts_idle, _ = duty.forecast
        strays = self._features.periods.strays()[:, 0] * (self._frame_slots - 1)
        safe = 1 / (1 + (np.minimum(strays, risk) / HALF_SAFE_RISK) ** 2)
        heard = duty.heard_share / max(duty.heard_share.max(), 1e-9)
        promise: Floats = starts_idle * (1 - risk + SAFE_WEIGHT * safe) + heard
        return promise

    def _swap(self, channel: int, instead_of: int, now: int) -> None:
        self._features.seat(channel, instead_of)
        self._moved_at[[channel, instead_of]] = now
