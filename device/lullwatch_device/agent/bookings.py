"""Takes bookings for a running agent, keeps it deaf and quiet in them, and keeps them on disk.

An answer must ride on the reply to a node's report, which can't wait for the next tick. So it is
made in the asker's thread, from the period tracker as that stands.
"""

import math
import secrets
import threading
import time
from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.policy.booking.booker import NOTICE_MS, Booker
from lullwatch_device.policy.booking.neighbours import Neighbours
from lullwatch_device.policy.own_signal import guarded
from lullwatch_device.system.store import FileKind, Store
from lullwatch_device.values.advice import Advice, Mode
from lullwatch_device.values.booking import (
    MAX_AHEAD_MS,
    MAX_BOOKINGS,
    MAX_WITHIN_MS,
    BookedExchange,
    BookingAnswer,
    BookingRequest,
    BookingStatus,
    BookingSummary,
    Cancellation,
)
from lullwatch_device.values.stream import Block
from lullwatch_models.forecast import Forecaster
from lullwatch_models.recipes.default_inputs import default_features

FILE_NAME = "bookings.json"
SAVE_S = 1.0
"""Changes are appended to the file at most once in this long."""
MAX_APPENDED = 1024
"""After so many, it is written anew."""


class _Stored(msgspec.Struct, frozen=True):
    version: Literal[1]
    origin_s: float
    """The Unix time from which the starts count."""
    channels_hz: tuple[int, ...]
    bookings: Annotated[list[BookedExchange], Meta(max_length=MAX_BOOKINGS)]
    replaced: list[int] = []
    """The ids whose bookings in the lines before no longer stand."""


_KIND = FileKind(
    _Stored,
    "the list of bookings",
    "New bookings may overlap older ones.",
    max_bytes=4_000_000,
    is_journal=True,
)


class Bookings:
    """`answer` and `summary` are for any thread. The rest is for the agent's."""

    def __init__(self, advisor: Advisor, store: Store | None) -> None:
        self._advisor, self._store = advisor, store
        self._slot_ms = advisor.band.slot_ms
        self._booker = Booker(Neighbours(advisor.band), secrets.randbits(32))
        self._lock = threading.Lock()
        self._origin_s: float | None = None
        self._forecaster: Forecaster | None = None
        self._changed: set[int] = set()
        self._save_at_s, self._room = 0.0, 0

    def answer(self, asked: BookingRequest | Cancellation) -> BookingAnswer:
        with self._lock:
            if self._origin_s is None:
                return BookingAnswer(asked.id, BookingStatus.NO_CLOCK)
            now_ms = self._now_ms()
            self._changed.add(asked.id)
            if isinstance(asked, Cancellation):
                return self._booker.cancel(asked, now_ms)
            kept_off = self._advisor.kept_off(int((now_ms + asked.opens_ms) / self._slot_ms))
            return self._booker.book(asked, now_ms, kept_off)

    def summary(self) -> BookingSummary:
        with self._lock:
            return self._booker.summary(self._now_ms())

    def hear(self, block: Block) -> None:
        if block.origin_s is None:
            return
        if self._origin_s is None and self._store:
            with self._lock:
                for stored in self._store.read_journal(FILE_NAME, _KIND):
                    self._restore(stored, block.origin_s)
        if self._advisor.forecaster is not self._forecaster:
            self._follow_forecaster(block)
        self._origin_s = block.origin_s
        if not block.is_long_gap:
            self._booker.neighbours.hear(block.cells, block.end_slot)
        if len(self._booker.calendar):
            with self._lock:
                due = self._booker.take_due(block.end_slot * self._slot_ms + NOTICE_MS)
            for one in due:
                slot, length_ms = one.first_ms / self._slot_ms, one.end_ms - one.first_ms
                self._advisor.on_air.add(*guarded(slot, length_ms, self._slot_ms))
        if self._changed and time.monotonic() >= self._save_at_s:
            self._save_later()

    def keep_clear(self, advice: list[Advice]) -> list[Advice]:
        """Forbids each frame in which an exchange of the base's own could run into a booking."""
        calendar = self._booker.calendar
        if not (advice and len(calendar)):
            return advice
        frame_ms = self._advisor.horizon.frame_slots * self._slot_ms
        with self._lock:
            for place, one in enumerate(advice):
                first_ms = one.slot * self._slot_ms
                if met := calendar.between(first_ms, first_ms + 2 * frame_ms):
                    advice[place] = _forbidden(one, met[-1].end_ms - first_ms)
        return advice

    def close(self) -> None:
        if self._changed:
            self._save_later()

    def _follow_forecaster(self, block: Block) -> None:
        self._forecaster = self._advisor.forecaster
        features, neighbours = default_features(self._forecaster), self._booker.neighbours
        with self._lock:
            neighbours.tracker = features.periods if features else None
            if features:
                neighbours.tracker_origin_slot = block.end_slot - features.slots_heard

    def _now_ms(self) -> float:
        return 0.0 if self._origin_s is None else 1000 * (time.monotonic() - self._origin_s)

    def _save_later(self) -> None:
        self._save_at_s = time.monotonic() + SAVE_S
        if store := self._store:
            store.save_later(FILE_NAME, _KIND, lambda: self._save(store))
        else:
            self._changed.clear()

    def _save(self, store: Store) -> None:
        """In the card's thread. After a failure, the next one writes the file anew."""
        calendar = self._booker.calendar
        with self._lock:
            changed, self._changed, now_ms = self._changed, set(), self._now_ms()
            room, self._room = self._room - len(changed), 0
            if room <= 0:
                changed, held = set(), calendar.between(now_ms, math.inf)
            else:
                held = list(filter(None, map(calendar.get, changed)))
        origin_s, channels_hz = time.time() - now_ms / 1000, self._advisor.band.channels_hz
        stored = _Stored(1, origin_s, channels_hz, held, list(changed))
        if room <= 0:
            store.write(FILE_NAME, _KIND, stored)
        else:
            store.append(FILE_NAME, stored)
        self._room = MAX_APPENDED if room <= 0 else room

    def _restore(self, stored: _Stored, origin_s: float) -> None:
        """Nodes keep their times whatever the plan is now, so those stay taken."""
        shift_ms = 1000 * (stored.origin_s - (time.time() - time.monotonic() + origin_s))
        places = {hz: n for n, hz in enumerate(self._advisor.band.channels_hz)}
        channels = {old: places.get(hz, 0) for old, hz in enumerate(stored.channels_hz)}
        calendar, most_ms = self._booker.calendar, 2 * (MAX_AHEAD_MS + MAX_WITHIN_MS)
        for number in stored.replaced:
            calendar.remove(number)
        for old in stored.bookings:
            one = replace(
                old, start_ms=old.start_ms + shift_ms, channel=channels.get(old.channel, 0)
            )
            # Each line has a time of its own, so two that touch may seem to overlap a little.
            is_free = not calendar.between(one.first_ms + 1, one.end_ms - 1)
            if is_free and max(one.first_ms, 0) < one.end_ms < most_ms:
                calendar.remove(one.id)
                calendar.add(one)


def _forbidden(advice: Advice, for_ms: float) -> Advice:
    if advice.channel is None:
        return advice
    keep_off_ms = max(advice.keep_off_ms, for_ms)
    return replace(
        advice, mode=Mode.WAIT, risk=1.0, starts_idle=0.0, moment=None, keep_off_ms=keep_off_ms
    )
