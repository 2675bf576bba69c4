"""Wrote `files/`, all but the scenario. Its imports are those of the release, commit 5066395.

    cd tests/released/files && PYTHON_OF_THE_RELEASE ../write.py

The files stand for what users already have, so never write them again with a later version.
"""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cases import FORECAST_STRIDE, HORIZONS, INPUT_STRIDE, cases
from lullwatch_device.management.store import Store
from lullwatch_device.sources.sigmf_file import SigmfFile
from lullwatch_device.sources.trace import TraceSource
from lullwatch_models.model import Model

from lullwatch_models.bundle import DEFAULT_BUNDLE, read_bundle


def lullwatch(line):
    command = [sys.executable, "-m", "lullwatch_host", *line.split()]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


Path("plan.toml").write_bytes(lullwatch("plan ism433"))
lullwatch("record sim:scenario.toml -o trace.csv.gz")
lullwatch("record sim:scenario.toml --iq --rate 250k --duration 0.05 -o capture.sigmf-meta")
lullwatch("train trace.csv.gz -o site.lull")
lullwatch("train trace.csv.gz --recipe paper -o paper.lull")
shutil.copy(DEFAULT_BUNDLE, "default.lull")
with TemporaryDirectory() as root:
    options = (
        "--plan ism433 --serial /dev/serial0 --baud 57600 --gain 20.7 --ppm -12 --metrics 9107"
    )
    lullwatch(f"install-service rtlsdr:0042 {options} --root {root}")
    shutil.copy(Path(root, "etc/lullwatch/agent.toml"), "agent.toml")

bundles = {name: read_bundle(Path(f"{name}.lull")) for name in HORIZONS}
Path("store").mkdir()
store = Store(Path("store"), bundles["default"])
store.save(bundles["paper"], bundles["default"])
store.save(bundles["site"], bundles["paper"])

cells = np.concatenate([block.cells for block in TraceSource(Path("trace.csv.gz")).blocks()])
iq = np.concatenate([run.iq for run in SigmfFile(Path("capture.sigmf-meta")).samples()])
expected = {"cells": cells, "iq_sha256": hashlib.sha256(iq.tobytes()).hexdigest()}
for case, (band, heard) in cases(cells).items():
    for name, horizon in HORIZONS.items():
        said = Model(bundles[name]).forecaster(band, horizon).advance(heard)
        expected[f"{name} {case}"] = said.stacked()[:, ::FORECAST_STRIDE]
        if said.wants_tr is not None:
            expected[f"{name} {case} wants_tr"] = said.wants_tr[::FORECAST_STRIDE]
    features = Model(bundles["default"]).forecaster(band, HORIZONS["default"]).features
    expected[f"inputs {case}"] = features.advance(heard)[::INPUT_STRIDE].astype(np.float16)
np.savez_compressed("expected.npz", **expected)
