"""Changes a running agent's forecaster between two frames."""

import time

from lullwatch_device.agent.core import Agent
from lullwatch_device.services.recent_slots import RecentSlots
from lullwatch_models.bundle.loaded import LoadedBundle, NetForecaster
from lullwatch_models.horizon import Horizon
from lullwatch_models.recipes.default_inputs import default_features

WARM_UP_CELLS = 2_000_000
MOST_WARM_UP_SLOTS = 30_000
"""How much of the past new estimators are shown first. It bounds the time that a swap takes."""
CATCH_UP_ROUNDS = 3
PAUSE_S = 0.004
"""Leaves the interpreter to the agent's thread, whose advice can't wait."""


class Swapper:
    """Call it from any thread but the agent's, which does only the last few slots of the work."""

    def __init__(
        self, agent: Agent, recent: RecentSlots, loaded: LoadedBundle, most_seats: int
    ) -> None:
        self._loaded, self._most_seats = loaded, most_seats
        self._agent = agent
        self._recent = recent

    def swap(self, loaded: LoadedBundle, horizon: Horizon) -> None:
        advisor = self._agent.advisor
        running = advisor.forecaster
        same_inputs = _inputs(self._loaded) == _inputs(loaded) and advisor.horizon == horizon
        if same_inputs and isinstance(running, NetForecaster):
            # The estimators belong to the band and not to the nets, so they keep what they know.
            forecaster = NetForecaster(loaded, running.features, len(advisor.band.channels_hz))
            self._agent.call(lambda: advisor.replace(forecaster, horizon))
        else:
            forecaster = loaded.forecaster(advisor.band, horizon, self._most_seats)
            if (new := default_features(forecaster)) and (old := default_features(running)):
                new.seat_like(old)
            self._start_afresh(forecaster, horizon)
        self._loaded = loaded

    def _start_afresh(self, forecaster: NetForecaster, horizon: Horizon) -> None:
        slots = min(WARM_UP_CELLS // len(self._agent.advisor.band.channels_hz), MOST_WARM_UP_SLOTS)
        # A forecaster counts frames from its own first slot, so that must begin one.
        fed_slot = (
            max(self._recent.end_slot - slots, 0) // horizon.frame_slots * horizon.frame_slots
        )

        def catch_up(pause_s: float) -> None:
            nonlocal fed_slot
            past = self._recent.past(fed_slot)
            for cells in past.pieces(fed_slot, 256):
                forecaster.features.feed(cells, None)
                time.sleep(pause_s)
            fed_slot = past.end_slot

        def take_over() -> None:
            catch_up(pause_s=0)
            self._agent.advisor.replace(forecaster, horizon)

        for _ in range(CATCH_UP_ROUNDS):
            catch_up(PAUSE_S)
        self._agent.call(take_over)


def _inputs(loaded: LoadedBundle) -> object:
    manifest = loaded.bundle.manifest
    return manifest.recipe, manifest.feature_version, manifest.options
