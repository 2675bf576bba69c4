import numpy as np
import pytest

from lullwatch_device.receivers.repeats import Repeats

pytestmark = pytest.mark.kernel

BLOCK = 12_000


def noise(samples, lsb=2.5, dtype="u1", seed=0):
    return np.random.default_rng(seed).normal(127.4, lsb, (samples, 2)).round().astype(dtype)


def stuck(repeats, iq, block=BLOCK):
    return [repeats.is_stuck(iq[at : at + block]) for at in range(0, len(iq), block)]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
@pytest.mark.parametrize("ring", [3, 257, 1024, 5001, BLOCK, 24_000, 100_003, 131_072])
def test_a_ring_of_any_length_is_caught_as_it_comes_round(ring, dtype):
    fresh = noise(5 * BLOCK + 777, dtype=dtype, seed=1)
    rounds = np.resize(noise(ring, dtype=dtype), (3 * ring + 4 * BLOCK, 2))
    iq = np.concatenate([fresh, rounds])
    found = stuck(Repeats(), iq[: len(iq) // BLOCK * BLOCK])
    repeats_from = len(fresh) + ring
    assert not any(found[: repeats_from // BLOCK])
    assert all(found[(repeats_from + 1600) // BLOCK :])


def test_a_ring_of_five_seconds_is_caught_and_stays_so():
    ring = np.random.default_rng(0).integers(0, 256, (12_000_017, 2), np.uint8)
    repeats = Repeats()
    assert not any(stuck(repeats, ring, 96_000))
    assert all(stuck(repeats, np.concatenate([ring, ring]), 96_000)[10:])


def test_a_new_ring_s_first_round_is_not_believed_but_fresh_samples_are():
    repeats = Repeats()
    stuck(repeats, np.tile(noise(9 * BLOCK), (2, 1)))
    assert all(stuck(repeats, np.tile(noise(9 * BLOCK, seed=2), (2, 1))))
    assert stuck(repeats, noise(11 * BLOCK, seed=3)) == [True] * 9 + [False] * 2


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_constant_samples_are_caught_at_once(dtype):
    assert stuck(Repeats(), np.tile(np.array([127, 128], dtype), (600, 1))) == [True]


def test_the_faintest_noise_is_no_repeat():
    assert not any(stuck(Repeats(), noise(200 * BLOCK, lsb=0.1)))


def test_two_bursts_that_reach_the_rails_are_no_ring():
    iq = noise(20 * BLOCK)
    iq[1000:9000] = iq[-3000:] = 255
    assert not any(stuck(Repeats(), iq))
