"""Whatever the forecaster says, what was just heard has the last word."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lullwatch_device.policy.chooser import Chooser
from lullwatch_device.policy.safeguard import Safeguard
from lullwatch_device.values.advice import Mode, OnAir
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN
from tests.support.bands import Bench

pytestmark = pytest.mark.kernel


def sure(channels=1, **settings):
    """Its forecaster calls every frame clear."""
    return Bench(channels, lambda _: 0.001, calibrates=False, **settings)


def cells(*runs, repeat=1):
    """One channel, from pairs of a state and a length."""
    states, lengths = zip(*runs, strict=True)
    return np.tile(np.repeat(np.int8(states), lengths), repeat)[:, None]


class TestBursts:
    @pytest.mark.parametrize("horizon", [Horizon(10, 20), Horizon(2, 100), Horizon(50, 0)])
    @pytest.mark.parametrize("past", [[], [8], [300], [30, 30, 30, 900]], ids=str)
    @pytest.mark.parametrize("full_duplex", [False, True])
    def test_a_new_or_overlong_burst_gets_wait_within_three_frames(
        self, horizon, past, full_duplex
    ):
        bench = sure(horizon=horizon, full_duplex=full_duplex)
        bench.feed(1003)
        for length in past:
            bench.feed(cells((BUSY, length), (IDLE, 200)))
        overrun = bench.now + max(past, default=0) + horizon.lead_slots + 3 * horizon.frame_slots
        late = [one for one in bench.feed(cells((BUSY, 3000))) if one.slot >= overrun]
        assert {one.mode for one in late} == {Mode.WAIT}
        assert min(one.risk for one in late) > 0.95
        assert late[-1].forecast[0, 0] > 0.5
        assert bench.feed(horizon.lead_slots + 10 * horizon.frame_slots)[-1].mode != Mode.WAIT

    def test_one_long_burst_in_the_past_does_not_excuse_the_next(self):
        bench = sure()
        bench.feed(cells((IDLE, 100), (BUSY, 2000), (IDLE, 1000)))
        assert {one.mode for one in bench.feed(cells((BUSY, 1900)))[2:]} == {Mode.WAIT}

    def test_a_signal_with_gaps_too_short_for_a_frame_is_one_burst(self):
        bench = sure()
        bench.feed(5000)
        keyed = bench.feed(cells((BUSY, 2), (IDLE, 7), repeat=100))
        assert {one.mode for one in keyed[2:]} == {Mode.WAIT}

    @pytest.mark.parametrize(("on", "off"), [(5, 15), (20, 20), (100, 11), (300, 30)])
    def test_a_new_signal_with_gaps_ends_tr_within_a_few_bursts(self, on, off):
        bench = sure()
        assert bench.feed(20_000)[-1].mode == Mode.TR
        advice = bench.feed(cells((BUSY, on), (IDLE, off), repeat=10))
        late = [one for one in advice if one.slot >= 20_030 + 3 * (on + off)]
        assert Mode.TR not in {one.mode for one in late}
        assert late[0].risk > 0.2

    def test_a_burst_of_the_usual_length_is_left_to_the_forecaster(self):
        advice = sure().feed(cells((IDLE, 70), (BUSY, 30), repeat=20))
        after_bursts = [one for one in advice if one.slot % 100 < 40 and one.slot > 200]
        assert {one.mode for one in after_bursts} == {Mode.TS}

    @pytest.mark.parametrize("runs", [[(BUSY, 1)], [(BUSY, 1), (UNKNOWN, 99)]])
    def test_a_channel_never_heard_idle_gets_no_go(self, runs):
        assert {one.mode for one in sure().feed(cells(*runs, repeat=100))} == {Mode.WAIT}

    def test_bursts_with_our_transmissions_between_them_are_not_one(self):
        bench, advice = sure(), []
        for _ in range(30):
            advice += bench.feed(cells((IDLE, 2), (BUSY, 8), (IDLE, 7)))
            bench.order(OnAir(38))
            advice += bench.feed(43)
        assert Mode.WAIT not in {one.mode for one in advice}

    def test_a_jammed_channel_is_left_for_another(self):
        bench = sure(2)
        jammed = np.eye(2, dtype=np.int8)[bench.feed(5000)[-1].channel]
        last = bench.feed(np.tile(jammed, (500, 1)))[-1]
        assert (jammed[last.channel], last.mode) == (IDLE, Mode.TR)


class TestSilence:
    @pytest.mark.parametrize(("slot_ms", "most_ms"), [(1, 250), (5, 250), (50, 1000)])
    def test_tr_ends_within_250_ms_or_two_frames(self, slot_ms, most_ms):
        bench = sure(slot_ms=slot_ms, horizon=Horizon(10, 20 // slot_ms))
        assert bench.feed(5000)[-1].mode == Mode.TR
        advice = bench.feed(cells((UNKNOWN, 1000)))
        assert max(one.slot for one in advice if one.mode == Mode.TR) - 5000 <= most_ms / slot_ms
        assert all(one.risk >= 0.25 for one in advice if one.mode == Mode.TS)

    @pytest.mark.parametrize(("heard", "unheard"), [(1, 899), (1, 99), (1, 9), (30, 170)])
    def test_a_few_idle_slots_are_too_little_for_tr(self, heard, unheard):
        bench = sure()
        bench.feed(5000)
        advice = bench.feed(cells((IDLE, heard), (UNKNOWN, unheard), repeat=5000 // unheard))
        assert Mode.TR not in {one.mode for one in advice[50:]}

    def test_a_sensor_with_a_short_dead_time_keeps_tr(self):
        advice = sure().feed(cells((IDLE, 90), (UNKNOWN, 20), repeat=100))
        assert {one.mode for one in advice[-500:]} == {Mode.TR}

    def test_our_own_transmission_explains_it(self):
        bench = sure()
        bench.feed(5000)
        bench.order(OnAir(800))
        assert {one.mode for one in bench.feed(1000)} == {Mode.TR}

    def test_scanning_explains_it_only_while_some_channel_is_heard(self):
        bench = sure(2, scanning=True, collision_budget=0.05)
        turns = np.repeat(np.int8([[IDLE, UNKNOWN], [UNKNOWN, IDLE]]), 400, axis=0)
        assert {one.mode for one in bench.feed(np.tile(turns, (30, 1)))[-200:]} == {Mode.TR}
        dead = bench.feed(np.full((500, 2), UNKNOWN, np.int8))
        assert Mode.TR not in {one.mode for one in dead[22:]}


@settings(max_examples=50)
@given(
    arrays(np.int8, st.tuples(st.integers(0, 40), st.integers(1, 3))),
    arrays(np.float32, st.tuples(st.integers(2, 3), st.integers(1, 3))),
    st.integers(-2, 45),
    st.integers(-2, 3),
)
def test_the_kernels_take_any_values_and_refuse_wrong_shapes(block, forecast, end, pinned):
    safeguard, chooser = Safeguard(2, 1.0, Horizon(2, 0), False), Chooser(2, 10, 0)
    chooser.pinned = pinned
    for call, fits in (
        (
            lambda: safeguard.hear(block, None, None, 0, end),
            block.shape[1] == 2 and 0 <= end <= len(block),
        ),
        (lambda: safeguard.check(forecast.copy()), forecast.shape == (3, 2)),
        (lambda: chooser.choose(forecast), forecast.shape == (3, 2) and -1 <= pinned < 2),
    ):
        if fits:
            call()
        else:
            with pytest.raises(ValueError, match=r"shape|fit"):
                call()
