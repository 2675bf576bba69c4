"""The bridge's state machine, with mock modems in simulated time."""

import logging
import re
import struct
from dataclasses import replace

import numpy as np
import pytest

from lullwatch_device.follower.kiss.air_time import BitRate, Fixed, LoRa
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_models.horizon import Horizon
from lullwatch_sim.api import simulate
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.wire import WiredAgent
from tests.device.follower.kiss.modems import (
    BYTE_MS,
    PERSISTENCE,
    SLOT_TIME,
    TX_DELAY,
    Channel,
    LoRaPrs,
    MeshCore,
    Modem,
    RNode,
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
from tests.support.bands import fixed_model

either_make = pytest.mark.parametrize("make", [Modem, MeshCore])
START_MS = 3060
TX_DONE = b"\x06\xf8\x01"
NARROW = LoRa(8, 62_500, 8, 32)
SET_NARROW = b"\x06\x09" + struct.pack("<IIBB", 869_618_000, 62_500, 8, 8)


def rig_with(make, fields=blind, channel=None, cable=None, **settings):
    air_time = settings.get("air_time")
    air_ms = air_time.ms if air_time else lambda size: PACKET_MS
    modem = make(channel or Channel(), air_ms, **cable or {})
    rig = Rig(Script(fields), modem, **{"is_meshcore": make is MeshCore} | settings)
    rig.wait(START_MS)
    return rig


def real_agent(air, horizon):
    band = air.recording.band
    advisor = Advisor(band, horizon, fixed_model().forecaster(band, horizon), Rules())
    return WiredAgent(advisor, air, 115_200, 0)


def packets(count):
    return [b"\0\xc0\xdb%d" % number for number in range(count)]


def kept_off(ms):
    return advice(0, keep_off_s=1 if ms < 6000 else "")


# Timing


@pytest.mark.parametrize("byte_ms", [0, BYTE_MS])
def test_before_it_is_measured_a_long_packet_fits_a_tight_gap_over_a_uart_or_usb(byte_ms):
    """The neighbour is on for 60 ms in 110, and the modem can't hear it."""
    busy = np.arange(30_000) % 110 < 60
    recording = replace(simulate("three", 30), cells=busy[:, None].astype(np.int8), truth=None)
    modem = Modem(Channel(), lambda size: 30, byte_ms=byte_ms)
    rig = Rig(real_agent(Air(recording), Horizon(30, 60)), modem, air_time=Fixed(30), packet_ms=30)
    rig.wait(8000)
    for gap_ms in np.random.default_rng(0).uniform(150, 300, 40):
        rig.write(bytes(231))
        rig.wait(gap_ms)
    rig.wait(600)
    assert len(rig.sent) == 40
    but_for_2_ms = (slice(round(one.start_ms) + 2, round(one.end_ms) - 2) for one in rig.sent)
    assert sum(busy[span].any() for span in but_for_2_ms) <= 2
    assert all(map(rig.is_blanked, rig.sent))


@pytest.mark.parametrize(
    "cable", [{}, {"byte_ms": 0}, {"start_ms": 9}, {"byte_ms": 0, "start_ms": 15}], ids=str
)
@pytest.mark.parametrize("witness", ["TxDone", "ack", "receiver"])
def test_once_its_delay_is_measured_a_packet_starts_as_the_safe_frame_does(witness, cable):
    rig = rig_with(
        MeshCore if witness == "TxDone" else Modem, safe_every_200_ms, cable=cable, deadline_ms=5000
    )
    rig.hears_itself = witness == "receiver"
    for number in range(14):
        head = bytes([0x0C, 0, number]) if witness == "ack" else b"\0"
        rig.write(head + b"x" * (200 if number % 2 else 20))
        rig.wait(400)
    for sent in rig.sent[-4:]:
        assert sent.start_ms % 200 == pytest.approx(LEAD_MS + 1, abs=2.5)
        assert rig.is_blanked(sent)
    assert rig.counts == {"sent": 14}


@pytest.mark.parametrize("hears_itself", [True, False])
def test_what_a_restarting_modem_misses_is_dropped_if_our_receiver_can_tell(hears_itself):
    rig = rig_with(Modem)
    rig.hears_itself = True
    for number, packet in enumerate(packets(30)):
        if number == 15:
            rig.modem.restart()
            rig.modem.deaf_until_ms, rig.hears_itself = rig.now_ms + 1900, hears_itself
        rig.write(packet)
        rig.wait(500)
    rig.wait(2000)
    assert len(rig.sent) == (29 if hears_itself else 26)
    assert rig.counts == ({"sent": 29, "failed": 1} if hears_itself else {"sent": 30})
    assert (rig.modem.parameters[PERSISTENCE] == 255) == hears_itself


def test_each_packet_counts_once_toward_those_sent_in_time_however_long_it_was_held():
    rig = rig_with(Modem, lambda start_ms: advice(800) if start_ms % 900 < 600 else blind(0))
    for packet in packets(20):
        rig.write(packet)
        rig.wait(730)
    assert (rig.link.in_time, rig.link.missed) == (20, 0)
    rig.plug(False)
    rig.write(b"\0late")
    rig.plug(True)
    rig.wait(START_MS)
    assert (rig.link.in_time, rig.link.missed) == (20, 1)


def test_packets_wait_for_a_board_whose_rom_says_that_it_has_restarted():
    rig = rig_with(Modem)
    rig.modem.restart()
    rig.modem.deaf_until_ms = rig.now_ms + 1900
    rig.modem.output = banner = b"ets Jul 29 2019 12:21:46\r\n\r\nrst:0xf (RTCWDT_BROWN_OUT_RESET)"
    for packet in packets(8):
        rig.wait(400)
        rig.write(packet)
    rig.wait(1000)
    assert (len(rig.sent), rig.counts, rig.read) == (8, {"sent": 8}, banner)
    assert rig.modem.parameters[PERSISTENCE] == 255


def test_the_receiver_shows_a_txdelay_that_nobody_told_of():
    rig = rig_with(Modem, cable={"tx_delay": 30})
    rig.hears_itself = True
    for packet in packets(5):
        rig.write(packet)
        rig.wait(600)
    assert [rig.is_blanked(one) for one in rig.sent] == [False] * 3 + [True] * 2


@pytest.mark.parametrize(("commands", "keying_ms"), [((), 400), ((b"\x01\x05", b"\x04\x01"), 60)])
def test_a_voice_radio_is_keyed_for_dire_wolfs_times_unless_others_are_set(commands, keying_ms):
    rig = rig_with(Modem, air_time=BitRate(1200, 4), has_voice_radio=True)
    rig.write(*commands, bytes(61))
    rig.wait(1000)
    ((first_ms, end_ms),) = rig.blanked
    assert end_ms - first_ms == pytest.approx(keying_ms + 427, abs=8)


@either_make
@pytest.mark.parametrize("deadline_ms", [0, 50, 150])
def test_no_packet_is_held_past_its_deadline(make, deadline_ms):
    rig = rig_with(make, safe_every_200_ms, deadline_ms=deadline_ms)
    rig.write(b"\0x")
    rig.wait(500)
    assert rig.sent[0].end_ms <= START_MS + max(deadline_ms, PACKET_MS) + 2


@either_make
def test_with_a_blind_agent_packets_go_at_once(make):
    rig = rig_with(make, lambda ms: safe_every_200_ms(ms) if ms < 3000 else blind(ms))
    for packet in packets(20):
        written_ms = rig.now_ms
        rig.write(packet)
        rig.wait(70)
        assert rig.sent[-1].start_ms == pytest.approx(written_ms, abs=2)


def test_a_packet_that_waited_behind_a_received_one_is_still_blanked():
    rig = rig_with(Modem, channel=Channel(lambda start_ms, length_ms: start_ms >= START_MS + 15))
    rig.write(b"\0x")
    rig.wait(15)
    rig.modem.hear(b"theirs")
    rig.wait(100)
    assert rig.sent[0].start_ms >= START_MS + 15
    assert rig.is_blanked(rig.sent[0])


def test_the_duty_limit_holds_for_packets_of_any_length():
    rig = rig_with(Modem, air_time=BitRate(1200, 0), duty_permille=1)
    rig.write(bytes(1000), *[bytes(76), bytes(16)] * 20)
    rig.agent.lines_by = lambda time_ms: ()
    rig.wait(3_600_000 - START_MS)
    assert rig.counts["unsendable"] == 1
    assert 1800 < sum(one.end_ms - one.start_ms for one in rig.sent) <= 3600


@either_make
@pytest.mark.parametrize("idle_ms", [2**31 - 2000, 2**31, 2**32 - 2000, 2**32])
def test_after_an_idle_spell_across_any_wrap_packets_are_timed_as_before(make, idle_ms):
    rig = rig_with(make, kept_off, has_uart=True, deadline_ms=5000)
    rig.now_ms += idle_ms
    rig.agent = Script(safe_every_200_ms, first_ms=200 * (int(rig.now_ms) // 200 + 1))
    for packet in packets(5):
        rig.wait(600)
        rig.write(packet)
    rig.wait(600)
    assert [one.start_ms % 200 for one in rig.sent] == pytest.approx([LEAD_MS] * 5, abs=7)


@either_make
def test_with_the_real_agent_far_fewer_packets_are_lost(make):
    air = Air(simulate("three", 45, seed=1))
    agent = real_agent(air, Horizon(PACKET_MS, 32))
    bridged, alone = (
        make(Channel(lambda *span: air.is_clear(0, *span)), lambda _: PACKET_MS, 0)
        for _ in range(2)
    )
    rig = Rig(agent, bridged, is_meshcore=make is MeshCore)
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
    assert len(rig.sent) == 150
    assert ours < 0.25 * theirs


# A cable


@either_make
def test_packets_reach_the_modem_unchanged_and_in_order(make):
    rig = rig_with(make, safe_every_200_ms)
    rig.write(*packets(40))
    rig.wait(5000)
    assert [b"\0" + one.packet for one in rig.sent] == packets(40)
    assert all(map(rig.is_blanked, rig.sent))
    assert rig.counts == {"sent": 40}


def test_all_else_passes_at_once_both_ways_while_packets_keep_off():
    rig = rig_with(Modem, kept_off)
    held = [b"\0plain", b"\x80smack", b"\x20flexnet", b"\x0c\0\1acked"]
    others = framed(b"\x10port 1", b"\x13\x05", b"\x06TNC:") + b"\r\n" + framed(b"\x1c\0\2port 1")
    said = b"Lora TNC\r\ncmd:" + framed(b"\0\xdb\xc0") + b"\r\n" + framed(b"\x1c\0\2", b"\x10x")
    rig.modem.raw, rig.modem.output = b"", said
    rig.bridge.from_application(framed(*held) + others, rig.now_ms)
    rig.wait(1)
    assert (rig.modem.raw, rig.read) == (others, said)
    assert rig.counts == {"sent": 2, "received": 2}
    rig.wait(5000)
    assert [one for one in rig.modem.given if one in held] == held
    assert 6000 <= rig.sent[0].start_ms < 7100


def test_the_watched_radio_may_be_on_another_port():
    rig = rig_with(Modem, kept_off, tnc_port=1)
    rig.write(b"\x10held", b"\0passes")
    rig.wait(100)
    assert rig.modem.given[-3:] == [b"\x12\xff", b"\x13\x00", b"\0passes"]


def test_the_set_up_follows_the_switch_to_kiss_and_is_undone_before_the_return():
    rig = rig_with(Modem, safe_every_200_ms)
    rig.bridge.from_application(b"KISS ON\rRESTART\r", rig.now_ms)
    assert rig.modem.raw.endswith(b"KISS ON\rRESTART\r")
    rig.modem.restart()
    rig.modem.deaf_until_ms, rig.modem.raw = rig.now_ms + 1500, b""
    rig.bridge.from_application(framed(b"\0x", b"\xff") + b"\x03MON ON\r", rig.now_ms)
    rig.wait(60_000)
    rig.close()
    frames = b"\x02\xff", b"\x03\0", b"\0x", b"\x02\x3f", b"\x03\x0a", b"\xff"
    assert rig.modem.raw == framed(*frames) + b"\x03MON ON\r"


def test_every_drop_is_in_the_log_which_stays_short(caplog):
    rig = rig_with(Modem)
    rig.plug(False)
    for _ in range(600):
        rig.write(*packets(2))
        rig.bridge.from_application(b"\0bad\xdb\xc0", rig.now_ms)
        rig.wait(1000)
    rig.bridge.from_application(b"\0cut", rig.now_ms)
    rig.close()
    assert rig.counts == {"queue_full": 1200 - 256, "malformed": 601, "stopped": 256}
    assert sum(map(int, re.findall(r"Dropped (\d+)", caplog.text))) == 1200 + 601
    assert sum(one.levelno == logging.WARNING for one in caplog.records) < 25


@either_make
@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_each_packet_goes_once_or_is_counted(make, seed):
    rig, rng, written = rig_with(make, safe_every_200_ms), np.random.default_rng(seed), []
    for action in rng.choice(5, 300, p=[0.7, 0.1, 0.1, 0.07, 0.03]):
        if action == 0:
            written.append(b"%d" % len(written))
            rig.write(b"\0" + written[-1])
        elif action == 1:
            rig.write([b"\x01\x01", b"\x06\x0e", b"\xff"][rng.integers(3)])
        elif action == 2:
            rig.modem.hear(b"theirs")
        elif rig.is_plugged == (action == 4):
            rig.plug(not rig.is_plugged)
        rig.wait(rng.exponential(80))
    rig.close()
    went, counts = [one.packet for one in rig.sent], rig.frame_counts.by_outcome
    assert went == [one for one in written if one in went]
    assert counts["sent"] - 1 <= len(went) <= counts["sent"] + counts["failed"]
    assert counts["sent"] + counts["failed"] + counts["stopped"] >= len(written)


# Modems that come and go


@either_make
def test_the_backoff_is_least_until_exit_and_then_as_the_application_wants(make):
    rig = rig_with(make)
    rig.write(b"\x01\x03", b"\x02\x40")
    rig.wait(10)
    tx_delay = 0 if make is MeshCore else 3
    assert rig.modem.parameters == {TX_DELAY: tx_delay, PERSISTENCE: 255, SLOT_TIME: 0}
    rig.write(b"\0x")
    rig.wait(100)
    assert rig.sent[0].end_ms - rig.sent[0].start_ms == pytest.approx(PACKET_MS + 10 * tx_delay)
    assert rig.is_blanked(rig.sent[0])
    rig.close()
    assert rig.modem.parameters == {TX_DELAY: 3, PERSISTENCE: 0x40, SLOT_TIME: 10}


@either_make
def test_nothing_is_lost_to_a_board_that_is_deaf_after_its_port_is_opened(make):
    rig = Rig(modem=make(Channel(), lambda size: PACKET_MS), is_meshcore=make is MeshCore)
    rig.modem.deaf_until_ms = 2000
    rig.write(b"\x04\x00", *packets(3))
    rig.wait(2600)
    assert (len(rig.sent), rig.counts) == (3, {"sent": 3})
    assert {b"\x02\xff", b"\x04\x00"} <= set(
        rig.modem.given[: rig.modem.given.index(packets(1)[0])]
    )


@either_make
def test_packets_wait_for_an_unplugged_modem_which_is_set_up_again(make):
    rig = rig_with(make)
    rig.write(b"\x04\x01", *packets(3))
    rig.wait(10)
    rig.plug(False)
    rig.wait(60_000)
    rig.plug(True)
    rig.wait(START_MS)
    assert [b"\0" + one.packet for one in rig.sent] == packets(3)
    assert rig.counts == {"failed": 1, "sent": 2}
    assert rig.modem.parameters[PERSISTENCE] == 255
    assert rig.modem.given.count(b"\x04\x01") > 1


def test_a_modem_that_restarts_unseen_is_set_up_again_but_not_for_each_packet():
    rig = rig_with(Modem)
    rig.write(b"\x01\x02")
    rig.wait(10)
    rig.modem.restart()
    for packet in packets(25):
        rig.write(packet)
        rig.wait(1000)
    assert rig.modem.parameters == {TX_DELAY: 2, PERSISTENCE: 255, SLOT_TIME: 0}
    rig.wait(600_000)
    assert rig.modem.given.count(b"\x02\xff") == 3


def test_a_packet_that_the_modem_may_not_have_had_is_not_counted_as_sent():
    rig = rig_with(Modem)
    rig.is_flushed = False
    rig.write(b"\x10port 1", *packets(3))
    rig.wait(10_000)
    rig.plug(False)
    rig.close()
    assert rig.counts == {"failed": 2, "stopped": 2}


def test_half_a_frame_from_a_modem_that_restarts_never_reaches_the_application():
    rig = rig_with(Modem)
    rig.modem.output = b"\xc0\0hal"
    rig.wait(2500)
    rig.modem.hear(b"whole")
    rig.wait(1)
    assert (rig.received, rig.counts) == ([b"\0whole"], {"malformed": 1, "received": 1})


def test_a_banner_passes_though_the_noise_of_a_restart_held_a_fend():
    rig = rig_with(Modem)
    rig.modem.output = said = b"\xfe\xc0\x9cLoRa TNC\r\ncmd:"
    rig.wait(2500)
    assert (rig.read, rig.counts) == (said, {})


# MeshCore


def test_meshcore_is_asked_first_and_its_answers_go_only_to_who_asked():
    channel = Channel(lambda start_ms, length_ms: not 3000 < start_ms < START_MS + 80)
    rig = rig_with(MeshCore, lambda ms: advice(10), channel)
    rig.write(b"\0x")
    rig.wait(60)
    assert b"\0x" not in rig.modem.given
    assert rig.modem.given.count(b"\x06\x0e") > 2
    rig.write(b"\x06\x0e")
    rig.wait(500)
    assert rig.read == framed(b"\x06\x8e\x01", TX_DONE)


def test_meshcore_gets_the_next_packet_only_when_it_says_that_the_last_has_gone():
    rig = rig_with(MeshCore)
    rig.modem.air_ms = lambda size: 7 * PACKET_MS
    rig.write(*packets(5))
    rig.wait(1000)
    assert (rig.counts, len(rig.sent)) == ({"sent": 5}, 5)
    assert all(map(rig.is_blanked, rig.sent))


@pytest.mark.parametrize("earlier_ms", [8, 500])
def test_a_packet_that_meshcore_refuses_goes_after_the_earlier_one(earlier_ms):
    rig = rig_with(MeshCore)
    rig.modem.air_ms = lambda size: earlier_ms if size == 7 else PACKET_MS
    rig.modem.feed(framed(b"\0earlier"), rig.now_ms)
    rig.write(b"\0x")
    rig.wait(1000)
    assert [one.packet for one in rig.sent] == [b"earlier", b"x"]
    assert (rig.received, rig.counts) == ([TX_DONE], {"sent": 1})


def test_busy_from_meshcores_full_output_queue_sends_nothing_twice():
    rig = rig_with(MeshCore)
    rig.write(b"\0x")
    rig.wait(5)
    rig.modem.say(b"\xf1\x07")
    rig.wait(1000)
    assert (len(rig.sent), rig.received, rig.counts) == (1, [TX_DONE], {"sent": 1})


@pytest.mark.parametrize("risk", [10, 900])
def test_txdone_comes_within_5_s_on_a_channel_that_is_never_clear(risk):
    jammed = Channel(lambda *span: False)
    rig = rig_with(MeshCore, lambda ms: advice(risk), jammed, air_time=NARROW, packet_ms=740)
    rig.write(bytes(65))
    rig.wait(4900)
    assert rig.received == [TX_DONE]


def test_the_air_time_follows_the_applications_radio_settings(caplog):
    rig = rig_with(MeshCore, channel_hz=868_100_000)
    rig.write(SET_NARROW, bytes(65))
    rig.wait(10)
    assert rig.blanked[0][1] - rig.blanked[0][0] == pytest.approx(NARROW.ms(64), abs=8)
    assert "869.618 MHz" in caplog.text


@pytest.mark.parametrize("how", ["unplugged", "while idle", "just before a packet", "and is deaf"])
def test_a_meshcore_that_restarts_gets_the_applications_settings_back_unseen(how):
    rig = rig_with(MeshCore, lambda ms: advice(10), air_time=NARROW, packet_ms=740)
    rig.write(SET_NARROW, b"\x06\x0a\x0e")
    rig.wait(100)
    rig.modem.restart()
    rig.modem.deaf_until_ms = rig.now_ms + 1500 * (how == "and is deaf")
    if how == "unplugged":
        rig.plug(False)
        rig.plug(True)
    if how != "while idle":
        rig.write(b"\0x")
    rig.wait(21_000 if how == "while idle" else 3000)
    assert (rig.modem.radio, rig.modem.power) == (SET_NARROW[2:], b"\x0e")
    assert rig.received == [b"\x06\xf0"] * 2 + [TX_DONE] * (how != "while idle")
    assert b"\0x" not in rig.modem.given[: len(rig.modem.given) - 1]


def test_a_late_txdone_shows_that_meshcore_has_its_backoff_back():
    rig = rig_with(MeshCore)
    rig.modem.restart()
    rig.write(*packets(2))
    rig.wait(2500)
    assert rig.sent[0].start_ms > START_MS + 500
    assert rig.sent[1].start_ms - rig.sent[0].end_ms < 5


def test_a_meshcore_that_falls_silent_holds_nothing_up_for_good(caplog):
    rig = rig_with(MeshCore, lambda ms: advice(10))
    rig.modem.is_mute = True
    rig.write(*packets(2))
    rig.wait(10_000)
    assert (len(rig.sent), rig.counts) == (2, {"failed": 2})
    assert "doesn't answer" in caplog.text


def test_meshcore_is_recognised_unasked_and_no_other_modem_gets_its_commands():
    plain, meshcore = rig_with(Modem), rig_with(MeshCore, is_meshcore=False)
    for rig in (plain, meshcore):
        rig.modem.hear(b"hello")
        rig.wait(10)
        rig.write(*packets(3))
        rig.wait(100)
        assert len(rig.sent) == 3
    assert not any(one[0] == 6 for one in plain.modem.given)


def test_what_meshcore_would_ignore_is_counted():
    rig = rig_with(MeshCore)
    rig.write(bytes(257), b"\0", b"\x10port 1", bytes(256))
    rig.wait(100)
    assert (rig.counts, len(rig.sent)) == ({"unsendable": 3, "sent": 1}, 1)


# RNode


def test_asking_for_an_rnode_restarts_no_other_modem_and_costs_it_no_setting():
    rig = rig_with(LoRaPrs)
    assert (rig.modem.restarts, rig.modem.parameters) == (0, {1: 0, 2: 255, 3: 0})


def test_an_rnodes_power_is_only_ever_what_its_application_sets():
    rig = rig_with(RNode)
    rig.write(b"\0before any setting", b"\x08\x73", b"\x03\x11", b"\x50\0", b"\0after")
    rig.wait(60_000)
    assert (rig.modem.powers_dbm, rig.received) == ([17], [b"\x08\x46", b"\x03\x11"])
    rig.plug(False)
    rig.plug(True)
    rig.wait(3000)
    rig.close()
    assert (rig.modem.powers_dbm, rig.counts) == ([17], {"sent": 2})


def test_an_rnode_that_starts_too_slowly_to_be_asked_is_known_by_its_first_words():
    rig = Rig(modem=RNode(Channel(), lambda size: PACKET_MS))
    rig.modem.deaf_until_ms = 4000
    rig.wait(4000)
    rig.modem.output = framed(b"\x55\xf8")
    for packet in packets(30):
        rig.wait(1000)
        rig.write(packet)
    rig.wait(1000)
    rig.close()
    assert (rig.modem.powers_dbm, len(rig.sent)) == ([], 30)
