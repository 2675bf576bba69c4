"""What a reader needs of a driver, and what all drivers share."""

import os
import sys
from collections.abc import Callable
from typing import Protocol

from lullwatch_device.receivers.errors import BlindError
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.reader.protocol import Request
from lullwatch_device.values.status import Status
from lullwatch_models.errors import RunError

PIPE_BYTES = 1 << 16  # One read empties the pipe.
TUNING_TRIES = 3  # A tuner that has just woken may miss its lock, and USB may fail a transfer.


class Sink(Protocol):
    def take(self, block: memoryview) -> bool:
        """Must not wait, or keep `block`. Returns whether the stream is to go on."""

    def note_loss(self) -> None:
        """The driver has lost an unknown number of samples before the next block."""


class Driver(Protocol):
    """One device, found but not yet opened. Its methods raise a `LullwatchError`."""

    device: str
    selector: str
    min_devices: int
    """As in a `Reply`."""
    block_bytes: int
    sample_bytes: int
    gains_db: list[float]
    """These three are known once it is open."""

    def open(self, request: Request, front_end: FrontEnd, buffers: int) -> None:
        """Sets all but the frequency and the bias tee. It will stream with this many buffers."""

    def tune(self, center_hz: int) -> str | None:
        """Between streams. Gives the driver's complaint, if it has one."""

    def check_path(self, center_hz: int) -> None:
        """Raises if, tuned to this, it is deaf in a way that only this driver can tell."""

    def switch_bias_tee(self, on: bool) -> None:
        """Also from another thread, while it streams."""

    def stream(self, sink: Sink) -> None:
        """Until `sink` has had enough, or the device fails."""

    def close(self) -> None: ...


class DriverOutput:
    """Takes over standard error, since some faults show only in what a library prints."""

    def __init__(self) -> None:
        self._source, sink = os.pipe()
        os.set_blocking(self._source, False)
        os.set_blocking(sink, False)  # A full pipe drops the rest.
        os.dup2(sink, sys.stderr.fileno())

    def read(self) -> str:
        """What was printed since the last call."""
        try:
            return os.read(self._source, PIPE_BYTES).decode(errors="replace")
        except BlockingIOError:
            return ""


def lock_on(tune: Callable[[int], str | None], center_hz: int, output: DriverOutput) -> None:
    for _ in range(TUNING_TRIES):
        output.read()
        complaint = tune(center_hz)
        if not complaint and "PLL not locked" not in output.read():
            return
    if complaint:
        raise RunError(
            f"The receiver refused to tune to {center_hz} Hz: {complaint}.",
            "Check that the channels lie in its tuner's range, and check its cable and power.",
        )
    raise BlindError(
        f"The receiver's tuner does not lock on to {center_hz:,} Hz.",
        "Check that this is in its range; near the top of it, a hot tuner may need cooling.",
        Status.NO_LOCK,
    )


def printable(raw: bytes) -> str:
    """Of a string that a device gave."""
    return "".join(filter(str.isprintable, raw.decode(errors="replace"))).strip()
