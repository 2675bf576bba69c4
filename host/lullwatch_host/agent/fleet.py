"""An agent's place in a fleet. The fleet's code is imported only when a broker is given."""

import socket
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from lullwatch_device.agent.assembly import Runtime
from lullwatch_host.cli.broker import FLEET_GROUP, BrokerOptions
from lullwatch_host.cli.options import Flag
from lullwatch_models.errors import InputError


@Parameter(name="*", group=FLEET_GROUP)
@dataclass(frozen=True)
class SensorOptions(BrokerOptions):
    sensor_name: Annotated[str | None, Parameter(name="--name")] = None
    """This sensor's name in the fleet. By default, the host's name."""
    obey_keep_off: Flag = False
    """Keep off the channels that the broker's keep-off messages name."""
    no_home_assistant: Flag = False
    """Don't announce this sensor to Home Assistant."""


def join_fleet(runtime: Runtime, options: SensorOptions, stack: ExitStack) -> None:
    """Does nothing without fleet options. It never waits for the network."""
    if options == SensorOptions():
        return
    broker = options.broker()

    from lullwatch_device.services.fleet.home_assistant import HomeAssistant
    from lullwatch_device.services.fleet.publisher import Publisher, Role
    from lullwatch_device.services.fleet.topics import MAX_NAME_CHARACTERS, is_name

    name = socket.gethostname() if options.sensor_name is None else options.sensor_name
    if not is_name(name):
        raise InputError(
            f"The sensor's name is not 1 to {MAX_NAME_CHARACTERS} printable characters.",
            "Give another with `--name`.",
        )
    agent, listening, management = runtime.agent, runtime.listening, runtime.management
    if not (management and listening.is_timed):
        raise InputError(
            "A fleet runs against the clock, and this source would run as fast as it can.",
            "Add `--realtime`.",
        )
    role = Role(name, listening.is_live, options.obey_keep_off)
    publisher = Publisher(broker, role, agent.advisor, management.status)
    agent.outputs.append(publisher)
    agent.listeners.append(publisher.hear)
    management.repeat(publisher.tell_health)
    publisher.connection.open()
    stack.callback(publisher.connection.close)
    if not options.no_home_assistant:
        channels = listening.opened.channels
        in_mhz = [f"{hz / 1e6:.10g} MHz" for hz in listening.band.channels_hz]
        labels = channels.names if channels and channels.names else in_mhz
        home = HomeAssistant(broker, name, labels, management.health, management.history)
        management.repeat(home.tell)
        home.connection.open()
        stack.callback(home.connection.close)
