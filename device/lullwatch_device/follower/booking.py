"""Asks an agent for a booking over any port, and waits for its answer."""

import math
import secrets
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeAlias

from lullwatch_device.values.booking import (
    MAX_AHEAD_MS,
    MAX_BOOKINGS,
    MAX_CLOCK_PPM,
    MAX_ID,
    MAX_LENGTH_MS,
    MAX_WITHIN_MS,
    BookingAnswer,
    BookingRequest,
    BookingStatus,
    Cancellation,
)
from lullwatch_models.errors import InputError, RunError
from lullwatch_models.occupancy import MAX_CHANNELS

CLOCK_PPM = 100
"""Covers a computer's clock, and a dongle's crystal, by which the agent counts."""
ANSWER_S = 3.0
CHANNEL_SPAN = 64  # The most that fits on a line.
FIRST_FREE_ID = 2**16  # Nodes have those below.

Ask: TypeAlias = Callable[[BookingRequest | Cancellation], BookingAnswer | None]
"""Sends the line, and gives the answer with its id, or None after `ANSWER_S`."""

_REFUSALS = {
    BookingStatus.NO_ROOM: (
        "No time in that window is free: other bookings fill it, or it closes too soon.",
        "Ask for a longer window, or a later one.",
    ),
    BookingStatus.TOO_MANY: (
        f"The agent holds {MAX_BOOKINGS:,} bookings, which is its limit.",
        "Cancel some, or wait until some have passed.",
    ),
    BookingStatus.NO_CHANNEL: (
        "A channel that was named is not in the agent's plan, or all of them are kept off.",
        "Name channels by their index in the plan, counted from 0.",
    ),
    BookingStatus.NO_CLOCK: (
        "The agent has no clock to book by, as no samples have come in real time.",
        "Wait until it has started, or see `lullwatch status`. A replay needs `--realtime`.",
    ),
}


@dataclass(frozen=True)
class Booking:
    id: int
    start_s: float
    """The `time.monotonic()` at which to start."""
    channel: int
    hz: int
    risk: float | None
    """The chance of meeting a neighbour. None if the channel has hardly been heard."""

    @property
    def in_s(self) -> float:
        """How long is left until the start."""
        return self.start_s - time.monotonic()


def booking_request(
    in_s: float,
    within_s: float,
    length_ms: float,
    clock_ppm: float,
    channels: Collection[int] | None,
    id: int | None,
) -> BookingRequest:
    """Raises an `InputError` for what no agent would take."""
    _check("The window's opening", in_s, 0, MAX_AHEAD_MS / 1000, " s ahead")
    _check("The exchange", length_ms, 0.001, MAX_LENGTH_MS, " ms")
    _check("The window", within_s, length_ms / 1000, MAX_WITHIN_MS / 1000, " s")
    _check("The clock's tolerance", clock_ppm, 0, MAX_CLOCK_PPM, " ppm")
    id = FIRST_FREE_ID + secrets.randbelow(MAX_ID - FIRST_FREE_ID) if id is None else id
    _check("The id", id, 0, MAX_ID)
    first = more = None
    if channels:
        first = min(channels)
        for channel in channels:
            _check("A channel", channel, 0, MAX_CHANNELS - 1)
        _check("The span of the channels", max(channels) - first + 1, 1, CHANNEL_SPAN)
        more = sum(1 << one - first for one in set(channels)) >> 1 or None
    window_ms = round(1000 * in_s), round(1000 * within_s)
    return BookingRequest(id, *window_ms, math.ceil(length_ms), math.ceil(clock_ppm), first, more)


def book(ask: Ask, request: BookingRequest) -> Booking:
    """Raises a `RunError` if the agent refuses, or doesn't answer."""
    answer, asked_s = _answer(ask, request)
    if answer.start_ms is None or answer.channel is None or answer.hz is None:
        unknown = f"The agent refused the booking as {answer.status}.", "Check the values."
        raise RunError(*_REFUSALS.get(answer.status, unknown))
    risk = None if answer.risk_permille is None else answer.risk_permille / 1000
    return Booking(answer.id, asked_s + answer.start_ms / 1000, answer.channel, answer.hz, risk)


def cancel(ask: Ask, id: int) -> bool:
    """False if there is no such booking, or it has passed."""
    _check("The id", id, 0, MAX_ID)
    answer, _ = _answer(ask, Cancellation(id))
    if answer.status in _REFUSALS:
        raise RunError(*_REFUSALS[answer.status])
    return answer.status is BookingStatus.CANCELLED


def _answer(ask: Ask, asked: BookingRequest | Cancellation) -> tuple[BookingAnswer, float]:
    """And when the agent had the question. It is not repeated, as the answers would be mixed up."""
    asked_s = time.monotonic()
    if answer := ask(asked):
        return answer, (asked_s + time.monotonic()) / 2
    raise RunError(
        "The agent did not answer.",
        "Check the wire and the baud rate, and that it is `lullwatch agent` 0.2 or later.",
    )


def _check(what: str, value: float, least: float, most: float, unit: str = "") -> None:
    if not least <= value <= most:
        raise InputError(
            f"{what} is {value:.10g}{unit}.", f"Make it from {least:,.10g} to {most:,.10g}{unit}."
        )
