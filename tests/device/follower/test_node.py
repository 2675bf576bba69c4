"""The C node, against a base whose answers the test makes up."""

import pytest

from lullwatch_device.follower.node import SleepingNode, base_reply, base_request
from lullwatch_device.values.booking import BookingAnswer, BookingStatus
from lullwatch_models.errors import InputError

USUAL = {"id": 7, "period_ms": 60_000, "window_ms": 10_000, "exchange_ms": 100, "retries": 2}


class Rig:
    def __init__(self, error_ppm, now_ms=0, **options):
        self.node = SleepingNode(now_ms, **USUAL | {"clock_ppm": 20_000} | options)
        self.now_ms, self.pace, self.agent_offset_ms = now_ms, 1 + error_ppm / 1e6, 12_345
        self.booked_ms = None

    def report(self):
        """Returns how late it was, by the agent's clock, and the guard that it had asked for."""
        self.now_ms += self.node.sleep_ms(self.now_ms)
        true_ms = round(self.now_ms / self.pace)
        request = base_request(self.node.send(self.now_ms), 100, 50)
        result = self.booked_ms and (true_ms - self.booked_ms, self.guard_ms)
        start_ms, clock_ms = request.opens_ms + 3000, (true_ms + self.agent_offset_ms) % 2**16
        assert self.node.reply(
            base_reply(7, BookingAnswer(7, BookingStatus.OK, start_ms, 0, 0, clock_ms))
        )
        assert self.node.is_booked
        self.booked_ms, self.guard_ms = true_ms + start_ms, 3 + start_ms * request.clock_ppm / 1e6
        self.now_ms += 100
        return result


@pytest.mark.parametrize("error_ppm", [-19_000, 0, 10_000])
@pytest.mark.parametrize("period_ms", [60_000, 1_500_000])
def test_a_node_learns_its_timers_error_and_always_keeps_within_its_guard(error_ppm, period_ms):
    rig = Rig(error_ppm, now_ms=2**32 - 200_000, period_ms=period_ms)
    results = [rig.report() for _ in range(30)][1:]
    assert all(abs(late_ms) <= guard_ms for late_ms, guard_ms in results)
    assert rig.node.error_ppm == pytest.approx(error_ppm, abs=30)
    assert results[-1][1] < 3 + period_ms * 100e-6


def test_an_agents_restart_does_not_spoil_what_was_learnt():
    rig = Rig(10_000)
    for _ in range(5):
        rig.report()
    rig.agent_offset_ms += 20_000
    assert all(abs(rig.report()[0]) <= 3 for _ in range(4))


def test_with_no_replies_it_tries_in_every_window_at_times_that_vary():
    node, now_ms, tries_ms = SleepingNode(0, clock_ppm=20, **USUAL), 0, []
    while now_ms < 1_200_000:
        now_ms += node.sleep_ms(now_ms)
        node.send(now_ms)
        tries_ms.append(now_ms)
        now_ms += 100
        node.no_reply(now_ms)
    assert [at_ms // 60_000 for at_ms in tries_ms[:60]] == [n // 3 for n in range(60)]
    assert max(at_ms % 60_000 for at_ms in tries_ms) <= 10_000 - 100
    assert len({at_ms % 60_000 // 1000 for at_ms in tries_ms[::3]}) > 4


def test_it_passes_over_other_packets_and_a_time_far_outside_its_window():
    node = SleepingNode(0, clock_ppm=20, **USUAL)
    node.send(node.sleep_ms(0))
    answer = BookingAnswer(7, BookingStatus.OK, 3_000_000, 0, 0, 0)
    assert not any(map(node.reply, [b"", b"\x07", b"\x07\x00\x00", base_reply(8, None)]))
    assert node.reply(base_reply(7, answer))
    assert not node.is_booked
    assert 50_000 <= node.sleep_ms(10_000) <= 60_000


def test_a_window_longer_than_the_period_is_refused():
    with pytest.raises(InputError, match="window"):
        SleepingNode(0, clock_ppm=20, **USUAL | {"window_ms": 61_000})
