from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.values.advice import Advice, Mode
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_host.web.columns import WaterfallColumns, column_slots

RNG = np.random.default_rng(0)
CELLS = RNG.choice([0, 1, -1], (200, 3), p=[0.9, 0.05, 0.05]).astype(np.int8)
LEVELS = np.where(CELLS < 0, np.nan, RNG.integers(-90, -10, CELLS.shape)).astype(np.float32)


@given(st.lists(st.integers(13, 200), max_size=12))
def test_columns_are_whole_frames_however_the_blocks_are_cut(cuts):
    columns, edges, cells, levels = WaterfallColumns(3, 10), sorted([13, *cuts, 200]), [], []
    for first, end in pairwise(edges):
        heard = columns.hear([Block(first, CELLS[first:end], levels_dbfs=LEVELS[first:end])])
        assert not heard.cells or heard.first_column == 2 + len(cells) // 3
        cells += heard.cells
        levels += heard.levels
    frames = [(slice(slot, slot + 10), ch) for slot in range(20, 200, 10) for ch in range(3)]
    assert cells == [1 if 1 in CELLS[at] else 255 if -1 in CELLS[at] else 0 for at in frames]
    assert levels == [-2 * np.nanmax(LEVELS[at]) for at in frames]


def test_a_viewer_who_returns_gets_nothing_from_before_the_break():
    columns = WaterfallColumns(1, 10)
    columns.hear([Block(0, np.ones((15, 1), np.int8))])
    heard = columns.hear([Block(95, np.zeros((15, 1), np.int8))])
    assert (heard.first_column, heard.cells, heard.levels) == (10, b"\0", None)


def test_a_hit_is_a_busy_start_or_a_burst_after_it_and_unknown_stays_unknown():
    forecast = np.array([[0.2, np.nan], [0.5, np.nan], [255, np.nan]])
    advice = [Advice(30, Status.OK, Mode.TS, 0, forecast=forecast), Advice(40, Status.NO_SDR)]
    foreseen = WaterfallColumns(2, 10).foresee(advice, [0, 1])
    assert (foreseen.columns, foreseen.modes, foreseen.channels) == (
        [3, 4],
        ["TS", "WAIT"],
        [0, None],
    )
    assert list(foreseen.hit) == [0.6 * 250, 255, 255, 255]
    assert list(foreseen.idle) == [8 * 25, 255, 255, 255]


def test_a_channel_off_the_shortlist_is_not_called_unsafe():
    columns, forecast = WaterfallColumns(2, 10), np.array([[0, 0], [1, 0.9], [50, 50]])
    columns.foresee([Advice(30, Status.OK, Mode.TR, 0, forecast=forecast)], [0])
    np.testing.assert_array_equal(columns.safe_shares(), [1, np.nan])


@pytest.mark.parametrize(("slot_ms", "frame", "slots"), [(1, 10, 10), (0.5, 4, 12), (900, 1, 1)])
def test_short_frames_share_a_column(slot_ms, frame, slots):
    assert column_slots(slot_ms, frame) == slots
