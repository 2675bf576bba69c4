"""Keeps each receiver's crystal error in the store."""

import hashlib
from typing import Annotated

import msgspec

from lullwatch_device.receivers.crystal.meter import MAX_ERROR_PPM, UNKNOWN
from lullwatch_device.system.store import FileKind, Store
from lullwatch_device.values.stream import Crystal

REMEMBERED_DOUBT_PPM = 5.0  # It was measured at another temperature.


class _StoredCrystal(msgspec.Struct, frozen=True):
    error_ppm: Annotated[float, msgspec.Meta(ge=-MAX_ERROR_PPM, le=MAX_ERROR_PPM)]
    doubt_ppm: Annotated[float, msgspec.Meta(ge=0, le=UNKNOWN.doubt_ppm)]
    device: str = ""


_KIND = FileKind(_StoredCrystal, "the crystal's error", "The crystal is measured anew.")


def file_name(device: str) -> str:
    """A device's name comes from its USB strings, which may hold anything."""
    return f"crystal-{hashlib.sha256(device.encode()).hexdigest()[:12]}.json"


def recall(store: Store, device: str) -> Crystal:
    stored = store.read(file_name(device), _KIND)
    if not stored:
        return UNKNOWN
    return Crystal(stored.error_ppm, max(stored.doubt_ppm, REMEMBERED_DOUBT_PPM))


def remember(store: Store, device: str, crystal: Crystal) -> None:
    """Raises a `RunError`."""
    store.write(file_name(device), _KIND, _stored(device, crystal))


def remember_later(store: Store, device: str, crystal: Crystal) -> None:
    store.write_later(file_name(device), _KIND, lambda: _stored(device, crystal))


def _stored(device: str, crystal: Crystal) -> _StoredCrystal:
    return _StoredCrystal(float(crystal.error_ppm), float(crystal.doubt_ppm), device)
