import numpy as np
import pytest
import scipy.linalg
import scipy.stats

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.floor.censoring import CensoredMean
from lullwatch_device.sensing.grid import lay_out
from lullwatch_device.sensing.noise import NoiseLaw
from lullwatch_device.values.stream import Capture


def plain_gamma(shape):
    return NoiseLaw(shape, 1 / shape, 0), scipy.stats.gamma(shape, scale=1 / shape)


@pytest.mark.parametrize("shape", [1, 12.5, 999, 1001, 2e7])
@pytest.mark.parametrize("probability", [0.5, 1e-2, 1e-4, 1e-9])
def test_thresholds_agree_with_scipy(shape, probability):
    law, reference = plain_gamma(shape)
    assert reference.sf(law.exceeded_with(probability)) == pytest.approx(probability, rel=0.03)


@pytest.mark.parametrize("shape", [3, 12.5, 400])
def test_the_mean_under_a_cut_agrees_with_scipy(shape):
    law, reference = plain_gamma(shape)
    assert law.mean_below(1.1) == pytest.approx(reference.expect(ub=1.1, conditional=True))


@pytest.mark.parametrize(("bins", "steps"), [(2, 1), (16, 1), (16, 5), (100, 3)])
def test_the_law_has_the_moments_of_the_windows_eigenvalues(bins, steps):
    grid = lay_out(Capture(0, 250_000), Channels((0,), 25_000), 1)
    rows = scipy.linalg.dft(grid.fft_size)[:bins] * grid.window()
    transform = np.vstack(
        [np.pad(rows, [(0, 0), (250 * n, 250 * (steps - n))]) for n in range(steps)]
    )
    eigenvalues = scipy.linalg.svdvals(transform) ** 2
    eigenvalues /= eigenvalues.sum()

    law = NoiseLaw.of(grid, bins, steps)
    mean, variance, skew = scipy.stats.gamma(law.shape, law.shift, law.scale).stats("mvs")
    assert mean == pytest.approx(1)
    assert variance == pytest.approx(np.sum(eigenvalues**2), rel=1e-3)
    assert skew * variance**1.5 == pytest.approx(2 * np.sum(eigenvalues**3), rel=1e-3)


@pytest.mark.parametrize(("busy_share", "signal"), [(0, 0), (0.5, 1.5), (0.9, 10)])
def test_the_censored_mean_finds_the_noise_among_bursts(busy_share, signal):
    energies = np.random.default_rng(0).gamma(12.5, 1 / 12.5, (50, 2000))
    energies += signal * (np.arange(2000) % 100 < 100 * busy_share)
    steps = np.ascontiguousarray(energies.T, np.float32)
    noise = CensoredMean(plain_gamma(12.5)[0], np.ones(50, "f4"), np.ones(50, "u1")).subbands(steps)
    assert noise.mean() == pytest.approx(1, abs=0.015)
