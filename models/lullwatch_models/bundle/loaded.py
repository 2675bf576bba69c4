"""A bundle with its nets loaded, checked and ready to forecast."""

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.bundle.archive import Bundle, BundleError
from lullwatch_models.bundle.int8 import NetPair
from lullwatch_models.bundle.manifest import NetRecord
from lullwatch_models.bundle.net import Net
from lullwatch_models.estimators.feeder import Feeder
from lullwatch_models.forecast import Features, Forecast, Recipe
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import MAX_CHANNELS, Band, Cells
from lullwatch_models.recipes.default import DefaultRecipe
from lullwatch_models.recipes.paper import PaperRecipe

RECIPES: dict[str, type[DefaultRecipe | PaperRecipe]] = {
    "default": DefaultRecipe,
    "paper": PaperRecipe,
}

SHORTLIST_SEATS = 8
"""The channels that an agent forecasts in full, unless somebody looks at them all."""
SELF_TEST_STEPS = 4
"""The two runtimes round differently, by up to three int8 steps."""


class LoadedBundle:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.recipe = _recipe(bundle)
        manifest = bundle.manifest
        self.mode_net = self._load(
            "mode", bundle.mode_model, manifest.mode, self.recipe.mode_inputs, outputs=1
        )
        self.channel_net = self._load(
            "channel", bundle.channel_model, manifest.channel, self.recipe.channel_inputs, outputs=2
        )

    def forecaster(
        self, band: Band, horizon: Horizon, most_seats: int = MAX_CHANNELS
    ) -> "NetForecaster":
        """It forecasts up to `most_seats` channels at a time, if its inputs allow a shortlist."""
        check_fit(self.bundle, band.slot_ms, horizon)
        features = self.recipe.features(band, horizon, most_seats)
        return NetForecaster(self, features, len(band.channels_hz))

    def nets(self, channels: int) -> NetPair:
        runners, recipe = (self.mode_net.runner, self.channel_net.runner), self.recipe
        columns = recipe.mode_inputs.start, recipe.channel_inputs.start
        return NetPair(runners, columns, channels, self._read, recipe.reads_outputs_apart)

    def _read(self, mode: NDArray[np.int8], channel: NDArray[np.int8]) -> Forecast:
        return self.recipe.read(
            self.mode_net.dequantise(mode), self.channel_net.dequantise(channel)
        )

    def _load(self, role: str, model: bytes, record: NetRecord, inputs: slice, outputs: int) -> Net:
        name, wanted = self.bundle.name, (inputs.stop - inputs.start, outputs)
        try:
            net = Net(model)
            if (net.inputs, net.outputs) != wanted:
                shape = f"maps {net.inputs} inputs to {net.outputs}, not {wanted[0]} to {outputs}"
                raise BundleError(name, f"has a {role} net of the wrong shape: it {shape}")
            answers = net.invoke(np.array(record.test_inputs, dtype=np.int8))
            steps_off = int(np.abs(answers - np.array(record.test_outputs)).max())
        except (ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise BundleError(name, f"has a {role} net that can't be run here ({cause})") from error
        if steps_off > SELF_TEST_STEPS:
            raise BundleError(name, f"fails its self-test: the {role} net is {steps_off} steps off")
        return net


class NetForecaster:
    def __init__(self, loaded: LoadedBundle, features: Features, channels: int) -> None:
        self.features, self._channels = features, channels
        self._shortlisted = (
            features if isinstance(features, Feeder) and len(features.seats) < channels else None
        )
        seats = len(self._shortlisted.seats) if self._shortlisted else channels
        self._nets = loaded.nets(seats)

    def advance(self, cells: Cells) -> Forecast:
        """A channel has NaN while it has no seat, and until its estimators have warmed up."""
        self.features.feed(cells, self._nets.take)
        said = self._nets.forecast()
        return Forecast.of(self._shortlisted.spread(said.stacked())) if self._shortlisted else said

    def skip(self, slots: int) -> None:
        self.features.skip(slots)


def check_fit(bundle: Bundle, slot_ms: float, horizon: Horizon) -> None:
    if misfit := bundle.manifest.valid_for.misfit(slot_ms, horizon):
        problem, option = misfit
        raise BundleError(
            bundle.name, problem, f"Use `{option}`, or train a bundle for this timing."
        )


def _recipe(bundle: Bundle) -> Recipe:
    """Every version of a recipe's inputs stays, from 1 up, so only a newer bundle is refused."""
    name, version = bundle.manifest.recipe, bundle.manifest.feature_version
    upgrade = "Upgrade lullwatch on this machine, or train a bundle with this version of it."
    if name not in RECIPES:
        raise BundleError(bundle.name, f"uses the unknown recipe {name!r}", upgrade)
    if version > (newest := RECIPES[name].newest_version):
        reason = f"needs version {version} of its inputs, newer than the {newest} that this makes"
        raise BundleError(bundle.name, reason, upgrade)
    try:
        return RECIPES[name](bundle.manifest.options, version)
    except ValueError as error:
        raise BundleError(bundle.name, f"has a damaged manifest ({error})") from error
