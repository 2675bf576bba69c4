"""The options that reach a fleet's broker.

The fleet's code, and paho with it, is imported only when a broker is given.
"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Group, Parameter

from lullwatch_models.errors import InputError

if TYPE_CHECKING:
    from lullwatch_device.services.fleet.broker import Broker

log = logging.getLogger(__name__)

FLEET_GROUP = Group("Fleet", sort_key=3)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@Parameter(name="*", group=FLEET_GROUP)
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
        from lullwatch_device.services.fleet.broker import find_broker

        if self.mqtt is None:
            raise InputError("No broker was given.", "Add `--mqtt mqtt://HOST`.")
        files = self.mqtt_credentials, self.mqtt_ca, self.mqtt_cert, self.mqtt_key
        broker = find_broker(self.mqtt, *files)
        if broker.login and not broker.tls and broker.host not in _LOOPBACK:
            log.warning("The credentials go to %s in the clear. Use `mqtts://`.", broker)
        return broker
