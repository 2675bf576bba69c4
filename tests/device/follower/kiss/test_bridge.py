import logging
import re

import numpy as np
import pytest

from lullwatch_device.follower.kiss.air_time import BitRate
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_models.horizon import Horizon
from lullwatch_sim.api import simulate
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.wire import WiredAgent
from tests.device.follower.kiss.modems import (
    PERSISTENCE,
    SLOT_TIME,
    TX_DELAY,
    Channel,
    Modem,
    framed,
)
from tests.device.follower.kiss.rig import (
    LEAD_MS,
    PACKET_MS,
    Rig,
    Script,
    advice,
    blind,
    safe_every_200_ms,
)
from tests.support.bands import default_model

either_modem = pytest.mark.parametrize("is_meshcore", [False, True])


def rig_with(is_meshcore, fields=blind, channel=None, **settings):
    modem = Modem(channel or Channel(), lambda size: PACKET_MS, is_meshcore)
    rig = Rig(Script(fields), modem, is_meshcore=is_meshcore, **settings)
    rig.wait(3030)
    return rig


def packets(count):
    return [b"\0\xc0\xdb%d" % number for number in range(count)]


@either_modem
@pytest.mark.parametrize("size", [1, 120])
def test_a_packet_is_on_the_air_as_the_safe_frame_begins_whatever_its_size(is_meshcore, size):
    rig = rig_with(is_meshcore, safe_every_200_ms)
    rig.write(b"\0" + b"x" * size)
    rig.wait(500)
    (sent,) = rig.sent
    assert sent.start_ms == pytest.approx(3200 + LEAD_MS, abs=2)
    assert rig.is_blanked(sent)


@either_modem
@pytest.mark.parametrize("deadline_ms", [0, 50, 150])
def test_no_packet_is_held_past_its_deadline(is_meshcore, deadline_ms):
    rig = rig_with(is_meshcore, safe_every_200_ms, deadline_ms=deadline_ms)
    rig.write(b"\0x")
    rig.wait(500)
    assert rig.sent[0].end_ms <= 3030 + max(deadline_ms, PACKET_MS) + 2


@either_modem
def test_with_a_blind_agent_packets_go_at_once(is_meshcore):
    rig = rig_with(is_meshcore, lambda ms: safe_every_200_ms(ms) if ms < 3000 else blind(ms))
    for packet in packets(20):
        written_ms = rig.now_ms
        rig.write(packet)
        rig.wait(70)
        assert rig.sent[-1].start_ms == pytest.approx(written_ms, abs=2)


@either_modem
def test_everything_reaches_the_modem_unchanged_and_in_order(is_meshcore):
    rig = rig_with(is_meshcore, safe_every_200_ms)
    bodies = packets(40)
    bodies[5:5] = [b"\x06\x09retune", b"\x0f\x01"]
    rig.write(*bodies)
    rig.wait(5000)
    assert [one for one in rig.modem.given if one in bodies] == bodies
    assert [b"\0" + one.packet for one in rig.sent] == packets(40)
    assert all(map(rig.is_blanked, rig.sent))
    assert rig.counts == {"sent": 40}


@either_modem
def test_received_packets_pass_while_one_is_held(is_meshcore):
    rig = rig_with(is_meshcore, safe_every_200_ms)
    rig.write(b"\0held")
    rig.modem.hear(b"\xdb\xc0")
    rig.wait(1)
    assert (rig.received[0], rig.sent) == (b"\0\xdb\xc0", [])
    rig.is_read = False
    rig.modem.hear(b"unread")
    rig.wait(1)
    assert rig.counts == {"received": 1, "unread": 1}


@either_modem
def test_the_backoff_is_least_until_exit_and_then_as_the_application_wants(is_meshcore):
    rig = rig_with(is_meshcore)
    rig.write(b"\x01\x03", b"\x02\x40")
    rig.wait(10)
    tx_delay = 0 if is_meshcore else 3
    assert rig.modem.parameters == {TX_DELAY: tx_delay, PERSISTENCE: 255, SLOT_TIME: 0}
    rig.write(b"\0x")
    rig.wait(100)
    assert rig.sent[0].end_ms - rig.sent[0].start_ms == pytest.approx(PACKET_MS + 10 * tx_delay)
    assert rig.is_blanked(rig.sent[0])
    rig.close()
    assert rig.modem.parameters == {TX_DELAY: 3, PERSISTENCE: 0x40, SLOT_TIME: 10}


def test_a_plain_modem_gets_no_hardware_command_and_leaves_kiss_mode_restored():
    rig = rig_with(False, safe_every_200_ms)
    rig.write(b"\0x", b"\xff")
    rig.wait(500)
    rig.close()
    assert {one[0] for one in rig.modem.given} == {0, PERSISTENCE, SLOT_TIME, 0xFF}
    assert rig.modem.given[-3:] == [b"\x02\x3f", b"\x03\x0a", b"\xff"]


def test_a_packet_that_waited_behind_a_received_one_is_still_blanked():
    rig = rig_with(False, channel=Channel(lambda start_ms, length_ms: start_ms >= 3045))
    rig.write(b"\0x")
    rig.wait(15)
    rig.modem.hear(b"theirs")
    rig.wait(100)
    assert rig.sent[0].start_ms >= 3045
    assert rig.is_blanked(rig.sent[0])


def test_meshcore_is_asked_first_and_its_answers_go_only_to_who_asked():
    channel = Channel(lambda start_ms, length_ms: not 3000 < start_ms < 3100)
    rig = rig_with(True, lambda ms: advice(10), channel)
    rig.write(b"\0x")
    rig.wait(60)
    assert b"\0x" not in rig.modem.given
    assert rig.modem.given.count(b"\x06\x0e") > 2
    rig.write(b"\x06\x0e")
    rig.wait(500)
    assert rig.received == [b"\x06\xf8\x01", b"\x06\x8e\x00"]


def test_meshcore_gets_the_next_packet_only_when_it_says_that_the_last_has_gone():
    rig = rig_with(True)
    rig.modem.air_ms = lambda size: 7 * PACKET_MS
    rig.write(*packets(3))
    rig.wait(1000)
    assert rig.counts == {"sent": 3} and len(rig.sent) == 3  # noqa: PT018
    assert all(map(rig.is_blanked, rig.sent))


def test_a_meshcore_that_has_restarted_is_set_up_again():
    rig = rig_with(True)
    rig.modem.restart()
    rig.write(*packets(2))
    rig.wait(2500)
    assert rig.sent[0].start_ms > 3530
    assert rig.sent[1].start_ms - rig.sent[0].end_ms < 5


def test_a_meshcore_that_falls_silent_holds_nothing_up_for_good(caplog):
    rig = rig_with(True, lambda ms: advice(10))
    rig.modem.is_mute = True
    rig.write(*packets(2))
    rig.wait(6000)
    assert (len(rig.sent), rig.counts) == (2, {"failed": 2})
    assert "doesn't answer" in caplog.text


def test_meshcore_is_recognised_unasked():
    rig = Rig(modem=Modem(Channel(), lambda size: PACKET_MS, is_meshcore=True))
    rig.modem.hear(b"hello")
    rig.wait(10)
    rig.write(*packets(3))
    rig.wait(100)
    assert len(rig.sent) == 3


def test_what_meshcore_would_ignore_is_counted():
    rig = rig_with(True)
    rig.write(bytes(257), b"\0", b"\x10port 1", bytes(256))
    rig.wait(100)
    assert (rig.counts, len(rig.sent)) == ({"unsendable": 3, "sent": 1}, 1)


@either_modem
def test_packets_wait_for_an_unplugged_modem_which_is_set_up_again(is_meshcore):
    rig = rig_with(is_meshcore)
    rig.write(b"\x04\x01", *packets(3))
    rig.wait(10)
    rig.plug(False)
    rig.wait(60_000)
    rig.plug(True)
    rig.wait(2500)
    assert [b"\0" + one.packet for one in rig.sent] == packets(3)
    assert rig.counts == {"failed": 1, "sent": 2}
    assert rig.modem.parameters[PERSISTENCE] == 255
    assert rig.modem.given.count(b"\x04\x01") > 1


def test_every_drop_is_in_the_log_which_stays_short(caplog):
    rig = rig_with(False)
    rig.plug(False)
    for _ in range(600):
        rig.write(*packets(2))
        rig.bridge.from_application(b"\0bad\xdb\xc0", rig.now_ms)
        rig.wait(1000)
    rig.bridge.from_application(b"\0cut", rig.now_ms)
    rig.bridge.application_left()
    rig.close()
    assert rig.counts == {"queue_full": 1200 - 256, "malformed": 601, "stopped": 256}
    assert sum(map(int, re.findall(r"Dropped (\d+)", caplog.text))) == 1200 + 601
    assert sum(one.levelno == logging.WARNING for one in caplog.records) < 25


def test_a_keep_off_outlasts_the_deadline():
    rig = rig_with(False, lambda ms: advice(0, keep_off_s=1 if ms < 6000 else ""))
    rig.write(b"\0x")
    rig.wait(5000)
    assert 6000 <= rig.sent[0].start_ms < 7100


def test_the_duty_limit_holds_for_packets_of_any_length():
    air_time = BitRate(1200, 0)
    rig = Rig(modem=Modem(Channel(), air_time.ms), air_time=air_time, duty_permille=1)
    rig.write(bytes(1000), *[bytes(76), bytes(16)] * 20)
    rig.agent.lines_by = lambda time_ms: ()
    rig.wait(3_600_000)
    assert rig.counts["unsendable"] == 1
    assert 1800 < sum(one.end_ms - one.start_ms for one in rig.sent) <= 3600


@either_modem
def test_with_the_real_agent_far_fewer_packets_are_lost(is_meshcore):
    band, horizon = simulate("three", 45, seed=1), Horizon(PACKET_MS, 32)
    air, forecaster = Air(band), default_model().forecaster(band.band, horizon)
    agent = WiredAgent(Advisor(band.band, horizon, forecaster, Rules()), band, 115_200, 0)
    bridged, alone = (
        Modem(Channel(lambda *span: air.is_clear(0, *span)), lambda _: PACKET_MS, is_meshcore, 0)
        for _ in range(2)
    )
    rig = Rig(agent, bridged, is_meshcore=is_meshcore)
    rig.wait(10_000)
    for gap_ms in 30 + np.random.default_rng(0).exponential(170, 150):
        now_ms = rig.now_ms
        rig.write(bytes(60))
        alone.feed(framed(bytes(60)), now_ms)
        rig.wait(gap_ms)
        while now_ms < rig.now_ms:
            now_ms = alone.run(now_ms)
    rig.wait(500)
    ours, theirs = (np.mean([one.is_lost for one in each.channel.log]) for each in (bridged, alone))
    print(ours, theirs)
    assert len(rig.sent) == 150
    assert ours < 0.25 * theirs
