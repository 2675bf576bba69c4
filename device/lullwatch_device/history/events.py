"""Tells a change from the band's ordinary wavering. No I/O and no clock.

Each watch waits until it is sure, and then dates its event back to when the change happened.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lullwatch_device.history.entries import Change, HistoryEvent, ListeningSetup
from lullwatch_device.values.status import Status
from lullwatch_device.values.words import channel_name, timespan

FAULT_S = 1.0
"""Anything shorter only counts toward the minute's faults."""
DELAYS, DELAY_S = (Status.LATE, Status.LAGGING), 5.0
"""Any machine is busy for a second now and then, so these must last longer."""
CLEAR_S = 3.0
"""A fault has ended once it has stayed away for this long."""
RELAPSE_S = 600.0
RELAPSES = 2
"""One that keeps coming back within `RELAPSE_S` is a single spell, until it stays away so long."""

SETTLE_S, SETTLE_TURNS = 5.0, 12
"""A sender whose first burst we heard within the longer of these was there before us."""
STAY_S, STAY_TURNS = 5.0, 2
"""A chance run of bursts is dropped by the tracker within the longer of these."""
CHANCES, LONGEST_CHANCE_S = 10, 60.0
"""Where rhythms come and go, a sender must outlast the longest of them this many times over."""
SILENT_S, SILENT_TURNS = 10.0, 10
"""The tracker finds a sender that it has lost within the longer of these."""
FORGOTTEN_S = 7 * 86_400
MOST_SENDERS = 4096
SAME_PERIOD = 0.02
MOST_TURNS_MISSED = 4
"""The tracker may take a sender for one with up to this many times its period."""

MOVE_S = 3.0
"""A channel that the link leaves again sooner than this was only a step in a search."""


@dataclass
class _Spell:
    first_s: float
    last_s: float
    lasted_s: float = 0.0
    relapses: int = 0
    is_told: bool = False
    is_over: bool = False


class FaultWatch:
    def __init__(self) -> None:
        self._spells: dict[Status, _Spell] = {}

    def note(self, status: Status, since_s: float, until_s: float) -> None:
        if status in (Status.OK, Status.WARMUP):
            return
        spell = self._spells.get(status)
        if not spell or spell.is_over:
            relapses = spell.relapses + spell.is_told if spell else 0
            spell = self._spells[status] = _Spell(since_s, until_s, relapses=relapses)
        spell.last_s = until_s
        spell.lasted_s += until_s - since_s

    def look(
        self, now_s: float, causes: dict[Status, str], is_last: bool = False
    ) -> Iterator[HistoryEvent]:
        """At the last look, a fault that is gone has ended, however lately."""
        for status, spell in list(self._spells.items()):
            details, away_s = {"status": status.name}, now_s - spell.last_s
            if not spell.is_told and spell.lasted_s >= (DELAY_S if status in DELAYS else FAULT_S):
                spell.is_told = True
                text = f"{_fault_name(status)} began. {causes[status]}"
                yield HistoryEvent(spell.first_s, Change.FAULT_BEGAN, text, {**details})
            clear_s = RELAPSE_S if spell.is_told and spell.relapses >= RELAPSES else CLEAR_S
            if not spell.is_over and away_s > (0 if is_last else clear_s):
                spell.is_over = True
                if spell.is_told:
                    yield HistoryEvent(
                        spell.last_s,
                        Change.FAULT_ENDED,
                        f"{_fault_name(status)} ended, after {_length(spell)}.",
                        {**details, "seconds": round(spell.lasted_s, 1)},
                    )
            if away_s > RELAPSE_S:
                del self._spells[status]


def _fault_name(status: Status) -> str:
    return "Jamming (JAMMED)" if status == Status.JAMMED else f"The fault {status.name}"


def _length(spell: _Spell) -> str:
    whole_s = spell.last_s - spell.first_s
    if spell.lasted_s > 0.9 * whole_s:
        return timespan(1000 * whole_s)
    return f"{timespan(1000 * spell.lasted_s)} spread over {timespan(1000 * whole_s)}"


class SenderSighting(NamedTuple):
    """A periodic sender that the tracker is sure of."""

    channels: tuple[int, ...]
    period_s: float
    length_s: float
    first_s: float
    last_s: float
    """When its first burst began, and its latest."""


@dataclass(eq=False)
class _Known:
    sighting: SenderSighting
    came_s: float
    """When its present visit began."""
    is_present: bool
    """As far as the events have told."""
    stayed_s: float = 0.0
    away_s: float = 0.0
    """These two count only the time in which the band was heard."""
    patience_s: float = 0.0
    """One that comes and goes is not called silent until it stays away longer than it has."""

    @property
    def is_gone(self) -> bool:
        return self.away_s > max(SILENT_S, SILENT_TURNS * self.sighting.period_s, self.patience_s)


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
        seen, strangers = _paired(self._known, sightings)
        for known in self._known:
            if one := seen.get(known):
                yield from self._see(known, one, now_s, heard_s)
            else:
                yield from self._miss(known, heard_s)
        for one in strangers:
            was_there = one.first_s - self._since_s < max(SETTLE_S, SETTLE_TURNS * one.period_s)
            self._known.append(_Known(one, one.first_s, was_there))
        self._known = [one for one in self._known if one.away_s < FORGOTTEN_S][-MOST_SENDERS:]

    def _see(
        self, known: _Known, one: SenderSighting, now_s: float, heard_s: float
    ) -> Iterator[HistoryEvent]:
        if known.is_gone:
            is_new_track = one.first_s > known.sighting.last_s
            known.came_s = one.first_s if is_new_track else now_s
            known.patience_s = 2 * known.away_s if self._has_stayed(known) else 0
            known.stayed_s = 0
        known.sighting, known.away_s = one, 0
        known.stayed_s += heard_s
        if not known.is_present and self._has_stayed(known):
            known.is_present = True
            yield self._event(one, known.came_s, Change.SENDER_APPEARED, "appeared")

    def _miss(self, known: _Known, heard_s: float) -> Iterator[HistoryEvent]:
        if not known.away_s and not self._has_stayed(known):
            self._note_chance(known)
        known.away_s += heard_s
        if known.is_present and known.is_gone:
            known.is_present, one = False, known.sighting
            if self._has_stayed(known):
                yield self._event(one, one.last_s, Change.SENDER_SILENT, "went silent")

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


def _paired(
    knowns: Sequence[_Known], sightings: Sequence[SenderSighting]
) -> tuple[dict[_Known, SenderSighting], list[SenderSighting]]:
    """Each known sender's sighting, and those left over. Equal periods pair before multiples."""
    by_channel = defaultdict[int, list[_Known]](list)
    for known in knowns:
        for channel in known.sighting.channels:
            by_channel[channel].append(known)
    seen: dict[_Known, SenderSighting] = {}
    strangers = list(sightings)
    for most_times in (1, MOST_TURNS_MISSED):
        unpaired, strangers = strangers, []
        for one in unpaired:
            free = (known for ch in one.channels for known in by_channel[ch] if known not in seen)
            misfits = {known: _misfit(known.sighting, one, most_times) for known in free}
            alike = [known for known, misfit in misfits.items() if misfit < SAME_PERIOD]
            if alike:
                seen[min(alike, key=lambda known: (known.is_gone, misfits[known]))] = one
            else:
                strangers.append(one)
    return seen, strangers


def _misfit(first: SenderSighting, second: SenderSighting, most_times: int) -> float:
    times = max(first.period_s / second.period_s, second.period_s / first.period_s)
    return abs(times / min(round(times), most_times) - 1)


class MoveWatch:
    """With no radio, advice also drifts among channels that are alike, and that is no news."""

    def __init__(self, setup: ListeningSetup, has_filled: Callable[[int, float], bool]) -> None:
        """`has_filled` says whether a channel has been far busier in so many last seconds."""
        self._setup = setup
        self._has_filled = has_filled
        self._home: int | None = None
        self._latest: int | None = None
        self._since_s = 0.0
        self._had_radio = False

    def look(self, channel: int | None, has_radio: bool, now_s: float) -> Iterator[HistoryEvent]:
        if channel is not None and channel != self._latest:
            self._latest, self._since_s, self._had_radio = channel, now_s, has_radio
        if self._home is None:
            self._home = self._latest
        left, went, stayed_s = self._home, self._latest, now_s - self._since_s
        if left is None or went is None or left == went or stayed_s < MOVE_S:
            return
        self._home = went
        if self._had_radio or self._has_filled(left, stayed_s + MOVE_S):
            hz, names = self._setup.channels_hz, self._setup.names
            old, new = (channel_name(one, hz, names) for one in (left, went))
            text = f"The link moved from {old} to {new}."
            details = {"from_hz": hz[left], "to_hz": hz[went]}
            yield HistoryEvent(self._since_s, Change.LINK_MOVED, text, {**details})


def floor_moved(step_db: float, now_s: float) -> HistoryEvent:
    text = f"The noise floor moved {'up' if step_db > 0 else 'down'} by {abs(step_db):.1f} dB."
    return HistoryEvent(now_s, Change.FLOOR_MOVED, text, {"change_db": round(step_db, 1)})


def bundle_flashed(old: str, new: str, now_s: float, is_return: bool) -> HistoryEvent:
    """Takes the bundles' ids."""
    verb = "is back" if is_return else "was flashed"
    text = f"The bundle {new[:12]} {verb}, in place of {old[:12]}."
    return HistoryEvent(now_s, Change.BUNDLE_FLASHED, text, {"model": new, "previous": old})
