"""Reads `--since` and `--until`."""

import re
import time
from datetime import UTC, date, timedelta, timezone, tzinfo

from lullwatch_device.formats.rows.fields import quoted
from lullwatch_device.formats.rows.log_clock import LogClock, day_and_time
from lullwatch_device.history.entries import DAY_S, HOUR_S, MINUTE_S
from lullwatch_models.errors import InputError

_UNITS_S = {
    "s(?:ec(?:ond)?s?)?": 1,
    "m(?:in(?:ute)?s?)?": MINUTE_S,
    "h(?:(?:ou)?rs?)?": HOUR_S,
    "d(?:ays?)?": DAY_S,
    "w(?:(?:ee)?ks?)?": 7 * DAY_S,
    "mo(?:nths?)?": 31 * DAY_S,
    "y(?:(?:ea)?rs?)?": 366 * DAY_S,
}
_AGO = re.compile(r"-?(\d{1,9}(?:[.,]\d+)?) ?([a-z]+)(?: ago)?")
_ZONE = re.compile(r"(.*:\d\d(?:[.,]\d+)?) ?(?:z|utc|gmt|([+-])([01]\d)(?::?([0-5]\d))?)")
_DAYS_AGO = {"today": 0, "yesterday": 1}
_FIX = (
    "Give a time ago, such as 90min, 12h or 7d, or a date, such as 2027-01-31 or 2027-01-31T14:30."
)


def moment_s(flag: str, typed: str, *, whole_day: bool) -> float:
    """A date is local unless it names a zone. With no time, it means the day's start or its end."""
    text = " ".join(typed.lower().split())
    if text == "now":
        return time.time()
    if ago := _AGO.fullmatch(text):
        for unit, unit_s in _UNITS_S.items():
            if re.fullmatch(unit, ago[2]):
                return max(time.time() - float(ago[1].replace(",", ".")) * unit_s, 0)
    zone: tzinfo | None = None
    if zoned := _ZONE.fullmatch(text):
        text, sign, hours, minutes = zoned.groups()
        offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
        zone = timezone(-offset if sign == "-" else offset) if sign else UTC
    day, clock = day_and_time(text) or (text, "")
    if (day := day or ("today" if clock else "")) in _DAYS_AGO:
        day = str(date.today() - timedelta(days=_DAYS_AGO[day]))
    reader = LogClock()
    try:
        reader.seconds(day, clock or "0:00")
    except InputError as error:
        raise InputError(f"`{flag}` can't be read: {error.problem}", _FIX) from error
    if not (when := reader.start_time):
        problem = f"`{flag}` {quoted(typed)} could have its day or its month first."
        raise InputError(problem, "Write it like 2027-01-31.")
    when += timedelta(days=whole_day and not clock)
    return when.replace(tzinfo=zone).timestamp()
