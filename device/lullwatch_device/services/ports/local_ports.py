"""Stands in for a cable on the Pi itself: a pty for any one program, and a socket for several."""

import logging
import os
import select
import termios
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TypeVar

from lullwatch_device.services.ports.local_socket import ListeningSocket
from lullwatch_device.services.ports.port import Port
from lullwatch_device.system.device import READ_TIMEOUT_S, WRITE_TIMEOUT_S, Device
from lullwatch_device.system.linked_pty import LinkedPty
from lullwatch_device.system.state_dir import PORT_NAME, SOCKET_NAME
from lullwatch_device.values.advice import Outgoing

log = logging.getLogger(__name__)

BAUD = 4_000_000
"""There is no wire to wait for."""
MAX_CLIENTS = 16
"""Each takes two threads, and a line for every frame."""
LOOK_S = 0.25
"""Nothing announces a program that opens the pty only to read, so it is looked for this often."""

Entrance = TypeVar("Entrance", LinkedPty, ListeningSocket)


class _Client:
    """A `Device` that lasts for one program's visit. It owns `fd`, a socket or our end of a pty."""

    def __init__(self, fd: int) -> None:
        self.has_peer = True
        self.is_pty = os.isatty(fd)
        self._fd = fd
        os.set_blocking(fd, False)

    def read(self) -> bytes:
        if not self.has_peer:
            time.sleep(READ_TIMEOUT_S)
            return b""
        try:
            if not select.select([self._fd], [], [], READ_TIMEOUT_S)[0]:
                return b""
            data = os.read(self._fd, 4096)
        except BlockingIOError:
            return b""
        except OSError:  # A pty's way of saying that the far end has been closed.
            data = b""
        self.has_peer = bool(data)
        return data

    def write(self, data: bytes) -> None:
        if not select.select([], [self._fd], [], WRITE_TIMEOUT_S)[1]:
            raise TimeoutError
        os.write(self._fd, data)

    def discard_backlog(self, suspected: bool) -> None:
        if suspected and self.is_pty:
            termios.tcflush(self._fd, termios.TCOFLUSH)
            # That leaves the 4 KiB that have reached the far end, and this drops those.
            termios.tcsetattr(self._fd, termios.TCSAFLUSH, termios.tcgetattr(self._fd))

    def close(self) -> None:
        self.discard_backlog(suspected=True)  # The next program must not read old advice.
        os.close(self._fd)


class LocalPorts:
    """An `Output` with a `Port` for each program that is connected, and so usually with none."""

    def __init__(self, folder: Path, serve: Callable[[str, Device], Port]) -> None:
        """`serve` makes the port for a device, given a name for it."""
        self._folder = folder
        self._serve = serve
        self._ports: dict[_Client, Port] = {}
        """Replaced and never changed, as the agent's thread reads it."""
        self._stack = ExitStack()
        self._pty = self._offer(LinkedPty, PORT_NAME)
        self._listener = self._offer(ListeningSocket, SOCKET_NAME)
        self._closing_fd = os.eventfd(0)
        self._stack.callback(os.close, self._closing_fd)
        self._thread = threading.Thread(target=self._admit, daemon=True)
        self._thread.start()

    def send(self, batch: Sequence[Outgoing]) -> None:
        for port in self._ports.values():
            port.send(batch)

    def close(self) -> None:
        os.eventfd_write(self._closing_fd, 1)
        self._thread.join()
        with ThreadPoolExecutor(MAX_CLIENTS + 1) as pool:  # Each may wait for its client.
            pool.map(Port.close, self._ports.values())
        self._stack.close()

    def _offer(self, kind: type[Entrance], name: str) -> Entrance | None:
        path = self._folder / name
        try:
            return self._stack.enter_context(closing(kind(path)))
        except OSError as error:
            fix = "Move it, or name another `--state-dir`."
            log.warning("Nothing is offered at %s: %s. %s", path, error.strerror, fix)
            return None

    def _admit(self) -> None:
        with select.epoll() as events:
            events.register(self._closing_fd, select.EPOLLIN)
            if self._listener:
                events.register(self._listener.socket, select.EPOLLIN)
            if self._pty:  # By its edges, since an unused pty is ready all the time.
                events.register(self._pty.fd, select.EPOLLIN | select.EPOLLET)
            while self._closing_fd not in dict(ready := events.poll(LOOK_S)):
                self._drop_departed()
                try:
                    self._admit_to_pty()
                    if ready:
                        self._admit_to_socket()
                except (OSError, RuntimeError):  # Out of descriptors or threads, for now.
                    time.sleep(LOOK_S)

    def _admit_to_pty(self) -> None:
        if self._pty and not any(one.is_pty for one in self._ports) and self._pty.is_in_use:
            self._add(PORT_NAME, os.dup(self._pty.fd))

    def _admit_to_socket(self) -> None:
        if self._listener:
            with suppress(BlockingIOError), self._listener.socket.accept()[0] as link:
                if sum(not one.is_pty for one in self._ports) < MAX_CLIENTS:
                    self._add(SOCKET_NAME, link.detach())

    def _add(self, name: str, fd: int) -> None:
        client = _Client(fd)
        self._ports = self._ports | {client: self._serve(str(self._folder / name), client)}

    def _drop_departed(self) -> None:
        before = self._ports
        self._ports = {client: port for client, port in before.items() if client.has_peer}
        for client in before.keys() - self._ports.keys():
            before[client].close()
