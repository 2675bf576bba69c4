"""Where an event log's receiver was tuned, and whether it hopped. Few logs say so themselves.

Packets are grouped by frequency. A receiver that hears two groups at once logs the packets of one
in any silence of the other. One that hops logs them only in the other's long silences.
"""

import math
from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lullwatch_device.formats.events.events import LogEvent
from lullwatch_models.occupancy import Floats

GROUP_HZ = 100_000  # The senders of one band lie closer to each other than this.
REACH_HZ = 1_200_000  # Packets further apart than half a dongle's rate need a retune.
MAX_TIMES = 100_000  # Of a group: days of a busy band, which show its habits well enough.
REPEATS_S = 1.0  # A shorter silence lies within one transmission.
USUAL_QUANTILE = 0.9
OUTAGE_FACTOR = 5  # Of the usual silence. For packets at random, once in 100,000 is this long.
MIN_OUTAGE_S = 660.0  # Statistics come every 600 s, and few sensors are slower.
MIN_HOP_S = 60.0  # The same, in a log of several bands.
MAX_SILENCE_S = 7200.0
STRAY_SHARE = 0.02  # Of the packets. So many may seem to be on the wrong side of a hop.
HOP_CHANCE = 1e-4  # Hopping is believed if two receivers would look like it less often than this.
HOP_MARGIN = 0.25
"""A hop lies anywhere in the silence between two bands' packets. This much of that silence counts
as heard on each side, and the middle is unknown to both."""


@dataclass
class HeardBand:
    """The frequencies between packets that were heard together."""

    low_hz: float
    high_hz: float
    times_s: "array[float]" = field(default_factory=lambda: array("d"))
    """Of its transmissions, in rising order."""

    def distance_hz(self, low_hz: float, high_hz: float) -> float:
        return max(low_hz - self.high_hz, self.low_hz - high_hz, 0)

    def hear(self, time_s: float) -> None:
        times_s = self.times_s
        if not times_s or (time_s - times_s[-1] > REPEATS_S and len(times_s) < MAX_TIMES):
            times_s.append(time_s)

    def absorb(self, other: "HeardBand") -> None:
        self.low_hz, self.high_hz = min(self.low_hz, other.low_hz), max(self.high_hz, other.high_hz)
        self.times_s = array("d", np.sort(self.times_s + other.times_s)[:MAX_TIMES].tobytes())

    def outage_s(self, is_one_of_several: bool) -> float:
        """A longer silence is unknown, and not idle."""
        silences_s = np.diff(self.times_s)
        usual_s = np.quantile(silences_s, USUAL_QUANTILE, method="lower") if len(silences_s) else 0
        least_s = MIN_HOP_S if is_one_of_several else MIN_OUTAGE_S
        return float(min(max(OUTAGE_FACTOR * usual_s, least_s), MAX_SILENCE_S))


class HeardSpan(NamedTuple):
    tuning: int
    first_s: float
    last_s: float
    is_margin_first: bool = False
    is_margin_last: bool = False
    """Whether that end lies toward a hop, and not at a row of this tuning."""


class ReceiverTrack:
    """Follows a log's receiver from event to event, and says when it heard each tuning."""

    def __init__(self, tunings: list[HeardBand], rivals: list[list[int]]) -> None:
        self._tunings, self._rivals = tunings, rivals
        self._outages_s = [one.outage_s(len(tunings) > 1) for one in tunings]
        self.held_s = max(self._outages_s)
        """No span begins longer before its event than this."""
        self._heard_s: dict[int, float] = {}
        """For the tunings that it has not been seen to leave."""
        self._latest: int | None = 0 if len(tunings) == 1 else None

    def spans(self, event: LogEvent) -> Iterator[HeardSpan]:
        now_s, index = event.time_s, self._tuning_of(event)
        announces_hop = not event.sender and event.span_hz and self._latest != index
        if announces_hop and self._latest is not None:
            yield from self._leave(self._latest, now_s, margin=1)
        if event.span_hz:
            self._latest = index
        if index is None:
            return
        left = [span for one in self._rivals[index] for span in self._leave(one, now_s, HOP_MARGIN)]
        yield from left
        since_s = self._heard_s.get(index, -math.inf)
        self._heard_s[index] = now_s
        if now_s - since_s <= self._outages_s[index]:
            yield HeardSpan(index, since_s, now_s)
        elif left:
            margin_s = min(span.last_s - span.first_s for span in left)
            yield HeardSpan(index, now_s - margin_s, now_s, is_margin_first=True)
        yield HeardSpan(index, now_s, now_s)

    def _leave(self, index: int, now_s: float, margin: float) -> Iterator[HeardSpan]:
        since_s = self._heard_s.pop(index, -math.inf)
        if now_s - since_s <= self._outages_s[index]:
            yield HeardSpan(index, since_s, since_s + margin * (now_s - since_s), False, True)

    def _tuning_of(self, event: LogEvent) -> int | None:
        """The one that the receiver surely had, unless it is none of these, or can't be told."""
        if event.span_hz is None:
            return self._latest if len(self._tunings) == 1 else None
        distances_hz = [one.distance_hz(*event.span_hz) for one in self._tunings]
        nearest_hz = min(distances_hz)
        return distances_hz.index(nearest_hz) if nearest_hz <= REACH_HZ else None


def group_packet(groups: list[HeardBand], low_hz: float, high_hz: float, time_s: float) -> None:
    near = [one for one in groups if one.distance_hz(low_hz, high_hz) <= GROUP_HZ]
    if not near:
        groups += (near := [HeardBand(low_hz, high_hz)])
    group = near[0]
    for other in near[1:]:
        group.absorb(other)
        groups.remove(other)
    group.low_hz, group.high_hz = min(group.low_hz, low_hz), max(group.high_hz, high_hz)
    group.hear(time_s)


def join_groups(groups: list[HeardBand], centers_hz: Collection[float]) -> list[HeardBand]:
    """In rising order. `centers_hz` are the tunings that the log has announced."""
    tunings: list[HeardBand] = []
    # The busiest go first, so that a group too sparse to show anything can't join two that hop.
    for group in sorted(groups, key=lambda one: -len(one.times_s)):
        near = sorted(tunings, key=lambda one: one.distance_hz(group.low_hz, group.high_hz))
        for tuning in near:
            is_in_reach = tuning.distance_hz(group.low_hz, group.high_hz) <= REACH_HZ
            if is_in_reach and not take_turns(tuning, group, centers_hz):
                tuning.absorb(group)
                break
        else:
            tunings.append(group)
    return sorted(tunings, key=lambda one: one.low_hz)


def take_turns(one: HeardBand, other: HeardBand, centers_hz: Collection[float]) -> bool:
    """Whether the receiver was deaf to each while it heard the other."""
    centers = {_center_of(tuning, centers_hz) for tuning in (one, other)}
    if None not in centers:
        return len(centers) > 1
    first_s, second_s = np.array(one.times_s), np.array(other.times_s)
    return _keeps_to_long_silences(first_s, second_s) or _keeps_to_long_silences(second_s, first_s)


def _center_of(tuning: HeardBand, centers_hz: Collection[float]) -> float | None:
    distance_hz, center_hz = min(
        ((tuning.distance_hz(hz, hz), hz) for hz in centers_hz), default=(math.inf, 0)
    )
    return center_hz if distance_hz <= REACH_HZ else None


def _keeps_to_long_silences(guest_s: Floats, host_s: Floats) -> bool:
    """By chance, a guest falls in the host's short silences as often as they fill the time."""
    for times_s in (guest_s, host_s):
        if len(times_s) == MAX_TIMES:  # Nothing is known of it after that.
            guest_s, host_s = guest_s[guest_s <= times_s[-1]], host_s[host_s <= times_s[-1]]
    if len(host_s) < 2 or not len(guest_s):
        return False
    ends_s = min(guest_s[0], host_s[0]), max(guest_s[-1], host_s[-1])
    silences_s = np.diff(host_s, prepend=ends_s[0], append=ends_s[1])
    # Packets that come in a clump make one try between them.
    _, tries = np.unique(guest_s // np.median(np.diff(host_s)).clip(REPEATS_S), return_index=True)
    visited_s = silences_s[np.searchsorted(host_s, guest_s[tries])]
    shortest_s = np.quantile(visited_s, STRAY_SHARE, method="lower")
    silences_s = silences_s.clip(max=MAX_SILENCE_S)
    avoided = silences_s[silences_s < shortest_s - REPEATS_S].sum() / silences_s.sum()
    return bool((1 - avoided + 2 * STRAY_SHARE) ** min(len(tries), 1000) < HOP_CHANCE)
