"""A bundle with version 2 of the default inputs must forecast as it did in its release."""

import numpy as np
import pytest

from lullwatch_models.bundle.archive import read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from tests.released.cases import FILES, FORECAST_STRIDE, HORIZONS, INPUT_STRIDE, cases

EXPECTED = dict(np.load(FILES / "inputs-2.npz"))
CASES = cases(np.load(FILES / "expected.npz")["cells"])
HORIZON = HORIZONS["default"]


@pytest.fixture(scope="module")
def bundle():
    return LoadedBundle(read_bundle(FILES / "inputs-2.lull"))


@pytest.mark.kernel
@pytest.mark.parametrize("case", CASES)
def test_the_inputs_are_as_they_were(bundle, case):
    band, cells = CASES[case]
    inputs = bundle.recipe.features(band, HORIZON).advance(cells)
    errors = np.abs(inputs[::INPUT_STRIDE] - EXPECTED[f"inputs {case}"])
    # An int8 step is 1/128. Rounding can also tip a score into the next bin of a table.
    assert errors.mean(axis=(0, 1)).max() < 1e-3
    assert (errors > 1 / 256).mean() < 5e-4


@pytest.mark.parametrize("case", CASES)
def test_the_forecasts_are_the_same(bundle, case):
    band, cells = CASES[case]
    ours = bundle.forecaster(band, HORIZON).advance(cells).stacked()[:, ::FORECAST_STRIDE]
    theirs = EXPECTED[f"forecasts {case}"]
    assert np.isclose(ours, theirs, rtol=1e-4).mean() > 0.99
    assert np.abs(ours - theirs)[:2].mean() < 2e-4
