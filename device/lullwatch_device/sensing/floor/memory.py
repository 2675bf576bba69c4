"""Keeps a receiver's quiet floors in the state directory: a small file for each tuning.

A file is one line of JSON, and then that line's CRC-32. One that is damaged is as good as none.
"""

import hashlib
import logging
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from lullwatch_device.sensing.floor.quiet import QuietFloor, rise_db
from lullwatch_device.system.output_file import write_output
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 65_536
MIN_HEARD_S = 1.0  # A floor from less could be a receiver that is still starting up.
MIN_CHANGE_DB = 1.0  # Less than this is not worth a write.
WRITE_GAPS_S = (1.0, 3600.0)  # The time between writes doubles from the one to the other.
FILE_MODE = 0o644  # The service must be able to read what `sudo lullwatch doctor` wrote.

_Levels = Annotated[
    list[Annotated[float, msgspec.Meta(ge=-300, le=300)]], msgspec.Meta(min_length=1)
]


class _Setting(msgspec.Struct, frozen=True):
    """All that moves the noise, and is ours to choose."""

    receiver: str
    gain_db: float
    center_hz: int
    sample_rate_hz: int


class _Stored(msgspec.Struct, frozen=True):
    version: Literal[1]
    setting: _Setting
    settled: bool
    usual_dbfs: _Levels
    lowest_dbfs: _Levels


class FloorMemory:
    """For one receiver at one gain. It writes seldom, and from a thread of its own."""

    def __init__(self, folder: Path | None, identify: Callable[[], str], gain_db: float) -> None:
        """`identify` names the receiver. It is asked once, after the first samples have come."""
        self.folder = folder
        """While this is None, nothing is recalled or written."""
        self.latest: dict[Capture, QuietFloor] = {}
        self._identify = cache(identify)
        self._gain_db = float(gain_db)
        self._written: dict[Capture, QuietFloor] = {}
        self._next_write: dict[Capture, tuple[float, float]] = {}
        self._worth_keeping: set[Capture] = set()
        self._writer = ThreadPoolExecutor(1, "floor")
        self._has_complained = False

    def recall(self, capture: Capture) -> QuietFloor | None:
        floor = self.read(self.folder, capture) if self.folder else None
        if floor:
            self._written[capture] = floor
        return floor

    def knows(self, capture: Capture) -> bool:
        return capture in self._written

    def note(self, capture: Capture, floor: QuietFloor, heard_s: float) -> None:
        """Takes the floor as it is after so much listening at this tuning."""
        self.latest[capture] = floor
        if heard_s < MIN_HEARD_S:
            return
        self._worth_keeping.add(capture)
        due_s, gap_s = self._next_write.get(capture, (0.0, WRITE_GAPS_S[0]))
        if heard_s >= due_s and self._write_if_changed(capture):
            self._next_write[capture] = (heard_s + gap_s, min(2 * gap_s, WRITE_GAPS_S[1]))

    def close(self) -> None:
        for capture in list(self._worth_keeping):
            self._write_if_changed(capture)
        self.folder = None
        self._writer.shutdown()

    def read(self, folder: Path, capture: Capture) -> QuietFloor | None:
        path = self._path(folder, capture)
        try:
            if not path.is_file():
                return None
            with path.open("rb") as file:
                line, _, checksum = file.read(MAX_FILE_BYTES).partition(b"\n")
            if checksum.strip() != _checksum(line):
                raise ValueError("its checksum is wrong")
            stored = msgspec.json.decode(line, type=_Stored)
            if stored.setting != self._setting(capture):
                raise ValueError("it is for another receiver, gain or tuning")
            usual, lowest = 10 ** (np.array([stored.usual_dbfs, stored.lowest_dbfs]) / 10)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            log.warning(
                "The quiet floor in %s can't be used: %s. What is heard now takes its place."
                " If the band is not quiet now, run `lullwatch doctor` when it is.",
                path,
                getattr(error, "strerror", error),
            )
            return None
        return QuietFloor(usual, np.minimum(lowest, usual), stored.settled)

    def write(self, folder: Path, capture: Capture, floor: QuietFloor) -> None:
        """Raises a `RunError` if it can't."""
        levels_dbfs = (10 * np.log10([floor.usual, floor.lowest])).clip(-300, 300).round(2)
        stored = _Stored(1, self._setting(capture), floor.settled, *levels_dbfs.tolist())
        line, path = msgspec.json.encode(stored), self._path(folder, capture)
        try:
            folder.mkdir(mode=0o750, parents=True, exist_ok=True)
            if path.is_symlink():
                path.unlink()  # Root must not be led out of a folder that the service may write.
            write_output(path, b"%s\n%s\n" % (line, _checksum(line)))
            path.chmod(FILE_MODE)
        except OSError as error:
            problem = f"{path} can't be written: {error.strerror}."
            raise RunError(problem, "Check the folder's permissions.") from error

    def _write_if_changed(self, capture: Capture) -> bool:
        floor, written = self.latest[capture], self._written.get(capture)
        if not self.folder or (written and not _differs(floor, written)):
            return False
        self._written[capture] = floor
        self._writer.submit(self._write_or_warn, self.folder, capture, floor)
        return True

    def _write_or_warn(self, folder: Path, capture: Capture, floor: QuietFloor) -> None:
        try:
            self.write(folder, capture, floor)
        except RunError as error:
            self._written.pop(capture, None)
            if not self._has_complained:
                self._has_complained = True
                log.warning("The quiet floor is not saved. %s %s", error.problem, error.fix)

    def _setting(self, capture: Capture) -> _Setting:
        return _Setting(self._identify(), self._gain_db, capture.center_hz, capture.sample_rate_hz)

    def _path(self, folder: Path, capture: Capture) -> Path:
        digest = hashlib.sha256(msgspec.json.encode(self._setting(capture))).hexdigest()
        return folder / f"floor-{capture.center_hz}-{digest[:12]}"


def _checksum(line: bytes) -> bytes:
    return b"%08x" % zlib.crc32(line)


def _differs(new: QuietFloor, old: QuietFloor) -> bool:
    if len(old.usual) != len(new.usual):
        old = old.resampled(len(new.usual))
    changes_db = (rise_db(new.usual, old.usual), rise_db(new.lowest, old.lowest))
    return new.settled != old.settled or max(map(abs, changes_db)) >= MIN_CHANGE_DB
