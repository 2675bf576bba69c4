"""Decides which segment of a wide plan the tuner listens to. Pure: time comes in as slots.

With no advice to follow, the segments take equal turns. With advice, the tuner stays on the *home*
segment, which holds the advised channel. It leaves only when it must in order to reach every other
one within the revisit time, for a *trip*: short visits to several of them in a row.
"""

from collections.abc import Iterable, Sequence
from random import Random

from lullwatch_device.receivers.scanning.pace import Pace
from lullwatch_device.receivers.scanning.segments import Segment
from lullwatch_device.values.advice import Advice

DITHER = 0.2
"""Rounds come early by up to this share, so that no beacon can hide by keeping step with them."""
RETUNE_MEMORY = 0.95
"""Per retune. A slow tuner is planned for at once, and one slow retune is soon forgotten."""
MAX_RETUNE_VISITS = 2
"""A retune that takes longer than this many short visits was an outage, and says nothing."""


class Schedule:
    def __init__(self, segments: Sequence[Segment], pace: Pace) -> None:
        self.segments = segments
        self.pace = pace
        self.home: int | None = None
        """The segment of the advised channel."""
        self.segment = 0
        """Where the tuner should be."""
        self._segment_of = {column: n for n, one in enumerate(segments) for column in one.columns}
        self._heard_at = [0] * len(segments)
        self._retune_slots = float(pace.retune_slots + pace.lag_slots)
        self._ordered_at: int | None = None
        self._visits_made = 0
        self._random = Random(0)
        self._revisit_slots = float(pace.revisit_slots)
        self.slots_left = self._even_slots()
        """To be heard of `segment` before the next decision."""

    def follow(self, advice: Iterable[Advice]) -> None:
        for one in advice:
            if one.channel is not None:
                self.home = self._segment_of[one.channel]

    def heard(self, segment: int, first_slot: int, end_slot: int) -> None:
        """The tuner was settled on `segment` in these slots. A live one lags behind its orders."""
        self._heard_at[segment] = end_slot
        if segment != self.segment:
            return
        if self._ordered_at is not None:
            self._time_retune(first_slot - self._ordered_at)
        self.slots_left -= end_slot - first_slot
        if self.slots_left <= 0:
            self.segment, self.slots_left = self._next(end_slot)
        self._ordered_at = None if self.segment == segment else end_slot

    def _next(self, now: int) -> tuple[int, int]:
        """Where to listen, and for how many slots."""
        home, dwell = self.home, self.pace.dwell_slots
        queue = sorted(range(len(self.segments)), key=self._heard_at.__getitem__)
        if home is None:
            if queue[0] == 0:
                self._dither()
            return queue[0], self._even_slots()

        others = [segment for segment in queue if segment != home]
        spare = self._spare_slots(others, now)
        # A trip that has begun takes in all that it may: each return costs a retune.
        trip_is_over = self._visits_made >= min(self.pace.trip_visits, len(others))
        can_skip_trip = not self._visits_made and spare >= self._visit_slots
        if self.segment == home:
            self._visits_made = 0
            if spare > 0:
                return home, min(spare, dwell)
        elif queue[0] == home or trip_is_over or can_skip_trip:
            self._visits_made = 0
            self._dither()
            return home, dwell
        self._visits_made += 1
        return others[0], dwell

    def _spare_slots(self, others: Sequence[int], now: int) -> int:
        """How long the next trip can wait, if it is to reach each of `others` in time."""
        visit, trip_visits = self._visit_slots, self.pace.trip_visits
        latest = min(
            self._heard_at[segment] - (place + place // trip_visits) * visit
            for place, segment in enumerate(others)
        )
        return int(latest + self._revisit_slots - self._retune_slots - self.pace.lag_slots - now)

    def _even_slots(self) -> int:
        """The longest turn that keeps the revisit time, and so loses least to retuning."""
        count = len(self.segments)
        retuning = count * (self._retune_slots + self.pace.lag_slots)
        return max(int((self._revisit_slots - retuning) / (count - 1)), self.pace.dwell_slots)

    def _dither(self) -> None:
        self._revisit_slots = self.pace.revisit_slots * (1 - DITHER * self._random.random())

    def _time_retune(self, slots: int) -> None:
        pace = self.pace
        usual = pace.retune_slots + pace.lag_slots
        if slots <= usual + MAX_RETUNE_VISITS * (usual + pace.dwell_slots):
            self._retune_slots = max(slots, usual + RETUNE_MEMORY * (self._retune_slots - usual))

    @property
    def _visit_slots(self) -> float:
        return self._retune_slots + self.pace.dwell_slots + self.pace.lag_slots
