"""What the follower tells the agent, and what it never does."""

import random
from itertools import pairwise

import numpy as np
import pytest

from lullwatch_device.follower import steps
from lullwatch_device.follower.binding import QUEUE, Follower
from lullwatch_device.follower.steps import Outcome, Settings
from lullwatch_models.errors import InputError
from tests.device.follower.rig import Rig, advice, fault

pytestmark = pytest.mark.kernel
HOUR_MS = 3_600_000


def test_it_pins_every_second_and_reports_every_exchange():
    rig = Rig(channel=3, retries=1, turnaround_ms=1)
    rig.answer = lambda _: Outcome.LOST if len(rig.exchanges) == 1 else Outcome.DELIVERED
    rig.offer(length_ms=25)
    first, second = rig.run(2500).starts
    assert rig.told == [
        *((0, "PLWC,3"), (first, "PLWT,26"), (first + 25, "PLWR,3,0")),
        *((second, "PLWT,26"), (second + 25, "PLWR,3,1"), (1000, "PLWC,3")),
        *((1000, f"PLWS,1,0,{second + 25},0"), (2000, "PLWC,3")),
    ]
    assert rig.done == [Outcome.DELIVERED]


def test_a_packet_is_given_up_after_its_retries():
    rig = Rig(retries=3)
    rig.answer = lambda _: Outcome.LOST
    rig.offer(), rig.offer()
    assert (len(rig.run(500).exchanges), rig.done) == (8, [Outcome.LOST] * 2)


def test_a_modem_that_checks_for_itself_gets_its_packets_at_once_and_in_order():
    rig = Rig(modem_checks=True, retries=3)
    rig.answer = lambda _: Outcome.UNCONFIRMED
    assert [rig.offer(0, length) for length in range(1, QUEUE + 2)] == [True] * QUEUE + [False]
    rig.run(100)
    assert rig.starts == [sum(range(length)) for length in range(1, QUEUE + 1)]
    assert (rig.checks, rig.done) == ([], [Outcome.UNCONFIRMED] * QUEUE)
    assert not any(line.startswith("PLWR") for _, line in rig.told)


def test_a_packet_can_be_dropped_until_its_exchange_begins():
    rig = Rig(modem_checks=True)
    rig.offer(length_ms=5), rig.offer(length_ms=6)
    assert rig.follower.drop()
    assert not rig.run(2).follower.drop()
    assert [one.length_ms for one in rig.run(50).exchanges] == [6]
    assert not rig.follower.drop()


def test_its_own_keep_off_outlasts_any_deadline_and_is_repeated_to_the_agent():
    rig = Rig(lambda _: advice(mode="TR")).run(300)
    assert rig.follower.keep_off(0, 3, rig.now)
    assert 3300 <= rig.run(5000, every_ms=100).starts[0] <= 4300
    orders = [line for _, line in rig.told if line.startswith("PLWV")]
    assert orders == [f"PLWV,0,{ms}" for ms in (4000, 3000, 2000, 1000)]


def test_a_fifth_keep_off_is_refused_rather_than_forget_one():
    follower = Rig().follower
    assert [follower.keep_off(one, 9, 0) for one in (1, 2, 3, 4, 5, 2)] == [1, 1, 1, 1, 0, 1]
    assert follower.keep_off(3, 0, 0)
    assert follower.keep_off(5, 9, 0)


@pytest.mark.parametrize("word", [advice(mode="WAIT", keep_off_s=4), fault("STALE", 4)])
def test_the_agents_keep_off_holds_after_the_agent_has_died(word):
    rig = Rig(lambda start_ms: word if start_ms == 520 else None).run(501)
    assert 4520 <= rig.run(7000, every_ms=100).starts[0] <= 7000


def test_a_lifted_keep_off_ends_with_the_frame_whose_line_says_so():
    rig = Rig(lambda start_ms: advice(keep_off_s=60 if start_ms < 500 else ""))
    assert 500 <= rig.run(600, every_ms=100).starts[0] < 510


def test_a_keep_off_that_comes_during_the_check_stops_the_exchange():
    rig = Rig()
    rig.is_clear = lambda _: rig.follower.keep_off(0, 1, rig.now)
    rig.offer()
    assert rig.run(900).checks
    assert not rig.exchanges


def sent_flat_out(follower, now, end_ms, longest_ms):
    """Gives each exchange's start and length."""
    rng, sent = random.Random(now), []
    while now < end_ms:
        if not follower.queued:
            follower.offer(rng.randint(longest_ms // 8, longest_ms), 0, now)
        match follower.next(now):
            case steps.Idle(ms):
                now += ms
            case steps.Send(ms):
                sent.append((now, ms))
                now += ms
                follower.sent(Outcome.UNCONFIRMED, now)
    return sent


def fullest_hour_ms(sent):
    on_air = np.zeros(sent[-1][0] + 2 * HOUR_MS, dtype=np.int8)
    for start, ms in sent:
        on_air[HOUR_MS + start : HOUR_MS + start + ms] = 1
    total = on_air.cumsum(dtype=np.int32)
    return (total[HOUR_MS:] - total[:-HOUR_MS]).max()


def limited(permille, longest_ms, now):
    settings = Settings(packet_ms=longest_ms, seed=0, duty_permille=permille, modem_checks=True)
    return Follower(settings, now)


DUTIES = [(1, 1300), (10, 400), (100, 4000)]


@pytest.mark.parametrize(("permille", "longest_ms"), DUTIES)
def test_a_radio_that_remembers_spends_each_hours_allowance_at_once_and_no_more(
    permille, longest_ms
):
    allowance_ms, sent = permille * 3600, []
    for boot_ms, end_ms in pairwise([0, HOUR_MS // 3, HOUR_MS // 2, 2 * HOUR_MS]):
        follower = limited(permille, longest_ms, boot_ms)
        follower.resume(0, 0)
        for start, ms in sent:
            follower.resume(ms, (boot_ms - start - ms) // 1000)
        sent += sent_flat_out(follower, boot_ms, end_ms - longest_ms, longest_ms)
    at_once_ms = sum(ms for start, ms in sent if start < allowance_ms)
    assert allowance_ms - longest_ms < at_once_ms <= fullest_hour_ms(sent) <= allowance_ms
    assert sum(ms for _, ms in sent) > 2 * (allowance_ms - longest_ms)


@pytest.mark.parametrize(("permille", "longest_ms"), DUTIES)
def test_a_radio_that_forgets_spreads_it_out_so_that_a_restart_breaks_no_limit(
    permille, longest_ms
):
    follower, restart_ms = limited(permille, longest_ms, 0), 3 * HOUR_MS // 2
    sent = sent_flat_out(follower, HOUR_MS, restart_ms - longest_ms, longest_ms)
    follower = limited(permille, longest_ms, restart_ms)
    sent += sent_flat_out(follower, restart_ms, 3 * HOUR_MS, longest_ms)
    assert 0.6 < fullest_hour_ms(sent) / (permille * 3600) <= 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"packet_ms": 0}, "0 ms"),
        ({"packet_ms": 70_000}, "70000 ms"),
        ({"packet_ms": 1801, "duty_permille": 1}, "1801 ms"),
        ({"channel": -1}, "`channel` is -1"),
        ({"retries": 256}, "`retries` is 256"),
    ],
)
def test_impossible_settings_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Rig(**settings)


@pytest.mark.parametrize("length_ms", [-1, 0, 30_001, 65_546])
def test_an_impossible_packet_is_refused(length_ms):
    with pytest.raises(InputError, match=f"{length_ms} ms"):
        Rig().offer(length_ms=length_ms)
