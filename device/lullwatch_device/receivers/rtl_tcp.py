"""A dongle on another machine, behind an rtl_tcp server."""

import math
import socket
import struct
import time
from contextlib import suppress
from enum import IntEnum
from queue import Empty, SimpleQueue
from threading import Event, Thread
from urllib.parse import urlsplit

import numpy as np

from lullwatch_device.receivers import rtl
from lullwatch_device.receivers.errors import BlindError
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.receiver import QUEUE_S
from lullwatch_device.receivers.timing.clock import Arrival
from lullwatch_device.receivers.wire import Wire
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import HEARTBEAT_S, Capture, Crystal
from lullwatch_models.errors import InputError, RunError

DEFAULT_PORT = 1234
BLOCK_BYTES = 256 * 1024  # The server's, which a client can't change.
TRANSIT_S = 0.025  # What a block takes on 100 Mbit/s Ethernet, and a little more.
ANSWER_S = 3.0  # A free server on a working network answers well within this.
SETTLE_S = 0.5  # The server acknowledges nothing, and its slowest setting takes tens of ms.
PARTING_S = 0.2  # For the server to take a last command, which it drops once we have hung up.

_GREETING = struct.Struct(">4sII")  # Magic, tuner type, number of gains.
_MAGIC = b"RTL0"
_RSP_MAGIC = b"RSP0"  # `rsp_tcp -E` follows the greeting with this, and 41 bytes more.
_RSP_DETAILS = struct.Struct(">16xI21x")  # Of them, only the sample format matters.
_RSP_8_BITS = 1
_COMMAND = struct.Struct(">BI")


class _Set(IntEnum):
    CENTER_HZ = 1
    SAMPLE_RATE_HZ = 2
    MANUAL_GAIN = 3
    GAIN_TENTH_DB = 4
    PPM = 5
    TEST_MODE = 7
    DIGITAL_AGC = 8
    DIRECT_SAMPLING = 9
    BIAS_TEE = 14


class RtlTcp:
    """A `Receiver` for `rtl_tcp://HOST:PORT`."""

    transit_s = TRANSIT_S
    is_remote = True

    def __init__(self, url: str, capture: Capture, front_end: FrontEnd) -> None:
        host, port = self._address = _address(url)
        rtl.check_settings(capture.center_hz, capture.sample_rate_hz, front_end)
        where = f"{f'[{host}]' if ':' in host else host}:{port}"
        self.name = f"The rtl_tcp server at {where}"
        self.device = f"rtl_tcp {where}"
        self.capture = capture
        self.front_end = front_end
        self.given_crystal = None if front_end.ppm is None else Crystal()
        self.block_s = BLOCK_BYTES / 2 / capture.sample_rate_hz
        self._wire: Wire | None = None
        self._inflow: _Inflow | None = None

    def open(self, stop: Event) -> None:
        self._wire = wire = Wire(self._connect(), stop)
        try:
            self._set_up(wire, self._hear_greeting(wire))
            self._settle(wire)
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                raise RunError(
                    f"{self.name} sent no samples for {ANSWER_S:g} s.",
                    "Check its dongle and the network.",
                ) from error
            if isinstance(error, OSError):
                raise self._dropped() from error
            raise
        self._inflow = _Inflow(wire, math.ceil(QUEUE_S / self.block_s) + 1)

    def read(self) -> Arrival | None:
        try:
            if not (inflow := self._inflow):
                raise ConnectionAbortedError
            return inflow.read()
        except OSError as error:
            raise self._dropped() from error

    def close(self) -> None:
        wire, inflow, self._wire, self._inflow = self._wire, self._inflow, None, None
        if wire and self.front_end.bias_tee:
            with suppress(OSError):
                wire.write(_COMMAND.pack(_Set.BIAS_TEE, 0))
                time.sleep(PARTING_S)
        if inflow:
            inflow.close()
        if wire:
            wire.close()

    def _connect(self) -> socket.socket:
        try:
            return socket.create_connection(self._address, ANSWER_S)
        except OSError as error:
            raise RunError(
                f"{self.name} can't be reached: {error.strerror or error}.",
                "Check the address, and that rtl_tcp runs there and listens on it (-a and -p).",
            ) from error

    def _hear_greeting(self, wire: Wire) -> int:
        """Gives the tuner's type."""
        try:
            magic, tuner, _ = _GREETING.unpack(wire.read(_GREETING.size, ANSWER_S))
        except TimeoutError as error:
            raise RunError(
                f"{self.name} took the connection, but said nothing for {ANSWER_S:g} s.",
                "It serves one client at a time: close the other one, or check the port.",
            ) from error
        if magic != _MAGIC:
            raise RunError(
                f"{self.name} turned out to be some other kind of server.",
                f"Check the port; rtl_tcp's is {DEFAULT_PORT} unless it was given -p.",
            )
        if tuner == rtl.UNKNOWN_TUNER:
            raise BlindError(
                f"{self.name} did not find its dongle's tuner, and without it the dongle is deaf.",
                "Restart rtl_tcp, which looks only once. If that fails, replug its dongle.",
                Status.NO_TUNER,
            )
        return int(tuner)

    def _set_up(self, wire: Wire, tuner: int) -> None:
        """The server keeps its last client's settings, so even a zero must be sent."""
        settings = {
            _Set.DIRECT_SAMPLING: 0,  # First, because it resets the tuner.
            _Set.TEST_MODE: 0,
            _Set.SAMPLE_RATE_HZ: self.capture.sample_rate_hz,
            _Set.PPM: self.front_end.ppm or 0,
            _Set.DIGITAL_AGC: 0,
            _Set.MANUAL_GAIN: 1,
            _Set.GAIN_TENTH_DB: rtl.nearest_gain_tenth_db(tuner, self.front_end.gain_db),
            _Set.BIAS_TEE: self.front_end.bias_tee,
            _Set.CENTER_HZ: self.capture.center_hz,
        }
        wire.write(b"".join(_COMMAND.pack(key, value % 2**32) for key, value in settings.items()))

    def _settle(self, wire: Wire) -> None:
        """Discards every block that may hold a sample from before the settings took effect."""
        # Time alone would be fooled by a stalled network, and a count by a faster old rate.
        settled_at_s = time.monotonic() + SETTLE_S
        self._discard_first_block(wire)
        discarded_s = self.block_s
        while discarded_s < SETTLE_S or time.monotonic() < settled_at_s:
            wire.read(BLOCK_BYTES, ANSWER_S)
            discarded_s += self.block_s
        wire.read(BLOCK_BYTES, ANSWER_S)

    def _discard_first_block(self, wire: Wire) -> None:
        """Taken for samples, the odd number of bytes that rsp_tcp adds would swap I and Q."""
        if wire.read(len(_RSP_MAGIC), ANSWER_S) != _RSP_MAGIC:
            wire.read(BLOCK_BYTES - len(_RSP_MAGIC), ANSWER_S)
        elif _RSP_DETAILS.unpack(wire.read(_RSP_DETAILS.size, ANSWER_S)) == (_RSP_8_BITS,):
            wire.read(BLOCK_BYTES, ANSWER_S)
        else:
            raise RunError(
                f"{self.name} is rsp_tcp in its extended mode, and does not send 8-bit samples.",
                "Start rsp_tcp without -E and -b, or use `soapy:driver=sdrplay` on its machine.",
            )

    def _dropped(self) -> RunError:
        return RunError(
            f"{self.name} dropped the connection.", "Check that it still runs and has its dongle."
        )


class _Inflow:
    """A thread that times each block as it arrives, however busy the consumer is."""

    def __init__(self, wire: Wire, max_waiting: int) -> None:
        self._wire = wire
        self._max_waiting = max_waiting
        self._waiting: SimpleQueue[Arrival | Exception] = SimpleQueue()
        self._is_wanted = self._is_closed = False
        self._thread = Thread(target=self._run, name="rtl_tcp", daemon=True)
        self._thread.start()

    def read(self) -> Arrival | None:
        self._is_wanted = True
        try:
            arrival = self._waiting.get(timeout=HEARTBEAT_S)
        except Empty:
            return None
        if isinstance(arrival, Exception):
            raise arrival
        return arrival

    def close(self) -> None:
        self._is_closed = True
        self._thread.join()

    def _run(self) -> None:
        try:
            block = np.empty((BLOCK_BYTES // 2, 2), np.uint8)
            while not self._is_closed:
                is_whole = self._wire.fill(block.data.cast("B"))
                if is_whole and self._is_wanted and self._waiting.qsize() < self._max_waiting:
                    self._waiting.put(Arrival(time.monotonic(), block))
                    block = np.empty_like(block)
        except Exception as error:
            self._waiting.put(error)


def _address(url: str) -> tuple[str, int]:
    malformed = InputError(
        f"{url} is not the address of an rtl_tcp server.",
        f"Write it as rtl_tcp://HOST:PORT, such as rtl_tcp://127.0.0.1:{DEFAULT_PORT}.",
    )
    try:
        # urlsplit does not take a scheme with an underscore.
        parts = urlsplit("//" + url.split("://", 1)[-1])
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError as error:
        raise malformed from error
    if not host or port == 0 or parts.path.strip("/") or parts.query or parts.username:
        raise malformed
    return host, port or DEFAULT_PORT
