"""Reads the times of rtl_433's `-M time` options, and keeps them running forwards."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from lullwatch_device.formats.rows.fields import quoted
from lullwatch_device.formats.rows.log_clock import EPOCH, LogClock, day_and_time
from lullwatch_device.formats.rows.reader import CORRECT_THE_TIME
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import Floats

REORDER_S = 5.0  # Rows may be this far out of order, as when two receivers share a log.
MAX_JUMP_DAYS = 366  # A longer silence is a wrong date.
HOUR_S = 3600
SUMMER_TIME_SLACK_S = 900  # The longest silence around the end of summer time that is allowed for.
LONGEST_SILENCES = 4  # Of the usual silence. Hardly any is longer, so such a step is another clock.
NEAR_ROWS = 100  # A lone step forwards and a lone one back belong together if they are this close.
MAX_OVERLAP_SHARE = 0.05  # Of the log's length. Rows that are less out of order are just sorted.

# Seconds since 1970, to which `time:tz` adds a zone that changes nothing, or since the start.
_SECONDS = re.compile(r"(@)?(\d{1,10}(?:[.,]\d{1,9})?)(?:s|Z|[-+]\d{4})?")
_SECONDS_OF_MINUTE = re.compile(r":\d\d:\d\d([.,]\d)?")


@dataclass(frozen=True)
class ClockPair:
    """How the clocks of two receivers that share a log differ. By default there is just one."""

    apart_s: float = 0.0
    """The later clock's rows are moved back by this much."""
    starts_ahead: bool = False
    reorder_s: float = REORDER_S
    """How far rows may then still be out of order."""

    def is_ahead(self, was_ahead: bool, step_s: float) -> bool:
        """Whether a row is by the later clock. Rows stand in the order in which they were heard."""
        return step_s >= (-self.reorder_s if was_ahead else self.apart_s - self.reorder_s)


class EventClock:
    def __init__(self, pair: ClockPair = ClockPair()) -> None:
        self.pair = pair
        self.start_time: datetime | None = None
        """Of the first row. None if the log counts from its own start."""
        self.resolution_s = 1.0
        """Of the latest time, or 0 if it has a fraction of a second."""
        self.steps_back = 0
        self.is_disordered = False
        """Whether it has gone back at all, if only as at the end of summer time."""
        self._is_ahead = pair.starts_ahead
        self._logged_s: float | None = None
        self._spelt = LogClock()
        self._latest_s: float | None = None
        self._offset_s = 0.0

    def seconds(self, time: object) -> float:
        """Since the first row. After the clock is set back, it counts on from where it was."""
        logged_s, moment = self.read(time)
        if self.pair.apart_s:
            if self._logged_s is not None:
                self._is_ahead = self.pair.is_ahead(self._is_ahead, logged_s - self._logged_s)
            self._logged_s, logged_s = logged_s, logged_s - self._is_ahead * self.pair.apart_s
        if self._latest_s is None:
            self.start_time, self._offset_s, self._latest_s = moment, -logged_s, 0.0
        step_s = logged_s + self._offset_s - self._latest_s
        if step_s > MAX_JUMP_DAYS * 24 * HOUR_S:
            raise InputError(
                f"the time {quoted(str(time))} is over {MAX_JUMP_DAYS} days after the row before.",
                CORRECT_THE_TIME,
            )
        if step_s < -self.pair.reorder_s:
            self.is_disordered = True
            is_local = moment is not None and moment.tzinfo is None
            if is_local and 0 <= step_s + HOUR_S <= SUMMER_TIME_SLACK_S:
                self._offset_s += HOUR_S
            else:
                self._offset_s += self.resolution_s - step_s
                self.steps_back += 1
        time_s = round(logged_s + self._offset_s, 6)
        self._latest_s = max(self._latest_s, time_s)
        return time_s

    def read(self, field: object) -> tuple[float, datetime | None]:
        """The time as it stands: in seconds, and as a date if it has one."""
        if field is None:
            raise InputError("the event has no time.", "Run rtl_433 with `-M time:iso:usec:tz`.")
        time = str(field).strip()
        if ":" not in time and (count := _SECONDS.fullmatch(time)):
            seconds = float(count[2].replace(",", "."))
            self.resolution_s = float(count[2].isdigit())
            return seconds, None if count[1] else datetime.fromtimestamp(seconds, UTC)
        shown = _SECONDS_OF_MINUTE.search(time)
        self.resolution_s = 60.0 if not shown else 0.0 if shown[1] else 1.0
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            return self._read_respelt(time)
        return moment.timestamp() if moment.tzinfo else (moment - EPOCH).total_seconds(), moment

    def _read_respelt(self, time: str) -> tuple[float, datetime | None]:
        """As a spreadsheet saves it."""
        if not (parts := day_and_time(time)):
            raise InputError(
                f"{quoted(time)} is not a date and a time.", "Write it like 2024-02-01 16:54:26."
            )
        seconds = self._spelt.seconds(*parts)
        return seconds, EPOCH + timedelta(seconds=seconds) if self._spelt.start_time else None


def find_clocks(path: Path, times_s: Floats) -> ClockPair:
    """From the times of all rows, in the file's order.

    A clock that is set back stays so. Two clocks take turns, so a step back has its like forwards.
    """
    steps_s = np.diff(times_s)
    silences_s = np.diff(np.unique(times_s))
    steps_back = int((steps_s < -REORDER_S).sum())
    if not steps_back:
        return ClockPair()
    longest_s = LONGEST_SILENCES * max(float(np.quantile(silences_s, 0.9, method="lower")), 1)
    apart_s = _recurring_step_s(steps_s, longest_s)
    if apart_s > longest_s:
        first_turn_s = steps_s[abs(steps_s) > apart_s - longest_s][0]
        pair = ClockPair(apart_s, starts_ahead=bool(first_turn_s < 0))
        if _steps_back_left(pair, steps_s) <= steps_back // 10:
            return pair
    overlap_s = float((np.maximum.accumulate(times_s) - times_s).max())
    is_slight = overlap_s <= max(2 * longest_s, MAX_OVERLAP_SHARE * float(np.ptp(times_s)))
    is_reversed = steps_back > 2 * (steps_s >= 0).sum()
    if is_slight and not is_reversed and (apart_s or steps_back > 1):
        return ClockPair(reorder_s=overlap_s + REORDER_S)
    is_made_up_for = steps_s[steps_s > longest_s].sum() > -steps_s[steps_s < 0].sum() / 2
    if is_made_up_for and steps_back > max(len(steps_s) / NEAR_ROWS, 2):
        raise InputError(
            f"The rows of {path} take turns among several clocks, up to {overlap_s:,.0f} s apart.",
            "Give each receiver a log of its own, or keep their clocks by NTP and log with "
            "`-M time:iso:usec:tz`.",
        )
    return ClockPair()


def _recurring_step_s(steps_s: Floats, longest_s: float) -> float:
    """The longest step back that is made up for. A silence only ever shortens such a step."""
    backs, forwards = np.flatnonzero(steps_s < -REORDER_S), np.flatnonzero(steps_s > REORDER_S)
    for size_s in np.sort(-steps_s[backs])[::-1][:NEAR_ROWS]:
        alike = backs[abs(steps_s[backs] + size_s) <= longest_s]
        spare_s = steps_s[forwards] - size_s
        returns = forwards[(spare_s >= -REORDER_S) & (spare_s <= 2 * longest_s)]
        is_habit = min(len(alike), len(returns)) > 1
        if is_habit or (len(returns) and abs(returns - alike[0]).min() <= NEAR_ROWS):
            return float(size_s)
    return 0.0


def _steps_back_left(pair: ClockPair, steps_s: Floats) -> int:
    was_ahead, count = pair.starts_ahead, 0
    for step_s in steps_s.tolist():
        is_ahead = pair.is_ahead(was_ahead, step_s)
        count += step_s - (is_ahead - was_ahead) * pair.apart_s < -pair.reorder_s
        was_ahead = is_ahead
    return count
