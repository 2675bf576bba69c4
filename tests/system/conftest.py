from itertools import repeat

import numpy as np
import pytest

from lullwatch_device.config.plan import load_plan
from lullwatch_device.sensing.tuning import tune
from lullwatch_sim.receiver import Impairments, SimulatedIq
from tests.support.live import FREE
from tests.support.standin import standin, standin_library  # noqa: F401


@pytest.fixture(scope="session")
def iq_file(tmp_path_factory):
    """Three seconds at 250 kS/s. Of eight channels, the seventh is on for 30 ms in every 100."""
    samples = np.arange(750_000)
    tone = 15 * (samples % 25_000 >= 17_500) * np.exp(2j * np.pi * 62_500 / 250_000 * samples)
    path = tmp_path_factory.mktemp("iq") / "bursts_433.92M_250k.cu8"
    noisy = np.random.default_rng(0).normal(127.5 + tone.view(float), 4)
    np.rint(noisy).astype(np.uint8).tofile(path)
    return path


@pytest.fixture(scope="session")
def pmr446(tmp_path_factory):
    """A second of PMR446 at 2.4 MS/s, with all but the `FREE` channels on the air."""
    channels = load_plan("pmr446").channels.resolve()
    truth = np.tile(~np.isin(range(16), FREE), (1003, 1))
    iq = SimulatedIq(
        repeat(truth, 1),
        slot_ms=1,
        channels=channels,
        snr_db=[12] * 16,
        capture=tune(channels),
        receiver=Impairments(),
        seed=0,
    )
    path = tmp_path_factory.mktemp("live") / "pmr446.cu8"
    np.concatenate([run.iq for run in iq.samples()]).tofile(path)
    return path
