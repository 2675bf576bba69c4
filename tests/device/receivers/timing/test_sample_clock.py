import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.receivers.timing.arrivals import Arrival
from lullwatch_device.receivers.timing.clocks import SampleClock

pytestmark = pytest.mark.kernel

RATE_HZ = 10_000
START_S = 1000.0


def feed(sent, arrivals_s, block_s=0.01, clock=None):
    """Block number `sent[i]` arrives at `arrivals_s[i]`. Returns {block number: placed at, s}."""
    clock = clock or SampleClock(RATE_HZ, block_s)
    iq = np.empty((round(block_s * RATE_HZ), 2), np.int32)  # Reused, as a receiver does.
    placed_s = {}
    for number, at_s in zip(sent, np.maximum.accumulate(arrivals_s), strict=True):
        iq[0, 0] = number
        for first_sample, block in clock.place(Arrival(START_S + at_s, iq)):
            placed_s[int(block.iq[0, 0])] = first_sample / RATE_HZ
    return placed_s, clock


def on_time_s(sent, block_s=0.01):
    return (np.asarray(sent) + 1) * block_s


def assert_true_time(placed_s, block_s=0.01, within_s=1e-6):
    assert list(placed_s) == sorted(placed_s)
    assert list(placed_s.values()) == pytest.approx([n * block_s for n in placed_s], abs=within_s)


def test_prompt_blocks_are_placed_at_once():
    placed_s, clock = feed(range(5), on_time_s(range(5)))
    assert len(placed_s) == 5
    assert_true_time(placed_s)
    assert clock.origin_s == pytest.approx(START_S, abs=1e-9)


def test_a_late_first_block_does_not_skew_the_origin():
    _, clock = feed(range(50), np.maximum(on_time_s(range(50)), 0.2))
    assert clock.origin_s == pytest.approx(START_S, abs=1e-9)


@given(st.dictionaries(st.integers(1, 300), st.floats(0.001, 1.5), max_size=8))
def test_delays_lose_nothing(delays_s):
    arrivals_s = on_time_s(range(500))
    for number, delay_s in delays_s.items():
        arrivals_s[number] += delay_s
    placed_s, clock = feed(range(500), arrivals_s)
    assert len(placed_s) == 500
    assert_true_time(placed_s)
    assert clock.origin_s == pytest.approx(START_S, abs=1e-6)


@pytest.mark.parametrize("speed", [1.1, 1.5, 4])
def test_a_backlog_that_drains_slowly_is_not_a_loss(speed):
    sent = np.arange(600)
    draining_s = np.where(sent >= 10, 0.4 + (sent - 10) * 0.01 / speed, 0)
    placed_s, _ = feed(sent, np.maximum(on_time_s(sent), draining_s))
    assert len(placed_s) == 600
    assert_true_time(placed_s)


def test_a_busy_machine_loses_nothing():
    sent = np.arange(60_000)
    random = np.random.default_rng(1)
    stalls_s = random.exponential(0.03, len(sent)) * (random.random(len(sent)) < 0.05)
    delays_s = random.exponential(0.002, len(sent)) + stalls_s
    delays_s[-200:] = 0
    placed_s, _ = feed(sent, on_time_s(sent) + delays_s)
    assert len(placed_s) == len(sent)
    assert_true_time(placed_s)


@pytest.mark.parametrize("block_s", [0.01, 0.055, 0.52])
@pytest.mark.parametrize("lost", [1, 30, 3000])
def test_a_loss_is_a_gap_and_later_blocks_keep_true_time(block_s, lost):
    sent = [*range(20), *range(20 + lost, 80 + lost)]
    placed_s, _ = feed(sent, on_time_s(sent, block_s), block_s)
    assert_true_time(placed_s, block_s)
    assert set(sent) - set(placed_s) == {20 + lost}


@given(buffered=st.integers(1, 60), lost=st.integers(1, 100))
def test_blocks_buffered_before_a_loss_are_not_dated_after_it(buffered, lost):
    resumed = 20 + buffered + lost
    sent = np.array([*range(20 + buffered), *range(resumed, resumed + 60)])
    arrivals_s = on_time_s(sent)
    arrivals_s[20 : 20 + buffered] = resumed * 0.01
    placed_s, _ = feed(sent, arrivals_s)
    assert_true_time(placed_s)
    assert set(sent[-59:]) <= set(placed_s)


@pytest.mark.parametrize("ppm", [-50, 50])
def test_a_day_of_clock_error_makes_no_gap_and_no_time_error(ppm):
    block_s, blocks = 0.5, 2 * 86_400
    clock = SampleClock(2, block_s)
    true_ends_s = on_time_s(range(blocks), block_s) * (1 + ppm * 1e-6)
    jitter_s = np.random.default_rng(2).exponential(0.0005, blocks)
    first_samples, iq = [], np.zeros((1, 2))
    for at_s in (true_ends_s + jitter_s).tolist():
        first_samples += [first for first, _ in clock.place(Arrival(at_s, iq))]
    assert first_samples == list(range(blocks))
    assert clock.origin_s + blocks * block_s == pytest.approx(true_ends_s[-1], abs=0.003)
    assert abs(clock.slip_s) < 0.01


def test_a_link_that_falls_ever_further_behind_is_held_back():
    sent = np.arange(300)
    placed_s, clock = feed(sent, on_time_s(sent) * 1.25)
    assert len(placed_s) < 5
    assert clock.held_s > 2.9


def test_a_link_that_falls_behind_slowly_shows_as_slip():
    sent = np.arange(6000)
    _, clock = feed(sent, on_time_s(sent) * 1.01)
    assert clock.slip_s == pytest.approx(0.57, abs=0.02)


def test_a_loss_shorter_than_a_block_is_soon_made_up_for():
    arrivals_s = on_time_s(range(40), 0.04)
    arrivals_s[20:] += 0.025
    placed_s, clock = feed(range(40), arrivals_s, 0.04)
    assert len(placed_s) == 40
    assert clock.origin_s == pytest.approx(START_S + 0.025)


def test_the_time_a_receiver_was_away_is_a_gap_but_not_slip():
    _, clock = feed(range(20), on_time_s(range(20)))
    clock.restart()
    placed_s, _ = feed(range(3000, 3050), on_time_s(range(3000, 3050)), clock=clock)
    assert len(placed_s) == 49
    assert_true_time(placed_s)
    assert clock.slip_s == pytest.approx(0)
