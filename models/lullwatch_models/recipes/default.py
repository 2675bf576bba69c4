"""The default recipe: both nets read the same estimators, and answer in log-odds and log-time."""

from collections.abc import Mapping

from lullwatch_models.forecast import Features, Forecast
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import MAX_CHANNELS, Band, Floats
from lullwatch_models.recipes import default_inputs
from lullwatch_models.scales import sigmoid, slots_from_log_time

IDLE_OUTPUT_SPAN = 12.0
"""The channel net's two outputs share one int8 scale, so log-time is stretched like log-odds."""


class DefaultRecipe:
    newest_version = default_inputs.VERSION
    reads_outputs_apart = True

    def __init__(
        self, options: Mapping[str, int] | None = None, feature_version: int = newest_version
    ) -> None:
        self.feature_version = feature_version
        count = default_inputs.input_count(feature_version)
        self.mode_inputs = self.channel_inputs = slice(0, count)
        if options:
            raise ValueError("the default recipe has no options")

    def features(self, band: Band, horizon: Horizon, most_seats: int = MAX_CHANNELS) -> Features:
        return default_inputs.DefaultFeatures(band, horizon, self.feature_version, most_seats)

    def read(self, mode: Floats, channel: Floats) -> Forecast:
        return Forecast(
            risk=sigmoid(mode[..., 0]),
            starts_idle=sigmoid(channel[..., 0]),
            idle_slots=slots_from_log_time(channel[..., 1] / IDLE_OUTPUT_SPAN + 0.5),
        )
