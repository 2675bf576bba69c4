"""Serves a WSGI application from the I/O loop: one small request on each connection."""

import io
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPException, parse_headers
from wsgiref.handlers import SimpleHandler
from wsgiref.types import WSGIApplication

from lullwatch_device.services.listener import ConnectionLimits, Listener, split_address
from lullwatch_device.services.loop import IoLoop
from lullwatch_device.services.stream import Stream
from lullwatch_device.system.worker import Worker
from lullwatch_models.errors import RunError

LIMITS = ConnectionLimits(most=32, idle_s=10.0, makes_room=True)
"""A scrape takes an instant, so the oldest connection is the least likely to be one."""
MAX_REQUEST_BYTES = 16_384
BAD_REQUEST = b"HTTP/1.0 400 Bad Request\r\nContent-Length: 0\r\n\r\n"


@contextmanager
def serving(loop: IoLoop, option: str, address: str, app: WSGIApplication) -> Iterator[None]:
    """`address` is what `option` was given: `PORT`, on loopback, or `HOST:PORT`."""
    host, port = split_address(option, address)
    try:
        family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        link = socket.create_server(place, family=family, dualstack_ipv6=host == "::")
    except (OSError, UnicodeError) as error:
        problem = f"`{option}` can't be served on {address} ({error})."
        raise RunError(problem, "Choose another port, or an address of this machine.") from error
    worker = Worker(LIMITS.most)  # An answer takes milliseconds, which lines of advice can't spare.

    def serve(stream: Stream) -> None:
        request = bytearray()

        def hear(data: bytes) -> None:
            request.extend(data)
            if len(request) > MAX_REQUEST_BYTES:
                stream.close()
            elif b"\n\r\n" in request or b"\n\n" in request:
                stream.stop_reading()
                worker.submit(lambda: loop.call_soon(partial(send, _answer(app, bytes(request)))))

        def send(answer: bytes) -> None:
            if stream.write(answer) and not stream.unwritten:
                stream.close()

        stream.on_bytes, stream.on_drained = hear, stream.close

    with link, closing(Listener(loop, link, LIMITS, serve)):
        yield


def _answer(app: WSGIApplication, request: bytes) -> bytes:
    head, answer = io.BytesIO(request), io.BytesIO()
    try:
        method, target, protocol = head.readline().decode("latin-1").split()
        headers = parse_headers(head)
    except (ValueError, HTTPException):
        return BAD_REQUEST
    path, _, query = target.partition("?")
    environ = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in headers.items()}
    environ |= {"REQUEST_METHOD": method, "SERVER_PROTOCOL": protocol}
    environ |= {"PATH_INFO": path, "QUERY_STRING": query}
    SimpleHandler(head, answer, io.StringIO(), environ).run(app)
    return answer.getvalue()
