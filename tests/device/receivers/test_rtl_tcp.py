"""Reaching an rtl_tcp server. `test_live` covers what follows."""

import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle

import numpy as np
import pytest

from lullwatch_device.receivers import supervisor
from lullwatch_device.receivers.remote import inflow, rtl_tcp
from lullwatch_device.receivers.timing import rate_check
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError, RunError
from tests.device.receivers.listening import RATE_HZ, Listener, supervised


@pytest.fixture
def port():
    """A bound loopback socket that does not listen yet, and its URL."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        bound.settimeout(10)
        yield bound, f"rtl_tcp://127.0.0.1:{bound.getsockname()[1]}"


@pytest.mark.parametrize(
    "rest", ["", ":1234", "127.0.0.1:port", "127.0.0.1:70000", "127.0.0.1:0", "[::1", "a..b"]
)
def test_a_malformed_address_is_refused(rest):
    with pytest.raises(InputError, match="rtl_tcp://HOST:PORT"):
        supervised(f"rtl_tcp://{rest}")


def test_no_server(port):
    with pytest.raises(RunError, match=r"127\.0\.0\.1:\d+ can't be reached: Connection refused"):
        supervised(port[1])


@pytest.mark.parametrize(
    ("greeting", "message"),
    [(b"SSH-2.0-OpenSSH_9.2\r\n", "other kind of server"), (b"RTL", "dropped the connection")],
)
def test_something_else_on_the_port(port, greeting, message):
    server, url = port
    server.listen()
    with ThreadPoolExecutor() as pool:
        attempt = pool.submit(supervised, url)
        with server.accept()[0] as client:
            client.sendall(greeting)
        with pytest.raises(RunError, match=message):
            attempt.result()


@pytest.mark.realtime
def test_a_server_that_has_another_client(standin, monkeypatch):
    url = standin.start_rtl_tcp()
    with supervised(url):
        monkeypatch.setattr(rtl_tcp, "ANSWER_S", 0.3)
        with pytest.raises(RunError, match="one client at a time"):
            supervised(url)


@pytest.mark.realtime
def test_long_blocks_at_a_low_rate_are_no_fault_and_none_is_from_before_tuning(standin, air):
    capture = Capture(433_920_000, 250_000)
    standin.play(air.path, center_hz=capture.center_hz, tune_ms=200)
    with supervised(standin.start_rtl_tcp(), capture) as source:
        listener = Listener(source)
        listener.until(lambda _: listener.runs)
        listener.faults.clear()
        listener.until(lambda _: len(listener.runs) >= 3)
    assert 0.524 < source.delay_s < 0.6
    first, second = map(air.position, listener.runs[:2])
    assert (second - first) % air.LOOP_SAMPLES == listener.runs[1].first_sample == 131_072
    assert len(listener.faults) <= 2  # Of some ten heartbeats; a loaded machine may cause a few.


@contextmanager
def serving(port, tuner=5, extra=b"", chunks_s=(0.01,), rate_hz=RATE_HZ):
    """A server for one client, whose I is always even and Q odd. Yields the commands it got."""
    server, commands = port[0], []
    server.listen()

    def serve():
        random = np.random.default_rng(0)
        with server.accept()[0] as client, suppress(OSError):
            client.sendall(struct.pack(">4sII", b"RTL0", tuner, 29) + extra)
            commands.extend(struct.iter_unpack(">BI", client.recv(1000)))
            due_s = time.monotonic()
            for chunk_s in cycle(chunks_s):
                iq = 2 * random.integers(0, 128, (round(chunk_s * rate_hz), 2), np.uint8)
                iq[:, 1] += 1
                due_s += chunk_s
                time.sleep(max(due_s - time.monotonic(), 0))
                client.sendall(iq)

    with ThreadPoolExecutor() as pool:
        served = pool.submit(serve)
        yield commands
    served.result()


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("chunks_s", "rate_hz", "block_s"),
    [
        ((0.05,), 250_000, 0.05),
        ((0.2,), RATE_HZ, 0.2),
        ((0.013,), 1_024_000, 0.039),
        ((0.03, 0.09, 0.05, 0.06), 1_024_000, 0.06),
    ],
)
def test_the_delay_follows_the_server_s_chunks_and_nothing_is_lost(
    port, chunks_s, rate_hz, block_s
):
    with (
        serving(port, chunks_s=chunks_s, rate_hz=rate_hz),
        supervised(port[1], Capture(433_920_000, rate_hz)) as source,
    ):
        listener = Listener(source)
        listener.until_fresh()
        listener.wait(1)
    assert source.delay_s == pytest.approx(block_s + inflow.TRANSIT_S, abs=0.011)
    assert listener.gaps_s == []
    assert Status.WRONG_RATE not in listener.faults
    assert all((run.iq % 2 == [0, 1]).all() for run in listener.runs)


@pytest.mark.parametrize(
    ("gaps_ms", "sizes", "chunk_bytes"),
    [
        ([0.3], [1448], 2),  # A stream with no pauses.
        ([34, *[1] * 15], [16_384] * 16, 262_144),  # Over 100 Mbit/s Ethernet.
        ([475, 20, 20, 10], [600_000] * 4, 450 * 4800),  # In pieces, over a poor network.
    ],
)
def test_the_usual_chunk_is_found_from_its_pieces(gaps_ms, sizes, chunk_bytes):
    times_s = np.cumsum(gaps_ms * 9) / 1000
    found = inflow.usual_chunk_bytes(times_s, sizes * 9, 2 * RATE_HZ)
    assert found == pytest.approx(chunk_bytes, rel=1e-5)


@pytest.mark.realtime
def test_a_server_that_takes_to_pausing_is_reported(port, caplog):
    with serving(port, chunks_s=[0.02] * 100 + [0.25] * 100), supervised(port[1]) as source:
        Listener(source).until(lambda _: "keeps pausing" in caplog.text, within_s=10)


@pytest.mark.realtime
def test_a_stream_that_can_t_be_timed_says_so(port, monkeypatch, caplog):
    monkeypatch.setattr(rate_check, "PROOF_PPM", 0)
    monkeypatch.setattr(supervisor, "MAX_WITHHELD_S", 0.1)
    with serving(port), supervised(port[1]) as source:
        listener = Listener(source)
        listener.until(lambda _: source.trouble)
    assert (listener.runs, source.trouble.status) == ([], Status.LAGGING)
    assert "too unevenly" in caplog.text


def rsp_details(sample_format):
    """As rsp_tcp_api.h lays them out."""
    return struct.pack(">4s5IB13siBBB", b"RSP0", 1, 0, 0, 255, sample_format, 1, b"", 0, 1, 20, 59)


@pytest.mark.realtime
def test_rsp_tcps_extended_greeting_does_not_swap_i_and_q(port):
    with serving(port, extra=rsp_details(1)), supervised(port[1]) as source:
        listener = Listener(source)
        listener.until_fresh()
    assert (listener.runs[0].iq % 2 == [0, 1]).all()


def test_rsp_tcps_16_bit_samples_are_refused(port):
    with serving(port, extra=rsp_details(2)), pytest.raises(RunError, match="without -E"):
        supervised(port[1])


def test_a_server_that_found_no_tuner_is_named(port, caplog):
    with serving(port, tuner=0), supervised(port[1]) as source:
        assert next(source.samples()).fault is Status.NO_TUNER
        port[0].close()
    assert "Restart rtl_tcp" in caplog.text


@pytest.mark.realtime
@pytest.mark.parametrize(("tuner", "gain"), [(1, 290), (2, 192), (5, 297), (4, 300)])
def test_the_gain_is_one_that_the_tuner_has_and_follows_its_reset(port, tuner, gain, monkeypatch):
    monkeypatch.setattr(inflow, "SETTLE_S", 0)
    with serving(port, tuner) as commands, supervised(port[1]):
        assert commands[:2] == [(9, 0), (7, 0)]
        assert (4, gain) in commands
