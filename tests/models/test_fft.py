import subprocess
import sys

import numpy as np
import pytest
import scipy.fft

from lullwatch_models import fft


@pytest.mark.parametrize("backend", ["fftw", "numpy"])
@pytest.mark.parametrize("size", [16, 72, 320, 3072])
def test_rows_agree_with_scipy_whatever_the_batch(backend, size, monkeypatch):
    if backend == "numpy":
        monkeypatch.setattr(fft, "import_fftw", lambda: None)
    rows = np.random.default_rng(0).standard_normal((9, 2 * size), np.float32).view(np.complex64)
    transform = fft.Fft(len(rows), size)
    transform.input[:] = rows
    together = transform.run(len(rows)).copy()
    np.testing.assert_allclose(together, scipy.fft.fft(rows.astype(complex)), atol=1e-3)
    for row, expected in zip(rows, together, strict=True):
        transform.input[0] = row
        np.testing.assert_array_equal(transform.run(1)[0], expected)


@pytest.mark.parametrize("backend", ["fftw", "numpy"])
def test_real_rows_agree_with_scipy_and_come_back(backend, monkeypatch):
    if backend == "numpy":
        monkeypatch.setattr(fft, "import_fftw", lambda: None)
    rows = np.random.default_rng(0).standard_normal((3, 100), np.float32)
    transform = fft.RealFft(4, 128)
    transform.waves[:] = 7
    np.testing.assert_allclose(transform.of(rows), scipy.fft.rfft(rows, 128), atol=1e-4)
    np.testing.assert_allclose(transform.backward(3)[:, :100], 128 * rows, atol=1e-3)


def test_scipy_is_not_loaded_but_still_can_be():
    script = (
        "import sys\n"
        "import lullwatch_device.sources.detected\n"
        "from lullwatch_models.fft import Fft\n"
        "Fft(1, 16)\n"
        "assert not [name for name in sys.modules if name.startswith('scipy')]\n"
        "import scipy\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
