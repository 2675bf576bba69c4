"""Writes occupancy as a trace that still opens if the recording is killed."""

import gzip
import math
import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from lullwatch_device.formats.gunzip import is_gzipped
from lullwatch_device.formats.rows.fields import one_line
from lullwatch_device.formats.rows.reader import MAX_JUMP_SLOTS
from lullwatch_device.formats.rows.text_file import MAX_PREAMBLE_CHARS
from lullwatch_device.formats.trace.header import (
    FORMAT_VERSION,
    SLOT_KEY,
    TIME_COLUMN,
    VERSION_KEY,
)
from lullwatch_models.errors import InputError, RunError
from lullwatch_models.occupancy import UNKNOWN, Band, Cells, unknown_cells

FLUSH_S = 1.0  # The most that a kill loses; flushing more often only wears an SD card.
GZIP_LEVEL = 4  # Leaves the CPU to the detector; the highest levels gain little.
MAX_METADATA_LINE_CHARS = 4096  # A longer line is cut short, so that the trace can be read back.


class TraceWriter:
    """A context manager. It overwrites `path`, which should come from `output_file.recording`.

    The format version and the slot length are added to `metadata`.
    """

    def __init__(self, path: Path, band: Band, *, metadata: Mapping[str, str]) -> None:
        head = _head(band, metadata)
        self._path = path
        self._slot_ms = band.slot_ms
        self._channels = len(band.channels_hz)
        self._slots = self._flush_at_slot = 0
        self._synced_at_s = time.monotonic()
        self._files = ExitStack()
        with self._disk_errors():
            self._file = self._files.enter_context(path.open("wb"))
            self._stream: BinaryIO | gzip.GzipFile = self._file
            if is_gzipped(path):
                # With no name or date inside, the same recording gives the same bytes.
                zipped = gzip.GzipFile("", "wb", GZIP_LEVEL, self._file, mtime=0)
                self._stream = self._files.enter_context(zipped)
            self._stream.write(head)
            self._stream.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write(self, cells: Cells) -> None:
        """Appends `(slots, channels)`."""
        if not len(cells):
            return
        with self._disk_errors():
            self._stream.write(_rows(self._slots, self._slot_ms, cells))
            self._slots += len(cells)
            if self._slots >= self._flush_at_slot:
                self._flush()

    def skip(self, slots: int) -> None:
        """Appends a gap. Missing rows are unknown, so it takes only a row now and then."""
        row, end_slot = unknown_cells(1, self._channels), self._slots + slots
        while self._slots < end_slot:
            if self._slots:  # The first row is slot 0.
                self._slots = min(self._slots + MAX_JUMP_SLOTS, end_slot) - 1
            self.write(row)

    def close(self) -> None:
        with self._disk_errors():
            if not self._file.closed:
                self._stream.flush()
                self._sync()
            self._files.close()

    def _flush(self) -> None:
        self._stream.flush()
        self._flush_at_slot = self._slots + math.ceil(FLUSH_S * 1000 / self._slot_ms)
        # Converting a file makes many seconds of trace a second, and need not wait for the disk.
        if time.monotonic() - self._synced_at_s >= FLUSH_S / 2:
            self._sync()

    def _sync(self) -> None:
        if stat.S_ISREG(os.fstat(self._file.fileno()).st_mode):
            os.fsync(self._file.fileno())
        self._synced_at_s = time.monotonic()

    @contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with suppress(OSError):
                self._files.close()
            raise RunError(
                f"Recording to {self._path} stopped: {error.strerror}.",
                "What was written can still be read. Free some space, or use another disk.",
            ) from error


def _head(band: Band, metadata: Mapping[str, str]) -> bytes:
    own = {VERSION_KEY: str(FORMAT_VERSION), SLOT_KEY: f"{band.slot_ms:.15g}"}
    entries = own | {key: value for key, value in metadata.items() if key.lower() not in own}
    preamble = "".join(_comment(f"{key}: {value}") for key, value in entries.items())
    if len(preamble) > MAX_PREAMBLE_CHARS:
        raise InputError(
            f"A trace holds {MAX_PREAMBLE_CHARS:,} characters of metadata, not {len(preamble):,}.",
            "Leave some of it out.",
        )
    header = ",".join([TIME_COLUMN, *map(str, band.channels_hz)])
    return f"{preamble}{header}\n".encode()


def _comment(text: str) -> str:
    printable = one_line(text[:MAX_METADATA_LINE_CHARS])
    # In a spreadsheet, what follows a separator is a cell of its own, and could be a formula.
    for separator in ",;":
        for opener in '=+-@"':
            printable = printable.replace(separator + opener, f"{separator} {opener}")
    return f"# {printable}\n"


def _rows(first_slot: int, slot_ms: float, cells: Cells) -> bytes:
    """Lays the rows out at one width, then drops the leading zeros and the unknown cells."""
    # Times get as many decimals as the slot needs, from milliseconds down to nanoseconds.
    decimals = next((d for d in range(3, 9) if round(slot_ms, d - 3) == slot_ms), 9)
    slots = first_slot + np.arange(len(cells), dtype=np.int64)
    ticks = np.rint(slots * (slot_ms * 10 ** (decimals - 3))).astype(np.int64)[:, None]
    whole_digits = max(len(str(ticks[-1, 0])) - decimals, 1)
    places = 10 ** np.arange(whole_digits + decimals, dtype=np.int64)[::-1]
    digits = ticks // places % 10 + ord("0")
    digits[(ticks < places) & (places > 10**decimals)] = 0

    time_width = len(places) + 1
    text = np.empty((len(cells), time_width + 2 * cells.shape[1] + 1), np.uint8)
    text[:, :time_width] = np.insert(digits, whole_digits, ord("."), axis=1)
    text[:, time_width:-1:2] = ord(",")
    text[:, time_width + 1 :: 2] = np.where(cells == UNKNOWN, 0, cells + ord("0"))
    text[:, -1] = ord("\n")
    return text.tobytes().replace(b"\0", b"")
