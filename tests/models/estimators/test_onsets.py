"""Slot grids and replies, as they show in the curve of onsets."""

import numpy as np
import pytest

from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import BUSY, UNKNOWN
from lullwatch_models.recipes.default_inputs import DefaultFeatures
from tests.support.bands import band

pytestmark = pytest.mark.kernel

HORIZON = Horizon(10, 62)


def cells_of(slots, *trains):
    """From pairs of starts and lengths."""
    cells = np.zeros((slots, 1), np.int8)
    for starts, lengths in trains:
        for start, length in np.broadcast(np.round(starts).astype(int), np.int64(lengths)):
            cells[start : start + length] = BUSY
    return cells


def onsets(cells, block_slots=200):
    """For each slot, the chance that a burst begins in it, as told when its frame fell due."""
    features, curves = DefaultFeatures(band(1), HORIZON), np.zeros((3, 10), np.float32)
    told = np.zeros(len(cells) + 100)
    for first in range(0, len(cells), block_slots):
        end = min(first + block_slots, len(cells))
        features.feed(cells[first:end], None)
        for now in HORIZON.due_range(first, end):
            features.curves(0, end - now, curves)
            told[now + 62 : now + 72] = curves[2]
    return told[: len(cells)]


def around(told, starts, reach):
    places = np.round(starts[starts < len(told) - reach - 1]).astype(int)
    return told[places[:, None] + np.arange(-reach, reach + 1)].sum(axis=1)


@pytest.mark.parametrize(("spacing", "jitter"), [(80 / 3, 0), (10, 0), (57.31, 1), (400.7, 2)])
def test_a_grid_puts_its_use_on_the_lines_and_nothing_between(spacing, jitter):
    rng, lines = np.random.default_rng(0), np.arange(20, 119_000, spacing)
    starts = lines[rng.random(len(lines)) < 0.2]
    told = onsets(cells_of(120_000, (starts + rng.normal(0, jitter, len(starts)), 0.6 * spacing)))
    late = lines[lines > 70_000]
    assert around(told, late, 2 + 3 * jitter).mean() == pytest.approx(0.2, abs=0.05)
    assert around(told, late + spacing / 2, int(spacing / 5)).mean() < 0.002


def test_a_line_that_was_used_a_frame_ago_is_expected_again():
    rng, lines = np.random.default_rng(0), np.arange(20, 150_000, 20.4)
    kept = np.resize(rng.random(1500) < 0.04, len(lines))
    used = np.where(kept, rng.random(len(lines)) < 0.9, rng.random(len(lines)) < 0.02)
    told, late = onsets(cells_of(150_000, (lines[used], 18))), lines > 95_000
    assert around(told, lines[late & kept], 2).mean() > 0.7
    assert around(told, lines[late & ~kept], 2).mean() < 0.04


def test_a_grid_that_has_gone_is_dropped():
    rng, lines = np.random.default_rng(0), np.arange(20, 30_000, 25.0)
    strays = rng.uniform(30_000, 60_000, 200)
    told = onsets(cells_of(60_000, (lines[rng.random(len(lines)) < 0.2], 20), (strays, 20)))
    assert told[20_000:30_000].any()
    assert not told[45_000:].any()


@pytest.mark.parametrize(
    ("delay", "jitter", "lengths"),
    [(100, 0, (30, 31)), (1000, 3, (5, 60)), (200, 10, (30, 31)), (20, 0, (70, 71))],
)
def test_nine_replies_in_ten_are_foreseen(delay, jitter, lengths):
    """The last follows its cue's end by less than the lead, so only the cue's start can tell."""
    rng = np.random.default_rng(0)
    starts, lengths = np.cumsum(rng.exponential(600, 190) + 100), rng.integers(*lengths, 190)
    replies = starts + lengths + delay + rng.normal(0, jitter, 190)
    told = onsets(cells_of(120_000, (starts, lengths), (replies, 3)))
    assert (around(told, replies[replies > 40_000], 2 + 2 * jitter) > 0.25).mean() >= 0.9
    assert (told > 0.005).mean() < 0.02 * (1 + jitter)


def test_an_answer_to_our_own_transmission_is_foreseen():
    ours = np.cumsum(np.random.default_rng(0).integers(300, 900, 60))
    cells = cells_of(40_000, (ours + 150, 10))
    cells[ours[:, None] + np.arange(20)] = UNKNOWN
    assert around(onsets(cells), ours[20:] + 150, 2).min() > 0.7


@pytest.mark.parametrize("seed", range(4))
def test_random_bursts_show_next_to_nothing(seed):
    starts = np.random.default_rng(seed).uniform(0, 100_000, 600)
    assert onsets(cells_of(100_000, (starts, 8))).sum() < 0.02 * len(starts)


def test_the_curve_ignores_the_future_and_the_block_size():
    rng, lines = np.random.default_rng(0), np.arange(20, 20_000, 30.3)
    starts = lines[rng.random(len(lines)) < 0.2]
    cells = cells_of(20_000, (starts, 4), (starts[::3] + 95, 9))
    told = onsets(cells, 10)
    assert told.sum() > 50
    np.testing.assert_array_equal(told, onsets(cells, 250))
