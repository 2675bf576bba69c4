import lzma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.services.recent_slots import Past, RecentSlots
from lullwatch_device.values.stream import Block, unknown_blocks
from lullwatch_models.errors import RunError
from tests.support.bands import band, blocks_of, simulated

CELLS = np.random.default_rng(0).integers(-1, 2, (5000, 3), np.int8)


def history_of(cells, sizes, slot_ms):
    history = RecentSlots(band(cells.shape[1], slot_ms))
    for block in blocks_of(cells, sizes):
        history.hear(block)
    return history


@given(
    st.integers(1, 5000),
    st.lists(st.integers(1, 3000), min_size=1, max_size=4),
    st.sampled_from([1, 333, 600]),
)
def test_a_pull_gives_exactly_the_last_ten_minutes(slots, sizes, slot_ms):
    past = Past.decode(history_of(CELLS[:slots], sizes, slot_ms).past().encode())
    pulled = np.concatenate(list(past.pieces(past.first_slot, 777)))
    np.testing.assert_array_equal(pulled, CELLS[:slots][-int(600_000 / slot_ms) :])
    assert past.band == band(3, slot_ms)


def test_what_was_forgotten_is_unknown():
    cells = history_of(CELLS, [100], slot_ms=600).past().cells(3990, 4010)
    assert (cells[:10] == -1).all()
    np.testing.assert_array_equal(cells[10:], CELLS[4000:4010])


def test_ten_crowded_minutes_fit_in_the_gaps_of_25_s_of_advice():
    size = len(history_of(simulated("crowded", 600).cells, [4096], 1).past().encode())
    # Advice takes 46 of every 115 bytes, and 63 bytes of line carry 45 of payload.
    assert size / (11_520 * (1 - 46 / 115) * 45 / 63) < 25


@pytest.mark.parametrize(
    "data", [b"", b"junk", lzma.compress(bytes(30 * 2**20), preset=0)], ids=len
)
def test_a_damaged_or_oversized_history_is_refused(data):
    with pytest.raises(RunError, match="damaged"):
        Past.decode(data)


@pytest.mark.parametrize("gap_slots", [20_003, 10**12 + 3])
def test_a_gap_of_any_length_is_kept_as_unknown_without_being_copied(gap_slots):
    history, busy = RecentSlots(band(2)), np.ones((21, 2), np.int8)
    for block in (Block(0, busy), *unknown_blocks(21, 21 + gap_slots, 2)):
        history.hear(block)
    history.hear(Block(21 + gap_slots, busy))
    past = history.past()
    wanted = np.concatenate([busy, np.full((min(gap_slots, 600_000), 2), -1), busy])[-600_000:]
    np.testing.assert_array_equal(past.cells(past.first_slot, past.end_slot), wanted)
