"""The server's process, with the test in the agent's place."""

import json
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection, IncompleteRead

import pytest

from lullwatch_host.web import server_process
from lullwatch_host.web.messages import AboutAgent, UnopenedSource
from lullwatch_host.web.server import MAX_CONNECTIONS, MAX_VIEWERS
from lullwatch_host.web.server_process import ServerProcess
from lullwatch_models.errors import InputError, RunError
from tests.support.mosquitto import eventually
from tests.support.standin import free_port

ABOUT = AboutAgent("run", "test", "", (868_100_000,), (), 1.0, 10, {})


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def server(port):
    with closing(ServerProcess(str(port), ["pi.tail.example"])) as server:
        server.greet(ABOUT)
        yield server


@pytest.fixture
def ask(server, port):
    with ExitStack() as stack:

        def ask(path, method="GET", **headers):
            link = stack.enter_context(closing(HTTPConnection("127.0.0.1", port, timeout=40)))
            link.request(method, path, headers=headers)
            return stack.enter_context(link.getresponse())

        yield ask
    eventually(lambda: not server.has_viewers(), "the viewers to leave")


def next_message(stream):
    while not (line := stream.readline()).strip() or b'"alive"' in line:
        assert line
    return json.loads(line.removeprefix(b"data: "))


def test_it_is_read_only_and_serves_only_its_own_files_under_its_own_names(ask):
    page = ask("/")
    assert (page.status, page.headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert [ask("/", method).status for method in ("POST", "PUT", "DELETE")] == [405] * 3
    assert [ask(path).status for path in ("/../server.py", "/%2e%2e/server.py")] == [404] * 2
    for path in ("/", "/events", "/day.csv", "/main.js"):
        assert ask(path, Host="other.example").status == 403
    assert b"--web-name" in ask("/", Host="tail.example").read()
    assert ask("/", Host="pi.tail.example").status == 200


def test_stalled_viewers_make_way_for_a_new_one_and_hold_up_no_other(server, ask):
    reading, *stalled = [ask("/events") for _ in range(MAX_VIEWERS)]
    next_message(reading)

    def is_served():
        server.tell(ABOUT)  # Far too little to fill a buffer.
        assert next_message(reading)["run"] == "run"
        return ask("/events").status == 200

    eventually(is_served, "a place")
    with pytest.raises((IncompleteRead, ConnectionResetError)):
        stalled[0].read()


def test_viewers_are_capped_and_idle_connections_make_way(server, ask, port):
    viewers = [ask("/events") for _ in range(MAX_VIEWERS)]
    assert ask("/events").status == 503
    eventually(server.has_viewers, "the news")
    with ExitStack() as stack:
        idle = []
        for count in range(MAX_CONNECTIONS + 20):
            idle.append(stack.enter_context(socket.create_connection(("127.0.0.1", port), 40)))
            if count % 20 == 0:
                assert ask("/").status == 200
        assert idle[0].recv(1) == b""
    server.tell(UnopenedSource("news", "", ""))
    for viewer in viewers:
        assert [next_message(viewer)["type"] for _ in range(2)] == ["about", "unopened"]
    server.greet(ABOUT)


def test_a_server_that_dies_is_restarted(server, ask, monkeypatch, caplog):
    monkeypatch.setattr(server_process, "RESTART_S", 0)
    server._process.kill()
    eventually(lambda: server.has_viewers() or "restarted" in caplog.text, "the restart")
    assert next_message(ask("/events"))["run"] == "run"


def test_a_bad_or_taken_address_is_refused(server, port):
    for address in ("http://localhost:80", "0", "localhost", "9" * 5000):
        with pytest.raises(InputError, match="no valid port"):
            ServerProcess(address)
    with pytest.raises(RunError, match="in use"):
        ServerProcess(f"127.0.0.1:{port}")
