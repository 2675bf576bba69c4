"""The one store for what outlasts a run: small files of JSON in the state directory.

Each is replaced whole or not at all, and a journal may then be added to. One that is damaged is
named in a warning, and is as good as none. One from a newer lullwatch is named too, and is never
replaced.
"""

import logging
import os
import re
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.system.output_file import write_output
from lullwatch_device.system.worker import Worker
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)

FILE_MODE = 0o644  # The service must be able to read what `sudo lullwatch doctor` wrote.
CARD_PATIENCE_S = 5.0  # SD cards pause for seconds. One that takes longer is not waited for.
_VERSION = re.compile(rb'\{\s*"(?:format_)?version"\s*:\s*(\d{1,9})\s*[,}]')

card = Worker()
"""All that a running agent writes to its disk leaves through this."""

Record = TypeVar("Record")


@dataclass(frozen=True)
class FileKind(Generic[Record]):
    """A file's first key is `version`, so that any release can tell whether it may replace it."""

    record: type[Record]
    """What msgspec reads it as."""
    what: str
    """For messages: "the quiet floor"."""
    without: str
    """A sentence on what happens when there is none."""
    version: int = 1
    """The newest that `record` describes. A file that names none is of version 1."""
    max_bytes: int = 65_536
    has_checksum: bool = False
    """A second line holds the CRC-32 of the first."""
    is_journal: bool = False
    """Further lines hold records that were appended."""


class NewerStateError(RunError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} was written by a newer lullwatch, and is left as it is.",
            "Upgrade, or name another `--state-dir`.",
        )


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._faults = FaultLog(log)
        self._unwritten: dict[str, Callable[[], None]] = {}

    def read(self, name: str, kind: FileKind[Record]) -> Record | None:
        """None if it is missing, or, with a warning, if it can't be used."""
        try:
            return self.load(name, kind)
        except RunError as error:
            log.warning("%s %s", error.problem, kind.without)
            return None

    def read_journal(self, name: str, kind: FileKind[Record]) -> list[Record]:
        """What was written, and then all that was appended, up to a line that a crash has torn."""
        if (first := self.read(name, kind)) is None:
            return []
        records = [first]
        with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
            for line in (self._read_bytes(name, kind.max_bytes) or b"").splitlines()[1:]:
                records.append(msgspec.json.decode(line, type=kind.record))
        return records

    def load(self, name: str, kind: FileKind[Record]) -> Record | None:
        """None if it is missing. Raises a `RunError` if it can't be used."""
        path = self.folder / name
        try:
            data = self._read_bytes(name, kind.max_bytes)
            if data is None:
                return None
            self._check_version(name, kind, data)
            if kind.has_checksum:
                data, _, checksum = data.partition(b"\n")
                if checksum.strip() != _checksum(data):
                    raise ValueError("its checksum is wrong")
            if kind.is_journal:
                data = data.partition(b"\n")[0]
            return msgspec.json.decode(data, type=kind.record)
        except OSError as error:
            raise RunError(f"{path} can't be read: {error.strerror}.", kind.without) from error
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise RunError(f"{path} is damaged ({error}).", kind.without) from error

    def write(self, name: str, kind: FileKind[Record], record: Record) -> None:
        """Waits for the card. Raises a `RunError`."""
        with suppress(OSError):  # Writing will then say what is wrong.
            self._check_version(name, kind, self._read_bytes(name, 64) or b"")
        line = msgspec.json.encode(record)
        self.write_bytes(name, b"%s\n%s\n" % (line, _checksum(line)) if kind.has_checksum else line)

    def append(self, name: str, record: object) -> None:
        """To a journal that this run has written. It outlasts a crash, but to spare the card it is
        left to the kernel to flush. Raises a `RunError`.
        """
        path = self.folder / name
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW), "wb") as file:
                file.write(b"\n" + msgspec.json.encode(record))
        except OSError as error:
            raise _unwritable(path, error) from error

    def write_later(
        self, name: str, kind: FileKind[Record], make: Callable[[], Record | None]
    ) -> None:
        """As `save_later`. `make` runs in the card's thread; None writes nothing."""

        def save() -> None:
            if (record := make()) is not None:
                self.write(name, kind, record)

        self.save_later(name, kind, save)

    def save_later(self, name: str, kind: FileKind[Record], save: Callable[[], None]) -> None:
        """Never waits, and only warns. Of several that wait for one file, only the last is run."""

        def write() -> None:
            try:
                save()
            except RunError as error:
                fix = f"So {kind.what} is not saved. {error.fix}"
                self._faults.warn(error.problem, fix, time.monotonic())

        self._unwritten[name] = write
        card.submit(lambda: self._unwritten.pop(name, lambda: None)())

    def write_bytes(self, name: str, data: bytes) -> None:
        """For a file with a format of its own. Waits for the card, and raises a `RunError`."""
        path = self.folder / name
        try:
            self.folder.mkdir(mode=0o750, parents=True, exist_ok=True)
            if path.is_symlink():
                path.unlink()  # Root must not be led out of a folder that the service may write.
            write_output(path, data)
            with suppress(PermissionError):  # FAT has no permissions.
                path.chmod(FILE_MODE)
        except OSError as error:
            raise _unwritable(path, error) from error

    def flush(self) -> None:
        card.finish(CARD_PATIENCE_S)

    def _read_bytes(self, name: str, most: int) -> bytes | None:
        path = self.folder / name
        if not path.is_file():  # Opening a pipe would wait for ever.
            return None
        with path.open("rb") as file:
            return file.read(most)

    def _check_version(self, name: str, kind: FileKind[Record], head: bytes) -> None:
        if (found := _VERSION.match(head)) and int(found[1]) > kind.version:
            raise NewerStateError(self.folder / name)


def _unwritable(path: Path, error: OSError) -> RunError:
    return RunError(
        f"{path} can't be written: {error.strerror}.", "Check the folder's permissions."
    )


def _checksum(line: bytes) -> bytes:
    return b"%08x" % zlib.crc32(line)
