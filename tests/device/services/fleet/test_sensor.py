import json
import subprocess
from contextlib import ExitStack, closing
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from lullwatch_device.services.fleet import naming, sensor
from lullwatch_device.services.fleet.broker import find_broker
from lullwatch_device.services.fleet.naming import SensorName
from lullwatch_device.services.fleet.sensor import FleetSensor, SensorRole
from lullwatch_device.system.store import Store
from lullwatch_device.values.advice import KeepOff, Mode
from lullwatch_device.values.stream import Block
from tests.support.mosquitto import Mosquitto, eventually
from tests.support.snapshots import scripted_agent, snapshot

pytestmark = pytest.mark.realtime

HEALTH = SimpleNamespace(snapshot=snapshot, status=dict)


@pytest.fixture
def broker(program, tmp_path, monkeypatch):
    monkeypatch.setattr(sensor, "REVIEW_S", 0.15)
    with Mosquitto(program("mosquitto"), tmp_path) as broker:
        yield broker


@pytest.fixture
def join(loop, broker, tmp_path, monkeypatch):
    """Starts a sensor on a host named `pi`, and gives it with its name."""
    with ExitStack() as stack:

        def join(machine, folder, is_chosen=False, keep_off=None):
            monkeypatch.setattr(naming, "_machine_id", lambda: machine)
            name = SensorName("pi", is_chosen, Store(tmp_path / folder))
            role = SensorRole(True, keep_off, None)
            one = FleetSensor(loop, find_broker(broker.url), name, role, HEALTH)
            return stack.enter_context(closing(one)), name

        yield join


@pytest.fixture
def holds(broker, program):
    def holds(name, online=True):
        topic = f"lullwatch/sensors/{name.text}/availability"
        command = [program("mosquitto_sub"), *broker.address, "-t", topic, "-C", "1", "-W", "1"]
        said = json.loads(subprocess.run(command, capture_output=True).stdout or "{}")
        return (said.get("run"), said.get("online")) == (name.run, online)

    return holds


@pytest.mark.parametrize(
    ("machine", "is_online"), [("other", True), ("other", False), ("same", True)]
)
def test_the_second_with_a_host_name_takes_another_and_keeps_it(
    join, holds, tmp_path, machine, is_online
):
    first, held = join("same", "a")
    eventually(lambda: holds(held), "the first's greeting")
    if not is_online:
        first.close()
    second, name = join(machine, "b")
    eventually(lambda: name.text != "pi" and holds(name), "a name of its own")
    eventually(lambda: holds(held, is_online), "the first's claim")
    assert (held.text, name.text[:3]) == ("pi", "pi-")

    second.close()
    Store(tmp_path).flush()
    _, again = join(machine, "b")
    eventually(lambda: holds(again), "the greeting after a restart")
    assert again.text == name.text


def test_a_machine_keeps_its_name_from_one_state_directory_to_the_next(join, holds):
    first, name = join("same", "by hand")
    eventually(lambda: holds(name), "the first's greeting")
    first.close()
    _, name = join("same", "service")
    eventually(lambda: holds(name), "the second's greeting")
    assert name.text == "pi"


def test_a_name_that_was_given_twice_is_kept_with_a_warning(join, caplog):
    names = [join(machine, machine, is_chosen=True)[1] for machine in "ab"]
    eventually(lambda: "Give each its own `--name`" in caplog.text, "the warning")
    assert [name.text for name in names] == ["pi", "pi"]


def test_a_live_agent_heeds_an_order_but_not_a_rehearsal(join, broker, program):
    agent, firsts, sent = scripted_agent(), count(0, 10), []
    agent.outputs.append(SimpleNamespace(send=sent.extend))

    def advice_after(*orders):
        command = [program("mosquitto_pub"), *broker.address, "-t", "lullwatch/keep-off", "-l"]
        subprocess.run(command, input="\n".join(orders), text=True, check=True)
        agent.run([Block(next(firsts), np.zeros((10, 3), dtype=np.int8))])
        return sent[-1].advice

    rehearsed = '{"channels_hz": [433125000], "duration_ms": 60000, "rehearsal": true}'
    meant = '{"channels_hz": [433100000, 868000000], "duration_ms": 60000}'
    join("a", "a", keep_off=agent.keep_off_for_fleet)
    eventually(lambda: advice_after(rehearsed, meant).channel != 0, "the order")
    agent.obey(KeepOff(0, 0))  # The radio lifts only its own.
    last = advice_after(rehearsed, meant.replace("60000", "0"))
    assert (last.channel, last.mode) == (1, Mode.TS)
