import math
from importlib import import_module

import numpy as np
import pytest

from lullwatch_models.bundle.archive import BundleError, read_bundle, unpack
from lullwatch_models.bundle.int8 import MOST_ROWS
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.bundle.net import runtime_name
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import unknown_cells
from lullwatch_models.recipes.default_inputs import VERSION
from tests.released.cases import FILES
from tests.support.bands import band, blocks_of, fixed_model, simulated
from tests.support.bundles import edited


def test_the_shipped_nets_have_the_papers_hidden_layers():
    model = fixed_model()
    assert model.mode_net.layer_sizes()[1:] == [15, 20, 1]
    assert model.channel_net.layer_sizes()[1:] == [15, 20, 2]


def test_one_invoke_of_each_net_serves_all_channels_in_a_frame(monkeypatch):
    interpreter = import_module(f"{runtime_name()}.interpreter").Interpreter
    forecaster, batches = fixed_model().forecaster(band(8), Horizon(10, 20)), []

    def counted(self, invoke=interpreter.invoke):
        batches.append(self.get_input_details()[0]["shape"][0])
        invoke(self)

    monkeypatch.setattr(interpreter, "invoke", counted)
    for block in blocks_of(simulated("crowded", 3).cells[:1000], [5]):
        forecaster.advance(block.cells)
    assert batches == [8] * 200


def test_a_row_gets_the_same_answer_in_any_batch():
    net = fixed_model().mode_net
    rows = np.random.default_rng(0).uniform(-1, 1, (300, net.inputs)).astype(np.float32)
    whole = net(rows)
    for count in (1, 200, 7, 120):
        np.testing.assert_array_equal(net(rows[:count]), whole[:count])


@pytest.mark.parametrize(("frame", "lead"), [(2, 0), (10, 20), (50, 100)])
def test_on_memoryless_traffic_the_forecasts_are_those_of_theory(frame, lead):
    def means(seed):
        recording = simulated("memoryless", 60, seed)
        forecaster = fixed_model().forecaster(recording.band, Horizon(frame, lead))
        starts = Horizon(frame, lead).due(30_000, 59_000) + lead
        forecaster.advance(recording.cells[:30_000])
        said = forecaster.advance(recording.cells[30_000:59_000])
        idle = recording.truth[starts] == 0
        return said.risk[idle].mean(), said.starts_idle.mean(), said.idle_slots[idle].mean()

    # One run holds only about 150 bursts.
    risk, starts_idle, idle_slots = np.mean([means(seed) for seed in range(4)], axis=0)
    assert risk == pytest.approx(1 - math.exp(-(frame - 1) / 100), rel=0.35)
    assert starts_idle == pytest.approx(0.5, abs=0.2)
    assert idle_slots == pytest.approx(100 * math.log(2), rel=0.35)


@pytest.mark.parametrize(
    ("version", "words", "says_upgrade"),
    [(0, "damaged manifest", False), (VERSION + 1, f"newer than the {VERSION}", True)],
)
def test_only_inputs_newer_than_ours_ask_for_an_upgrade(version, words, says_upgrade):
    with pytest.raises(BundleError, match=words) as refusal:
        LoadedBundle(unpack(edited(feature_version=version), "b"))
    assert ("Upgrade" in refusal.value.fix) == says_upgrade


@pytest.mark.kernel
def test_the_forecast_is_the_recipes_reading_of_the_nets_outputs():
    loaded = fixed_model()
    rows = np.random.default_rng(0).uniform(-1, 1, (600, loaded.mode_net.inputs)).astype("f4")
    outputs = (net(rows).reshape(200, 3, -1) for net in (loaded.mode_net, loaded.channel_net))
    nets = loaded.nets(channels=3)
    for part in np.split(rows.reshape(200, 3, -1), [1, 30]):
        nets.take(part, len(part))
    said = nets.forecast()
    np.testing.assert_allclose(said.stacked(), loaded.recipe.read(*outputs).stacked(), rtol=1e-6)


@pytest.mark.kernel
def test_a_net_answers_as_through_the_runtimes_own_calls():
    loaded, litert = fixed_model(), import_module(f"{runtime_name()}.interpreter")
    values = np.random.default_rng(0).normal(0, 1, (MOST_ROWS + 5, loaded.mode_net.inputs))
    values[0, :2] = np.inf, -np.inf
    plain = litert.Interpreter(
        model_content=loaded.bundle.mode_model,
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    (first,), (last,) = plain.get_input_details(), plain.get_output_details()
    scale, zero = first["quantization"]
    steps = np.rint(values.astype("f4") * np.float32(1 / scale) + zero).clip(-128, 127).astype("i1")
    plain.resize_tensor_input(first["index"], steps.shape)
    plain.allocate_tensors()
    plain.set_tensor(first["index"], steps)
    plain.invoke()
    np.testing.assert_array_equal(loaded.mode_net.quantise(values), steps)
    np.testing.assert_array_equal(loaded.mode_net.invoke(steps), plain.get_tensor(last["index"]))


@pytest.mark.kernel
@pytest.mark.parametrize(("shape", "frames"), [((2, 3, 99), 3), ((2, 4, 99), 2), ((2, 3, 9), 2)])
def test_inputs_of_the_wrong_shape_are_refused(shape, frames):
    with pytest.raises(ValueError, match="not the inputs"):
        fixed_model().nets(channels=3).take(np.zeros(shape, np.float32), frames)


def test_the_paper_recipe_skips_a_gap_as_it_would_hear_it():
    loaded, cells = LoadedBundle(read_bundle(FILES / "paper.lull")), simulated("crowded", 3).cells
    skipping, hearing = (loaded.forecaster(band(8), Horizon(10, 0)) for _ in range(2))
    for forecaster in (skipping, hearing):
        forecaster.advance(cells[:500])
    skipping.skip(1003)
    hearing.advance(unknown_cells(1003, 8))
    after = [forecaster.advance(cells[500:]).stacked() for forecaster in (skipping, hearing)]
    np.testing.assert_array_equal(*after)
