"""The bookings that stand, in order of time. None overlaps another, on whatever channel."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from lullwatch_device.values.booking import BookedExchange


class Calendar:
    def __init__(self) -> None:
        self._firsts_ms: list[float] = []
        self._ends_ms: list[float] = []
        self._in_order: list[BookedExchange] = []
        self._by_id: dict[int, BookedExchange] = {}

    def __len__(self) -> int:
        return len(self._in_order)

    def add(self, booked: BookedExchange) -> None:
        """Its id must be new, and its time free."""
        place = bisect_left(self._firsts_ms, booked.first_ms)
        self._firsts_ms.insert(place, booked.first_ms)
        self._ends_ms.insert(place, booked.end_ms)
        self._in_order.insert(place, booked)
        self._by_id[booked.id] = booked

    def get(self, id: int) -> BookedExchange | None:
        return self._by_id.get(id)

    def remove(self, id: int) -> BookedExchange | None:
        if booked := self._by_id.pop(id, None):
            place = bisect_left(self._firsts_ms, booked.first_ms)
            del self._firsts_ms[place], self._ends_ms[place], self._in_order[place]
        return booked

    def between(self, first_ms: float, end_ms: float) -> list[BookedExchange]:
        """Those that overlap this time, with their guards."""
        first = bisect_right(self._ends_ms, first_ms)
        return self._in_order[first : bisect_left(self._firsts_ms, end_ms)]

    def gaps(self, first_ms: float, end_ms: float) -> Iterator[tuple[float, float]]:
        """The free stretches of this time."""
        for place in range(bisect_right(self._ends_ms, first_ms), len(self._in_order)):
            if self._firsts_ms[place] >= end_ms:
                break
            yield first_ms, self._firsts_ms[place]
            first_ms = self._ends_ms[place]
        yield first_ms, end_ms
