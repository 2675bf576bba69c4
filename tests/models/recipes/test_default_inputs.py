import gc
import re
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lullwatch_models.estimators.ensemble import Ensemble
from lullwatch_models.horizon import MAX_FRAME_SLOTS, MAX_LEAD_SLOTS, Horizon
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, unknown_cells
from lullwatch_models.recipes.default_inputs import INPUTS, VERSION, DefaultFeatures, input_count
from lullwatch_models.scales import MAX_LOGIT, sigmoid
from tests.support.bands import band, blocks_of, simulated


def inputs_of(cells, horizon, sizes=(4096,), version=VERSION, **errors):
    features = DefaultFeatures(band(cells.shape[1], **errors), horizon, version)
    return np.concatenate([features.advance(block.cells) for block in blocks_of(cells, sizes)])


@pytest.mark.kernel
@settings(max_examples=12)
@given(
    st.builds(Horizon, st.integers(2, MAX_FRAME_SLOTS), st.integers(0, MAX_LEAD_SLOTS)),
    st.lists(st.integers(1, 700), min_size=3, max_size=5).filter(lambda sizes: sum(sizes) > 40),
    st.integers(500, 4900),
    st.sampled_from([1, 8, 37]),
    st.sampled_from([1, 2, 3]),
)
def test_inputs_depend_on_neither_the_future_nor_the_block_size(
    horizon, sizes, cut, channels, version
):
    cells = np.tile(simulated("crowded", 5).cells, 5)[:, :channels]
    whole = inputs_of(cells, horizon, version=version, false_alarm_rate=0.001)
    early = inputs_of(cells[:cut], horizon, sizes, version, false_alarm_rate=0.001)
    assert len(early) == len(horizon.due(0, cut))
    np.testing.assert_array_equal(early, whole[: len(early)])


@pytest.mark.parametrize("state", [IDLE, BUSY, UNKNOWN])
@pytest.mark.kernel
def test_a_channel_that_never_changes_gives_inputs_in_range(state):
    inputs = inputs_of(np.full((20_000, 1), state, np.int8), Horizon(10, 20))
    assert inputs.shape == (2000, 1, len(INPUTS))
    assert (np.abs(inputs) <= 1).all()


def test_the_mean_hit_rate_is_that_of_independent_slots():
    cells = (np.random.default_rng(0).random((40_000, 2)) < 0.02).astype(np.int8)
    cells[::97, 1] = UNKNOWN
    mean = inputs_of(cells, Horizon(10, 20))[-1, :, INPUTS.index("hit_mean_slow")]
    assert sigmoid(MAX_LOGIT * mean) == pytest.approx(1 - 0.98**9, rel=0.1)


@pytest.mark.parametrize(
    ("gap", "channels", "version"),
    [(0, 1, 1), (12_287, 1, 1), (70_003, 1, 1), (12_288, 17, 1), (70_003, 1, 2)],
)
def test_skipping_a_gap_leaves_what_hearing_it_would(gap, channels, version):
    cells = np.tile(simulated("crowded", 5).cells, 3)[:, :channels]
    after = []
    for skips in (True, False):
        features = DefaultFeatures(band(channels, false_alarm_rate=0.001), Horizon(70, 20), version)
        features.advance(cells[:3333])
        features.skip(gap) if skips else features.advance(unknown_cells(gap, channels))
        after.append(features.advance(cells[3333:]))
    # The period tracker of version 2 goes on searching through a gap that it hears.
    compared = [
        version == 1 or not re.search("beat|blend|skill", name)
        for name in INPUTS[: input_count(version)]
    ]
    assert np.quantile(np.abs(after[0] - after[1])[..., compared], 0.999) < 0.002


@pytest.mark.kernel
def test_a_gap_of_years_is_skipped_and_the_frame_grid_kept():
    features, gap = DefaultFeatures(band(2), Horizon(7, 3)), 10**12
    features.skip(gap)
    dues = [len(features.advance(np.zeros((1, 2), np.int8))) for _ in range(7)]
    assert dues == [(gap + slots + 3) % 7 == 0 for slots in range(1, 8)]


def test_the_estimators_are_freed_without_a_collection():
    gc.collect()
    gc.disable()
    try:
        features = DefaultFeatures(band(20), Horizon(10, 20))
        features.advance(np.ones((600, 20), np.int8))
        alive = [weakref.ref(one) for one in gc.get_objects() if type(one) is Ensemble]
        del features
        assert sum(ensemble() is None for ensemble in alive) == 1
    finally:
        gc.enable()


@pytest.mark.kernel
def test_cells_of_any_value_give_inputs_in_range():
    cells = np.random.default_rng(0).integers(-128, 128, (6000, 5), np.int8)
    cells[:, 3:] >>= 6
    assert (np.abs(inputs_of(cells, Horizon(2, 300), miss_rate=0.1)) <= 1).all()
