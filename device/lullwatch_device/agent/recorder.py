"""Records what a running agent hears, in rotating files whose total size is capped."""

import glob
import gzip
import logging
import re
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from lullwatch_device.formats.gunzip import is_gzipped
from lullwatch_device.formats.trace.header import START_KEY
from lullwatch_device.formats.trace.writer import TraceWriter
from lullwatch_device.sensing.chirps.hindsight import Hindsight
from lullwatch_device.system.output_file import discard
from lullwatch_device.system.store import CARD_PATIENCE_S, card
from lullwatch_device.values.stream import Block
from lullwatch_models.errors import InputError, LullwatchError
from lullwatch_models.occupancy import Band

log = logging.getLogger(__name__)

FILES = 8
"""The cap is shared among about this many files, and the oldest goes first."""
WAITING_BLOCKS = 3000
"""Half a minute or more of a dongle's blocks: SD cards can pause for seconds."""
PIECE_CELLS = 4096
RETRY_S = 60.0
"""After the disk fails, it is tried this often, once it has room for a whole file."""
MARK = "rotated_by"
"""A key in the metadata. No file without it is ever renamed or deleted."""


class Recorder:
    """A block listener that never waits for the card. If the disk fails, only it pauses."""

    def __init__(
        self, path: Path, band: Band, cap_bytes: int, metadata: Callable[[], Mapping[str, str]]
    ) -> None:
        name = re.fullmatch(r"(.+)(\.csv(?:\.gz)?)", path.name, re.IGNORECASE)
        if not name:
            raise InputError(f"{path} is not named like a trace.", "End it in .csv or .csv.gz.")
        if path.exists() and not _is_ours(path):
            raise InputError(f"{path} exists, and no agent recorded it.", "Choose another name.")
        self._path, self._stem, self._suffix = path, name[1], name[2]
        self._band = band
        self._cap_bytes = cap_bytes
        self._metadata = metadata
        self._end_slot = 0
        self._is_replay = False
        self._piece_slots = max(PIECE_CELLS // len(band.channels_hz), 1)
        self._places = threading.Semaphore(WAITING_BLOCKS)
        self._hindsight = Hindsight(band.slot_ms)
        self._writer: TraceWriter | None = None
        self._retry_s: float | None = None  # While the disk has failed.

    def hear(self, block: Block) -> None:
        # A replay can wait for the disk. Live, what doesn't fit is written later as unknown.
        if len(block.cells) and self._places.acquire(blocking=block.origin_s is None):
            card.submit(partial(self._take, block))

    def close(self) -> None:
        card.submit(self._finish)
        card.finish(CARD_PATIENCE_S)

    def _take(self, block: Block) -> None:
        self._places.release()
        for final in self._hindsight.hear(block):
            self._record(final)

    def _finish(self) -> None:
        for block in self._hindsight.held:
            self._record(block)
        if self._writer:
            self._attempt(self._writer.close)

    def _record(self, block: Block) -> None:
        if self._retry_s is None:
            self._attempt(partial(self._write, block))
        elif time.monotonic() >= self._retry_s:
            self._retry_s, self._end_slot = time.monotonic() + RETRY_S, block.end_slot
            with suppress(OSError):
                if shutil.disk_usage(self._path.parent).free >= self._cap_bytes // FILES:
                    self._retry_s = None
                    log.info("Recording to %s again.", self._path)

    def _attempt(self, write: Callable[[], None]) -> None:
        try:
            write()
        except (LullwatchError, OSError) as error:
            self._writer, self._retry_s = None, time.monotonic() + RETRY_S
            cause = error.problem if isinstance(error, LullwatchError) else f"{error}."
            log.error("%s Advice goes on, and recording is tried again later.", cause)

    def _write(self, block: Block) -> None:
        self._is_replay = block.origin_s is None
        if block.first_slot > self._end_slot:
            self._file().skip(block.first_slot - self._end_slot)
            self._end_slot = block.first_slot
        if block.is_long_gap:
            self._file().skip(len(block.cells))
            self._end_slot = block.end_slot
        while self._end_slot < block.end_slot:
            piece = block.cells[self._end_slot - block.first_slot :][: self._piece_slots]
            self._file().write(piece)
            self._end_slot += len(piece)

    def _file(self) -> TraceWriter:
        """The one to write to next."""
        if self._writer and self._path.stat().st_size >= self._cap_bytes // FILES:
            self._writer.close()
            self._writer = None
        self._writer = self._writer or self._next_file()
        return self._writer

    def _next_file(self) -> TraceWriter:
        pattern = f"{glob.escape(self._stem)}.{'[0-9]' * 6}{self._suffix}"
        numbered = sorted(self._path.parent.glob(pattern))
        if self._path.exists():
            last = int(numbered[-1].name[len(self._stem) + 1 :][:6]) if numbered else 0
            aside = self._path.with_name(f"{self._stem}.{last + 1:06}{self._suffix}")
            numbered.append(self._path.rename(aside))

        # Leave room for the new file, which can run a little over its share.
        room = self._cap_bytes - 2 * (self._cap_bytes // FILES)
        for older in filter(_is_ours, reversed(numbered)):
            room -= older.stat().st_size
            if room < 0:
                older.unlink()
        metadata = {MARK: "lullwatch agent", **self._metadata(), "first_slot": str(self._end_slot)}
        if self._is_replay and START_KEY in metadata:  # That is the start of what is replayed.
            elapsed = timedelta(milliseconds=self._end_slot * self._band.slot_ms)
            metadata[START_KEY] = str(datetime.fromisoformat(metadata[START_KEY]) + elapsed)
        try:
            return TraceWriter(self._path, self._band, metadata=metadata)
        except LullwatchError:
            discard(self._path)  # Half a header would pass for somebody else's file.
            raise


def _is_ours(path: Path) -> bool:
    """A power cut just after a file was made leaves it empty, or full of zeros."""
    head = b""
    try:
        with path.open("rb") as stored:
            if not any(stored.read(4096)):
                return True
        with (gzip.open if is_gzipped(path) else open)(path, "rb") as file, suppress(EOFError):
            for _ in range(3):
                head += file.readline(200)
    except (OSError, zlib.error):
        return False
    return not head or f"# {MARK}:".encode() in head
