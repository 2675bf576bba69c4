"""The follower checks the advice against a control, and reports what it finds."""

import random

import pytest

from lullwatch_device.follower.steps import Outcome
from tests.device.follower.rig import Rig, advice

pytestmark = pytest.mark.kernel


def half_safe(start_ms):
    return advice(go="0,10,10,100" if start_ms % 40 < 20 else "0,10,600,100")


class Link(Rig):
    def __init__(self, seed):
        super().__init__(half_safe, seed=seed, retries=3)
        self.luck = random.Random(seed)

    def play(self, packets, loses_safe, loses_other):
        """Gives each reported try's kind, and the share of them that was lost."""

        def answer(exchange):
            chance = loses_safe if exchange.start_ms % 40 < 20 else loses_other
            return Outcome.LOST if self.luck.random() < chance else Outcome.DELIVERED

        self.answer, self.told = answer, []
        self.run(163 * packets, every_ms=163, deadline_ms=400)
        reports = [line.split(",") for _, line in self.told if line.startswith("PLWR")]
        return [one[-1] for one in reports], sum(one[2] == "0" for one in reports) / len(reports)

    @property
    def is_following(self):
        return [line for _, line in self.told if line.startswith("PLWS")][-1].endswith(",1")


@pytest.mark.parametrize("seed", range(3))
def test_it_stops_following_advice_that_misleads_and_returns_when_that_is_mended(seed):
    link = Link(seed)
    kinds, lost = link.play(500, 0.01, 0.6)
    assert link.is_following
    assert 0 < kinds.count("C") < len(kinds) / 20
    assert lost < 0.01 + (0.305 - 0.01) / 10  # The control costs under a tenth of the gain.

    link.play(300, 0.6, 0.01)
    kinds, _ = link.play(200, 0.6, 0.01)
    assert not link.is_following
    assert kinds.count("C") > 0.8 * len(kinds)

    link.play(200, 0.01, 0.6)
    assert link.play(100, 0.01, 0.6)[1] < 0.06
    assert link.is_following


def test_each_second_it_sums_up_the_packets_in_time_and_missed():
    rig = Rig(modem_checks=True)
    rig.offer(length_ms=30), rig.offer(deadline_ms=35), rig.offer(), rig.offer()
    rig.answer = lambda _: Outcome.LOST if len(rig.exchanges) == 3 else Outcome.DELIVERED
    summaries = [one for one in rig.run(2500).told if one[1].startswith("PLWS")]
    assert summaries == [(1000, f"PLWS,2,2,{30 + 40 + 50 + 60},0")]
