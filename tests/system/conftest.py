import numpy as np
import pytest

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
