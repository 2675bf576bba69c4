"""Tells a change from the band's ordinary wavering. No I/O and no clock.

Each watch waits until it is sure, and then dates its event back to when the change happened.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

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
    was_the_floor: bool = False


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

    def floor_rose(self, now_s: float) -> float:
        """A steady rise reads as jamming until it becomes the floor. Gives when it began."""
        spell = self._spells.get(Status.JAMMED)
        if not spell or now_s - spell.last_s > CLEAR_S:
            return now_s
        spell.was_the_floor = True
        return spell.first_s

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
                    text = f"{_fault_name(status)} ended, after {_length(spell)}."
                    if spell.was_the_floor:
                        text += " It was a rise of the noise floor, and advice is back."
                    whole: dict[str, Any] = {**details, "seconds": round(spell.lasted_s, 1)}
                    yield HistoryEvent(spell.last_s, Change.FAULT_ENDED, text, whole)
            if away_s > RELAPSE_S:
                del self._spells[status]


def _fault_name(status: Status) -> str:
    return (
        "Jamming or raised noise (JAMMED)"
        if status == Status.JAMMED
        else f"The fault {status.name}"
    )


def _length(spell: _Spell) -> str:
    whole_s = spell.last_s - spell.first_s
    if spell.lasted_s > 0.9 * whole_s:
        return timespan(1000 * whole_s)
    return f"{timespan(1000 * spell.lasted_s)} spread over {timespan(1000 * whole_s)}"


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
