"""`lullwatch book`."""

import re
import time
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from lullwatch_device.follower import booking
from lullwatch_device.system.device import Device
from lullwatch_device.values.booking import BookingAnswer, BookingRequest, Cancellation
from lullwatch_device.wire.sentences import SentenceReader, encode
from lullwatch_host.cli.options import Json
from lullwatch_host.display.terminal import mhz, print_json
from lullwatch_host.remote.ports import PortOptions, went_away
from lullwatch_models.errors import InputError, RunError

_UNITS_S = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


def run(
    *,
    in_: Annotated[str, Parameter(name="--in")] = "0s",
    within: str = "10s",
    packet_ms: float | None = None,
    clock_ppm: float = booking.CLOCK_PPM,
    channel: tuple[int, ...] = (),
    id: int | None = None,
    cancel: int | None = None,
    json: Json = False,
    port: PortOptions = PortOptions(),
) -> None:
    """Book a time and a channel for one exchange, clear of the neighbours and of other bookings.

    Parameters
    ----------
    in_
        When the window opens, up to an hour from now: such as 60s, 5min or 500ms.
    within
        How long the window stays open. The exchange ends inside it.
    packet_ms
        The exchange's length, reply included.
    clock_ppm
        How far the sender's clock may be from the receiver's. That much is kept free on each side.
    channel
        Allow only this index of the agent's plan. It may be given several times.
    id
        Replace the booking with this number, or give a new one this number.
    cancel
        Instead, cancel the booking with this number.
    """
    request = None
    if cancel is None:
        if packet_ms is None:
            raise InputError("A booking needs the exchange's length.", "Add `--packet-ms`.")
        window_s = _seconds("--in", in_), _seconds("--within", within)
        request = booking.booking_request(*window_s, packet_ms, clock_ppm, channel, id)
    elif packet_ms is not None:
        raise InputError("`--cancel` books nothing.", "Drop it, or drop `--packet-ms`.")
    name, device = port.open()
    with closing(device):
        ask = partial(_ask, name, device)
        if request:
            _show(booking.book(ask, request), request, json)
        elif not booking.cancel(ask, cancel or 0):
            raise RunError(f"There is no booking {cancel}.", "It may have passed.")
        elif json:
            print_json({"id": cancel, "cancelled": True})
        else:
            print(f"Booking {cancel} is cancelled.")


def _seconds(option: str, text: str) -> float:
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", text.lower())
    if not found or found[2] not in _UNITS_S:
        raise InputError(f"`{option} {text}` is not a time.", "Write it like 60s, 5min or 500ms.")
    return float(found[1]) * _UNITS_S[found[2]]


def _ask(name: str, device: Device, asked: BookingRequest | Cancellation) -> BookingAnswer | None:
    reader, end_s = SentenceReader(), time.monotonic() + booking.ANSWER_S
    try:
        device.write(encode(asked))
        while time.monotonic() < end_s:
            for sentence in reader.feed(device.read()):
                if isinstance(sentence, BookingAnswer) and sentence.id == asked.id:
                    return sentence
    except OSError as error:
        raise went_away(name, device) from error
    return None


def _show(booked: booking.Booking, request: BookingRequest, json: bool) -> None:
    in_s = booked.in_s
    start = datetime.fromtimestamp(time.time() + in_s, UTC)
    if json:
        when = {
            "start_ms": round(1000 * in_s),
            "start_time": start.isoformat(timespec="milliseconds"),
            "start_unix_s": round(start.timestamp(), 3),
            "length_ms": request.length_ms,
        }
        where = {"channel": booked.channel, "hz": booked.hz, "risk": booked.risk}
        print_json({"id": booked.id, **when, **where})
        return
    risk = "unknown, as the channel has hardly been heard" if booked.risk is None else None
    print(
        f"Send in {in_s:.3f} s, at {start.astimezone():%H:%M:%S}.{start.microsecond // 1000:03}, "
        f"on channel {booked.channel} ({mhz(booked.hz)} MHz).\n"
        f"The risk of meeting a neighbour is {risk or format(booked.risk, '.1%')}. "
        f"To cancel: lullwatch book --cancel {booked.id}"
    )
