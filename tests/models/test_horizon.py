import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_models.horizon import Horizon, idle_slots, outcomes


@given(st.integers(2, 50), st.integers(0, 100), st.integers(0, 10**12), st.integers(0, 200))
def test_advice_falls_due_one_lead_before_each_frame(frame, lead, after, slots):
    expected = [now for now in range(after + 1, after + slots + 1) if (now + lead) % frame == 0]
    assert Horizon(frame, lead).due(after, after + slots).tolist() == expected


def test_only_a_heard_frame_that_starts_idle_is_scorable():
    frames = [[0, 0, 0], [0, 0, 1], [1, 0, 0], [0, -1, 0], [0, -1, 1], [-1, 0, 0]]
    seen = outcomes(np.array(frames, np.int8).reshape(-1, 1), np.arange(0, 18, 3), 3)
    assert seen.scorable[:, 0].tolist() == [True, True, False, False, False, False]
    assert seen.clear[:, 0].tolist() == [True, False, False, False, False, False]


def test_idle_time_ends_at_a_busy_or_unknown_slot_or_at_the_cap():
    cells = np.zeros((3000, 1), np.int8)
    cells[10], cells[25] = 1, -1
    idle, heard = idle_slots(cells, np.array([3, 10, 20, 30, 2990]))
    assert idle[:, 0].tolist() == [7, 0, 5, 1000, 10]
    assert heard[:, 0].tolist() == [22, 15, 5, 1000, 10]
