"""Two runs of an agent on one band, with a break between them. Slots are 50 ms."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from lullwatch_device.agent.sender_memory import FILE_NAME, SenderMemory
from lullwatch_device.system import store
from lullwatch_device.values.stream import Block
from lullwatch_models.horizon import Horizon
from lullwatch_models.recipes.default_inputs import INPUTS, DefaultFeatures
from tests.support.bands import band

BAND, HORIZON = band(1, slot_ms=50), Horizon(10, 1)
PERIOD, RESTART = 6003, 50_000
STARTS = np.arange(2005, 90_000, PERIOD)
CELLS = np.zeros((90_000, 1), np.int8)
CELLS[STARTS[:, None] + np.arange(4)] = 1
CELLS[np.random.default_rng(0).integers(0, len(CELLS), 60)] = 1


def forecaster():
    return SimpleNamespace(features=DefaultFeatures(BAND, HORIZON))


def run(folder, first, end, cells=CELLS, clock_error_s=0, swap_at=None):
    """For each report in the stretch, whether it was foreseen."""
    advisor = SimpleNamespace(band=BAND, forecaster=forecaster())
    start = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=first * 0.05 + clock_error_s)
    peaks = []
    with closing(SenderMemory(store.Store(folder), advisor, start)) as memory:
        for slot in range(first, end, 100):
            if slot == swap_at:
                advisor.forecaster = forecaster()
            block = Block(slot - first, cells[slot : slot + 100])
            inputs = advisor.forecaster.features.advance(block.cells)
            peaks.extend(inputs[:, 0, INPUTS.index("beat_peak")] ** 2)
            memory.hear(block)
    frames = (STARTS[(first < STARTS) & (end > STARTS)] - first) // 10 - 1
    return [bool(max(peaks[frame - 1 : frame + 2]) > 0.3) for frame in frames]


@pytest.fixture
def learnt(tmp_path):
    foreseen = run(tmp_path, 0, 45_000)
    assert (foreseen[:3], foreseen[-2:]) == ([False] * 3, [True] * 2)
    return tmp_path


def test_after_a_restart_a_sender_is_forecast_once_it_has_been_heard(learnt):
    assert run(learnt, RESTART, 70_000) == [False, True, True, True]


def test_chance_pairs_among_many_strays_do_not_move_a_phase_that_is_right(learnt):
    crowded = CELLS.copy()
    crowded[np.add.outer(np.random.default_rng(1).integers(0, 89_000, 600), np.arange(4))] = 1
    assert run(learnt, 45_000, 70_000, crowded)[1:] == [True, True, True]


@pytest.mark.parametrize("clock_error_s", [-3e7, -100, 77, 3e8])
def test_with_a_wrong_clock_it_takes_one_report_more(learnt, clock_error_s):
    assert run(learnt, RESTART, 70_000, clock_error_s=clock_error_s) == [False, False, True, True]


def test_a_sender_that_has_gone_is_never_forecast_and_is_dropped_in_the_end(learnt):
    silence = np.zeros((110_000, 1), np.int8)
    assert not any(run(learnt, RESTART, len(silence), silence))
    assert json.loads((learnt / FILE_NAME).read_text())["channels"] == {}


def test_a_run_too_short_to_hear_it_does_not_forget_it(learnt):
    run(learnt, 46_000, 47_000)
    assert run(learnt, RESTART, 60_000) == [False, True]


def test_new_estimators_are_handed_the_senders(tmp_path):
    assert run(tmp_path, 0, 60_000, swap_at=40_000)[6:] == [True, False, True, True]


def test_it_writes_twice_an_hour_and_never_for_an_empty_band(tmp_path, monkeypatch):
    writes = []
    monkeypatch.setattr(store.Store, "write_bytes", lambda *given: writes.append(given))
    run(tmp_path, 0, 40_000, np.zeros_like(CELLS))
    assert not writes
    run(tmp_path, 0, 80_000)
    assert len(writes) == 3


@pytest.mark.parametrize(
    "damage", [lambda text: text[:50], lambda text: text.replace(":300", ":-3")]
)
def test_a_damaged_file_is_named_and_the_agent_runs_on(learnt, damage, caplog):
    path = learnt / FILE_NAME
    path.write_text(damage(path.read_text()))
    assert run(learnt, RESTART, 60_000) == [False, False]
    assert f"{path} is damaged" in caplog.text


def test_a_hopper_is_remembered_too(tmp_path):
    wide, cells = band(8, slot_ms=50), np.zeros((130_000, 8), np.int8)
    starts = np.arange(2005, 129_000, PERIOD)
    channels = np.random.default_rng(0).integers(8, size=len(starts))
    cells[starts[:, None] + np.arange(4), channels[:, None]] = 1

    def tracked(first, end):
        advisor = SimpleNamespace(band=wide, forecaster=SimpleNamespace())
        advisor.forecaster.features = features = DefaultFeatures(wide, HORIZON)
        start = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=first * 0.05)
        with closing(SenderMemory(store.Store(tmp_path), advisor, start)) as memory:
            for slot in range(first, end, 1000):
                features.feed(cells[slot : slot + 1000], None)
                memory.hear(Block(slot - first, cells[slot : slot + 1000]))
        return features.periods

    assert len(tracked(0, 90_000).hoppers()) == 1
    # One burst is heard after the restart, and the next is due at 110,059.
    turns = tracked(100_000, 108_000).turns(8000, 12_000)
    assert turns.start_slot == pytest.approx(10_059, abs=2)
    assert turns.chance.sum() > 0.3
