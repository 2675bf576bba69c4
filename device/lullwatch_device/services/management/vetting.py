"""Tries a bundle in a child process, because a bad net can crash the TFLite runtime."""

import json
import subprocess
import sys

import numpy as np

from lullwatch_models.bundle.archive import Bundle, BundleError, unpack
from lullwatch_models.bundle.loaded import LoadedBundle, check_fit
from lullwatch_models.errors import InputError, LullwatchError, RunError
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band

TIMEOUT_S = 30
TRIAL_FRAMES = 30
REFUSED = 3


def vet(bundle: Bundle, band: Band, horizon: Horizon) -> None:
    """Raises a `LullwatchError` unless the bundle is whole, fits this run and passes its tests."""
    check_fit(bundle, band.slot_ms, horizon)
    run = [
        bundle.name,
        len(band.channels_hz),
        band.slot_ms,
        horizon.frame_slots,
        horizon.lead_slots,
    ]
    command = [sys.executable, "-P", "-m", __name__, json.dumps(run)]
    try:
        child = subprocess.run(command, input=bundle.data, capture_output=True, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired as error:
        raise BundleError(bundle.name, f"did not finish its test in {TIMEOUT_S} s") from error
    except OSError as error:
        problem = f"The bundle {bundle.name} could not be tested: {error.strerror}."
        raise RunError(problem, "Free some memory, and try again.") from error
    if child.returncode == REFUSED:
        raise InputError(*json.loads(child.stdout)) from None
    if child.returncode:
        raise BundleError(bundle.name, f"crashed its test (exit status {child.returncode})")


def _try(name: str, channels: int, slot_ms: float, frame_slots: int, lead_slots: int) -> None:
    loaded = LoadedBundle(unpack(sys.stdin.buffer.read(), name))
    forecaster = loaded.forecaster(
        Band(tuple(range(channels)), slot_ms), Horizon(frame_slots, lead_slots)
    )
    frames = np.random.default_rng(0).integers(-1, 2, (TRIAL_FRAMES, frame_slots, channels), "i1")
    if not all(np.isfinite(forecaster.advance(cells).stacked()).all() for cells in frames):
        raise BundleError(name, "gives forecasts that are not numbers")


if __name__ == "__main__":
    try:
        _try(*json.loads(sys.argv[1]))
    except LullwatchError as refusal:
        print(json.dumps([refusal.problem, refusal.fix]))
        sys.exit(REFUSED)
