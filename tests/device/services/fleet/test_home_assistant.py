"""Discovery through a real broker, read as Home Assistant's manual says that it is."""

import json
import re
import subprocess
from contextlib import closing
from types import SimpleNamespace

import jinja2
import numpy as np

from lullwatch_device.services.fleet.broker import find_broker
from lullwatch_device.services.fleet.home_assistant import HomeAssistant, device_id
from lullwatch_device.services.recent_slots import RecentSlots
from lullwatch_device.values.advice import Advice
from lullwatch_device.values.link_proof import link_proof
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from tests.support.bands import band
from tests.support.mosquitto import Mosquitto, eventually
from tests.support.snapshots import snapshot

DISCOVERY = re.compile(r"homeassistant/(sensor|binary_sensor)/[a-zA-Z0-9_-]+/config")


def states(listing):
    """What Home Assistant would show, by entity name, given what `mosquitto_sub -v` has printed."""
    latest, shown = dict(line.split(" ", 1) for line in listing.split("\n")[:-1]), {}
    assert all(topic.startswith("homeassistant/") for topic in latest)
    configs = [json.loads(latest[topic]) for topic in filter(DISCOVERY.fullmatch, latest)]
    assert len({config["unique_id"] for config in configs}) == len(configs)
    for config in configs:
        assert config["device"]["identifiers"]
        state = json.loads(latest.get(config["state_topic"], "{}"))
        value = jinja2.Template(config["value_template"]).render(value_json=state)
        is_online = latest.get(config["availability_topic"]) == "online"
        if template := config.get("json_attributes_template"):
            attributes = jinja2.Template(template).render(value_json=state) if state else "{}"
            if counts := json.loads(attributes).get("of"):
                value += f" of {counts}"
        shown[config["name"]] = value if is_online else "unavailable"
    return shown


def test_a_sensor_appears_raises_the_jamming_alert_and_becomes_unavailable(loop, program, tmp_path):
    link = {"in_time": 76, "missed": 4, "delay_ms": 2000, "advised": 80, "advised_lost": 8}
    link |= {"control": 20, "control_lost": 2}
    floor_dbfs = np.float32([-70, -61.24, -50])
    now = snapshot(
        latest=Advice(0, Status.OK, best=1), floor_dbfs=floor_dbfs, link=link, following=False
    )
    health, recent = SimpleNamespace(snapshot=lambda: now), RecentSlots(band(3))
    cells = np.tile(np.int8([[1, 1, 0], [1, 0, 0], [1, 0, 0], [1, 0, 0], [1, -1, 0]]), (200, 1))
    recent.hear(Block(0, cells))

    def await_states(*values):
        names = "Status", "Best channel", "Best channel's duty", "Noise floor", "Jamming"
        names += "Link", "Delivered in time", "Tries per packet", "Delay"
        wanted = dict(
            zip((*names, "Advised tries lost", "Control tries lost"), values, strict=True)
        )
        eventually(lambda: home.tell() or states(heard.read_text()) == wanted, wanted)

    heard = tmp_path / "heard"
    with Mosquitto(program("mosquitto"), tmp_path) as broker, heard.open("w") as file:
        address = find_broker(broker.url, None, None, None, None)
        home = HomeAssistant(
            loop, address, "homeassistant", ["a", "{{ b }}", "c"], health, recent, "north/#1 {{"
        )
        home.connection.open()
        command = [program("mosquitto_sub"), *broker.address, "-v", "-t", "#"]
        listener = subprocess.Popen(command, stdout=file)
        try:
            with closing(home.connection):
                plain = "There is no gain here, so the radio is using plain CSMA."
                figures = plain, "95.0 of 80", "1.25", "25.0", "10.0 of 80", "10.0 of 20"
                await_states("OK", "{{ b }}", "25.0", "-61.2", "OFF", *figures)
                now = snapshot(latest=Advice(10, Status.JAMMED), floor_dbfs=now.floor_dbfs)
                await_states(
                    "JAMMED", "None", "None", "-61.2", "ON", link_proof({}).sentence, *["None"] * 5
                )
            await_states(*["unavailable"] * 11)
        finally:
            listener.kill()
            listener.wait()


def test_names_that_look_alike_are_different_devices():
    sensors = [("lullwatch", "a b"), ("lullwatch", "a/b"), ("other", "a b"), ("other", "北")]
    assert len({device_id(*sensor) for sensor in sensors}) == 4
