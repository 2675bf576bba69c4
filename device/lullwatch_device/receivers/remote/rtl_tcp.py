"""Connects to an rtl_tcp server, and sets its dongle up."""

import socket
import struct
import time
from contextlib import suppress
from enum import IntEnum
from threading import Event
from urllib.parse import urlsplit

from lullwatch_device.receivers import rtl
from lullwatch_device.receivers.errors import BlindError
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.remote.inflow import TRANSIT_S, USUAL_CHUNK_BYTES, Inflow
from lullwatch_device.receivers.socket_reader import SocketReader
from lullwatch_device.receivers.timing.arrivals import Arrival
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture, Crystal
from lullwatch_models.errors import InputError, RunError

DEFAULT_PORT = 1234
ANSWER_S = 3.0  # A free server on a working network answers well within this.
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

    def __init__(self, url: str, capture: Capture, front_end: FrontEnd, tick_s: float) -> None:
        """A server that sends less than `tick_s` at a time has its chunks joined."""
        host, port = self._address = _address(url)
        rtl.check_settings(capture.center_hz, capture.sample_rate_hz, front_end)
        where = f"{f'[{host}]' if ':' in host else host}:{port}"
        self.name = f"The rtl_tcp server at {where}"
        self.device = f"rtl_tcp {where}"
        self.capture = capture
        self.front_end = front_end
        self.given_crystal = None if front_end.ppm is None else Crystal()
        self.gains_db = front_end.gain_db, front_end.gain_db
        self.block_s = USUAL_CHUNK_BYTES / 2 / capture.sample_rate_hz
        self._tick_s = tick_s
        self._server: SocketReader | None = None
        self._inflow: Inflow | None = None

    def open(self, stop: Event) -> None:
        self._server = server = SocketReader(self._connect(), stop)
        try:
            tuner = self._hear_greeting(server)
            self._set_up(server, tuner)
            self._skip_rsp_details(server)
            inflow = Inflow(server, self.capture.sample_rate_hz, self._tick_s, ANSWER_S)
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
        self._inflow, self.block_s = inflow, inflow.block_s
        steps_db = rtl.gain_steps_db(tuner)
        self.gains_db = steps_db[0], steps_db[-1]

    def read(self) -> Arrival | None:
        try:
            if not (inflow := self._inflow):
                raise ConnectionAbortedError
            return inflow.read()
        except OSError as error:
            raise self._dropped() from error

    def close(self) -> None:
        server, inflow, self._server, self._inflow = self._server, self._inflow, None, None
        if server and self.front_end.bias_tee:
            with suppress(OSError):
                server.write(_COMMAND.pack(_Set.BIAS_TEE, 0))
                time.sleep(PARTING_S)
        if inflow:
            inflow.close()
        if server:
            server.close()

    def _connect(self) -> socket.socket:
        try:
            return socket.create_connection(self._address, ANSWER_S)
        except OSError as error:
            raise RunError(
                f"{self.name} can't be reached: {error.strerror or error}.",
                "Check the address, and that rtl_tcp runs there and listens on it (-a and -p).",
            ) from error

    def _hear_greeting(self, server: SocketReader) -> int:
        """Gives the tuner's type."""
        try:
            magic, tuner, _ = _GREETING.unpack(server.read(_GREETING.size, ANSWER_S))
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

    def _set_up(self, server: SocketReader, tuner: int) -> None:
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
        server.write(b"".join(_COMMAND.pack(key, value % 2**32) for key, value in settings.items()))

    def _skip_rsp_details(self, server: SocketReader) -> None:
        """Taken for samples, the odd number of bytes that rsp_tcp adds would swap I and Q."""
        if server.read(len(_RSP_MAGIC), ANSWER_S) != _RSP_MAGIC:
            return
        if _RSP_DETAILS.unpack(server.read(_RSP_DETAILS.size, ANSWER_S)) != (_RSP_8_BITS,):
            raise RunError(
                f"{self.name} is rsp_tcp in its extended mode, and does not send 8-bit samples.",
                "Start rsp_tcp without -E and -b, or use `soapy:driver=sdrplay` on its machine.",
            )

    def _dropped(self) -> RunError:
        return RunError(
            f"{self.name} dropped the connection.", "Check that it still runs and has its dongle."
        )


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
