import numpy as np
import pytest

from lullwatch_device.receivers.timing.arrivals import ArrivalRecord
from lullwatch_device.receivers.timing.rate_check import RateCheck
from tests.device.receivers.timing.arrivals import RATE_HZ, arrivals_s, periods


class Watched(RateCheck):
    def __init__(self, trusted):
        self.record = ArrivalRecord(RATE_HZ)
        super().__init__(self.record, trusted=trusted)


def seconds_to_verdict(check, times_s, block_s=0.01):
    wrong = (at_s for at_s in periods(check.record, times_s, block_s) if check.finds_wrong())
    return next((at_s - times_s[0] for at_s in wrong), None)


@pytest.mark.parametrize(("machine", "block_s"), [("busy", 0.01), ("network", 0.055)])
@pytest.mark.parametrize("true_hz", [2.048e6, 2.304e6, 2.43e6, 2.5e6, 3e6, 10e6])
def test_a_wrong_rate_is_found_within_five_seconds(true_hz, machine, block_s):
    check, ppm = Watched(trusted=False), 1e6 * (true_hz / RATE_HZ - 1)
    assert seconds_to_verdict(check, arrivals_s(30, ppm, machine, block_s), block_s) < 5
    assert check.wrong_rate_hz == pytest.approx(true_hz, rel=0.01)
    assert not check.is_proven


def test_after_a_wrong_rate_only_the_right_one_is_believed():
    check = Watched(trusted=True)
    for seed in range(5):
        check.record.restart()
        for _ in periods(check.record, arrivals_s(10, 5000, seed=seed)):
            if check.finds_wrong():
                break
            assert check.is_proven == (seed == 0)
    check.record.restart()
    assert seconds_to_verdict(check, arrivals_s(2, 30)) is None
    assert (check.is_proven, check.wrong_rate_hz) == (True, None)


@pytest.mark.parametrize(("machine", "block_s"), [("busy", 0.01), ("network", 0.055)])
@pytest.mark.parametrize("ppm", [-600, 0, 600])
def test_a_poor_crystal_and_stalls_are_no_wrong_rate(ppm, machine, block_s):
    times_s = arrivals_s(300, ppm, machine, block_s)
    assert seconds_to_verdict(Watched(trusted=True), times_s, block_s) is None


@pytest.mark.parametrize("lost_s", [0.03, 0.3, 3])
@pytest.mark.parametrize("at", [5, 30, 500])
def test_a_loss_is_no_wrong_rate(lost_s, at):
    times_s = arrivals_s(12, 0, "quiet")
    times_s[at:] += lost_s
    assert seconds_to_verdict(Watched(trusted=True), times_s) is None


def test_a_backlog_that_drains_slowly_is_no_wrong_rate():
    times_s = arrivals_s(20, 0, "quiet")
    times_s[500:] = np.maximum(times_s[500:], times_s[500] + 0.5 + np.arange(1500) * 0.01 / 1.1)
    assert seconds_to_verdict(Watched(trusted=True), times_s) is None


@pytest.mark.parametrize("seed", range(10))
def test_heavy_jitter_does_not_get_a_wrong_rate_believed(seed):
    check, times_s = (
        Watched(trusted=False),
        arrivals_s(5, 41_667, "network", 0.055, seed),
    )
    times_s = np.maximum.accumulate(times_s + np.random.default_rng(seed).exponential(0.01, 91))
    for _ in periods(check.record, times_s, 0.055):
        check.finds_wrong()
        assert not check.is_proven


@pytest.mark.parametrize("seed", range(10))
def test_the_right_rate_is_soon_believed_over_a_network(seed):
    check = Watched(trusted=False)
    assert seconds_to_verdict(check, arrivals_s(2.5, 50, "network", 0.055, seed), 0.055) is None
    assert check.is_proven


@pytest.mark.parametrize("seed", range(5))
def test_over_a_jittery_network_the_right_rate_is_believed_in_the_end(seed):
    check, times_s = Watched(trusted=False), arrivals_s(20, 50, "network", 0.055, seed)
    delays_s = np.random.default_rng(seed).uniform(0, 0.1, len(times_s))
    assert seconds_to_verdict(check, np.maximum.accumulate(times_s + delays_s), 0.055) is None
    assert check.is_proven
