"""Gives a sensor a name that no other in its fleet has, though every new Pi has the same host name.

The name's availability topic says who holds it. A sensor that finds its host name held adds a
suffix, and keeps that in its store. A name that the user gave is never changed.
"""

import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from lullwatch_device.services.fleet.messages import Availability, new_run_id
from lullwatch_device.services.fleet.topics import MAX_NAME_CHARACTERS, is_name
from lullwatch_device.system.store import FileKind, Store

log = logging.getLogger(__name__)

FILE_NAME = "name.json"
SUFFIX_CHARACTERS = 6
MACHINE_IDS = ("/sys/firmware/devicetree/base/serial-number", "/etc/machine-id")
"""A Pi's serial number comes first, since the other is copied along with a card."""


class _StoredName(msgspec.Struct, frozen=True):
    version: Literal[1]
    host: str
    name: str


_KIND = FileKind(_StoredName, "the sensor's name", "The sensor starts with its host name.")


class SensorName:
    """One run's claim to a name."""

    def __init__(self, wanted: str, is_chosen: bool, store: Store | None) -> None:
        self.is_chosen = is_chosen
        self.run = new_run_id()
        self._wanted, self._store = wanted, store
        self._machine, self._started_s = _machine_id(), time.time()
        stored = store.read(FILE_NAME, _KIND) if store and not is_chosen else None
        is_ours = stored and stored.host == wanted and is_name(stored.name)
        self.text = stored.name if stored and is_ours else wanted

    def availability(self, online: bool) -> Availability:
        return Availability(self.run, online, self._machine, self._started_s)

    def is_held_by(self, other: Availability, retained: bool) -> bool:
        """Whether another run, which has said this under our name, has the better claim."""
        if retained:  # From this machine, it is most likely our own last run.
            return bool(other.machine) and other.machine != self._machine
        # Both sides agree on this order, whatever their clocks say.
        return other.online and (other.started_s, other.run) < (self._started_s, self.run)

    def change(self) -> None:
        stem = self._wanted[: MAX_NAME_CHARACTERS - SUFFIX_CHARACTERS - 1]
        held, self.text = self.text, f"{stem}-{new_run_id()[:SUFFIX_CHARACTERS]}"
        log.warning(
            "Another sensor is named %r, so this one is now %r. Choose a name with `--name`.",
            held,
            self.text,
        )
        if self._store:
            stored = _StoredName(1, self._wanted, self.text)
            self._store.write_later(FILE_NAME, _KIND, lambda: stored)


def _machine_id() -> str:
    """A hash, as the machine's own number is not for the network."""
    for path in MACHINE_IDS:
        with suppress(OSError):
            if number := Path(path).read_bytes().strip(b"\0\n"):
                return hashlib.sha256(b"lullwatch " + number).hexdigest()[:12]
    return ""
