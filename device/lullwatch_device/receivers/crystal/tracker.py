"""What is known of a running receiver's crystal: given, remembered or measured."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lullwatch_device.receivers.crystal.memory import recall, remember
from lullwatch_device.receivers.crystal.meter import UNKNOWN, CrystalMeter
from lullwatch_device.receivers.receiver import Receiver
from lullwatch_device.receivers.timing.drift import Lag
from lullwatch_device.values.stream import Crystal
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)

WORTH_KEEPING_PPM = 30.0  # A rougher estimate is bettered within seconds of the next start.


class CrystalTracker:
    def __init__(self, receiver: Receiver, state_dir: Path | None) -> None:
        self.crystal = receiver.given_crystal or UNKNOWN
        self._receiver = receiver
        self._state_dir = state_dir
        self._device: str | None = None
        self._meter: CrystalMeter | None = None
        self._disk = ThreadPoolExecutor(1, "crystal")  # A slow card must not delay advice.
        self._has_warned = False
        self.note_device()

    def note_device(self) -> None:
        """After each opening, since another dongle may have been plugged in meanwhile."""
        receiver = self._receiver
        if receiver.given_crystal is None and receiver.device != self._device:
            self._device = receiver.device
            self.crystal = recall(self._state_dir, self._device) if self._state_dir else UNKNOWN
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
        self._disk.shutdown()

    def _adopt(self, crystal: Crystal) -> None:
        if crystal is not self.crystal:
            self.crystal = crystal
            if self._state_dir and self._device and crystal.doubt_ppm <= WORTH_KEEPING_PPM:
                self._disk.submit(self._remember, self._state_dir, self._device, crystal)

    def _remember(self, state_dir: Path, device: str, crystal: Crystal) -> None:
        try:
            remember(state_dir, device, crystal)
        except RunError as error:
            if not self._has_warned:
                log.warning("The crystal's error will be measured anew at each start: %s", error)
            self._has_warned = True
