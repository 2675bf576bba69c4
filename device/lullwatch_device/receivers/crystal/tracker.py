"""What is known of a running receiver's crystal: given, remembered or measured."""

from pathlib import Path

from lullwatch_device.receivers.crystal.memory import recall, remember_later
from lullwatch_device.receivers.crystal.meter import UNKNOWN, CrystalMeter
from lullwatch_device.receivers.receiver import Receiver
from lullwatch_device.receivers.timing.drift import Lag
from lullwatch_device.system.store import Store
from lullwatch_device.values.stream import Crystal

WORTH_KEEPING_PPM = 30.0  # A rougher estimate is bettered within seconds of the next start.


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

    def note_lag(self, lag: Lag) -> None:
        if meter := self._meter:
            meter.note_lag(lag)
            self._adopt(meter.crystal)

    def note_break(self) -> None:
        if meter := self._meter:
            meter.note_break()
            self._adopt(meter.crystal)

    def close(self) -> None:
        self._meter = None
        if self._store:
            self._store.flush()

    def _adopt(self, crystal: Crystal) -> None:
        if crystal is not self.crystal:
            self.crystal = crystal
            if self._store and self._device and crystal.doubt_ppm <= WORTH_KEEPING_PPM:
                remember_later(self._store, self._device, crystal)
