"""What the release wrote must open for ever, and its bundles must forecast as they did."""

import hashlib
import shutil

import numpy as np
import pytest

from lullwatch_device.config.plan import load_plan
from lullwatch_device.formats.sigmf.reader import SigmfFile
from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_device.services.management.bundle_slots import BundleSlots
from lullwatch_device.system.store import Store
from lullwatch_host.cli.main import build_app
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.scoring.recording import hold
from lullwatch_sim.source import SimSource, Simulation
from tests.released.cases import FILES, FORECAST_STRIDE, HORIZONS, INPUT_STRIDE, cases

EXPECTED = dict(np.load(FILES / "expected.npz"))
CASES = cases(EXPECTED["cells"])


def released(name):
    return read_bundle(FILES / f"{name}.lull")


@pytest.mark.kernel
@pytest.mark.parametrize("case", CASES)
def test_version_1_of_the_default_inputs_is_as_it_was(case):
    band, cells = CASES[case]
    features = LoadedBundle(released("default")).recipe.features(band, HORIZONS["default"])
    errors = np.abs(features.advance(cells)[::INPUT_STRIDE] - EXPECTED[f"inputs {case}"])
    # An int8 step is 1/128. Rounding can also tip a score into the next bin of a table.
    assert errors.mean(axis=(0, 1)).max() < 1e-3
    assert (errors > 1 / 256).mean() < 5e-4


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", HORIZONS)
def test_a_bundle_gives_the_same_forecasts(name, case):
    band, cells = CASES[case]
    said = LoadedBundle(released(name)).forecaster(band, HORIZONS[name]).advance(cells)
    ours, theirs = said.stacked()[:, ::FORECAST_STRIDE], EXPECTED[f"{name} {case}"]
    assert np.isclose(ours, theirs, rtol=1e-4).mean() > 0.99
    assert np.abs(ours - theirs)[:2].mean() < 2e-4
    if name == "paper":
        wanted = EXPECTED[f"{name} {case} wants_tr"]
        np.testing.assert_array_equal(said.wants_tr[::FORECAST_STRIDE], wanted)


def test_the_trace_holds_the_same_cells():
    source = TraceSource(FILES / "trace.csv.gz")
    assert source.band == CASES["trace"][0]
    np.testing.assert_array_equal(hold(source.band, source.blocks()).cells, EXPECTED["cells"])
    source.close()


def test_the_scenario_gives_the_traffic_that_the_trace_recorded():
    source = SimSource(Simulation(load_scenario(str(FILES / "scenario.toml")), 0))
    cells = next(iter(source.blocks())).cells
    assert source.band.channels_hz == CASES["trace"][0].channels_hz
    np.testing.assert_array_equal(cells, EXPECTED["cells"][: len(cells)])


def test_the_sigmf_pair_holds_the_same_samples():
    file = SigmfFile(FILES / "capture.sigmf-meta")
    iq = np.concatenate([run.iq.copy() for run in file.samples()])
    file.close()
    assert (file.capture.center_hz, file.capture.sample_rate_hz) == (433_062_500, 250_000)
    assert hashlib.sha256(iq.tobytes()).hexdigest() == EXPECTED["iq_sha256"]


def test_the_plan_says_the_same():
    plan = load_plan(str(FILES / "plan.toml"))
    assert (plan.sample_rate_hz, plan.gain_db, plan.hang_ms) == (2_400_000, 30, 10)
    assert (plan.collision_budget, plan.hold_ms) == (0.01, 1000)
    table = plan.channels
    assert (table.first_hz, table.spacing_hz, table.count) == (433_075_000, 25_000, 69)


def test_the_services_configuration_sets_the_same_options():
    _, bound, _ = build_app().parse_args(["agent", "--config", str(FILES / "agent.toml")])
    source, setup, options = (bound.arguments[name] for name in ("source", "setup", "options"))
    assert (source, options.plan, options.gain_db, options.ppm) == (
        "rtlsdr:0042",
        "ism433",
        20.7,
        -12,
    )
    assert (setup.serial, setup.baud, setup.metrics) == ("/dev/serial0", 57_600, "9107")
    assert str(setup.state_dir) == "/var/lib/lullwatch"


def test_the_store_runs_its_site_bundle_and_can_roll_back(tmp_path):
    folder = shutil.copytree(FILES / "store", tmp_path / "store")
    stored = BundleSlots(Store(folder), read_bundle(DEFAULT_BUNDLE)).load(vet=LoadedBundle)
    assert (stored.active.id, stored.previous.id) == (released("site").id, released("paper").id)
    assert stored.trouble is None
