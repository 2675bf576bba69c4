from dataclasses import replace

import numpy as np
import pytest

from lullwatch_models.errors import InputError
from lullwatch_models.horizon import Horizon
from lullwatch_train import split
from lullwatch_train.examples import collect
from lullwatch_train.general import band_examples
from lullwatch_train.site import train_site
from tests.support.bands import band, simulated

HORIZON = Horizon(10, 7)


def examples_of(recording, most=10**9):
    """Each example's inputs are the truth of the first two slots of its own frame."""
    starts = HORIZON.due(0, len(recording.cells)) + 7
    padded = np.concatenate([recording.truth, recording.truth])
    inputs = np.stack([padded[starts], padded[starts + 1]], axis=2).astype(np.float32)
    return collect(np.array_split(inputs, 17), recording, HORIZON, most, np.random.default_rng(0))


def test_inputs_stay_with_their_labels_when_examples_are_thinned():
    examples = examples_of(simulated("crowded", 20), most=4000)
    assert len(examples) == pytest.approx(4000, rel=0.15)
    np.testing.assert_array_equal(examples.starts_idle, examples.inputs[:, 0] == 0)
    np.testing.assert_array_equal(examples.idle_slots == 1, (examples.inputs == [0, 1]).all(axis=1))


def test_no_training_label_reaches_the_held_out_part():
    recording = simulated("pareto", 20)
    examples = examples_of(recording)
    training, held_out = (
        part(examples, recording) for part in (split.training_part, split.held_out_part)
    )
    assert (training.start_slot + 1000).max() <= held_out.start_slot.min() == 15_000


def test_a_synthetic_band_is_fixed_by_its_seed():
    first, again, other = (band_examples(0, seed) for seed in (5, 5, 6))
    np.testing.assert_array_equal(first.inputs, again.inputs)
    assert first.hit.sum() != other.hit.sum()


def one_burst():
    cells = np.zeros((20_000, 1), np.int8)
    cells[500:520] = 1
    return cells


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (np.zeros((20_000, 1), np.int8), "never busy"),
        (np.ones((20_000, 1), np.int8), "always busy"),
        (np.full((20_000, 1), -1, np.int8), "too little data"),
        (one_burst(), "too little data"),
        (one_burst()[:2000], "too little data"),
    ],
)
def test_a_band_that_can_teach_nothing_gets_a_message(cells, words):
    recording = replace(simulated("tdma", 20), cells=cells, truth=None)
    with pytest.raises(InputError, match=words):
        train_site({"x": recording}, HORIZON, False, 0, lambda *_: lambda _: None)


def test_sources_must_share_a_slot_length():
    recording = simulated("tdma", 20)
    with pytest.raises(InputError, match="b has slots of 15 ms"):
        split.common_slot_ms({"a": recording, "b": replace(recording, band=band(1, slot_ms=15))})
