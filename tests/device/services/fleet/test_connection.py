import signal
import socket
import threading
import tracemalloc
from contextlib import closing

import pytest

from lullwatch_device.services.fleet.broker import find_broker
from lullwatch_device.services.fleet.connection import Connection, MqttMessage
from tests.support.mosquitto import Mosquitto, eventually

pytestmark = pytest.mark.realtime


def test_a_broker_that_stops_reading_costs_no_memory_and_gets_the_latest(loop, program, tmp_path):
    heard = []
    with Mosquitto(program("mosquitto"), tmp_path) as broker:
        connection = Connection(loop, find_broker(broker.url), ["small"], heard.append)
        connection.open()
        with closing(connection):
            eventually(lambda: connection.is_up, "the connection")
            broker.process.send_signal(signal.SIGSTOP)
            tracemalloc.start()
            for _ in range(15):  # 45 MB, which is more than the kernel will hold.
                for number in range(50):
                    connection.publish(MqttMessage(f"large/{number}", bytes(60_000)))
                threading.Event().wait(0.06)
            held_bytes = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
            for payload in (b"old", b"new"):
                connection.publish(MqttMessage("small", payload))
            broker.process.send_signal(signal.SIGCONT)
            eventually(lambda: heard, "the message")
    assert held_bytes < 5_000_000
    assert heard == [MqttMessage("small", b"new")]


def test_a_look_up_that_hangs_holds_up_no_caller(loop, monkeypatch):
    asked, released, answered = threading.Event(), threading.Event(), threading.Event()

    def hang(*_):
        asked.set()
        released.wait(30)
        answered.set()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    connection = Connection(loop, find_broker("mqtt://localhost"), ["topic"], print)
    connection.open()
    assert asked.wait(30)
    connection.publish(MqttMessage("topic", b""))
    connection.close()
    assert not answered.is_set()
    released.set()
