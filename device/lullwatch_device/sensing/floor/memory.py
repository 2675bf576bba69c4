"""Keeps a receiver's quiet floors in the store: a small file for each tuning."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from lullwatch_device.sensing.floor.quiet import QuietFloor, rise_db
from lullwatch_device.system.store import FileKind, Store
from lullwatch_device.values.stream import Capture

MIN_HEARD_S = 1.0  # A floor from less could be a receiver that is still starting up.
MIN_CHANGE_DB = 1.0  # Less than this is not worth a write.
WRITE_GAPS_S = (1.0, 3600.0)  # The time between writes doubles from the one to the other.

_Levels = Annotated[
    list[Annotated[float, msgspec.Meta(ge=-300, le=300)]], msgspec.Meta(min_length=1)
]


class _Setting(msgspec.Struct, frozen=True):
    """All that moves the noise, and is ours to choose."""

    receiver: str
    gain_db: float
    center_hz: int
    sample_rate_hz: int


class _StoredFloor(msgspec.Struct, frozen=True):
    version: Literal[1]
    setting: _Setting
    settled: bool
    usual_dbfs: _Levels
    lowest_dbfs: _Levels

    def __post_init__(self) -> None:
        if len(self.usual_dbfs) != len(self.lowest_dbfs):
            raise ValueError("its lists differ in length")


_KIND = FileKind(
    _StoredFloor,
    "the quiet floor",
    "What is heard now is taken for the quiet floor."
    " If the band is not quiet now, run `lullwatch doctor` when it is.",
    has_checksum=True,
)


class FloorMemory:
    """For one receiver at one gain. It writes seldom, and never waits for the card."""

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
        self._store = Store(folder) if folder else None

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
        if self._store:
            self._store.flush()

    def read(self, folder: Path, capture: Capture) -> QuietFloor | None:
        stored = Store(folder).read(self._name(capture), _KIND)
        if not stored or stored.setting != self._setting(capture):
            return None
        usual, lowest = 10 ** (np.array([stored.usual_dbfs, stored.lowest_dbfs]) / 10)
        return QuietFloor(usual, np.minimum(lowest, usual), stored.settled)

    def write(self, folder: Path, capture: Capture, floor: QuietFloor) -> None:
        """Raises a `RunError` if it can't."""
        Store(folder).write(self._name(capture), _KIND, self._stored(capture, floor))

    def _write_if_changed(self, capture: Capture) -> bool:
        floor, written = self.latest[capture], self._written.get(capture)
        if not (self.folder and self._store) or (written and not _differs(floor, written)):
            return False
        self._written[capture] = floor
        self._store.write_later(self._name(capture), _KIND, lambda: self._stored(capture, floor))
        return True

    def _stored(self, capture: Capture, floor: QuietFloor) -> _StoredFloor:
        levels_dbfs = (10 * np.log10([floor.usual, floor.lowest])).clip(-300, 300).round(2)
        return _StoredFloor(1, self._setting(capture), floor.settled, *levels_dbfs.tolist())

    def _setting(self, capture: Capture) -> _Setting:
        return _Setting(self._identify(), self._gain_db, capture.center_hz, capture.sample_rate_hz)

    def _name(self, capture: Capture) -> str:
        digest = hashlib.sha256(msgspec.json.encode(self._setting(capture))).hexdigest()
        return f"floor-{capture.center_hz}-{digest[:12]}"


def _differs(new: QuietFloor, old: QuietFloor) -> bool:
    if len(old.usual) != len(new.usual):
        old = old.resampled(len(new.usual))
    changes_db = (rise_db(new.usual, old.usual), rise_db(new.lowest, old.lowest))
    return new.settled != old.settled or max(map(abs, changes_db)) >= MIN_CHANGE_DB
