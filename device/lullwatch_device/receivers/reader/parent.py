"""The parent's side of a reader: a `Receiver` that starts it, hears it, and kills it if need be."""

import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np

from lullwatch_device.config.timing import TRANSIT_MS
from lullwatch_device.receivers.errors import BlindError
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.reader.protocol import (
    BLOCK_HEAD,
    NO_SEGMENT,
    REPLY_HEAD,
    ReaderReply,
    Request,
)
from lullwatch_device.receivers.receiver import QUEUE_S
from lullwatch_device.receivers.socket_reader import SocketReader
from lullwatch_device.receivers.timing.arrivals import Arrival
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture, Crystal, Visit
from lullwatch_models.errors import InputError, RunError

OPEN_S = 15.0  # Starting Python and the tuner takes a few seconds on a Pi Zero.
EXIT_S = 0.5  # The reader gives its driver less than this to close.


class LocalReceiver:
    """A `Receiver` on this machine, whose driver is the program `module`.

    It scans if there are several `captures`, which differ only in their centres.
    """

    transit_s = TRANSIT_MS / 1000
    is_remote = False

    def __init__(
        self,
        name: str,
        module: str,
        selector: str,
        captures: Sequence[Capture],
        front_end: FrontEnd,
        block_s: float,
        retune_s: float = 0.0,
    ) -> None:
        self.name = name
        self.device = ""
        self.capture = captures[0]
        self.front_end = front_end
        self.given_crystal = None if front_end.ppm is None else Crystal()
        self.gains_db = front_end.gain_db, front_end.gain_db
        self.retune_s = retune_s
        self.block_s = block_s
        self._module = module
        centers_hz = [int(capture.center_hz) for capture in captures]
        rate_hz = int(self.capture.sample_rate_hz)
        self._request = Request(
            selector, front_end, centers_hz, rate_hz, block_s, retune_s, QUEUE_S
        )
        self._reader: _ReaderProcess | None = None
        self._message = memoryview(b"")
        self._arrival = Arrival(0.0, np.empty((0, 2)))
        self._fill: Callable[[memoryview], bool] = self._start

    def open(self, stop: Event) -> None:
        self._reader = reader = self._reader or _ReaderProcess(self._module, stop)
        # Keeping the reader makes a long wait for a missing device cost next to nothing.
        keep = False
        try:
            reply = reader.ask(self._request)
            self.device = reply.device or self.device
            keep = reply.reusable or not reply.problem
            _raise_problem(reply)
        finally:
            if not keep:
                self.close()
        self._request = replace(
            self._request, selector=reply.selector, min_devices=reply.min_devices
        )
        self._message = memoryview(bytearray(BLOCK_HEAD.size + reply.block_bytes))
        values = np.frombuffer(self._message, self.capture.format.dtype, offset=BLOCK_HEAD.size)
        self._arrival = Arrival(0.0, values.reshape(-1, 2))
        self._fill = self._start
        self.gains_db = min(reply.gains_db), max(reply.gains_db)
        self.block_s = len(self._arrival.iq) / self.capture.sample_rate_hz

    def read(self) -> Arrival | None:
        try:
            if not self._fill(self._message):
                return None
        except OSError as error:
            raise RunError(
                f"{self.name} was unplugged, or its driver failed.", "Check its cable and power."
            ) from error
        arrival = self._arrival
        arrival.at_s, late_s, padding, segment, ends = BLOCK_HEAD.unpack_from(self._message)
        if segment == NO_SEGMENT and not padding:
            return arrival
        iq = arrival.iq[: len(arrival.iq) - padding // arrival.iq.strides[0]]
        visit = None if segment == NO_SEGMENT else Visit(segment, ends)
        return Arrival(arrival.at_s, iq, visit, late_s)

    def _start(self, message: memoryview) -> bool:
        """The first read after opening. No samples queue until somebody wants them."""
        if not (reader := self._reader):
            raise ConnectionAbortedError
        self._fill = reader.socket.fill
        self.tune_to(0)
        return self._fill(message)

    def tune_to(self, segment: int) -> None:
        """An order that is lost with its reader is given again."""
        if reader := self._reader:
            with suppress(OSError):
                reader.socket.write(b"%d\n" % segment)

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            reader.close()


def ask_driver(module: str, selector: str = "") -> dict[str, Any]:
    """What the driver `module` says of itself, or of a device."""
    with closing(_ReaderProcess(module, Event())) as reader:
        reply = reader.ask(Request(selector))
    _raise_problem(reply)
    return reply.capabilities


class _ReaderProcess:
    def __init__(self, module: str, stop: Event) -> None:
        try:
            ours, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    # -P keeps a file in the working directory from being imported as a module.
                    (sys.executable, "-P", "-m", module),
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # Ctrl-C is for the parent, which then ends the reader.
                )
        except OSError as error:
            raise RunError(
                f"No process can be started to read the receiver: {error.strerror}.",
                "Check this machine's free memory, and its limits on processes and open files.",
            ) from error
        self.socket = SocketReader(ours, stop)

    def ask(self, request: Request) -> ReaderReply:
        try:
            self.socket.write(request.encode())
            [length] = REPLY_HEAD.unpack(self.socket.read(REPLY_HEAD.size, OPEN_S))
            return ReaderReply.decode(self.socket.read(length, OPEN_S))
        except OSError as error:
            raise RunError(
                f"The driver library hung or crashed while opening the receiver ({error}).",
                "Unplug it and plug it in again, and check that the driver's tools can read it.",
            ) from error

    def close(self) -> None:
        self.socket.close()
        try:
            self._process.wait(EXIT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            # A process stuck in the kernel's USB code outlasts even a kill; Popen reaps it later.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(EXIT_S)


def _raise_problem(reply: ReaderReply) -> None:
    if reply.bad_input:
        raise InputError(reply.problem, reply.fix)
    if reply.status != Status.NO_SDR:
        raise BlindError(reply.problem, reply.fix, Status(reply.status))
    if reply.problem:
        raise RunError(reply.problem, reply.fix)
