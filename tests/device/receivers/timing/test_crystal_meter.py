import numpy as np
import pytest

from lullwatch_device.receivers.timing.arrivals import ArrivalRecord
from lullwatch_device.receivers.timing.crystal_meter import UNKNOWN, CrystalMeter
from lullwatch_device.values.stream import Crystal
from tests.device.receivers.timing.arrivals import RATE_HZ, arrivals_s, periods

EXACT_PPM = 7  # A quarter of a PMR446 channel, under which the detector allows for nothing.


def meter(known=UNKNOWN, host_ppm=0.0):
    return CrystalMeter(known, lambda: host_ppm)


def estimates(meter, times_s, block_s=0.01, record=None):
    found, record = [], record or ArrivalRecord(RATE_HZ)
    for _ in periods(record, times_s, block_s):
        meter.review(record)
        found.append(meter.crystal)
    return found


def holds(crystal, true_ppm):
    return abs(crystal.error_ppm - true_ppm) <= crystal.doubt_ppm


@pytest.mark.parametrize(
    ("machine", "block_s", "within_s"),
    [("quiet", 0.01, 7), ("busy", 0.01, 15), ("busy", 0.04, 30), ("network", 0.055, 120)],
)
def test_the_truth_stays_within_the_doubt_as_that_shrinks(machine, block_s, within_s):
    for seed, true_ppm in enumerate(np.linspace(-90, 90, 25)):
        times_s = arrivals_s(within_s, true_ppm, machine, block_s, seed)
        found = estimates(meter(), times_s, block_s)
        assert all(holds(crystal, true_ppm) for crystal in found)
        assert found[-1].doubt_ppm < EXACT_PPM


def test_a_remembered_error_stands_until_it_is_bettered_or_refuted():
    remembered = Crystal(30, 5)
    assert set(estimates(meter(remembered), arrivals_s(3, 31))) == {remembered}
    assert holds(estimates(meter(remembered), arrivals_s(5, -20))[-1], -20)


def test_a_free_running_host_clock_is_allowed_for_and_overrules_nothing():
    times_s = arrivals_s(30, 30 - 18)
    assert holds(estimates(meter(host_ppm=25), times_s)[-1], 30)
    assert set(estimates(meter(Crystal(30, 5), host_ppm=25), times_s)) == {Crystal(30, 5)}


def test_a_crystal_that_warms_up_is_followed():
    block_s, blocks = 0.1, 72_000
    true_ppm = np.minimum(20 + np.arange(blocks) / 3600, 30)
    times_s = (
        arrivals_s(blocks * block_s, 0, "quiet", block_s) - np.cumsum(true_ppm) * block_s / 1e6
    )
    found = estimates(meter(), times_s, block_s)
    assert found[-1].error_ppm == pytest.approx(30, abs=1.1)
    assert len(set(found)) < 40  # Each change is written to the card.


@pytest.mark.parametrize("lost_s", [5e-4, 1e-3, 5e-3])
@pytest.mark.parametrize("at", [100, 400, 700])
def test_a_loss_too_small_to_be_seen_gives_no_false_certainty(lost_s, at):
    times_s = arrivals_s(15, 30)
    times_s[at:] += lost_s
    assert all(holds(crystal, 30) for crystal in estimates(meter(), times_s))


def test_the_short_visits_of_a_scan_add_up():
    scanning, record = meter(), ArrivalRecord(RATE_HZ)
    for seed in range(600):
        estimates(scanning, arrivals_s(0.9, 30, "quiet", seed=seed), record=record)
        record.restart()
        assert holds(scanning.crystal, 30)
    assert scanning.crystal.doubt_ppm < EXACT_PPM


def test_a_wrong_rate_is_not_taken_for_a_crystal():
    assert set(estimates(meter(), arrivals_s(10, 900))) == {UNKNOWN}
