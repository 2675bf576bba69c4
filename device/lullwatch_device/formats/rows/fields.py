"""The fields of a line of CSV, as programs, people and spreadsheets write them."""

import csv
import re
from decimal import Decimal

_NUMBER = re.compile(r"[-+]?(\d{1,20}\.?\d{0,40}|\.\d{1,40})(e[-+]?\d{1,2})?", re.IGNORECASE)


def split(line: str, delimiter: str) -> list[str]:
    """Without their quotes and padding."""
    if '"' not in line:
        return [field.strip() for field in line.split(delimiter)]
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # A quote that is never closed, in a very long line.
        fields = line.split(delimiter)
    return [field.strip() for field in fields]


def number(field: str) -> Decimal | None:
    """A finite number with a decimal point or comma, or None if the field is anything else."""
    spelling = field.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    return Decimal(spelling) if _NUMBER.fullmatch(spelling) else None


def quoted(field: str) -> str:
    """A field, made short and safe enough to show in a message."""
    return repr(field if len(field) <= 30 else field[:27] + "...")


def one_line(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
