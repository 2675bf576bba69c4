"""Finds the form of a sweep log, and groups its rows into sweeps."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lullwatch_device.formats.rows.text_file import TextFile
from lullwatch_device.formats.sweep.columns import HOP_START, ColumnRows
from lullwatch_device.formats.sweep.rows import (
    MAX_BINS,
    MAX_ROW_CHARS,
    CsvRows,
    Hop,
    HopRow,
    delimiter_of,
)

MAX_HOPS = 20_000
MAX_SWEEPS_AT_ONCE = 30_000  # With one time. A HackRF makes up to 24,000 in a minute.

HopRows: TypeAlias = CsvRows | ColumnRows


def is_sweep_log(path: Path) -> bool:
    return _first_line(path) is not None


def open_rows(path: Path, *, is_preview: bool = False) -> HopRows:
    in_columns = HOP_START.match(_first_line(path) or "")
    text = TextFile(path, MAX_ROW_CHARS, is_preview=is_preview)
    return ColumnRows(text) if in_columns else CsvRows(text)


def sweeps_in(rows: HopRows) -> Iterator[list[HopRow]]:
    """A sweep ends when a hop repeats, or when the lowest comes round again at a later time."""
    sweep: dict[Hop, HopRow] = {}
    lowest_hz, last_s, bins, at_once = np.inf, np.inf, 0, 0
    for row in rows:
        at_once *= row.time_s == last_s
        if row.hop in sweep or (row.hop.first_hz <= lowest_hz and row.time_s > last_s):
            yield list(sweep.values())
            sweep, bins, at_once = {}, 0, at_once + 1
        sweep[row.hop] = row
        lowest_hz, last_s, bins = min(lowest_hz, row.hop.first_hz), row.time_s, bins + row.hop.bins
        if bins > MAX_BINS or len(sweep) > MAX_HOPS:
            raise rows.text.error(
                row.line,
                f"the sweep passes the limit of {MAX_BINS:,} bins or {MAX_HOPS:,} hops.",
                "Sweep a narrower span, or in wider bins.",
            )
        if at_once > MAX_SWEEPS_AT_ONCE:
            raise rows.text.error(
                row.line,
                f"more than the limit of {MAX_SWEEPS_AT_ONCE:,} sweeps have the same time.",
                "Check the log's times.",
            )
    if sweep:
        yield list(sweep.values())


def _first_line(path: Path) -> str | None:
    with closing(TextFile(path, MAX_ROW_CHARS, is_preview=True)) as text:
        lines = (line for _, line in text.opening())
        return next((line for line in lines if HOP_START.match(line) or delimiter_of(line)), None)
