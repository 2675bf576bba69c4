"""The options that reach a broker, and an agent's place in a fleet.

The fleet's code, and paho with it, is imported only when a broker is given.
"""

import logging
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from lullwatch_host.options import Flag
from lullwatch_models.errors import InputError

if TYPE_CHECKING:
    from lullwatch_device.fleet.broker import Broker
    from lullwatch_host.station import Station

log = logging.getLogger(__name__)

_GROUP = Group("Fleet", sort_key=3)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@Parameter(name="*", group=_GROUP)
@dataclass(frozen=True)
class BrokerOptions:
    mqtt: str | None = None
    """The fleet's broker: `mqtt://HOST[:PORT][/PREFIX]`, or `mqtts://` for TLS."""
    mqtt_credentials: Path | None = None
    """A file with a user name and a password, on a line each. Or set `LULLWATCH_MQTT_USERNAME`
    and `LULLWATCH_MQTT_PASSWORD`."""
    mqtt_ca: Path | None = None
    """Trust this certificate authority instead of the system's."""
    mqtt_cert: Path | None = None
    """A client certificate, for a broker that asks for one."""
    mqtt_key: Path | None = None
    """The certificate's key, if it is in a file of its own."""

    def broker(self) -> "Broker":
        from lullwatch_device.fleet.broker import find_broker

        if self.mqtt is None:
            raise InputError("No broker was given.", "Add `--mqtt mqtt://HOST`.")
        files = self.mqtt_credentials, self.mqtt_ca, self.mqtt_cert, self.mqtt_key
        broker = find_broker(self.mqtt, *files)
        if broker.login and not broker.tls and broker.host not in _LOOPBACK:
            log.warning("The credentials go to %s in the clear. Use `mqtts://`.", broker)
        return broker


@Parameter(name="*", group=_GROUP)
@dataclass(frozen=True)
class SensorOptions(BrokerOptions):
    sensor_name: Annotated[str | None, Parameter(name="--name")] = None
    """This sensor's name in the fleet. By default, the host's name."""
    obey_keep_off: Flag = False
    """Keep off the channels that the broker's keep-off messages name."""


def join_fleet(station: "Station", options: SensorOptions, stack: ExitStack) -> None:
    """Does nothing without fleet options. It never waits for the network."""
    if options == SensorOptions():
        return
    broker = options.broker()

    from lullwatch_device.fleet.publisher import Publisher, Role
    from lullwatch_device.fleet.topics import MAX_NAME_CHARACTERS, is_name

    name = socket.gethostname() if options.sensor_name is None else options.sensor_name
    if not is_name(name):
        raise InputError(
            f"The sensor's name is not 1 to {MAX_NAME_CHARACTERS} printable characters.",
            "Give another with `--name`.",
        )
    agent, listening, management = station.agent, station.listening, station.management
    if not (management and (listening.is_live or listening.options.realtime)):
        raise InputError(
            "A fleet runs against the clock, and this source would run as fast as it can.",
            "Add `--realtime`.",
        )
    role = Role(name, listening.is_live, options.obey_keep_off)
    publisher = Publisher(broker, role, agent.advisor, management.status)
    agent.outputs.append(publisher)
    agent.listeners.append(publisher.hear)
    management.add_chore(publisher.tell_health)
    publisher.connection.open()
    stack.callback(publisher.connection.close)
