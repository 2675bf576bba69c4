"""The two columns of rtl_power_fftw: a frequency and a level on each line, a hop at a time.

# Acquisition start: 2024-02-01 12:00:00 UTC
4.3292e+08 -68.77
"""

import math
import re
from collections.abc import Iterator

import numpy as np

from lullwatch_device.formats.rows.fields import quoted
from lullwatch_device.formats.rows.log_clock import LogClock, day_and_time
from lullwatch_device.formats.rows.text_file import TextFile
from lullwatch_device.formats.sweep.rows import (
    MAX_BINS,
    MAX_HZ,
    MAX_LEVEL_DB,
    Hop,
    HopRow,
    hertz,
    level_db,
)
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import Floats

HOP_START = re.compile(r'[ "]*#\s*acquisition start:(?P<time>[^";\t]{1,80})', re.IGNORECASE)
MAX_LINEAR_POWER = 0.1
"""`--linear` keeps the heading in dB. No receiver gives levels that all lie from 0 to this."""

_SEPARATORS = re.compile(r'[\s;"]+|,\s')


class ColumnRows:
    """Each hop becomes one row."""

    def __init__(self, text: TextFile) -> None:
        self.text = text
        self.clock = LogClock()
        self.is_utc = False
        self._hops: dict[float, Hop] = {}
        """By their first frequencies."""

    def __iter__(self) -> Iterator[HopRow]:
        start: tuple[int, float] | None = None
        bins: list[tuple[float, float]] = []
        is_cut = False
        for number, line in self.text:
            if (heading := HOP_START.match(line)) and start and bins:
                yield self._row(*start, bins)
                bins = []
            is_data = start and (line[0].isdigit() or not self.text.skips(number, line))
            if not start:
                self.text.skip(number, line)
            try:
                if heading:
                    start = number, self._seconds(heading["time"])
                elif is_data:
                    bins.append(_bin(line, len(bins)))
            except InputError as error:
                self.text.forgive_cut(number, line, error, may_be_cut=True)
                is_cut = True
        if start and bins:
            known = self._hops.get(bins[0][0])
            if len(bins) < (known.bins if known else 2):
                if not is_cut:
                    self.text.note_cut(start[0])
            else:
                yield self._row(*start, bins)

    def _seconds(self, time: str) -> float:
        time = time.strip(" ,\n")
        self.is_utc = time.upper().endswith("UTC")
        if not (parts := day_and_time(time[: -3 if self.is_utc else None].rstrip())):
            raise InputError(
                f"{quoted(time)} is not a date and a time.", "Write it like 2024-02-01 16:54:26."
            )
        return self.clock.seconds(*parts)

    def _row(self, line: int, time_s: float, bins: list[tuple[float, float]]) -> HopRow:
        centers_hz, levels = np.array(bins).T
        if len(bins) < 2 or not (np.diff(centers_hz) > 0).all():
            raise self.text.error(
                line,
                "the hop that starts here does not have two or more rising frequencies.",
                "Remove it, or put back the heading of the hop after it.",
            )
        step_hz = (centers_hz[-1] - centers_hz[0]) / (len(bins) - 1)
        hop = Hop(float(centers_hz[0]), float(step_hz), len(bins))
        self._hops.setdefault(hop.first_hz, hop)
        return HopRow(line, time_s, hop, _in_db(levels))


def _bin(line: str, count: int) -> tuple[float, float]:
    if count >= MAX_BINS:
        raise InputError(f"the hop passes the limit of {MAX_BINS:,} bins.", "Sweep in wider bins.")
    try:
        hz, level = map(float, line.split())
        if abs(hz) <= MAX_HZ and abs(level) <= MAX_LEVEL_DB and line.endswith("\n"):
            return hz, level
    except ValueError:
        pass
    fields = [field for field in _SEPARATORS.split(line) if field]
    fields = fields[0].rstrip(",").split(",") if len(fields) == 1 else fields
    if len(fields) != 2:
        raise InputError(
            f"the line has {len(fields)} field(s).",
            "Each line is a frequency in Hz and a level. Start a remark with #.",
        )
    is_whole = line.endswith("\n") or bool(re.search(r"^-\d+[.,]\d", fields[1]))
    return hertz(fields[0]), level_db(fields[1]) if is_whole else math.nan


def _in_db(levels: Floats) -> Floats:
    known = levels[~np.isnan(levels)]
    is_linear = ((known > 0) & (known < MAX_LINEAR_POWER)).all()
    return 10 * np.log10(levels) if is_linear else levels
