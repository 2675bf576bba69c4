"""Stands in for a cable on the Pi itself: a pty for any one program, and a socket for several."""

import logging
import os
import termios
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from lullwatch_device.services.advice_port import AdvicePort
from lullwatch_device.services.listener import ConnectionLimits, Listener
from lullwatch_device.services.loop import IoLoop
from lullwatch_device.services.stream import Stream
from lullwatch_device.system.linked_pty import LinkedPty
from lullwatch_device.system.local_socket import ListeningSocket
from lullwatch_device.system.state_dir import PORT_NAME, SOCKET_NAME
from lullwatch_device.values.advice import Outgoing

log = logging.getLogger(__name__)

BAUD = 4_000_000
"""There is no wire to wait for."""
MAX_CLIENTS = 16
IDLE_S = 30.0
"""Advice never pauses, so only a client that has stopped reading is ever idle."""
LOOK_S = 0.25
"""Nothing announces a program that opens the pty only to read, so it is looked for this often."""

Entrance = TypeVar("Entrance", LinkedPty, ListeningSocket)


class _PtyStream(Stream):
    """Our end of the pty, for one program's visit."""

    def discard_backlog(self) -> None:
        super().discard_backlog()
        # That leaves the 4 KiB that have reached the far end, and this drops those.
        with suppress(termios.error, ValueError):
            termios.tcsetattr(self._fd, termios.TCSAFLUSH, termios.tcgetattr(self._fd))

    def close(self) -> None:
        self.discard_backlog()  # The next program must not read old advice.
        super().close()


class LocalPorts:
    """An `Output` with a port for each program that is connected, and so usually with none."""

    def __init__(self, loop: IoLoop, folder: Path, make_port: Callable[[str], AdvicePort]) -> None:
        self._loop, self._folder, self._make_port = loop, folder, make_port
        self._ports: dict[Stream, AdvicePort] = {}
        """Replaced and never changed, as the agent's thread reads it."""
        self._pty_stream: Stream | None = None
        self._stack = ExitStack()
        self._look_s = 0.0
        self._pty = pty = self._offer(LinkedPty, PORT_NAME)
        if pty:
            # By its edges, since an unused pty is ready all the time.
            loop.run(lambda: loop.add_reader(pty.fd, self._look, on_edges=True))

            def withdraw() -> None:
                self._pty = None
                loop.remove_reader(pty.fd)
                if self._pty_stream:
                    self._pty_stream.close()

            self._stack.callback(loop.run, withdraw)
        if entrance := self._offer(ListeningSocket, SOCKET_NAME):
            limits, serve = ConnectionLimits(MAX_CLIENTS, IDLE_S), partial(self._serve, SOCKET_NAME)
            self._stack.enter_context(closing(Listener(loop, entrance.socket, limits, serve)))

    def send(self, batch: Sequence[Outgoing]) -> None:
        for port in self._ports.values():
            port.send(batch)
        if (now_s := time.monotonic()) >= self._look_s:
            self._look_s = now_s + LOOK_S
            if self._has_visitor():
                self._loop.call_soon(self._look)

    def close(self) -> None:
        with self._stack:
            for port in self._ports.values():
                port.flush()

    def _offer(self, kind: type[Entrance], name: str) -> Entrance | None:
        path = self._folder / name
        try:
            return self._stack.enter_context(closing(kind(path)))
        except OSError as error:
            fix = "Move it, or name another `--state-dir`."
            log.warning("Nothing is offered at %s: %s. %s", path, error.strerror, fix)
            return None

    def _has_visitor(self) -> bool:
        return bool(self._pty and self._pty_stream not in self._ports and self._pty.is_in_use)

    def _look(self) -> None:
        if self._pty and self._has_visitor():
            self._pty_stream = _PtyStream(self._loop, os.dup(self._pty.fd))
            self._serve(PORT_NAME, self._pty_stream)

    def _serve(self, name: str, stream: Stream) -> None:
        port = self._make_port(str(self._folder / name))

        def leave() -> None:
            self._ports = {one: its for one, its in self._ports.items() if one is not stream}
            port.attach(None)

        stream.on_closed.append(leave)
        port.attach(stream)
        self._ports = self._ports | {stream: port}
