import numpy as np
import pytest

from lullwatch_device.receivers.timing.arrivals import Arrival
from lullwatch_device.receivers.timing.clocks import ScanClock
from lullwatch_device.values.stream import Visit

RATE_HZ, BLOCK = 100_000, np.zeros((1000, 2), np.uint8)


@pytest.mark.parametrize("step_s", [0.01, 0.01 * (1 - 100e-6)], ids=["true", "fast crystal"])
def test_blocks_keep_their_true_time_and_follow_on(step_s):
    clock, firsts = ScanClock(RATE_HZ, 0.015), []
    for began_s in 50 + step_s * np.arange(10_000):
        [(first, _)] = clock.place(Arrival(began_s + 0.013, BLOCK, Visit(0), late_s=0.003))
        assert clock.origin_s + first / RATE_HZ == pytest.approx(began_s, abs=1e-5)
        firsts.append(first)
    assert set(np.diff(firsts)) == {1000}


def test_even_the_quickest_retune_is_a_gap():
    clock = ScanClock(RATE_HZ, 0)
    clock.place(Arrival(1.01, BLOCK, Visit(0, ends=True)))
    [(first, block)] = clock.place(Arrival(1.021, BLOCK, Visit(1)))
    assert (first, block.visit) == (1100, Visit(1))
