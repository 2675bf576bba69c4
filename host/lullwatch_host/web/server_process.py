"""Keeps the page's server running in a process of its own, where no client can delay advice."""

import logging
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from lullwatch_device.services.listener import LOOPBACK, split_address
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_host.web.messages import WATCHED, AboutAgent, PageMessage, UnopenedSource
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)

RESTART_S = 5.0
MOST_UNSENT_BYTES = 2**20
"""Messages for a server that is this far behind are dropped."""


class ServerProcess:
    """No call waits for the server, which ends by itself when the agent does, however that is."""

    def __init__(self, address: str, names: Sequence[str] = ()) -> None:
        """Takes `--web` and `--web-name`. Viewers are served from the first `greet` on."""
        host, port = split_address("--web", address)
        self._names = [host, *names]
        try:
            family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self._listener = socket.create_server(place[:2], family=family)
        except (OSError, UnicodeError) as error:
            problem = f"The page can't be served on {address} ({error})."
            fix = "Choose another port, or an address of this machine."
            raise RunError(problem, fix) from error
        self.url = f"http://{_public_name(host)}:{port}/"
        self._greeting: AboutAgent | UnopenedSource | None = None
        self._faults = FaultLog(log)
        self._link: socket.socket
        self._has_viewers: bool
        self._start()

    def greet(self, greeting: AboutAgent | UnopenedSource) -> None:
        """Sets what each viewer is told first."""
        if not self._greeting:
            log.info("The page is at %s", self.url)
        self._greeting = greeting
        self.tell(greeting)

    def has_viewers(self) -> bool:
        try:
            news = self._link.recv(4096)
        except BlockingIOError:
            return self._has_viewers
        except OSError:
            news = b""
        self._has_viewers = news.endswith(WATCHED)
        if not news and (now_s := time.monotonic()) > self._started_s + RESTART_S:
            self._faults.warn("The page's server stopped.", "It is being restarted.", now_s)
            self._stop()
            self._start()
        return self._has_viewers

    def tell(self, message: PageMessage) -> None:
        if len(self._unsent) < MOST_UNSENT_BYTES:
            self._unsent += msgspec.json.encode(message) + b"\n"
        with suppress(OSError):
            del self._unsent[: self._link.send(self._unsent)]

    def close(self) -> None:
        self._stop()
        self._listener.close()

    def _start(self) -> None:
        self._started_s, self._has_viewers, self._unsent = time.monotonic(), False, bytearray()
        self._link, far_end = socket.socketpair()
        self._link.setblocking(False)
        with far_end:
            fds = far_end.fileno(), self._listener.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-Pm", "lullwatch_host.web.server", *map(str, fds), *self._names],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=fds,
                process_group=0,  # Ctrl-C is for the agent.
            )
        if self._greeting:
            self.tell(self._greeting)

    def _stop(self) -> None:
        self._link.close()
        self._process.kill()
        self._process.wait()


def _public_name(host: str) -> str:
    if host in ("0.0.0.0", "::"):
        return f"{socket.gethostname().partition('.')[0]}.local"
    return "localhost" if host == LOOPBACK else f"[{host}]" if ":" in host else host
