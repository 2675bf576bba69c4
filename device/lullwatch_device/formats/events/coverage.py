"""What an event log can vouch for. It says neither where the receiver was tuned, nor when it ran.

So the frequencies that it heard are those between its packets', and a silence far longer than
the usual ones is taken as time in which it was off, or tuned elsewhere.
"""

import math
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from lullwatch_device.formats.events.clock import ClockPair, EventClock
from lullwatch_device.formats.events.events import read_clocks, read_events
from lullwatch_device.formats.events.rows import open_events
from lullwatch_device.formats.events.tunings import (
    MAX_SILENCE_S,
    HeardBand,
    group_packet,
    join_groups,
    take_turns,
)
from lullwatch_device.formats.rows.reader import runs_backwards
from lullwatch_models.errors import InputError

MAX_TUNINGS = 32  # As many as rtl_433 can hop between.
MAX_GROUPS = 4 * MAX_TUNINGS
COARSE_SHARE = 0.1  # If this many of the times are coarse, the whole log is read as coarse.
LENGTHS_SHARE = 0.9  # If so many packets have a length, the guesses for the rest hardly count.


@dataclass(frozen=True)
class Coverage:
    tunings: list[HeardBand]
    """In rising order. Empty if no row has a frequency."""
    rivals: list[list[int]]
    """For each tuning, those that the receiver left in order to hear it."""
    whole: HeardBand
    """The log as a whole."""
    clocks: ClockPair
    first_s: float
    last_s: float
    resolution_s: float
    start_time: datetime | None
    """Of time 0."""
    length_s: float | None
    """The packets' mean length, if the log gives it."""
    unplaced: int
    """How many packets have no frequency."""


def read_coverage(path: Path, duration_s: float | None) -> Coverage:
    """Reads the whole log, or its first `duration_s`. One out of order is read thrice."""
    with suppress(InputError):  # It may be for a step between two clocks, or else it comes again.
        coverage = _read(path, duration_s, clock := EventClock())
        if not clock.is_disordered:
            return coverage
    return _read(path, duration_s, EventClock(read_clocks(path)))


def _read(path: Path, duration_s: float | None, clock: EventClock) -> Coverage:
    groups, whole, centers_hz = list[HeardBand](), HeardBand(0, 0), set[float]()
    resolutions_s, last_s, lengths, on_air_s, unplaced = Counter[float](), math.inf, 0, 0.0, 0
    with closing(open_events(path, is_preview=True)) as text:
        for event in read_events(text, clock):
            if not event.sender:
                if event.span_hz and len(centers_hz) < MAX_TUNINGS:
                    centers_hz.add(event.span_hz[0])
                continue
            resolutions_s[event.resolution_s] += 1
            whole.hear(last_s := event.time_s)
            if event.length_s:
                lengths, on_air_s = lengths + 1, on_air_s + event.length_s
            if event.span_hz:
                group_packet(groups, *event.span_hz, event.time_s)
            unplaced += not event.span_hz
            if len(groups) > MAX_GROUPS:
                raise _too_many_bands(path)
            if duration_s and last_s - whole.times_s[0] > duration_s + MAX_SILENCE_S:
                break
    if not (packets := resolutions_s.total()):
        raise InputError(
            f"{path} holds no event: no row has a time and a model.",
            "Give it rtl_433's `-F json` or `-F csv` output, with one row on each line.",
        )
    if clock.steps_back > max(len(whole.times_s) - 1, 1):
        raise runs_backwards(path)
    if len(tunings := join_groups(groups, centers_hz)) > MAX_TUNINGS:
        raise _too_many_bands(path)
    rivals = [
        [
            n
            for n, other in enumerate(tunings)
            if other is not one and take_turns(one, other, centers_hz)
        ]
        for one in tunings
    ]
    return Coverage(
        tunings,
        rivals,
        whole,
        clock.pair,
        whole.times_s[0],
        last_s,
        max(one for one, count in resolutions_s.items() if count >= COARSE_SHARE * packets),
        clock.start_time,
        on_air_s / lengths if lengths >= LENGTHS_SHARE * packets else None,
        unplaced,
    )


def _too_many_bands(path: Path) -> InputError:
    return InputError(
        f"The packets of {path} lie in more than the limit of {MAX_TUNINGS} separate bands.",
        "Split the log by frequency.",
    )
