"""Tells systemd that the agent's loop is turning."""

import os
import socket
import time
from contextlib import suppress

from lullwatch_device.values.stream import Block

PINGS_PER_TIMEOUT = 4
DEFAULT_TIMEOUT_US = 20_000_000


class Watchdog:
    """A block listener. A blind agent still counts as alive, since it mends its own source."""

    def __init__(self, address: str) -> None:
        self._address = "\0" + address[1:] if address.startswith("@") else address
        timeout_s = int(os.environ.get("WATCHDOG_USEC", DEFAULT_TIMEOUT_US)) / 1e6
        self._interval_s = timeout_s / PINGS_PER_TIMEOUT
        self._due_s = 0.0

    def hear(self, _: Block) -> None:
        self.ping()

    def ping(self) -> None:
        if (now_s := time.monotonic()) >= self._due_s:
            self._due_s = now_s + self._interval_s
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, self._address)
