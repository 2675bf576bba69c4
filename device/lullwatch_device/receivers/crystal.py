"""What is known of a receiver's crystal: given, remembered in the store, or measured."""

import hashlib
from pathlib import Path
from typing import Annotated

import msgspec

from lullwatch_device.receivers.receiver import Receiver
from lullwatch_device.receivers.timing.arrivals import ArrivalRecord
from lullwatch_device.receivers.timing.crystal_meter import MAX_ERROR_PPM, UNKNOWN, CrystalMeter
from lullwatch_device.system.store import FileKind, Store
from lullwatch_device.values.stream import Crystal

REMEMBERED_DOUBT_PPM = 5.0  # It was measured at another temperature.
WORTH_KEEPING_PPM = 30.0  # A rougher estimate is bettered within seconds of the next start.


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


def _stored(device: str, crystal: Crystal) -> _StoredCrystal:
    return _StoredCrystal(float(crystal.error_ppm), float(crystal.doubt_ppm), device)


class CrystalTracker:
    def __init__(self, receiver: Receiver, state_dir: Path | None) -> None:
        self.crystal = receiver.given_crystal or UNKNOWN
        self._receiver = receiver
        self._store = Store(state_dir) if state_dir else None
        self._device: str | None = None
        self._meter: CrystalMeter | None = None
        self.note_device()

    def note_device(self) -> None:
        """After each opening, since another dongle may have been plugged in meanwhile."""
        receiver = self._receiver
        if receiver.given_crystal is None and receiver.device != self._device:
            self._device = receiver.device
            self.crystal = recall(self._store, self._device) if self._store else UNKNOWN
            self._meter = CrystalMeter(self.crystal)

    def review(self, arrivals: ArrivalRecord) -> None:
        if meter := self._meter:
            meter.review(arrivals)
            self._adopt(meter.crystal)

    def close(self) -> None:
        self._meter = None
        if self._store:
            self._store.flush()

    def _adopt(self, crystal: Crystal) -> None:
        if crystal is not self.crystal:
            self.crystal = crystal
            if self._store and self._device and crystal.doubt_ppm <= WORTH_KEEPING_PPM:
                stored = _stored(self._device, crystal)
                self._store.write_later(file_name(self._device), _KIND, lambda: stored)
