"""The advisor beside a radio that transmits, and may report how that went."""

import numpy as np
import pytest

from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.values.advice import KeepOff, Mode, OnAir, Pin, Result
from lullwatch_models.horizon import Horizon
from tests.support.bands import Bench, band, blocks_of, comparable, default_model, simulated


def shipped(band, horizon):
    return Advisor(band, horizon, default_model().forecaster(band, horizon), Rules())


def play(advisor, heard, sends, lost=None):
    """A radio fills each frame that it `sends` in, if that starts idle. With `lost`, it reports."""
    frame, advice, sent = advisor.horizon.frame_slots, [], []
    for block in blocks_of(heard, [frame]):
        for one in advisor.advise(block):
            advice.append(one)
            if one.slot + frame <= len(heard) and sends(one) and not heard[one.slot, one.channel]:
                sent.append(one.slot)
                advisor.obey(OnAir(frame), one.slot)
                if lost:
                    advisor.obey(Result(one.channel, not lost(one)), one.slot + frame)
    return advice, np.array(sent)


def in_tr(advice):
    return advice.mode == Mode.TR


def by_chance(share):
    rng = np.random.default_rng(0)
    return lambda advice: advice.mode != Mode.WAIT and rng.random() < share


@pytest.mark.parametrize(("lead", "offset"), [(20, 101), (32, 161), (32, 251)])
def test_a_burst_that_joins_inside_filled_tr_frames_is_soon_avoided(lead, offset):
    slots = np.arange(105_000)
    busy = (slots % 300 < 30) | ((slots >= 45_000) & ((slots - offset) % 300 < 8))
    _, sent = play(shipped(band(1), Horizon(30, lead)), busy[:, None].astype(np.int8), in_tr)
    hit = busy.reshape(-1, 30).any(axis=1)
    later = hit[sent[sent >= 60_000] // 30]
    assert later.mean() <= 0.01
    assert (~later).sum() > 0.7 * (~hit[2000:]).sum()


def test_a_radio_that_fills_tr_frames_is_paused_at_every_phase_and_seldom():
    advice, _ = play(Bench(1, lambda _: 0.001).advisor, np.zeros((40_000, 1), np.int8), in_tr)
    paused = np.array([one.slot // 10 for one in advice[1000:] if not in_tr(one)])
    assert 0.05 < len(paused) / 3000 < 0.2
    assert len(set(paused % 30)) == 30


def test_a_radio_that_never_lets_the_agent_listen_gets_no_tr():
    bench = Bench(1, lambda _: 0.001)
    assert in_tr(bench.feed(5000)[-1])
    for _ in range(4):
        bench.order(OnAir(888))
        advice = bench.feed(900)
    assert {one.mode for one in advice} == {Mode.TS}


def test_a_lightly_loaded_radio_is_never_paused():
    quiet = np.zeros((20_000, 1), np.int8)
    advice, _ = play(Bench(1, lambda _: 0.001).advisor, quiet, by_chance(0.1))
    assert all(map(in_tr, advice[500:]))


class TestResults:
    QUIET = np.zeros((30_000, 2), np.int8)

    def test_losses_that_only_the_far_end_has_raise_the_risk_and_end_tr(self):
        bench, luck = Bench(2, lambda _: [0.001, 0.002]), np.random.default_rng(1)
        bench.order(Pin(0))
        advice, _ = play(bench.advisor, self.QUIET, by_chance(0.1), lambda _: luck.random() < 0.3)
        assert {(one.mode, one.best) for one in advice[1000:]} == {(Mode.TS, 1)}
        assert advice[-1].risk == pytest.approx(0.3, abs=0.08)

    def test_losses_that_were_forecast_change_nothing(self):
        bench, luck = Bench(2, lambda _: 0.2, calibrates=False), np.random.default_rng(1)
        advice, _ = play(bench.advisor, self.QUIET, by_chance(0.2), lambda _: luck.random() < 0.2)
        assert max(one.risk for one in advice) == pytest.approx(0.2)

    def test_results_count_without_on_air_lines(self):
        bench = Bench(2, lambda _: [0.001, 0.02], calibrates=False)
        for _ in range(40):
            last = bench.feed(100)[-1]
            bench.order(Result(0, delivered=False))
        assert last.channel == 1

    def test_the_timing_of_an_interferer_at_the_far_end_is_learnt(self):
        advisor = shipped(band(1), Horizon(10, 20))
        advice, _ = play(advisor, self.QUIET[:, :1], by_chance(0.3), lambda a: a.slot % 100 < 20)
        risks = np.array([one.risk for one in advice[-1003:-3]]).reshape(-1, 10).mean(axis=0)
        assert advice[-1003].slot % 100 == 0
        assert risks[:2].min() > 3 * np.median(risks[2:])

    def test_orders_time_on_air_and_results_are_counted(self):
        bench = Bench(2, lambda _: 0.01)
        for order in (OnAir(100), OnAir(300), Result(1, False), Result(1, True), Pin(1)):
            bench.order(order)
        bench.feed(10)
        link = bench.advisor.link
        assert link.orders == {"PLWT": 2, "PLWC": 1, "PLWV": 0, "PLWR": 2, "PLWS": 0}
        assert (link.on_air_s, link.delivered, link.collisions) == (pytest.approx(0.3), 1, 1)


def test_advice_under_timed_orders_ignores_block_size():
    recording = simulated("crowded", 5)

    def advice(sizes):
        advisor = shipped(recording.band, Horizon(10, 20))
        for slot in range(100, 4900, 47):
            advisor.obey(OnAir(10), slot + 0.5)
            advisor.obey(Result(2, slot % 3 > 0), slot + 11.5)
            advisor.obey(KeepOff(slot % 8, 100) if slot % 2 else Pin(slot % 3), slot + 20)
        blocks = blocks_of(recording.cells, sizes)
        return [comparable(one) for block in blocks for one in advisor.advise(block)]

    assert advice([7, 130, 1]) == advice([5000])
