"""Reaching an rtl_tcp server. `test_live` covers what follows."""

import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from lullwatch_device.receivers import rtl_tcp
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
def serving(port, tuner=5, extra=b""):
    """A server for one client, whose I is always even and Q odd. Yields the commands it got."""
    server, commands = port[0], []
    server.listen()

    def serve():
        random = np.random.default_rng(0)
        with server.accept()[0] as client, suppress(OSError):
            client.sendall(struct.pack(">4sII", b"RTL0", tuner, 29) + extra)
            commands.extend(struct.iter_unpack(">BI", client.recv(1000)))
            due_s = time.monotonic()
            while True:
                iq = 2 * random.integers(0, 128, (RATE_HZ // 100, 2), np.uint8)
                iq[:, 1] += 1
                due_s += 0.01
                time.sleep(max(due_s - time.monotonic(), 0))
                client.sendall(iq)

    with ThreadPoolExecutor() as pool:
        served = pool.submit(serve)
        yield commands
    served.result()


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
    monkeypatch.setattr(rtl_tcp, "SETTLE_S", 0)
    with serving(port, tuner) as commands, supervised(port[1]):
        assert commands[:2] == [(9, 0), (7, 0)]
        assert (4, gain) in commands
