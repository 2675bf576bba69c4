"""Keeps a receiver's quiet floors in the store: a small file for each gain and tuning.

The floor belongs to the receiver and the frequency, so any of them serves a capture that overlaps.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from lullwatch_device.sensing.floor.quiet import QuietFloor, rise_db
from lullwatch_device.sensing.tuning import USABLE_FRACTION
from lullwatch_device.system.store import FileKind, Store
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import RunError

MIN_CHANGE_DB = 1.0  # Less than this is not worth a write.
MIN_HEARD_S = 1.0  # A floor from less could be a receiver that is still starting up.
FREE_WRITES = 8  # And then one an hour, which spares the card.
SAME_GAIN_DB = 3.0  # Over a larger change, the noise may follow too loosely to show a lost antenna.

_Levels = Annotated[
    list[Annotated[float, msgspec.Meta(ge=-300, le=300)]], msgspec.Meta(min_length=1)
]


class _FloorKey(msgspec.Struct, frozen=True):
    """All that moves the noise, and is ours to choose."""

    receiver: str
    gain_db: Annotated[float, msgspec.Meta(ge=-300, le=300)]
    center_hz: int
    sample_rate_hz: Annotated[int, msgspec.Meta(gt=0)]

    @property
    def name(self) -> str:
        digest = hashlib.sha256(msgspec.json.encode(self)).hexdigest()
        return f"floor-{self.center_hz}-{digest[:12]}"

    def overlap(self, other: "_FloorKey") -> float:
        """The share of our usable band that the other's covers."""
        ours, its = (USABLE_FRACTION * one.sample_rate_hz for one in (self, other))
        shared_hz = min((ours + its) / 2 - abs(self.center_hz - other.center_hz), ours, its)
        return shared_hz / ours if self.receiver == other.receiver else 0


class _StoredFloor(msgspec.Struct, frozen=True):
    version: Literal[1]
    setting: _FloorKey
    settled: bool
    baseline_dbfs: _Levels = msgspec.field(name="usual_dbfs")
    current_dbfs: _Levels = msgspec.field(name="lowest_dbfs")

    def __post_init__(self) -> None:
        if len(self.baseline_dbfs) != len(self.current_dbfs):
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
        self.store = Store(folder) if folder else None
        """While this is None, nothing is recalled or written."""
        self.gain_db = float(gain_db)
        self.latest: dict[Capture, QuietFloor] = {}
        self._identify = cache(identify)
        self._written: dict[Capture, QuietFloor] = {}
        self._writes: dict[Capture, int] = {}

    def recall(self, capture: Capture, subbands: int) -> QuietFloor | None:
        return self.read(self.store, capture, subbands) if self.store else None

    def note(self, capture: Capture, floor: QuietFloor, heard_s: float) -> None:
        """Takes the floor as it is after so much listening at this tuning."""
        self.latest[capture] = floor
        writes = self._writes.get(capture, 0)
        if heard_s >= MIN_HEARD_S and writes < FREE_WRITES + heard_s // 3600:
            self._writes[capture] = writes + self._write_if_changed(capture)

    def close(self) -> None:
        for capture in list(self._writes):
            self._write_if_changed(capture)
        store, self.store = self.store, None
        if store:
            store.flush()

    def read(self, store: Store, capture: Capture, subbands: int) -> QuietFloor | None:
        """A settled floor for this very setting, or else the latest that covers the capture."""
        setting = self._setting(capture)
        stored = store.read(setting.name, _KIND)
        if not (stored and stored.setting == setting and stored.settled):
            _, stored = max(_overlapping(store, setting), key=lambda one: one[0], default=(0, None))
        if not stored:
            return None
        old, gain_db = stored.setting, setting.gain_db - stored.setting.gain_db
        current, baseline = 10 ** (np.array([stored.current_dbfs, stored.baseline_dbfs]) / 10)
        floor = QuietFloor(current, baseline, stored.settled and abs(gain_db) <= SAME_GAIN_DB)
        middle = (capture.center_hz - old.center_hz) / old.sample_rate_hz
        floor = floor.retuned(middle, capture.sample_rate_hz / old.sample_rate_hz, subbands)
        if old == setting:
            self._written[capture] = floor
        return floor.scaled(10 ** (gain_db / 10))

    def write(self, store: Store, capture: Capture, floor: QuietFloor) -> None:
        """Raises a `RunError` if it can't."""
        store.write(self._setting(capture).name, _KIND, self._stored(capture, floor))

    def _write_if_changed(self, capture: Capture) -> bool:
        floor, written = self.latest[capture], self._written.get(capture)
        if not self.store or (written and not _differs(floor, written)):
            return False
        self._written[capture], name = floor, self._setting(capture).name
        self.store.write_later(name, _KIND, lambda: self._stored(capture, floor))
        return True

    def _stored(self, capture: Capture, floor: QuietFloor) -> _StoredFloor:
        levels_dbfs = (10 * np.log10([floor.baseline, floor.current], dtype=float)).clip(-300, 300)
        return _StoredFloor(
            1, self._setting(capture), floor.settled, *levels_dbfs.round(2).tolist()
        )

    def _setting(self, capture: Capture) -> _FloorKey:
        return _FloorKey(self._identify(), self.gain_db, capture.center_hz, capture.sample_rate_hz)


def _overlapping(
    store: Store, setting: _FloorKey
) -> Iterator[tuple[tuple[int, float], _StoredFloor]]:
    """Each with its merit: how much it covers, to the nearest half, and then how new it is."""
    for path in store.folder.glob("floor-*"):
        with suppress(RunError, OSError):  # A damaged file is named when its own setting is used.
            stored = store.load(path.name, _KIND)
            if stored and (overlap := setting.overlap(stored.setting)) > 0:
                yield (round(2 * overlap), path.stat().st_mtime), stored


def _differs(new: QuietFloor, old: QuietFloor) -> bool:
    changes_db = rise_db(new.current, old.current), rise_db(new.baseline, old.baseline)
    return new.settled != old.settled or max(map(abs, changes_db)) >= MIN_CHANGE_DB
