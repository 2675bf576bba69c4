import numpy as np
import pytest

from lullwatch_device.sensing.floor.shape import find_shape


@pytest.mark.parametrize("subbands", [32, 64, 192])
@pytest.mark.parametrize(("droop_db", "order"), [(0, 2), (8, 2), (6, 4), (12, 4), (20, 10)])
def test_signals_anywhere_are_lifted_off_any_smooth_response(subbands, droop_db, order):
    rng = np.random.default_rng(0)
    position = (np.arange(subbands) + 0.5) / subbands * 2 - 1
    for _ in range(100):
        floor_db = rng.uniform(-1, 1) * position - droop_db * position**order
        signal = np.zeros(subbands, bool)
        for center in rng.uniform(-0.75, 0.75, rng.integers(4)):
            signal |= np.abs(position - center) < rng.uniform(0.01, 0.1)
        measured_db = floor_db + 10.4 * signal + rng.normal(0, 0.1, subbands)
        shape = find_shape(10 ** (measured_db.astype(np.float32) / 10))
        assert shape.edges[0] <= 0.1 * subbands < 0.9 * subbands <= shape.edges[1]
        assert not shape.is_doubtful
        error_db = (10 * np.log10(shape.floor) - floor_db)[shape.passband]
        bridged = (np.convolve(signal, np.ones(3), "same") > 0)[shape.passband]
        assert np.abs(error_db[~bridged]).max() < 1
        # A bridge over the filter's knee may be too low, which only makes a signal plainer.
        assert -3 < error_db.min() <= error_db.max() < 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("subbands", [2, 4, 6, 8, 18, 32, 192])
def test_any_spectrum_has_a_floor_and_a_pass_band(subbands):
    rng = np.random.default_rng(0)
    for _ in range(150):
        levels_db = rng.normal(0, rng.choice([1, 10, 40]), subbands).clip(-100, 100)
        levels_db = levels_db.repeat(rng.integers(1, subbands))[:subbands]
        measured = 10 ** (levels_db.astype(np.float32) / 10)
        shape = find_shape(measured, faint=rng.choice([0, 1]))
        assert len(floor := shape.floor[shape.passband])
        assert ((floor > 0) & (floor <= 1.001 * measured[shape.passband])).all()


@pytest.mark.parametrize("subbands", [32, 64, 192])
@pytest.mark.parametrize(("droop_db", "order"), [(0, 2), (8, 2), (5, 6), (12, 4)])
def test_a_weak_wide_signal_shows_by_its_edge_on_a_drooping_response(subbands, droop_db, order):
    rng = np.random.default_rng(1)
    position = (np.arange(8 * subbands) + 0.5) / subbands / 4 - 1
    missed = 0
    for _ in range(40):
        low, high = rng.uniform(0.45, 0.8, 2) * rng.permutation([1, rng.choice([1, 9])])
        inside = (-low < position) & (position < high)
        powers = 10 ** ((rng.uniform(5, 7) * inside - droop_db * position**order) / 10)
        measured = powers.reshape(-1, 8).mean(axis=1) * rng.normal(1, 0.035, subbands)
        excess_db = 10 * np.log10(measured / find_shape(measured.astype(np.float32)).floor)
        judged = inside.reshape(-1, 8).all(axis=1) & (abs(position[4::8]) < 0.8)
        missed += excess_db[judged].min() < 2.5
    assert missed <= 2
