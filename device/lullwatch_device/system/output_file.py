"""Writes files so that nothing is lost: never over the input, and never by halves.

A file that is replaced keeps its permissions and, where we may set it, its owner. A symbolic link
stays, and what it points to is replaced. A pipe or a device is written to directly.
"""

import glob
import logging
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from lullwatch_models.errors import InputError, RunError

log = logging.getLogger(__name__)

USUAL_MODE = 0o666
ABANDONED_S = 3600  # A draft this old was left by a kill or a power cut.
MAX_STEM_CHARS = 50  # Of a draft's name, which must fit in 255 bytes.


def check_output(path: Path, force: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Call it before the work starts, so that none is wasted."""
    check_place(path, inputs)
    needed = [path] if path.exists() else []
    needed += [] if _is_stream(path) else [_target(path).parent]
    if not all(os.access(one, os.W_OK) for one in needed):
        raise InputError(f"You may not write {path}.", "Choose another folder.")
    if path.exists() and not force:
        raise InputError(
            f"{path} already exists.", "Choose another name, or replace it with --force."
        )


def check_place(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """The part of `check_output` that does not depend on the state of the disk."""
    if path.is_dir():
        raise InputError(f"{path} is a folder.", "Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.", "Create it, or choose another.")
    if path.exists() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise InputError(f"{path} is also the input.", "Choose another name.")


def write_output(path: Path, data: bytes, *, mode: int = USUAL_MODE) -> None:
    """Whatever happens, even a power cut, `path` holds either all of `data` or what it held.

    `mode`, less the umask, is for a file that does not exist yet.
    """
    write_pieces(path, [data], mode=mode)


def write_pieces(path: Path, pieces: Iterable[bytes], *, mode: int = USUAL_MODE) -> None:
    """As `write_output`, for more than should be in memory at once."""
    with (
        _reporting(path),
        path.open("wb") if _is_stream(path) else _drafted(_target(path), mode) as file,
    ):
        file.writelines(pieces)


@contextmanager
def recording(*paths: Path) -> Iterator[list[Path]]:
    """Gives the names under which to write files that grow, and that open at any stage.

    They are `paths` themselves, unless one exists. Then they are such as `band.partial.csv`, and
    take the place of `paths` only if the block ends well. Otherwise old and new are both kept.
    """
    if not any(path.is_file() for path in paths):
        yield list(paths)
        return
    with _reporting(paths[0]):
        partials = _unused_names(paths)
        for partial, path in zip(partials, paths, strict=True):
            _create(partial, path, USUAL_MODE).close()
    try:
        yield partials
    except BaseException:
        if all(one.exists() and one.stat().st_size for one in partials):
            log.warning("%s is unchanged. What was recorded is in %s.", paths[0], partials[0])
        else:
            discard(*partials)
        raise
    with _reporting(paths[0]):
        for partial in partials:
            _sync(partial)
        for partial, path in zip(partials, paths, strict=True):
            _move(partial, _target(path))
        _sync_folder(partials[0])


def discard(*paths: Path) -> None:
    """Removes files that were begun and hold nothing of use."""
    for path in filter(Path.is_file, paths):
        with suppress(OSError):
            _target(path).unlink()


def _unused_names(paths: tuple[Path, ...]) -> list[Path]:
    """Beside the last file, which is the large one, and with the endings that tell the kind."""
    folder = _target(paths[-1]).parent if paths[-1].is_symlink() else paths[-1].parent

    def named(path: Path, number: int) -> Path:
        ending = "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :])
        return folder / f"{path.name.removesuffix(ending)}.partial{number or ''}{ending}"

    choices = ([named(path, number) for path in paths] for number in count())
    return next(names for names in choices if not any(map(os.path.lexists, names)))


def _move(source: Path, target: Path) -> None:
    if source.parent.samefile(target.parent):
        source.replace(target)
        return
    with source.open("rb") as new, _drafted(target, USUAL_MODE) as file:  # It may be another disk.
        shutil.copyfileobj(new, file)
    source.unlink()


@contextmanager
def _drafted(target: Path, mode: int) -> Iterator[BinaryIO]:
    stem = f".{target.name[:MAX_STEM_CHARS]}"
    for other in target.parent.glob(f"{glob.escape(stem)}.{'?' * 8}.draft"):
        with suppress(OSError):
            if abs(time.time() - other.stat().st_ctime) > ABANDONED_S:
                other.unlink()
    draft = target.with_name(f"{stem}.{os.urandom(4).hex()}.draft")
    try:
        with _create(draft, target, mode) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
    _sync_folder(target)


def _create(path: Path, old: Path, mode: int) -> BinaryIO:
    """A new file that nobody may read who can't read `old`, if that exists."""
    before = old.stat() if old.exists() else None
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if before else mode)
    if before:
        # Only root may give a file away, and FAT has neither owners nor permissions.
        for owner in ((-1, before.st_gid), (before.st_uid, -1)):
            with suppress(OSError):
                os.fchown(descriptor, *owner)
        with suppress(OSError):
            shutil.copystat(old, path)
            os.utime(path)
    return os.fdopen(descriptor, "wb")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_folder(path: Path) -> None:
    with suppress(OSError):  # Some network disks can't, and the file is in place all the same.
        _sync(path.parent)


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"{path} can't be written: {error.strerror}.",
            "Free some space there, or check the folder's permissions.",
        ) from error
