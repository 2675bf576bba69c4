"""When the follower sends."""

import random
from collections import Counter
from itertools import pairwise
from statistics import mean

import pytest

from lullwatch_device.follower.steps import Outcome, Role
from tests.device.follower.rig import Rig, advice, fault
from tests.support.command import sentence

pytestmark = pytest.mark.kernel


def beat(start_ms):
    """Two frames in five are safe. None is ever TR, and none names a moment."""
    return advice(risk=50 if start_ms % 50 < 20 else 700)


def gap(start_ms, period_ms=50):
    """A gap that straddles two frames: only the starts from 6 to 8 ms into each period are safe."""
    if start_ms % period_ms:
        return advice(risk=900, go="0,10,900,100")
    return advice(risk=900, go="6,3,10,100,900")


def waits(rig, packets=200, **packet):
    """From each offer to its exchange, one packet at a time, once the history is full."""
    rig.run(700)
    offered = [rig.time_ms + 251 * number for number in range(packets)]
    for _ in offered:
        rig.offer(**packet)
        rig.run(251)
    return [start - at for start, at in zip(rig.starts, offered, strict=True)]


def unanswered(rig):
    """With no replies, there is no control."""
    rig.answer = lambda _: Outcome.UNCONFIRMED
    return rig


def test_it_sends_in_the_safe_frames_without_ever_being_given_tr():
    rig = unanswered(Rig(beat))
    assert max(waits(rig, 50)) < 50
    assert all(start % 50 < 12 for start in rig.starts)


def test_it_starts_at_the_advised_moment_within_a_frame():
    rig = unanswered(Rig(gap))
    assert max(waits(rig, 50)) < 53
    assert {start % 50 for start in rig.starts} == {6, 7, 8}


def test_it_waits_for_a_moment_that_keeps_its_cycle_if_that_comes_in_time():
    rig = unanswered(Rig(lambda start_ms: gap(start_ms, 200))).run(1030)
    rig.offer(deadline_ms=220)
    assert 1206 <= rig.run(220).starts[0] <= 1208


def test_a_check_that_is_just_too_early_for_a_narrow_gap_is_made_again():
    rig = Rig(lambda at: advice(go="6,1,10,100,900" if at % 50 == 0 else "0,10,900,100"))
    rig.is_clear = lambda time_ms: time_ms % 50 > 7
    rig.run(1020).offer()
    assert rig.run(100).checks == [1056, 1057, 1058]


@pytest.mark.parametrize(
    "agent",
    [
        lambda _: None,
        lambda _: fault(),
        lambda _: advice(risk=300),
        lambda start_ms: advice(risk=random.Random(start_ms).randint(90, 110)),
        lambda _: advice(risk=900, mode="WAIT"),
        lambda start_ms: advice(risk=900 * (start_ms % 20 == 0), channel=5),
    ],
    ids=["dead", "blind", "flat", "noise", "always WAIT", "of another channel"],
)
def test_with_no_use_for_advice_it_is_csma_ca(agent):
    """IEEE 802.15.4's first backoff is uniform from 0 to 7 units."""
    counts = Counter(waits(Rig(agent, packet_ms=8), 80))
    assert sorted(counts) == list(range(8))
    assert max(counts.values()) <= 20


@pytest.mark.parametrize(
    ("settings", "unit_ms"), [({"packet_ms": 2}, 0.25), ({"backoff_us": 320}, 0.32)]
)
def test_a_backoff_unit_may_be_less_than_a_millisecond(settings, unit_ms):
    assert mean(waits(Rig(**settings))) == pytest.approx(3.5 * unit_ms, rel=0.2)


def test_busy_checks_widen_the_backoff_to_32_units_and_nothing_is_sent():
    rig = Rig(packet_ms=8)
    rig.is_clear = lambda _: False
    rig.offer(deadline_ms=0)
    gaps = [later - at for at, later in pairwise(rig.run(20_000).checks)]
    assert [max(gaps[place::5]) for place in range(5)] == [15, 31, 31, 31, 7]
    assert not rig.exchanges


def test_no_backoff_outlasts_a_deadline_that_can_be_met():
    assert max(waits(Rig(packet_ms=80), 40, deadline_ms=90, length_ms=80)) <= 10


@pytest.mark.parametrize("repeater", [True, False])
def test_a_retry_leans_to_whichever_half_of_its_backoff_gets_through(repeater):
    def gap_ms(place):
        return rig.starts[place] - rig.starts[place - 1] - 16

    def answer(_):
        is_retry = len(rig.starts) > 1 and gap_ms(-1) < 20
        return Outcome.DELIVERED if is_retry and (gap_ms(-1) >= 8) == repeater else Outcome.LOST

    rig = Rig(packet_ms=16, retries=1)
    rig.answer = answer
    rig.run(30_000, every_ms=100, length_ms=16)
    assert rig.done[-200:].count(Outcome.DELIVERED) / 200 == pytest.approx(0.75, abs=0.1)


def test_it_does_not_wait_for_a_safe_spell_that_is_unlikely_to_come_in_time():
    rig = Rig(lambda start_ms: advice(risk=20 if start_ms < 200 else 400), retries=3).run(600)
    rig.offer(deadline_ms=60)
    assert rig.run(60).starts[0] < 610


@pytest.mark.parametrize("deadline_ms", [0, 15, 40, 200])
def test_it_leaves_time_for_a_retry_when_the_safe_frames_stop_coming(deadline_ms):
    rig = Rig(lambda start_ms: beat(start_ms) if start_ms < 1000 else advice(risk=700), retries=3)
    rig.run(1000).offer(deadline_ms)
    assert rig.run(300).starts[0] - 1000 <= max(deadline_ms - 20, 9)


def test_it_does_not_wait_with_time_that_a_packet_behind_needs():
    rig = Rig(gap, retries=3).run(1015)
    rig.offer(deadline_ms=1000), rig.offer(deadline_ms=35)
    assert rig.run(100).starts[1] + 10 <= 1015 + 35


@pytest.mark.parametrize("last_words", [None, fault()])
def test_a_waiting_packet_goes_when_the_agent_dies_or_goes_blind(last_words):
    rig = Rig(lambda start_ms: beat(start_ms) if start_ms < 1045 else last_words).run(1021)
    rig.offer(deadline_ms=10_000)
    assert 1021 < rig.run(100).starts[0] <= 1055


def test_a_late_line_is_timed_from_when_it_arrived():
    rig = Rig()
    for arrived_ms in range(0, 1000, 10):
        rig.run(arrived_ms + 7 - rig.time_ms)
        rig.follower.next(rig.now)
        rig.follower.feed(sentence(f"PLWA,0,{gap(arrived_ms + 20)}"), arrived_ms)
    rig.offer()
    assert 1006 <= rig.run(50).starts[0] <= 1008


def test_a_modem_gets_its_packet_a_turnaround_before_the_moment():
    rig = Rig(gap, turnaround_ms=5, modem_checks=True).run(1025)
    rig.offer()
    assert 1051 <= rig.run(50).starts[0] <= 1053
    assert rig.told[-2][1] == "PLWT,15,10"


def test_a_hopping_link_takes_each_frames_own_channel():
    rig = Rig(lambda start_ms: advice(channel=start_ms // 10 % 7), role=Role.HOP).run(100)
    rig.run(2000, every_ms=33, length_ms=4)
    assert len(rig.exchanges) > 50
    assert all(one.channel == one.start_ms // 10 % 7 for one in rig.exchanges)
    assert {line for _, line in rig.told if line.startswith("PLWC")} == {"PLWC,"}


def test_followers_on_the_same_advice_part_in_time():
    rigs = [Rig(beat, seed=seed).run(1025) for seed in range(20)]
    for rig in rigs:
        rig.offer(deadline_ms=1000)
    starts = Counter(rig.run(50).starts[0] for rig in rigs)
    assert set(starts) <= set(range(1050, 1060))
    assert max(starts.values()) <= 8


def test_hopping_followers_that_find_their_channel_taken_part_among_those_as_good():
    def channel_taken(seed):
        line = advice(channel=17, go=f"0,10,5,100,,{1 << 3 | 1 << 6}")
        rig = Rig(lambda _: line, role=Role.HOP, seed=seed).run(100)
        rig.is_clear = lambda _: len(rig.checks) > 1
        rig.offer()
        return rig.run(100).exchanges[0].channel

    assert {channel_taken(seed) for seed in range(20)} == {17, 19, 22}


@pytest.mark.parametrize(
    ("boot_ms", "eager"), [(0, True), (2**31 - 1500, False), (2**32 - 1500, False)]
)
def test_neither_the_clocks_wrap_nor_asking_more_often_changes_a_decision(boot_ms, eager):
    def play(boot_ms, eager):
        rig = Rig(beat, boot_ms, retries=2, duty_permille=300)
        rig.eager = eager
        rig.is_clear = lambda time_ms: time_ms % 70 > 15
        rig.answer = lambda one: Outcome.LOST if one.start_ms % 3 == 0 else Outcome.DELIVERED
        rig.run(4000, every_ms=47)
        return rig.exchanges, rig.checks, rig.told

    assert play(boot_ms, eager) == play(0, False)
    assert len(play(0, False)[0]) > 80


@pytest.mark.parametrize("idle_ms", [2**31 - 1, 2**31, 3 * 2**30, 2**32, 2**32 + 5, 2**34])
def test_after_an_idle_spell_of_any_length_old_advice_and_keep_offs_are_over(idle_ms):
    rig = Rig(gap).run(1015)
    rig.follower.keep_off(0, 60_000, rig.now)
    rig.agent, rig.boot_ms = lambda _: None, idle_ms
    rig.offer()
    assert rig.run(20).starts[0] < 1025
