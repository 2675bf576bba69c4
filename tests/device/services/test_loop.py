import socket
import threading
import time
from contextlib import ExitStack, closing
from queue import SimpleQueue
from urllib.request import ProxyHandler, build_opener

import pytest

from lullwatch_device.services import http
from lullwatch_device.services.listener import ConnectionLimits, Listener
from lullwatch_device.services.stream import Stream
from tests.support.standin import free_port


def test_timers_fire_in_order_through_a_failure_and_a_call_that_hangs(loop, caplog):
    fired, released, now_s = SimpleQueue(), threading.Event(), time.monotonic()

    def set_timers():
        loop.aside(released.wait, lambda outcome: fired.put(outcome.result()))
        for ms in (30, 10, 20):
            loop.call_at(now_s + ms / 1000, lambda ms=ms: fired.put(ms))
        loop.call_at(now_s, lambda: fired.put("cancelled")).cancel()
        loop.call_at(now_s + 0.015, lambda: 1 / 0)

    loop.run(set_timers)
    assert [fired.get(timeout=20) for _ in range(3)] == [10, 20, 30]
    released.set()
    assert fired.get(timeout=20) is True
    assert "ZeroDivisionError" in caplog.text
    with pytest.raises(KeyError):
        loop.run(lambda: {}[0])


def test_a_stream_keeps_in_order_what_the_kernel_has_no_room_for(loop):
    near, far = socket.socketpair()
    data = b"".join(b"%07d" % number for number in range(200_000))

    def write():
        stream = Stream(loop, near.detach())
        stream.on_drained = stream.close
        stream.write(data[:1_000_000])
        stream.write(data[1_000_000:])
        return len(stream.unwritten)

    assert loop.run(write) > 0
    with far, far.makefile("rb") as file:
        assert file.read() == data


def test_a_listener_closes_the_idle_connection_and_not_the_busy_one(loop):
    def echo(stream):
        stream.on_bytes = stream.write

    with (
        socket.create_server(("127.0.0.1", 0)) as link,
        closing(Listener(loop, link, ConnectionLimits(2, idle_s=1), echo)),
        socket.create_connection(link.getsockname(), 20) as busy,
        socket.create_connection(link.getsockname(), 20) as idle,
    ):
        idle.settimeout(0.05)
        for _ in range(400):
            busy.send(b"a")
            assert busy.recv(1) == b"a"
            with pytest.raises((TimeoutError, EOFError)) as raised:
                raise EOFError(idle.recv(1))
            if raised.type is EOFError:
                break
        busy.send(b"b")
        assert (raised.type, busy.recv(1)) == (EOFError, b"b")


def test_silent_connections_and_nonsense_keep_no_request_out(loop):
    def app(environ, start_response):
        start_response("200 OK", [])
        return [environ["QUERY_STRING"].encode() * 100_000]

    place = "127.0.0.1", free_port()
    with http.serving(loop, "--metrics", str(place[1]), app), ExitStack() as stack:
        links = [stack.enter_context(socket.create_connection(place, 20)) for _ in range(100)]
        with build_opener(ProxyHandler({})).open(f"http://{place[0]}:{place[1]}/?asked") as answer:
            assert answer.read() == b"asked" * 100_000
        assert [link.recv(1) for link in links[: -http.LIMITS.most]] == [b""] * 68
        links[-1].send(b"\x16\x03\r\n\r\n")
        assert links[-1].recv(12) == b"HTTP/1.0 400"
