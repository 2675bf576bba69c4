"""Tells a periodic sender's coming or going from the tracker's own wavering."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from lullwatch_device.history.entries import Change, HistoryEvent, ListeningSetup
from lullwatch_device.values.words import channel_name, timespan

SETTLE_S, SETTLE_TURNS = 5.0, 12
"""A sender whose first burst we heard within the longer of these was there before us."""
STAY_S, STAY_TURNS = 5.0, 2
"""A chance run of bursts is dropped by the tracker within the longer of these."""
CHANCES, LONGEST_CHANCE_S = 10, 60.0
"""Where rhythms come and go, a sender must outlast the longest of them this many times over."""
SILENT_S, SILENT_TURNS = 10.0, 10
"""The tracker finds a sender that it has lost within the longer of these."""
PATCHY_SHARE, PATCHY_TURNS, PATCHY_FACTOR = 0.8, 8, 10
"""One that uses under this share of its turns, after this many, is found and lost by luck. It gets
so many times the turns to settle or fall silent, and can't be told from another of its period."""
FORGOTTEN_S = 7 * 86_400
MOST_SENDERS = 2048
SAME_PERIOD = 0.02
MULTIPLES = (2, 3, 4)
"""The tracker may take a sender for one with so many times its period."""


class SenderSighting(NamedTuple):
    """A periodic sender that the tracker is sure of."""

    channels: tuple[int, ...]
    period_s: float
    length_s: float
    first_s: float
    last_s: float
    """When its first burst began, and its latest."""
    sent_share: float = 1.0
    """Of its turns, those that it used."""

    @property
    def hops(self) -> bool:
        return len(self.channels) > 1

    @property
    def is_patchy(self) -> bool:
        is_known = self.last_s - self.first_s >= PATCHY_TURNS * self.period_s
        return is_known and self.sent_share < PATCHY_SHARE


@dataclass(eq=False)
class _Known:
    sighting: SenderSighting
    came_s: float
    """When its present visit began."""
    is_present: bool = False
    """As far as the events have told."""
    stayed_s: float = 0.0
    away_s: float = 0.0
    """These two count only the time in which the band was heard."""
    patience_s: float = 0.0
    """One that comes and goes is not called silent until it stays away longer than it has."""
    is_patchy: bool = False

    @property
    def turn_s(self) -> float:
        return self.sighting.period_s * (PATCHY_FACTOR if self.is_patchy else 1)

    @property
    def is_gone(self) -> bool:
        return self.away_s > max(SILENT_S, SILENT_TURNS * self.turn_s, self.patience_s)


class SenderWatch:
    def __init__(self, setup: ListeningSetup) -> None:
        self._setup = setup
        self._known: list[_Known] = []
        self._since_s = math.inf
        self._chance_s = [0.0] * len(setup.channels_hz)
        """On each channel, the longest that a rhythm has lasted without being a sender."""

    def restart(self) -> None:
        """The tracker has forgotten what it knew, so what it finds first is no news."""
        self._since_s = math.inf

    def look(
        self, sightings: Sequence[SenderSighting], now_s: float, heard_s: float
    ) -> Iterator[HistoryEvent]:
        """The band was heard for `heard_s` since the last look."""
        self._since_s = min(self._since_s, now_s - heard_s)
        index = _ByPeriod(self._known)
        seen, strangers, parts = _paired(index, sightings)
        self._known = [known for known in self._known if known not in parts]
        for known in self._known:
            one = seen.get(known)
            event = self._see(known, one, now_s, heard_s) if one else self._miss(known, heard_s)
            if event and not index.has_double(known):
                yield event
        self._known += [_Known(one, one.first_s) for one in strangers]
        self._known = list(filter(self._is_remembered, self._known))[-MOST_SENDERS:]

    def _is_remembered(self, known: _Known) -> bool:
        return not known.is_gone or (self._has_stayed(known) and known.away_s < FORGOTTEN_S)

    def _see(
        self, known: _Known, one: SenderSighting, now_s: float, heard_s: float
    ) -> HistoryEvent | None:
        if known.is_gone:
            is_new_track = one.first_s > known.sighting.last_s
            known.came_s = one.first_s if is_new_track else now_s
            known.patience_s = 2 * known.away_s if self._has_stayed(known) else 0
            known.stayed_s = 0
        known.sighting, known.away_s = one, 0
        known.stayed_s += heard_s
        known.is_patchy |= one.is_patchy
        if known.is_present or not self._has_stayed(known):
            return None
        known.is_present = True
        was_there = known.came_s - self._since_s < max(SETTLE_S, SETTLE_TURNS * known.turn_s)
        if was_there and not known.patience_s:
            return None
        return self._event(one, known.came_s, Change.SENDER_APPEARED, "appeared")

    def _miss(self, known: _Known, heard_s: float) -> HistoryEvent | None:
        if not known.away_s and not self._has_stayed(known):
            self._note_chance(known)
        known.away_s += heard_s
        if known.is_present and known.is_gone:
            known.is_present, one = False, known.sighting
            if self._has_stayed(known):
                return self._event(one, one.last_s, Change.SENDER_SILENT, "went silent")
        return None

    def _note_chance(self, known: _Known) -> None:
        for channel in known.sighting.channels:
            lasted_s = min(known.sighting.last_s - known.came_s, LONGEST_CHANCE_S)
            self._chance_s[channel] = max(self._chance_s[channel], lasted_s)
        known.stayed_s = 0

    def _has_stayed(self, known: _Known) -> bool:
        one = known.sighting
        chance_s = self._chance_s[one.channels[0]]
        return known.stayed_s >= max(STAY_S, STAY_TURNS * one.period_s, CHANCES * chance_s)

    def _event(self, one: SenderSighting, at_s: float, kind: Change, verb: str) -> HistoryEvent:
        setup, (first, *others) = self._setup, one.channels
        where = channel_name(first, setup.channels_hz, setup.names)
        if others:
            where = f"{len(one.channels)} channels, among which it hops"
        rhythm = f"{timespan(1000 * one.length_s)} every {timespan(1000 * one.period_s)}"
        return HistoryEvent(
            at_s,
            kind,
            f"A periodic sender {verb} on {where}: {rhythm}.",
            {
                "channels_hz": [setup.channels_hz[channel] for channel in one.channels],
                "period_s": round(one.period_s, 4),
                "length_s": round(one.length_s, 4),
            },
        )


class _ByPeriod:
    """Finds known senders without looking at them all, as a band may have hundreds."""

    def __init__(self, knowns: Sequence[_Known]) -> None:
        self._bins = defaultdict[tuple[int, int], list[_Known]](list)
        for known in knowns:
            step = self._step(known.sighting.period_s)
            for channel in known.sighting.channels:
                self._bins[channel, step].append(known)

    def near(self, channels: Sequence[int], period_s: float) -> list[_Known]:
        """Those on any of the channels that have this period. The likeliest comes first."""
        step = self._step(period_s)
        bins = (self._bins.get((ch, step + more), ()) for ch in channels for more in (-1, 0, 1))
        misfits = {one: abs(one.sighting.period_s / period_s - 1) for one in set(chain(*bins))}
        alike = [known for known, misfit in misfits.items() if misfit < SAME_PERIOD]
        return sorted(alike, key=lambda known: (known.is_gone, misfits[known], known.came_s))

    def has_double(self, known: _Known) -> bool:
        """Whether the tracker may have taken it for another, or another for it."""
        alike = self.near(known.sighting.channels, known.sighting.period_s)
        return any(one is not known for one in alike) and any(one.is_patchy for one in alike)

    @staticmethod
    def _step(period_s: float) -> int:
        return round(math.log(period_s) / SAME_PERIOD)


def _paired(
    index: _ByPeriod, sightings: Sequence[SenderSighting]
) -> tuple[dict[_Known, SenderSighting], list[SenderSighting], set[_Known]]:
    """Each known sender's sighting; the sightings left over; and the known parts of a hopper.

    Before the tracker is sure of a hopper, and after, it may list its part on each channel.
    """
    seen, parts = dict[_Known, SenderSighting](), set[_Known]()
    unpaired, strangers = [], []
    for one in sorted(sightings, key=lambda one: not one.hops):
        alike = index.near(one.channels, one.period_s)
        wholes = [known for known in alike if known.sighting.hops and not known.is_gone]
        if wholes and not one.hops:
            whole = seen.get(wholes[0], wholes[0].sighting)
            seen[wholes[0]] = whole._replace(last_s=max(one.last_s, whole.last_s))
        elif free := [known for known in alike if known not in seen]:
            seen[free[0]] = one
            parts.update(known for known in free[1:] if one.hops and not known.sighting.hops)
        else:
            unpaired.append(one)
    for one in unpaired:
        others_s = (one.period_s * n**sign for n in MULTIPLES for sign in (1, -1))
        related = (known for period_s in others_s for known in index.near(one.channels, period_s))
        if match := next((known for known in related if known not in seen), None):
            seen[match] = one
        else:
            strangers.append(one)
    return seen, strangers, parts - seen.keys()
