"""Admits connections to the I/O loop, within limits on their number and their idle time."""

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from lullwatch_device.services.loop import IoLoop, Timer
from lullwatch_device.services.stream import Stream
from lullwatch_models.errors import InputError

LOOPBACK = "127.0.0.1"
RETRY_S = 0.25


def split_address(option: str, address: str) -> tuple[str, int]:
    """`address` is `PORT`, on loopback, or `HOST:PORT`."""
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and len(port) < 6 and 0 < int(port) < 65_536) or "/" in host:
        raise InputError(f"`{option} {address}` has no valid port.", "Give PORT, or HOST:PORT.")
    return host.strip("[]") or LOOPBACK, int(port)


@dataclass(frozen=True)
class ConnectionLimits:
    most: int
    idle_s: float
    """A connection on which no byte has moved for this long is closed."""
    makes_room: bool = False
    """Whether one too many takes the place of the oldest. Otherwise it is turned away."""


class Listener:
    """`serve` is called in the loop with each connection. `link` stays its owner's to close."""

    def __init__(
        self,
        loop: IoLoop,
        link: socket.socket,
        limits: ConnectionLimits,
        serve: Callable[[Stream], object],
    ) -> None:
        self._loop, self._link, self._limits, self._serve = loop, link, limits, serve
        self._idle_timers: dict[Stream, Timer] = {}  # Oldest connection first.
        self._retry = Timer(None)
        link.setblocking(False)
        loop.run(self._listen)

    def close(self) -> None:
        def close() -> None:
            self._retry.cancel()
            self._loop.remove_reader(self._link.fileno())
            for stream in list(self._idle_timers):
                stream.close()

        self._loop.run(close)

    def _listen(self) -> None:
        self._loop.add_reader(self._link.fileno(), self._accept)

    def _accept(self) -> None:
        try:
            connection, _ = self._link.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError:  # Out of descriptors, for now.
            self._loop.remove_reader(self._link.fileno())
            self._retry = self._loop.call_later(RETRY_S, self._listen)
            return
        if len(self._idle_timers) >= self._limits.most:
            if not self._limits.makes_room:
                connection.close()
                return
            next(iter(self._idle_timers)).close()
        stream = Stream(self._loop, connection.detach())
        stream.on_closed.append(lambda: self._idle_timers.pop(stream).cancel())
        self._watch(stream)
        self._serve(stream)

    def _watch(self, stream: Stream) -> None:
        due_s = stream.moved_s + self._limits.idle_s
        self._idle_timers[stream] = self._loop.call_at(due_s, partial(self._watch, stream))
        if time.monotonic() >= due_s:
            stream.close()
