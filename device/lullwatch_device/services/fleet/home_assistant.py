"""Shows a sensor in Home Assistant, by its MQTT discovery.

It has a connection of its own, because some brokers hang up on a client that publishes outside its
access list, and that must not take the sensor out of its fleet.
"""

import hashlib
import math
import re
import time
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from lullwatch_device.services.fleet.broker import Broker
from lullwatch_device.services.fleet.connection import Connection, MqttMessage
from lullwatch_device.services.health import Health
from lullwatch_device.services.loop import IoLoop
from lullwatch_device.services.recent_slots import RecentSlots
from lullwatch_device.values.link_proof import SHARES, link_proof
from lullwatch_device.values.status import Status

PERIOD_S = 10.0
"""Between two states, unless the status changes. The duty is over this time too."""

_MEASURED = {"state_class": "measurement", "suggested_display_precision": 1}
_PERCENT = {"unit_of_measurement": "%", **_MEASURED}
ENTITIES: dict[str, tuple[str, dict[str, Any]]] = {
    "link": ("sensor", {"name": "Link", "icon": "mdi:link-variant"}),
    "delivered_in_time": ("sensor", {"name": "Delivered in time", **_PERCENT}),
    "tries_per_packet": (
        "sensor",
        {"name": "Tries per packet", **_MEASURED, "suggested_display_precision": 2},
    ),
    "delay": ("sensor", {"name": "Delay", "unit_of_measurement": "ms", **_MEASURED}),
    "advised_lost": ("sensor", {"name": "Advised tries lost", **_PERCENT}),
    "control_lost": ("sensor", {"name": "Control tries lost", **_PERCENT}),
    "status": ("sensor", {"name": "Status", "icon": "mdi:radio-tower"}),
    "best_channel": ("sensor", {"name": "Best channel", "icon": "mdi:star"}),
    "duty": ("sensor", {"name": "Best channel's duty", **_PERCENT}),
    "noise_floor": ("sensor", {"name": "Noise floor", "unit_of_measurement": "dBFS", **_MEASURED}),
    "jamming": ("binary_sensor", {"name": "Jamming", "device_class": "problem"}),
}
"""By key in the state: the kind of entity, and what is particular to it."""


class HomeAssistant:
    """Whenever it `is_due`, call `tell`, outside the loop."""

    def __init__(
        self,
        loop: IoLoop,
        broker: Broker,
        prefix: str,
        labels: Sequence[str],
        health: Health,
        recent: RecentSlots,
        name: str,
    ) -> None:
        """`prefix` is Home Assistant's for discovery. `labels` has what to call each channel."""
        self._prefix, self._name = prefix, name
        self._labels = labels
        self._health = health
        self._recent = recent
        self._id = device_id(broker.topics.prefix, name)
        self._state_topic = f"{prefix}/sensor/{self._id}/state"
        self._availability_topic = f"{prefix}/sensor/{self._id}/availability"
        self._announced_on = 0
        """Which of the connections has had the configuration."""
        self._told: Status | None = None
        self._due_s = -math.inf
        will = MqttMessage(self._availability_topic, b"offline", retained=True)
        self.connection = Connection(
            loop, broker, [f"{prefix}/status"], self._receive, will, quiet=True
        )

    @property
    def is_due(self) -> bool:
        return self.connection.is_up and (
            self._announced_on != self.connection.connections
            or time.monotonic() >= self._due_s
            or self._health.snapshot().latest.status != self._told
        )

    def tell(self) -> None:
        connection, now_s = self.connection, time.monotonic()
        status = self._health.snapshot().latest.status
        if not connection.is_up:
            return
        if self._announced_on != connection.connections:
            self._announced_on, self._due_s = connection.connections, now_s
            for key, (kind, particular) in ENTITIES.items():
                topic, config = f"{self._prefix}/{kind}/{self._id}_{key}/config", self._config(key)
                connection.publish(
                    MqttMessage(topic, msgspec.json.encode(config | particular), True)
                )
        if now_s >= self._due_s or status != self._told:
            self._due_s, self._told = now_s + PERIOD_S, status
            # Repeated, because the will of an earlier run may come after this run's greeting.
            connection.publish(MqttMessage(self._availability_topic, b"online", retained=True))
            connection.publish(
                MqttMessage(self._state_topic, msgspec.json.encode(self._state()), True)
            )

    def _receive(self, message: MqttMessage) -> None:
        if message.payload == b"online":  # It has started, and the broker may have kept nothing.
            self._announced_on = 0

    def _config(self, key: str) -> dict[str, Any]:
        software = {"name": "lullwatch", "sw_version": version("lullwatch")}
        attributes = {  # The counts and the interval.
            "json_attributes_topic": self._state_topic,
            "json_attributes_template": f"{{{{ value_json.counts.{key} | tojson }}}}",
        }
        return (attributes if key in ("link", *SHARES) else {}) | {
            "unique_id": f"{self._id}_{key}",
            "state_topic": self._state_topic,
            "value_template": f"{{{{ value_json.{key} }}}}",
            "availability_topic": self._availability_topic,
            "device": software | {"identifiers": [self._id], "name": f"lullwatch {self._name}"},
            "origin": software,
        }

    def _state(self) -> dict[str, Any]:
        """Home Assistant shows None as unknown."""
        snapshot = self._health.snapshot()
        latest, best = snapshot.latest, snapshot.latest.best
        duty = None if best is None else self._recent.duty(best, PERIOD_S)
        link = link_proof(snapshot.link, snapshot.following)
        shares = {key: getattr(link, key) for key in SHARES}
        return {
            "link": link.sentence,
            **{key: one and round(100 * one.share, 2) for key, one in shares.items()},
            "tries_per_packet": link.tries_per_packet,
            "delay": link.delay_ms,
            "counts": {"link": link, **{key: one or {} for key, one in shares.items()}},
            "status": latest.status.name,
            "best_channel": None if best is None else self._labels[best],
            "duty": None if duty is None else round(100 * duty, 1),
            "noise_floor": snapshot.median_floor_dbfs(),
            "jamming": {Status.JAMMED: "ON", Status.OK: "OFF"}.get(latest.status),
        }


def device_id(prefix: str, name: str) -> str:
    """Discovery allows few characters, so a hash keeps apart the names that then look alike."""
    digest = hashlib.sha256(f"{prefix}/{name}".encode()).hexdigest()[:6]
    return f"lullwatch_{re.sub(r'[^a-zA-Z0-9-]+', '_', name)}_{digest}"
