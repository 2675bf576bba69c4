"""Turns the lines of a trace into times and cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.formats.rows.fields import number, quoted, split
from lullwatch_device.formats.rows.text_file import TextFile
from lullwatch_device.formats.trace.header import TraceHeader
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Cells, Ints

BATCH_ROWS = 4096  # Hides the cost of each numpy call; 4 MB of cells at the most channels.
MAX_TIME_S = 10**10  # Takes seconds since 1970, which a float still holds to 2 µs.

_CELL_SPELLINGS = {"0": IDLE, "1": BUSY, "false": IDLE, "true": BUSY}
_CELL_SPELLINGS |= dict.fromkeys(["", "nan", "na", "<na>"], UNKNOWN)  # As pandas and R write it.
_PLAIN_SPELLINGS = {b"0": IDLE, b"1": BUSY, b"": UNKNOWN}
_PLAIN_SPELLINGS |= {b"0.0": IDLE, b"1.0": BUSY, b"False": IDLE, b"True": BUSY}
_CELL_VALUES: dict[Decimal | None, int] = {Decimal(0): IDLE, Decimal(1): BUSY}


@dataclass(frozen=True)
class TraceRows:
    lines: Ints
    """`(rows,)`: where each row is in the file."""
    times_s: NDArray[np.float64]
    cells: Cells


def read_rows(text: TextFile, header: TraceHeader) -> Iterator[TraceRows]:
    """Yields batches of at least one row."""
    while lines := text.read(BATCH_ROWS):
        first_line = text.lines_read - len(lines) + 1
        rows = _parse_plain(lines, first_line, header) or _parse_any(text, lines, header)
        if len(rows.lines):
            yield rows


def _parse_plain(lines: list[str], first_line: int, header: TraceHeader) -> TraceRows | None:
    """The fast path. None unless every line is a row as a program would write it."""
    if lines[0].isspace():  # numpy warns about a batch of nothing but blank lines.
        return None
    # Each cell is read as an integer, with a byte to spare for whatever only starts like a cell.
    for size in (2, 8):
        index, cell = ("S1", (header.index_columns,)), (f"S{size}", (len(header.channels_hz),))
        layout = np.dtype([("index", *index), ("time_s", "f8"), ("cells", *cell)])
        try:
            table = np.loadtxt(
                lines, layout, comments=None, delimiter=header.delimiter, quotechar='"', ndmin=1
            )
        except ValueError:
            return None
        times_s = table["time_s"].copy()
        if len(table) != len(lines) or not (abs(times_s) < MAX_TIME_S).all():
            return None
        cells = _cells(np.ascontiguousarray(table["cells"]).view(f"<u{size}"))
        if cells is not None:
            return TraceRows(first_line + np.arange(len(lines), dtype=np.int64), times_s, cells)
    return None


def _cells(codes: NDArray[np.unsignedinteger]) -> Cells | None:
    cells, left = np.empty(codes.shape, np.int8), codes.size
    for spelling, cell in _PLAIN_SPELLINGS.items():
        if len(spelling) < codes.itemsize:
            matches = codes == codes.dtype.type(int.from_bytes(spelling, "little"))
            cells[matches] = cell
            if not (left := left - int(np.count_nonzero(matches))):
                return cells
    return None


def _parse_any(text: TextFile, lines: list[str], header: TraceHeader) -> TraceRows:
    """Takes what people and spreadsheets write too, and names the line of anything else."""
    channels = len(header.channels_hz)

    def fields_of(line: str) -> list[str]:
        return split(line, header.delimiter)[header.index_columns :] or [""]

    def is_short(line: str) -> bool:
        """A power cut can leave zeros where the end of the file should be."""
        fields = fields_of(line)
        return len(fields) <= channels or "\0" in line or _is_half_a_word(fields[-1])

    numbers: list[int] = []
    times_s, cells = np.empty(len(lines)), np.empty((len(lines), channels), np.int8)
    numbered = enumerate(lines, text.lines_read - len(lines) + 1)
    rows = text.parsed(
        numbered, lambda n, line: (n, _parse_row(fields_of(line), channels)), is_short
    )
    for line_number, row in rows:
        times_s[len(numbers)], cells[len(numbers)] = row
        numbers.append(line_number)
    return TraceRows(np.array(numbers, np.int64), times_s[: len(numbers)], cells[: len(numbers)])


def _is_half_a_word(field: str) -> bool:
    return field.isalpha() and any(word.startswith(field.lower()) for word in _CELL_SPELLINGS)


def _parse_row(fields: list[str], channels: int) -> tuple[float, list[int]]:
    time_s = number(fields[0])
    if time_s is None or abs(time_s) >= MAX_TIME_S:
        raise InputError(
            f"the time {quoted(fields[0])} is not a number of seconds.",
            "Correct the row, or start it with # if it is a remark.",
        )
    if len(fields) <= channels or any(fields[channels + 1 :]):
        raise InputError(
            f"the row has {len(fields)} fields, and the header has {channels + 1}.",
            "Give each row a time and one field per channel, with the header's separator.",
        )
    return float(time_s), [_parse_cell(field) for field in fields[1 : channels + 1]]


def _parse_cell(field: str) -> int:
    cell = _CELL_SPELLINGS.get(field.lower())
    if cell is None:
        cell = _CELL_VALUES.get(number(field))
    if cell is None:
        raise InputError(
            f"a cell holds {quoted(field)}.",
            "Write 1 for busy, 0 for idle, and nothing for unknown.",
        )
    return cell
