import subprocess
import sys

import numpy as np
import pytest
import scipy.fft

from lullwatch_models import fft


@pytest.mark.parametrize("backend", ["fftw", "numpy"])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("size", [16, 72, 320, 3072])
def test_a_transform_agrees_with_scipy(backend, dtype, size, monkeypatch):
    if backend == "numpy":
        monkeypatch.setattr(fft, "import_fftw", lambda: None)
    row = np.random.default_rng(0).standard_normal(2 * size, np.float32).view(dtype)[:size]
    transform = fft.Transform(len(row), dtype)
    transform.input[:] = row
    transform.run()
    expected = scipy.fft.rfft(row) if dtype is np.float32 else scipy.fft.fft(row)
    np.testing.assert_allclose(transform.output, expected, atol=1e-3)


def test_scipy_is_not_loaded_but_still_can_be():
    script = (
        "import sys, numpy\n"
        "import lullwatch_device.agent.sources.detected\n"
        "from lullwatch_models.fft import Transform\n"
        "Transform(16, numpy.complex64)\n"
        "assert not [name for name in sys.modules if name.startswith('scipy')]\n"
        "import scipy\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
