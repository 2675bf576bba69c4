"""Reads a range of the history, and boils it down for a summary and a chart."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby

import numpy as np
from msgspec.structs import replace

from lullwatch_device.history.database import HistoryFile
from lullwatch_device.history.entries import (
    MINUTE_S,
    OVERRUN_S,
    HistoryBatch,
    HistoryEntry,
    HistoryEvent,
    ListeningSetup,
)
from lullwatch_device.history.figures import ChannelFigures, merge, pack, unpack

MOST_COLUMNS = 750
LEAST_GAP_S = 0.01
"""The entries of one run touch, but for rounding."""
_STEPS_MIN = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)


@dataclass(frozen=True)
class HistoryReader:
    """What is saved, if anything can be, and what a running agent has yet to save."""

    file: HistoryFile | None
    unsaved: HistoryBatch = field(default_factory=HistoryBatch)

    def extent(self, since_s: float = -math.inf, until_s: float = math.inf) -> list[float]:
        """The first start and last end of the entries that reach into a range, if there are any."""
        times_s = self.file.extent(since_s + OVERRUN_S, until_s) if self.file else []
        times_s += [s for one in self._unsaved(since_s, until_s) for s in (one.start_s, one.end_s)]
        return [min(times_s), max(times_s)] if times_s else []

    def setups(self) -> set[ListeningSetup]:
        saved = self.file.setups() if self.file else []
        return {*saved, *(entry.setup for entry in self.unsaved.entries)}

    def entries(self, since_s: float, until_s: float) -> Iterator[HistoryEntry]:
        """Those that reach into a range, oldest first."""
        newer = {(entry.run, entry.number) for entry in self.unsaved.entries}
        saved = self.file.entries(since_s + OVERRUN_S, until_s) if self.file else ()
        yield from (entry for entry in saved if (entry.run, entry.number) not in newer)
        yield from self._unsaved(since_s, until_s)

    def events(self, since_s: float, until_s: float) -> list[HistoryEvent]:
        saved = self.file.events(since_s, until_s) if self.file else []
        unsaved = (event for event in self.unsaved.events if since_s <= event.at_s < until_s)
        events = {(event.run, event.number): event for event in chain(saved, unsaved)}
        return sorted(events.values(), key=lambda event: event.at_s)

    def _unsaved(self, since_s: float, until_s: float) -> list[HistoryEntry]:
        entries = self.unsaved.entries
        return [one for one in entries if one.end_s > since_s + OVERRUN_S and one.start_s < until_s]


@dataclass(frozen=True)
class Overview:
    """A range that has entries. Where the plan changed, it has the channels of every plan."""

    setup: ListeningSetup
    """The latest plan's channels come first, in their order."""
    numbers: list[int]
    """Each channel's, in the latest plan that had it."""
    planned: int
    """How many channels the latest plan has."""
    sources: list[str]
    step_s: int
    columns: list[HistoryEntry]
    gaps: list[tuple[float, float]]
    events: list[HistoryEvent]


def overview(history: HistoryReader, since_s: float, until_s: float) -> Overview | None:
    if not (extent := history.extent(since_s, until_s)):
        return None
    least_min = (extent[1] - extent[0]) / MINUTE_S / MOST_COLUMNS
    days = math.ceil(least_min / _STEPS_MIN[-1])
    step_s = MINUTE_S * next((n for n in _STEPS_MIN if n >= least_min), days * _STEPS_MIN[-1])
    zone_s = time.localtime(extent[1]).tm_gmtoff

    def column(entry: HistoryEntry) -> tuple[object, ...]:
        middle_s = (entry.start_s + entry.end_s) / 2
        # At the finest step, even a restart within a minute shows as a gap.
        return entry.setup, (middle_s + zone_s) // step_s, step_s == MINUTE_S and entry.run

    gaps: list[tuple[float, float]] = []
    entries = _noting_gaps(history.entries(since_s, until_s), gaps)
    columns = [merge(list(some)) for _, some in groupby(entries, column)]
    if not columns:
        return None
    setups = list(dict.fromkeys(entry.setup for entry in reversed(columns)))
    channels: dict[int, tuple[int, str]] = {}
    for one in setups:
        for number, hz in enumerate(one.channels_hz):
            channels.setdefault(hz, (number, one.names[number] if one.names else ""))
    numbers, names = zip(*channels.values(), strict=True)
    setup = ListeningSetup(setups[0].source, tuple(channels), names)
    return Overview(
        setup,
        list(numbers),
        planned=len(setups[0].channels_hz),
        sources=list(dict.fromkeys(one.source for one in setups)),
        step_s=step_s,
        columns=[_widened(entry, setup) for entry in columns],
        gaps=gaps,
        events=history.events(since_s, until_s),
    )


def _noting_gaps(
    entries: Iterable[HistoryEntry], gaps: list[tuple[float, float]]
) -> Iterator[HistoryEntry]:
    end_s = math.inf
    for entry in entries:
        if entry.start_s - end_s > LEAST_GAP_S:
            gaps.append((end_s, entry.start_s))
        end_s = entry.end_s
        yield entry


def _widened(entry: HistoryEntry, setup: ListeningSetup) -> HistoryEntry:
    """The channels that it did not have were not heard."""
    if entry.setup.channels_hz == setup.channels_hz:
        return replace(entry, setup=setup)
    places = {hz: place for place, hz in enumerate(setup.channels_hz)}
    figures = np.full((len(ChannelFigures._fields), len(places)), np.nan)
    ChannelFigures(*figures).heard[:] = 0
    figures[:, [places[hz] for hz in entry.setup.channels_hz]] = np.array(unpack([entry]))[:, 0]
    return replace(entry, setup=setup, words=pack(ChannelFigures(*figures)))
