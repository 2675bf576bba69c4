"""Turns the dates and times of a log into seconds, however they are spelt."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from lullwatch_device.formats.rows.fields import quoted
from lullwatch_models.errors import InputError

DAY_S = 86_400
EPOCH = datetime(1970, 1, 1)
CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?z?$",
    re.IGNORECASE,
)

_DAY_AND_MONTH = ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
_YEAR_LAST = [f"{start} {year}" for start in _DAY_AND_MONTH for year in ("%Y", "%y")]
_ORDERS = ("%Y %m %d", "%Y%m%d", "%Y %b %d", *_YEAR_LAST)


class LogClock:
    """Only the days between two dates matter, so 01/02/2024 needs no guess until it changes."""

    def __init__(self) -> None:
        self.resolution_s = 60.0
        """The finest that the times have shown so far."""
        self.start_time: datetime | None = None
        """The first time read, unless its date could have the day or the month first."""
        self._spelling: str | None = None
        self._readings: dict[str, date] = {}
        self._days = 0

    def seconds(self, day: str, time: str) -> float:
        """Since 1970 by the log's own clock, or by a guess if there is no `start_time`."""
        clock = CLOCK.fullmatch(time)
        if not clock or int(clock["hour"]) > 23:
            raise InputError(f"{quoted(time)} is not a time of day.", "Write it like 16:54:26.")
        is_first = self._spelling is None
        if day != self._spelling:
            self._turn_to(day)
        hour, second = int(clock["hour"]), clock["second"] or ""
        if clock["half"]:
            hour = hour % 12 + 12 * (clock["half"].lower() == "p")
        seconds = float(second.replace(",", ".") or 0)
        if second:
            self.resolution_s = min(self.resolution_s, 10.0 ** -len(second[3:].rstrip("0")))
        seconds += self._days * DAY_S + hour * 3600 + int(clock["minute"]) * 60
        if is_first and len(set(self._readings.values())) == 1:
            self.start_time = EPOCH + timedelta(seconds=seconds)
        return seconds

    def _turn_to(self, day: str) -> None:
        readings = _readings(day)
        if not readings:
            raise InputError(f"{quoted(day)} is not a date.", "Write it like 2024-02-01.")
        if self._readings:
            # The same order of day and month must hold for both dates, if they share any.
            shared = [order for order in readings if order in self._readings]
            pairs = [(self._readings[order], readings[order]) for order in shared] or [
                (before, after) for before in self._readings.values() for after in readings.values()
            ]
            steps = {(after - before).days for before, after in pairs}
            if len(steps) > 1 and not steps & {0, 1}:
                raise InputError(
                    f"the date {quoted(day)} could have its day or its month first.",
                    "Write the dates like 2024-02-01.",
                )
            self._days += min(steps, key=abs)
        else:
            self._days = (min(readings.values()) - EPOCH.date()).days
        self._spelling, self._readings = day, readings


def day_and_time(field: str) -> tuple[str, str] | None:
    """Splits a field that holds both."""
    clock = CLOCK.search(field) if ":" in field and len(field) < 80 else None
    return (field[: clock.start()].rstrip("Tt, "), clock[0]) if clock else None


def _readings(day: str) -> dict[str, date]:
    words, readings = " ".join(re.findall(r"[^\W_]+", day)), {}
    for order in _ORDERS:
        with suppress(ValueError):
            if 1900 < (reading := datetime.strptime(words, order).date()).year < 3000:
                readings[order] = reading
    return readings
