"""Two followers that move a link, with any packets lost."""

import random

import pytest

from lullwatch_device.follower.steps import Outcome, Role
from tests.device.follower.rig import Rig, advice

pytestmark = pytest.mark.kernel
HOME = 2
APART_MS = 3 * 2000 + 1000
"""Three keep-alive intervals and a second, as docs/protocol.md says."""


class Pair:
    def __init__(self, best=lambda time_ms: 5, loses=lambda exchange: None):
        """`loses` gives "packet", "reply" or None."""
        self.near = Rig(self._agent, role=Role.MOVE, channel=HOME)
        self.far = Rig(boot_ms=123, role=Role.PEER, channel=HOME)
        self.best, self.loses, self.near.answer = best, loses, self._answer
        self.apart_ms = self.longest_apart_ms = 0

    def _agent(self, start_ms):
        pins = (line for _, line in reversed(self.near.told) if line.startswith("PLWC"))
        return advice(channel=int(next(pins, "PLWC,0")[5:]), best=self.best(start_ms))

    def _answer(self, exchange):
        lost, peer, accepted = self.loses(exchange), self.far.follower, True
        if lost == "packet" or self.far.channel != exchange.channel:
            return Outcome.LOST
        if exchange.announces is None:
            peer.heard(self.far.now)
        else:
            accepted = peer.announced(exchange.announces, self.far.now)
        self.far.wake()
        return Outcome.LOST if lost else Outcome.DELIVERED if accepted else Outcome.REFUSED

    def run(self, ms, every_ms=None):
        for _ in range(ms):
            self.near.run(1, every_ms)
            self.far.tick()
            self.apart_ms = 0 if self.near.channel == self.far.channel else self.apart_ms + 1
            self.longest_apart_ms = max(self.longest_apart_ms, self.apart_ms)
        return self

    @property
    def channels(self):
        return self.near.channel, self.far.channel

    @property
    def announcements(self):
        return [(e.channel, e.announces) for e in self.near.exchanges if e.announces is not None]


def test_both_ends_move_once_the_best_has_stood_for_a_second():
    pair = Pair(lambda time_ms: HOME if time_ms < 900 else 5).run(3000)
    assert (pair.channels, pair.announcements) == ((5, 5), [(HOME, 5)])
    assert 1900 <= pair.near.starts[0] < 2900
    assert [line for _, line in pair.near.told[-2:]] == [f"PLWR,{HOME},1,A", "PLWC,5"]
    assert not pair.far.told


def test_a_best_that_wavers_moves_nothing():
    assert not Pair(lambda time_ms: 3 + time_ms // 900 % 2).run(8000).announcements


def test_when_only_the_answer_is_lost_the_next_try_finds_the_peer():
    pair = Pair(loses=lambda exchange: "reply" if exchange.channel == HOME else None).run(3000)
    assert (pair.channels, pair.announcements) == ((5, 5), [(HOME, 5), (5, 5)])


def test_a_refusal_is_passed_on_to_the_agent_and_not_asked_again():
    pair = Pair()
    pair.far.follower.keep_off(5, 600, pair.far.now)
    assert (pair.run(9000).channels, pair.announcements) == ((HOME, HOME), [(HOME, 5)])
    assert any(line.startswith("PLWV,5,6") for _, line in pair.near.told)


@pytest.mark.parametrize(("every_ms", "keep_alives"), [(None, 3), (500, 0)])
def test_a_link_stays_away_from_home_on_its_data_or_else_on_keep_alives(every_ms, keep_alives):
    pair = Pair().run(12_000, every_ms)
    assert pair.announcements == [(HOME, 5)] + [(5, 5)] * keep_alives
    assert pair.channels == (5, 5)


def test_both_ends_go_home_from_a_jammed_channel():
    pair = Pair(lambda time_ms: 5 if time_ms < 3000 else HOME).run(2500)
    pair.loses = lambda exchange: "packet"
    assert pair.run(APART_MS).channels == (HOME, HOME)


@pytest.mark.parametrize("seed", range(4))
def test_with_any_packets_lost_the_ends_are_never_apart_for_longer_than_stated(seed):
    rng = random.Random(seed)
    pair = Pair(
        lambda time_ms: time_ms // 3100 % 4,
        lambda _: rng.choices([None, "packet", "reply"], [1, 1 + seed, 3])[0],
    )
    assert 0 < pair.run(45_000, every_ms=700).longest_apart_ms <= APART_MS
    pair.loses = lambda _: None
    assert len(set(pair.run(APART_MS).channels)) == 1


def test_a_link_that_has_nothing_to_send_stops_paying_for_keep_alives():
    pair = Pair().run(60_000)
    assert pair.channels == (HOME, HOME)
    assert len(pair.announcements) < 10


def test_moves_that_save_nothing_take_a_small_share_of_the_tries():
    rng = random.Random(0)
    pair = Pair(lambda ms: ms // 2500 % 4, lambda _: "packet" if rng.random() < 0.3 else None)
    assert len(pair.run(100_000, every_ms=100).announcements) < 0.08 * len(pair.near.exchanges)


def test_it_leaves_a_channel_that_loses_more_than_home_did_whatever_the_agent_says():
    rng = random.Random(0)
    pair = Pair(loses=lambda one: "packet" if one.channel == 5 and rng.random() < 0.5 else None)
    assert pair.run(8000, every_ms=50).channels == (HOME, HOME)
    assert any(line.startswith("PLWV,5,6") for _, line in pair.near.told)


def test_a_radio_that_goes_along_takes_the_advised_channel_and_leaves_the_pin_alone():
    rig = Rig(lambda start_ms: advice(channel=2 if start_ms < 1000 else 5), role=Role.ALONG).run(50)
    assert {
        (one.start_ms > 1000, one.channel) for one in rig.run(2000, every_ms=150).exchanges
    } == {(False, 2), (True, 5)}
    assert not any(line.startswith("PLWC") for _, line in rig.told)
