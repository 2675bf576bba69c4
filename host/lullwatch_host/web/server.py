"""The page's server: a process that passes the agent's messages on to browsers.

It is started by `server_process.py`, and never imports the agent. It imports numpy only when it is
first asked for the history.
"""

import asyncio
import logging
import math
import os
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from aiohttp import web

from lullwatch_device.history.entries import DAY_S
from lullwatch_host.web import hosts
from lullwatch_host.web.messages import UNWATCHED, WATCHED, UnsavedHistory
from lullwatch_models.errors import LullwatchError

if TYPE_CHECKING:
    from lullwatch_device.history.overview import HistoryReader

STATIC = Path(__file__).with_name("static")
CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

NICENESS = 10
"""On a busy machine, the agent comes first."""
MAX_VIEWERS = 16
MAX_CONNECTIONS = 128
"""A browser opens up to six. Past this, the oldest that is not a viewer's is closed."""
MAX_DOWNLOADS = 4
MAX_CHARTS = 2
"""Read from the history at once. Others wait."""
WAITING_MESSAGES = 32
"""About five seconds' worth. A viewer that falls further behind is dropped, and may come back."""
SEND_BUFFER_BYTES = 2**16
PROBE, PROBE_EVERY_S = b'{"type":"alive"%s}\n' % (b" " * 2**19), 5.0
"""A viewer that has stopped reading shows only once the buffers on the way are full, which takes
a few channels minutes. When its place is wanted, this fills them."""
STALLED_MS = 20_000
"""The kernel closes a connection that has taken no byte for this long."""
KEEP_ALIVE_S = 2.0
MAX_LINE_BYTES = 2**24

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class PageSite:
    def __init__(self, agent: asyncio.StreamWriter, names: list[str]) -> None:
        self._agent = agent
        self._names = hosts.own_names(names)
        self.greeting = b""
        self._unsaved = msgspec.json.encode(UnsavedHistory())
        self._probed_s = -math.inf
        self._charts = asyncio.Semaphore(MAX_CHARTS)
        self._downloads = asyncio.Semaphore(MAX_DOWNLOADS)
        self._files = {f"/{path.name}": path for path in STATIC.iterdir()}
        self._files["/"] = STATIC / "index.html"
        self.viewers: dict[web.RequestHandler, asyncio.Queue[bytes]] = {}

    def application(self) -> web.Application:
        @web.middleware
        async def check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
            if not hosts.is_allowed(request.headers.get("Host", ""), self._names):
                raise web.HTTPForbidden(
                    text="This page is not served under that name. Use the machine's IP address "
                    "or its host name, or allow the name with `--web-name NAME`.\n"
                )
            try:
                return await handler(request)
            except LullwatchError as error:
                raise web.HTTPServiceUnavailable(text=f"{error}\n") from error

        async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
            response.headers.update(HEADERS)

        app = web.Application(middlewares=[check_host])
        app.on_response_prepare.append(add_headers)
        app.add_routes(web.get(name, self._file) for name in self._files)
        for name, handler in (
            ("/events", self._events),
            ("/history.json", self._history_json),
            ("/history.csv", self._history_csv),
            ("/day.csv", self._history_csv),
        ):
            app.router.add_get(name, handler, allow_head=False)
        return app

    def take(self, line: bytes) -> None:
        """Takes a message from the agent."""
        if line.startswith(b'{"type":"unsaved"'):
            self._unsaved = line
            return
        if line.startswith((b'{"type":"about"', b'{"type":"unopened"')):
            self.greeting = line
        for connection, waiting in self.viewers.items():
            if waiting.full():
                _abort(connection)
            else:
                waiting.put_nowait(line)

    async def _file(self, request: web.Request) -> web.Response:
        path = self._files[request.path]
        kind = CONTENT_TYPES[path.suffix]
        return web.Response(body=path.read_bytes(), content_type=kind, charset="utf-8")

    async def _events(self, request: web.Request) -> web.StreamResponse:
        """Server-sent events, each of which is one message."""
        if len(self.viewers) >= MAX_VIEWERS:
            if time.monotonic() > self._probed_s + PROBE_EVERY_S:
                self._probed_s = time.monotonic()
                self.take(PROBE)
            raise web.HTTPServiceUnavailable(text=f"The page has its {MAX_VIEWERS} viewers.\n")
        waiting = self.viewers[request.protocol] = asyncio.Queue[bytes](WAITING_MESSAGES)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        try:
            self._agent.write(WATCHED)
            await response.prepare(request)
            line = self.greeting
            while True:
                await response.write(b"data: %s\n" % line)
                line = b'{"type":"alive"}\n'
                with suppress(TimeoutError):
                    async with asyncio.timeout(KEEP_ALIVE_S):
                        line = await waiting.get()
        finally:
            del self.viewers[request.protocol]
            if not self.viewers:
                self._agent.write(UNWATCHED)

    async def _history_json(self, request: web.Request) -> web.Response:
        def read() -> bytes:
            from lullwatch_host.web.history_json import history_json

            history, note = self._history()
            return history_json(history, *_range(request, history), note)

        async with self._charts:
            body = await asyncio.to_thread(read)
        return web.Response(body=body, content_type="application/json")

    async def _history_csv(self, request: web.Request) -> web.StreamResponse:
        from lullwatch_host.history.rows import csv_pieces

        history, _ = self._history()
        pieces = csv_pieces(history, *_range(request, history))
        headers = {
            "Content-Type": "text/csv; charset=utf-8",
            "Content-Disposition": f'attachment; filename="lullwatch-{request.path[1:]}"',
        }
        async with self._downloads:
            response = web.StreamResponse(headers=headers)
            await response.prepare(request)
            for piece in pieces:
                await response.write(piece)
                await asyncio.sleep(0)  # Lets the live messages through.
            return response

    def _history(self) -> tuple["HistoryReader", str]:
        from lullwatch_device.history.database import HistoryFile
        from lullwatch_device.history.overview import HistoryReader

        unsaved = msgspec.json.decode(self._unsaved, type=UnsavedHistory)
        history = HistoryReader(
            HistoryFile(Path(unsaved.path)) if unsaved.path else None, unsaved.batch
        )
        try:
            history.extent()
        except LullwatchError as error:
            return HistoryReader(None, unsaved.batch), str(error)
        return history, unsaved.note


def _range(request: web.Request, history: "HistoryReader") -> tuple[float, float]:
    """`since` and `until`, in seconds since 1970, or else the record's `last` seconds."""
    try:
        given = {name: float(value) for name, value in request.query.items()}
    except ValueError as error:
        raise web.HTTPBadRequest(
            text="Give `last`, or `since` and `until`, in seconds.\n"
        ) from error
    if "since" in given or "until" in given:
        return given.get("since", -math.inf), given.get("until", math.inf)
    return max([0, *history.extent()]) - given.get("last", DAY_S), math.inf


def _abort(connection: web.RequestHandler) -> None:
    if connection.transport:
        connection.transport.abort()


async def serve(link: socket.socket, listener: socket.socket, names: list[str]) -> None:
    """Returns when the agent closes `link`."""
    messages, agent = await asyncio.open_connection(sock=link, limit=MAX_LINE_BYTES)
    site = PageSite(agent, names)
    while not site.greeting:
        if not (line := await messages.readline()):
            return
        site.take(line)
    runner = web.AppRunner(site.application(), access_log=None, handler_cancellation=True)
    await runner.setup()

    def admit() -> web.RequestHandler:
        assert runner.server
        others = [one for one in runner.server.connections if one not in site.viewers]
        for connection in others[: max(len(others) - MAX_CONNECTIONS + 1, 0)]:
            _abort(connection)
        return runner.server()

    # Each connection inherits these two.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_MS)
    await asyncio.get_running_loop().create_server(admit, sock=listener)
    with suppress(ConnectionError):
        while (line := await messages.readline()).endswith(b"\n"):
            site.take(line)


if __name__ == "__main__":
    os.nice(NICENESS)
    logging.disable()  # Or any client could fill the journal with its malformed requests.
    link_fd, listener_fd, *given_names = sys.argv[1:]
    sockets = socket.socket(fileno=int(link_fd)), socket.socket(fileno=int(listener_fd))
    asyncio.run(serve(*sockets, given_names))
