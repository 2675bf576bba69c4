import time

import numpy as np
import pytest

from lullwatch_device.agent.sources.paced import ended, paced
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_models.horizon import Horizon
from tests.support.bands import blocks_of

CELLS = (np.arange(100) % 2).astype(np.int8)[:, None]


def test_a_duration_ends_on_its_slot():
    blocks = list(ended(blocks_of(CELLS, [30]), slot_ms=2, duration_s=0.09))
    assert [block.end_slot for block in blocks] == [30, 45]


def test_a_duration_ends_a_source_that_has_gone_silent():
    silence = Block(0, CELLS[:0], origin_s=time.monotonic() - 5, fault=Status.NO_SDR)
    assert len(list(ended([silence] * 3, slot_ms=1, duration_s=4))) == 1


def test_paced_slots_arrive_when_they_end_and_advice_falls_due(monkeypatch):
    clock = [50.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    pieces = [(clock[0], b) for b in paced(blocks_of(CELLS, [60]), 2, Horizon(25, 10), 0.004)]

    assert [block.end_slot for _, block in pieces] == [15, 40, 60, 65, 90, 100]
    assert [at_s for at_s, _ in pieces] == pytest.approx([50 + b.end_slot / 500 for _, b in pieces])
    assert {block.origin_s for _, block in pieces} == {50.004}
    np.testing.assert_array_equal(np.concatenate([block.cells for _, block in pieces]), CELLS)
