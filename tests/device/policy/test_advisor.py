import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.values.advice import KeepOff, Mode, Pin
from lullwatch_device.values.chirps import Correction
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block, unknown_blocks
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import BUSY, UNKNOWN, Band
from lullwatch_models.recipes.default_inputs import default_features
from tests.support.bands import Bench, blocks_of, comparable, fixed_model, simulated

HORIZON = Horizon(10, 20)


def hits_at(chances, seed=0):
    """One frame for each chance, hit in its sixth slot."""
    cells = np.zeros((len(chances), 10), np.int8)
    cells[:, 5] = np.random.default_rng(seed).random(len(chances)) < chances
    return cells.reshape(-1, 1)


def tr_results(advice, cells):
    sent = [a.slot for a in advice if a.mode == Mode.TR and a.slot < len(cells)]
    return len(sent) / len(advice), cells[np.array(sent, dtype=int) + 5].sum() / max(len(sent), 1)


@settings(max_examples=8)
@given(st.lists(st.integers(5, 900), min_size=2, max_size=4), st.integers(2000, 5000))
def test_advice_is_causal_and_ignores_block_size(sizes, cut):
    recording = simulated("crowded", 5)

    def advice(cells, sizes):
        forecaster = fixed_model().forecaster(recording.band, HORIZON)
        advisor = Advisor(recording.band, HORIZON, forecaster, Rules(collision_budget=0.05))
        return [comparable(a) for block in blocks_of(cells, sizes) for a in advisor.advise(block)]

    early = advice(recording.cells[:cut], sizes)
    assert early == advice(recording.cells, [5000])[: cut // 10]
    assert {one.mode for one, _ in early} == set(Mode)


def test_the_estimators_learn_the_true_times_of_packets_that_were_known_late():
    band, slots = Band((868_100_000,), 10), np.arange(12_000)
    late = ((slots % 256 >= 48) & (slots % 256 < 92)).astype(np.int8)[:, None]
    corrections = [
        one
        for turn in range(0, 11_700, 256)
        for one in (
            Correction(turn + 49, 0, turn + 40, np.ones(8, np.int8)),
            Correction(turn + 93, 0, turn + 80, np.zeros(12, np.int8)),
        )
    ]
    advisor = Advisor(band, HORIZON, fixed_model().forecaster(band, HORIZON), Rules())
    advisor.advise(Block(0, late, corrections=tuple(corrections)))
    [sender] = default_features(advisor.forecaster).periods.senders(0)
    assert (sender.last_slot % 256, sender.length_slots) == pytest.approx((40, 40), abs=1)


class TestMode:
    def test_the_first_advice_is_cautious_however_sure_the_nets_are(self):
        modes = [advice.mode for advice in Bench(1, lambda _: 0.0002).feed(5000)]
        assert set(modes[:100]) == {Mode.TS}
        assert set(modes[-100:]) == {Mode.TR}

    def test_safe_frames_pay_for_riskier_ones_up_to_the_budget(self):
        chances = np.resize([0.0005] * 6 + [0.02] * 2 + [0.2] * 2, 30_010)
        cells = hits_at(chances[:30_000])
        share, rate = tr_results(Bench(1, lambda starts: chances[starts // 10]).feed(cells), cells)
        assert share == pytest.approx(0.8, abs=0.04)
        assert rate < 0.01

    @pytest.mark.parametrize("claimed", [0.0005, 0.03])
    def test_where_the_budget_cannot_be_met_the_advice_is_ts(self, claimed):
        cells = hits_at(np.full(10_000, 0.03))
        assert (
            tr_results(Bench(1, lambda _: claimed, calibrates=False).feed(cells), cells)[0] < 0.01
        )

    def test_tr_stops_when_the_band_fills_unforeseen_and_returns_when_it_empties(self):
        cells = hits_at(np.repeat([0, 0.1, 0], [3000, 1000, 20_000]))
        advice = Bench(1, lambda _: 0.002, calibrates=False).feed(cells)
        assert {a.mode for a in advice[2900:2990]} == {a.mode for a in advice[-100:]} == {Mode.TR}
        assert {a.mode for a in advice[3300:4000]} == {Mode.TS}

    def test_known_false_alarms_are_not_charged_to_the_budget(self):
        cells = (np.random.default_rng(0).random((200_000, 1)) < 0.002).astype(np.int8)
        told = Bench(1, lambda _: 0.001, errors={"false_alarm_rate": 0.002}).feed(cells)
        untold = Bench(1, lambda _: 0.001, calibrates=False).feed(cells)
        assert tr_results(told, cells)[0] > 0.9
        assert tr_results(untold, cells)[0] < 0.1

    @pytest.mark.parametrize(
        ("risk", "full_duplex", "mode"),
        [(0.49, False, Mode.TS), (0.5, False, Mode.WAIT), (0.999, True, Mode.TS)],
    )
    def test_only_a_full_duplex_radio_is_sent_into_a_likely_hit(self, risk, full_duplex, mode):
        assert Bench(1, lambda _: risk, full_duplex=full_duplex).feed(10)[0].mode == mode

    def test_a_run_of_luck_gives_no_tr_at_a_high_risk(self):
        assert {a.mode for a in Bench(1, lambda _: 0.05, calibrates=False).feed(30_000)} == {
            Mode.TS
        }

    def test_a_budget_of_zero_never_allows_tr(self):
        advice = Bench(1, lambda _: 0.0, collision_budget=0).feed(50_000)
        assert {one.mode for one in advice} == {Mode.TS}

    def test_a_frame_that_will_probably_start_busy_gets_wait_and_still_a_risk(self):
        advice = Bench(1, lambda _: 0.25, lambda _: 0.1).feed(10)[0]
        assert (advice.mode, advice.status, advice.risk) == (Mode.WAIT, Status.OK, 0.25)


class TestFallback:
    def test_the_duty_average_stands_in_for_as_long_as_the_nets_do_worse(self):
        chances = np.resize([0.0, 0.0, 0.0, 0.8], 9010)
        wrong_then_right = np.concatenate([np.roll(chances, 1)[:2000], chances[2000:]])
        advice = Bench(1, lambda starts: wrong_then_right[starts // 10]).feed(
            hits_at(chances[:9000])
        )
        assert all(a.fallback and a.risk == pytest.approx(0.2, abs=0.05) for a in advice[500:1990])
        assert not any(a.fallback for a in advice[-2000:])

    def test_nets_that_merely_match_the_average_are_kept(self):
        advice = Bench(1, lambda _: 0.1).feed(hits_at(np.full(10_000, 0.1)))
        assert not any(one.fallback for one in advice)


class TestChannel:
    @staticmethod
    def swapping(starts):
        return np.where(starts < 300, [0.1, 0.9, 0.95], [0.9, 0.1, 0.95])

    def test_without_a_hold_each_frame_takes_the_best(self):
        advice = Bench(3, self.swapping, hold_ms=0, calibrates=False).feed(500)
        assert [a.channel for a in advice] == [int(a.slot >= 300) for a in advice]

    def test_a_hold_delays_the_move_and_best_announces_it(self):
        advice = Bench(3, self.swapping, calibrates=False).feed(1500)
        assert [a.channel for a in advice] == [0] * 100 + [1] * 50
        assert advice[95].best == 1

    def test_noise_between_equal_channels_causes_no_move(self):
        noise = np.random.default_rng(0).uniform(0.2, 0.4, (3010, 4))
        advice = Bench(4, lambda starts: noise[starts[:, 0] // 10], calibrates=False).feed(30_000)
        assert len({a.channel for a in advice}) == 1

    @pytest.mark.parametrize("seed", range(3))
    def test_a_channel_with_safe_frames_beats_one_that_is_clear_more_often(self, seed):
        def risk(starts):
            return np.where(starts % 100 < 40, [0.05, 0.9], [0.05, 0.002])

        assert Bench(2, risk, tie_seed=seed, calibrates=False).feed(2000)[-1].channel == 1

    def test_devices_spread_over_equal_channels(self):
        firsts = {Bench(8, lambda _: 0.01, tie_seed=seed).feed(10)[0].channel for seed in range(24)}
        assert len(firsts) >= 6

    def test_keep_off_moves_at_once_and_expires(self):
        bench = Bench(2, lambda _: [0.01, 0.25], calibrates=False)
        assert bench.feed(100)[-1].channel == 0
        bench.order(KeepOff(0, 1900))
        advice = bench.feed(2500)
        assert [a.channel for a in advice] == [int(a.slot < 2000) for a in advice]

    def test_a_pinned_channel_is_kept_and_a_move_only_suggested(self):
        bench = Bench(2, lambda _: [0.01, 0.25], calibrates=False)
        bench.order(Pin(1))
        assert {(a.channel, a.best, a.risk) for a in bench.feed(3000)[100:]} == {(1, 0, 0.25)}
        bench.order(KeepOff(1, 200))
        assert {(a.channel, a.mode) for a in bench.feed(100)} == {(1, Mode.WAIT)}
        bench.order(Pin(None))
        assert bench.feed(10)[0].channel == 0

    def test_a_keep_off_is_reported_even_while_the_agent_is_blind(self):
        bench = Bench(2, lambda _: 0.01)
        bench.order(Pin(1))
        bench.order(KeepOff(1, 5000))
        assert bench.feed(100)[-1].keep_off_ms == 4880
        last = bench.feed(np.full((2000, 2), UNKNOWN, np.int8))[-1]
        assert (last.status, last.keep_off_ms) == (Status.STALE, 2880)

    def test_with_every_channel_forbidden_the_advice_is_wait(self):
        bench = Bench(2, lambda _: 0.01)
        for channel in (0, 1):
            bench.order(KeepOff(channel, 9999))
        assert {advice.mode for advice in bench.feed(500)} == {Mode.WAIT}


class TestStaleness:
    def test_nothing_is_advised_before_a_slot_is_known_or_a_second_after_the_last(self):
        bench, dark = Bench(1, lambda _: 0.01), np.full((1500, 1), UNKNOWN, np.int8)
        assert {(a.status, a.mode, a.risk) for a in bench.feed(dark[:300])} == {
            (Status.WARMUP, Mode.WAIT, None)
        }
        assert bench.feed(200)[0].status == Status.OK
        assert [a.status for a in bench.feed(dark)] == [Status.OK] * 99 + [Status.STALE] * 51

    def test_an_unheard_channel_is_never_advised_however_good_it_looks(self):
        bench = Bench(2, lambda _: [0.0, 0.4], calibrates=False)
        cells = np.tile(np.int8([UNKNOWN, BUSY]), (3000, 1))
        assert {(a.channel, a.best) for a in bench.feed(cells)} == {(1, 1)}
        bench.order(Pin(0))
        assert {(a.mode, a.status) for a in bench.feed(cells)} == {(Mode.WAIT, Status.STALE)}

    def test_a_gap_of_weeks_is_one_step_and_keeps_the_frames_in_place(self):
        bench, end = Bench(2, lambda _: 0.001), 2_000_005_003
        assert bench.feed(5000)[-1].mode == Mode.TR
        (gap,) = unknown_blocks(5000, end, 2)
        assert [(a.slot, a.status) for a in bench.advisor.advise(gap)] == [(end + 17, Status.STALE)]
        bench.now = end
        after = bench.feed(1000)
        assert (after[0].slot, after[0].mode, after[-1].mode) == (end + 27, Mode.TS, Mode.TR)

    def test_an_overload_is_named_while_it_lasts(self):
        bench = Bench(2, lambda _: 0.01)
        bench.feed(100)
        clipped = bench.feed(np.tile(np.int8([BUSY, UNKNOWN]), (55, 1)), Status.OVERLOAD)
        statuses = [a.status for a in clipped + bench.feed(25)]
        assert statuses == [Status.OVERLOAD] * 6 + [Status.OK] * 2
