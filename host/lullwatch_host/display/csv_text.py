"""CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from itertools import chain

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
UTF_8_MARK = codecs.BOM_UTF8
"""Without it, Excel reads a file in the PC's own code page. ASCII is the same in all of them, and
so goes without, as other programs may take the mark for part of the first heading."""


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = _text(chain([header], rows))
    return (b"" if text.isascii() else UTF_8_MARK) + text.encode(errors="replace")


def csv_line(cells: Sequence[object]) -> str:
    """Without its line end."""
    return _text([cells])[:-1]


def _text(rows: Iterable[Sequence[object]]) -> str:
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return file.getvalue()


def _cell(value: object) -> object:
    """None and NaN are empty. An apostrophe keeps text from being run as a formula."""
    match value:
        case bool():
            return int(value)
        case float():
            return format(value, ".7g") if value == value else None
        case str() if value.lstrip(" ").startswith(FORMULA_STARTS):
            return f"'{value}"
    return value
