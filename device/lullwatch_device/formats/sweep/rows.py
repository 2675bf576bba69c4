"""The rows of an rtl_power, hackrf_sweep or soapy_power log.

date, time, low Hz, high Hz, step Hz, samples, dB, dB, ...
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from lullwatch_device.formats.rows.fields import number, quoted, split
from lullwatch_device.formats.rows.log_clock import CLOCK, LogClock, day_and_time
from lullwatch_device.formats.rows.text_file import TextFile
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import Floats

MAX_BINS = 1_000_000  # Of a sweep: 6 GHz in steps of 6 kHz.
MAX_ROW_CHARS = 2**21  # A hop of 65,536 bins, even with all of soapy_power's digits.
MIN_STEP_HZ, MAX_HZ = 1e-3, 1e12
MAX_LEVEL_DB = 300.0  # Past this it is no power but, say, a number that lost its decimal point.
SPARE_LEVELS = 3  # rtl_power repeats its last bin, and rounds the cropped ones outwards.
STEP_ROUNDING = 0.02  # Some versions round the step to whole hertz.
HACKRF_HOP_HZ = 5_000_000  # A quarter of its FFT.

_HEAD_FIELDS = 6
_ROW_START = re.compile(r"[^#:]{6,40}\d:\d\d[^;\t|]{0,20}?(?P<delimiter>[;\t|]|,(?!\d+\"?[;\t|]))")
# What C libraries print for no number, and what a spreadsheet makes of that.
_NO_LEVEL = re.compile(r"|[-+]?(nan(\(\w*\))?|inf(inity)?|1[.,]#\w+)|#\S+|n/?a", re.IGNORECASE)


@dataclass(frozen=True)
class Hop:
    """What one tuning covers. The centre of bin `n` is at `first_hz + n * step_hz`."""

    first_hz: float
    step_hz: float
    bins: int
    is_hackrf: bool = False


@dataclass(frozen=True)
class HopRow:
    line: int
    time_s: float
    hop: Hop
    levels_db: Floats
    """`(bins,)`, with NaN where the log has no number."""


class CsvRows:
    is_utc = False

    def __init__(self, text: TextFile) -> None:
        self.text = text
        self.clock = LogClock()
        self._hops: dict[tuple[str, ...], tuple[Hop, int]] = {}
        """By a row's spelling of its frequencies: the hop, and how many levels its rows have."""

    def __iter__(self) -> Iterator[HopRow]:
        first = next((one for one in self.text.opening() if delimiter_of(one[1])), None)
        if first is None:
            return
        delimiter = delimiter_of(first[1]) or ","
        yield from self.text.parsed(
            chain([first], self.text),
            lambda number, line: self._parse(number, _fields(line, delimiter), line.endswith("\n")),
            may_be_cut=lambda _: bool(self._hops),
        )

    def _parse(self, line: int, fields: list[str], ended: bool) -> HopRow:
        if len(fields) <= _HEAD_FIELDS:
            raise InputError(
                f"the row has only {len(fields)} field(s).",
                "A row is date, time, low Hz, high Hz, step Hz, samples, and levels in dB. "
                "Correct it, or start it with # if it is a remark.",
            )
        time_s = self.clock.seconds(fields[0], fields[1])
        key, levels = tuple(fields[2:5]), fields[_HEAD_FIELDS:]
        filled = len(levels)
        while filled and not levels[filled - 1]:
            filled -= 1
        hop, count = self._hops.get(key) or (_hop(key, fields[5], len(levels), filled), filled)
        if filled > max(count, hop.bins + SPARE_LEVELS) or len(levels) < max(count, hop.bins):
            raise InputError(
                f"the row has {filled} levels, and earlier rows for that span have {count}.",
                "Remove the row, or split the log where its settings change.",
            )
        levels_db = _levels_db(levels[: hop.bins])
        if not ended and len(levels) == hop.bins and not {".", ","} & set(levels[-1]):
            levels_db[-1] = np.nan  # The -1 of -16.3 would be a strong signal.
        self._hops[key] = hop, count
        return HopRow(line, time_s, hop, levels_db)


def delimiter_of(line: str) -> str | None:
    """None unless the line is such a row."""
    if start := _ROW_START.match(line):
        fields = _fields(line, start["delimiter"])
        if len(fields) > _HEAD_FIELDS and CLOCK.fullmatch(fields[1]) and fields[2][:1].isdigit():
            return start["delimiter"]
    return None


def _fields(line: str, delimiter: str) -> list[str]:
    fields = split(line, delimiter)
    fields[:1] = day_and_time(fields[0]) or fields[:1]
    return fields


def _hop(frequencies: tuple[str, ...], samples: str, fields: int, filled: int) -> Hop:
    low_hz, high_hz, step_hz = (hertz(field) for field in frequencies)
    if not (low_hz < high_hz and step_hz >= MIN_STEP_HZ):
        raise InputError(
            f"{low_hz:.12g} to {high_hz:.12g} Hz in steps of {step_hz:g} Hz is no span.",
            "Write each frequency in Hz, with all its digits.",
        )
    bins = max(round((high_hz - low_hz) / step_hz), 1)
    slack = math.floor(STEP_ROUNDING * bins) if step_hz.is_integer() else 0
    if filled > bins + slack + SPARE_LEVELS or fields < bins - slack:
        raise InputError(
            f"the row has {filled} levels, but its span and step make {bins} bins.",
            "Check that no field is lost, and that decimal commas are not also the separator.",
        )
    is_hackrf = high_hz - low_hz == HACKRF_HOP_HZ
    if is_hackrf and number(samples) == 4 * bins:
        # It starts one bin past 1/8 or 5/8 of its FFT, and rounds that place down.
        first_hz = low_hz + (0.5 if bins % 2 else 1) * step_hz
    elif bins == 1:
        first_hz = (low_hz + high_hz) / 2
    elif 0 < filled - 1 - bins < SPARE_LEVELS and filled % 2:
        # With `-c`, rtl_power's bins reach past its span, evenly about the tuned frequency.
        bins = filled - 1
        first_hz = (low_hz + high_hz - bins * step_hz) / 2
    else:
        first_hz = low_hz
    return Hop(first_hz, step_hz, min(bins, fields), is_hackrf)


def hertz(field: str) -> float:
    hz = number(field)
    if hz is None or abs(hz) > MAX_HZ:
        raise InputError(f"{quoted(field)} is not a frequency.", "Write it in Hz, as 433920000.")
    # A spreadsheet saves 2305000000 as 2.31E+09, which is another hop.
    if "E" in field and int(hz.as_tuple().exponent) > 3:
        raise InputError(
            f"the frequency {quoted(field)} may have been rounded by a spreadsheet.",
            "Write it in Hz, with all its digits.",
        )
    return float(hz)


def _levels_db(fields: list[str]) -> Floats:
    with suppress(ValueError):
        levels_db = np.array(fields, np.float64)
        if np.abs(levels_db).max() <= MAX_LEVEL_DB:
            return levels_db
    return np.array([level_db(field) for field in fields])


def level_db(field: str) -> float:
    if _NO_LEVEL.fullmatch(field):
        return math.nan
    level = number(field)
    if level is None or abs(level) > MAX_LEVEL_DB:
        raise InputError(
            f"{quoted(field)} is not a level in dB.", "Correct it, or write nan if it is unknown."
        )
    return float(level)
