"""Collects the periodic senders of a whole source, including those that come and go."""

import math
from collections import OrderedDict
from dataclasses import asdict, dataclass, replace

from lullwatch_models.occupancy import Band, Cells
from lullwatch_models.periods.tracker import EFFORT_PER_MS, PeriodTracker, Sender

EFFORT = 4 * EFFORT_PER_MS  # A survey has no advice to get out on time.
MAX_PER_CHANNEL = 256
MAX_HOPPERS = 1024
MAX_NAMES = 1024  # Of an event log's senders, those heard last. Passing cars add thousands.
REPEAT_MS = 1000  # A named sender that is heard again this soon is still making the same report.
NAMED_ODDS = 200  # Four reports can be enough, where they are most of what a sender has sent.
AMPLE_INTERVALS = 12  # So many are enough in any case.
PART_GAP = 1 / 64  # Of the period. Bursts closer than this are parts of one transmission.
LEAST_COVER = 0.01  # Of the time. What repeats for less is the coding inside a rare packet.


@dataclass(frozen=True)
class Found(Sender):
    """One sender, over all the spells in which it was followed."""

    name: str | None = None

    @property
    def _error_slots(self) -> float:
        return (4 * self.spread_slots + 2) / math.sqrt(self.intervals)

    def repeats(self, other: "Found") -> int:
        """How many of `other`'s periods make this one's, if it can be the same sender; else 0."""
        times = round(self.period_slots / other.period_slots)
        slack = self._error_slots + times * other._error_slots
        if self.name != other.name or abs(self.period_slots - times * other.period_slots) > slack:
            return 0
        if self.name:
            return times
        if self.first_slot > other.last_slot or other.first_slot > self.last_slot:
            return times * (0.5 <= (self.length_slots + 2) / (other.length_slots + 2) <= 2)
        apart = abs(math.remainder(self.last_slot - other.last_slot, other.period_slots))
        # A band holds so many hoppers that near ones are more likely two devices.
        gap = other.length_slots if self.hops else PART_GAP * other.period_slots
        return int(times == 1 and apart <= gap)

    def joined(self, other: "Found") -> "Found":
        share = other.intervals / (self.intervals + other.intervals)
        at_once = self.first_slot <= other.last_slot and other.first_slot <= self.last_slot
        return replace(
            max(self, other, key=lambda one: one.intervals),
            period_slots=self.period_slots + share * (other.period_slots - self.period_slots),
            intervals=(max if at_once else sum)([self.intervals, other.intervals]),
            first_slot=min(self.first_slot, other.first_slot),
            last_slot=max(self.last_slot, other.last_slot),
            channels=tuple(sorted({*self.channels, *other.channels})),
        )


@dataclass
class _Named:
    tracker: PeriodTracker
    reports: int = 0
    last_slot: float = -math.inf


class Senders:
    """Tracks the cells or, where the source names its senders, each name's events by themselves."""

    def __init__(self, band: Band) -> None:
        self._band = band
        self._found: list[list[Found]] = [[] for _ in band.channels_hz]
        self._hoppers: list[Found] = []
        self._tracker = PeriodTracker(band, EFFORT, self._keep)
        self._named: OrderedDict[tuple[int, str], _Named] = OrderedDict()

    def add(self, cells: Cells) -> None:
        """Takes `(slots, channels)`."""
        if not self._named:
            self._tracker.learn(cells.T)

    def skip(self, slots: int) -> None:
        self._tracker.skip(slots)

    def add_event(self, slot: int, channel: int, name: str) -> None:
        if (key := (channel, name)) not in self._named:
            one_channel = Band((0,), self._band.slot_ms)
            self._named[key] = _Named(
                PeriodTracker(
                    one_channel, EFFORT, lambda lost: self._keep_named(key, lost), NAMED_ODDS
                )
            )
        named = self._named[key]
        if (slot - named.last_slot) * self._band.slot_ms > REPEAT_MS:
            named.reports += 1
            named.tracker.add_burst(0, slot)
        named.last_slot = slot
        self._named.move_to_end(key)
        if len(self._named) > MAX_NAMES:
            self._retire_oldest_name()

    def finish(self, heard_slots: list[int]) -> tuple[list[list[Found]], list[Found]]:
        """Each channel's own senders, and the hoppers. Shortest period first."""
        while self._named:
            self._retire_oldest_name()
        for sender in self._tracker.all_senders():
            self._keep(sender)
        hoppers = _fundamentals(self._hoppers, max(heard_slots))
        fixed = [
            [one for one in _fundamentals(*pair) if not any(map(one.is_part_of, hoppers))]
            for pair in zip(self._found, heard_slots, strict=True)
        ]
        return fixed, hoppers

    def _retire_oldest_name(self) -> None:
        key, named = next(iter(self._named.items()))
        for sender in named.tracker.senders(0):
            self._keep_named(key, sender)
        del self._named[key]

    def _keep_named(self, key: tuple[int, str], sender: Sender) -> None:
        if sender.intervals >= min(AMPLE_INTERVALS, self._named[key].reports / 2):
            self._keep(replace(sender, channels=(key[0],)), key[1])

    def _keep(self, sender: Sender, name: str | None = None) -> None:
        found = self._hoppers if sender.hops else self._found[sender.channels[0]]
        new = Found(**asdict(sender), name=name)
        if same := next((old for old in found if new.repeats(old) == 1), None):
            found.remove(same)
            new = same.joined(new)
        found.append(new)
        if len(found) > (MAX_HOPPERS if sender.hops else MAX_PER_CHANNEL):
            found.remove(min(found, key=lambda one: one.intervals))


def _fundamentals(found: list[Found], heard_slots: int) -> list[Found]:
    """Without those that are another's period seen through missed turns."""
    kept = [
        one
        for one in found
        if (one.name or one.intervals * one.period_slots >= LEAST_COVER * heard_slots)
        and not any(one.repeats(other) > 1 and other.intervals > one.intervals for other in found)
    ]
    return sorted(kept, key=lambda one: one.period_slots)
