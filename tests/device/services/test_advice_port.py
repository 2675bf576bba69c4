import time
from contextlib import closing
from itertools import islice
from queue import SimpleQueue

import pytest

from lullwatch_device.services.advice_port import AdvicePort
from lullwatch_device.values.advice import Advice, Mode, Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.wire.advice_lines import AdviceLines
from lullwatch_models.horizon import Horizon
from tests.support.bands import band
from tests.support.command import Radio, sentence

ADVICE = Advice(0, Status.OK, Mode.TS, 0, 0, 0.1, 50)


def open_port(loop, name, on_bytes=lambda data: None):
    lines = AdviceLines(band(1), Horizon(10, 20), 115_200)
    return closing(AdvicePort(loop, name, lines, lambda _, data: on_bytes(data)).open_serial())


def test_a_replay_loses_no_line(loop):
    heard = bytearray()
    with open_port(loop, "loop://", heard.extend) as port:
        port.send([Outgoing(seq, ADVICE) for seq in range(500)])
    assert [int(line.split(b",")[1]) for line in heard.splitlines()] == list(range(500))


def test_a_late_report_is_dropped_and_the_next_is_sent(loop):
    with Radio() as radio, open_port(loop, radio.port) as port:
        now_s = time.monotonic()
        port.send([Outgoing(1, ADVICE, now_s - 1), Outgoing(2, ADVICE, now_s + 60)])
        assert next(radio.lines())[0] == "2"


def test_a_peer_that_never_reads_holds_nothing_up(loop, caplog):
    with Radio() as radio, open_port(loop, radio.port) as port:
        port.send([Outgoing(seq, ADVICE) for seq in range(20_000)])
    assert [record.getMessage()[:18] for record in caplog.records] == ["Nothing is reading"]


def test_a_port_that_is_unplugged_is_reopened(loop, tmp_path):
    link, received = tmp_path / "tty", SimpleQueue()
    first = Radio()
    link.symlink_to(first.port)
    with open_port(loop, str(link), received.put) as port, Radio() as second:
        link.unlink()
        first.__exit__()
        link.symlink_to(second.port)
        for seq in range(100):
            port.send([Outgoing(seq, ADVICE, time.monotonic() + 0.5)])
            if lines := list(islice(second.lines(patience_s=0.1), 1)):
                break
        assert int(lines[0][0]) >= seq - 5
        second.say("PLWC,3")
        assert sentence("PLWC,3").startswith(received.get(timeout=10))


@pytest.mark.realtime
def test_a_burst_of_live_advice_leaves_at_the_pace_of_the_wire(loop):
    with Radio() as radio, open_port(loop, radio.port) as port:
        start_s = time.monotonic() + 1
        port.send([Outgoing(seq, ADVICE, start_s) for seq in range(20)])
        starts_ms = [int(fields[4]) for fields in islice(radio.lines(), 20)]
    assert starts_ms[0] - starts_ms[-1] >= 19 * 44 * 10 / 115.2


def test_a_line_that_missed_its_turn_is_made_again_with_the_true_time(loop):
    with Radio() as radio, open_port(loop, radio.port) as port:
        start_s = time.monotonic() + 30

        def send_and_stall():
            port.send([Outgoing(seq, ADVICE, start_s) for seq in range(4)])
            time.sleep(0.2)

        loop.run(send_and_stall)
        lines = list(islice(radio.lines(), 4))
    assert [int(fields[0]) for fields in lines] == [0, 1, 2, 3]
    assert all(int(fields[4]) <= 29_800 for fields in lines[1:])
