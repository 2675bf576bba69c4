"""The reader's own side: it opens a driver when asked, and streams or scans until told to end."""

import math
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, NoReturn, TypeAlias

from lullwatch_device.receivers.errors import BlindError, UnavailableError
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.reader.driver import Driver, DriverOutput, lock_on
from lullwatch_device.receivers.reader.outbox import Outbox
from lullwatch_device.receivers.reader.protocol import ReaderReply, Request
from lullwatch_device.receivers.reader.sinks import FixedSink, VisitSink, VisitTimer, WantedSegment
from lullwatch_device.values.status import Status
from lullwatch_models.errors import InputError, LullwatchError, RunError

BUFFERED_S = 0.5  # Rides out a busy machine, in a sixth of usbfs's 16 MB.
SCAN_BUFFERS = 8  # Every visit sets them all up anew, which is slow on a Pi.
CLOSE_S = 0.4  # Time for the driver to power the tuner down, if it is not hung.
SETTLE_S = 0.005  # After the tuner reports a lock, as long as rtl_power waits.
STALE_SAMPLES = 2048  # What a dongle may still hold from before, as much as rtl_power discards.

Find: TypeAlias = Callable[[Request, DriverOutput], Driver]
Describe: TypeAlias = Callable[[str, DriverOutput], dict[str, Any]]


def serve(find: Find, describe: Describe) -> NoReturn:
    try:
        _Reader(socket.socket(fileno=sys.stdin.fileno()), find, describe).run()
    finally:
        os._exit(0)  # On a normal exit a library may close the device again, which can hang.


class _Reader:
    def __init__(self, parent: socket.socket, find: Find, describe: Describe) -> None:
        self._parent = parent
        self._find = find
        self._describe = describe
        self._output = DriverOutput()
        self._requests: SimpleQueue[Request | None] = SimpleQueue()
        self._wanted = WantedSegment()
        self._outbox: Outbox | None = None
        self._started = Event()
        self._powered: Driver | None = None
        self._power_lock = Lock()

    def run(self) -> None:
        # systemd signals every process of a service, and the bias tee must not be left on.
        signal.signal(signal.SIGTERM, lambda *_: self._parent.shutdown(socket.SHUT_RD))
        Thread(target=self._follow_parent, daemon=True).start()
        while (request := self._requests.get()) and self._answer(request):
            pass

    def _answer(self, request: Request) -> bool:
        """Returns whether another request may follow."""
        driver, reply = None, ReaderReply()
        try:
            if request.front_end is None:
                reply = ReaderReply(
                    reusable=True, capabilities=self._describe(request.selector, self._output)
                )
            else:
                driver = self._find(request, self._output)
                reply = ReaderReply(device=driver.device)
                reply = self._open(driver, request, request.front_end)
        except LullwatchError as error:
            reply = _with_error(reply, error)
        except Exception as error:  # Nobody would see a traceback from here.
            failure = RunError(
                f"The driver failed to open the receiver: {error!r}.",
                "Check that the driver's own tools can read it, and reinstall the driver.",
            )
            reply = _with_error(reply, failure)
        try:
            self._parent.sendall(reply.encode())
            if driver and not reply.problem:
                self._listen(driver, request)
        finally:
            self._power_down()
            if driver:
                driver.close()
        return reply.reusable

    def _open(self, driver: Driver, request: Request, front_end: FrontEnd) -> ReaderReply:
        first_hz, *others_hz = request.centers_hz
        buffers = SCAN_BUFFERS if others_hz else math.ceil(BUFFERED_S / request.block_s)
        driver.open(request, front_end, buffers)
        # A segment that is out of the tuner's reach must show now, not in the middle of a scan.
        for center_hz in (*others_hz, first_hz):
            lock_on(driver.tune, center_hz, self._output)
            driver.check_path(center_hz)
        # A program that was killed may have left it on.
        self._powered = driver if front_end.bias_tee else None
        driver.switch_bias_tee(front_end.bias_tee)
        return ReaderReply(
            device=driver.device,
            selector=driver.selector,
            min_devices=driver.min_devices,
            block_bytes=driver.block_bytes,
            gains_db=driver.gains_db,
        )

    def _listen(self, driver: Driver, request: Request) -> None:
        block_s = driver.block_bytes / driver.sample_bytes / request.sample_rate_hz
        outbox = Outbox(self._parent, driver.block_bytes, math.ceil(request.queue_s / block_s))
        self._outbox = outbox
        self._started.wait()
        if len(request.centers_hz) > 1:
            self._scan(driver, request, outbox, VisitTimer(block_s, SCAN_BUFFERS))
        elif self._wanted.segment is not None:
            driver.stream(FixedSink(outbox))

    def _scan(self, driver: Driver, request: Request, outbox: Outbox, timer: VisitTimer) -> None:
        """One thread streams, stops and retunes, so no queued sample can outlive its tuning.

        Any failure ends the process. The parent then opens the device again, which says why.
        """
        rate_hz = request.sample_rate_hz
        while (segment := self._wanted.segment) is not None:
            settled_s = time.monotonic() + request.retune_s
            lock_on(driver.tune, request.centers_hz[segment], self._output)
            settled_s = max(settled_s, time.monotonic() + SETTLE_S) + STALE_SAMPLES / rate_hz
            timer.restart()
            visit = VisitSink(
                outbox, self._wanted, timer, segment, settled_s, rate_hz, driver.sample_bytes
            )
            driver.stream(visit)
            if not visit.has_ended:
                return

    def _follow_parent(self) -> None:
        """The socket closes however the parent ends, and this thread runs even in a hang."""
        with suppress(OSError):
            for line in self._parent.makefile("rb"):
                if line.strip().isdigit():
                    self._wanted.segment = int(line)
                    self._started.set()
                else:
                    self._requests.put(Request.decode(line))
        signal.setitimer(signal.ITIMER_REAL, CLOSE_S)  # Its signal ends even a hung process.
        self._power_down()
        self._wanted.segment = None
        if self._outbox:
            self._outbox.is_closed = True
        self._started.set()
        self._requests.put(None)

    def _power_down(self) -> None:
        with self._power_lock, suppress(LullwatchError):
            driver, self._powered = self._powered, None
            if driver:
                driver.switch_bias_tee(False)


def _with_error(reply: ReaderReply, error: LullwatchError) -> ReaderReply:
    return replace(
        reply,
        problem=error.problem,
        fix=error.fix,
        status=error.status if isinstance(error, BlindError) else Status.NO_SDR,
        bad_input=isinstance(error, InputError),
        reusable=isinstance(error, InputError | UnavailableError),
    )
