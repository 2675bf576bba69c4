"""The rows of rtl_433's `-F json` and `-F csv` output, cut down to what tells of the air."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from lullwatch_device.formats.rows.fields import split
from lullwatch_device.formats.rows.text_file import TextFile

MAX_ROW_CHARS = 2**18  # A row of statistics lists every decoder.
MAX_BROKEN_ROWS = 20  # In one line. Each may take a pass over the rest of it.

_ROW_START = re.compile(r'\{\s*"(time|model)"\s*:')
_JSON_START = re.compile(r'\{\s*"(time|model)"\s*:|\{\s*".*"model"\s*:')
_TIME_COLUMN = re.compile(r'(?:^|[,;\t|])[ "]*time[ "]*(?=[,;\t|]|$)', re.IGNORECASE)
_MODEL_COLUMN = re.compile(r'(?:^|[,;\t|])[ "]*model[ "]*(?=[,;\t|]|$)', re.IGNORECASE)


class EventRow(msgspec.Struct, gc=False):
    """Statistics and messages have no model. JSON's values keep their types."""

    time: Any = None
    model: Any = None
    id: Any = None
    channel: Any = None
    freq: Any = None
    freq1: Any = None
    freq2: Any = None
    duration: Any = None
    """In microseconds, from rtl_433_ESP. rtl_433 itself logs no length."""
    center_frequency: Any = None
    """In Hz, in the row with which some versions announce a hop."""


_decode = msgspec.json.Decoder(EventRow).decode
_decode_next = json.JSONDecoder().raw_decode


def open_events(path: Path, *, is_preview: bool = False) -> TextFile:
    return TextFile(path, MAX_ROW_CHARS, is_preview=is_preview, cuts_long_lines=True)


def is_event_log(path: Path) -> bool:
    with closing(open_events(path, is_preview=True)) as text:
        return any(_is_header(line) or _starts_json(line) for _, line in text.opening())


def read_rows(text: TextFile) -> Iterator[tuple[int, EventRow]]:
    """With their line numbers. A log that runs for months has restarts and stray lines in it."""
    from_csv: Callable[[str], EventRow | None] | None = None
    damaged = first_damaged = pieces = 0
    carried = ""
    for count, piece in text:
        number, line, carried = count - pieces, carried + piece, ""
        goes_on = len(piece) == MAX_ROW_CHARS and piece[-1] != "\n"
        if not goes_on and text.skips(number, line):
            continue
        if not line[0].isdigit() and line[0] != "{" and _is_header(line):
            from_csv = _CsvLayout(line).row
            text.skip(number, line)
            continue
        if line[0] == "{" or (not from_csv and "{" in line):
            rows, broken, rest = _from_json(line)
        else:
            rows, rest = [row] if from_csv and (row := from_csv(line)) else [], ""
            broken = bool(from_csv) and not rows and line.lstrip('"@')[:1].isdigit()
        if goes_on:  # Datagrams that were saved as they came have no line ends.
            if from_csv or not rows or len(rest) >= MAX_ROW_CHARS:
                raise text.too_long(number)
            carried, pieces = rest, pieces + 1
        elif not rows:
            text.skip(number, line)
        if broken := broken + ("{" in rest and not goes_on):
            damaged, first_damaged = damaged + broken, first_damaged or number
        for row in rows:
            yield number, row
    if damaged:
        message = "%s has %d row(s) that are cut off or damaged, from line %d. They are left out."
        text.warn(message, text.path, damaged, first_damaged)


def _is_header(line: str) -> bool:
    return "{" not in line and bool(_MODEL_COLUMN.search(line) and _TIME_COLUMN.search(line))


def _starts_json(line: str) -> bool:
    return bool(_JSON_START.match(line, max(line.find("{"), 0)))


def _from_json(line: str) -> tuple[list[EventRow], int, str]:
    """The line's rows, how many between them are broken, and what is left after the last.

    Before each may stand a prefix from syslog or MQTT, or a row that a restart cut off.
    """
    start, end, broken, failures = line.find("{"), 0, 0, 0
    with suppress(msgspec.DecodeError, RecursionError):
        return [_decode(line[start:])], 0, ""
    rows = []
    while start >= 0 and failures < MAX_BROKEN_ROWS:
        try:
            fields, end = _decode_next(line, start)
        except (ValueError, RecursionError):
            following = _ROW_START.search(line, start + 1)
            start, failures = following.start() if following else -1, failures + 1
        else:
            rows.append(EventRow(*map(fields.get, EventRow.__struct_fields__)))
            start, broken = line.find("{", end), failures
    return rows, broken, line[end:]


class _CsvLayout:
    """rtl_433 writes its header at each start, and the columns depend on its options."""

    def __init__(self, header: str) -> None:
        self._delimiter = max(",;\t|", key=header.count)
        names = [name.lower() for name in split(header, self._delimiter)]
        self._columns = {
            name: names.index(name) for name in EventRow.__struct_fields__ if name in names
        }
        self._needed = max(self._columns.values()) + 1
        self._width = len(names)

    def row(self, line: str) -> EventRow | None:
        line = line.replace("\\" + self._delimiter, " ")  # As rtl_433 escapes a separator.
        if '"' in line:
            fields = split(line, self._delimiter)
        else:
            fields = line.split(self._delimiter, self._needed)  # There are hundreds of columns.
        is_cut_off = line[-1] != "\n" and line.count(self._delimiter) < self._width - 1
        if len(fields) < self._needed or is_cut_off:
            return None
        return EventRow(**{name: fields[at].strip() or None for name, at in self._columns.items()})
