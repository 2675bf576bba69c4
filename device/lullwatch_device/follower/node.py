# distutils: include_dirs = device/radio/src
# distutils: sources = device/radio/src/plw_node.c
# distutils: depends = device/radio/src/plw.h device/radio/src/plw_node.h
"""The C sleeping node and its base, for the simulator. plw_node.h documents each call.

Times are whole milliseconds on the node's own clock, of any size.
"""

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t
from cython.cimports.lullwatch_device.follower import plw_node as c

from lullwatch_device.values.booking import BookingAnswer, BookingRequest, BookingStatus
from lullwatch_models.errors import InputError


@cython.cfunc
def _clock(now_ms: int) -> uint32_t:
    return now_ms & 0xFFFFFFFF


@cython.cclass
class SleepingNode:
    _state: c.plw_node

    def __init__(
        self,
        now_ms: int,
        *,
        id: int,
        period_ms: int,
        window_ms: int,
        exchange_ms: int,
        clock_ppm: int,
        retries: int = 0,
    ) -> None:
        config = cython.declare(c.plw_node_config)
        config.id, config.period_ms, config.window_ms = id, period_ms, window_ms
        config.exchange_ms, config.clock_ppm = exchange_ms, clock_ppm
        config.check_ms, config.channel, config.retries = 0, 0, retries
        if not c.plw_node_init(cython.address(self._state), cython.address(config), _clock(now_ms)):
            raise InputError(
                f"A node can't fit {exchange_ms} ms in a window of {window_ms / 1000:g} s, "
                f"every {period_ms / 1000:g} s.",
                "The window must hold the exchange, and last at most the period and 10 minutes.",
            )

    @property
    def is_booked(self) -> bool:
        return bool(self._state.is_booked)

    @property
    def error_ppm(self) -> int:
        return int(self._state.error_ppm)

    def due_ms(self, now_ms: int) -> int:
        """When the present report's window opens."""
        return now_ms + int(cython.cast(int32_t, self._state.due_ms - _clock(now_ms)))

    def sleep_ms(self, now_ms: int) -> int:
        return int(c.plw_node_sleep_ms(cython.address(self._state), _clock(now_ms)))

    def busy(self, now_ms: int) -> None:
        c.plw_node_busy(cython.address(self._state), _clock(now_ms))

    def send(self, now_ms: int) -> bytes:
        header = cython.declare(uint8_t[9])
        c.plw_node_send(cython.address(self._state), _clock(now_ms), header)
        return bytes(header[:9])

    def reply(self, packet: bytes) -> bool:
        return bool(c.plw_node_reply(cython.address(self._state), packet, len(packet)))

    def no_reply(self, now_ms: int) -> None:
        c.plw_node_no_reply(cython.address(self._state), _clock(now_ms))


def base_request(report: bytes, length_ms: int, heard_ms: int) -> BookingRequest | None:
    read = cython.declare(c.plw_request)
    if not c.plw_base_read(cython.address(read), report, len(report)):
        return None
    window = read.opens_ms, read.within_ms
    return BookingRequest(read.id, *window, length_ms, read.clock_ppm, heard_ms=heard_ms)


def base_reply(id: int, answer: BookingAnswer | None) -> bytes:
    booking, reply = cython.declare(c.plw_booking), cython.declare(uint8_t[8])
    given = cython.declare(cython.pointer[c.plw_booking], cython.NULL)
    if answer is not None:
        booking.id, booking.is_booked = answer.id, answer.status is BookingStatus.OK
        booking.start_ms, booking.channel = answer.start_ms or 0, answer.channel or 0
        booking.clock_ms = c.PLW_NULL if answer.clock_ms is None else answer.clock_ms
        given = cython.address(booking)
    return bytes(reply[: c.plw_base_reply(reply, id, given)])
