"""Lists a tar or zip archive, and refuses one whose listing alone would be long work."""

import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, Self

from lullwatch_models.errors import InputError

MAX_MEMBERS = 1000  # An archive is to hold one recording.
MAX_HEADER_BYTES = 2**16  # Of one member of a tar file, with its long name and its attributes.
MAX_EXPANSION = 100  # Samples with any noise in them shrink far less.
ANY_EXPANSION_BYTES = 256 * 2**20  # This much is unpacked in a second.


@dataclass(frozen=True)
class ArchiveMember:
    size_bytes: int
    open: Callable[[], IO[bytes] | None]


def members_of(path: Path, files: ExitStack) -> dict[PurePath, ArchiveMember]:
    members, total_bytes = {}, 0
    most_bytes = max(ANY_EXPANSION_BYTES, MAX_EXPANSION * path.stat().st_size)
    for count, (name, member, is_file) in enumerate(_entries(path, files), start=1):
        total_bytes += abs(member.size_bytes)
        if count > MAX_MEMBERS or total_bytes > most_bytes:
            raise InputError(
                f"{path} passes the limit of {MAX_MEMBERS:,} files, "
                f"or unpacks to over {MAX_EXPANSION} times its size.",
                "If it is a true recording, unpack it and name its .sigmf-meta file.",
            )
        if is_file:
            members[PurePath(name)] = member
    return members


def _entries(path: Path, files: ExitStack) -> Iterator[tuple[str, ArchiveMember, bool]]:
    if path.suffix.lower() == ".zip":
        zipped = files.enter_context(zipfile.ZipFile(path))
        for entry in zipped.infolist():
            yield entry.filename, ArchiveMember(entry.file_size, partial(zipped.open, entry)), True
    else:
        tar = files.enter_context(tarfile.TarFile.open(path, tarinfo=_BoundedInfo))
        for info in tar:
            yield info.name, ArchiveMember(info.size, partial(tar.extractfile, info)), info.isfile()


class _BoundedInfo(tarfile.TarInfo):
    """`tarfile` reads a header into memory, however long it claims to be."""

    @classmethod
    def fromtarfile(cls, tarfile: Any) -> Self:
        stream = tarfile.fileobj
        tarfile.fileobj = _Header(stream, tarfile.name)
        try:
            return super().fromtarfile(tarfile)
        finally:
            tarfile.fileobj = stream


class _Header:
    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        self._left = MAX_HEADER_BYTES
        self.tell = stream.tell

    def read(self, size: int) -> bytes:
        self._left -= size
        if size < 0 or self._left < 0:
            raise InputError(
                f"{self._name} has a tar header over the limit of {MAX_HEADER_BYTES >> 10} KiB.",
                "Copy it again, or unpack it and name its .sigmf-meta file.",
            )
        return self._stream.read(size)
