"""Wrote `files/inputs-2.lull` and `files/inputs-2.npz`, with the release at commit 101ad5e.

    cd tests/released/files && PYTHON_OF_THE_RELEASE ../write_inputs_2.py

The files stand for what users already have, so never write them again with a later version.
"""

import shutil
from pathlib import Path

import numpy as np
from cases import FORECAST_STRIDE, HORIZONS, INPUT_STRIDE, cases

from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle

shutil.copy(DEFAULT_BUNDLE, "inputs-2.lull")
bundle, horizon = LoadedBundle(read_bundle(Path("inputs-2.lull"))), HORIZONS["default"]
assert bundle.recipe.feature_version == 2
expected = {}
for case, (band, cells) in cases(np.load("expected.npz")["cells"]).items():
    said = bundle.forecaster(band, horizon).advance(cells)
    expected[f"forecasts {case}"] = said.stacked()[:, ::FORECAST_STRIDE]
    inputs = bundle.recipe.features(band, horizon).advance(cells)
    expected[f"inputs {case}"] = inputs[::INPUT_STRIDE].astype(np.float16)
np.savez_compressed("inputs-2.npz", **expected)
