"""An agent's place in a fleet. The fleet's code is imported only when a broker is given."""

import socket
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from lullwatch_device.agent.assembly import FleetSettings
from lullwatch_host.cli.broker import FLEET_GROUP, BrokerOptions
from lullwatch_host.cli.options import Flag
from lullwatch_models.errors import InputError


@Parameter(name="*", group=FLEET_GROUP)
@dataclass(frozen=True)
class SensorOptions(BrokerOptions):
    sensor_name: Annotated[str | None, Parameter(name="--name")] = None
    """This sensor's name in the fleet. By default the host's, with a suffix if that is taken."""
    obey_keep_off: Flag = False
    """Keep off the channels that the broker's keep-off messages name."""
    no_home_assistant: Flag = False
    """Don't announce this sensor to Home Assistant."""
    discovery_prefix: str = "homeassistant"
    """The topic under which Home Assistant looks for devices."""

    def settings(self) -> FleetSettings | None:
        """None without fleet options."""
        if self == SensorOptions():
            return None
        broker, name, prefix = self.broker(), self.sensor_name, self.discovery_prefix.strip("/")

        from lullwatch_device.services.fleet.broker import PREFIX
        from lullwatch_device.services.fleet.topics import MAX_NAME_CHARACTERS, is_name

        if not is_name(socket.gethostname() if name is None else name):
            raise InputError(
                f"The sensor's name is not 1 to {MAX_NAME_CHARACTERS} printable characters.",
                "Give another with `--name`.",
            )
        if not PREFIX.fullmatch(prefix):
            raise InputError(
                f"`--discovery-prefix {self.discovery_prefix}` is not a topic's prefix.",
                "Give Home Assistant's own, in letters, digits and `._-/`.",
            )
        shown_under = None if self.no_home_assistant else prefix
        return FleetSettings(broker, name, self.obey_keep_off, shown_under)
